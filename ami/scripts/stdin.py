"""A job's input. It waits in a file without a name, so that a sender never waits for the command."""

from __future__ import annotations

import contextlib
import os
import socket
import threading
from collections.abc import Iterable

import streams
import transfer
from transfer import Problem

MAX_BYTES = 100 * 1024**2
END_OF_FILE_KEY = b"\x04"


class Input:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.spool = os.open(f"{folder}/stdin", os.O_RDWR | os.O_CREAT, 0o600)
        os.unlink(f"{folder}/stdin")
        self.size, self.is_closed, self.is_over = 0, False, False
        self.adding = threading.Lock()
        self.changed = threading.Condition()

    def __del__(self) -> None:
        os.close(self.spool)

    def add(self, offset: int, chunks: Iterable[bytes], close: bool) -> None:
        """Takes bytes that start at `offset` of the whole input, less those that it has, so a repeat does no harm."""
        with self.adding:
            if offset > self.size:
                raise Problem(
                    "conflict", f"its input has {self.size} bytes, and not {offset}"
                )
            size = self.size
            for chunk in chunks:
                fresh, offset = chunk[size - offset :], offset + len(chunk)
                if fresh:
                    self.require_room(size + len(fresh))
                    size += os.pwrite(self.spool, fresh, size)
            # Only now, since a body may turn out at its end to have been altered.
            with self.changed:
                self.size, self.is_closed = size, self.is_closed or close
                self.changed.notify_all()

    def require_room(self, size: int) -> None:
        if self.is_closed:
            raise Problem("conflict", "its input is closed")
        if size > MAX_BYTES:
            raise Problem("too_large", f"its input may have {MAX_BYTES} bytes")
        if streams.free_bytes(self.folder) < streams.RESERVE_BYTES:
            raise Problem("too_large", "the host has no room for more input")

    def end(self) -> None:
        with self.changed:
            self.is_over = True
            self.changed.notify_all()

    def feed(self, connection: socket.socket, is_terminal: bool) -> None:
        """Passes it on as it comes, until it is closed or the command has ended."""
        sent = 0
        with connection, contextlib.suppress(OSError):
            connection.settimeout(10**6)
            while True:
                with self.changed:
                    while not (self.size > sent or self.is_closed or self.is_over):
                        self.changed.wait()
                    length = min(self.size - sent, transfer.CHUNK)
                if self.is_over or not length:
                    break
                connection.sendall(os.pread(self.spool, length, sent))
                sent += length
            if self.is_over:
                return
            # Docker would take the end of a terminal's input for the end of its output too.
            if is_terminal:
                connection.sendall(END_OF_FILE_KEY)
            else:
                connection.shutdown(socket.SHUT_WR)
