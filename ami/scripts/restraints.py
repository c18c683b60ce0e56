"""What restrains one container, beyond its mounts: as Docker was asked, and as the kernel has it."""

from __future__ import annotations

import json
import os

from kernel import Json, cgroups, read, text

CGROUPS = "/sys/fs/cgroup"
INTERFACE_UP = 1


def seccomp_profile(value: str) -> str:
    """A custom profile is long, so it is reduced to what it does with a call that it does not list."""
    if value in ("default", "builtin", "unconfined"):
        return value
    return str(json.loads(value).get("defaultAction", ""))[:40]


def daemon_defaults(info: Json) -> Json:
    options = info.get("SecurityOptions") or []
    prefix = "name=seccomp,profile="
    profiles = [it.removeprefix(prefix) for it in options if it.startswith(prefix)]
    profile = profiles[0] if profiles else "unconfined"
    return {
        "seccomp": seccomp_profile(read(profile) if "/" in profile else profile),
        "remaps_users": "name=userns" in options,
    }


def requested(details: Json) -> Json:
    host = details["HostConfig"]
    options: dict[str, str] = {}
    for option in host.get("SecurityOpt") or []:
        # Docker also takes a colon, and lets the last of two options win.
        name, _, value = option.partition("=" if "=" in option else ":")
        options[name] = value or "true"
    ports = host.get("PortBindings") or {}
    if details["State"]["Running"]:
        ports = details["NetworkSettings"].get("Ports") or {}
    return {
        "image": details["Config"]["Image"][:300],
        "no_new_privileges": options.get("no-new-privileges", ""),
        "seccomp": seccomp_profile(options["seccomp"]) if "seccomp" in options else "",
        "network_mode": host["NetworkMode"],
        "uts_mode": host["UTSMode"],
        "user_mode": host["UsernsMode"],
        "memory": host["Memory"],
        "processes": host["PidsLimit"] or 0,
        # One for each address, which is enough to judge and keeps a range of ports short.
        "published": [
            {"address": address, "port": port}
            for address, port in {
                binding["HostIp"]: port
                for port, bindings in sorted(ports.items())
                for binding in bindings or []
            }.items()
        ],
    }


def limit(pid: int, controller: str, old_name: str) -> int:
    """The lowest limit on the process's cgroup and those above it, or -1."""
    paths = cgroups(read(f"/proc/{pid}/cgroup"))
    if controller in paths:
        top, path, name = f"{CGROUPS}/{controller}", paths[controller], old_name
    else:
        top, path, name = CGROUPS, paths[""], f"{controller}.max"
    # A cgroup that is out of sight must not be taken for one with no limit.
    os.stat(f"{top}{path}/cgroup.procs")
    values = []
    while path != "/":
        if os.path.exists(f"{top}{path}/{name}"):
            values.append(read(f"{top}{path}/{name}").strip())
        path = os.path.dirname(path)
    return min((int(value) for value in values if value != "max"), default=-1)


def number(path: str) -> int:
    """For a file below a container's root, which need not be what its name says."""
    handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY)
    try:
        return int(os.read(handle, 32), 0)
    except ValueError:
        raise ValueError(f"{path} holds no number") from None
    finally:
        os.close(handle)


def links(pid: int) -> list[Json]:
    """Each of the container's interfaces that is up, with the host's bridge at its other end."""

    def ends(folder: str) -> tuple[int, int]:
        return number(f"{folder}/ifindex"), number(f"{folder}/iflink")

    bridges = {}
    for name in os.listdir("/sys/class/net"):
        folder = f"/sys/class/net/{name}"
        if os.path.islink(f"{folder}/master"):
            bridges[ends(folder)] = os.path.basename(os.readlink(f"{folder}/master"))
    found = []
    for line in read(f"/proc/{pid}/net/dev").splitlines()[2:]:
        name = line.partition(":")[0].strip()
        folder = f"/proc/{pid}/root/sys/class/net/{name}"
        if name != "lo" and number(f"{folder}/flags") & INTERFACE_UP:
            near, far = ends(folder)
            bridge = text(bridges.get((far, near), ""))
            found.append({"name": text(name), "bridge": bridge})
    # If the list has to be cut, the unusual ones are those to keep.
    return sorted(found, key=lambda link: link["bridge"] == "docker0")[:8]


def enforced(pid: int) -> Json:
    def lowest_host_id(name: str) -> int:
        lines = read(f"/proc/{pid}/{name}").splitlines()
        return min(int(line.split()[1]) for line in lines)

    return {
        "lowest_user": lowest_host_id("uid_map"),
        "lowest_group": lowest_host_id("gid_map"),
        "memory": limit(pid, "memory", "memory.limit_in_bytes"),
        "processes": limit(pid, "pids", "pids.max"),
    }


def capacity() -> Json:
    return {
        "memory": int(read("/proc/meminfo").split()[1]) * 1024,
        "processes": min(
            int(read(f"/proc/sys/kernel/{name}")) for name in ("threads-max", "pid_max")
        ),
    }
