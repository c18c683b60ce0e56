"""Files and folders of the sandbox. Nothing of the container's is run, and its image needs no tool."""

from __future__ import annotations

import collections
import contextlib
import errno
import json
import os
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, cast

import layer
import transfer
import users
from transfer import Body, Carrier, Json, Problem

if TYPE_CHECKING:
    from tarfile import TarFile, TarInfo

MAX_ENTRIES = 50_000
MAX_DEPTH = 100
KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
# tarfile believes the sizes in an archive's headers, and reads a long name into memory.
MAX_HEADER_BYTES = 1024**2
PROBLEMS = {
    errno.ENOENT: "no_such_file",
    errno.EISDIR: "is_a_folder",
    errno.ENOTDIR: "not_a_folder",
    **dict.fromkeys((errno.EACCES, errno.EPERM), "permission_denied"),
    **dict.fromkeys((errno.ENOSPC, errno.EFBIG), "no_space"),
    **dict.fromkeys((errno.ELOOP, errno.ENAMETOOLONG, errno.EBUSY), "invalid"),
}


class Write:
    def __init__(self) -> None:
        self.lock, self.is_done = threading.Lock(), False


# The latest writes, by their ids. One that was sent twice must not undo a later one.
WRITES: collections.OrderedDict[str, Write] = collections.OrderedDict()
MAX_WRITES = 10_000


@contextlib.contextmanager
def as_problems() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EXDEV:
            raise Problem("invalid", "it is outside the sandbox's own layer") from error
        kind = PROBLEMS.get(error.errno or 0, "failed")
        raise Problem(kind, error.strerror or str(error)) from error


def contents(handle: int, length: int) -> Iterator[bytes]:
    with as_problems(), open(layer.by_handle(handle), "rb") as file:
        for chunk in transfer.part(file, length):
            if os.fstat(handle).st_size != length:
                raise Problem("conflict", "it changed while it was being read")
            yield chunk


def read(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> Json:
    with layer.find(top.handle, path) as handle:
        status = layer.require_file(handle)
        body = Body(status.st_size, contents(handle, status.st_size))
        return {
            "mode": status.st_mode & 0o777,
            "body": carrier.deliver(body),
        }


def store(
    top: layer.Top,
    path: bytes,
    chunks: Iterable[bytes],
    mode: int,
    owner: tuple[int, int] | None = None,
) -> None:
    with layer.replacing(top, path, owner) as (folder, draft):
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(draft, flags, 0o600, dir_fd=folder), "wb") as file:
            file.writelines(chunks)
            os.fchmod(file.fileno(), mode & 0o777)


def overwrite(handle: int, chunks: Iterable[bytes]) -> None:
    with open(os.open(layer.by_handle(handle), os.O_WRONLY | os.O_TRUNC), "wb") as file:
        file.writelines(chunks)


def write(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> None:
    with contextlib.ExitStack() as stack:
        chunks = stack.enter_context(carrier.receive()).chunks()
        try:
            handle = stack.enter_context(layer.find(top.handle, path))
        except FileNotFoundError:
            store(top, path, chunks, 0o644 if task["mode"] is None else task["mode"])
            return
        status = layer.require_file(handle)
        # Where a link leads, as the container sees it. The kernel marks a name that has gone meanwhile.
        target = os.readlink(layer.by_handle(handle))
        path = target if os.fstat(handle).st_nlink else path
        mode = status.st_mode if task["mode"] is None else task["mode"]
        if top.is_root or may_replace(top, path, status):
            store(top, path, chunks, mode, (status.st_uid, status.st_gid))
        else:
            # It is as the user's own program would do it, so the kernel decides.
            overwrite(handle, chunks)
            if status.st_uid == top.owner[0]:
                os.chmod(layer.by_handle(handle), mode & 0o777)


def may_replace(top: layer.Top, path: bytes, status: os.stat_result) -> bool:
    """Whether the file and its folder are the user's own, and writable. A rename alone would ignore the file's mode."""
    with layer.find(top.handle, os.path.dirname(path)) as folder:
        return all(
            it.st_uid == top.owner[0] and it.st_mode & stat.S_IWUSR
            for it in (status, os.fstat(folder))
        )


def names(handle: int) -> list[bytes]:
    with os.scandir(layer.by_handle(handle)) as entries:
        found = [entry.name for entry, _ in zip(entries, range(MAX_ENTRIES + 1))]
    if len(found) > MAX_ENTRIES:
        raise Problem("too_large", f"a folder has more than {MAX_ENTRIES} entries")
    return sorted(found)


def listing(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> Json:
    entries = []
    with layer.find(top.handle, path, os.O_DIRECTORY) as folder:
        for name in names(folder):
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(name, dir_fd=folder)
                kind = KINDS.get(stat.S_IFMT(status.st_mode), "other")
                target = os.readlink(name, dir_fd=folder) if kind == "link" else None
                entry = {
                    "name": name.decode(errors="replace"),
                    "kind": kind,
                    "bytes": status.st_size,
                    "mode": status.st_mode & 0o7777,
                    "modified_at": moment(status.st_mtime),
                    "target": target and target.decode(errors="replace"),
                }
                entries.append(json.dumps(entry))
    text = f"[{','.join(entries)}]".encode()
    return {"body": carrier.deliver(Body(len(text), [text]))}


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(seconds, 0), 2**37)))


