"""Runs in a sandbox: takes all the memory, shared memory, log space, inodes and bytes that it is given."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable

MIB = 1 << 20


def until_refused(name: str, take: Callable[[int], object]) -> None:
    try:
        for count in itertools.count():
            take(count)
    except OSError as error:
        print(f"{name}: {error.strerror}", flush=True)


def fill(name: str, path: str) -> None:
    with open(path, "wb", buffering=0) as file:
        until_refused(name, lambda n: os.posix_fallocate(file.fileno(), n * MIB, MIB))
        file.seek(0, os.SEEK_END)
        until_refused(f"{name}, to the last block", lambda _: file.write(bytes(4096)))


def memory() -> None:
    if os.fork() == 0:
        hoard = []
        while True:
            hoard.append(b"x" * 16 * MIB)
    print(f"memory: ended by signal {os.WTERMSIG(os.wait()[1])}", flush=True)


memory()
fill("shared memory", "/dev/shm/hoard")
os.remove("/dev/shm/hoard")
with open("/proc/1/fd/1", "wb") as log:
    log.writelines(b"x" * 8191 + b"\n" for _ in range(512))
os.mkdir("/hoard")
open("/hoard/bytes", "wb").close()
until_refused("inodes", lambda n: os.mknod(f"/hoard/{n}"))
fill("bytes", "/hoard/bytes")
