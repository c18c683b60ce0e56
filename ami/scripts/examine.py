"""What a held host's container changed, as a tar archive. Nothing of the sandbox's is run, followed or waited for.

S3 wants the length first, and the host has no room for a copy. So the layer is listed, contents are chosen to fit, and
only then are they read. The zeros that end the archive make up for whatever has gone meanwhile.
"""

from __future__ import annotations

import collections
import contextlib
import errno
import itertools
import json
import os
import re
import stat
import subprocess
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator

import files
import layer
import tend
import transfer
from transfer import Body, Carrier, Json, Problem

STATE = "/var/lib/onehost"
# These two keep the agent to about 100 MB, and all the headers well within transfer.MAX_BYTES.
MAX_ENTRIES = 200_000
MAX_LISTING_BYTES = 48 * 1024**2
# A folder with more entries is listed after the others, so that it cannot crowd them out.
LARGE_FOLDER_ENTRIES = 1000
# With one more name, a path is still short enough for the kernel to open, here and where it is unpacked.
MAX_FOLDER_PATH_BYTES = 3500
# From the start of the task, which has 900 seconds in all.
LIST_SECONDS = 240
READ_SECONDS = 660
# Room in each line of changes.jsonl for a reason that is found after the length has been given.
REASON_BYTES = len(', "omitted": "unreadable"')
BLOCK = tarfile.BLOCKSIZE
# One at a time, to bound the memory.
EXAMINING = threading.Lock()


def run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise OSError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def needs_recovery(disk: str) -> bool:
    """Whether ext4's superblock has INCOMPAT_RECOVER, as it does after a power cut."""
    with open(disk, "rb") as file:
        file.seek(1024 + 0x60)
        return bool(file.read(1)[0] & 0x04)


@contextlib.contextmanager
def loop_device(*arguments: str) -> Iterator[str]:
    device = run("losetup", "--find", "--show", *arguments)
    try:
        yield device
    finally:
        # One that is in use goes when its user does.
        run("losetup", "--detach", device)


@contextlib.contextmanager
def snapshot(origin: str, size: int) -> Iterator[str]:
    """A device that reads as `origin` does, and whose writes go to a temporary file."""
    name = f"onehost-examine-{os.urandom(4).hex()}"
    with tempfile.NamedTemporaryFile(dir=STATE) as writes:
        # It is sparse, and takes only as much room as the journal changes.
        writes.truncate(size)
        with loop_device(writes.name) as store:
            table = f"0 {size // 512} snapshot {origin} {store} N 8"
            # The kernel's own node serves, so udev need not be there, and does not probe the disk if it is.
            dmsetup = ("dmsetup", "--noudevrules", "--noudevsync")
            run(*dmsetup, "create", name, "--table", table)
            try:
                column = ("--columns", "--noheadings", "--options", "blkdevname")
                yield "/dev/" + run(*dmsetup, "info", *column, name)
            finally:
                run(*dmsetup, "remove", "--deferred", name)


def mount(device: str, options: str) -> int:
    """Returns the only way into the mount, which ends when that handle is closed, even if the agent is killed."""
    # The agent's own folder is in memory, and only root can enter it.
    point = tempfile.mkdtemp(dir=os.path.dirname(__file__))
    try:
        run(
            "mount", "-t", "ext4", "-o", f"nodev,nosuid,noexec,{options}", device, point
        )
        try:
            return os.open(point, os.O_PATH)
        finally:
            run("umount", "--lazy", point)
    finally:
        os.rmdir(point)


def open_disk(folder: str) -> tuple[int, bool]:
    """A handle on the sandbox's disk, and whether it shows all that was committed. No byte of the disk changes."""
    if os.path.ismount(folder):
        return os.open(folder, os.O_PATH), True
    disk = f"{STATE}/container.disk"
    is_dirty = needs_recovery(disk)
    # They may be built in. If one is missing, the step that needs it says so.
    with contextlib.suppress(OSError):
        run("modprobe", "--all", "loop", "dm-snapshot")
    with loop_device("--read-only", disk) as device:
        if is_dirty:
            # Even a read-only mount replays the journal, so it is given somewhere else to write.
            with (
                contextlib.suppress(OSError),
                snapshot(device, os.path.getsize(disk)) as copy,
            ):
                return mount(copy, "ro"), True
        return mount(device, "ro,noload"), not is_dirty


def find(top: int, path: bytes) -> contextlib.AbstractContextManager[int]:
    """A link at the end of the path is found as itself, and one before the end is an error."""
    return layer.find(top, path, os.O_NOFOLLOW, layer.NO_SYMLINKS)


def reopen(handle: int) -> contextlib.AbstractContextManager[int]:
    """For a file or a folder. It leaves the access time alone, and waits for no lease."""
    flags = os.O_RDONLY | os.O_NOATIME | os.O_NONBLOCK
    return layer.held(os.open(layer.by_handle(handle), flags))


