import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes, verify } from "node:crypto";
import * as fs from "node:fs";
import type * as sdk from "../../src/index.js";
import { ask } from "./operator.js";
import { servesAPage } from "./preview.js";
import { isHiddenFromAStranger } from "./stranger.js";

const NAMES = ["two words.txt", `it's "quoted".txt`, "crème brûlée", "$(id) & 100%+#?"];
const LARGE_BYTES = 100 * 2 ** 20 + 1;

async function step<T>(name: string, body: () => Promise<T>): Promise<T> {
  const begun = performance.now();
  const result = await body();
  console.error(`${name}: ${Math.round((performance.now() - begun) / 1000)} s`);
  return result;
}

/** Returns what to check once the sandbox is deleted. */
export async function work(packed: typeof sdk, sandbox: sdk.Sandbox): Promise<() => Promise<void>> {
  await step("classes", () => knowsItsClass(packed, sandbox));
  await step("a receipt", async () => assert.equal((await sandbox.receipt()).verdict, "pass"));
  await step("a Node script", () => runsNode(sandbox));
  const job = await step("a job across a restart", () => followsAJob(sandbox));
  await step("files in", () => sendsFiles(sandbox));
  await step("stop and resume", async () => {
    assert.equal((await sandbox.stop()).state, "stopped");
    await assert.rejects(sandbox.exec(["true"]), packed.ConflictError);
    assert.equal((await sandbox.resume()).state, "running");
  });
  await step("files out", () => findsItsFiles(packed, sandbox));
  await step("the command line", () => ask("cli", sandbox.id));
  await step("schemathesis", () => ask("schemathesis", sandbox.id, job.id));
  await step("another owner", () => isHiddenFromAStranger(packed, sandbox, job));
  const isDead = await step("a preview", () => servesAPage(sandbox));
  await step("the audit", () => ask("audit"));
  return async () => {
    await step("the dead URL", isDead);
    const onehost = new packed.Onehost();
    assert.deepEqual([(await onehost.get(sandbox.id)).info.state, await onehost.list()], ["deleted", []]);
    await assert.rejects(onehost.network(sandbox.id, { since: new Date() }), {
      name: "ConflictError",
      message: /has no egress proxy/,
    });
    await step("the last receipt", () => hasASignedReceipt(onehost, sandbox));
  };
}

async function hasASignedReceipt(onehost: sdk.Onehost, { id, info }: sdk.Sandbox): Promise<void> {
  const [receipt, { keyId, pem }] = [await onehost.receipt(id), await onehost.publicKey()];
  assert.deepEqual([receipt.sandbox, receipt.instanceId, receipt.signer.publicKey], [id, info.instanceId, pem]);
  assert(receipt.oneOwner && receipt.deletedAt && receipt.host?.audits, JSON.stringify(receipt));
  const { payloadType, payload, signatures } = receipt.envelope;
  const statement = Buffer.from(payload, "base64");
  const head = Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${statement.length} `);
  const { sig } = signatures.find((it) => it.keyid === keyId) ?? assert.fail("the fleet's key has not signed it");
  assert(verify("sha256", Buffer.concat([head, statement]), pem, Buffer.from(sig, "base64")));
}

async function knowsItsClass(packed: typeof sdk, sandbox: sdk.Sandbox): Promise<void> {
  assert.equal(sandbox.info.class, "default");
  await assert.rejects(new packed.Onehost().create({ class: "absent" }), {
    code: "invalid_request",
    message: /its classes are default/,
  });
}

/** The README's example has run a Python script. */
async function runsNode(sandbox: sdk.Sandbox): Promise<void> {
  const script = `console.log(process.cwd(), process.env.WHO, process.argv[2]);
    process.stderr.write(Buffer.of(255, 0));
    process.exitCode = 3;`;
  await sandbox.files.write("app/main.js", script);
  const ran = await sandbox.exec(["node", "main.js", "$HOME *"], { cwd: "app", env: { WHO: "Zoë" } });
  assert.deepEqual([ran.stdout, [...ran.raw.stderr], ran.exitCode], ["/workspace/app Zoë $HOME *\n", [255, 0], 3]);
}

async function followsAJob(sandbox: sdk.Sandbox): Promise<sdk.Job> {
  // Each pause falls inside an é, and it counts on until the new manager has delivered a file.
  const script = String.raw`n=0
    until [ -e go ]; do printf '%s \303' $n; sleep 1; printf '\251\n'; n=$((n + 1)); done
    echo $n >&2; exit 7`;
  const job = await sandbox.start(["sh", "-c", script]);
  const texts = { stdout: "", stderr: "" };
  let restarted: Promise<void> | undefined;
  for await (const { stream, text } of job.logs()) {
    texts[stream] += text;
    restarted ??= ask("restart").then(() => sandbox.files.write("go", ""));
  }
  await restarted;
  const lines = Array.from({ length: Number(texts.stderr) }, (_, n) => `${n} é\n`);
  assert.deepEqual([texts.stdout, lines.length > 0, job.info.exitCode], [lines.join(""), true, 7]);
  return job;
}

async function sendsFiles({ files }: sdk.Sandbox): Promise<void> {
  fs.writeFileSync("large", randomBytes(LARGE_BYTES));
  await files.upload("large", `${NAMES[1]} é.bin`);
  fs.mkdirSync("project/an empty folder", { recursive: true });
  for (const name of NAMES) fs.writeFileSync(`project/${name}`, name, { mode: 0o755 });
  fs.symlinkSync("crème brûlée", "project/link");
  await files.uploadFolder("project", "mon projet");
}

async function findsItsFiles(packed: typeof sdk, { files }: sdk.Sandbox): Promise<void> {
  await files.download(`${NAMES[1]} é.bin`, "large.back");
  execFileSync("cmp", ["large", "large.back"]);
  assert.deepEqual(await files.downloadFolder("mon projet", "project.back"), { skipped: [] });
  execFileSync("diff", ["--recursive", "--no-dereference", "project", "project.back"]);
  const listed = (await files.list("mon projet")).filter((entry) => entry.kind === "file" && entry.mode & 0o100);
  assert.deepEqual(listed.map((entry) => entry.name).sort(), NAMES.toSorted());
  assert.equal(await files.readText(`mon projet/${NAMES[3]}`), NAMES[3]);
  await assert.rejects(files.read("never written"), packed.NotFoundError);
}
