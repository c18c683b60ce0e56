import { randomUUID } from "node:crypto";
import { type Api, type CallOptions, type Camel, camel } from "./api.js";
import { ApiError, codeOf, ProtocolError, UsageError } from "./errors.js";
import { chunksOf, type LogChunk, type Offsets, STREAMS } from "./logs.js";
import { packBytes } from "./pack.js";
import { readLines } from "./transport.js";
import type * as wire from "./wire.js";

export type JobInfo = Camel<wire.Job>;

export interface Output extends JobInfo {
  /** Read as UTF-8. */
  stdout: string;
  stderr: string;
  /** Byte for byte. */
  raw: { stdout: Uint8Array; stderr: Uint8Array };
}

export interface LogOptions extends CallOptions {
  /** With `false`, it ends at the output so far. */
  follow?: boolean | undefined;
  from?: Offsets | undefined;
}

export interface InputOptions extends CallOptions {
  /** The input ends with these bytes. */
  close?: boolean | undefined;
  /** How many bytes the job has been sent so far. Only a job that another object started needs it. */
  offset?: number | undefined;
}

/** What only the object that started a job knows of it. */
interface Beginning {
  reader?: string | undefined;
  inputBytes?: number;
}

function decoded(output: wire.Output, stream: keyof Offsets): Buffer {
  const bytes = Buffer.from(output[stream], "base64");
  const expected = output.job[`${stream}_bytes`];
  if (bytes.length !== expected) throw new ProtocolError(`${bytes.length} bytes of ${stream} came, not ${expected}`);
  return bytes;
}

export function outputOf(output: wire.Output): Output {
  const raw = { stdout: decoded(output, "stdout"), stderr: decoded(output, "stderr") };
  return { ...camel(output.job), stdout: raw.stdout.toString(), stderr: raw.stderr.toString(), raw };
}

/** A command that was started in a sandbox. It outlives this process and the manager. */
export class Job {
  readonly id: string;
  /** As the server last described it. */
  info: JobInfo;
  readonly #api: Api;
  readonly #ids: { id: string; job: string };
  #reader: string | undefined;
  /** Once the writes so far have ended. After one that failed, it is not known. */
  #inputBytes: Promise<number | undefined>;

  /** @internal */
  constructor(api: Api, sandbox: string, job: wire.Job, { reader, inputBytes }: Beginning = {}) {
    this.#reader = reader;
    this.#inputBytes = Promise.resolve(inputBytes);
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

  /** Waits for its end, and gives the stored copy of what it wrote. */
  async output({ signal }: CallOptions = {}): Promise<Output> {
    await this.wait({ signal });
    return outputOf(await this.#api.json("GET /v1/sandboxes/{id}/jobs/{job}/logs", { ids: this.#ids, signal }));
  }

  /** Gives each byte once, as it is written. Order holds within a stream, and not between the two. */
  async *logs({
    follow = true,
    from = { stdout: 0, stderr: 0 },
    signal,
  }: LogOptions = {}): AsyncGenerator<LogChunk, void> {
    const { readable, writable } = new TransformStream<wire.Batch, wire.Batch>();
    const [writer, ending] = [writable.getWriter(), new AbortController()];
    const either = signal ? AbortSignal.any([signal, ending.signal]) : ending.signal;
    const fetching = this.#fetch(from, follow, either, (batch) => writer.write(batch));
    fetching.then(() => writer.close()).catch((error) => writer.abort(error));
    try {
      yield* chunksOf(readable, from);
    } finally {
      ending.abort();
    }
  }

  /** Sends input to a job that was started with `openStdin`. Writes arrive in the order of their calls. */
  async write(content: string | Uint8Array, { close, offset, signal }: InputOptions = {}): Promise<JobInfo> {
    const upload = packBytes(content);
    const sending = this.#inputBytes.then(async (sent) => {
      const start = offset ?? sent;
      if (start === undefined) throw new UsageError("it is not known how much input this job has had; pass `offset`");
      const request = { ids: this.#ids, query: { offset: start, close }, upload, pace: "transfer", signal } as const;
      this.#saw(await this.#api.json("PUT /v1/sandboxes/{id}/jobs/{job}/stdin", request));
      return start + upload.bytes;
    });
    this.#inputBytes = sending.catch(() => undefined);
    await sending;
    return this.info;
  }

  /** Sets the size of its terminal. */
  async resize({ rows, columns }: wire.TerminalSize, { signal }: CallOptions = {}): Promise<JobInfo> {
    const request = { ids: this.#ids, json: { rows, columns }, signal };
    return this.#saw(await this.#api.json("POST /v1/sandboxes/{id}/jobs/{job}/resize", request));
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

  /** Asks for the job's stream again wherever it ends or breaks off, since each try reads `query` afresh. */
  async #fetch(
    from: Offsets,
    follow: boolean,
    signal: AbortSignal,
    take: (batch: wire.Batch) => Promise<void>,
  ): Promise<void> {
    const [reader, seconds] = [this.#reader ?? randomUUID(), follow ? this.#api.waitSeconds : 0];
    const query = { stdout_from: from.stdout, stderr_from: from.stderr, reader, seconds };
    this.#reader = undefined;
    let first: wire.Job | undefined;
    const read = async (body: AsyncIterable<Uint8Array>): Promise<boolean> => {
      for await (const batch of readLines(body) as AsyncIterable<wire.Batch>) {
        this.#saw(batch.job);
        await take(batch);
        [query.stdout_from, query.stderr_from] = [batch.stdout_next, batch.stderr_next];
        first ??= batch.job;
        const hasCaughtUp = STREAMS.every((it) => batch[`${it}_next`] >= (first?.[`${it}_written`] ?? 0));
        if (batch.last || (hasCaughtUp && !follow)) return true;
      }
      return false;
    };
    const request = { ids: this.#ids, query, signal };
    while (!(await this.#api.stream("GET /v1/sandboxes/{id}/jobs/{job}/stream", request, read)));
  }

  #saw(job: wire.Job): JobInfo {
    this.info = camel(job);
    return this.info;
  }
}
