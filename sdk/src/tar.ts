/** The tar format: writes POSIX pax, and reads that, ustar and GNU. Node has none of its own. */

import { ArchiveError } from "./errors.js";

const BLOCK = 512;
/** An extended header is held in memory, and a sandbox chooses its size. */
const MAX_EXTENSION = 1 << 20;
const FLAGS = { file: "0", hardlink: "1", link: "2", folder: "5", other: "6" } as const;

export interface Header {
  name: string;
  kind: keyof typeof FLAGS;
  mode: number;
  bytes: number;
  /** Seconds since 1970. */
  modified: number;
  target: string;
}

export const END = new Uint8Array(2 * BLOCK);

export function padding(bytes: number): Uint8Array {
  return new Uint8Array((BLOCK - (bytes % BLOCK)) % BLOCK);
}

function checksum(block: Uint8Array): number {
  return block.reduce((sum, byte, at) => sum + (at >= 148 && at < 156 ? 0x20 : byte), 0);
}

function block(header: Header, flag: string): Buffer {
  const out = Buffer.alloc(BLOCK);
  const octal = (value: number, at: number, digits: number) => {
    const fitted = Math.max(0, Math.min(Math.floor(value), 8 ** digits - 1));
    out.write(fitted.toString(8).padStart(digits, "0"), at);
  };
  out.write(header.name, 0, 100);
  octal(header.mode, 100, 7);
  octal(0, 108, 7);
  octal(0, 116, 7);
  octal(header.bytes, 124, 11);
  octal(header.modified, 136, 11);
  out.write(flag, 156);
  out.write(header.target, 157, 100);
  out.write("ustar\x0000", 257);
  octal(checksum(out), 148, 7);
  return out;
}

function record(key: string, value: string): string {
  const rest = Buffer.byteLength(` ${key}=${value}\n`);
  // The length counts its own digits.
  return `${rest + String(rest + String(rest).length).length} ${key}=${value}\n`;
}

export function encodeHeader(header: Header): Buffer {
  const unfit = (text: string) => !/^[ -~]{0,100}$/.test(text);
  const records = Buffer.from(
    (unfit(header.name) ? record("path", header.name) : "") +
      (unfit(header.target) ? record("linkpath", header.target) : "") +
      (header.bytes >= 8 ** 11 ? record("size", String(header.bytes)) : ""),
  );
  const own = block(header, FLAGS[header.kind]);
  if (records.length === 0) return own;
  const extension = block({ ...header, name: "PaxHeader", target: "", bytes: records.length }, "x");
  return Buffer.concat([extension, records, padding(records.length), own]);
}

class Reader {
  readonly #source: AsyncIterator<Uint8Array>;
  #held: Uint8Array = new Uint8Array();
  position = 0;

  constructor(source: AsyncIterator<Uint8Array>) {
    this.#source = source;
  }

  async *until(end: number): AsyncGenerator<Uint8Array> {
    while (this.position < end) {
      if (this.#held.length === 0) {
        const next = await this.#source.next();
        if (next.done) throw new ArchiveError("the archive is cut short");
        this.#held = next.value;
      }
      const piece = this.#held.subarray(0, end - this.position);
      this.#held = this.#held.subarray(piece.length);
      this.position += piece.length;
      yield piece;
    }
  }

  async take(bytes: number): Promise<Buffer> {
    const pieces = [];
    for await (const piece of this.until(this.position + bytes)) pieces.push(piece);
    return Buffer.concat(pieces);
  }

  async skipTo(end: number): Promise<void> {
    for await (const _ of this.until(end));
  }
}

function beforeNul(field: Buffer): Buffer {
  const end = field.indexOf(0);
  return end < 0 ? field : field.subarray(0, end);
}

function whole(text: string, radix: 8 | 10): number {
  const value = Number.parseInt(text || "0", radix);
  if (!(radix === 8 ? /^[0-7]*$/ : /^\d+$/).test(text) || !Number.isSafeInteger(value)) {
    throw new ArchiveError("the archive has a damaged header");
  }
  return value;
}

