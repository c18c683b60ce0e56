// How far each of the other roles reaches.

import assert from "node:assert/strict";
import test from "node:test";
import { type Call, detailsOf, type Fields, prefixed } from "../call.js";
import { allows, EVERYTHING, type Keys } from "../judge.js";
import { ACCOUNT, BOUNDARY, type Config, FULL, fleetOf, list, PLAIN, required, roleOf } from "../policies.js";
import { ACCEPTED } from "../record.js";
import { call, IAM, id, imageOf, launch, ledger, may, onInstance, own, run, tag, tagged } from "./scene.js";

function caller(name: string, config: Config) {
  const { arn, policies } = roleOf(fleetOf(config), name);
  return { arn, policies };
}

function reach(role: string, config: Config, allowed: Record<string, Call>, refused: Record<string, Call>): void {
  for (const [name, request] of Object.entries({ ...allowed, ...refused })) {
    test(`the ${role} may ${name in refused ? "not " : ""}${name}`, async () => {
      assert.equal(await may(caller(role, config), request), name in allowed);
    });
  }
}

function builder(changes: Fields = {}): Call {
  const fields = {
    "LaunchTemplate.LaunchTemplateId": id("builderTemplate"),
    ImageId: id("vendorImage"),
    "IamInstanceProfile.Name": `${IAM}-builder`,
    "NetworkInterface.1.AssociatePublicIpAddress": "true",
    "NetworkInterface.1.SubnetId": id("builderSubnet"),
    "NetworkInterface.1.SecurityGroupId.1": id("builderGroup"),
  };
  return launch({ ...fields, ...changes }, own("builder"));
}

function onRole(action: string, role: string, boundary?: string, more: Fields = {}): Call {
  const RoleName = `${IAM}-${role}`;
  return { ...call(`iam:${action}`, { RoleName, ...more }), resources: { [RoleName]: { tags: {}, boundary } } };
}

function object(action: string, Key: string, Bucket = `onehost-demo-${ACCOUNT}-us-east-1`): Call {
  return call(`s3:${action}`, { Bucket, Key });
}

const TRANSFER = "sandboxes/sb-1/a";

reach(
  "runner",
  PLAIN,
  {
    "run exec on an owned host": run("exec", "owned"),
    "upload a transfer": object("PutObject", TRANSFER),
    "delete a transfer": object("DeleteObject", TRANSFER),
  },
  {
    "replace the manager's binary": object("PutObject", "manager/a.gz"),
    "read another bucket": object("GetObject", TRANSFER, "other"),
    "run exec on a host without the owner tag": run("exec", "blank"),
    "run exec on a builder": run("exec", "builder"),
    "run a shell script": run("AWS-RunShellScript", "owned"),
    "overwrite the owner tag": tag("CreateTags", "owned", { "onehost:sandbox": "sb-ffffffffffffffffffff" }),
    launch: launch(),
    terminate: onInstance("TerminateInstances", "owned"),
  },
);

reach(
  "imager",
  PLAIN,
  {
    "launch a builder": builder(),
    "image a builder": imageOf("builder"),
    "run the recipe": run("bake", "builder"),
    "mark an image as finished": tag("DeleteTags", "image", { "onehost:unfinished": "true" }),
  },
  {
    "image a blank host": imageOf("blank"),
    "image an owned host": imageOf("owned"),
    "image an owned host that was renamed a builder": imageOf("renamed"),
    "start a builder from a backup of a host": builder({ ImageId: id("backup") }),
    "start a builder among the hosts": builder({ "NetworkInterface.1.SubnetId": id("subnet") }),
    "launch a host": launch(),
    "call a host a builder": tag("CreateTags", "blank", { "onehost:name": "builder" }),
    "make a foreign image the fleet's": tag("CreateTags", "foreignImage", own("image")),
    "remove another tag of an image": tag("DeleteTags", "image", { "onehost:recipe": "x" }),
    "remove every tag of an image": tag("DeleteTags", "image", {}),
    "run the recipe on a host": run("bake", "blank"),
    "terminate a host": onInstance("TerminateInstances", "blank"),
    "share an image": call("ec2:ModifyImageAttribute", { ImageId: id("image"), "LaunchPermission.Add.1.Group": "all" }),
    "deregister a foreign image": call("ec2:DeregisterImage", { ImageId: id("foreignImage") }),
    "rewrite the configuration": call("ssm:PutParameter", { Name: "/onehost/demo/config" }),
  },
);

