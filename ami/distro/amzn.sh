# shellcheck shell=bash
# What the recipe does differently on Amazon Linux 2023.

# install_packages PACKAGE...
install_packages() {
    dnf --assumeyes install "$@"
}

# make_sandbox_root FOLDER PACKAGE...
make_sandbox_root() {
    local root=$1 release
    shift
    release=$(rpm --query system-release --queryformat '%{VERSION}')
    # The repository's address is made from variables, which dnf looks for in the new root.
    mkdir -p "$root/etc/dnf"
    cp -r /etc/dnf/vars "$root/etc/dnf/"
    dnf --assumeyes --installroot "$root" --releasever "$release" \
        --setopt=install_weak_deps=False --setopt=tsflags=nodocs install "$@"
    rm -rf "$root/var/cache/dnf" "$root"/var/log/*.log
}
