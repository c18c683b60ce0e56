"""Commands and their output, to and from the API's JSON."""

import base64
import codecs
from collections.abc import Iterator, Mapping, Sequence

from ._errors import ProtocolError, UsageError
from ._types import JobInfo, Json, LogChunk, Offsets, Output, Stream, TerminalSize

STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")
MAX_INPUT_BYTES = 100 * 1024**2
# More than this follows the command, in a request of its own.
MAX_INLINE_INPUT_BYTES = 1024**2


def bytes_of(content: str | bytes) -> bytes:
    if not isinstance(content, str | bytes | bytearray):
        raise UsageError("content must be str or bytes")
    return content.encode() if isinstance(content, str) else content


def command_of(
    argv: Sequence[str],
    cwd: str | None,
    env: Mapping[str, str] | None,
    user: str | None,
    stdin: bytes,
    timeout_seconds: int | None,
    open_stdin: bool = False,
    terminal: TerminalSize | None = None,
) -> Json:
    if isinstance(argv, str | bytes):
        raise UsageError('a command is a list; for a shell, pass ["sh", "-c", line]')
    if len(stdin) > MAX_INPUT_BYTES:
        raise UsageError(f"a command's input may have {MAX_INPUT_BYTES} bytes")
    is_inline = len(stdin) <= MAX_INLINE_INPUT_BYTES
    return {
        "argv": list(argv),
        "cwd": cwd,
        "env": dict(env) if env else None,
        "user": user,
        "timeout_seconds": timeout_seconds,
        "stdin": base64.b64encode(stdin).decode() if stdin and is_inline else None,
        "open_stdin": open_stdin or not is_inline or None,
        "terminal": terminal and TerminalSize(*terminal)._asdict(),
    }


def output_of(wire: Json) -> Output:
    job, raw = JobInfo.of(wire.get("job", {})), {}
    for stream, expected in zip(
        STREAMS, (job.stdout_bytes, job.stderr_bytes), strict=True
    ):
        content = raw[f"raw_{stream}"] = base64.b64decode(wire[stream])
        if len(content) != expected:
            raise ProtocolError(
                f"{len(content)} bytes of {stream} came, not {expected}"
            )
    return Output.of(wire["job"] | raw)


def unfinished_length(content: bytes) -> int:
    """How many bytes at the end begin a UTF-8 character that is not all there."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(content[-3:])
    return len(decoder.getstate()[0])


class Chunker:
    """Turns the lines of a job's stream into chunks of whole characters."""

    def __init__(self, start: Offsets) -> None:
        self.fetched = dict(zip(STREAMS, start, strict=True))
        self.given = dict(self.fetched)
        self.held = dict.fromkeys(STREAMS, b"")

    def chunks(self, batch: Json) -> Iterator[LogChunk]:
        is_untold = batch["gap"]
        for stream in STREAMS:
            fresh, end = base64.b64decode(batch[stream]), batch[f"{stream}_next"]
            content, gap = (
                self.held[stream] + fresh,
                end - len(fresh) != self.fetched[stream],
            )
            whole = len(content) - (0 if batch["last"] else unfinished_length(content))
            self.held[stream], self.fetched[stream] = content[whole:], end
            self.given[stream] = end - len(self.held[stream])
            is_untold = is_untold and not gap
            if whole or gap:
                yield LogChunk(
                    stream, content[:whole], Offsets(*self.given.values()), gap
                )
        # Output that never reached the host's disk leaves no hole in the offsets.
        if is_untold and batch["last"]:
            yield LogChunk("stdout", b"", Offsets(*self.given.values()), True)
