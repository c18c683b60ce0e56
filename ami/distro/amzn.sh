# shellcheck shell=bash
# What the recipe does differently on Amazon Linux 2023.

# install_packages PACKAGE...
install_packages() {
    # At the first boot another dnf may hold the lock, or remove the cache under this one.
    local attempt
    for attempt in {1..10}; do
        if dnf --assumeyes install "$@"; then return; fi
        sleep $((attempt * 2))
    done
    return 1
}
