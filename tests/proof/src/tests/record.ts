// Enough, and no more.

import assert from "node:assert/strict";
import test from "node:test";
import { FULL, fleetOf, list, required } from "../policies.js";
import { ACCEPTED, judge, read, readScenarios, unjudged, type Verdict } from "../record.js";

const FOLDER = required(process.env.ONEHOST_PROOF_DIR, "$ONEHOST_PROOF_DIR");

let judged: Promise<Verdict> | undefined;

function verdict(): Promise<Verdict> {
  judged ??= judge(read(FOLDER));
  return judged;
}

function none(problems: Iterable<string>, advice: string): void {
  const all = [...problems].sort();
  if (all.length > 0) assert.fail(`${advice}:\n${all.join("\n")}`);
}

const granted = new Set(
  Object.entries(fleetOf(FULL).roles).flatMap(([name, role]) =>
    Object.values(role.policies)
      .flatMap((policy) => policy.Statement.filter((statement) => statement.Effect === "Allow"))
      .flatMap((statement) => list(statement.Action).map((action) => `${name} ${action}`)),
  ),
);
const excused = new Map(
  [...Object.entries(ACCEPTED.untested), ...Object.entries(ACCEPTED.unused)].flatMap(([role, actions]) =>
    Object.entries(actions).map(([action, why]) => [`${role} ${action}`, why]),
  ),
);

test("enough: every request of a command is allowed to each of its roles", async (t) => {
  const { failures, counts } = await verdict();
  t.diagnostic(JSON.stringify(counts));
  none(failures.values(), "mend policies/, or the command");
});

test("whatever is excused is granted, and has a reason", () => {
  const stale = [...excused].filter(([grant, why]) => !granted.has(grant) || !why).map(([grant]) => grant);
  none([...stale, ...ACCEPTED.refused.filter((it) => !it.why).map((it) => it.test)], "mend accepted.yaml");
});

if (process.env.ONEHOST_PROOF_PARTIAL !== "true") {
  test("nothing is left out: what a command asks of the fake was judged on the lab", async () => {
    const scenarios = readScenarios(FOLDER);
    assert.notEqual(scenarios.length, 0);
    none(unjudged(scenarios, await verdict()), "have a test in tests/contract send these");
  });

  test("no more: every action that a role is allowed was used, or is excused", async (t) => {
    const { used } = await verdict();
    const idle = [...granted].filter((grant) => !used.has(grant));
    t.diagnostic(`${granted.size} grants: ${granted.size - idle.length} used, ${idle.length} not`);
    none(
      idle.filter((grant) => !excused.has(grant)),
      "take these out of policies/, use them in a test, or give a reason in accepted.yaml",
    );
  });
}
