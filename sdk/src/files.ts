import { stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import { type Api, type CallOptions, type Camel, camel } from "./api.js";
import { UsageError } from "./errors.js";
import { packBytes, packFile, packFolder, type Upload } from "./pack.js";
import { saveFile, unpack } from "./unpack.js";
import type * as wire from "./wire.js";

export type Entry = Camel<wire.Entry>;

export interface FileOptions extends CallOptions {
  /** Whose permissions apply, and who owns what is made. Default: root. */
  user?: string | undefined;
}

export interface WriteOptions extends FileOptions {
  /** Such as `0o755`. */
  mode?: number | undefined;
}

export interface Copied {
  /** Names, from the folder down, that were left out. */
  skipped: string[];
}

/** A sandbox's files. Relative paths in a sandbox start at /workspace. */
export class Files {
  readonly #api: Api;
  readonly #ids: { id: string };

  /** @internal */
  constructor(api: Api, id: string) {
    this.#api = api;
    this.#ids = { id };
  }

  /** Replaces the file whole, and makes its folders. Without `mode` a file keeps its own, and a new one gets 644. */
  async write(path: string, content: string | Uint8Array, options: WriteOptions = {}): Promise<void> {
    await this.#put(path, packBytes(content), options);
  }

  read(path: string, options: FileOptions = {}): Promise<Uint8Array> {
    return this.#api.stream("GET /v1/sandboxes/{id}/file", this.#transfer(path, options), buffer);
  }

  /** Reads the file as UTF-8. */
  async readText(path: string, options: FileOptions = {}): Promise<string> {
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(await this.read(path, options));
  }

  async list(path = ".", { user, signal }: FileOptions = {}): Promise<Entry[]> {
    const listing = await this.#api.json("GET /v1/sandboxes/{id}/files", {
      ids: this.#ids,
      query: { path, user },
      signal,
    });
    return listing.entries.map(camel);
  }

  /** Streams a local file to `path`, with its own mode unless one is given. */
  async upload(local: string, path: string, { mode, ...options }: WriteOptions = {}): Promise<void> {
    const stats = await stat(local);
    if (!stats.isFile()) throw new UsageError(`${local} is not a regular file; a folder needs uploadFolder`);
    await this.#put(path, packFile(local, stats.size), { mode: mode ?? stats.mode & 0o777, ...options });
  }

  /** Streams a file to `local`, which is replaced whole or not at all. Its folder must exist. */
  download(path: string, local: string, { mode, ...options }: WriteOptions = {}): Promise<void> {
    const save = (body: AsyncIterable<Uint8Array>) => saveFile(local, body, mode);
    return this.#api.stream("GET /v1/sandboxes/{id}/file", this.#transfer(path, options), save);
  }

  /** Streams what `local` holds into the folder `path`. Links stay links. Sockets, pipes and devices are skipped. */
  async uploadFolder(local: string, path: string, options: FileOptions = {}): Promise<Copied> {
    const upload = await packFolder(local);
    await this.#api.stream("PUT /v1/sandboxes/{id}/folder", { ...this.#transfer(path, options), upload }, buffer);
    return { skipped: upload.skipped };
  }

  /** Streams what `path` holds into the folder `local`, and writes nowhere else. Links that lead out are skipped. */
  async downloadFolder(path: string, local: string, options: FileOptions = {}): Promise<Copied> {
    const save = (body: AsyncIterable<Uint8Array>) => unpack(body, local);
    return { skipped: await this.#api.stream("GET /v1/sandboxes/{id}/folder", this.#transfer(path, options), save) };
  }

  #put(path: string, upload: Upload, { mode, ...options }: WriteOptions): Promise<unknown> {
    const request = { ...this.#transfer(path, options), upload };
    return this.#api.stream("PUT /v1/sandboxes/{id}/file", { ...request, query: { ...request.query, mode } }, buffer);
  }

  #transfer(path: string, { user, signal }: FileOptions) {
    return { ids: this.#ids, query: { path, user }, pace: "transfer", signal } as const;
  }
}
