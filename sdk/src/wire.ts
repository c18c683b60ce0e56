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
  | "unavailable";

export interface Operations {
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
    };
    reply: null;
  };
  "PUT /v1/sandboxes/{id}/file": {
    ids: {
      id: string;
    };
    query: {
      path: string;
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
    };
    reply: Listing;
  };
  "GET /v1/sandboxes/{id}/folder": {
    ids: {
      id: string;
    };
    query: {
      path: string;
    };
    reply: null;
  };
  "PUT /v1/sandboxes/{id}/folder": {
    ids: {
      id: string;
    };
    query: {
      path: string;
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
  "POST /v1/sandboxes/{id}/previews": {
    ids: {
      id: string;
    };
    json: NewPreview;
    reply: Preview;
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
   * The default is 300 for `exec`, and no limit for a job.
   */
  timeout_seconds?: number | null;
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
  /**
   * How much is kept so far, and so where the next read of the logs starts.
   */
  stdout_bytes: number;
  /**
   * Whether a stream passed 16 MiB, and lost its end.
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
   * What to do about it.
   */
  hint: string | null;
  message: string;
}
