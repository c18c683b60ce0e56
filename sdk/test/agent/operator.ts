import { once } from "node:events";

/** Has the test that started this program do what only the fleet's operator can. */
export async function ask(...words: string[]): Promise<void> {
  console.log(`? ${words.join(" ")}`);
  await once(process.stdin.resume(), "data");
  process.stdin.pause();
}
