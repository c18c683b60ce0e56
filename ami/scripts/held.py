"""The files that a container's processes hold, other than anonymous ones and those on the container's own mounts."""

from __future__ import annotations

import ctypes
import os
import re
import stat
import struct
import threading
import time
from typing import NamedTuple

import processes
from kernel import KINDS, LIBC, Json, mount_table, read, system_call, text
from priority import PAUSE

MAX_FILES = 20
FORKED_WITHOUT_EXEC = 0x40
# What kcmp compares: the table of descriptors, and the working folder with the root.
KCMP_FILES, KCMP_FS = 2, 3
AT_FDCWD, AT_STATX_DONT_SYNC, STATX_INO, STATX_MNT_ID = -100, 0x4000, 0x100, 0x1000
# The mask, the inode and the mount's id in a struct statx.
STATX = struct.Struct("I28xQ104xQ104x")
# The kernel's own files that have a link count, although no folder lists them.
UNLISTED = ("/[aio] (deleted)", "/secretmem (deleted)")
SHARED_MAPPING = re.compile(r"^0*([0-9a-f]+)-0*([0-9a-f]+) ...s ", re.MULTILINE)
# Descriptors that wait in a socket or are registered with a ring. The kernel shows only how many there are.
HIDDEN_FILES = re.compile(r"^(?:scm_fds|UserFiles):\s*[1-9]", re.MULTILINE)


class Held(NamedTuple):
    by: str
    path: str
    kind: str
    # A character device's major and minor numbers.
    number: str = ""


HIDDEN = Held("descriptor", "", "hidden")


def raise_unless_gone(error: OSError, path: str) -> None:
    """A task that is being reaped can answer "permission denied" as well as "not found"."""
    is_gone = isinstance(error, (FileNotFoundError, ProcessLookupError))
    if not is_gone and os.path.lexists(path):
        raise error


def is_shared(first: int, second: int, what: int) -> bool:
    return system_call("kcmp", first, second, what) == 0


def links(tasks: list[int]) -> list[tuple[str, str]]:
    """Each link in /proc to something that these threads of one process hold, with the way in which they hold it."""
    found: list[tuple[str, str]] = []
    maps = ""
    for index, task in enumerate(tasks):
        folder = f"/proc/{task}"
        # A thread can have descriptors and folders of its own, though few do.
        same_files = index > 0 and is_shared(tasks[index - 1], task, KCMP_FILES)
        same_folders = index > 0 and is_shared(tasks[index - 1], task, KCMP_FS)
        try:
            if not same_files:
                names = os.listdir(f"{folder}/fd")
                found += [("descriptor", f"{folder}/fd/{it}") for it in names]
            if not same_folders:
                found += [
                    ("working folder", f"{folder}/cwd"),
                    ("root", f"{folder}/root"),
                ]
            # The first thread has no memory if it has ended while others run on.
            if not maps and (maps := read(f"{folder}/maps")):
                found.append(("program", f"{folder}/exe"))
                for start, end in SHARED_MAPPING.findall(maps) if "s " in maps else []:
                    found.append(
                        ("shared mapping", f"{folder}/map_files/{start}-{end}")
                    )
        except OSError as error:
            raise_unless_gone(error, folder)
    return found


def numbers(device: int) -> str:
    return f"{os.major(device)}:{os.minor(device)}"