function numeric(field: Buffer): number {
  // GNU writes in base 256 what octal cannot hold. Only a time can be negative, and that becomes 1970.
  if (field[0] === 0xff) return 0;
  if (field[0] === 0x80) return field.subarray(1).reduce((sum, byte) => sum * 256 + byte, 0);
  return whole(beforeNul(field).toString("latin1").trim(), 8);
}

function* records(data: Buffer): Generator<[string, Buffer]> {
  for (let rest = data; rest.length > 0; ) {
    const space = rest.indexOf(" ");
    const equals = rest.indexOf("=");
    const length = whole(rest.toString("latin1", 0, space), 10);
    if (equals < space || length <= equals || rest[length - 1] !== 0x0a) {
      throw new ArchiveError("the archive has a damaged extended header");
    }
    yield [rest.toString("latin1", space + 1, equals), rest.subarray(equals + 1, length - 1)];
    rest = rest.subarray(length);
  }
}

function name(bytes: Buffer): string {
  const text = bytes.toString();
  // Replacing the bad bytes could give two files one name.
  if (!bytes.equals(Buffer.from(text))) {
    throw new ArchiveError(`the archive has a name that is not UTF-8: ${JSON.stringify(text)}`);
  }
  return text;
}

function kindOf(flag: string): Header["kind"] {
  if (flag === "\0" || flag === "7") return "file";
  return (Object.keys(FLAGS) as Header["kind"][]).find((kind) => FLAGS[kind] === flag) ?? "other";
}

/** Each entry's content can be read until the next entry is asked for. */
export async function* entries(
  archive: AsyncIterable<Uint8Array>,
): AsyncGenerator<Header & { content: AsyncIterable<Uint8Array> }> {
  const source = archive[Symbol.asyncIterator]();
  const reader = new Reader(source);
  const extended = new Map<string, Buffer>();
  try {
    for (;;) {
      const raw = await reader.take(BLOCK);
      if (raw.every((byte) => byte === 0)) return;
      const field = (at: number, length: number) => raw.subarray(at, at + length);
      if (numeric(field(148, 8)) !== checksum(raw)) throw new ArchiveError("the archive has a damaged header");
      const flag = raw.toString("latin1", 156, 157);
      let bytes = numeric(field(124, 12));
      if ("xgLK".includes(flag)) {
        if (bytes > MAX_EXTENSION) throw new ArchiveError(`the archive has an extended header of ${bytes} bytes`);
        const data = await reader.take(bytes);
        await reader.take(padding(bytes).length);
        if (flag === "L" || flag === "K") extended.set(flag === "L" ? "path" : "linkpath", beforeNul(data));
        for (const [key, value] of flag === "x" ? records(data) : []) {
          if (["path", "linkpath", "size"].includes(key)) extended.set(key, value);
          if (key.startsWith("GNU.sparse.")) extended.set("sparse", value);
        }
        continue;
      }
      const size = extended.get("size");
      if (size) bytes = whole(size.toString("latin1"), 10);
      const prefix = raw.toString("latin1", 257, 263) === "ustar\0" ? beforeNul(field(345, 155)) : Buffer.alloc(0);
      const short = Buffer.concat([prefix, Buffer.from(prefix.length > 0 ? "/" : ""), beforeNul(field(0, 100))]);
      const end = reader.position + bytes;
      yield {
        name: name(extended.get("path") ?? short),
        kind: extended.has("sparse") ? "other" : kindOf(flag),
        mode: numeric(field(100, 8)),
        bytes,
        modified: numeric(field(136, 12)),
        target: name(extended.get("linkpath") ?? beforeNul(field(157, 100))),
        content: reader.until(end),
      };
      extended.clear();
      await reader.skipTo(end + padding(bytes).length);
    }
  } finally {
    await source.return?.();
  }
}
