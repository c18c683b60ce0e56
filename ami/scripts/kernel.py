"""Reading what the kernel shows, and its mount tables as the probe reports them."""

from __future__ import annotations

import ctypes
import os
import re
import stat
import sys
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

ENCODING = sys.getfilesystemencoding()
LIBC = ctypes.CDLL(None, use_errno=True)
# The numbers of the system calls that neither Python nor the C library has a function for.
CALLS = {
    "x86_64": {"ioprio_set": 251, "kcmp": 312},
    "aarch64": {"ioprio_set": 30, "kcmp": 272},
}.get(os.uname().machine, {})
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
    """It runs several times for each process, and `open` would double its system calls."""
    handle, data = os.open(path, os.O_RDONLY), b""
    try:
        while piece := os.read(handle, 1 << 16):
            data += piece
    finally:
        os.close(handle)
    return data.decode(ENCODING, "surrogateescape")


def system_call(name: str, *arguments: int) -> int:
    """Returns -1 if it fails, or if its number on this machine is not known."""
    if name not in CALLS:
        return -1
    return int(LIBC.syscall(*map(ctypes.c_long, [CALLS[name], *arguments])))


def cgroups(listing: str) -> dict[str, str]:
    """From a task's file `cgroup`, its cgroup for each list of controllers. That of cgroup v2 is empty."""
    lines = [line.split(":", 2) for line in listing.split("\n")[:-1]]
    return {controllers: path for _, controllers, path in lines}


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
