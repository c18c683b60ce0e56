// Generated from docs/openapi.json by `sdk/check --update`.

/**
 * What happens at the end of a sandbox's lifetime.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "OnExpiry".
 */
export type OnExpiry = "stop" | "delete";
/**
 * Only a running sandbox takes commands and files.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "SandboxState".
 */
export type SandboxState =
  "running" | "stopping" | "stopped" | "resuming" | "quarantined" | "lost" | "deleting" | "deleted";
/**
 * `unknown` is no pass: something could not be examined.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Verdict".
 */
export type Verdict = "pass" | "fail" | "unknown";
/**
 * A job is `interrupted` if its end was not seen, as when the sandbox stops.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "JobState".
 */
export type JobState = "running" | "exited" | "timed_out" | "killed" | "interrupted";
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "EntryKind".
 */
export type EntryKind = "file" | "folder" | "link" | "other";
/**
 * It goes to the command and to every process that the command started.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Signal".
 */
export type Signal = "HUP" | "INT" | "TERM" | "KILL";
/**
 * What became of an attempt to reach a name. Anything but `reached` and `unreachable` is a refusal.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "NetworkOutcome".
 */
export type NetworkOutcome =
  | "reached"
  | "not_listed"
  | "bare_address"
  | "closed_port"
  | "private_address"
  | "name_mismatch"
  | "bad_request"
  | "too_many"
  | "unreachable"
  | "lookup_blocked";
/**
 * What went wrong, for programs. Each has one status.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "ErrorCode".
 */
export type ErrorCode =
  | "invalid_request"
  | "unauthorized"
  | "quota_exceeded"
  | "not_found"
  | "method_not_allowed"
  | "too_slow"
  | "conflict"
  | "no_capacity"
  | "too_large"
  | "rate_limited"
  | "internal"
  | "failed"
  | "unavailable"
  | "is_a_folder"
  | "not_a_folder"
  | "not_a_file"
  | "permission_denied"
  | "no_such_user";

