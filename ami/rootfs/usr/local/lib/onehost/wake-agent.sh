#!/bin/bash
# An SSM agent that is refused its credentials, as happens while a new role spreads, sleeps for up to half an hour.
# It has no worker then, and so no command to lose, and a restart makes it try again.
set -euo pipefail
unit=amazon-ssm-agent.service

has_worker() {
    local pid name
    while read -r pid; do
        # The kernel keeps 15 characters of a name.
        read -r name <"/proc/$pid/comm" && [ "$name" = ssm-agent-worke ] && return
    done <"/sys/fs/cgroup/system.slice/$unit/cgroup.procs"
    return 1
}

# An agent that is merely slow gets longer each time.
patience=30
until has_worker 2>/dev/null; do
    if [ "$SECONDS" -ge "$patience" ]; then
        echo "the SSM agent has no worker after $patience s; restarting it"
        systemctl restart "$unit" || true
        SECONDS=0 patience=$((patience < 300 ? patience + 15 : patience))
    fi
    sleep 5
done
