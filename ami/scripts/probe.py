"""`probe.py NONCE` reports raw facts about a host's containers and network. It judges nothing.

It changes nothing either, except that it pauses a sandbox which starves it. It reports no environment and no command
line, since those can hold a sandbox's secrets.
"""

from __future__ import annotations

import glob
import json
import os
import subprocess
import sys
import time

import dockerd
import held
import kernel
import network
import priority
import processes
import reply
import restraints
from kernel import Json, attempt, read, text

# How many containers, and how many items of any other list, to report: the first pair that fits is used.
LIMITS = [(48, 2000), (24, 400), (12, 200), (4, 200), (2, 100), (1, 40), (1, 8), (0, 0)]
LISTS = ["processes", "services", "host_mounts", "containerd", "stores", "listeners"]
# Docker hides these or makes them read-only, but only where the kernel has them.
KERNEL_PATHS = [
    "acpi",
    "bus",
    "fs",
    "irq",
    "kcore",
    "keys",
    "scsi",
    "sys",
    "sysrq-trigger",
]
CONTAINERD_SOCKETS = [
    "/run/containerd/containerd.sock",
    "/run/docker/containerd/containerd.sock",
]
# Where runtimes keep one entry for each container, running or not.
STORES = [
    "/var/lib/docker/containers",
    "/var/lib/docker/[0-9]*.[0-9]*/containers",
    "/home/*/.local/share/docker/containers",
    "/run/runc",
    "/run/crun",
    "/run/user/*/runc",
    "/run/user/*/crun",
]
PODMAN_LISTS = [
    "/var/lib/containers/storage/*-containers/*containers.json",
    "/home/*/.local/share/containers/storage/*-containers/*containers.json",
]


def owner() -> str | None:
    try:
        return text(read("/var/lib/onehost/owner").strip()[:100])
    except FileNotFoundError:
        return None


def daemon() -> Json:
    info = dockerd.call("/info")
    return {
        "version": info["ServerVersion"],
        "root": text(os.path.realpath(info["DockerRootDir"])),
        "swarm": info["Swarm"]["LocalNodeState"],
        "defaults": attempt(restraints.daemon_defaults, info),
    }


def containers(deadline: float) -> list[Json]:
    listed = dockerd.call("/containers/json?all=1")
    # If the list has to be cut, the running and the oldest are the ones to keep.
    listed.sort(key=lambda entry: (entry["State"] != "running", entry["Created"]))
    found = []
    for position, entry in enumerate(listed):
        container = {
            "id": entry["Id"],
            "name": (entry["Names"] or [""])[0].lstrip("/")[:100],
            "image": entry["ImageID"],
            "state": entry["State"],
        }
        if position < LIMITS[0][0]:
            container["settings"] = settings = attempt(inspect, entry["Id"], deadline)
            if pid := settings.get("ok", {}).get("pid"):
                container["mounts"] = attempt(kernel.container_mounts, pid, deadline)
                container["enforced"] = attempt(restraints.enforced, pid)
                container["links"] = attempt(restraints.links, pid)
        found.append(container)
    return found


def inspect(container: str, deadline: float) -> Json:
    if time.monotonic() > deadline:
        raise TimeoutError("the probe ran out of time")
    details = dockerd.call(f"/containers/{container}/json", timeout=60)
    host = details["HostConfig"]
    declared = [
        {
            "type": mount["Type"],
            "source": text(os.path.realpath(mount["Source"]))
            if mount.get("Source")
            else "",
            "target": os.path.normpath(mount["Destination"]),
            "writable": mount["RW"],
        }
        for mount in details["Mounts"]
    ]
    declared += [
        {
            "type": "tmpfs",
            "source": "",
            "target": os.path.normpath(target),
            "writable": True,
        }
        for target in host.get("Tmpfs") or {}
    ]
    devices = [device["PathOnHost"] for device in host.get("Devices") or []]
    devices += host.get("DeviceCgroupRules") or []
    devices += [
        f"from the driver {request['Driver']!r}"
        for request in host.get("DeviceRequests") or []
    ]
    return {
        "pid": details["State"]["Pid"],
        "layer": ((details.get("GraphDriver") or {}).get("Data") or {}).get(
            "MergedDir", ""
        ),
        "privileged": host["Privileged"],
        "pid_mode": host["PidMode"],
        "ipc_mode": host["IpcMode"],
        "added_capabilities": host["CapAdd"] or [],
        "devices": devices,
        "declared": sorted(declared, key=lambda mount: str(mount["target"])),
        "requested": attempt(restraints.requested, details),
    }


