import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { operations } from "./openapi.js";
import { scratch } from "./scratch.js";
import {
  breakOff,
  ENDED,
  envelope,
  hangUp,
  JOB,
  json,
  lines,
  logs,
  NETWORK,
  PUBLIC_KEY,
  refuse,
  SANDBOX,
  STATEMENT,
  type Step,
  serve,
} from "./server.js";

const done: Step = (response) => response.writeHead(204).end();

function bytes(content: string | Uint8Array): Step {
  return (response) => response.end(content);
}

test("every operation of the document has a method, which sends its options", async (t) => {
  const { client, sandbox, job, play } = await serve(t);
  const { files } = sandbox;
  const folder = scratch(t);
  const path = `a b+c&d=#%2F?'"é`;
  const options = { cwd: "sub", env: { snake_case: "é" }, user: "u" };
  const [user, terminal] = ["u", { rows: 2, columns: 3 }];
  const one = json(SANDBOX);
  const since = "2030-01-01T02:00:00+02:00";
  const calls: [call: () => Promise<unknown>, answer: Step | Step[], sent: object][] = [
    [
      () => client.create({ class: "big", warmOnly: true, lifetimeSeconds: 5, onExpiry: "stop" }),
      one,
      { class: "big", warm_only: true, lifetime_seconds: 5, on_expiry: "stop" },
    ],
    [() => client.list(), json({ sandboxes: [SANDBOX] }), {}],
    [() => sandbox.refresh(), one, {}],
    [() => sandbox.stop(), one, {}],
    [() => sandbox.resume({ lifetimeSeconds: 6 }), one, { lifetime_seconds: 6 }],
    [() => sandbox.extend({ lifetimeSeconds: 7 }), one, { lifetime_seconds: 7 }],
    [() => sandbox.preview(80, { expiresSeconds: 8 }), json({}), { port: 80, expires_seconds: 8 }],
    [
      () => sandbox.exec(["a"], { ...options, stdin: "é" }),
      logs(ENDED, Buffer.of()),
      { argv: ["a"], ...options, stdin: "w6k=", timeout_seconds: 300 },
    ],
    [
      () => sandbox.start(["a"], { timeoutSeconds: 9, openStdin: true, terminal }),
      json(JOB),
      { argv: ["a"], timeout_seconds: 9, open_stdin: true, terminal },
    ],
    [() => sandbox.jobs(), json({ jobs: [JOB] }), {}],
    [() => job.output(), [json(ENDED), logs(ENDED, Buffer.of())], { wait_seconds: "25" }],
    [
      () => job.logs({ follow: false, from: { stdout: 1, stderr: 2 } }).next(),
      lines([JOB, Buffer.of(0), Buffer.of(0, 0)]),
      { stdout_from: "1", stderr_from: "2", seconds: "0" },
    ],
    [() => job.write("a", { offset: 4, close: true }), json(JOB), { offset: "4", close: "true" }],
    [() => job.resize(terminal), json(JOB), terminal],
    [() => sandbox.audit(), json({ verdict: "pass" }), {}],
    [() => sandbox.network({ since }), json(NETWORK), { since }],
    [() => sandbox.receipt(), json(envelope()), {}],
    [() => client.publicKey(), json(PUBLIC_KEY), {}],
    [() => job.kill("TERM"), json(JOB), { signal: "TERM" }],
    [() => files.write(path, "", { mode: 0o755, user }), done, { path, user, mode: "493" }],
    [() => files.read(path, { user }), bytes(""), { path, user }],
    [() => files.list(), json({ entries: [] }), { path: "." }],
    [() => files.uploadFolder(folder, path, { user }), done, { path, user }],
    [() => files.downloadFolder(path, folder), bytes(Buffer.alloc(1024)), { path }],
    [() => sandbox.delete({ wait: false }), json({ ...SANDBOX, state: "deleting" }), { wait: "false" }],
  ];
  const routes = [];
  for (const [call, answer, sent] of calls) {
    const seen = play(...[answer].flat());
    await call();
    const { route, query, headers, body } = seen[0] ?? assert.fail();
    delete query.reader;
    assert.deepEqual(headers["content-type"] === "application/json" ? JSON.parse(String(body)) : query, sent, route);
    routes.push(...seen.map((it) => it.route));
  }
  assert.deepEqual(routes.sort(), [...operations.keys()].sort());
  assert.deepEqual([sandbox.info.state, sandbox.info.instanceId], ["deleting", SANDBOX.instance_id]);
});

