#!/bin/sh
# The first process of a guest that only copies its root to a new XFS filesystem. Ending it powers the guest off.
set -eu
export PATH=/usr/sbin:/usr/bin

# Unlike /, a bind of it shows what lies under /dev and /proc.
mount --bind / /media
mkfs.xfs -q /dev/vdb
mount -t xfs /dev/vdb /mnt
cp -a /media/. /mnt
rm -r /mnt/lost+found
umount /mnt
echo 'root copied'
# The console is slower than the kernel's exit.
sleep 1
