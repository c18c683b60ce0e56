#!/bin/bash
# Turns a vendor's image into a host and starts its blank container. Runs as root, from this folder.
# Prints the sandbox image's id as JSON. Everything else goes to the log, whose tail is shown on failure.
set -euo pipefail
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
state=/var/lib/onehost
log=/var/log/onehost-bake.log

exec 3>&1 4>&2 >"$log" 2>&1
trap '[ $? -eq 0 ] || tail -c 6000 "$log" >&4' EXIT

step() {
    echo "== $1 (after $SECONDS s)"
}

fail() {
    echo "bake: $*"
    exit 1
}

[ ! -e "$state/owner" ] || fail "this host belongs to a sandbox, so it cannot become an image"

# shellcheck source=/dev/null
distro=$(. /etc/os-release && echo "$ID")
[ -f "distro/$distro.sh" ] || fail "there is no recipe for the distribution '$distro'"
# shellcheck source=/dev/null
. "distro/$distro.sh"
mapfile -t host_packages <"packages/$distro-host.txt"
mapfile -t sandbox_packages <"packages/$distro-sandbox.txt"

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
id dockremap || useradd --system --user-group --no-create-home --shell /usr/sbin/nologin dockremap
for ranges in /etc/subuid /etc/subgid; do
    grep -qs '^dockremap:' "$ranges" || echo dockremap:1000000:65536 >>"$ranges"
done

step "Installing packages"
install_packages "${host_packages[@]}"

step "Starting Docker behind the firewall"
# The distribution's nftables.service would flush the firewall.
# By force, because Debian's SSH server has an alias where the mask of sshd.service goes.
systemctl mask --force --no-reload ssh.service ssh.socket sshd.service sshd.socket nftables.service
systemctl enable docker.service onehost-sandbox.service
for unit in ssh.socket sshd.socket ssh.service sshd.service; do
    if systemctl is-active --quiet "$unit"; then systemctl stop "$unit"; fi
done
systemctl restart docker.service || {
    journalctl --no-pager -n 30 -u onehost-firewall.service -u docker.service
    fail "Docker did not start"
}

step "Building the sandbox image"
root=$(mktemp -d /var/tmp/onehost-sandbox.XXXXXX)
chmod 755 "$root"
make_sandbox_root "$root" "${sandbox_packages[@]}"
mkdir -p "$root/workspace"
image=$(tar -c --numeric-owner -C "$root" . | docker import \
    --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8' \
    --change 'WORKDIR /workspace' \
    --change 'CMD ["sleep", "infinity"]' \
    - onehost-sandbox)
rm -rf "$root"
echo "$image" >"$state/image"

step "Starting the blank container"
systemctl start onehost-sandbox.service || {
    journalctl --no-pager -n 30 -u onehost-sandbox.service
    fail "the container did not start"
}
docker exec sandbox sh -c 'python3 -S -c pass' || fail "the sandbox image cannot run a shell and Python"

step Done
printf '{"sandbox_image": "%s"}\n' "$image" >&3
