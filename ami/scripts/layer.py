"""The container's own layer. The kernel resolves every path within it, whatever links it holds or gains meanwhile."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterator
from typing import NamedTuple

from transfer import Problem

OPENAT2 = 437
NO_XDEV, NO_MAGICLINKS, IN_ROOT = 0x01, 0x02, 0x10
LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def held(handle: int) -> Iterator[int]:
    try:
        yield handle
    finally:
        os.close(handle)


class Top(NamedTuple):
    handle: int
    # The container's root user and group, as the host numbers them.
    owner: tuple[int, int]


def root(container: str, pid: int) -> Top:
    def read(name: str) -> bytes:
        with open(os.open(name, os.O_RDONLY, dir_fd=process), "rb") as file:
            return file.read()

    # A handle stays with its process, even if the number is used again.
    with held(os.open(f"/proc/{pid}", os.O_PATH)) as process:
        if container.encode() not in read("cgroup"):
            raise Problem("failed", "the container has stopped")
        owner = int(read("uid_map").split()[1]), int(read("gid_map").split()[1])
        return Top(os.open("root", os.O_PATH, dir_fd=process), owner)


def find(
    top: int, path: bytes, flags: int = 0
) -> contextlib.AbstractContextManager[int]:
    """A handle that opens nothing yet, so that a device or a pipe does no harm. It crosses no mount."""
    how = struct.pack(
        "QQQ", os.O_PATH | os.O_CLOEXEC | flags, 0, NO_XDEV | NO_MAGICLINKS | IN_ROOT
    )
    for _ in range(100):
        handle = LIBC.syscall(
            ctypes.c_long(OPENAT2),
            ctypes.c_long(top),
            path,
            how,
            ctypes.c_long(len(how)),
        )
        if handle >= 0:
            return held(handle)
        # The kernel gives up if anything was renamed meanwhile.
        if ctypes.get_errno() != errno.EAGAIN:
            break
    raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def by_handle(handle: int) -> bytes:
    return b"/proc/self/fd/%d" % handle


def require_file(handle: int) -> os.stat_result:
    status = os.fstat(handle)
    if not stat.S_ISREG(status.st_mode):
        raise Problem(
            "invalid",
            "it is a folder"
            if stat.S_ISDIR(status.st_mode)
            else "it is not a regular file",
        )
    return status


def make_folders(top: Top, path: bytes) -> contextlib.AbstractContextManager[int]:
    with contextlib.suppress(FileNotFoundError):
        return find(top.handle, path, os.O_DIRECTORY)
    parent, name = os.path.split(path.rstrip(b"/"))
    with make_folders(top, parent) as folder, contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=folder)
        os.chown(name, *top.owner, dir_fd=folder, follow_symlinks=False)
    return find(top.handle, path, os.O_DIRECTORY)


@contextlib.contextmanager
def replacing(
    top: Top, path: bytes, owner: tuple[int, int] | None = None
) -> Iterator[tuple[int, bytes]]:
    """Gives a folder and a free name in it. What is made there takes the place of `path`, whole or not at all."""
    parent, name = os.path.split(path)
    if name in (b"", b".", b".."):
        raise Problem("invalid", "it names a folder")
    draft = b".onehost-" + os.urandom(8).hex().encode()
    with make_folders(top, parent) as folder:
        try:
            yield folder, draft
            os.chown(draft, *(owner or top.owner), dir_fd=folder, follow_symlinks=False)
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
