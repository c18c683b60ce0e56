"""The kernel's mount and process tables, as the probe reports them."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import time
from collections.abc import Callable
from typing import Any, NamedTuple

Json = dict[str, Any]

KERNEL_THREAD = 0x00200000
# Walking these says nothing about sockets, and can be slow or never end.
NOT_WALKED = {"proc", "sysfs", "cgroup", "cgroup2"}
MAX_ENTRIES = 50_000
KINDS = {
    stat.S_IFREG: "file",
    stat.S_IFDIR: "folder",
    stat.S_IFSOCK: "socket",
    stat.S_IFIFO: "pipe",
}


def attempt(collect: Callable[..., object], *arguments: object) -> Json:
    """One part of the facts: what was read, or why it could not be. No failure may cost the other parts."""
    try:
        return {"ok": collect(*arguments)}
    except Exception as error:  # noqa: BLE001
        return {"error": text(f"{type(error).__name__}: {error}")[:300]}


def text(path: str) -> str:
    """A path can hold any bytes, and JSON cannot."""
    return os.fsencode(path).decode(errors="backslashreplace")


def read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())


def unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)


def mount_table(pid: int) -> list[Json]:
    mounts = []
    for line in read(f"/proc/{pid}/mountinfo").split("\n")[:-1]:
        fields = line.split(" ")
        dash = fields.index("-", 6)
        mounts.append(
            {
                "id": int(fields[0]),
                "device": fields[2],
                "root": unescape(fields[3]),
                "target": unescape(fields[4]),
                "parent": int(fields[1]),
                "writable": "ro" not in fields[5].split(","),
                "propagation": fields[6:dash],
                "type": fields[dash + 1],
            }
        )
    return mounts


def portable(mount: Json) -> Json:
    fields = {key: value for key, value in mount.items() if key not in ("id", "parent")}
    return {**fields, **{key: text(mount[key]) for key in ("root", "target", "type")}}


def container_mounts(pid: int, deadline: float) -> list[Json]:
    """Each read-only mount comes with what it exposes, because sockets and pipes ignore `ro`."""
    mounts = mount_table(pid)
    for mount in mounts:
        if (
            not mount["writable"]
            and mount["target"] != "/"
            and mount["type"] not in NOT_WALKED
        ):
            # Only its own children cover parts of it. A mount that it hides covers nothing.
            targets = {it["target"] for it in mounts if it["parent"] == mount["id"]}
            mount["exposes"] = attempt(exposed, pid, mount, targets, deadline)
    return [portable(mount) for mount in mounts]


def exposed(pid: int, mount: Json, targets: set[str], deadline: float) -> Json:
    handle = os.open(f"/proc/{pid}/root{mount['target']}", os.O_PATH | os.O_NOFOLLOW)
    try:
        if f"mnt_id:\t{mount['id']}\n" not in read(f"/proc/self/fdinfo/{handle}"):
            raise OSError("another mount hides this one")
        kind = KINDS.get(stat.S_IFMT(os.fstat(handle).st_mode), "device")
        special: list[Json] = []
        folders = [""] if kind == "folder" else []
        seen = 0
        while folders and len(special) < 5:
            folder = folders.pop()
            with os.scandir(f"/proc/self/fd/{handle}{folder}") as entries:
                for entry in entries:
                    seen += 1
                    if seen > MAX_ENTRIES or time.monotonic() > deadline:
                        return {"kind": kind, "special": special[:5], "complete": False}
                    path = f"{folder}/{entry.name}"
                    if (
                        entry.is_symlink()
                        or entry.is_file()
                        or mount["target"] + path in targets
                    ):
                        continue
                    if entry.is_dir():
                        folders.append(path)
                    else:
                        mode = stat.S_IFMT(entry.stat().st_mode)
                        special.append(
                            {"path": text(path), "kind": KINDS.get(mode, "device")}
                        )
        return {
            "kind": kind,
            "special": special[:5],
            "complete": not folders and len(special) <= 5,
        }
    finally:
        os.close(handle)


class Place(NamedTuple):
    """Where a process runs. Processes in the same place are reported as one group."""

    cgroup: str
    pid_ns: int
    mount_ns: int
    user_ns: int
    ipc_ns: int
    net_ns: int
    uts_ns: int
    root: str = ""
    capabilities: str = ""
    no_new_privileges: str = ""
    seccomp: str = ""


def cgroups(task: str) -> dict[str, str]:
    """The task's cgroup for each list of controllers. That of cgroup v2 is empty."""
    lines = [line.split(":", 2) for line in read(f"{task}/cgroup").split("\n")[:-1]]
    return {controllers: path for _, controllers, path in lines}


