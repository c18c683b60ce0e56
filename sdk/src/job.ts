import { type Api, type CallOptions, type Camel, camel } from "./api.js";
import { ApiError, codeOf, ProtocolError } from "./errors.js";
import type * as wire from "./wire.js";

export type JobInfo = Camel<wire.Job>;

/** Counts of bytes. */
export interface Offsets {
  stdout: number;
  stderr: number;
}

export interface Output extends JobInfo {
  /** Read as UTF-8. */
  stdout: string;
  stderr: string;
  /** Byte for byte. */
  raw: { stdout: Uint8Array; stderr: Uint8Array };
}

export interface LogChunk {
  stream: keyof Offsets;
  /** Read as UTF-8. No character is split between two chunks. */
  text: string;
  raw: Uint8Array;
  /** As `from`, it continues after this chunk. */
  offsets: Offsets;
}

export interface LogOptions extends CallOptions {
  /** With `false`, it ends at the output so far. */
  follow?: boolean | undefined;
  from?: Offsets | undefined;
}

const STREAMS = ["stdout", "stderr"] as const;
const START: Offsets = { stdout: 0, stderr: 0 };

function decoded(output: wire.Output, stream: keyof Offsets, from: Offsets): Buffer {
  const bytes = Buffer.from(output[stream], "base64");
  const expected = Math.max(0, output.job[`${stream}_bytes`] - from[stream]);
  if (bytes.length !== expected) throw new ProtocolError(`${bytes.length} bytes of ${stream} came, not ${expected}`);
  return bytes;
}

export function outputOf(output: wire.Output): Output {
  const raw = { stdout: decoded(output, "stdout", START), stderr: decoded(output, "stderr", START) };
  return { ...camel(output.job), stdout: raw.stdout.toString(), stderr: raw.stderr.toString(), raw };
}

/** The length of `bytes`, less a UTF-8 character at the end that is not all there. */
function wholeLength(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    // A character's first byte gives its length in leading ones. Its other bytes have one.
    const ones = Math.clz32(~((bytes.at(-back) ?? 0) << 24));
    if (ones !== 1) return ones > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

/** A command that was started in a sandbox. It outlives this process and the manager. */
export class Job {
  readonly id: string;
  /** As the server last described it. */
  info: JobInfo;
  readonly #api: Api;
  readonly #ids: { id: string; job: string };

  /** @internal */
  constructor(api: Api, sandbox: string, job: wire.Job) {
    this.id = job.id;
    this.info = camel(job);
    this.#api = api;
    this.#ids = { id: sandbox, job: job.id };
  }

  refresh({ signal }: CallOptions = {}): Promise<JobInfo> {
    return this.#look(0, signal);
  }

  /** Returns when it has ended, however that was. */
  async wait({ signal }: CallOptions = {}): Promise<JobInfo> {
    for (;;) {
      const info = await this.#look(this.#api.waitSeconds, signal);
      if (info.state !== "running") return info;
    }
  }

  /** Waits for its end, and gives all that it wrote. */
  async output({ signal }: CallOptions = {}): Promise<Output> {
    await this.wait({ signal });
    return outputOf(await this.#read(START, 0, signal));
  }

  /** Gives each byte once, until the job ends. Order holds within a stream, and not between the two. */
  async *logs({ follow = true, from = START, signal }: LogOptions = {}): AsyncGenerator<LogChunk, void> {
    const fetched = { ...from };
    const given = { ...from };
    const held = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
    for (;;) {
      const output = await this.#read(fetched, follow ? this.#api.waitSeconds : 0, signal);
      const ended = output.job.state !== "running";
      for (const stream of STREAMS) {
        const fresh = decoded(output, stream, fetched);
        const bytes = Buffer.concat([held[stream], fresh]);
        const raw = bytes.subarray(0, ended ? bytes.length : wholeLength(bytes));
        held[stream] = bytes.subarray(raw.length);
        fetched[stream] += fresh.length;
        given[stream] += raw.length;
        if (raw.length > 0) yield { stream, text: raw.toString(), raw, offsets: { ...given } };
      }
      if (ended || !follow) return;
    }
  }

  /** Signals it and all that it started, and gives it a few seconds to end. */
  async kill(name: wire.Signal = "KILL", { signal }: CallOptions = {}): Promise<JobInfo> {
    // A program may take a second TERM or INT as an order to skip its clean-up.
    const mayRetry = (error: Error) =>
      name === "KILL" || codeOf(error.cause) === "ECONNREFUSED" || (error instanceof ApiError && error.status === 429);
    const request = { ids: this.#ids, json: { signal: name }, mayRetry, signal };
    return this.#saw(await this.#api.json("POST /v1/sandboxes/{id}/jobs/{job}/kill", request));
  }

  async #look(seconds: number, signal: AbortSignal | undefined): Promise<JobInfo> {
    return this.#saw(
      await this.#api.json("GET /v1/sandboxes/{id}/jobs/{job}", {
        ids: this.#ids,
        query: { wait_seconds: seconds },
        signal,
      }),
    );
  }

  async #read(from: Offsets, seconds: number, signal: AbortSignal | undefined): Promise<wire.Output> {
    const output = await this.#api.json("GET /v1/sandboxes/{id}/jobs/{job}/logs", {
      ids: this.#ids,
      query: { stdout_from: from.stdout, stderr_from: from.stderr, wait_seconds: seconds },
      signal,
    });
    this.#saw(output.job);
    return output;
  }

  #saw(job: wire.Job): JobInfo {
    this.info = camel(job);
    return this.info;
  }
}
