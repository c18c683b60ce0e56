import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { packFolder } from "../src/pack.js";
import { END, encodeHeader, type Header, padding } from "../src/tar.js";
import { unpack } from "../src/unpack.js";
import { scratch } from "./scratch.js";

type Item = Partial<Header> & { name: string; text?: string };

function archive(...items: Item[]): Buffer {
  const blocks = items.flatMap(({ text = "", ...item }) => [
    encodeHeader({ kind: "file", mode: 0o644, bytes: text.length, modified: 1, target: "", ...item }),
    Buffer.from(text),
    padding(text.length),
  ]);
  return Buffer.concat([...blocks, END]);
}

/** In pieces that line up with nothing. */
async function* arriving(bytes: Buffer): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += 333) yield bytes.subarray(at, at + 333);
}

function tree(root: string): Record<string, string> {
  const found: Record<string, string> = {};
  for (const name of fs.readdirSync(root)) {
    const path = join(root, name);
    const stats = fs.lstatSync(path);
    if (stats.isDirectory()) {
      found[name] = "folder";
      for (const [child, what] of Object.entries(tree(path))) found[`${name}/${child}`] = what;
    } else if (stats.isSymbolicLink()) {
      found[name] = `-> ${fs.readlinkSync(path)}`;
    } else {
      found[name] = `${stats.mode & 0o100 ? "*" : ""}${fs.readFileSync(path, "latin1")}`;
    }
  }
  return found;
}

function project(t: TestContext, longest: number): string {
  const root = scratch(t);
  const deep = join("d".repeat(70), "e".repeat(70));
  fs.mkdirSync(join(root, deep, "empty"), { recursive: true });
  fs.writeFileSync(join(root, deep, "block"), Buffer.alloc(512, 0));
  fs.writeFileSync(join(root, `it's "é" \\ 日本\n-x`), Buffer.from([0, 255, 13, 10]));
  fs.writeFileSync(join(root, "\ufeffmarked"), "");
  fs.writeFileSync(join(root, "run"), "#!/bin/sh", { mode: 0o755 });
  // Across the length at which a pax record gains a digit.
  for (let length = 85; length < 93; length++) fs.writeFileSync(join(root, `é${"n".repeat(length)}`), "x");
  fs.symlinkSync("t".repeat(longest), join(root, "dangling"));
  fs.symlinkSync("../../run", join(root, deep, "up"));
  return root;
}

/** A destination, with a neighbour that must stay as it is. */
function beside(t: TestContext): { into: string; outside: string } {
  const root = scratch(t);
  const [into, outside] = [join(root, "into"), join(root, "outside")];
  fs.mkdirSync(into);
  fs.mkdirSync(outside);
  fs.writeFileSync(join(outside, "secret"), "mine");
  return { into, outside };
}

test("GNU tar reads what the client packs", async (t) => {
  const [from, into] = [project(t, 200), scratch(t)];
  const expected = tree(from);
  execFileSync("mkfifo", [join(from, "pipe")]);
  const upload = await packFolder(from);
  const input = await buffer(upload.open());
  execFileSync("tar", ["-xC", into], { input });
  assert.deepEqual([tree(into), upload.bytes, upload.skipped], [expected, input.length, ["pipe"]]);
});

for (const format of ["pax", "gnu", "ustar"]) {
  test(`the client unpacks GNU tar's ${format} format`, async (t) => {
    const [from, into] = [project(t, format === "ustar" ? 100 : 200), scratch(t)];
    fs.linkSync(join(from, "run"), join(from, "again"));
    fs.utimesSync(join(from, "\ufeffmarked"), 86400, 86400);
    assert.deepEqual(await unpack(arriving(execFileSync("tar", ["-cC", from, `--format=${format}`, "."])), into), []);
    assert.deepEqual(tree(into), tree(from));
    assert.equal(fs.statSync(join(into, "again")).nlink, 1);
    assert.equal(fs.statSync(join(into, "\ufeffmarked")).mtimeMs, 86400_000);
  });
}

test("a file that changes size is never sent whole", async (t) => {
  for (const after of ["", "longer"]) {
    const from = scratch(t);
    fs.writeFileSync(join(from, "log"), "one");
    const upload = await packFolder(from);
    fs.writeFileSync(join(from, "log"), after);
    await assert.rejects(buffer(upload.open()), /log changed while it was being sent/);
  }
});

