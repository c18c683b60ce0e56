#!/bin/bash
# Removes all that would make two hosts from one image alike, or tell one about its builder.
set -euo pipefail
shopt -s nullglob
state=/var/lib/onehost

rm -rf "$state"/{container,owner,key,jobs}* /var/lib/docker/*.*/containers/*
rm -f /etc/docker/key.json /var/lib/docker/engine-id /var/lib/docker/*.*/{engine-id,network/files/local-kv.db}
rm -rf /var/lib/amazon/ssm/* /var/lib/cloud/* /var/lib/dhcp/* /var/lib/dhclient/*
rm -f /etc/ssh/ssh_host_* {/root,/home/*}/{.ssh/authorized_keys,.bash_history,.docker/config.json}
rm -f /var/lib/systemd/{random-seed,credential.secret} /var/lib/dbus/machine-id

# Otherwise the journal goes on writing to the disk.
journalctl --relinquish-var
rm -rf /var/log/journal/*
find /var/log -ignore_readdir_race -type f -delete
find /tmp /var/tmp -ignore_readdir_race -mindepth 1 -delete

# An empty file gets a new id at boot. A missing one would also reset which units are enabled.
: >/etc/machine-id

# Last, and only once the rest is on disk: an image that still has this file starts no container.
sync
rm "$state/builder"
sync
