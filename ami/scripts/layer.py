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
PF_EXITING = 4
NO_XDEV, NO_MAGICLINKS, NO_SYMLINKS, IN_ROOT = 0x01, 0x02, 0x04, 0x10
LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def held(handle: int) -> Iterator[int]:
    try:
        yield handle
    finally:
        os.close(handle)


class Container(NamedTuple):
    id: str
    # Of its first process.
    pid: int

    def status(self) -> list[bytes]:
        """The fields of that process's /proc/PID/stat that follow its name."""
        with open(f"/proc/{self.pid}/cgroup", "rb") as file:
            if self.id.encode() not in file.read():
                raise ProcessLookupError
        with open(f"/proc/{self.pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()

    def parent(self) -> int:
        return int(self.status()[1])

    def is_ending(self) -> bool:
        with contextlib.suppress(OSError, IndexError):
            return bool(int(self.status()[6]) & PF_EXITING)
        return True


class Top(NamedTuple):
    handle: int
    # Who owns what is made, as the host numbers them: the container's root, unless a task names another user.
    owner: tuple[int, int]
    # How many user ids the container has.
    ids: int = 1
    is_root: bool = True


@contextlib.contextmanager
def root(container: Container) -> Iterator[Top]:
    def read(name: str) -> bytes:
        with open(os.open(name, os.O_RDONLY, dir_fd=process), "rb") as file:
            return file.read()

    # A handle stays with its process, even if the number is used again.
    with held(os.open(f"/proc/{container.pid}", os.O_PATH)) as process:
        if container.id.encode() not in read("cgroup"):
            raise Problem("failed", "the container has stopped")
        uids, gids = read("uid_map").split(), read("gid_map").split()
        with held(os.open("root", os.O_PATH, dir_fd=process)) as handle:
            yield Top(handle, (int(uids[1]), int(gids[1])), int(uids[2]))


def find(
    top: int, path: bytes, flags: int = 0, resolve: int = 0
) -> contextlib.AbstractContextManager[int]:
    """A handle that opens nothing yet, so that a device or a pipe does no harm. It crosses no mount."""
    resolve |= NO_XDEV | NO_MAGICLINKS | IN_ROOT
    how = struct.pack("QQQ", os.O_PATH | os.O_CLOEXEC | flags, 0, resolve)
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
    if stat.S_ISDIR(status.st_mode):
        raise Problem("is_a_folder", "it is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise Problem("not_a_file", "it is not a regular file")
    return status


def make_folders(top: Top, path: bytes) -> contextlib.AbstractContextManager[int]:
    with contextlib.suppress(FileNotFoundError):
        return find(top.handle, path, os.O_DIRECTORY)
    parent, name = os.path.split(path.rstrip(b"/"))
    with make_folders(top, parent) as folder, contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=folder)
        if top.is_root:
            os.chown(name, *top.owner, dir_fd=folder, follow_symlinks=False)
    return find(top.handle, path, os.O_DIRECTORY)


@contextlib.contextmanager
def replacing(
    top: Top, path: bytes, owner: tuple[int, int] | None = None
) -> Iterator[tuple[int, bytes]]:
    """Gives a folder and a free name in it. What is made there takes the place of `path`, whole or not at all."""
    parent, name = os.path.split(path)
    if name in (b"", b".", b".."):
        raise Problem("is_a_folder", "it names a folder")
    draft = b".onehost-" + os.urandom(8).hex().encode()
    with make_folders(top, parent) as folder:
        try:
            yield folder, draft
            # What an ordinary user makes is theirs already, and they may give it only to a group of their own.
            if owner := owner or (top.owner if top.is_root else None):
                with contextlib.suppress(*(() if top.is_root else (PermissionError,))):
                    os.chown(draft, *owner, dir_fd=folder, follow_symlinks=False)
            os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                os.unlink(draft, dir_fd=folder)
