// onehost's own evaluation of IAM, on which the blast radius and the audit rest, against the simulator's.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import test from "node:test";
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { ACCOUNT } from "../policies.js";
import { type Case, cases } from "../random.js";

type Truth = "Yes" | "Maybe" | "No";

/** `cargo test` builds it beside onehost. */
const VERDICTS = join(dirname(process.env.ONEHOST ?? ""), "examples", "iam_verdicts");

async function simulated(it: Case): Promise<boolean> {
  const outcome = await runSimulation(
    {
      request: {
        principal: it.caller,
        action: it.action,
        resource: { resource: it.resource, accountId: ACCOUNT },
        contextVariables: it.keys,
      },
      identityPolicies: it.policies.map((policy, index) => ({ name: `${index}`, policy })),
      permissionBoundaryPolicies: it.boundary && [{ name: "boundary", policy: it.boundary }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
      resourcePolicy: it.trust,
    },
    { simulationMode: "Strict" },
  );
  assert(outcome.resultType === "single", JSON.stringify(outcome));
  assert.deepEqual(outcome.result.ignoredContextKeys ?? [], []);
  return outcome.overallResult === "Allowed";
}

test("on 2,000 random policies, onehost never says denied where the simulator says allowed", async (t) => {
  const all = cases(1, 2000);
  const printed = execFileSync(VERDICTS, { input: JSON.stringify(all), encoding: "utf8" });
  const ours: { exact: Truth; open: Truth[] }[] = JSON.parse(printed);
  const tally = { allowed: { Yes: 0, Maybe: 0, No: 0 }, denied: { Yes: 0, Maybe: 0, No: 0 } };
  const wrong: Case[] = [];
  for (const [index, it] of all.entries()) {
    const answer = ours[index];
    assert(answer);
    const allowed = await simulated(it);
    tally[allowed ? "allowed" : "denied"][answer.exact]++;
    // A question that leaves the keys, the resource or the action open includes the exact one.
    if (allowed ? [answer.exact, ...answer.open].includes("No") : answer.exact === "Yes") wrong.push(it);
  }
  t.diagnostic(`by the simulator's answer: ${JSON.stringify(tally)}`);
  const shortest = wrong.map((it) => JSON.stringify(it)).sort((a, b) => a.length - b.length);
  assert.equal(wrong.length, 0, shortest.slice(0, 4).join("\n\n"));
  // Saying "maybe" to everything would pass the rest.
  assert(tally.allowed.Yes > 500 && tally.denied.No > 500 && tally.denied.Maybe < 100);
});
