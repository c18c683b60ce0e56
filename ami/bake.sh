#!/bin/bash
# Turns a vendor's image into a host and starts its blank container. scripts/builder.py runs it as root from
# this folder, with the fleet's own part of the recipe in custom/, and keeps all that it prints as the log.
set -euo pipefail
shopt -s nullglob
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
state=/var/lib/onehost

step() {
    echo "== $1 (after $SECONDS s)"
}

fail() {
    echo "bake: $*"
    exit 1
}

# run_steps PLACE COMMAND...
# Gives each of the fleet's steps for that place to the command, as its last argument.
run_steps() {
    local place=$1 file number=0
    shift
    for file in "custom/$place"/*; do
        number=$((number + 1))
        step "Running step $number of image.${place}_steps"
        "$@" "$(<"$file")" || fail "step $number of image.${place}_steps ended with exit code $?"
    done
}

# shellcheck source=/dev/null
distro=$(. /etc/os-release && echo "$ID")
[ -f "distro/$distro.sh" ] || fail "there is no recipe for the distribution '$distro'"
# shellcheck source=/dev/null
. "distro/$distro.sh"
# shellcheck source=/dev/null
. ./sandbox-image.sh
mapfile -t host_packages <"packages/$distro-host.txt"

if command -v cloud-init >/dev/null; then
    step "Waiting for the first boot to finish"
    # It also exits non-zero for mere warnings.
    cloud-init status --wait || true
fi

# The settings go in before the packages, because Debian starts Docker as it installs it.
step "Configuring the host"
install -d -m 700 "$state"
# Only the wipe removes this. While it is there, the container starts in this boot and no other.
cat /proc/sys/kernel/random/boot_id >"$state/builder"
cp -r rootfs/. /
id dockremap 2>/dev/null || useradd --system --user-group --no-create-home --shell /usr/sbin/nologin dockremap
# Archives and images name owners far above the usual 65,536, and only an id in this range can own a file.
for ranges in /etc/subuid /etc/subgid; do
    grep -qs '^dockremap:' "$ranges" || echo dockremap:1000000:2000000000 >>"$ranges"
done

step "Installing packages"
install_packages "${host_packages[@]}"

run_steps host env --chdir=/root sh -ec
(cd rootfs && find . -type f -exec sha256sum {} +) | (cd / && sha256sum --check --quiet) ||
    fail "image.host_steps changed the files above, which hold onehost's own settings"

step "Starting Docker behind the firewall"
for unit in ssh.socket sshd.socket ssh.service sshd.service; do
    if systemctl is-active --quiet "$unit"; then systemctl stop "$unit"; fi
done
# The distribution's nftables.service would flush the firewall, and fstrim would give away the sandbox's disk.
# By force, because Debian's SSH server has an alias where the mask of sshd.service goes.
systemctl mask --force --no-reload ssh.service ssh.socket sshd.service sshd.socket nftables.service fstrim.timer
systemctl enable docker.service onehost-sandbox.service onehost-abandoned.timer onehost-wake-agent.service
systemctl restart systemd-sysctl.service onehost-abandoned.timer docker.service || {
    journalctl --no-pager -n 30 -u systemd-sysctl.service -u onehost-firewall.service -u docker.service
    fail "Docker did not start, or the kernel refused a setting"
}

make_sandbox_image

step "Starting the blank container"
systemctl start onehost-sandbox.service || {
    journalctl --no-pager -n 30 -u onehost-sandbox.service
    fail "the container did not start"
}

step "Listing packages"
sh list-packages.sh | sed 's/^/host /' >>"$state/packages.txt"
docker exec sandbox sh -c "$(<list-packages.sh)" | sed 's/^/sandbox /' >>"$state/packages.txt" ||
    fail "the sandbox image must have sh and sleep, and be built for $(uname -m)"
LC_ALL=C sort -o "$state/packages.txt" "$state/packages.txt"

step Done
