/** Local files and folders, as streams to upload. */

import { createReadStream } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { OnehostError, UsageError } from "./errors.js";
import { END, encodeHeader, type Header, padding } from "./tar.js";

/** A body that can be sent again from its start. */
export interface Upload {
  type: string;
  bytes: number;
  open(): AsyncIterable<Uint8Array>;
}

async function* content(path: string, bytes: number): AsyncGenerator<Uint8Array> {
  let seen = 0;
  // The last piece waits for the end of the file, so that the server never gets all of a body that is wrong.
  let held: Buffer | undefined;
  for await (const piece of createReadStream(path, { highWaterMark: 1 << 18 })) {
    seen += piece.length;
    if (seen > bytes) break;
    if (held) yield held;
    held = piece;
  }
  if (seen !== bytes) throw new OnehostError(`${path} changed while it was being sent`);
  if (held) yield held;
}

export function packBytes(content: string | Uint8Array): Upload {
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  if (!(bytes instanceof Uint8Array)) throw new UsageError("a file's content is a string or a Uint8Array");
  async function* open(): AsyncGenerator<Uint8Array> {
    yield bytes;
  }
  return { type: "application/octet-stream", bytes: bytes.length, open };
}

export function packFile(path: string, bytes: number): Upload {
  return { type: "application/octet-stream", bytes, open: () => content(path, bytes) };
}

async function* walk(root: string, within = ""): AsyncGenerator<Header> {
  for (const child of (await readdir(join(root, within))).sort()) {
    const name = within + child;
    const path = join(root, name);
    const stats = await lstat(path);
    const common = { name, mode: stats.mode & 0o777, bytes: 0, modified: stats.mtimeMs / 1000, target: "" };
    if (stats.isDirectory()) {
      yield { ...common, kind: "folder", name: `${name}/` };
      yield* walk(root, `${name}/`);
    } else if (stats.isSymbolicLink()) {
      yield { ...common, kind: "link", target: await readlink(path) };
    } else {
      yield stats.isFile() ? { ...common, kind: "file", bytes: stats.size } : { ...common, kind: "other" };
    }
  }
}

/** Links are sent as links, never followed. Sockets, pipes and devices are named in `skipped`. */
export async function packFolder(root: string): Promise<Upload & { skipped: string[] }> {
  const headers: Header[] = [];
  const skipped: string[] = [];
  let bytes = END.length;
  for await (const header of walk(root)) {
    if (header.kind === "other") {
      skipped.push(header.name);
    } else {
      headers.push(header);
      bytes += encodeHeader(header).length + header.bytes + padding(header.bytes).length;
    }
  }
  async function* open(): AsyncGenerator<Uint8Array> {
    for (const header of headers) {
      yield encodeHeader(header);
      if (header.kind === "file") yield* content(join(root, header.name), header.bytes);
      yield padding(header.bytes);
    }
    yield END;
  }
  return { type: "application/x-tar", bytes, open, skipped };
}
