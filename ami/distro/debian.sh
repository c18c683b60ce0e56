# shellcheck shell=bash
# What the recipe does differently on Debian 12.

export DEBIAN_FRONTEND=noninteractive

apt_get() {
    apt-get --yes --quiet --no-install-recommends \
        -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold -o Acquire::Retries=3 "$@"
}

# install_packages PACKAGE...
install_packages() {
    # An unattended upgrade of Docker would restart a live sandbox. Hosts are updated by a new image.
    systemctl mask --now apt-daily.timer apt-daily-upgrade.timer
    # One that has already started holds a lock that apt does not wait for.
    local attempt
    for attempt in {1..20}; do
        if apt_get update; then break; fi
        [ "$attempt" -lt 20 ] || return 1
        sleep 5
    done
    apt_get install "$@"
}

# make_sandbox_root FOLDER PACKAGE...
# Packages are unpacked and not configured, which is many times quicker. The end of this function does
# the little that their scripts would have done and that a container needs.
make_sandbox_root() {
    local root=$1 cache folder deb
    shift
    cache=$(mktemp -d /var/tmp/onehost-packages.XXXXXX)
    chmod 755 "$cache"
    mkdir "$cache/partial"
    : >"$cache/status"
    apt_get install --download-only -o Dir::State::status="$cache/status" -o Dir::Cache::archives="$cache" "$@"

    for folder in bin sbin lib lib64; do
        mkdir -p "$root/usr/$folder"
        ln -s "usr/$folder" "$root/$folder"
    done
    for deb in "$cache"/*.deb; do
        dpkg-deb --fsys-tarfile "$deb"
    done | tar -x --ignore-zeros --keep-directory-symlink -C "$root" \
        --exclude=./usr/share/{doc,info,locale,man}
    rm -rf "$cache"

    cp "$root/usr/share/base-passwd/passwd.master" "$root/etc/passwd"
    cp "$root/usr/share/base-passwd/group.master" "$root/etc/group"
    cat "$root"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
    ln -s mawk "$root/usr/bin/awk"
}
