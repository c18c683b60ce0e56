"""What the API answers with. The fields are those of its OpenAPI document."""

import dataclasses
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from ._errors import ProtocolError

Json = dict[str, Any]
OnExpiry = Literal["stop", "delete"]
Signal = Literal["KILL", "TERM", "INT", "HUP"]
Stream = Literal["stdout", "stderr"]
Verdict = Literal["pass", "fail", "unknown"]


@dataclass(frozen=True)
class Record:
    @classmethod
    def of(cls, wire: Json) -> Self:
        """Fields that a later release adds are passed over."""
        try:
            values = {it.name: wire[it.name] for it in dataclasses.fields(cls)}
            times = {
                name: datetime.fromisoformat(value)
                for name, value in values.items()
                if name.endswith("_at") and value
            }
        except (KeyError, TypeError, ValueError) as error:
            raise ProtocolError(f"the answer is no {cls.__name__}: {error!r}") from None
        return cls(**(values | times))


@dataclass(frozen=True)
class SandboxInfo(Record):
    id: str
    state: Literal[
        "running",
        "stopping",
        "stopped",
        "resuming",
        "quarantined",
        "lost",
        "deleting",
        "deleted",
    ]
    instance_id: str
    warm: bool
    created_at: datetime
    expires_at: datetime | None
    on_expiry: OnExpiry | None
    deleted_at: datetime | None
    reason: str | None
    sandbox_class: str = "default"
    """The API's `class`."""

    @classmethod
    def of(cls, wire: Json) -> Self:
        """A manager from before classes names none."""
        return super().of(wire | {"sandbox_class": wire.get("class", "default")})


@dataclass(frozen=True)
class JobInfo(Record):
    id: str
    argv: list[str]
    state: Literal["running", "exited", "timed_out", "killed", "interrupted"]
    exit_code: int | None
    started_at: datetime
    ended_at: datetime | None
    stdout_bytes: int
    stderr_bytes: int
    stdout_written: int
    stderr_written: int
    truncated: bool
    """Whether the stored copy lacks the middle of a stream."""


@dataclass(frozen=True)
class Output(JobInfo):
    """A job, and the stored copy of its output."""

    raw_stdout: bytes
    raw_stderr: bytes

    @property
    def stdout(self) -> str:
        return self.raw_stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.raw_stderr.decode(errors="replace")


class Offsets(NamedTuple):
    """Counts of bytes."""

    stdout: int = 0
    stderr: int = 0


class TerminalSize(NamedTuple):
    rows: int
    columns: int


@dataclass(frozen=True)
class LogChunk:
    stream: Stream
    raw: bytes
    offsets: Offsets
    """As `start`, it continues after this chunk."""
    gap: bool
    """Whether output is missing here. Such a chunk may be empty."""

    @property
    def text(self) -> str:
        """No character is split between two chunks."""
        return self.raw.decode(errors="replace")


@dataclass(frozen=True)
class Entry(Record):
    name: str
    kind: Literal["file", "folder", "link", "other"]
    bytes: int
    mode: int
    modified_at: datetime
    target: str | None


@dataclass(frozen=True)
class Preview(Record):
    url: str
    port: int
    expires_at: datetime


@dataclass(frozen=True)
class Finding(Record):
    check: str
    status: Verdict
    message: str


@dataclass(frozen=True)
class Audit(Record):
    verdict: Verdict
    instance_id: str
    audited_at: datetime
    checks: list[str]
    findings: list[Finding]
    """What was not a pass, worst first."""


@dataclass(frozen=True)
class NetworkDestination(Record):
    """The attempts on one name and port that had one outcome."""

    name: str
    """The sandbox chose it. It is printable ASCII, and need not be a domain name."""
    port: int | None
    """A look-up has none."""
    outcome: Literal[
        "reached",
        "not_listed",
        "bare_address",
        "closed_port",
        "private_address",
        "name_mismatch",
        "bad_request",
        "too_many",
        "unreachable",
        "lookup_blocked",
    ]
    """Anything but `reached` and `unreachable` is a refusal."""
    count: int
    bytes_sent: int
    """Of the connections that have ended."""
    bytes_received: int
    first_at: datetime
    last_at: datetime


@dataclass(frozen=True)
class NetworkActivity(Record):
    id: str
    destinations: list[NetworkDestination]
    unlisted: list[str]
    """The refused names that the fleet's `network.allow_domains` could list, and does not."""
    gaps: list[str]
    """Why this may not be all. Empty if it is."""


@dataclass(frozen=True)
class PublicKey(Record):
    key_id: str
    """The `keyid` of its signatures."""
    pem: str