def reason(error: OSError) -> str:
    if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
        return "changed"
    return "mount" if error.errno == errno.EXDEV else "unreadable"


def as_text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def header(name: bytes, mode: int, size: int, modified: float) -> bytes:
    member = tarfile.TarInfo(as_text(name))
    member.type = tarfile.DIRTYPE if stat.S_ISDIR(mode) else tarfile.REGTYPE
    member.mode, member.size, member.mtime = mode & 0o777, size, max(int(modified), 0)
    return member.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


class Entry:
    """One name in the layer. There may be very many, so it keeps only what the archive needs."""

    __slots__ = (
        "changed",
        "group",
        "is_opaque",
        "kind",
        "mode",
        "modified",
        "omitted",
        "owner",
        "path",
        "size",
        "target",
    )

    def __init__(self, path: bytes) -> None:
        self.path, self.kind, self.is_opaque = path, "other", False
        self.mode = self.size = self.modified = self.changed = 0
        self.owner: int | None = None
        self.group: int | None = None
        self.target: bytes | None = None
        self.omitted: str | None = None

    def describe(self, handle: int, root: tuple[int, int] | None) -> None:
        status = os.fstat(handle)
        self.kind = files.KINDS.get(stat.S_IFMT(status.st_mode), "other")
        self.mode, self.size = status.st_mode, status.st_size
        self.modified, self.changed = int(status.st_mtime), status.st_ctime_ns
        # What Docker made as the host's root has no owner in the container.
        if root and status.st_uid >= root[0] and status.st_gid >= root[1]:
            self.owner, self.group = status.st_uid - root[0], status.st_gid - root[1]
        if stat.S_ISCHR(status.st_mode) and not status.st_rdev:
            self.kind = "deleted"
        elif self.kind == "link":
            self.target = os.readlink(b"", dir_fd=handle)
        elif self.kind == "folder":
            # The sandbox can set user.overlay.opaque, which means nothing on this mount.
            with contextlib.suppress(OSError):
                mark = os.getxattr(layer.by_handle(handle), "trusted.overlay.opaque")
                self.is_opaque = mark == b"y"

    def line(self) -> bytes:
        line: Json = {
            "path": as_text(self.path),
            "kind": self.kind,
            "mode": self.mode & 0o7777,
            "owner": self.owner,
            "group": self.group,
            "bytes": self.size,
            "modified_at": files.moment(self.modified),
        }
        if self.target is not None:
            line["target"] = as_text(self.target)
        if self.is_opaque:
            line["opaque"] = True
        if self.omitted:
            line["omitted"] = self.omitted
        return json.dumps(line).encode() + b"\n"

    def header(self) -> bytes:
        size = self.size if self.kind == "file" else 0
        return header(b"files" + self.path, self.mode, size, self.modified)

    def member_bytes(self) -> int:
        size = self.size if self.kind == "file" else 0
        return len(self.header()) + size + -size % BLOCK