reach(
  "auditor",
  PLAIN,
  { "probe a host": run("probe", "owned") },
  {
    "run exec": run("exec", "owned"),
    "probe a stranger's instance": run("probe", "stranger"),
    "write the ledger": ledger("PutItem"),
    "read a transfer": object("GetObject", TRANSFER),
    "read a parameter of the account": call("ssm:GetParameter", { Name: "/prod/password" }),
  },
);

function peer(VpcId: string): Call {
  const tags = tagged(["vpc-peering-connection"], own("previews"));
  return call("ec2:CreateVpcPeeringConnection", { VpcId, PeerVpcId: id("vpc"), ...tags });
}

function accept(VpcPeeringConnectionId: string): Call {
  return call("ec2:AcceptVpcPeeringConnection", { VpcPeeringConnectionId, VpcId: id("vpc") });
}

const subnetIn = (VpcId: string) => call("ec2:CreateSubnet", { VpcId, ...tagged(["subnet"], own("hosts-1")) });

reach(
  "applier",
  PLAIN,
  {
    "make a subnet": subnetIn(id("vpc")),
    "peer the manager's VPC with the hosts'": peer(id("managerVpc")),
    "accept that peering": accept(id("peering")),
    // The manual owns up to these two.
    "write any policy for a role, if no boundary is configured": onRole("PutRolePolicy", "reader"),
    "tag a stranger's group as the fleet's": tag("CreateTags", "foreignGroup", own("hosts")),
  },
  {
    "make a subnet in a stranger's VPC": subnetIn(id("foreignVpc")),
    "tag a stranger's VPC as the fleet's": tag("CreateTags", "foreignVpc", own("hosts")),
    "peer a stranger's VPC": peer(id("foreignVpc")),
    "accept a stranger's peering": accept(id("foreignPeering")),
    "read a transfer": object("GetObject", TRANSFER),
    "delete a stranger's VPC": call("ec2:DeleteVpc", { VpcId: id("foreignVpc") }),
    "terminate another fleet's host": onInstance("TerminateInstances", "neighbour"),
    "remove the owner tag": tag("DeleteTags", "owned", {}),
    "run a document": run("probe", "owned"),
    "widen its own role": onRole("PutRolePolicy", "applier"),
    "edit the documents of a fleet whose name starts alike": call("ssm:DeleteDocument", {
      Name: "onehost-demo-2-exec",
    }),
  },
);

reach(
  "applier",
  FULL,
  {
    "make a role with the boundary": onRole("CreateRole", "reader", undefined, { PermissionsBoundary: BOUNDARY }),
    "write a bounded role's policy": onRole("PutRolePolicy", "reader", BOUNDARY),
  },
  {
    "make a role without the boundary": onRole("CreateRole", "reader"),
    "write an unbounded role's policy": onRole("PutRolePolicy", "reader"),
    "write an unbounded role's trust": onRole("UpdateAssumeRolePolicy", "reader"),
    "attach a policy": onRole("AttachRolePolicy", "reader", BOUNDARY),
    "take the boundary off": onRole("DeleteRolePermissionsBoundary", "reader", BOUNDARY),
    "swap the boundary": onRole("PutRolePermissionsBoundary", "reader", BOUNDARY, {
      PermissionsBoundary: `${BOUNDARY}2`,
    }),
  },
);

function actionsOf(role: string): string[] {
  const statements = Object.values(caller(role, FULL).policies).flatMap((policy) => policy.Statement);
  return statements.filter((it) => it.Effect === "Allow").flatMap((it) => list(it.Action));
}

test("AWS classes all that the reader may do as reading, but for storing signed results, and none of it shows a command", async () => {
  assert.ok(actionsOf("reader").length > 0);
  for (const action of actionsOf("reader").filter((it) => !["s3:PutObject", "kms:Sign"].includes(it))) {
    assert.match((await detailsOf(action))?.accessLevel ?? "", /^(Read|List)$/, action);
    assert.doesNotMatch(action, /Command/);
  }
});

test("three roles sign, two add results, and none deletes or unlocks one", async () => {
  const whoMay = async (action: string, resource: string, tags = own("evidence")) => {
    const keys = { "aws:ResourceAccount": ACCOUNT, ...prefixed("aws:ResourceTag", tags) };
    const roles = Object.keys(fleetOf(PLAIN).roles).sort();
    const answers = await Promise.all(roles.map((it) => allows(caller(it, PLAIN), { action, resource, keys })));
    return roles.filter((_, index) => answers[index]);
  };
  const key = `arn:aws:kms:us-east-1:${ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab`;
  assert.deepEqual(await whoMay("kms:Sign", key), ["auditor", "reader", "runner"]);
  assert.deepEqual(await whoMay("kms:Sign", key, { ...own("evidence"), "onehost:fleet": "demo-2" }), []);
  const result = `arn:aws:s3:::onehost-demo-${ACCOUNT}-us-east-1-ev/checks/2026-01/result.json`;
  assert.deepEqual(await whoMay("s3:PutObject", result), ["auditor", "reader"]);
  for (const action of ["DeleteObject", "DeleteObjectVersion", "PutObjectRetention", "BypassGovernanceRetention"]) {
    assert.deepEqual(await whoMay(`s3:${action}`, result), [], action);
  }
});