test("a manager from before classes is sent none, and its sandboxes are of the default one", async (t) => {
  const { client, sandbox, play } = await serve(t);
  const classless = json({ ...SANDBOX, class: undefined });
  const seen = play(classless, classless);
  const made = await client.create();
  assert.deepEqual([sandbox.info.class, made.info.class, String(seen[0]?.body)], ["big", "default", "{}"]);
  assert.equal((await made.refresh()).class, "default");
});

test("what a sandbox reached takes only its id, and one request", async (t) => {
  const { client, play } = await serve(t);
  const seen = play(json(NETWORK), json(NETWORK));
  assert.deepEqual(await client.network(SANDBOX.id), {
    ...NETWORK,
    destinations: [
      {
        name: "files.example.com",
        port: null,
        outcome: "lookup_blocked",
        count: 3,
        bytesSent: 1,
        bytesReceived: 2,
        firstAt: "2030-01-01T00:00:00Z",
        lastAt: "2030-01-01T00:00:09Z",
      },
    ],
  });
  await client.network(SANDBOX.id, { since: new Date(0) });
  assert.deepEqual(
    seen.map((it) => it.query),
    [{}, { since: "1970-01-01T00:00:00.000Z" }],
  );
});

test("a receipt takes only an id, and gives its contents beside the envelope as it came", async (t) => {
  const { client, play } = await serve(t);
  play(json(envelope()), json(PUBLIC_KEY));
  const receipt = await client.receipt(SANDBOX.id);
  const { verdict, deletedAt, signer, host, findings, network } = receipt;
  assert.equal(JSON.stringify(receipt.envelope), JSON.stringify(envelope()));
  assert.deepEqual([verdict, deletedAt, signer.collector], ["unknown", "2030-01-01T00:00:09Z", "Zoë's laptop"]);
  assert.deepEqual([host?.blastRadius?.hostRoot, findings[0]?.endedAt], [["agent"], null]);
  assert.deepEqual([network?.destinations[0]?.name, network?.destinations[0]?.bytesSent], ["not_a.name", 1]);
  assert.deepEqual(await client.publicKey(), { keyId: "an id", pem: "a PEM" });
});

test("an envelope that holds no receipt is refused", async (t) => {
  const { sandbox, play } = await serve(t);
  const changed = ["receipt:v1", "content", "signer", "verdict"].map((it) => STATEMENT.replace(it, "other"));
  for (const answer of [{}, ...["no JSON", "null", ...changed].map((it) => envelope(it))]) {
    play(json(answer));
    await assert.rejects(sandbox.receipt(), { name: "ProtocolError", message: /holds no receipt/ });
  }
});

test("a failed command is a result, with its bytes as they were", async (t) => {
  const { sandbox, play } = await serve(t);
  const [stdout, stderr] = [Buffer.from("\ufeffé"), Buffer.of(0xff, 0)];
  play(logs({ ...ENDED, exit_code: 3 }, stdout, stderr));
  const output = await sandbox.exec(["a"]);
  assert.deepEqual([output.exitCode, output.stdout, output.raw], [3, "\ufeffé", { stdout, stderr }]);
  play(json({ job: { ...ENDED, stdout_bytes: 5 }, stdout: "", stderr: "" }));
  await assert.rejects(sandbox.exec(["a"]), { name: "ProtocolError", message: "0 bytes of stdout came, not 5" });
});

test("logs lose, repeat and split nothing, wherever the manager goes away", async (t) => {
  const { job, play } = await serve(t);
  const [stdout, stderr] = [Buffer.from("aé日😀\n"), Buffer.from("😀😀é!")];
  const growing = [...stdout.keys()].map((at) => lines([JOB, stdout.subarray(0, at), stderr.subarray(0, at)]));
  growing.splice(5, 0, hangUp, refuse(503, "unavailable"));
  growing.splice(10, 0, breakOff('{"job":'));
  play(...growing, lines([ENDED, stdout, stderr]));
  const texts = { stdout: [] as string[], stderr: [] as string[] };
  for await (const { stream, text } of job.logs()) texts[stream].push(text);
  assert.deepEqual(texts, { stdout: [..."aé日😀\n"], stderr: [..."😀😀é!"] });
  assert.equal(job.info.state, "exited");
});

