import { randomUUID } from "node:crypto";
import { type Api, type CallOptions, type Camel, camel, type KeyOptions } from "./api.js";
import { ApiError, ConnectionError, UsageError } from "./errors.js";
import { Files } from "./files.js";
import { Job, type Output, outputOf } from "./job.js";
import { type NetworkActivity, type NetworkOptions, networkOf } from "./network.js";
import { packBytes } from "./pack.js";
import { type Receipt, receiptOf } from "./receipt.js";
import { isSilence } from "./transport.js";
import type * as wire from "./wire.js";

export type SandboxInfo = Camel<wire.Sandbox>;
export type Audit = Camel<wire.Audit>;
export type Preview = Camel<wire.Preview>;

export interface CommandOptions extends KeyOptions {
  /** Default: /workspace, which is also where a relative one starts. */
  cwd?: string | undefined;
  /** Added to the image's own. */
  env?: Record<string, string> | undefined;
  /** A name or a number, and then perhaps a colon and a group. Default: root. */
  user?: string | undefined;
  /** Its input, of up to 100 MiB. */
  stdin?: string | Uint8Array | undefined;
  /** It is killed after this long. Default: 300 for `exec`, and no limit for `start`. */
  timeoutSeconds?: number | undefined;
}

export interface StartOptions extends CommandOptions {
  /** Keeps its input open for the job's `write`. */
  openStdin?: boolean | undefined;
  /** Gives it a terminal of this size. All its output is then stdout. */
  terminal?: wire.TerminalSize | undefined;
  /** Has the host hold all its output for the job's `logs`, however much there is. */
  attach?: boolean | undefined;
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
const MAX_INPUT_BYTES = 100 * 2 ** 20;
/** More than this follows the command, in a request of its own. */
const MAX_INLINE_INPUT_BYTES = 2 ** 20;

function commandOf(argv: readonly string[], options: StartOptions): wire.Command {
  const { cwd, env, user, stdin = "", openStdin, terminal, timeoutSeconds } = options;
  if (!Array.isArray(argv)) throw new UsageError('a command is an array; for a shell, pass ["sh", "-c", line]');
  const { bytes } = packBytes(stdin);
  if (bytes > MAX_INPUT_BYTES) throw new UsageError(`a command's input may have ${MAX_INPUT_BYTES} bytes`);
  const isInline = bytes <= MAX_INLINE_INPUT_BYTES;
  return {
    argv,
    cwd,
    env,
    user,
    stdin: bytes > 0 && isInline ? Buffer.from(stdin).toString("base64") : undefined,
    open_stdin: openStdin || !isInline || undefined,
    terminal,
    timeout_seconds: timeoutSeconds,
  };
}

/** A manager from before classes names none. */
function infoOf(sandbox: wire.Sandbox): SandboxInfo {
  return camel({ ...sandbox, class: sandbox.class ?? "default" });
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
    this.info = infoOf(sandbox);
    this.files = new Files(api, sandbox.id);
    this.#api = api;
    this.#ids = { id: sandbox.id };
  }

  /** Runs a program to its end. No shell reads `argv`. An exit code other than 0 is a result, not an error. */
  async exec(argv: readonly string[], options: CommandOptions = {}): Promise<Output> {
    const { signal, idempotencyKey = randomUUID(), timeoutSeconds = EXEC_TIMEOUT_SECONDS } = options;
    const settled = { ...options, idempotencyKey, timeoutSeconds };
    const json = commandOf(argv, settled);
    if (!json.open_stdin) {
      try {
        const request = { ids: this.#ids, json, idempotencyKey, mayRetry: (error: Error) => !isSilence(error), signal };
        return outputOf(await this.#api.json("POST /v1/sandboxes/{id}/exec", request));
      } catch (error) {
        // It may outlast one request. The same key leads to the same job, which can be polled without limit.
        if (!isSilence(error)) throw error;
      }
    }
    return (await this.start(argv, settled)).output({ signal });
  }

  /** Starts a program, and returns at once. */
  async start(argv: readonly string[], options: StartOptions = {}): Promise<Job> {
    const { stdin = "", openStdin, attach, idempotencyKey = randomUUID(), signal } = options;
    const [json, reader] = [commandOf(argv, options), attach ? randomUUID() : undefined];
    const request = { ids: this.#ids, query: { reader }, json, idempotencyKey, signal };
    const started = await this.#api.json("POST /v1/sandboxes/{id}/jobs", request);
    const job = new Job(this.#api, this.id, started, { reader, inputBytes: json.stdin ? Buffer.byteLength(stdin) : 0 });
    if (stdin.length > 0 && !json.stdin) {
      await job.write(stdin, { close: !openStdin, signal }).catch((error) => {
        if (error instanceof ConnectionError || error instanceof ApiError) error.idempotencyKey = idempotencyKey;
        throw error;
      });
    }
    return job;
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

  /** Audits its host now. A verdict other than `pass` is a result, not an error. */
  async audit({ signal }: CallOptions = {}): Promise<Audit> {
    return camel(await this.#api.json("POST /v1/sandboxes/{id}/audit", { ids: this.#ids, pace: "slow", signal }));
  }

  /** What it reached and was refused, even once it is deleted. The logs behind it can be a minute or so late. */
  network(options: NetworkOptions = {}): Promise<NetworkActivity> {
    return networkOf(this.#api, this.id, options);
  }

  /** The signed statement of its isolation, even once it is deleted. The client does not verify its signature. */
  receipt(options: CallOptions = {}): Promise<Receipt> {
    return receiptOf(this.#api, this.id, options);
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
    this.info = infoOf(sandbox);
    return this.info;
  }
}
