import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { type Browser, chromium } from "playwright-core";
import type * as sdk from "../../src/index.js";

/** It only keeps a broken test from hanging. */
const TIMEOUT_MS = 300_000;

/** Previews' names lead to loopback, and every other name or address to nothing. */
function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: ["--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic"],
    timeout: TIMEOUT_MS,
  });
}

/** Leaves the page open, and returns what to check once the sandbox is deleted. */
export async function servesAPage(sandbox: sdk.Sandbox): Promise<() => Promise<void>> {
  await sandbox.files.upload(fileURLToPath(new URL("site.js", import.meta.url)), "site.mjs");
  const site = await sandbox.start(["node", "site.mjs"]);
  assert.match((await site.logs().next()).value?.text ?? "", /^listening/);
  const url = new URL((await sandbox.preview(18300)).url);
  assert.equal(url.hostname, `18300-${sandbox.id}.localhost`);

  const browser = await launch();
  const newPage = async () => {
    // As a proxy in front of the previews might add it.
    const page = await browser.newPage({ extraHTTPHeaders: { authorization: `Bearer ${process.env.ONEHOST_TOKEN}` } });
    page.setDefaultTimeout(TIMEOUT_MS);
    return page;
  };
  await assert.rejects((await newPage()).goto(`${process.env.ONEHOST_URL}/healthz`), /ERR_NAME_NOT_RESOLVED/);
  assert.equal((await (await newPage()).goto(url.origin))?.status(), 403);
  const page = await newPage();
  await page.goto(url.href);
  assert.equal(await page.textContent(".answered"), "hello from /workspace");

  let seen = "";
  for await (const { stream, text } of site.logs({ follow: false })) if (stream === "stdout") seen += text;
  const paths = seen.split("\n").flatMap((line) => (line ? [JSON.parse(line).url] : []));
  assert.deepEqual([...new Set(paths)], ["/", "/app.js", "/socket"]);
  const cookies = (await page.context().cookies()).filter((cookie) => cookie.name !== "own");
  assert(cookies.length > 0 && seen.includes("own=kept"), seen);
  const secrets = [process.env.ONEHOST_TOKEN ?? "", ...url.searchParams.values(), ...cookies.map((it) => it.value)];
  for (const secret of secrets) assert(!seen.includes(secret), seen);

  return async () => {
    await page.waitForSelector(".closed", { state: "attached" });
    assert.equal((await page.reload())?.status(), 410);
    assert.equal((await (await newPage()).goto(url.href))?.status(), 410);
    await browser.close();
  };
}
