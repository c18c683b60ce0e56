import type { ErrorCode } from "./wire.js";

/** The base of every error that this package makes. An abort throws the signal's own reason instead. */
export class OnehostError extends Error {
  override name = this.constructor.name;
}

/** An argument cannot be sent as it is. No request was made. */
export class UsageError extends OnehostError {}

/** No whole answer came, after every retry. The operation may have happened all the same. */
export class ConnectionError extends OnehostError {
  /** Passing it to the same call again takes up the first attempt instead of making a second. */
  idempotencyKey: string | undefined;
}

/** The answer is not one that onehost's API gives, such as a redirect or a page of HTML. */
export class ProtocolError extends OnehostError {}

/** A folder's archive is damaged, or tried to write outside its destination. */
export class ArchiveError extends OnehostError {}

export interface Refusal {
  status: number;
  code: ApiError["code"];
  message: string;
  hint: string | undefined;
  errno: string | undefined;
  retryAfterMs: number | undefined;
}

/** The server answered with an error. */
export class ApiError extends OnehostError {
  readonly status: number;
  /** The API's own name for the cause, or `http_<status>` if something in front of it answered. */
  readonly code: ErrorCode | `http_${number}`;
  readonly hint: string | undefined;
  /** Linux's name for an error about a path in the sandbox, such as `ENOENT`. */
  readonly errno: string | undefined;
  /** How long the server asked callers to wait. */
  readonly retryAfterMs: number | undefined;
  /** Passing it to the same call again takes up the first attempt instead of making a second. */
  idempotencyKey: string | undefined;

  constructor({ status, code, message, hint, errno, retryAfterMs }: Refusal) {
    super(hint ? `${message} (${hint})` : message);
    this.status = status;
    this.code = code;
    this.hint = hint;
    this.errno = errno;
    this.retryAfterMs = retryAfterMs;
  }
}

/** 401: the token is wrong or revoked. */
export class AuthenticationError extends ApiError {}
/** 403: the owner has as many sandboxes as the quota allows. */
export class QuotaError extends ApiError {}
/** 404: this owner has no such sandbox, or the sandbox has no such job or path. */
export class NotFoundError extends ApiError {}
/** 400 or 403: the path is of another kind, or its user may not do that with it. */
export class PathError extends ApiError {}
/** 409: the sandbox's state forbids it, or the idempotency key belongs to another request. */
export class ConflictError extends ApiError {}
/** 409: the pool has no host to give. */
export class NoCapacityError extends ApiError {}
/** 413: a body, file or folder is over its limit. */
export class TooLargeError extends ApiError {}
/** 429: the owner is over a rate limit. */
export class RateLimitError extends ApiError {}

const BY_CODE = new Map<string, typeof ApiError>([
  ["unauthorized", AuthenticationError],
  ["quota_exceeded", QuotaError],
  ["not_found", NotFoundError],
  ["is_a_folder", PathError],
  ["not_a_folder", PathError],
  ["not_a_file", PathError],
  ["permission_denied", PathError],
  ["conflict", ConflictError],
  ["no_capacity", NoCapacityError],
  ["too_large", TooLargeError],
  ["rate_limited", RateLimitError],
] satisfies [ErrorCode, unknown][]);

export function apiError(refusal: Refusal): ApiError {
  return new (BY_CODE.get(refusal.code) ?? ApiError)(refusal);
}

/** The code of an error from the system or from fetch, such as `ENOENT`. */
export function codeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}
