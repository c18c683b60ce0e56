import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { examples, install, SDK } from "./install.js";
import { scratch } from "./scratch.js";

test("the package holds the client alone, and its types fit the README", (t) => {
  const folder = scratch(t);
  install(folder);
  const installed = join(folder, "node_modules/onehost");
  const list = (path: string) => readdirSync(path).sort();
  const built = list(join(SDK, "src")).flatMap((name) => [".d.ts", ".js"].map((end) => name.replace(".ts", end)));
  assert.deepEqual(list(join(folder, "node_modules")), [".package-lock.json", "onehost"]);
  assert.deepEqual(list(installed), ["LICENSE-APACHE", "LICENSE-MIT", "README.md", "dist", "package.json"]);
  assert.deepEqual(list(join(installed, "dist")), built);
  const manifest = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  assert.equal(manifest.version, /^version = "(.*)"/m.exec(readFileSync(join(SDK, "../Cargo.toml"), "utf8"))?.[1]);

  const mistake = "// @ts-expect-error\n(await sandbox.exec([])).exit_code;";
  writeFileSync(join(folder, "main.ts"), [...examples(), mistake].join("\n"));
  const types = ["--types", "node", "--typeRoots", join(SDK, "node_modules/@types")];
  const flags = ["--noEmit", "--strict", "--module", "nodenext", ...types];
  const tsc = spawnSync(join(SDK, "node_modules/.bin/tsc"), [...flags, "main.ts"], { cwd: folder, encoding: "utf8" });
  assert.deepEqual([tsc.stdout, tsc.status], ["", 0]);
});
