#!/bin/bash
# Runs in a sandbox, and prints what comes of trying each thing that its confinement should stop.
# shellcheck disable=SC2016 # The variables in single quotes are Perl's.
set -u

# try NAME COMMAND...
try() {
    local name=$1 said
    shift
    if said=$("$@" 2>&1); then echo "$name: done"; else echo "$name: ${said##*: }"; fi
}

echo "uid: $(id -u)"
echo "uid on the host: $(awk '{ print $2 }' /proc/self/uid_map)"
echo "capabilities: $(awk '/^CapBnd/ { print $2 }' /proc/self/status)"
try "make a device" mknod /tmp/device c 1 3
try "change root" chroot / true
try "raw socket" perl -e 'socket(my $s, 2, 3, 1) or die "$!\n"'

install -m 4755 /usr/bin/id /tmp/id
echo "uid of a setuid program: $(setpriv --reuid 65534 /tmp/id -u)"
rm /tmp/id

# The kernel lets anybody make these calls, so only seccomp can refuse them.
try "keyctl" perl -e 'syscall(250, 0, -2, 1) >= 0 or die "$!\n"'
try "user namespace" unshare --user true

try "io_uring" perl -e 'my $p = "\0" x 120; syscall(425, 1, $p) >= 0 or die "$!\n"'
try "SCTP" perl -e 'socket(my $s, 2, 1, 132) or die "$!\n"'
# No list names this protocol. Its module exists, and would load on demand.
try "a module on demand" perl -e 'socket(my $s, 2, 2, 115) or die "$!\n"'
try "core dumps" ulimit -c 1

for file in /etc/hosts /etc/hostname /etc/resolv.conf /proc/sys/kernel/hostname /sys/fs/cgroup/pids.max; do
    try "write $file" tee -a "$file" </dev/null
done
