"""Folders as tar archives. What a sandbox sent is hostile, and must write nothing outside its destination."""

import contextlib
import os
import shutil
import stat
import tarfile
import uuid
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from ._errors import ArchiveError, UsageError

# As much as one transfer may hold. A hard link or a sparse file costs its sender 512 bytes, whatever its size.
MAX_BYTES = 1024**3


def pack(folder: Path, into: IO[bytes]) -> list[str]:
    """Returns the names that were left out: sockets, pipes and devices."""
    if not stat.S_ISDIR(folder.stat().st_mode):
        raise UsageError(f"{folder} is not a folder; a file needs upload")
    skipped = []
    with tarfile.open(fileobj=into, mode="w") as archive:
        pending = [folder]
        while pending:
            for path in sorted(pending.pop().iterdir()):
                mode, name = path.lstat().st_mode, path.relative_to(folder).as_posix()
                if stat.S_ISDIR(mode):
                    pending.append(path)
                elif not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
                    skipped.append(name)
                    continue
                archive.add(path, name, recursive=False)
    return skipped


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a free name. What is made there takes the place of `path`, even of a link, whole or not at all."""
    draft = path.with_name(f".onehost-{uuid.uuid4()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def create(path: Path, mode: int) -> IO[bytes]:
    return open(
        path, "xb", opener=lambda name, flags: os.open(name, flags, mode & 0o777)
    )


def is_plain(part: str) -> bool:
    """On Windows, a backslash separates folders and a colon names a drive or a stream."""
    return part != ".." and not set(part) & set("\0\\:" if os.name == "nt" else "\0")


def parts_of(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name)
    if path.is_absolute() or not all(map(is_plain, path.parts)):
        raise ArchiveError(
            f"the archive names {name!r}, which is outside the destination"
        )
    return path.parts


def stays_inside(target: str, depth: int) -> bool:
    """Only a leading `..` means what it says: a later one may come after another link."""
    parts = PurePosixPath(target).parts
    climbs = next((at for at, part in enumerate(parts) if part != ".."), len(parts))
    return (
        target[:1] not in ("", "/")
        and climbs <= depth
        and all(map(is_plain, parts[climbs:]))
    )


def make_folders(root: Path, parts: tuple[str, ...], mode: int = 0o777) -> None:
    for depth in range(1, len(parts) + 1):
        path = root.joinpath(*parts[:depth])
        if not os.path.lexists(path):
            path.mkdir(mode & 0o777 | 0o700 if depth == len(parts) else 0o777)
        elif not stat.S_ISDIR(path.lstat().st_mode):
            raise ArchiveError(
                f"the archive needs a folder at {str(path)!r}, which is a file or a link"
            )


def unpack(file: IO[bytes], root: Path) -> list[str]:
    """Returns the names that were left out: devices, pipes, and links that lead out of `root`."""
    root.mkdir(parents=True, exist_ok=True)
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            skipped = list(unpack_members(archive, root))
            # tarfile takes a bad header, or none, for the end.
            file.seek(archive.offset)
            if file.read(512) != bytes(512):
                raise ArchiveError("the archive is damaged or cut short")
    except (tarfile.TarError, RecursionError) as error:
        raise ArchiveError(f"the archive is damaged: {error}") from None
    return skipped


def unpack_members(archive: tarfile.TarFile, root: Path) -> Iterator[str]:
    files: dict[tuple[str, ...], tarfile.TarInfo] = {}
    room = MAX_BYTES
    for member in archive:
        parts = parts_of(member.name)
        if member.isdir():
            make_folders(root, parts, member.mode)
            continue
        if not parts:
            raise ArchiveError("the archive would replace the destination itself")
        make_folders(root, parts[:-1])
        path = root.joinpath(*parts)
        original = files.get(parts_of(member.linkname)) if member.islnk() else member
        if original and original.isreg() and (content := archive.extractfile(original)):
            if (room := room - original.size) < 0:
                raise ArchiveError(
                    f"the archive unpacks to more than {MAX_BYTES} bytes"
                )
            with replacing(path) as draft:
                with create(draft, member.mode) as copy:
                    shutil.copyfileobj(content, copy)
                with contextlib.suppress(OverflowError, ValueError):
                    os.utime(draft, (member.mtime, member.mtime))
            files[parts] = original
        elif member.issym() and stays_inside(member.linkname, len(parts) - 1):
            with replacing(path) as draft:
                draft.symlink_to(member.linkname)
        else:
            yield "/".join(parts)
