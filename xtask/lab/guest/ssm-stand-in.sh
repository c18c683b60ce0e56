#!/bin/sh
# The QEMU guest agent in the SSM agent's place. It leaves state where that agent does, for the wipe to remove.
set -eu

mkdir -p /var/lib/amazon/ssm /var/log/amazon/ssm
cat /proc/sys/kernel/random/boot_id >>/var/lib/amazon/ssm/boots

# An agent that is refused its credentials says so on the console, starts no worker, and sleeps for 25 minutes.
echo >>/run/ssm-stand-in.starts
denied=$(sed -n 's/.*lab\.agent_denied=\([0-9]*\).*/\1/p' /proc/cmdline)
if [ "$(wc -l </run/ssm-stand-in.starts)" -le "${denied:-0}" ]; then
    echo 'SSM Agent unable to acquire credentials: <error>AccessDeniedException: not authorized to perform:' \
        'ssm:UpdateInstanceInformation</error>' >/dev/console
    exec sleep 1500
fi

# Without udev, nothing links the port's name to its device. If it is not there yet, systemd tries again.
name=$(grep -lx org.qemu.guest_agent.0 /sys/class/virtio-ports/*/name)
port=${name%/name}
exec ssm-agent-worker --method virtio-serial --path "/dev/${port##*/}" --statedir /run
