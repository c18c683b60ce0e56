#!/bin/bash
# Runs on a host, and prints what its hardening does.
set -u

# try NAME COMMAND...
try() {
    local name=$1
    shift
    if "$@" >/dev/null 2>&1; then echo "$name: done"; else echo "$name: refused"; fi
}

as_nobody() {
    setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

echo "SSH server installed: $(command -v sshd)"
try "start it" systemctl start ssh.service
echo "its keys: $(find /etc/ssh -name 'ssh_host_*' | wc -l)"
# The lab's registry is on loopback.
echo "ports open beyond loopback: $(ss --no-header --listening --tcp --udp --numeric | grep -vc 127.0.0.1)"
echo "the registry: $(systemctl is-active lab-registry.service)"

# Every setting in the file, against the running kernel.
differing=0
while read -r key _ value; do
    path=${key#-}
    # shellcheck disable=SC2206 # A key can hold a wildcard.
    files=(/proc/sys/${path//.//})
    for file in "${files[@]}"; do
        [ -e "$file" ] || [ "$path" = "$key" ] || continue
        actual=missing
        read -r actual <"$file"
        [ "$actual" = "$value" ] || { differing=$((differing + 1)) && echo "$file is $actual"; }
    done
done < <(grep -E '^[-a-z]' /etc/sysctl.d/zz-onehost.conf)
echo "settings not in force: $differing"
echo "a kernel address, to root: $(grep -m 1 ' _text$' /proc/kallsyms)"
try "kernel log, to a user" as_nobody dmesg
# shellcheck disable=SC2016 # These are Perl's variables.
try "BPF map, to a user" as_nobody perl -e 'my $map = pack("L4", 2, 4, 4, 1); exit(syscall(321, 0, $map, 16) < 0)'
try "load sctp, as root" modprobe sctp
try "the module that the sandbox asked for exists" modprobe --dry-run l2tp_ip

echo "power-off after 48 hours: $(systemctl is-active onehost-abandoned.timer)"
echo "power-off at the deadline: $(systemctl is-active onehost-deadline.timer)"
echo "root: $(findmnt --noheadings --output FSTYPE /), with $(python3 --version | cut -d. -f1,2)"
