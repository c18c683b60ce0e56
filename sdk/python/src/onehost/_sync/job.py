# Generated from _async by `sdk/python/check --update`.
"""A command that was started in a sandbox."""

import contextlib
import io
import uuid
from collections.abc import Generator

from .._calls import Call, Upload, checked_id
from .._commands import STREAMS, Chunker, bytes_of, output_of
from .._errors import ConnectionFailedError, OnehostError, RateLimitError, UsageError
from .._types import JobInfo, Json, LogChunk, Offsets, Output, Signal, TerminalSize
from .runtime import Lock
from .transport import Transport

BEGINNING = Offsets()


class Job:
    """It outlives this process and the manager."""

    def __init__(
        self,
        transport: Transport,
        sandbox_path: str,
        wire: Json,
        reader: str | None = None,
        input_bytes: int | None = None,
    ) -> None:
        self.info = JobInfo.of(wire)
        """As the server last described it."""
        self.id = self.info.id
        self._transport = transport
        self._path = f"{sandbox_path}/jobs/{checked_id(self.id)}"
        self._reader, self._input_bytes, self._writing = reader, input_bytes, Lock()

    def __repr__(self) -> str:
        return f"<job {self.id}, {self.info.state}>"

    def refresh(self) -> JobInfo:
        return self._ask(Call("GET", self._path))

    def wait(self) -> JobInfo:
        """Returns when it has ended, however that was."""
        query = {"wait_seconds": self._transport.endpoint.wait_seconds}
        while (self._ask(Call("GET", self._path, query))).state == "running":
            pass
        return self.info

    def output(self) -> Output:
        """Waits for its end, and gives the stored copy of what it wrote."""
        self.wait()
        return output_of(self._transport.json(Call("GET", f"{self._path}/logs")))

    def logs(
        self, *, follow: bool = True, start: Offsets = BEGINNING
    ) -> Generator[LogChunk, None]:
        """Gives each byte once, as it is written. Without `follow`, it ends at the output so far.

        Order holds within a stream, and not between the two.
        """
        chunker, written = Chunker(start), None
        reader, self._reader = self._reader or str(uuid.uuid4()), None
        seconds = self._transport.endpoint.wait_seconds if follow else 0

        def next_call() -> Call:
            offsets = {f"{name}_from": it for name, it in chunker.fetched.items()}
            return Call(
                "GET",
                f"{self._path}/stream",
                {**offsets, "reader": reader, "seconds": seconds},
            )

        with contextlib.closing(self._transport.lines(next_call)) as batches:
            for batch in batches:
                self.info = JobInfo.of(batch.get("job", {}))
                written = written or {
                    it: batch["job"][f"{it}_written"] for it in STREAMS
                }
                yield from chunker.chunks(batch)
                has_caught_up = all(
                    chunker.fetched[it] >= written[it] for it in STREAMS
                )
                if batch["last"] or (has_caught_up and not follow):
                    return

    def write(
        self,
        content: str | bytes = b"",
        *,
        close: bool = False,
        offset: int | None = None,
    ) -> JobInfo:
        """Sends input to a job that was started with `open_stdin`. With `close`, its input ends there.

        A job that another object started needs `offset`: how many bytes it has been sent so far.
        """
        piece = bytes_of(content)
        with self._writing:
            if (offset := self._input_bytes if offset is None else offset) is None:
                raise UsageError(
                    "it is not known how much input this job has had; pass `offset`"
                )
            # After a failure it may have had these bytes, or not.
            self._input_bytes = None
            query, upload = (
                {"offset": offset, "close": close},
                Upload(io.BytesIO(piece), len(piece)),
            )
            self._ask(
                Call(
                    "PUT", f"{self._path}/stdin", query, upload=upload, pace="transfer"
                )
            )
            self._input_bytes = offset + len(piece)
        return self.info

    def resize(self, size: TerminalSize) -> JobInfo:
        """Sets the size of its terminal."""
        asked = TerminalSize(*size)._asdict()
        return self._ask(Call("POST", f"{self._path}/resize", json=asked))

    def kill(self, signal: Signal = "KILL") -> JobInfo:
        """Signals it and all that it started, and gives it a few seconds to end."""

        # A program may take a second TERM or INT as an order to skip its clean-up.
        def may_retry(error: OnehostError) -> bool:
            is_unsent = isinstance(error, ConnectionFailedError) and not error.was_sent
            return signal == "KILL" or is_unsent or isinstance(error, RateLimitError)

        return self._ask(
            Call(
                "POST",
                f"{self._path}/kill",
                json={"signal": signal},
                may_retry=may_retry,
            )
        )

    def _ask(self, call: Call) -> JobInfo:
        self.info = JobInfo.of(self._transport.json(call))
        return self.info
