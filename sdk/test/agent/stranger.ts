import assert from "node:assert/strict";
import type * as sdk from "../../src/index.js";
import { operations } from "../openapi.js";

const NEVER_MADE = `sb-${"0".repeat(20)}`;
const BODIES: Record<string, object> = {
  exec: { argv: ["true"] },
  jobs: { argv: ["true"] },
  resize: { rows: 1, columns: 1 },
  previews: { port: 18300 },
};

/** On every route, another owner gets the very answer that a sandbox which was never made gets. */
export async function isHiddenFromAStranger(packed: typeof sdk, sandbox: sdk.Sandbox, job: sdk.Job): Promise<void> {
  const stranger = new packed.Onehost({ token: process.env.STRANGERS_TOKEN ?? "" });
  assert.deepEqual(await stranger.list(), []);
  const routes = [...operations].filter(([route]) => route.includes("{id}"));
  assert(routes.length > 0);
  for (const [route, { parameters = [], requestBody }] of routes) {
    const [method = "", template = ""] = route.split(" ");
    const [type] = Object.keys(requestBody?.content ?? {});
    const query = parameters.some((parameter) => parameter.name === "path") ? "?path=app" : "";
    const json = JSON.stringify(BODIES[template.split("/").at(-1) ?? ""] ?? {});
    const answer = async (id: string) => {
      const response = await fetch(stranger.url + template.replace("{id}", id).replace("{job}", job.id) + query, {
        method,
        headers: { authorization: `Bearer ${process.env.STRANGERS_TOKEN}`, ...(type && { "content-type": type }) },
        body: type && (type === "application/json" ? json : new Uint8Array(1024)),
      });
      return [response.status, (await response.text()).replaceAll(id, "{id}")] as const;
    };
    const [status, body] = await answer(sandbox.id);
    // A route that is not served gives 404 too, but names no sandbox.
    assert(status === 404 && body.includes("{id}"), `${route}: ${status} ${body}`);
    assert.deepEqual(await answer(NEVER_MADE), [status, body], route);
  }
  assert.equal((await sandbox.refresh()).state, "running");
}
