// From a request to every question that AWS would ask of IAM about it.

import {
  actionOf,
  arn,
  type Call,
  detailsOf,
  type Fields,
  members,
  NEW,
  requestTags,
  type Target,
  text,
} from "./call.js";
import { ec2Arn, profileName, tagsAtCreation } from "./ec2.js";
import type { Question } from "./judge.js";
import { type Config, list, matches, required, table } from "./policies.js";
import { givenTags, targetsOf } from "./services.js";

export interface Row {
  after: string[];
  needs: string[];
  on: string;
  source: string;
}

export const ROWS = table<Row[]>("implied.yaml");
const ANYTHING: Target = { resource: "*", keys: {} };

function passedRole(call: Call): Target[] {
  const delivery = text(call.params, "DeliverLogsPermissionArn");
  if (delivery) return [{ resource: delivery, keys: { "iam:PassedToService": "vpc-flow-logs.amazonaws.com" } }];
  // Each of onehost's profiles has the name of its role.
  return list(call.launch ? profileName(call.launch) : text(call.params, "RoleName")).map((name) => ({
    resource: arn(call, "iam", `role/${name}`),
    keys: { "iam:PassedToService": "ec2.amazonaws.com" },
  }));
}

function diskKey(call: Call, _: string, config: Config): Target[] {
  // The account's default EBS key may be one of its own.
  const fallback = arn(call, "kms", "key/default");
  const keys = call.launch
    ? members(call.launch, "BlockDeviceMapping").map((disk) => text(disk, "Ebs.KmsKeyId") || fallback)
    : [config.host?.kms_key ?? fallback];
  const through = { "kms:ViaService": `ec2.${call.region}.amazonaws.com`, "kms:GrantIsForAWSResource": "true" };
  return keys.map((resource) => ({ resource, keys: through }));
}

function transactionParts(call: Call, needed: string): Target[] {
  const kind = needed.replace(/^dynamodb:|Item$/g, "");
  return (call.params.TransactItems as Record<string, Fields>[])
    .flatMap((item) => list<Fields>(item[kind]))
    .map((part) => ({
      resource: arn(call, "dynamodb", `table/${part.TableName}`),
      keys: { "dynamodb:EnclosingOperation": call.action },
    }));
}

function taggedAtCreation(call: Call): Target[] {
  return [...tagsAtCreation(call)].map(([type, tags]) => ({
    resource: ec2Arn(call, type, NEW),
    keys: { ...requestTags(tags), "ec2:CreateAction": call.action },
  }));
}

/** The launch that Auto Scaling tries for whoever makes or changes a group. */
function asLaunch(call: Call): Call {
  return { ...call, service: "ec2", action: "RunInstances" };
}

function imageParameter(call: Call): Target[] | Promise<Target[]> {
  const [, name] = text(call.params, "LaunchTemplateData.ImageId")?.split("resolve:ssm:") ?? [];
  return name ? targetsOf({ ...call, service: "ssm", action: "GetParameters", params: { Name: name } }) : [];
}

/** By the service that is called. */
const SERVICE_ROLES: Record<string, string> = {
  autoscaling: "autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling",
  ec2: "transitgateway.amazonaws.com/AWSServiceRoleForVPCTransitGateway",
  elasticloadbalancing: "elasticloadbalancing.amazonaws.com/AWSServiceRoleForElasticLoadBalancing",
  route53resolver: "route53resolver.amazonaws.com/AWSServiceRoleForRoute53Resolver",
};

function serviceRole(call: Call): Target[] {
  return [{ resource: arn(call, "iam", `role/aws-service-role/${SERVICE_ROLES[call.service]}`), keys: {} }];
}

export const PLACES: Record<string, (call: Call, needed: string, config: Config) => Target[] | Promise<Target[]>> = {
  "tagged-at-creation": taggedAtCreation,
  "itself-if-tagged": (call) => (Object.keys(givenTags(call)).length > 0 ? targetsOf(call) : []),
  itself: targetsOf,
  // A release has no link, since a manager or a proxy fetches it under its own role. Nor has a result of `check`.
  "linked-object": (call) => (/^(manager|proxy|checks)\//.test(text(call.params, "Key") ?? "") ? [] : targetsOf(call)),
  "new-key": (call) => [{ ...unplaced(call), resource: arn(call, "kms", `key/${NEW}`) }],
  "locked-bucket": (call) => (text(call.params, "Bucket")?.endsWith("-ev") ? targetsOf(call) : []),
  "no-resource": () => [ANYTHING],
  "some-vpc": (call) => [{ resource: ec2Arn(call, "vpc", NEW), keys: {} }],
  "passed-role": passedRole,
  "disk-key": diskKey,
  "private-dns": (call) =>
    call.params.PrivateDnsEnabled === "true"
      ? [{ resource: arn(call, "route53", `hostedzone/${NEW}`, ""), keys: {} }]
      : [],
  "log-delivery": (call) =>
    (call.params.LogDestinationType ?? "cloud-watch-logs") === "cloud-watch-logs" ? [] : [ANYTHING],
  "service-role": serviceRole,
  "group-launch": (call) => (call.launch ? targetsOf(asLaunch(call)) : []),
  "group-launch-tags": (call) => taggedAtCreation(asLaunch(call)),
  "image-parameter": imageParameter,
  "transaction-parts": transactionParts,
};

/** For an action that takes no resource. Of those, only the creation of a key has conditions on what it asks for. */
function unplaced(call: Call): Target {
  if (call.action !== "CreateKey") return ANYTHING;
  return { resource: "*", keys: { ...requestTags(givenTags(call)), "kms:KeySpec": String(call.params.KeySpec) } };
}

/** Throws for a request that cannot be placed. */
export async function questionsOf(call: Call, config: Config): Promise<Question[]> {
  const own = actionOf(call);
  const questions: Question[] = [];
  const ask = (action: string, targets: Target[]) => {
    for (const { resource: named, keys } of targets) {
      // The simulator's data lets only a load balancer be tagged. One statement has it and its target group alike.
      const resource = action.endsWith("Tags") ? named.replace(":targetgroup/", ":loadbalancer/net/") : named;
      questions.push({ action, resource, keys: { ...keys, "aws:RequestedRegion": call.region } });
    }
  };
  const details = await detailsOf(own);
  if (details) ask(own, details.resourceTypes.length === 0 ? [unplaced(call)] : await targetsOf(call));
  for (const row of ROWS.filter((row) => row.after.some((pattern) => matches(pattern, own)))) {
    const place = required(PLACES[row.on], `place called ${row.on}`);
    for (const needed of row.needs) ask(needed, await place(call, needed, config));
  }
  // A row of its own can stand in for a request that is no action, as for a transaction.
  if (questions.length === 0 || !(details || ROWS.some((row) => row.after.includes(own)))) {
    throw new Error(`${own} is not an IAM action, and implied.yaml does not say what it needs`);
  }
  return questions;
}
