"""`tend.py NONCE DEADLINE` tells the host when to power off, and puts all that was written on the disks."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
import time

# Both are in memory, so every boot starts afresh. power-off-if-abandoned.sh reads the first.
STAMP = "/run/onehost-tended"
DEADLINE = "/run/onehost-deadline"
# Enough for the reply to get out.
LEAST_SECONDS = 30


def stamp() -> None:
    """Notes the seconds since boot, which no change of the date can move."""
    draft = f"{STAMP}.{os.getpid()}"
    with open(draft, "w", encoding="ascii") as file:
        file.write(f"{int(time.clock_gettime(time.CLOCK_BOOTTIME))}\n")
    os.replace(draft, STAMP)


def power_off_at(deadline: int) -> None:
    """Replaces the limit of 48 hours. It only moves later, since commands can arrive out of order."""
    with open(DEADLINE, "a+", encoding="ascii") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if deadline <= int(file.read() or 0):
            return
        seconds = max(deadline - int(time.time()), LEAST_SECONDS)
        stop = "systemctl stop onehost-abandoned.timer onehost-deadline.timer"
        # The second timer may not exist.
        subprocess.run(stop.split(), capture_output=True, check=False)
        start = f"systemd-run --quiet --unit=onehost-deadline --on-active={seconds}"
        start += " --timer-property=AccuracySec=1s systemctl poweroff"
        subprocess.run(start.split(), check=True)
        file.truncate(0)
        file.write(str(deadline))


if __name__ == "__main__":
    import reply

    stamp()
    power_off_at(int(sys.argv[2]))
    os.sync()
    reply.send(sys.argv[1], {})
