"""The kernel's process table, in groups of processes that run in the same place."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from typing import NamedTuple

import services
from kernel import Json, attempt, cgroups, read, text
from priority import PAUSE

KERNEL_THREAD = 0x00200000


class Place(NamedTuple):
    """Where a process runs. Processes in the same place are reported as one group."""

    cgroup: str
    pid_ns: int
    mount_ns: int
    user_ns: int
    ipc_ns: int
    net_ns: int
    uts_ns: int
    root: str
    capabilities: str
    no_new_privileges: str
    seccomp: str


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def parent_and_flags(pid: int) -> tuple[int, int]:
    fields = read(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return int(fields[1]), int(fields[6])


@functools.cache
def cgroup_of(listing: str, containers: frozenset[str]) -> tuple[str, bool]:
    """The cgroup that a task is reported in, and whether that is a container's."""
    paths = cgroups(listing)
    cgroup = paths.get("pids") or paths[""]
    # A sandbox can make any number of cgroups and roots of its own. They must not multiply the groups.
    for match in re.finditer(r"([0-9a-f]{64})(\.scope)?(?=/|$)", cgroup):
        if match[1] in containers:
            return text(cgroup[: match.end()]), True
    return text(cgroup), False


def field(status: str, name: str) -> str:
    """The kernel escapes a newline in the program's name, so that cannot forge a line."""
    return status.partition(f"\n{name}:\t")[2].partition("\n")[0]


def place_of(task: str, containers: frozenset[str]) -> Place:
    cgroup, is_contained = cgroup_of(read(f"{task}/cgroup"), containers)
    # Each link reads `KIND:[NUMBER]`.
    pid, mount, user, ipc, net, uts = [
        int(os.readlink(f"{task}/ns/{kind}")[len(kind) + 2 : -1])
        for kind in ("pid", "mnt", "user", "ipc", "net", "uts")
    ]
    if is_contained:
        status = read(f"{task}/status")
        root, capabilities = "", field(status, "CapBnd")
        flags = field(status, "NoNewPrivs"), field(status, "Seccomp") or "0"
    else:
        found = os.stat(f"{task}/root")
        root, capabilities, flags = f"{found.st_dev}:{found.st_ino}", "", ("", "")
    return Place(cgroup, pid, mount, user, ipc, net, uts, root, capabilities, *flags)


def locate(pid: int, containers: frozenset[str]) -> Place | None:
    """None for a kernel thread and for a process that has ended."""
    try:
        try:
            place = place_of(f"/proc/{pid}", containers)
        except OSError:
            place = None
        # No kernel thread is in a container.
        if (not place or place.root) and parent_and_flags(pid)[1] & KERNEL_THREAD:
            return None
        if place:
            return place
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


def namespaces(place: Place) -> tuple[int, ...]:
    return place.mount_ns, place.user_ns, place.ipc_ns, place.net_ns, place.uts_ns


def table(containers: frozenset[str], inits: list[int]) -> Json:
    """The groups of processes, and the services that have any in a namespace which is not the host's."""

    def locate_all(pids: list[int]) -> dict[int, Place | None]:
        return {pid: locate(pid, containers) for pid in pids}

    places = locate_all(all_pids())
    host = places[1]
    if not host:
        raise ProcessLookupError("process 1 was not found")
    hosts_own = namespaces(host)

    def private_services() -> Json:
        private = [it for it in places.values() if it and namespaces(it) != hosts_own]
        return attempt(services.describe, {it.cgroup for it in private if it.root})

    def mains(units: Json) -> list[int]:
        return [pid for unit in units.get("ok", []) for pid in unit["mains"]]

    # `docker exec` enters a container in steps, and so does a service that is starting. Those caught between two
    # steps are read again once they settle.
    units = private_services()
    in_container = {places.get(pid) for pid in inits}
    known_cgroups = {it.cgroup for it in in_container if it}
    in_service = {namespaces(it) for it in map(places.get, [1, *mains(units)]) if it}

    def unsettled(place: Place | None) -> bool:
        if not place or place in in_container:
            return False
        # If Docker did not name a container's first process, reading all its others again would not help.
        if place.capabilities and place.cgroup not in known_cgroups:
            return False
        return place.root != host.root or namespaces(place) not in in_service

    moving = first_moving = [pid for pid in places if unsettled(places[pid])]
    for _ in range(6):
        if moving:
            PAUSE.let_settle()
            places.update(locate_all(moving))
            moving = [pid for pid in moving if unsettled(places[pid])]
    if first_moving:
        # A service that has ended since may no longer be described.
        earlier = [it for it in units.get("ok", []) if it["mains"]]
        units = private_services()
        for unit in units.get("ok", []):
            for before in (it for it in earlier if it["unit"] == unit["unit"]):
                unit["namespaces"] = before["namespaces"]
                unit["mains"] = sorted({*unit["mains"], *before["mains"]})

    members: dict[Place, list[int]] = {}
    for pid, place in sorted(places.items()):
        if place:
            members.setdefault(place, []).append(pid)
    main_pids = set(mains(units))
    groups = [
        {
            **place._asdict(),
            "pid": pids[0],
            "count": len(pids),
            "inits": [pid for pid in pids if pid in inits],
            **({"has_main": True} if main_pids.intersection(pids) else {}),
            # A sandbox chooses its programs' names, so they are its own business.
            "programs": programs(pids) if place.root else [],
        }
        for place, pids in members.items()
    ]
    return {"processes": {"ok": groups}, "services": units}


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
