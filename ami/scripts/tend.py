"""`tend.py NONCE DEADLINE` tells the host when to power off, puts all that was written on the disks, and says how long
its sandbox has been idle."""

from __future__ import annotations

import contextlib
import fcntl
import os
import subprocess
import sys
import time

# Both are in memory, so every boot starts afresh. power-off-if-abandoned.sh reads the first.
STAMP = "/run/onehost-tended"
DEADLINE = "/run/onehost-deadline"
# Touched by each task.
USED = "/run/onehost-used"
JOBS = "/var/lib/onehost/jobs"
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


def note_use() -> None:
    with open(USED, "ab") as file:
        os.utime(file.fileno())


def idle_seconds() -> int:
    """Since the boot, the last task or the end of the last job. A running job holds a lock on its folder."""
    now = time.time()
    ages, paths = [time.clock_gettime(time.CLOCK_BOOTTIME)], [USED]
    with contextlib.suppress(FileNotFoundError):
        paths += [f"{JOBS}/{job}" for job in os.listdir(JOBS)]
    for path in paths:
        try:
            handle = os.open(path, os.O_RDONLY)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
            # Saving a job's result is the last change to its folder.
            ages.append(now - os.fstat(handle).st_mtime)
        except BlockingIOError:
            return 0
        finally:
            os.close(handle)
    return max(int(min(ages)), 0)


if __name__ == "__main__":
    import reply

    stamp()
    power_off_at(int(sys.argv[2]))
    os.sync()
    reply.send(sys.argv[1], {"idle_seconds": idle_seconds()})
