#!/bin/bash
# Turns the root filesystem on stdin into a tar of kernel, initrd and disk on stdout.
# Pipes carry both, because this may run as a user who shares no writable folder with the caller.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mkdir root
tar -x --numeric-owner --exclude='./dev/*' -C root
mv root/boot/vmlinuz root/boot/initrd.img .
megabytes=$(du -sm root | cut -f1)
mke2fs -q -t ext4 -d root source.raw "$((megabytes + 400))M" >&2
# With the sandbox image and the host's reserve taken, little is left: one test copies 100 MB in, and another fills it.
qemu-img create -q -f qcow2 disk.qcow2 "$((megabytes + 2250))M"

# Amazon Linux 2023's root is XFS. Debian's mkfs.xfs cannot copy a folder in, and mounting takes root, so a guest does it.
qemu-system-x86_64 -nodefaults -display none -nic none -no-reboot -m 1024 -serial file:console.log \
    -drive file=source.raw,format=raw,if=virtio,cache=unsafe -drive file=disk.qcow2,if=virtio,cache=unsafe \
    -kernel vmlinuz -initrd initrd.img \
    -append 'root=/dev/vda rootfstype=ext4 ro console=ttyS0 quiet panic=-1 mitigations=off init=/usr/local/lib/copy-root.sh' >&2
grep -q 'root copied' console.log || {
    cat console.log >&2
    exit 1
}
tar -c vmlinuz initrd.img disk.qcow2
