import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { type TestContext, test } from "node:test";
import { inspect } from "node:util";
import * as sdk from "../src/index.js";
import {
  breakOff,
  ENDED,
  hangUp,
  JOB,
  json,
  logs,
  refuse,
  SANDBOX,
  type Seen,
  type Step,
  serve,
  TOKEN,
} from "./server.js";

const AN_HOUR = { "retry-after": "3600" };

function keys(seen: Seen[]): Set<unknown> {
  return new Set(seen.map((request) => request.headers["idempotency-key"]));
}

/** Never answers, and lets the request's time run out. */
function silence(t: TestContext): Step {
  const timers = t.mock.method(globalThis, "setTimeout");
  return () => timers.mock.calls.findLast((call) => call.arguments[1] === 240_000)?.arguments[0]?.();
}

test("a call keeps one key through its retries, and the next call has another", async (t) => {
  const { client, play } = await serve(t);
  const proxy: Step = (response) => response.writeHead(502).end("<h1>Bad Gateway</h1>");
  const seen = play(hangUp, proxy, refuse(429, "rate_limited"), breakOff("{"), json(SANDBOX), json(SANDBOX));
  const { signal } = new AbortController();
  await client.create({ signal });
  assert.deepEqual([seen.length, keys(seen).size, getEventListeners(signal, "abort")], [5, 1, []]);
  await client.create();
  assert.equal(keys(seen).size, 2);
});

test("a call that gives up tells its key, which the caller can use again", async (t) => {
  const { sandbox, play } = await serve(t, { retryForMs: 0 });
  const seen = play(hangUp, json(JOB));
  const error = await sandbox.start(["a"]).catch((error) => error);
  assert(error instanceof sdk.ConnectionError);
  await sandbox.start(["a"], { idempotencyKey: error.idempotencyKey });
  assert.deepEqual(keys(seen), new Set([error.idempotencyKey]));
});

test("a refusal has its own class, and is not tried again", async (t) => {
  const { client, play } = await serve(t);
  for (const [status, code, kind] of [
    [400, "invalid_request", sdk.ApiError],
    [401, "unauthorized", sdk.AuthenticationError],
    [403, "quota_exceeded", sdk.QuotaError],
    [404, "not_found", sdk.NotFoundError],
    [409, "conflict", sdk.ConflictError],
    [409, "no_capacity", sdk.NoCapacityError],
    [413, "too_large", sdk.TooLargeError],
    [502, "failed", sdk.ApiError],
  ] as const) {
    play(refuse(status, code));
    await assert.rejects(client.create(), { name: kind.name, status, code, message: "it cannot be (do this)" });
  }

  play((response) => response.writeHead(404).end("null"));
  await assert.rejects(client.list(), { name: "ApiError", code: "http_404" });
  play((response) => response.end("<html>"));
  await assert.rejects(client.list(), { name: "ProtocolError", message: /not JSON/ });
});

test("an upload's refusal is read like any other", async (t) => {
  const { sandbox, play } = await serve(t);
  play(refuse(401, "unauthorized"));
  await assert.rejects(sandbox.files.write("a", "b"), sdk.AuthenticationError);
});

test("no retry comes before Retry-After, and a longer one than the call may take is the caller's", async (t) => {
  const { client, play } = await serve(t);
  play(refuse(429, "rate_limited", { "retry-after": "1" }), json({ sandboxes: [] }));
  const begun = performance.now();
  await client.list();
  assert(performance.now() - begun >= 1000);
  play(refuse(429, "rate_limited", AN_HOUR));
  await assert.rejects(client.list(), { name: "RateLimitError", retryAfterMs: 3_600_000 });
  play(refuse(503, "unavailable", { "retry-after": "Tue, 01 Jan 2999 00:00:00 GMT" }));
  await assert.rejects(client.list(), { code: "unavailable" });
});

test("a long attempt does not use up the retries", async (t) => {
  const { sandbox, play } = await serve(t);
  const anHourLater: Step = (response) => {
    t.mock.method(performance, "now", () => 3_600_000);
    response.destroy();
  };
  play(refuse(429, "rate_limited"), anHourLater, logs(ENDED, Buffer.from("done")));
  assert.equal((await sandbox.exec(["a"])).stdout, "done");
});

