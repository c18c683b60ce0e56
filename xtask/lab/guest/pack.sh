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
# With the sandbox image and the host's reserve taken, little is left: one test copies 100 MB in, and another fills it.
megabytes=$(($(du -sm root | cut -f1) + 2150))
mke2fs -q -m 0 -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d root disk.raw "${megabytes}M" >&2
qemu-img convert -f raw -O qcow2 disk.raw disk.qcow2
tar -c vmlinuz initrd.img disk.qcow2
