#!/bin/bash
# Runs in a sandbox after exhaust.py, and leaves it using all the memory, disk traffic and processes that it can get.
set -euo pipefail
exec >/dev/null 2>&1

# Reading more than fits in memory evicts whatever else is cached, and the writes keep the disk's queue full.
for start in 0 100; do
    while :; do dd if=/dev/zero of=/hoard/bytes bs=1M seek="$start" count=100 conv=notrunc,fsync || true; done &
done
while :; do cat /usr/lib/*/* || true; done &
# It leaves the fork bomb enough to reach the limit on processes.
python3 -c 'import signal; hoard = b"x" * (250 << 20); signal.pause()' &
sleep 5
perl -e 'fork while 1' &
