// Seeded random policies and requests, from so few names that they often meet.

import type { Keys } from "./judge.js";
import { ACCOUNT, type Policy, type Statement } from "./policies.js";

export interface Case {
  caller: string;
  policies: Policy[];
  boundary?: Policy;
  trust?: Policy;
  action: string;
  resource: string;
  /** One that `resource` matches. */
  pattern: string;
  keys: Keys;
}

const CALLER = `arn:aws:iam::${ACCOUNT}:role/host`;
const ROLE = `arn:aws:iam::${ACCOUNT}:role/red`;
const EC2 = `arn:aws:ec2:us-east-1:${ACCOUNT}`;
const REQUESTS: [action: string, resource: string, pattern: string][] = [
  ["s3:GetObject", "arn:aws:s3:::data/red/a.txt", "arn:aws:s3:::data/*"],
  ["s3:PutObject", "arn:aws:s3:::data/Blue/b:c", "arn:aws:s3:::*"],
  ["ssm:SendCommand", `${EC2}:instance/i-1`, `${EC2}:instance/*`],
  ["ec2:CreateTags", `${EC2}:volume/vol-1`, "arn:aws:ec2:*:*:*"],
  ["ssm:GetParameter", `arn:aws:ssm:us-east-1:${ACCOUNT}:parameter/red/key`, "*"],
  ["sts:AssumeRole", ROLE, "*"],
];
const ACTIONS = ["*", "s3:*", "S3:get*", "s3:???Object", "ssm:*", "ssm:sendcommand", "ec2:*Tags", "sts:*", "ssm:Get*"];
const variable = (inside: string): string => `\${${inside}}`;
const TEAM = "aws:PrincipalTag/team";
const RESOURCES = [
  "arn:aws:s3:::data/*",
  "arn:aws:s3:::DATA/*",
  "arn:aws:s3:::*/?ed/*.txt",
  `arn:aws:s3:::data/${variable(TEAM)}/*`,
  `arn:aws:s3:::data/${variable(`${TEAM}, 'red'`)}/*`,
  `arn:aws:s3:::data/${variable("*")}`,
  "arn:aws:ec2:*:*:instance/*",
  "arn:aws:ec2:us-*:*:*",
  "arn:aws:ec2:eu-west-1:*:*",
  "arn:aws:*:*:*:*",
  `arn:aws:ssm:*:${ACCOUNT}:parameter/${variable(TEAM)}*`,
  "arn:aws:iam::*:role/r*",
];
const STRINGS = ["Equals", "NotEquals", "EqualsIgnoreCase", "NotEqualsIgnoreCase", "Like", "NotLike"];
const ORDERS = ["Equals", "NotEquals", "LessThan", "LessThanEquals", "GreaterThan", "GreaterThanEquals"];
const NAMES = ["red", "Red", "Blue", "r*", "?lue", variable("aws:PrincipalTag/other")];
const DATES = ["2026-01-01T00:00:00Z", "2026-06-01T12:00:00Z", "2027-01-01T00:00:00Z"];
/** A key, its operators, what policies compare it with, and what requests give it. */
const TESTS: [key: string, operators: string[], wanted: string[], given: string[]][] = [
  [TEAM, STRINGS.map((it) => `String${it}`), NAMES, ["red", "Blue"]],
  ["aws:PrincipalTag/other", STRINGS.map((it) => `String${it}`), ["red", "B*", variable(TEAM)], ["red", "Blue"]],
  ["aws:MultiFactorAuthAge", ORDERS.map((it) => `Numeric${it}`), ["10", "300", "3600"], ["10", "500"]],
  ["aws:TokenIssueTime", ORDERS.map((it) => `Date${it}`), DATES, DATES],
  ["aws:MultiFactorAuthPresent", ["Bool"], ["true", "false"], ["true", "false"]],
  ["aws:SourceIp", ["IpAddress", "NotIpAddress"], ["203.0.113.0/24", "2001:db8::/32"], ["203.0.113.9", "2001:db8::1"]],
  [
    "ec2:SourceInstanceARN",
    ["ArnEquals", "ArnLike", "ArnNotEquals", "ArnNotLike"],
    [`${EC2}:instance/i-1`, "arn:aws:ec2:*:*:instance/*", "arn:aws:ec2:eu-*:*:*"],
    [`${EC2}:instance/i-1`, `${EC2}:instance/i-2`],
  ],
];
const SET = "aws:CalledVia";
const SERVICES = ["athena.amazonaws.com", "dynamodb.amazonaws.com", "kms.amazonaws.com"];

class Dice {
  constructor(private state: number) {}

  /** From 0 to `count` - 1, by a 32-bit linear congruence. */
  below(count: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * count);
  }

  one<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T;
  }

  times<T>(least: number, most: number, make: () => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, make);
  }

  /** A string or a list. */
  some(items: string[]): string | string[] {
    return this.below(2) ? this.one(items) : this.times(1, 3, () => this.one(items));
  }
}

function condition(dice: Dice): NonNullable<Statement["Condition"]> {
  const [key, operators, wanted] = dice.one(TESTS);
  const suffix = dice.below(4) ? "" : "IfExists";
  switch (dice.below(6)) {
    case 0:
      return { Null: { [key]: dice.one(["true", "false"]) } };
    case 1: {
      const operator = `${dice.one(["ForAllValues", "ForAnyValue"])}:String${dice.one(STRINGS)}${suffix}`;
      return { [operator]: { [SET]: dice.some([...SERVICES, "*a*.amazonaws.com"]) } };
    }
    default:
      return { [dice.one(operators) + suffix]: { [dice.below(4) ? key : key.toLowerCase()]: dice.some(wanted) } };
  }
}

function statement(dice: Dice, rest: Partial<Statement>): Statement {
  const tests = dice.times(0, 2, () => condition(dice)).slice(dice.below(2));
  return {
    Effect: dice.below(4) ? "Allow" : "Deny",
    ...rest,
    ...(tests.length > 0 && { Condition: Object.assign({}, ...tests) }),
  };
}

function policy(dice: Dice, make: () => Partial<Statement>): Policy {
  const all = dice.times(1, 4, () => statement(dice, make()));
  // IAM takes a lone statement without its list.
  const Statement = (all.length === 1 && dice.below(2) ? all[0] : all) as Statement[];
  return { Version: "2012-10-17", Statement };
}

export function cases(seed: number, count: number): Case[] {
  const dice = new Dice(seed);
  const identity = (): Policy =>
    policy(dice, () => ({
      [dice.below(3) ? "Action" : "NotAction"]: dice.some(ACTIONS),
      [dice.below(4) ? "Resource" : "NotResource"]: dice.below(3) ? dice.some(RESOURCES) : "*",
    }));
  const principals = ["*", CALLER, ROLE, ACCOUNT, `arn:aws:iam::${ACCOUNT}:root`, "111122223333"];
  const trust = (): Policy =>
    policy(dice, () => ({ Action: "sts:AssumeRole", Principal: { AWS: dice.one(principals) } }));
  return dice.times(count, count, () => {
    const [action, resource, pattern] = dice.one(REQUESTS);
    const keys: Keys = {};
    for (const [key, , , given] of TESTS) {
      if (dice.below(3)) keys[key] = dice.one(given);
    }
    if (dice.below(3)) keys[SET] = [...new Set(dice.times(1, 3, () => dice.one(SERVICES)))];
    return {
      caller: CALLER,
      policies: dice.times(1, 3, identity),
      ...(dice.below(4) === 0 && { boundary: identity() }),
      ...(resource === ROLE && { trust: trust() }),
      action,
      resource,
      pattern,
      keys,
    };
  });
}
