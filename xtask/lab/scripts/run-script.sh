#!/bin/sh
# Runs, in a guest, the script on stdin for at most $1 seconds.
# As with the SSM agent, the script is a file in the agent's folder that sh starts, so a #! line counts.
set -eu

mkdir -p /var/lib/amazon/ssm
script=$(mktemp /var/lib/amazon/ssm/script.XXXXXX)
trap 'rm -f "$script"' EXIT
cat >"$script"
chmod 700 "$script"
timeout --kill-after=5 "$1" sh -c "$script" </dev/null
