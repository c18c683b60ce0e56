#!/bin/sh
# The QEMU guest agent in the SSM agent's place. It leaves state where that agent does, for the wipe to remove.
set -eu

mkdir -p /var/lib/amazon/ssm /var/log/amazon/ssm
cat /proc/sys/kernel/random/boot_id >>/var/lib/amazon/ssm/boots

# Without udev, nothing links the port's name to its device. If it is not there yet, systemd tries again.
name=$(grep -lx org.qemu.guest_agent.0 /sys/class/virtio-ports/*/name)
port=${name%/name}
exec qemu-ga --method virtio-serial --path "/dev/${port##*/}" --statedir /run