test("no name leads out of the destination", async (t) => {
  const { into, outside } = beside(t);
  for (const name of [
    "../outside/new",
    "a/../../outside/new",
    join(outside, "new"),
    `${"./".repeat(60)}../outside/new`,
  ]) {
    for (const kind of ["file", "folder", "link"] as const) {
      await assert.rejects(unpack(arriving(archive({ name, kind, target: "x" })), into), /outside the destination/);
    }
  }
  await assert.rejects(unpack(arriving(archive({ name: ".", kind: "link", target: "x" })), into), /itself/);
  assert.deepEqual([tree(into), tree(outside)], [{}, { secret: "mine" }]);
});

test("nothing is written through a link, old or new", async (t) => {
  const { into, outside } = beside(t);
  fs.symlinkSync(outside, join(into, "door"));
  fs.symlinkSync(join(outside, "secret"), join(into, "soft"));
  fs.linkSync(join(outside, "secret"), join(into, "hard"));
  const ways: Item[][] = [
    [{ name: "door/secret", text: "theirs" }],
    [{ name: "door/new", kind: "folder" }],
    [{ name: "own", kind: "link", target: "door" }, { name: "own/new" }],
  ];
  for (const items of ways) await assert.rejects(unpack(arriving(archive(...items)), into), /which is a link/);
  await unpack(arriving(archive({ name: "soft", text: "a" }, { name: "hard", text: "b" })), into);
  assert.deepEqual([tree(outside), tree(into).soft, tree(into).hard], [{ secret: "mine" }, "a", "b"]);
});

test("devices, setuid and links to elsewhere are left out", async (t) => {
  const { into } = beside(t);
  fs.writeFileSync(join(into, "old"), "not from the archive");
  const left: Item[] = [
    { name: "pipe", kind: "other" },
    { name: "absolute", kind: "link", target: "/outside" },
    { name: "sub/climbs", kind: "link", target: "../../outside" },
    { name: "roundabout", kind: "link", target: "here/../outside" },
    { name: "hard", kind: "hardlink", target: "old" },
    { name: "swapped", kind: "hardlink", target: "here" },
  ];
  const kept: Item[] = [
    { name: "here" },
    { name: "here", kind: "link", target: "." },
    { name: "sub", kind: "folder", mode: 0o7500 },
    { name: "su", mode: 0o6700 },
  ];
  const skipped = await unpack(arriving(archive(...kept, ...left)), into);
  assert.deepEqual(
    skipped,
    left.map((item) => item.name),
  );
  assert.deepEqual(Object.keys(tree(into)).sort(), ["here", "old", "su", "sub"]);
  assert.deepEqual(
    ["su", "sub"].map((name) => fs.statSync(join(into, name)).mode & 0o7777),
    [0o700, 0o700],
  );
  const outward = archive({ name: "hard", kind: "hardlink", target: "../outside/secret" });
  await assert.rejects(unpack(arriving(outward), into), /outside the destination/);
});

test("a damaged archive is an error, and leaves no half of a file", async (t) => {
  const into = scratch(t);
  fs.writeFileSync(join(into, "a"), "before");
  const good = archive({ name: "a", text: "x".repeat(600) });
  const pax = archive({ name: "é" });
  const edited = (bytes: Buffer, at: number, text: string) => Buffer.from(bytes).fill(text, at, at + text.length);
  const cases: [Buffer, RegExp][] = [
    [good.subarray(0, 900), /cut short/],
    [Buffer.alloc(0), /cut short/],
    [edited(good, 0, "b"), /damaged header/],
    [edited(pax, 512, "00"), /damaged extended header/],
    [edited(pax, 520, "AA").fill(0xff, 520, 521), /not UTF-8/],
    [archive({ name: "n".repeat(1 << 20) }), /extended header of \d+ bytes/],
  ];
  for (const [bytes, message] of cases) {
    await assert.rejects(unpack(arriving(bytes), into), { name: "ArchiveError", message });
  }
  assert.deepEqual(tree(into), { a: "before" });
  await assert.rejects(unpack(arriving(good.subarray(0, -END.length)), into), /cut short/);
});
