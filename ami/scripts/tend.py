"""`tend.py NONCE DEADLINE HOLD` tells the host when to power off, puts all that was written on the disks, and says how
long its sandbox has been idle and whether the host is held. If HOLD is `yes`, no later boot starts a container."""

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
UNITS = "/etc/systemd/system"
HELD_UNITS = (
    "onehost-sandbox.service",
    "docker.service",
    "docker.socket",
    "containerd.service",
)
# Named to be read last, since a later file could clear its condition.
DROP_IN = "zz-onehost-held.conf"
# In memory, and made only in the boot that places the hold. Until that boot ends, the units start as before.
BEFORE_HOLD = "/run/onehost-before-hold"
# A unit whose condition fails still starts what it requires. A mask would leave the host without its firewall.
CONDITION = f"[Unit]\nConditionPathExists={BEFORE_HOLD}\n".encode()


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


def has_condition(unit: str) -> bool:
    with (
        contextlib.suppress(OSError),
        open(f"{UNITS}/{unit}.d/{DROP_IN}", "rb") as file,
    ):
        return file.read() == CONDITION
    return False


def is_held() -> bool:
    return all(map(has_condition, HELD_UNITS))


def booted_held() -> bool:
    return is_held() and not os.path.exists(BEFORE_HOLD)


def sync_folder(path: str) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def hold() -> None:
    """Keeps Docker and the container from starting at any later boot. systemd is not told, so nothing changes now."""
    if not any(map(has_condition, HELD_UNITS)):
        with open(BEFORE_HOLD, "ab"):
            pass
    for unit in HELD_UNITS:
        folder = f"{UNITS}/{unit}.d"
        if not has_condition(unit):
            os.makedirs(folder, exist_ok=True)
            draft = f"{folder}/{DROP_IN}.{os.getpid()}"
            with open(draft, "wb") as file:
                file.write(CONDITION)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, f"{folder}/{DROP_IN}")
        # Every caller syncs, since the one that wrote the file may have died before it could.
        sync_folder(folder)
    sync_folder(UNITS)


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


def main(deadline: str, wants_hold: str) -> dict[str, int]:
    try:
        if wants_hold == "yes":
            hold()
        held = is_held()
    except OSError as error:
        # The deadline and the sync matter all the same.
        print(f"the host cannot be held: {error}", file=sys.stderr)
        held = False
    stamp()
    power_off_at(int(deadline))
    os.sync()
    return {"idle_seconds": idle_seconds(), "held": held}


if __name__ == "__main__":
    import reply

    reply.send(sys.argv[1], main(*sys.argv[2:]))
