import { randomUUID } from "node:crypto";
import { type Api, type CallOptions, type Camel, camel, type KeyOptions } from "./api.js";
import { UsageError } from "./errors.js";
import { Files } from "./files.js";
import { Job, type Output, outputOf } from "./job.js";
import { isSilence } from "./transport.js";
import type * as wire from "./wire.js";

export type SandboxInfo = Camel<wire.Sandbox>;
export type Preview = Camel<wire.Preview>;

export interface CommandOptions extends KeyOptions {
  /** Default: /workspace, which is also where a relative one starts. */
  cwd?: string | undefined;
  /** Added to the image's own. */
  env?: Record<string, string> | undefined;
  /** It is killed after this long. Default: 300 for `exec`, and no limit for `start`. */
  timeoutSeconds?: number | undefined;
}

export interface LifetimeOptions extends CallOptions {
  /** Leaves it at least this long from now. */
  lifetimeSeconds?: number | undefined;
}

export interface DeleteOptions extends CallOptions {
  /** With `false`, returns once EC2 has accepted the termination. */
  wait?: boolean | undefined;
}

export interface PreviewOptions extends CallOptions {
  /** Default: 3,600. */
  expiresSeconds?: number | undefined;
}

const EXEC_TIMEOUT_SECONDS = 300;

function commandOf(argv: readonly string[], { cwd, env, timeoutSeconds }: CommandOptions): wire.Command {
  if (!Array.isArray(argv)) throw new UsageError('a command is an array; for a shell, pass ["sh", "-c", line]');
  return { argv, cwd, env, timeout_seconds: timeoutSeconds };
}

export class Sandbox {
  readonly id: string;
  /** As the server last described it. */
  info: SandboxInfo;
  readonly files: Files;
  readonly #api: Api;
  readonly #ids: { id: string };

  /** @internal */
  constructor(api: Api, sandbox: wire.Sandbox) {
    this.id = sandbox.id;
    this.info = camel(sandbox);
    this.files = new Files(api, sandbox.id);
    this.#api = api;
    this.#ids = { id: sandbox.id };
  }

  /** Runs a program to its end. No shell reads `argv`. An exit code other than 0 is a result, not an error. */
  async exec(argv: readonly string[], options: CommandOptions = {}): Promise<Output> {
    const { signal, idempotencyKey = randomUUID(), timeoutSeconds = EXEC_TIMEOUT_SECONDS } = options;
    const settled = { ...options, idempotencyKey, timeoutSeconds };
    try {
      return outputOf(
        await this.#api.json("POST /v1/sandboxes/{id}/exec", {
          ids: this.#ids,
          json: commandOf(argv, settled),
          idempotencyKey,
          mayRetry: (error) => !isSilence(error),
          signal,
        }),
      );
    } catch (error) {
      if (!isSilence(error)) throw error;
      // It outlasts one request. The same key leads to the same job, which can be polled for as long as it takes.
      return (await this.start(argv, settled)).output({ signal });
    }
  }

  /** Starts a program, and returns at once. */
  async start(argv: readonly string[], options: CommandOptions = {}): Promise<Job> {
    const job = await this.#api.json("POST /v1/sandboxes/{id}/jobs", {
      ids: this.#ids,
      json: commandOf(argv, options),
      idempotencyKey: options.idempotencyKey ?? randomUUID(),
      signal: options.signal,
    });
    return new Job(this.#api, this.id, job);
  }

  /** Every command that the sandbox still keeps, oldest first. */
  async jobs({ signal }: CallOptions = {}): Promise<Job[]> {
    const { jobs } = await this.#api.json("GET /v1/sandboxes/{id}/jobs", { ids: this.#ids, signal });
    return jobs.map((job) => new Job(this.#api, this.id, job));
  }

  async job(id: string, { signal }: CallOptions = {}): Promise<Job> {
    const job = await this.#api.json("GET /v1/sandboxes/{id}/jobs/{job}", { ids: { id: this.id, job: id }, signal });
    return new Job(this.#api, this.id, job);
  }

  /** A signed URL for one of the fleet's `previews.ports`. Whoever has it reaches that port. */
  async preview(port: number, { expiresSeconds, signal }: PreviewOptions = {}): Promise<Preview> {
    return camel(
      await this.#api.json("POST /v1/sandboxes/{id}/previews", {
        ids: this.#ids,
        json: { port, expires_seconds: expiresSeconds },
        signal,
      }),
    );
  }

  async refresh({ signal }: CallOptions = {}): Promise<SandboxInfo> {
    return this.#saw(await this.#api.json("GET /v1/sandboxes/{id}", { ids: this.#ids, signal }));
  }

  /** Its files stay. Its processes and preview URLs end. */
  async stop({ signal }: CallOptions = {}): Promise<SandboxInfo> {
    return this.#saw(await this.#api.json("POST /v1/sandboxes/{id}/stop", { ids: this.#ids, pace: "slow", signal }));
  }

  /** Without a lifetime, it gets a new one only if it has expired. */
  async resume({ lifetimeSeconds, signal }: LifetimeOptions = {}): Promise<SandboxInfo> {
    return this.#saw(
      await this.#api.json("POST /v1/sandboxes/{id}/resume", {
        ids: this.#ids,
        json: { lifetime_seconds: lifetimeSeconds },
        pace: "slow",
        signal,
      }),
    );
  }

  /** Puts off its expiry. The default lifetime is the fleet's. */
  async extend({ lifetimeSeconds, signal }: LifetimeOptions = {}): Promise<SandboxInfo> {
    return this.#saw(
      await this.#api.json("POST /v1/sandboxes/{id}/extend", {
        ids: this.#ids,
        json: { lifetime_seconds: lifetimeSeconds },
        signal,
      }),
    );
  }

  /** Terminates its host. Doing it again is no error. */
  async delete({ wait, signal }: DeleteOptions = {}): Promise<SandboxInfo> {
    return this.#saw(
      await this.#api.json("DELETE /v1/sandboxes/{id}", { ids: this.#ids, query: { wait }, pace: "slow", signal }),
    );
  }

  #saw(sandbox: wire.Sandbox): SandboxInfo {
    this.info = camel(sandbox);
    return this.info;
  }
}
