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
  PathError,
  ProtocolError,
  QuotaError,
  RateLimitError,
  TooLargeError,
  UsageError,
} from "./errors.js";
export type { Copied, Entry, FileOptions, Files, WriteOptions } from "./files.js";
export type { InputOptions, Job, JobInfo, LogOptions, Output } from "./job.js";
export type { LogChunk, Offsets } from "./logs.js";
export type { NetworkActivity, NetworkDestination, NetworkOptions } from "./network.js";
export type { BlastRadius, Envelope, PublicKey, Receipt, ReceiptFinding, ReceiptHost, Signer } from "./receipt.js";
export type {
  Audit,
  CommandOptions,
  DeleteOptions,
  LifetimeOptions,
  Preview,
  PreviewOptions,
  Sandbox,
  SandboxInfo,
  StartOptions,
} from "./sandbox.js";
export type { ClientOptions } from "./transport.js";
export type {
  EntryKind,
  ErrorCode,
  JobState,
  NetworkOutcome,
  OnExpiry,
  SandboxState,
  Signal,
  TerminalSize,
} from "./wire.js";