def walk(folder: int, prefix: bytes = b"") -> Iterator[Body]:
    """A folder as the pieces of a tar archive, less its mounts, devices, pipes and sockets."""
    import tarfile

    if prefix.count(b"/") > MAX_DEPTH:
        raise Problem("too_large", f"folders are nested more than {MAX_DEPTH} deep")
    for name in names(folder):
        try:
            found = layer.find(folder, name, os.O_NOFOLLOW)
        except OSError as error:
            if error.errno in (errno.EXDEV, errno.ENOENT):
                continue
            raise
        with found as handle:
            status, member = (
                os.fstat(handle),
                tarfile.TarInfo(os.fsdecode(prefix + name)),
            )
            member.mode, member.mtime = (
                status.st_mode & 0o777,
                max(int(status.st_mtime), 0),
            )
            if stat.S_ISREG(status.st_mode):
                member.size = status.st_size
            elif stat.S_ISDIR(status.st_mode):
                member.type = tarfile.DIRTYPE
            elif stat.S_ISLNK(status.st_mode):
                member.type, member.linkname = (
                    tarfile.SYMTYPE,
                    os.readlink("", dir_fd=handle),
                )
            else:
                continue
            header = member.tobuf(tarfile.GNU_FORMAT)
            yield Body(len(header), [header])
            if member.size:
                yield Body(member.size, contents(handle, member.size))
                yield Body(-member.size % 512, [bytes(-member.size % 512)])
            elif member.isdir():
                yield from walk(handle, prefix + name + b"/")
    if not prefix:
        yield Body(1024, [bytes(1024)])


def get_folder(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> Json:
    with layer.find(top.handle, path, os.O_DIRECTORY) as folder:
        # S3 wants the length first, and the host has no room for a copy.
        length = sum(piece.length for piece in walk(folder))
        chunks = (chunk for piece in walk(folder) for chunk in piece.chunks)
        return {"body": carrier.deliver(Body(length, chunks))}


def place(top: layer.Top, path: bytes, archive: TarFile, member: TarInfo) -> None:
    shown = f"the archive's {member.name[:200]!a}"

    def inside(name: str) -> bytes:
        if name.startswith("/") or ".." in name.split("/"):
            raise Problem("invalid", f"{shown} leads out of the folder")
        return os.path.join(path, os.fsencode(name))

    name = inside(member.name)
    if member.isdir():
        # An ordinary user has to be able to fill it, and cannot change somebody else's.
        mode = member.mode & 0o777 | (0 if top.is_root else 0o700)
        with layer.make_folders(top, name) as folder:
            if top.is_root or os.fstat(folder).st_uid == top.owner[0]:
                os.chmod(layer.by_handle(folder), mode)
    elif member.issym():
        with layer.replacing(top, name) as (folder, draft):
            os.symlink(os.fsencode(member.linkname), draft, dir_fd=folder)
    elif member.isreg() and (file := archive.extractfile(member)):
        store(top, name, transfer.part(file, member.size), member.mode)
    elif member.islnk():
        with layer.find(top.handle, inside(member.linkname), os.O_NOFOLLOW) as first:
            length = layer.require_file(first).st_size
            store(top, name, contents(first, length), member.mode)
    elif not member.isdev():
        raise Problem("invalid", f"{shown} is not a file, folder or link")


class Archive:
    """What tarfile reads from. While it reads headers, it gets only so much."""

    def __init__(self, source: transfer.Source) -> None:
        self.source, self.allowance = source, MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if self.allowance < 0:
            raise ValueError("a header is too long")
        return self.source.read(size)


def put_folder(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> None:
    import tarfile

    with carrier.receive() as source:
        bounded = Archive(source)
        try:
            with (
                tarfile.open(
                    fileobj=cast(IO[bytes], bounded), mode="r|", bufsize=512
                ) as archive,
                layer.make_folders(top, path),
            ):
                for member in archive:
                    bounded.allowance = transfer.MAX_BYTES
                    place(top, path, archive, member)
                    bounded.allowance = MAX_HEADER_BYTES
                    # It would keep every header.
                    vars(archive)["members"].clear()
                    vars(archive)["pax_headers"].clear()
        except (tarfile.TarError, RecursionError, ValueError, OverflowError) as error:
            raise Problem(
                "invalid", f"the tar archive cannot be read: {error!r}"
            ) from error
        # tarfile takes a bad header for the end, which a block or more of zeros must follow.
        zeros = 0
        while (rest := source.read(transfer.CHUNK)) and not rest.strip(b"\0"):
            zeros += len(rest)
        if rest or zeros < 512:
            raise Problem("invalid", "the tar archive is damaged or cut short")


def write_once(top: layer.Top, path: bytes, task: Json, carrier: Carrier) -> Json:
    attempt = WRITES.setdefault(task["id"], Write())
    if len(WRITES) > MAX_WRITES:
        WRITES.popitem(last=False)
    with attempt.lock:
        if not attempt.is_done:
            (write if task["op"] == "write" else put_folder)(top, path, task, carrier)
            attempt.is_done = True
    return {}


def perform(task: Json, container: layer.Container, carrier: Carrier) -> Json:
    action = {"read": read, "list": listing, "get_folder": get_folder}.get(
        task["op"], write_once
    )
    with (
        as_problems(),
        layer.root(container) as root,
        users.acting_as(root, task["user"]) as top,
    ):
        return action(top, task["path"].encode(), task, carrier)
