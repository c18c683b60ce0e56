import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = fileURLToPath(new URL("../..", import.meta.url));

/** Packs the client and installs it into an empty folder, with no registry. */
export function install(folder: string): void {
  const npm = (cwd: string, ...words: string[]) =>
    execFileSync("npm", [...words, "--offline", "--loglevel=error"], { cwd, encoding: "utf8" });
  const tarball = npm(SDK, "pack", "--pack-destination", folder).trim().split("\n").at(-1);
  writeFileSync(join(folder, "package.json"), '{"type": "module"}');
  npm(folder, "install", "--no-audit", "--no-fund", `./${tarball}`);
}

/** The README's blocks of JavaScript. */
export function examples(): string[] {
  const readme = readFileSync(join(SDK, "README.md"), "utf8");
  return [...readme.matchAll(/^```js\n(.*?)^```$/gms)].map((match) => match[1] ?? "");
}
