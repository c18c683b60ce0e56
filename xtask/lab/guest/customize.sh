#!/bin/bash
# Runs inside the new root filesystem, while the real package mirror is still in reach.
set -euo pipefail
cd /tmp/inputs

# The kernel is unpacked, not installed: its package would build a large initrd for unknown hardware.
install_kernel() {
    local package version
    package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: //p')
    version=${package#linux-image-}
    apt-get -o APT::Sandbox::User=root download "$package"
    dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x --keep-directory-symlink -C / ./boot ./lib
    depmod "$version"
    mv "/boot/vmlinuz-$version" /boot/vmlinuz
    mktirfs -o /boot/initrd.img -m no -M no --include-modules=virtio_pci,virtio_blk,ext4 "$version"
    printf '%s\n' virtio_console virtio_rng button evdev >/etc/modules-load.d/lab.conf
}

download() {
    apt-get install --yes --download-only --no-install-recommends \
        -o APT::Sandbox::User=root -o Dir::Cache::archives="$PWD/archives" "$@"
}

# Packages are stored uncompressed, because xz is slow to emulate.
make_mirror() {
    local mirror=/srv/mirror deb name sandbox_packages
    mkdir -p "$mirror" archives/partial
    : >status
    mapfile -t sandbox_packages <debian-sandbox.txt
    download -o Dir::State::status="$PWD/status" "${sandbox_packages[@]}"
    # Other runtimes, for the tests that hide a container from Docker.
    download podman systemd-container
    for deb in archives/*.deb; do
        name=$(dpkg-deb --field "$deb" Package).deb
        dpkg-deb --raw-extract "$deb" unpacked
        rm -rf unpacked/usr/share/{doc,info,locale,man}
        dpkg-deb --build --nocheck -Znone unpacked "$mirror/$name" >/dev/null
        rm -rf unpacked
        dpkg-deb --field "$deb"
        echo "Filename: ./$name"
        echo "Size: $(stat -c %s "$mirror/$name")"
        echo "SHA256: $(sha256sum "$mirror/$name" | cut -d' ' -f1)"
        echo
    done >"$mirror/Packages"
    # Unlike file:, copy: puts packages in apt's cache, as a real mirror does.
    echo "deb [trusted=yes] copy:$mirror ./" >/etc/apt/sources.list
}

configure_boot() {
    install -m 755 ssm-stand-in.sh /usr/local/sbin/ssm-stand-in
    install -m 644 amazon-ssm-agent.service /lib/systemd/system/
    printf '%s\n' 'event=button/power' 'action=/bin/systemctl poweroff' >/etc/acpi/events/power
    echo lab >/etc/hostname
    echo '127.0.0.1 localhost lab' >/etc/hosts
    : >/etc/resolv.conf

    # As the SSH server of a vendor's image leaves it.
    ln -s /lib/systemd/system/ssh.service /etc/systemd/system/sshd.service
    systemctl enable amazon-ssm-agent.service acpid.service
    systemctl set-default multi-user.target
    # A vendor's image runs no Docker; the recipe turns it on.
    systemctl disable docker.service docker.socket containerd.service
    systemctl mask qemu-guest-agent.service apparmor.service getty.target systemd-logind.service \
        apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
        fstrim.timer systemd-tmpfiles-clean.timer systemd-pstore.service systemd-update-utmp.service \
        systemd-update-utmp-runlevel.service systemd-sysusers.service systemd-binfmt.service ldconfig.service \
        kmod-static-nodes.service modprobe@.service dev-hugepages.mount sys-kernel-debug.mount \
        sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount
    # These only find disks, consoles and old init scripts, of which the guest has none to find.
    mkdir -p /etc/systemd/system-generators
    for generator in getty gpt-auto sysv rc-local hibernate-resume cryptsetup veritysetup integritysetup \
        system-update debug run; do
        ln -s /dev/null "/etc/systemd/system-generators/systemd-$generator-generator"
    done
}

install_kernel
make_mirror
configure_boot