class Examination:
    def __init__(self, top: int, root: tuple[int, int] | None, began: float) -> None:
        """`root` is the container's root user and group, as the host numbers them."""
        self.top, self.root, self.began = top, root, began
        self.entries: list[Entry] = []
        # The most that changes.jsonl can come to.
        self.listing_bytes = 0
        first = Entry(b"/")
        first.describe(top, root)
        self.keep(first)

    def keep(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.listing_bytes += len(entry.line()) + REASON_BYTES

    def has_taken(self, seconds: float) -> bool:
        return time.monotonic() - self.began > seconds

    def limit_reached(self) -> str | None:
        if len(self.entries) >= MAX_ENTRIES or self.listing_bytes >= MAX_LISTING_BYTES:
            return "too_many"
        return "too_slow" if self.has_taken(LIST_SECONDS) else None

    def add(self, folder: int, path: bytes) -> None:
        entry = Entry(path)
        try:
            with find(folder, os.path.basename(path)) as handle:
                entry.describe(handle, self.root)
        except FileNotFoundError:
            return
        except OSError as error:
            entry.omitted = reason(error)
        self.keep(entry)

    def list_folder(self, folder: Entry, may_wait: bool) -> bool:
        """Adds its entries, or says why not. Returns False, with nothing done, if it is large and may wait."""
        if (
            folder.path.count(b"/") > files.MAX_DEPTH
            or len(folder.path) > MAX_FOLDER_PATH_BYTES
        ):
            folder.omitted = "too_deep"
            return True
        if limit := self.limit_reached():
            folder.omitted = limit
            return True
        try:
            with find(self.top, folder.path) as found:
                if not stat.S_ISDIR(os.fstat(found).st_mode):
                    raise OSError(errno.ENOTDIR, "it was replaced")
                with reopen(found) as handle, os.scandir(handle) as listed:
                    names = (os.fsencode(it.name) for it in listed)
                    first = sorted(itertools.islice(names, LARGE_FOLDER_ENTRIES + 1))
                    if may_wait and len(first) > LARGE_FOLDER_ENTRIES:
                        return False
                    for name in itertools.chain(first, names):
                        if limit := self.limit_reached():
                            folder.omitted = limit
                            break
                        self.add(found, os.path.join(folder.path, name))
        except OSError as error:
            folder.omitted = reason(error)
        return True

    def list_all(self) -> None:
        """Breadth first, so that a limit costs the deepest entries."""
        small = collections.deque(self.entries)
        large: collections.deque[Entry] = collections.deque()
        while small or large:
            may_wait, known = bool(small), len(self.entries)
            folder = (small or large).popleft()
            if not self.list_folder(folder, may_wait):
                large.append(folder)
            small.extend(it for it in self.entries[known:] if it.kind == "folder")

    def choose(self) -> int:
        """Leaves out the largest files until the rest fit, and returns the archive's length."""
        # The header of changes.jsonl, its lines, and the two blocks that end an archive.
        length = BLOCK + self.listing_bytes + -self.listing_bytes % BLOCK + 2 * BLOCK
        length += sum(
            it.member_bytes() for it in self.entries[1:] if it.kind == "folder"
        )
        regular = (it for it in self.entries if it.kind == "file")
        for entry in sorted(regular, key=lambda it: it.size):
            if (longer := length + entry.member_bytes()) <= transfer.MAX_BYTES:
                length = longer
            else:
                entry.omitted = "too_large"
        return length

    def file_member(self, entry: Entry) -> Iterator[bytes]:
        """Once its header is out, it has the size that was listed, with zeros for whatever cannot be read."""
        try:
            with find(self.top, entry.path) as found:
                if not stat.S_ISREG(os.fstat(found).st_mode):
                    entry.omitted = "changed"
                    return
                with reopen(found) as handle:
                    yield entry.header()
                    left, padding = entry.size, -entry.size % BLOCK
                    try:
                        while left and (
                            chunk := os.read(handle, min(left, transfer.CHUNK))
                        ):
                            left -= len(chunk)
                            yield chunk
                        now = os.fstat(handle)
                        if left or (now.st_size, now.st_ctime_ns) != (
                            entry.size,
                            entry.changed,
                        ):
                            entry.omitted = "changed"
                    except OSError as error:
                        entry.omitted = reason(error)
                    yield from zeros(left + padding)
        except OSError as error:
            entry.omitted = reason(error)

    def members(self) -> Iterator[bytes]:
        for entry in self.entries[1:]:
            if entry.kind == "folder":
                yield entry.header()
            elif entry.kind == "file" and not entry.omitted:
                if self.has_taken(READ_SECONDS):
                    entry.omitted = "too_slow"
                else:
                    yield from self.file_member(entry)
        # Last, since only now is it known what could be read.
        size = sum(len(it.line()) for it in self.entries)
        yield header(b"changes.jsonl", 0o644, size, time.time())
        yield from (it.line() for it in self.entries)

    def deliver(self, carrier: Carrier) -> Json:
        length = self.choose()
        body = carrier.deliver(Body(length, padded(self.members(), length)))
        return {"body": body, "omitted": sum(bool(it.omitted) for it in self.entries)}


def zeros(length: int) -> Iterator[bytes]:
    for start in range(0, length, transfer.CHUNK):
        yield bytes(min(length - start, transfer.CHUNK))


def padded(pieces: Iterable[bytes], length: int) -> Iterator[bytes]:
    """The pieces, and then zeros up to `length`. Small ones are joined, since each chunk costs system calls."""
    chunk = bytearray()
    for piece in pieces:
        length -= len(piece)
        chunk += piece
        if len(chunk) >= 64 * 1024:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
    yield from zeros(length)


def container_root(folder: str) -> tuple[int, int] | None:
    """Docker keeps a remapped container's layers below a folder named for its root's user and group."""
    ids = re.search(r"/(\d+)\.(\d+)/overlay2/", folder)
    return (int(ids[1]), int(ids[2])) if ids else None


def perform(carrier: Carrier) -> Json:
    began = time.monotonic()
    if not tend.is_held():
        raise Problem("conflict", "this host is not held")
    with contextlib.ExitStack() as stack:
        if not EXAMINING.acquire(timeout=LIST_SECONDS / 4):
            raise Problem("failed", "another examination is under way")
        stack.callback(EXAMINING.release)
        try:
            with open(f"{STATE}/container.layer", encoding="ascii") as record:
                folder = record.read().strip()
            disk, is_current = open_disk(folder)
            stack.enter_context(layer.held(disk))
            top = stack.enter_context(find(disk, b"diff"))
        except OSError as error:
            raise Problem(
                "failed", f"the container's layer cannot be opened: {error}"
            ) from error
        examination = Examination(top, container_root(folder), began)
        if not is_current:
            examination.entries[0].omitted = "journal"
        examination.list_all()
        return examination.deliver(carrier)
