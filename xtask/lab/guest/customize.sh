#!/bin/bash
# Runs inside the new root filesystem, while the real package mirror is still in reach.
set -euo pipefail
cd /tmp/inputs
# shellcheck source=/dev/null
. ./mirror.sh

# The kernel is unpacked, not installed: its package would build a large initrd for unknown hardware.
install_kernel() {
    local package version parts deb
    package=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/^ *Depends: \(linux-image-\)/\1/p')
    version=${package#linux-image-}
    # Debian 14 splits a kernel into several packages.
    mapfile -t parts < <(apt-cache depends "$package" | sed -n 's/^ *Depends: \(linux-\(base\|binary\|modules\)-\)/\1/p')
    apt-get -o APT::Sandbox::User=root download "$package" "${parts[@]}"
    for deb in linux-*.deb; do
        dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C /
    done
    # Later releases compress their modules, which the small initrd cannot undo.
    find "/lib/modules/$version" -name '*.ko.xz' -exec xz --decompress {} +
    depmod "$version"
    mv "$(find /boot "/lib/modules/$version" -maxdepth 1 -name 'vmlinuz*' -print -quit)" /boot/vmlinuz
    mktirfs -o /boot/initrd.img -m no -M no --include-modules=virtio_pci,virtio_blk,ext4,crc32c,xfs "$version"
    mkdir -p /etc/modules-load.d
    printf '%s\n' virtio_console virtio_rng button evdev >/etc/modules-load.d/lab.conf
}

# Docker takes it for a mirror of its default registry.
make_registry() {
    install -m 644 registry.py /usr/local/lib/
    install -m 644 lab-registry.socket lab-registry.service /lib/systemd/system/
    systemctl enable lab-registry.socket
    echo 'DOCKER_OPTS=--registry-mirror=http://127.0.0.1:5000' >>/etc/default/docker
    python3 registry.py publish library/debian 12-slim sandbox.tar

    # Two small ones, to stand for a user's own.
    apt-get -o APT::Sandbox::User=root download busybox-static
    dpkg-deb --extract busybox-static_*.deb busybox
    if [ -d busybox/usr/bin ]; then mv busybox/usr/bin busybox/; fi
    rm -rf busybox/usr
    chroot busybox /bin/busybox --install /bin
    tar -cf busybox.tar -C busybox .
    python3 registry.py publish lab/busybox latest busybox.tar
    python3 registry.py publish lab/database latest busybox.tar /var/lib/data
}

# It comes first in every PATH. cloud-init names Debian's own Python in full.
install_python() {
    mv python3.9 /opt/
    rm -r /opt/python3.9/{conda-meta,include,share} /opt/python3.9/lib/python3.9/{ensurepip,idlelib,site-packages}
    /opt/python3.9/bin/python3 -m compileall -q -f -x 'lib2to3|/test' --invalidation-mode unchecked-hash /opt/python3.9/lib/python3.9
    ln -s /opt/python3.9/bin/python3.9 /usr/local/bin/python3
}

configure_boot() {
    install -m 755 copy-root.sh /usr/local/lib/
    install -m 644 cloud.cfg /etc/cloud/
    # A process is named after the link that started it.
    ln -s "$(command -v qemu-ga)" /usr/local/sbin/ssm-agent-worker
    install -m 755 ssm-stand-in.sh /usr/local/sbin/ssm-stand-in
    install -m 644 amazon-ssm-agent.service /lib/systemd/system/
    printf '%s\n' 'event=button/power' 'action=/bin/systemctl poweroff' >/etc/acpi/events/power
    echo lab >/etc/hostname
    echo '127.0.0.1 localhost lab' >/etc/hosts
    : >/etc/resolv.conf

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
        system-update debug run ssh tpm2; do
        ln -s /dev/null "/etc/systemd/system-generators/systemd-$generator-generator"
    done
}

install_kernel
make_registry
# Other runtimes, for the tests that hide a container from Docker.
make_mirror podman systemd-container rootlesskit uidmap
install_python
configure_boot
