"""A job's output on the disk: the start of each stream in one file, and the rest in segments, of which the last stay."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from typing import BinaryIO

import transfer
from transfer import Problem

NAMES = ("stdout", "stderr")
# A stream of up to twice this is kept whole, and of a longer one this much of each end.
END_BYTES = 8 * 1024**2
SEGMENT_BYTES = 4 * 1024**2
# Output never takes the room that the host needs to answer an audit.
RESERVE_BYTES = 256 * 1024**2
# How long output is held for a reader that has stopped asking.
READER_SECONDS = 120
MAX_READERS = 16

Offsets = dict[str, int]


def free_bytes(folder: str) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize


class Writer:
    """Stores a running job's output, and knows how far each attached reader has got."""

    def __init__(self, folder: str, changed: threading.Condition) -> None:
        self.folder, self.changed = folder, changed
        self.written = dict.fromkeys(NAMES, 0)
        self.segments: dict[str, list[int]] = {it: [] for it in NAMES}
        self.readers: dict[str, tuple[Offsets, float]] = {}
        self.cut: set[str] = set()

    def attach(self, reader: str, offsets: Offsets) -> None:
        with self.changed:
            self.readers.pop(reader, None)
            self.readers[reader] = offsets, time.monotonic() + READER_SECONDS
            if len(self.readers) > MAX_READERS:
                del self.readers[next(iter(self.readers))]
            self.changed.notify_all()

    def slowest(self, stream: str) -> int:
        now = time.monotonic()
        with self.changed:
            offsets = [it[stream] for it, until in self.readers.values() if until > now]
        return min([self.written[stream], *offsets])

    def is_ahead(self) -> bool:
        """Whether the command should wait for a reader."""
        return any(self.written[it] - self.slowest(it) > 2 * END_BYTES for it in NAMES)

    def write(self, stream: str, data: bytes) -> None:
        if stream not in self.cut and free_bytes(self.folder) <= RESERVE_BYTES:
            self.cut.add(stream)
            open(f"{self.folder}/truncated", "ab").close()
        while data and stream not in self.cut:
            at, name = self.written[stream], stream
            room = SEGMENT_BYTES - at % SEGMENT_BYTES
            if at >= END_BYTES:
                name += f".{at - at % SEGMENT_BYTES}"
                if room == SEGMENT_BYTES:
                    self.begin_segment(stream, at)
            with open(f"{self.folder}/{name}", "ab") as file:
                count = file.write(data[:room])
            data = data[count:]
            with self.changed:
                self.written[stream] += count
                self.changed.notify_all()

    def begin_segment(self, stream: str, start: int) -> None:
        segments, needed = self.segments[stream], self.slowest(stream)
        while segments and segments[0] + SEGMENT_BYTES <= min(
            start - END_BYTES, needed
        ):
            os.unlink(f"{self.folder}/{stream}.{segments.pop(0)}")
        segments.append(start)


class Stream:
    """One stream as it is at this moment. Its files are open, so the writer may go on removing them."""

    def __init__(
        self, stack: contextlib.ExitStack, folder: str, names: list[str]
    ) -> None:
        # The start of each file in the stream, its end, and the file.
        self.pieces: list[tuple[int, int, BinaryIO]] = []
        for name in names:
            file = stack.enter_context(open(f"{folder}/{name}", "rb"))  # noqa: SIM115
            start = int(name.partition(".")[2] or 0)
            self.pieces.append((start, start + os.fstat(file.fileno()).st_size, file))
        self.pieces.sort(key=lambda it: it[0])
        self.written = self.pieces[-1][1] if self.pieces else 0
        self.kept = min(self.written, 2 * END_BYTES)

    def stored(self, offset: int) -> list[range]:
        """The stored copy from `offset` on. It is the stream's two ends, with nothing between them."""
        dropped = self.written - self.kept
        return [
            range(offset, min(self.kept, END_BYTES)),
            range(max(offset, END_BYTES) + dropped, self.written),
        ]

    def after(self, offset: int, most: int) -> range:
        """The first run of bytes that is still there, from `offset` of the whole stream on."""
        for start, end, _ in self.pieces:
            if end > offset:
                return range(first := max(start, offset), min(end, first + most))
        return range(offset, offset)

    def read(self, wanted: range) -> Iterator[bytes]:
        for start, end, file in self.pieces:
            first = max(start, wanted.start)
            if (length := min(end, wanted.stop) - first) > 0:
                file.seek(first - start)
                yield from transfer.part(file, length)


@contextlib.contextmanager
def opened(folder: str) -> Iterator[dict[str, Stream]]:
    for _ in range(100):
        with contextlib.ExitStack() as stack:
            names = os.listdir(folder)
            try:
                streams = {
                    it: Stream(stack, folder, [n for n in names if n.startswith(it)])
                    for it in NAMES
                }
            except FileNotFoundError:
                continue
            yield streams
            return
    raise Problem("conflict", "the output changes faster than it can be read")
