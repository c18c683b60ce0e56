/**
 * An agent's whole job, through the packed client. tests/guests/work/agent.rs runs it in an empty folder.
 *
 * A guest takes minutes to boot, so the README's example makes the one sandbox, and lends it out before deleting it.
 */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { examples, install } from "../install.js";

install(process.cwd());
const [start, end, ...more] = examples()[0]?.split("} finally {") ?? [];
assert(start && end && more.length === 0);
const source = `import * as packed from "onehost";
import { work } from ${JSON.stringify(new URL("scenario.js", import.meta.url))};
let afterwards;
${start}  afterwards = await work(packed, sandbox);
} finally {${end}await afterwards();
`;
writeFileSync("example.js", source);
await import(pathToFileURL(resolve("example.js")).href);
