/** Turns the lines of a job's stream into chunks of whole characters. */

import type * as wire from "./wire.js";

/** Counts of bytes. */
export interface Offsets {
  stdout: number;
  stderr: number;
}

export interface LogChunk {
  stream: keyof Offsets;
  /** Read as UTF-8. No character is split between two chunks. */
  text: string;
  raw: Uint8Array;
  /** As `from`, it continues after this chunk. */
  offsets: Offsets;
  /** Whether output is missing here. Such a chunk may be empty. */
  gap: boolean;
}

export const STREAMS = ["stdout", "stderr"] as const;

/** The length of `bytes`, less a UTF-8 character at the end that is not all there. */
function wholeLength(bytes: Uint8Array): number {
  for (let back = 1; back <= Math.min(3, bytes.length); back++) {
    // A character's first byte gives its length in leading ones. Its other bytes have one.
    const ones = Math.clz32(~((bytes.at(-back) ?? 0) << 24));
    if (ones !== 1) return ones > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

export async function* chunksOf(batches: AsyncIterable<wire.Batch>, from: Offsets): AsyncGenerator<LogChunk, void> {
  const given = { ...from };
  const held = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  for await (const batch of batches) {
    let isUntold = batch.gap;
    for (const stream of STREAMS) {
      const bytes = Buffer.concat([held[stream], Buffer.from(batch[stream], "base64")]);
      const gap = given[stream] + bytes.length !== batch[`${stream}_next`];
      const raw = bytes.subarray(0, batch.last ? bytes.length : wholeLength(bytes));
      held[stream] = bytes.subarray(raw.length);
      given[stream] = batch[`${stream}_next`] - held[stream].length;
      isUntold &&= !gap;
      if (raw.length > 0 || gap) yield { stream, text: raw.toString(), raw, offsets: { ...given }, gap };
    }
    // Output that never reached the host's disk leaves no hole in the offsets.
    if (isUntold && batch.last) yield { stream: "stdout", text: "", raw: Buffer.of(), offsets: given, gap: true };
  }
}