test("logs go on from a chunk's offsets, and end with bytes that are no character", async (t) => {
  const { job, play } = await serve(t);
  const stdout = Buffer.from("a日日").subarray(0, -1);
  play(lines([JOB, stdout.subarray(0, 3)]), lines([ENDED, stdout]));
  const first = (await job.logs({ follow: false }).next()).value ?? assert.fail();
  const rest = (await job.logs({ from: first.offsets }).next()).value ?? assert.fail();
  assert.deepEqual([first.text, Buffer.concat([first.raw, rest.raw])], ["a", stdout]);
});

test("a line is given before its stream ends, and leaving the loop closes the stream", async (t) => {
  const { job, play } = await serve(t);
  const batch = { job: JOB, stdout: "YQ==", stderr: "", stdout_next: 9, stderr_next: 0, gap: true, last: false };
  const closed = new Promise((resolve) => play((it) => it.on("close", resolve).write(`${JSON.stringify(batch)}\n`)));
  for await (const { text, gap, offsets } of job.logs()) {
    assert.deepEqual([text, gap, offsets.stdout], ["a", true, 9]);
    break;
  }
  await closed;
});

test("large input follows its command, and no input is sent at a guessed offset", async (t) => {
  const { sandbox, play } = await serve(t);
  const stdin = randomBytes(2 ** 20 + 1);
  const seen = play(json(JOB), hangUp, json(JOB), json(JOB), refuse(502, "failed"));
  const job = await sandbox.start(["cat"], { stdin, openStdin: true });
  const writes = await Promise.allSettled(["ab", "c", "d"].map((it) => job.write(it)));
  assert.deepEqual(
    seen.slice(1).map(({ query, body }) => [Number(query.offset), body.length]),
    [
      [0, stdin.length],
      [0, stdin.length],
      [stdin.length, 2],
      [stdin.length + 2, 1],
    ],
  );
  assert.deepEqual(
    writes.map((it) => it.status === "rejected" && it.reason.name),
    [false, "ApiError", "UsageError"],
  );
});

test("an upload starts again from its first byte", async (t) => {
  const { sandbox, play } = await serve(t);
  const [local, content] = [join(scratch(t), "file"), randomBytes(1_000_003)];
  fs.writeFileSync(local, content, { mode: 0o700 });
  const seen = play(hangUp, done);
  await sandbox.files.upload(local, "file");
  for (const { body, query } of seen) assert(body.equals(content) && query.mode === "448");
});

test("a local file's failure is not retried as the connection's", async (t) => {
  const { sandbox, play } = await serve(t);
  const local = join(scratch(t), "file");
  fs.writeFileSync(local, "one");
  play((response) => {
    fs.rmSync(local);
    response.destroy();
  });
  await assert.rejects(sandbox.files.upload(local, "file"), { code: "ENOENT" });
});

test("a download that breaks off is made again, or leaves the old file", async (t) => {
  const folder = scratch(t);
  const local = join(folder, "file");
  const { sandbox, play } = await serve(t);
  play(breakOff("the first half"), bytes("whole"), breakOff("half"), refuse(404, "not_found"));
  await sandbox.files.download("file", local);
  await assert.rejects(sandbox.files.download("file", local), { name: "NotFoundError" });
  assert.deepEqual([fs.readdirSync(folder), fs.readFileSync(local, "utf8")], [["file"], "whole"]);
});

test("bad arguments are refused before any request", async (t) => {
  const { client, sandbox } = await serve(t);
  const calls: [() => Promise<unknown>, RegExp][] = [
    [() => client.get(".."), /".." is not an id/],
    [() => client.get(undefined as never), /undefined is not an id/],
    [() => client.network(".."), /".." is not an id/],
    [() => client.receipt(".."), /".." is not an id/],
    [() => sandbox.network({ since: new Date("soon") }), /since is not a valid date/],
    [() => sandbox.job("x/kill"), /is not an id/],
    [() => sandbox.exec("ls -l" as never), /a command is an array/],
    [() => sandbox.start(["a"], { timeoutSeconds: Number.NaN }), /cannot be NaN/],
    [() => client.create({ idempotencyKey: "a\nb" }), /idempotency key/],
    [() => sandbox.files.write("a", {} as never), /string or a Uint8Array/],
    [() => sandbox.files.upload(scratch(t), "a"), /needs uploadFolder/],
  ];
  for (const [call, message] of calls) await assert.rejects(call, { name: "UsageError", message });
});
