"""The client of onehost's HTTP API: sandboxes for untrusted code, each on an EC2 instance of its own."""

from ._async.client import AsyncOnehost
from ._async.files import AsyncFiles
from ._async.job import AsyncJob
from ._async.sandbox import AsyncSandbox
from ._errors import (
    ApiError,
    ArchiveError,
    AuthenticationError,
    ConflictError,
    ConnectionFailedError,
    NoCapacityError,
    NotFoundError,
    OnehostError,
    PathError,
    ProtocolError,
    QuotaError,
    RateLimitError,
    TooLargeError,
    UsageError,
)
from ._receipt import (
    BlastRadius,
    Receipt,
    ReceiptFinding,
    ReceiptHost,
    ReceiptNetwork,
    Signer,
)
from ._sync.client import Onehost
from ._sync.files import Files
from ._sync.job import Job
from ._sync.sandbox import Sandbox
from ._types import (
    Audit,
    Entry,
    Finding,
    JobInfo,
    LogChunk,
    NetworkActivity,
    NetworkDestination,
    Offsets,
    Output,
    Preview,
    PublicKey,
    SandboxInfo,
    TerminalSize,
)

__all__ = [
    "ApiError",
    "ArchiveError",
    "AsyncFiles",
    "AsyncJob",
    "AsyncOnehost",
    "AsyncSandbox",
    "Audit",
    "AuthenticationError",
    "BlastRadius",
    "ConflictError",
    "ConnectionFailedError",
    "Entry",
    "Files",
    "Finding",
    "Job",
    "JobInfo",
    "LogChunk",
    "NetworkActivity",
    "NetworkDestination",
    "NoCapacityError",
    "NotFoundError",
    "Offsets",
    "Onehost",
    "OnehostError",
    "Output",
    "PathError",
    "Preview",
    "ProtocolError",
    "PublicKey",
    "QuotaError",
    "RateLimitError",
    "Receipt",
    "ReceiptFinding",
    "ReceiptHost",
    "ReceiptNetwork",
    "Sandbox",
    "SandboxInfo",
    "Signer",
    "TerminalSize",
    "TooLargeError",
    "UsageError",
]
