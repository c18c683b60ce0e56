#!/bin/bash
# A host that no manager has spoken to for two days stops costing money. Powering off keeps its disk.
# Once it has a sandbox, tend.py puts the sandbox's deadline in this rule's place.
set -euo pipefail
stamp=/run/onehost-tended
tended=0

[ ! -e "$stamp" ] || tended=$(<"$stamp")
IFS=. read -r now _ </proc/uptime
if [ $((now - tended)) -ge $((48 * 3600)) ]; then
    echo "no manager has been heard from for 48 hours; powering off"
    systemctl poweroff
fi