def containerd_records() -> list[Json]:
    def ctr(address: str, *arguments: str) -> list[str]:
        command = ["ctr", "--address", address, *arguments, "list", "--quiet"]
        return subprocess.run(
            command, capture_output=True, check=True, text=True, timeout=60
        ).stdout.split()

    addresses = [address for address in CONTAINERD_SOCKETS if os.path.exists(address)]
    if not addresses:
        raise FileNotFoundError("containerd has no socket in its usual places")
    return [
        {"store": f"containerd namespace {namespace}", "id": container}
        for address in addresses
        for namespace in ctr(address, "namespaces")
        for container in ctr(address, "--namespace", namespace, "containers")
    ]


def stored_records() -> list[Json]:
    records = [
        {"store": text(os.path.realpath(store)), "id": text(container)}
        for pattern in STORES
        for store in sorted(glob.glob(pattern))
        for container in sorted(os.listdir(store))
    ]
    for pattern in PODMAN_LISTS:
        for path in sorted(glob.glob(pattern)):
            records += [
                {"store": text(path), "id": entry["id"]}
                for entry in json.loads(read(path))
            ]
    return records


def absent_paths() -> list[str]:
    paths = [f"/proc/{name}" for name in KERNEL_PATHS] + ["/sys/firmware"]
    return [path for path in paths if not os.path.lexists(path)]


def collect() -> Json:
    # The document's limit is 360 seconds, and a part that runs out of time must not cost the reply.
    deadline = time.monotonic() + 330
    # Docker goes first: while it is starting this waits, and the rest is then read from a settled host.
    facts: Json = {"format": 1, "daemon": attempt(daemon)}
    facts["containers"] = attempt(containers, time.monotonic() + 60)
    found = facts["containers"].get("ok", [])
    inits = [
        container.get("settings", {}).get("ok", {}).get("pid") for container in found
    ]
    ids = frozenset(container["id"] for container in found)
    table = attempt(processes.table, ids, inits)
    facts.update(table.get("ok", {"processes": table, "services": table}))
    facts = {
        **facts,
        "host_mounts": attempt(
            lambda: [kernel.portable(mount) for mount in kernel.mount_table(1)]
        ),
        "containerd": attempt(containerd_records),
        "stores": attempt(stored_records),
        "absent_paths": attempt(absent_paths),
        "capacity": attempt(restraints.capacity),
        "firewall": attempt(network.firewall),
        "listeners": attempt(network.listeners),
        "boot_id": attempt(lambda: read("/proc/sys/kernel/random/boot_id").strip()),
        "owner": attempt(owner),
    }
    # Last, because a sandbox decides how much there is to read.
    for container, pid in zip(found, inits):
        if pid:
            container["held"] = attempt(held.files, container["id"], pid, deadline)
    return facts


def cut(part: Json, limit: int) -> Json:
    if "ok" not in part:
        return part
    return {"ok": {"items": part["ok"][:limit], "omitted": len(part["ok"][limit:])}}


def items(part: Json) -> list[Json]:
    return part["ok"]["items"] if "ok" in part else []


def shrink_container(container: Json, limit: int) -> Json:
    """Part of a mount table explains nothing, so one that is too long gives way to Docker's first binds."""
    small = dict(container)
    settings = container.get("settings", {}).get("ok", {})
    count = max(
        len(settings.get("declared", [])),
        len(container.get("mounts", {}).get("ok", [])),
    )
    if count > limit:
        declared = [mount for mount in settings["declared"] if mount["type"] != "tmpfs"]
        declared.sort(key=lambda mount: not mount["writable"])
        small["settings"] = {"ok": {**settings, "declared": declared[:limit]}}
        small["mounts"] = {"ok": {"items": [], "omitted": count}}
    elif "mounts" in container:
        small["mounts"] = cut(container["mounts"], limit)
    return small


def shrink(facts: Json, most_containers: int, most_items: int) -> Json:
    """Cuts every list to a limit, saying how much each one lost."""
    small = {**facts, "containers": cut(facts["containers"], most_containers)}
    kept = items(small["containers"])
    kept[:] = [shrink_container(container, most_items) for container in kept]
    devices = {
        mount["device"]
        for container in kept
        for mount in items(container.get("mounts", {}))
    }
    # The host's mounts matter only where a container has the same filesystem.
    if "ok" in facts["host_mounts"]:
        small["host_mounts"] = {
            "ok": [
                mount
                for mount in facts["host_mounts"]["ok"]
                if mount["device"] in devices
            ]
        }
    for name in LISTS:
        small[name] = cut(small[name], most_items)
    return small


def main(nonce: str) -> None:
    priority.take()
    with priority.PAUSE.if_slow():
        facts = collect()
    if not any(reply.send(nonce, shrink(facts, *limits)) for limits in LIMITS):
        sys.exit("the facts are too large for a reply")


if __name__ == "__main__":
    main(sys.argv[1])