export interface Operations {
  "GET /v1/public-key": {
    reply: PublicKey;
  };
  "GET /v1/sandboxes": {
    reply: SandboxList;
  };
  "POST /v1/sandboxes": {
    json?: NewSandbox;
    reply: Sandbox;
  };
  "DELETE /v1/sandboxes/{id}": {
    ids: {
      id: string;
    };
    query?: {
      wait?: boolean;
    };
    reply: Sandbox;
  };
  "GET /v1/sandboxes/{id}": {
    ids: {
      id: string;
    };
    reply: Sandbox;
  };
  "POST /v1/sandboxes/{id}/audit": {
    ids: {
      id: string;
    };
    reply: Audit;
  };
  "POST /v1/sandboxes/{id}/exec": {
    ids: {
      id: string;
    };
    json: Command;
    reply: Output;
  };
  "POST /v1/sandboxes/{id}/extend": {
    ids: {
      id: string;
    };
    json?: Lifetime;
    reply: Sandbox;
  };
  "GET /v1/sandboxes/{id}/file": {
    ids: {
      id: string;
    };
    query: {
      path: string;
      user?: string;
    };
    reply: null;
  };
  "PUT /v1/sandboxes/{id}/file": {
    ids: {
      id: string;
    };
    query: {
      path: string;
      user?: string;
      mode?: number;
    };
    reply: null;
  };
  "GET /v1/sandboxes/{id}/files": {
    ids: {
      id: string;
    };
    query: {
      path: string;
      user?: string;
    };
    reply: Listing;
  };
  "GET /v1/sandboxes/{id}/folder": {
    ids: {
      id: string;
    };
    query: {
      path: string;
      user?: string;
    };
    reply: null;
  };
  "PUT /v1/sandboxes/{id}/folder": {
    ids: {
      id: string;
    };
    query: {
      path: string;
      user?: string;
    };
    reply: null;
  };
  "GET /v1/sandboxes/{id}/jobs": {
    ids: {
      id: string;
    };
    reply: JobList;
  };
  "POST /v1/sandboxes/{id}/jobs": {
    ids: {
      id: string;
    };
    query?: {
      reader?: string;
    };
    json: Command;
    reply: Job;
  };
  "GET /v1/sandboxes/{id}/jobs/{job}": {
    ids: {
      id: string;
      job: string;
    };
    query?: {
      wait_seconds?: number;
    };
    reply: Job;
  };
  "POST /v1/sandboxes/{id}/jobs/{job}/kill": {
    ids: {
      id: string;
      job: string;
    };
    json?: Kill;
    reply: Job;
  };
  "GET /v1/sandboxes/{id}/jobs/{job}/logs": {
    ids: {
      id: string;
      job: string;
    };
    query?: {
      stdout_from?: number;
      stderr_from?: number;
      wait_seconds?: number;
    };
    reply: Output;
  };
  "POST /v1/sandboxes/{id}/jobs/{job}/resize": {
    ids: {
      id: string;
      job: string;
    };
    json: TerminalSize1;
    reply: Job;
  };
  "PUT /v1/sandboxes/{id}/jobs/{job}/stdin": {
    ids: {
      id: string;
      job: string;
    };
    query?: {
      offset?: number;
      close?: boolean;
    };
    reply: Job;
  };
  "GET /v1/sandboxes/{id}/jobs/{job}/stream": {
    ids: {
      id: string;
      job: string;
    };
    query?: {
      stdout_from?: number;
      stderr_from?: number;
      reader?: string;
      seconds?: number;
    };
    reply: null;
  };
  "GET /v1/sandboxes/{id}/network": {
    ids: {
      id: string;
    };
    query?: {
      since?: string;
    };
    reply: NetworkActivity;
  };
  "POST /v1/sandboxes/{id}/previews": {
    ids: {
      id: string;
    };
    json: NewPreview;
    reply: Preview;
  };
  "GET /v1/sandboxes/{id}/receipt": {
    ids: {
      id: string;
    };
    reply: Receipt;
  };
  "POST /v1/sandboxes/{id}/resume": {
    ids: {
      id: string;
    };
    json?: Lifetime;
    reply: Sandbox;
  };
  "POST /v1/sandboxes/{id}/stop": {
    ids: {
      id: string;
    };
    reply: Sandbox;
  };
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "PublicKey".
 */
export interface PublicKey {
  /**
   * The `keyid` of its signatures.
   */
  key_id: string;
  pem: string;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "SandboxList".
 */
export interface SandboxList {
  sandboxes: Sandbox[];
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Sandbox".
 */
export interface Sandbox {
  class: string;
  created_at: string;
  deleted_at: string | null;
  expires_at: string | null;
  id: string;
  /**
   * The EC2 instance that it has to itself.
   */
  instance_id: string;
  on_expiry: OnExpiry | null;
  /**
   * Why it is quarantined or deleted, or was stopped without being asked.
   */
  reason: string | null;
  state: SandboxState;
  /**
   * Whether a host was ready when it was asked for.
   */
  warm: boolean;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "NewSandbox".
 */
export interface NewSandbox {
  /**
   * One of the fleet's classes. Without it, the sandbox is of the class `default`.
   */
  class?: string | null;
  /**
   * How long it lives. The default is the fleet's.
   */
  lifetime_seconds?: number | null;
  on_expiry?: OnExpiry | null;
  /**
   * Fail at once if no host is ready, and launch none.
   */
  warm_only?: boolean;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Audit".
 */
export interface Audit {
  audited_at: string;
  /**
   * The checks that were run.
   */
  checks: string[];
  /**
   * What was not a pass, worst first.
   */
  findings: Finding[];
  instance_id: string;
  verdict: Verdict;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Finding".
 */
export interface Finding {
  check: string;
  /**
   * It may quote the host.
   */
  message: string;
  status: Verdict;
}
/**
 * A program and its arguments. No shell reads them, unless the program is one. No text may hold NUL.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Command".
 */
export interface Command {
  /**
   * The first must not be empty.
   *
   * @minItems 1
   */
  argv: string[];
  /**
   * A relative path starts at /workspace, which is the default.
   */
  cwd?: string | null;
  /**
   * Added to the image's own. A name must not be empty, or hold `=`.
   */
  env?: {
    [k: string]: string;
  };
  /**
   * Keeps its input open, for more to be sent to the job's `stdin`.
   */
  open_stdin?: boolean;
  /**
   * Its input, of up to 1 MiB, in base64.
   */
  stdin?: string;
  terminal?: TerminalSize | null;
  /**
   * The default is 300 for `exec`, and no limit for a job.
   */
  timeout_seconds?: number | null;
  /**
   * Who runs it: a name or a number, and then perhaps a colon and a group. The default is root.
   */
  user?: string | null;
}
/**
 * Gives it a terminal of this size. All its output is then stdout.
 */
export interface TerminalSize {
  columns: number;
  rows: number;
}
/**
 * A job, and its output in base64, from the offsets that were asked for to the sizes that the job gives.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Output".
 */
export interface Output {
  job: Job;
  stderr: string;
  stdout: string;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Job".
 */
export interface Job {
  /**
   * The command's first 200 characters.
   */
  argv: string[];
  ended_at: string | null;
  /**
   * 127 if the program was not found, 126 if it could not start, and 128 and the signal's number if one ended it.
   */
  exit_code: number | null;
  id: string;
  started_at: string;
  state: JobState;
  stderr_bytes: number;
  stderr_written: number;
  /**
   * How much is kept so far, and so where the next read of the logs starts.
   */
  stdout_bytes: number;
  /**
   * How much it has written in all.
   */
  stdout_written: number;
  /**
   * Whether the stored copy lacks some output. Of a stream that passes 16 MiB, it has the first 8 and the last 8.
   */
  truncated: boolean;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Lifetime".
 */
export interface Lifetime {
  /**
   * Leave it at least this long from now. The default is the fleet's.
   */
  lifetime_seconds?: number | null;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Listing".
 */
export interface Listing {
  entries: Entry[];
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Entry".
 */
export interface Entry {
  bytes: number;
  kind: EntryKind;
  /**
   * The permission bits: 420 is 644 in octal.
   */
  mode: number;
  modified_at: string;
  /**
   * Bytes that are not UTF-8 are shown as U+FFFD.
   */
  name: string;
  /**
   * Where a link leads.
   */
  target: string | null;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "JobList".
 */
export interface JobList {
  jobs: Job[];
}
/**
 * The default signal is `KILL`.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Kill".
 */
export interface Kill {
  signal?: Signal | null;
}
/**
 * The size of a terminal, in characters.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "TerminalSize".
 */
export interface TerminalSize1 {
  columns: number;
  rows: number;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "NetworkActivity".
 */
export interface NetworkActivity {
  destinations: NetworkDestination[];
  /**
   * Why this may not be all. Empty if it is.
   */
  gaps: string[];
  id: string;
  /**
   * The refused names that the fleet's `network.allow_domains` could list, and does not.
   */
  unlisted: string[];
}
/**
 * The attempts on one name and port that had one outcome.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "NetworkDestination".
 */
export interface NetworkDestination {
  bytes_received: number;
  /**
   * Of the connections that have ended.
   */
  bytes_sent: number;
  count: number;
  first_at: string;
  last_at: string;
  /**
   * The sandbox chose it. It is printable ASCII, and need not be a domain name.
   */
  name: string;
  outcome: NetworkOutcome;
  /**
   * A look-up has none.
   */
  port: number | null;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "NewPreview".
 */
export interface NewPreview {
  /**
   * How long the URL works.
   */
  expires_seconds?: number | null;
  /**
   * One of the fleet's `previews.ports`.
   */
  port: number;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Preview".
 */
export interface Preview {
  expires_at: string;
  port: number;
  /**
   * Whoever has it reaches the port. Any path may take the place of `/`.
   */
  url: string;
}
/**
 * A DSSE envelope. Saved as JSON, it is what `onehost verify` takes.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Receipt".
 */
export interface Receipt {
  /**
   * An in-toto statement, as JSON in base64. The receipt is its `predicate.content`.
   */
  payload: string;
  payloadType: string;
  signatures: ReceiptSignature[];
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "ReceiptSignature".
 */
export interface ReceiptSignature {
  keyid: string;
  /**
   * In base64.
   */
  sig: string;
}
/**
 * One line of a job's stream: what it has written since the line before, in base64.
 *
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Batch".
 */
export interface Batch {
  /**
   * Whether output is missing here, because it was no longer kept or the host had no room for it.
   */
  gap: boolean;
  job: Job;
  /**
   * Whether the job has ended, and all its output has been sent.
   */
  last: boolean;
  stderr: string;
  stderr_next: number;
  stdout: string;
  /**
   * As `stdout_from`, it continues after this line.
   */
  stdout_next: number;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "ErrorBody".
 */
export interface ErrorBody {
  error: Problem;
}
/**
 * This interface was referenced by `Operations`'s JSON-Schema
 * via the `definition` "Problem".
 */
export interface Problem {
  code: ErrorCode;
  /**
   * Linux's name for an error about a path in the sandbox, such as `ENOENT`. It tells a missing file from a missing sandbox.
   */
  errno?: string;
  /**
   * What to do about it.
   */
  hint: string | null;
  message: string;
}
