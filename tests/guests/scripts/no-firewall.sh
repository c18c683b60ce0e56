#!/bin/bash
# Runs on a host: starts everything as a boot would, first with rules that do not load, and then with the real ones.
set -u
rules=/etc/onehost/firewall.nft

containers() {
    find /sys/fs/cgroup/system.slice -maxdepth 1 -name 'docker-*.scope' | wc -l
}

# On a busy machine a fork bomb takes longer to die than Docker waits. It must be gone before Docker stops,
# or it is counted below, and is still dying when Docker starts again.
systemctl stop onehost-sandbox.service
docker wait sandbox >/dev/null
until (($(containers) == 0)); do sleep 1; done
systemctl stop docker.service onehost-firewall.service
nft delete table inet onehost
cp "$rules" /run/rules
echo nonsense >>"$rules"
systemctl start onehost-sandbox.service || echo "the sandbox's service: refused"
systemctl start docker.service || echo "Docker's service: refused"
echo "with broken rules: $(containers) running"

cat /run/rules >"$rules"
systemctl reset-failed
systemctl start onehost-sandbox.service
echo "with sound rules: $(containers) running"
(($(containers))) || journalctl --lines 40 --unit docker.service --unit onehost-sandbox.service
