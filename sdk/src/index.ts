export type { CallOptions, KeyOptions } from "./api.js";
export { type CreateOptions, Onehost } from "./client.js";
export {
  ApiError,
  ArchiveError,
  AuthenticationError,
  ConflictError,
  ConnectionError,
  NoCapacityError,
  NotFoundError,
  OnehostError,
  ProtocolError,
  QuotaError,
  RateLimitError,
  TooLargeError,
  UsageError,
} from "./errors.js";
export type { Copied, Entry, Files, WriteOptions } from "./files.js";
export type { Job, JobInfo, LogChunk, LogOptions, Offsets, Output } from "./job.js";
export type {
  CommandOptions,
  DeleteOptions,
  LifetimeOptions,
  Preview,
  PreviewOptions,
  Sandbox,
  SandboxInfo,
} from "./sandbox.js";
export type { ClientOptions } from "./transport.js";
export type { EntryKind, ErrorCode, JobState, OnExpiry, SandboxState, Signal } from "./wire.js";
