"""Every error that this package makes. A local file's errors are Python's own."""


class OnehostError(Exception):
    """The base of them all."""

    idempotency_key: str | None = None
    """Passing it to the same call again takes up the first attempt instead of making a second."""


class UsageError(OnehostError, ValueError):
    """An argument cannot be sent as it is. No request was made."""


class ConnectionFailedError(OnehostError):
    """No whole answer came, after every retry. The operation may have happened all the same."""

    may_pass = True
    is_silence = False
    """The server took the request, and has not answered yet."""
    was_sent = True


class ProtocolError(OnehostError):
    """The answer is not one that onehost's API gives, such as a redirect or a page of HTML."""


class ArchiveError(OnehostError):
    """A folder's archive is damaged, or tried to write outside its destination."""


class ApiError(OnehostError):
    """The server answered with an error."""

    status: int
    code: str
    """The API's own name for the cause, or `http_<status>` if something in front of it answered."""
    hint: str | None = None
    errno: str | None = None
    """Linux's name for an error about a path in the sandbox, such as `ENOENT`."""
    retry_after: float | None = None
    """How many seconds the server asked callers to wait."""


class AuthenticationError(ApiError):
    """401: the token is wrong or revoked."""


class QuotaError(ApiError):
    """403: the owner has as many sandboxes as the quota allows."""


class NotFoundError(ApiError):
    """404: this owner has no such sandbox, or the sandbox has no such job or path."""


class PathError(ApiError):
    """400 or 403: the path is of another kind, or its user may not do that with it."""


class ConflictError(ApiError):
    """409: the sandbox's state forbids it, or the idempotency key belongs to another request."""


class NoCapacityError(ApiError):
    """409: the pool has no host to give."""


class TooLargeError(ApiError):
    """413: a body, file or folder is over its limit."""

    status, code = 413, "too_large"


class RateLimitError(ApiError):
    """429: the owner is over a rate limit."""


BY_CODE: dict[str, type[ApiError]] = {
    "unauthorized": AuthenticationError,
    "quota_exceeded": QuotaError,
    "not_found": NotFoundError,
    "is_a_folder": PathError,
    "not_a_folder": PathError,
    "not_a_file": PathError,
    "permission_denied": PathError,
    "conflict": ConflictError,
    "no_capacity": NoCapacityError,
    "too_large": TooLargeError,
    "rate_limited": RateLimitError,
}
