#!/bin/bash
# Runs on a host whose sandbox has taken all that it can, and prints what that left the host.
set -euo pipefail
id=$(</var/lib/onehost/container)
cgroup=/sys/fs/cgroup/system.slice/docker-$id.scope

# holds NAME TEST...
holds() {
    local name=$1
    shift
    if [ "$@" ]; then echo "$name: yes"; else echo "$name: no, not $*"; fi
}

until [ "$(awk '$1 == "max" { print $2 }' "$cgroup/pids.events")" -gt 0 ]; do sleep 1; done
echo "forks were refused: yes"
read -r mib inodes < <(df --block-size=1M --output=avail,iavail / | tail -n 1)
holds "a GiB of disk is free" "$mib" -ge 1024
holds "inodes are free" "$inodes" -ge 10000
logs=(/var/lib/docker/*/containers/"$id"/*-json.log*)
holds "the log was rotated" "${#logs[@]}" -eq 2
holds "the log is small" "$(cat "${logs[@]}" | wc -c)" -lt 2200000
holds "the container's own limit was what killed" "$(awk '$1 == "oom" { print $2 }' "$cgroup/memory.events")" -gt 0
