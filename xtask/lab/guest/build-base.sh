#!/bin/bash
# Builds the disk that stands in for a vendor's image, its package mirrors and a container registry.
# Usage: build-base.sh PACKAGES_DIR OUT_DIR bookworm|trixie|forky
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022

fail() {
    echo "build-base: $*" >&2
    exit 1
}

[ $# -eq 3 ] || fail "usage: build-base.sh PACKAGES_DIR OUT_DIR bookworm|trixie|forky"
packages=$1
out=$2
suite=$3
here=$(dirname "$(readlink -f "$0")")

while read -r tool package; do
    command -v "$tool" >/dev/null || fail "$tool is missing; install the package $package"
done <"$here/requirements.txt"

# An ordinary user gets files owned by root through a user namespace.
if [ "$(id -u)" -eq 0 ]; then
    mode=root
    as_root=()
else
    grep -qs "^$(id -un):" /etc/subuid ||
        fail "$(id -un) has no range in /etc/subuid; add one with usermod --add-subuids and --add-subgids"
    mode=unshare
    as_root=(mmdebstrap --unshare-helper)
fi

# Root in that namespace is a stranger to the user's own folders, so its inputs go where anyone can read.
export TMPDIR=/tmp
inputs=$(mktemp -d)
trap 'rm -rf "$inputs"' EXIT
cp "$here"/* "$inputs"
# Amazon Linux 2023 has Python 3.9, which no Debian of today packages.
python3 -m venv "$inputs/venv"
"$inputs/venv/bin/pip" install --quiet --disable-pip-version-check py-rattler==0.30.0
"$inputs/venv/bin/python" "$here/conda_forge.py" "$inputs/python3.9" python==3.9.23
rm -r "$inputs/venv"
chmod -R a+rX "$inputs"
host_packages=$(paste -sd, "$packages/debian-host.txt")
# Later releases have the client in a package of its own, and compress the kernel's modules.
[ "$suite" = bookworm ] || host_packages+=,docker-cli,xz-utils
# dpkg is slow to emulate, so the stand-in for Debian's container image leaves the recipe only one to install.
sandbox_packages=$(grep -vx procps "$packages/sandbox.txt" | paste -sd,)
mkdir -p "$out"
out=$(readlink -f "$out")
cd "$inputs"

# bootstrap PACKAGES SCRIPT SUITE
# Prints a tar of a Debian system that has those packages, and in which the script has run.
bootstrap() {
    mmdebstrap --mode="$mode" --variant=apt --architectures=amd64 --format=tar --include="$1" \
        --aptopt='Acquire::Languages "none"' \
        --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/share/man/*' \
        --customize-hook="cp -r $inputs \"\$1/tmp/inputs\"" \
        --customize-hook="chroot \"\$1\" bash /tmp/inputs/$2" \
        "$3" - </dev/null
}

bootstrap "$sandbox_packages" customize-sandbox.sh bookworm >sandbox.tar
# There is no udev: the hardware never varies, and probing it is slow under emulation.
# The SSH server is there because a vendor's image has one, which the recipe must turn off.
vendor_packages=systemd-sysv,mount,passwd,dbus,kmod,acpid,qemu-guest-agent,tiny-initramfs-core,iproute2,openssh-server,cloud-init,xfsprogs
bootstrap "$vendor_packages,$host_packages" customize.sh "$suite" |
    "${as_root[@]}" bash "$inputs/pack.sh" |
    tar -x --no-same-owner -C "$out" vmlinuz initrd.img disk.qcow2

# The guests run only the project's own tests, so defences that are slow to emulate are off.
echo "root=/dev/vda rootfstype=xfs rw console=ttyS0 quiet panic=-1 mitigations=off nokaslr init_on_alloc=0" \
    "audit=0 cryptomgr.notests no_timer_check tsc=reliable systemd.show_status=1 ds=nocloud" >"$out/cmdline"