test("a command that outlasts a request is followed as the job that it is", async (t) => {
  const { sandbox, play } = await serve(t, { retryForMs: 0 });
  const seen = play(silence(t), json(JOB), json(JOB), json(ENDED), logs(ENDED, Buffer.from("at last")));
  assert.equal((await sandbox.exec(["a"])).stdout, "at last");
  const [exec, start] = seen;
  assert.deepEqual(
    [start?.route, start?.body, keys(seen.slice(0, 2)).size],
    ["POST /v1/sandboxes/{id}/jobs", exec?.body, 1],
  );
});

test("a slow boot is waited for, and a silent server is not", async (t) => {
  const { client, play } = await serve(t);
  const silent = silence(t);
  const seen = play(silent, silent, silent, json(SANDBOX));
  await client.create();
  assert.equal(keys(seen).size, 1);
  play(silent, silent);
  await assert.rejects(client.list(), { name: "ConnectionError", message: /no answer in 240000 ms/ });
});

test("a signal that a program can catch is never sent twice", async (t) => {
  const { job, play } = await serve(t);
  play(refuse(429, "rate_limited"), hangUp);
  await assert.rejects(job.kill("TERM"), sdk.ConnectionError);
  play(hangUp, json(ENDED));
  assert.equal((await job.kill()).state, "exited");
});

test("an abort ends a request, a body and a pause, with its own reason", async (t) => {
  const { sandbox, play } = await serve(t, { retryForMs: Number.POSITIVE_INFINITY });
  const reason = new Error("enough");
  const isReason = (error: unknown) => error === reason;
  await assert.rejects(sandbox.refresh({ signal: AbortSignal.abort(reason) }), isReason);
  const steps: Step[] = [() => {}, (response) => response.write("half"), refuse(503, "unavailable", AN_HOUR)];
  for (const step of steps) {
    const controller = new AbortController();
    play((response, request) => {
      step(response, request);
      setTimeout(() => controller.abort(reason), 50);
    });
    await assert.rejects(sandbox.files.read("a", { signal: controller.signal }), isReason);
  }
});

test("a redirect is not followed", async (t) => {
  const { url, client, play } = await serve(t);
  for (const status of [301, 307]) {
    const seen = play((response) => response.writeHead(status, { location: `${url}/v1/sandboxes` }).end());
    await assert.rejects(client.list(), { name: "ProtocolError", message: /redirect/ });
    assert.equal(seen.length, 1);
  }
});

test("the token shows nowhere, even if the server sends it back", async (t) => {
  const { url, client, sandbox, job, play } = await serve(t, { retryForMs: 0 });
  const shown: unknown[] = [client, sandbox, job];
  const echoes: Step[] = [
    json({ error: { code: TOKEN, message: TOKEN, hint: TOKEN } }, 400),
    (response) => response.writeHead(500).end(TOKEN),
    (response) => response.end(TOKEN),
    (response) => response.socket?.end(`${TOKEN}\r\n\r\n`),
  ];
  for (const echo of echoes) {
    play(echo);
    shown.push(
      await client.list().then(
        () => assert.fail(),
        (error) => error,
      ),
    );
  }
  for (const options of [
    { url, token: `${TOKEN}\nx` },
    { url: `http://me:${TOKEN}@localhost`, token: "a" },
    { url: TOKEN },
  ]) {
    assert.throws(
      () => new sdk.Onehost(options),
      (error) => shown.push(error) > 0 && error instanceof sdk.UsageError,
    );
  }
  const text = inspect(shown, { depth: null, showHidden: true, getters: true }) + JSON.stringify(shown);
  assert(text.includes(SANDBOX.id) && !text.includes(TOKEN), text);
});

test("the URL and the token come from the environment, as a shell leaves them", async (t) => {
  const { url, play } = await serve(t);
  Object.assign(process.env, { ONEHOST_URL: `${url}/`, ONEHOST_TOKEN: "" });
  assert.throws(() => new sdk.Onehost(), /set ONEHOST_TOKEN/);
  assert.throws(() => new sdk.Onehost({ url: "localhost:8080" }), /must start with http/);
  process.env.ONEHOST_TOKEN = `${TOKEN}\r\n`;
  play(json({ sandboxes: [SANDBOX] }));
  assert.equal((await new sdk.Onehost().list())[0]?.id, SANDBOX.id);
});
