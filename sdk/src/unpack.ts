/** Writes what a sandbox sent, which is hostile, to the local disk. */

import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { lstat, mkdir, open, rename, rm, symlink, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ArchiveError, codeOf } from "./errors.js";
import { entries } from "./tar.js";

/** On Windows these separate folders, or name a drive, a stream or a device. */
const SPECIAL_ON_WINDOWS = /[\\:]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

function isPlain(part: string): boolean {
  return part !== ".." && !part.includes("\0") && !(process.platform === "win32" && SPECIAL_ON_WINDOWS.test(part));
}

function partsOf(name: string): string[] {
  return name.split("/").filter((part) => part !== "" && part !== ".");
}

function inside(name: string): string[] {
  const parts = partsOf(name);
  if (name.startsWith("/") || !parts.every(isPlain)) {
    throw new ArchiveError(`the archive names ${JSON.stringify(name)}, which is outside the destination`);
  }
  return parts;
}

/** Only a leading `..` means what it says: a later one may come after another link. */
function staysInside(target: string, depth: number): boolean {
  const parts = partsOf(target);
  let climbs = 0;
  while (parts[climbs] === "..") climbs++;
  return target !== "" && !target.startsWith("/") && climbs <= depth && parts.slice(climbs).every(isPlain);
}

/** Renaming puts the whole of a file in place or none, and replaces a link where opening would follow it. */
async function replace(path: string, make: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(dirname(path), `.onehost-${randomUUID()}`);
  try {
    await make(draft);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

export function saveFile(path: string, content: AsyncIterable<Uint8Array>, mode = 0o666): Promise<void> {
  return replace(path, (draft) => writeFile(draft, content, { flag: "wx", mode: mode & 0o777 }));
}

async function makeFolders(root: string, parts: string[], mode = 0o777): Promise<void> {
  let path = root;
  for (const [at, part] of parts.entries()) {
    path = join(path, part);
    const found = await lstat(path).catch((error) => {
      if (codeOf(error) !== "ENOENT") throw error;
    });
    if (!found) {
      await mkdir(path, at === parts.length - 1 ? (mode & 0o777) | 0o700 : 0o777);
    } else if (!found.isDirectory()) {
      const what = found.isSymbolicLink() ? "link" : "file";
      throw new ArchiveError(`the archive needs a folder at ${JSON.stringify(path)}, which is a ${what}`);
    }
  }
}

async function saveCopy(path: string, original: string, mode: number): Promise<void> {
  const file = await open(original, constants.O_RDONLY | constants.O_NOFOLLOW);
  try {
    await saveFile(path, file.createReadStream({ autoClose: false }), mode);
  } finally {
    await file.close();
  }
}

/** As much as one transfer may hold. A hard link costs its sender 512 bytes, whatever the size of the copy. */
const MAX_COPIED = 2 ** 30;

/** Returns the names that were left out: devices, pipes, and links that lead out of `root`. */
export async function unpack(archive: AsyncIterable<Uint8Array>, root: string): Promise<string[]> {
  await mkdir(root, { recursive: true });
  const skipped: string[] = [];
  const sizes = new Map<string, number>();
  let copied = 0;
  for await (const entry of entries(archive)) {
    const parts = inside(entry.name);
    if (entry.kind === "folder") {
      await makeFolders(root, parts, entry.mode);
      continue;
    }
    if (parts.length === 0) throw new ArchiveError("the archive would replace the destination itself");
    const path = join(root, ...parts);
    await makeFolders(root, parts.slice(0, -1));
    const original = entry.kind === "hardlink" ? join(root, ...inside(entry.target)) : "";
    const size = sizes.get(original) ?? Number.POSITIVE_INFINITY;
    if (entry.kind === "file") {
      await saveFile(path, entry.content, entry.mode);
      await utimes(path, entry.modified, entry.modified);
      sizes.set(path, entry.bytes);
    } else if (copied + size <= MAX_COPIED) {
      copied += size;
      await saveCopy(path, original, entry.mode);
      sizes.set(path, size);
    } else if (entry.kind === "link" && staysInside(entry.target, parts.length - 1)) {
      await replace(path, (draft) => symlink(entry.target, draft));
      sizes.delete(path);
    } else {
      skipped.push(parts.join("/"));
    }
  }
  return skipped;
}
