/** One call of the API: the token, retries, and what a failure is called. */

import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, apiError, ConnectionError, codeOf, ProtocolError, UsageError } from "./errors.js";
import type { Upload } from "./pack.js";

export interface ClientOptions {
  /** Where `onehost pool run --listen` serves. Default: `$ONEHOST_URL`. */
  url?: string | URL | undefined;
  /** From `onehost token create`. Default: `$ONEHOST_TOKEN`. */
  token?: string | undefined;
  /** How long the pauses between the tries of one call may add up to. Default: 60,000. With 0 it tries once. */
  retryForMs?: number | undefined;
  /** How long one request waits for its answer, transfers aside. Default: 240,000, since fetch gives up at 300,000. */
  requestTimeoutMs?: number | undefined;
}

export interface Call {
  method: string;
  path: string;
  query?: Record<string, string | number | boolean | undefined> | undefined;
  json?: unknown;
  upload?: Upload | undefined;
  idempotencyKey?: string | undefined;
  signal?: AbortSignal | undefined;
  /** A slow call waits for a host to boot or end, and is asked again while it does. A transfer's time grows with its size. */
  pace?: "slow" | "transfer";
  /** Narrows which of the passing failures are tried again. */
  mayRetry?: (error: Error) => boolean;
}

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 5000;
const SLOWEST_MS = 30 * 60_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const NEWLINE = 10;
const NOT_JSON = "the answer is not JSON; is the URL that of onehost's API?";
/** Causes that are the same at the next attempt. */
const LASTING = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|^ERR_SSL|^ERR_TLS|^HPE_/;

function baseOf(url: string | URL | undefined): string {
  if (!url) throw new UsageError("no URL: pass `url`, or set ONEHOST_URL");
  const parsed = URL.canParse(String(url)) ? new URL(url) : undefined;
  // It is not repeated here, in case it holds a secret.
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    throw new UsageError("the URL must start with http:// or https://");
  if (parsed.username || parsed.password || parsed.search || parsed.hash) {
    throw new UsageError("the URL must have no user, password, query or fragment");
  }
  return parsed.origin + parsed.pathname.replace(/\/+$/, "");
}

function tokenOf(token: string | undefined): string {
  const trimmed = token?.trim();
  if (!trimmed) throw new UsageError("no token: pass `token`, or set ONEHOST_TOKEN");
  // fetch would quote it in its own error.
  if (!/^[!-~]+$/.test(trimmed)) throw new UsageError("the token holds a space, or a character that no token has");
  return trimmed;
}

/** JSON would make null of it, which the API reads as the default. */
function finite(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new UsageError(`${name} cannot be ${value}`);
  return value;
}

function retryAfterMs(header: string | null): number | undefined {
  const wait = header && /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header ?? "") - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

/** The server took the request, and has not answered yet. */
export function isSilence(error: unknown): boolean {
  return (
    error instanceof ConnectionError &&
    ["ONEHOST_SILENCE", "UND_ERR_HEADERS_TIMEOUT"].includes(String(codeOf(error.cause)))
  );
}

function isPassing(error: unknown): error is Error {
  if (error instanceof ConnectionError) return !LASTING.test(String(codeOf(error.cause)));
  // The API's own 502 is a host's answer. One from a proxy in front of it is a manager that is away.
  return error instanceof ApiError && [408, 429, 502, 503, 504].includes(error.status) && error.code !== "failed";
}

async function text(body: AsyncIterable<Uint8Array>, limit = Number.POSITIVE_INFINITY): Promise<string> {
  const pieces = [];
  let bytes = 0;
  for await (const piece of body) {
    pieces.push(piece);
    bytes += piece.length;
    if (bytes > limit) break;
  }
  return Buffer.concat(pieces).toString();
}

