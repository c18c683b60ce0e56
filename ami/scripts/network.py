"""The host's loaded firewall, and the sockets that listen in its network namespace."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import zlib

from kernel import Json, cgroups, read, text

# Part of a ruleset proves nothing, and a whole one must leave the reply room for the containers.
MAX_PACKED_RULES = 5000
MAX_RULES = 200_000
# TCP's LISTEN, and the state of a UDP socket that takes datagrams from anybody.
OPEN_STATES = {"tcp": "0A", "udp": "07"}


def nft(*options: str) -> str:
    program = shutil.which("nft", path=f"/usr/sbin:/sbin:{os.defpath}")
    if not program:
        raise FileNotFoundError("nft is not installed")
    command = [program, "--stateless", *options, "list", "ruleset"]
    done = subprocess.run(command, capture_output=True, check=False, timeout=60)
    if done.returncode:
        raise OSError(f"nft failed: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def firewall() -> Json:
    listed = json.loads(nft("--json"))["nftables"]
    ruleset: Json = {
        f"{kind}s": [
            {key: it[kind][key] for key in it[kind] if key not in ("handle", "comment")}
            for it in listed
            if kind in it
        ]
        for kind in ("chain", "set", "rule")
    }
    # A dormant table filters nothing, and before nft 1.1 only the text says that it is one.
    tables = re.findall(
        r"^table (\S+) (.+) \{.*\n((?:\t(?:flags|comment) .*\n)*)",
        nft("--terse"),
        re.MULTILINE,
    )
    ruleset["dormant"] = [
        [family, name]
        for family, name, head in tables
        if re.search(r"^\tflags .*dormant", head, re.MULTILINE)
    ]
    whole = json.dumps(ruleset).encode()
    if len(whole) > MAX_RULES or len(zlib.compress(whole)) > MAX_PACKED_RULES:
        raise OverflowError(f"{len(ruleset['rules'])} rules do not fit in a reply")
    return ruleset


def address(digits: str) -> str:
    """The kernel prints each 32 bits as a number in the machine's own byte order."""
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    family = socket.AF_INET if len(words) == 1 else socket.AF_INET6
    return socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))


def holders(sockets: set[str]) -> dict[str, str]:
    """The cgroup of a process that has each socket open. Unlike a program's name, no container chooses it."""
    found: dict[str, str] = {}
    host = os.readlink("/proc/1/ns/net")
    # The newest first, since systemd also holds the sockets that it has handed to a service.
    for pid in sorted(filter(str.isdigit, os.listdir("/proc")), key=int, reverse=True):
        if len(found) == len(sockets):
            break
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/ns/net") != host:
                continue
            for handle in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError):
                    if (link := os.readlink(f"/proc/{pid}/fd/{handle}")) in sockets:
                        paths = cgroups(read(f"/proc/{pid}/cgroup"))
                        found.setdefault(link, text(paths.get("pids") or paths[""]))
    return found


def listeners() -> list[Json]:
    found = {}
    for table in ("tcp", "tcp6", "udp", "udp6"):
        path = f"/proc/1/net/{table}"
        if table.endswith("6") and not os.path.exists(path):
            continue
        for line in read(path).splitlines()[1:]:
            fields = line.split()
            digits, port = fields[1].split(":")
            if fields[3] == OPEN_STATES[table[:3]]:
                found[f"socket:[{fields[9]}]"] = {
                    "protocol": table[:3],
                    "address": address(digits),
                    "port": int(port, 16),
                }

    def is_loopback(listener: Json) -> bool:
        return bool(re.match(r"::1$|127\.", listener["address"]))

    cgroup = holders({name for name, it in found.items() if not is_loopback(it)})
    listed = [{**it, "cgroup": cgroup.get(name, "")} for name, it in found.items()]
    # If the list has to be cut, those that face the network are the ones to keep.
    return sorted(listed, key=is_loopback)
