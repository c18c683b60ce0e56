#!/bin/bash
# Creates the host's one container on the first boot, and starts that same one ever after.
set -euo pipefail
state=/var/lib/onehost

fail() {
    echo "start-sandbox: $*" >&2
    exit 1
}

create() {
    local total_kib reserved_kib memory file binds=()
    # The host keeps enough memory to answer an audit, whatever the sandbox does.
    read -r _ total_kib _ </proc/meminfo
    reserved_kib=$((320 * 1024 + total_kib / 20))
    memory=$((total_kib - reserved_kib))k
    # Left to itself, Docker binds these three writable from the host.
    for file in hosts hostname resolv.conf; do
        binds+=(--mount "type=bind,source=/etc/onehost/$file,target=/etc/$file,readonly")
    done
    # The capabilities are those that unpacking and installing software as root needs.
    docker create --name sandbox --hostname sandbox --pull never --init \
        --cap-drop ALL --cap-add={CHOWN,DAC_OVERRIDE,FOWNER,FSETID,KILL,SETGID,SETUID} \
        --security-opt no-new-privileges --ipc private --cgroupns private \
        --pids-limit 4096 --memory "$memory" --memory-swap "$memory" \
        "${binds[@]}" "$(<"$state/image")"
}

if [ -e "$state/builder" ] && [ "$(<"$state/builder")" != "$(</proc/sys/kernel/random/boot_id)" ]; then
    fail "this image was not wiped of its builder's identity; build another"
fi
nft list table inet onehost >/dev/null || fail "the firewall is not loaded"

if [ ! -e "$state/container" ]; then
    [ ! -e "$state/owner" ] || fail "this host has an owner but no record of its container"
    # A crash may have come between creating and recording. That container never ran.
    create >"$state/container.new" || {
        docker rm sandbox
        create >"$state/container.new"
    }
    sync --file-system "$state/container.new"
    mv "$state/container.new" "$state/container"
    sync "$state"
fi
docker start "$(<"$state/container")"