function objectIn(source: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(source);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

export async function readJson(body: AsyncIterable<Uint8Array>): Promise<unknown> {
  const value = objectIn(await text(body));
  if (!value) throw new ProtocolError(NOT_JSON);
  return value;
}

/** Each line as JSON, as soon as it is whole. */
export async function* readLines(body: AsyncIterable<Uint8Array>): AsyncGenerator<unknown, void> {
  let unread: Uint8Array[] = [];
  let isEmpty = true;
  for await (let piece of body) {
    for (let end = piece.indexOf(NEWLINE); end >= 0; end = piece.indexOf(NEWLINE)) {
      const value = objectIn(Buffer.concat([...unread, piece.subarray(0, end)]).toString());
      if (!value) throw new ProtocolError(NOT_JSON);
      yield value;
      [unread, piece, isEmpty] = [[], piece.subarray(end + 1), false];
    }
    unread.push(piece);
  }
  if (isEmpty) throw new ProtocolError(NOT_JSON);
}

export class Transport {
  readonly url: string;
  readonly requestTimeoutMs: number;
  readonly #token: string;
  readonly #retryForMs: number;

  constructor({ url, token, retryForMs = 60_000, requestTimeoutMs = 240_000 }: ClientOptions) {
    this.url = baseOf(url ?? process.env.ONEHOST_URL);
    this.#token = tokenOf(token ?? process.env.ONEHOST_TOKEN);
    if (!(retryForMs >= 0)) throw new UsageError(`retryForMs must be 0 or more, not ${retryForMs}`);
    if (!(requestTimeoutMs > 0)) throw new UsageError(`requestTimeoutMs must be more than 0, not ${requestTimeoutMs}`);
    this.#retryForMs = retryForMs;
    this.requestTimeoutMs = Math.min(requestTimeoutMs, LONGEST_TIMER_MS);
  }

  /** `read` is part of the attempt, so an answer that breaks off is asked for again. */
  async send<T>(call: Call, read: (body: AsyncIterable<Uint8Array>) => Promise<T>): Promise<T> {
    const { signal, idempotencyKey, mayRetry = () => true } = call;
    if (idempotencyKey !== undefined && !/^[!-~]+$/.test(idempotencyKey)) {
      throw new UsageError("an idempotency key must be ASCII, without spaces, and not empty");
    }
    const begun = performance.now();
    // Only pauses count, since an attempt may rightly last for minutes before the manager restarts.
    let paused = 0;
    let silences = 0;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      try {
        return await this.#attempt(call, read);
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof ConnectionError || error instanceof ApiError) error.idempotencyKey = idempotencyKey;
        if (call.pace === "slow" && isSilence(error) && performance.now() - begun < SLOWEST_MS) continue;
        if (isSilence(error) && ++silences > 1) throw error;
        const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
        const wait = asked + pause * (0.5 + Math.random() / 2);
        paused += wait;
        if (!isPassing(error) || !mayRetry(error) || paused > this.#retryForMs) throw error;
        await sleep(Math.min(wait, LONGEST_TIMER_MS), undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  }

  async #attempt<T>(call: Call, read: (body: AsyncIterable<Uint8Array>) => Promise<T>): Promise<T> {
    call.signal?.throwIfAborted();
    const what = `${call.method} ${this.url}${call.path}`;
    const ending = new AbortController();
    const abort = () => ending.abort();
    const lost = (message: string, code: unknown) =>
      new ConnectionError(`${what}: ${message || code}`, { cause: Object.assign(new Error(message), { code }) });
    const expire = () => ending.abort(lost(`no answer in ${this.requestTimeoutMs} ms`, "ONEHOST_SILENCE"));
    const timer = call.pace === "transfer" ? undefined : setTimeout(expire, this.requestTimeoutMs);
    call.signal?.addEventListener("abort", abort);

    const failure = (error: unknown): unknown => {
      if (ending.signal.aborted) return ending.signal.reason;
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : (error as Error);
      if (cause.message === "unexpected redirect") {
        return new ProtocolError(`${what}: the answer is a redirect, which is never followed`);
      }
      // fetch's own errors may hold what the peer sent, and a peer may send the token back.
      return lost(this.#hide(cause.message), codeOf(cause));
    };
    async function* outgoing(upload: Upload): AsyncGenerator<Uint8Array> {
      try {
        for await (const piece of upload.open()) if (piece.length > 0) yield piece;
      } catch (error) {
        // A local file's failure is not the connection's.
        ending.abort(error);
        throw error;
      }
    }
    async function* incoming(response: Response): AsyncGenerator<Uint8Array> {
      try {
        if (response.body) yield* response.body;
      } catch (error) {
        throw failure(error);
      }
    }

    try {
      const response = await fetch(this.#address(call), {
        method: call.method,
        headers: this.#headers(call),
        body: call.upload ? outgoing(call.upload) : JSON.stringify(call.json, finite),
        duplex: "half",
        // Both are needed, or fetch keeps a copy of the whole body to send after a redirect.
        redirect: "error",
        window: null,
        signal: ending.signal,
      }).catch((error) => Promise.reject(failure(error)));
      if (!response.ok) throw this.#refusal(what, response, await text(incoming(response), 1 << 16));
      return await read(incoming(response));
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener("abort", abort);
      abort();
    }
  }

  #address({ path, query = {} }: Call): string {
    const pairs = Object.entries(query).flatMap(([name, value]) =>
      value === undefined ? [] : [`${name}=${encodeURIComponent(value)}`],
    );
    return this.url + path + (pairs.length > 0 ? `?${pairs.join("&")}` : "");
  }

  #headers({ json, upload, idempotencyKey }: Call): Record<string, string> {
    return {
      authorization: `Bearer ${this.#token}`,
      ...(json !== undefined && { "content-type": "application/json" }),
      ...(upload && { "content-type": upload.type, "content-length": String(upload.bytes) }),
      ...(idempotencyKey !== undefined && { "idempotency-key": idempotencyKey }),
    };
  }

  #refusal(what: string, response: Response, body: string): ApiError {
    const error = objectIn(body)?.error as Record<string, unknown> | null | undefined;
    const field = (name: string) => (typeof error?.[name] === "string" ? this.#hide(error[name]) : undefined);
    return apiError({
      status: response.status,
      code: (field("code") as ApiError["code"] | undefined) ?? `http_${response.status}`,
      message: field("message") ?? `${what}: HTTP ${response.status}`,
      hint: field("hint"),
      errno: field("errno"),
      retryAfterMs: retryAfterMs(response.headers.get("retry-after")),
    });
  }

  #hide(message: string): string {
    return message.replaceAll(this.#token, "[token]");
  }
}