class Scan:
    """One container's processes, as far as they have been read."""

    def __init__(self, container: str, init: int) -> None:
        self.container = container
        self.namespace = os.readlink(f"/proc/{init}/ns/mnt")
        self.own_mounts = {mount["id"] for mount in mount_table(init)}
        self.host_devices = {mount["device"] for mount in mount_table(1)}
        self.statx = getattr(LIBC, "statx", None)
        self.buffer = ctypes.create_string_buffer(STATX.size)
        self.devices: dict[tuple[str, int, int], Held] = {}
        # Each file, with a process that holds it.
        self.holders: dict[Held, int] = {}
        self.complete = False
        self.error: Exception | None = None

    def identify(self, link: str) -> tuple[int, int]:
        """The ids of a file's mount and inode, in one call. Zeros if the system is too old to give them so."""
        wanted, statx = STATX_INO | STATX_MNT_ID, self.statx
        path = link.encode()
        if not statx or statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, wanted, self.buffer):
            return 0, 0
        mask, inode, mount = STATX.unpack_from(self.buffer)
        return (mount, inode) if mask & wanted == wanted else (0, 0)

    def follow(self, by: str, link: str) -> Held | None:
        mount, inode = self.identify(link)
        if mount and mount in self.own_mounts:
            return None
        if device := self.devices.get((by, mount, inode)):
            return device
        if (name := os.readlink(link)).startswith("/"):
            file = self.describe(by, link)
            if file and file.number and mount:
                self.devices[by, mount, inode] = file
            return file
        can_hide = by == "descriptor" and ("socket:" in name or "io_uring" in name)
        info = read(link.replace("/fd/", "/fdinfo/")) if can_hide else ""
        return HIDDEN if HIDDEN_FILES.search(info) else None

    def describe(self, by: str, link: str) -> Held | None:
        # The handle keeps the file in view even if the process swaps it meanwhile. It opens nothing.
        handle = os.open(link, os.O_PATH)
        try:
            info = read(f"/proc/self/fdinfo/{handle}")
            path, status = os.readlink(f"/proc/self/fd/{handle}"), os.fstat(handle)
        finally:
            os.close(handle)
        mount = int(info.partition("mnt_id:")[2].split()[0])
        if mount in self.own_mounts or not path.startswith("/"):
            return None
        kind = KINDS.get(stat.S_IFMT(status.st_mode), "device")
        is_nameless = (kind == "file" and status.st_nlink == 0) or path in UNLISTED
        # memfd and shared memory are on filesystems that nobody has mounted.
        if is_nameless and numbers(status.st_dev) not in self.host_devices:
            return None
        number = numbers(status.st_rdev) if stat.S_ISCHR(status.st_mode) else ""
        return Held(by, text(path)[:300], kind, number)

    def has_its_mounts(self, task: int) -> bool:
        try:
            return os.readlink(f"/proc/{task}/ns/mnt") == self.namespace
        except OSError as error:
            raise_unless_gone(error, f"/proc/{task}")
            return False

    def holds(self, pid: int) -> set[Held]:
        """What the process holds, and no earlier one did."""
        tasks = [int(name) for name in os.listdir(f"/proc/{pid}/task")]
        found = set()
        for by, link in links(tasks) if any(map(self.has_its_mounts, tasks)) else []:
            try:
                if (file := self.follow(by, link)) and file not in self.holders:
                    found.add(file)
            except OSError as error:
                raise_unless_gone(error, link)
        return found

    def is_inside(self, pid: int) -> bool:
        return self.container in read(f"/proc/{pid}/cgroup")

    def look(self, pid: int, is_last: bool) -> bool:
        """Notes what the process holds. Returns whether it has something that it may hold only for a moment."""
        try:
            # A visitor from the host has the container's mounts too. The process table shows it.
            if not self.holds(pid) or not self.is_inside(pid):
                return False
            # `docker exec` has files of the host until it starts its program, which it may have done by now.
            parent, flags = processes.parent_and_flags(pid)
            if flags & FORKED_WITHOUT_EXEC and not is_last:
                is_entering = os.path.exists(f"/proc/{parent}") and not self.is_inside(
                    parent
                )
                if is_entering:
                    return True
            found = self.holds(pid)
        except OSError as error:
            raise_unless_gone(error, f"/proc/{pid}")
            return False
        self.holders.update(dict.fromkeys(found if is_last else found - {HIDDEN}, pid))
        return HIDDEN in found

    def run(self) -> None:
        try:
            first = processes.all_pids()
            again = [pid for pid in first if self.look(pid, False)]
            # A child may have what its parent held before it ended.
            newer = sorted(set(processes.all_pids()) - set(first))
            again += [pid for pid in newer if self.look(pid, False)]
            for left in reversed(range(6)):
                if again:
                    PAUSE.let_settle()
                    again = [pid for pid in again if self.look(pid, left == 0)]
            self.complete = True
        except Exception as error:  # noqa: BLE001
            self.error = error


def files(container: str, init: int, deadline: float) -> Json:
    scan = Scan(container, init)
    # In a thread, since a read that waits for a process's lock cannot be given a time limit.
    thread = threading.Thread(target=scan.run, daemon=True)
    thread.start()
    thread.join(max(deadline - time.monotonic(), 0))
    if scan.error:
        raise scan.error
    complete, holders = scan.complete, dict(scan.holders)
    has_hidden = holders.pop(HIDDEN, None) is not None
    # If the list has to be cut, devices go first, since most processes have the host's /dev/null.
    kept = sorted(holders, key=lambda it: (bool(it.number), it))[:MAX_FILES]
    return {
        "files": [{**it._asdict(), "pid": holders[it]} for it in kept],
        "hidden": has_hidden,
        "complete": complete and len(kept) == len(holders),
    }