test("a host and a builder may make the agent's calls and no other", () => {
  for (const role of ["host", "builder"]) {
    assert.deepEqual(actionsOf(role).sort(), Object.keys(ACCEPTED.untested[role] ?? {}).sort());
  }
});

test("the endpoint for S3 passes this account's transfers, and nothing else", async () => {
  // The simulator has no endpoint policies. As a caller's only policy, this one decides the same.
  const policy = required(fleetOf(PLAIN).transfers, "endpoint for S3");
  const Statement = policy.Statement.map(({ Principal: _, ...rest }) => rest);
  const signer = { ...caller("runner", PLAIN), policies: { endpoint: { ...policy, Statement } } };
  const bucket = `arn:aws:s3:::onehost-demo-${ACCOUNT}-us-east-1`;
  const passes = (action: string, resource: string, others: Keys = {}) => {
    const keys = { "aws:PrincipalAccount": ACCOUNT, "aws:ResourceAccount": ACCOUNT, ...others };
    return allows(signer, { action: `s3:${action}`, resource, keys });
  };
  const transfer = `${bucket}/${TRANSFER}`;
  assert.ok((await passes("GetObject", transfer)) && (await passes("PutObject", transfer)));
  assert.ok(!(await passes("DeleteObject", transfer)));
  assert.ok(!(await passes("GetObject", `${bucket}/manager/a.gz`)));
  assert.ok(!(await passes("PutObject", `arn:aws:s3:::other/${TRANSFER}`)));
  for (const key of ["aws:PrincipalAccount", "aws:ResourceAccount"]) {
    assert.ok(!(await passes("PutObject", transfer, { [key]: "210987654321" })), key);
  }
});

test("no grant opens the bucket to a host's own credentials", async () => {
  const host = caller("host", { ...PLAIN, access: { host_credentials: "anywhere" } });
  const granted = { ...host, policies: { ...host.policies, all: EVERYTHING } };
  assert.equal(await may(granted, object("GetObject", TRANSFER, "other")), true);
  for (const action of ["GetObject", "PutObject"]) assert.equal(await may(granted, object(action, TRANSFER)), false);
});

const issued = { "aws:Ec2InstanceSourceVpc": id("vpc"), "aws:Ec2InstanceSourcePrivateIPv4": "10.80.0.5" };
const from = (vpc: string, address: string) => ({ ...issued, "aws:SourceVpc": vpc, "aws:VpcSourceIp": address });
/** Each with the settings under which the heartbeat and the channel work from there. */
const PLACES: [string, Keys, string[]][] = [
  ["the host", from(id("vpc"), "10.80.0.5"), ["anywhere", "vpc", "strict"]],
  ["another host", from(id("vpc"), "10.80.0.6"), ["anywhere", "vpc"]],
  ["another VPC", from(id("foreignVpc"), "10.80.0.5"), ["anywhere"]],
  ["the internet", { ...issued, "aws:SourceIp": "203.0.113.7" }, ["anywhere"]],
  ["a service that does not say where a request came from", issued, ["anywhere", "vpc"]],
  ["a service that supplies no key", {}, ["anywhere", "vpc"]],
];

for (const setting of [undefined, "anywhere", "strict"]) {
  for (const [place, keys, working] of PLACES) {
    const works = working.includes(setting ?? "vpc");
    test(`a host's credentials ${works ? "work" : "fail"} from ${place}, under ${setting ?? "the default"}`, async () => {
      const host = caller("host", { ...PLAIN, access: { host_credentials: setting } });
      assert.ok(Object.values(host.policies).every((it) => it.Statement.length > 0));
      const instance = `arn:aws:ec2:us-east-1:${ACCOUNT}:instance/${id("owned")}`;
      assert.equal(await allows(host, { action: "ssm:UpdateInstanceInformation", resource: instance, keys }), works);
      assert.equal(await allows(host, { action: "ssmmessages:OpenControlChannel", resource: "*", keys }), works);
    });
  }
}