def place_of(task: str, containers: set[str]) -> Place:
    paths = cgroups(task)
    cgroup = paths.get("pids") or paths[""]
    pid, mount, user, ipc, net, uts = (
        int(os.readlink(f"{task}/ns/{name}").split("[")[1][:-1])
        for name in ("pid", "mnt", "user", "ipc", "net", "uts")
    )
    place = Place(text(cgroup), pid, mount, user, ipc, net, uts)
    # A sandbox can make any number of cgroups and roots of its own. They must not multiply the groups.
    for match in re.finditer(r"([0-9a-f]{64})(\.scope)?(?=/|$)", cgroup):
        if match[1] in containers:
            # The kernel escapes a newline in the program's name, so that cannot forge a line.
            status = dict(re.findall(r"\n(\w+):\t(\w+)", read(f"{task}/status")))
            return place._replace(
                cgroup=text(cgroup[: match.end()]),
                capabilities=status["CapBnd"],
                no_new_privileges=status.get("NoNewPrivs", ""),
                seccomp=status.get("Seccomp", "0"),
            )
    root = os.stat(f"{task}/root")
    return place._replace(root=f"{root.st_dev}:{root.st_ino}")


def locate(pid: int, containers: set[str]) -> Place | None:
    """None for a kernel thread and for a process that has ended."""
    try:
        if int(read(f"/proc/{pid}/stat").rpartition(")")[2].split()[6]) & KERNEL_THREAD:
            return None
        with contextlib.suppress(OSError):
            return place_of(f"/proc/{pid}", containers)
        # The first thread may have ended while others run on.
        tasks = os.listdir(f"/proc/{pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return None
    for task in (f"/proc/{pid}/task/{name}" for name in tasks):
        try:
            return place_of(task, containers)
        except OSError as error:
            # A task that is being reaped can also answer "permission denied".
            if not isinstance(
                error, (FileNotFoundError, ProcessLookupError)
            ) and os.path.exists(task):
                raise
    return None


def process_groups(containers: set[str], inits: list[int]) -> list[Json]:
    places = {
        pid: locate(pid, containers)
        for pid in map(int, filter(str.isdigit, os.listdir("/proc")))
    }

    # `docker exec` enters a container in steps. Those caught between two are read again once they settle.
    settled = {places.get(pid) for pid in inits}
    host = places[1]

    def unsettled(place: Place | None) -> bool:
        if not place or not host or place in settled:
            return False
        return bool(place.capabilities) or place.root != host.root

    moving = list(places)
    for _ in range(6):
        moving = [pid for pid in moving if unsettled(places[pid])]
        if moving:
            time.sleep(0.5)
            places.update({pid: locate(pid, containers) for pid in moving})

    members: dict[Place, list[int]] = {}
    for pid, place in sorted(places.items()):
        if place:
            members.setdefault(place, []).append(pid)
    return [
        {
            **place._asdict(),
            "pid": pids[0],
            "count": len(pids),
            "inits": [pid for pid in pids if pid in inits],
            # A sandbox chooses its programs' names, so they are its own business.
            "programs": programs(pids) if place.root else [],
        }
        for place, pids in members.items()
    ]


def programs(pids: list[int]) -> list[str]:
    names = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            names.add(
                text(
                    os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(
                        " (deleted)"
                    )
                )
            )
    return sorted(names)
