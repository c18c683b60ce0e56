/** A loopback server that plays a script, and fails the test on a request that the OpenAPI document does not have. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { type ClientOptions, Onehost } from "../src/index.js";
import type * as wire from "../src/wire.js";
import { operations } from "./openapi.js";

export const TOKEN = "a-token-that-must-not-show";

export const SANDBOX: wire.Sandbox = {
  id: `sb-${"a".repeat(20)}`,
  state: "running",
  class: "big",
  instance_id: "i-0123456789abcdef0",
  warm: true,
  created_at: "2030-01-01T00:00:00Z",
  expires_at: null,
  on_expiry: null,
  deleted_at: null,
  reason: null,
};

export const JOB: wire.Job = {
  id: `job-${"b".repeat(20)}`,
  argv: ["true"],
  state: "running",
  exit_code: null,
  started_at: "2030-01-01T00:00:00Z",
  ended_at: null,
  stdout_bytes: 0,
  stderr_bytes: 0,
  stdout_written: 0,
  stderr_written: 0,
  truncated: false,
};

export const ENDED: wire.Job = { ...JOB, state: "exited", exit_code: 0 };

export const NETWORK: wire.NetworkActivity = {
  id: SANDBOX.id,
  destinations: [
    {
      name: "files.example.com",
      port: null,
      outcome: "lookup_blocked",
      count: 3,
      bytes_sent: 1,
      bytes_received: 2,
      first_at: "2030-01-01T00:00:00Z",
      last_at: "2030-01-01T00:00:09Z",
    },
  ],
  unlisted: ["files.example.com"],
  gaps: ["some of its records have expired"],
};

/** The Python client's tests read it too. */
export const STATEMENT = readFileSync(new URL("../../test/statement.json", import.meta.url), "utf8");

export function envelope(statement = STATEMENT): wire.Receipt {
  return {
    payloadType: "application/vnd.in-toto+json",
    payload: Buffer.from(statement).toString("base64"),
    signatures: [{ keyid: "an id", sig: "c2ln" }],
  };
}

export const PUBLIC_KEY: wire.PublicKey = { key_id: "an id", pem: "a PEM" };

export interface Seen {
  route: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

export type Step = (response: ServerResponse, request: Seen) => unknown;

export function json(body: unknown, status = 200, headers = {}): Step {
  return (response) => response.writeHead(status, headers).end(JSON.stringify(body));
}

export function refuse(status: number, code: wire.ErrorCode, headers = {}): Step {
  return json({ error: { code, message: "it cannot be", hint: "do this" } } satisfies wire.ErrorBody, status, headers);
}

export const hangUp: Step = (response) => response.destroy();

export function breakOff(start: string | Uint8Array): Step {
  return (response) => response.writeHead(200, { "content-length": 1 << 20 }).write(start, () => response.destroy());
}

/** What the logs route gives, from all that a job has written. */
export function logs(job: wire.Job, stdout: Buffer, stderr: Buffer = Buffer.alloc(0)): Step {
  return (response, request) => {
    const output: wire.Output = {
      job: { ...job, stdout_bytes: stdout.length, stderr_bytes: stderr.length },
      stdout: stdout.toString("base64", Number(request.query.stdout_from ?? 0)),
      stderr: stderr.toString("base64", Number(request.query.stderr_from ?? 0)),
    };
    json(output)(response, request);
  };
}

/** What the stream route gives: a line for each of these states of a job, from all that it had written by then. */
export function lines(...states: [job: wire.Job, stdout: Buffer, stderr?: Buffer][]): Step {
  return (response, { query }) => {
    let [stdoutFrom, stderrFrom] = [Number(query.stdout_from), Number(query.stderr_from)];
    for (const [job, stdout, stderr = Buffer.of()] of states) {
      const batch: wire.Batch = {
        job: { ...job, stdout_written: stdout.length, stderr_written: stderr.length },
        stdout: stdout.toString("base64", stdoutFrom),
        stderr: stderr.toString("base64", stderrFrom),
        stdout_next: stdout.length,
        stderr_next: stderr.length,
        gap: false,
        last: job.state !== "running",
      };
      [stdoutFrom, stderrFrom] = [stdout.length, stderr.length];
      response.write(`${JSON.stringify(batch)}\n`);
    }
    response.end();
  };
}

function departures({ route, query, headers }: Seen): string[] {
  const operation = operations.get(route);
  if (!operation) return [`${route} is not in the document`];
  const names = (operation.parameters ?? []).map((parameter) => parameter.name.toLowerCase());
  const type = headers["content-type"];
  return [
    ...Object.keys(query).filter((name) => !names.includes(name)),
    ...(names.includes("idempotency-key") === "idempotency-key" in headers ? [] : ["idempotency-key"]),
    ...(type === undefined || operation.requestBody?.content[type] ? [] : [type]),
    ...(headers.authorization === `Bearer ${TOKEN}` ? [] : ["authorization"]),
  ].map((what) => `${route}: ${what}`);
}

export async function serve(t: TestContext, options: ClientOptions = {}) {
  const script: Step[] = [];
  const seen: Seen[] = [];
  const faults: string[] = [];
  const server = createServer(async (incoming, response) => {
    const { pathname, searchParams } = new URL(incoming.url ?? "", "http://localhost");
    const route = `${incoming.method} ${pathname.replace(SANDBOX.id, "{id}").replace(JOB.id, "{job}")}`;
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    const request = { route, query: Object.fromEntries(searchParams), headers: incoming.headers, body };
    seen.push(request);
    const step = script.shift();
    faults.push(...departures(request), ...(step ? [] : [`${route} was not expected`]));
    (step ?? refuse(500, "internal"))(response, request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
    assert.deepEqual([faults, script.length], [[], 0]);
  });
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = new Onehost({ url, token: TOKEN, ...options });

  /** The next requests get these answers. Returns the list that will hold those requests. */
  function play(...steps: Step[]): Seen[] {
    script.push(...steps);
    seen.length = 0;
    return seen;
  }
  play(json(SANDBOX), json(JOB));
  const sandbox = await client.get(SANDBOX.id);
  return { url, client, play, sandbox, job: await sandbox.job(JOB.id) };
}
