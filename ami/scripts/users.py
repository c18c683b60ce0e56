"""The container's users, and working on its files with the permissions of one."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from typing import NamedTuple

import layer
from transfer import Problem

# The C library's own setgroups changes every thread.
SETGROUPS = {"x86_64": 116, "aarch64": 159}[os.uname().machine]
MAX_TABLE_BYTES = 1024**2


class User(NamedTuple):
    """By the container's own numbers."""

    uid: int
    gid: int
    groups: list[int]


def table(top: layer.Top, path: bytes) -> list[list[str]]:
    """The sound lines of /etc/passwd or /etc/group, in which the third field is the number."""
    try:
        with layer.find(top.handle, path) as handle:
            layer.require_file(handle)
            with open(layer.by_handle(handle), "rb") as file:
                text = file.read(MAX_TABLE_BYTES).decode(errors="replace")
    except (OSError, Problem):
        return []
    rows = [line.split(":") for line in text.splitlines()]
    return [row for row in rows if len(row) >= 4 and row[2].isdecimal()]


def find(rows: list[list[str]], name: str, what: str) -> list[str]:
    for row in rows:
        if row[2 if name.isdecimal() else 0] == name:
            return row
    if name.isdecimal():
        return ["", "", name, "0"]
    raise Problem("no_such_user", f"the sandbox has no {what} called {name}")


def resolve(top: layer.Top, given: str) -> User:
    """`given` is NAME or UID, and then perhaps :GROUP or :GID, as Docker takes it."""
    name, _, group = given.partition(":")
    row, groups = (
        find(table(top, b"/etc/passwd"), name, "user"),
        table(top, b"/etc/group"),
    )
    if group:
        user = User(int(row[2]), int(find(groups, group, "group")[2]), [])
    else:
        others = [int(it[2]) for it in groups if row[0] and row[0] in it[3].split(",")]
        user = User(int(row[2]), int(row[3]) if row[3].isdecimal() else 0, others)
    if max(user.uid, user.gid, *user.groups) >= top.ids:
        raise Problem("no_such_user", f"the sandbox's ids end at {top.ids - 1}")
    return user


def become(uid: int, gid: int, groups: list[int]) -> None:
    """For this thread and for files alone. With any uid but 0, it also loses root's power over files."""
    array = (ctypes.c_uint * len(groups))(*groups)
    failed = layer.LIBC.syscall(
        ctypes.c_long(SETGROUPS), ctypes.c_long(len(groups)), array
    )
    layer.LIBC.setfsgid(gid)
    layer.LIBC.setfsuid(uid)
    # Neither reports an error, and an impossible id only returns the present one.
    if failed or (layer.LIBC.setfsuid(-1), layer.LIBC.setfsgid(-1)) != (uid, gid):
        raise Problem("failed", "the agent could not take the user's permissions")


@contextlib.contextmanager
def acting_as(top: layer.Top, given: str | None) -> Iterator[layer.Top]:
    user = resolve(top, given) if given else User(0, 0, [])
    uid, gid = top.owner[0] + user.uid, top.owner[1] + user.gid
    if user.uid == 0:
        yield top._replace(owner=(uid, gid))
        return
    try:
        become(uid, gid, [top.owner[1] + it for it in user.groups])
        yield top._replace(owner=(uid, gid), is_root=False)
    finally:
        become(0, 0, [])
