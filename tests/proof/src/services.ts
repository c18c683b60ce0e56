// The resources of a request to any service but EC2, whose ARNs follow from names in the request.

import {
  arn,
  type Call,
  type Fields,
  members,
  NEW,
  pairs,
  prefixed,
  present,
  requestTags,
  type Tags,
  type Target,
  text,
} from "./call.js";
import { ec2Arn, ec2Targets } from "./ec2.js";
import type { Keys } from "./judge.js";
import { ACCOUNT, list, partitionOf, required } from "./policies.js";

/** In whichever shape the service takes them. */
export function givenTags({ params }: Call): Tags {
  if (Array.isArray(params.Tags)) return pairs(params.Tags);
  return (params.tags as Tags | undefined) ?? pairs(members(params, "Tags.member"));
}

function at(call: Call, resource: string, keys: Keys = {}): Target {
  return { resource, keys: { ...requestTags(givenTags(call)), ...keys } };
}

function autoscaling(call: Call): Target[] {
  const { params } = call;
  const member = call.resources?.[text(params, "InstanceId") ?? ""]?.tags["aws:autoscaling:groupName"];
  const name = text(params, "AutoScalingGroupName") ?? text(params, "Tags.member.1.ResourceId") ?? member;
  const version = text(params, "LaunchTemplate.Version");
  const keys = present({ "autoscaling:LaunchTemplateVersionSpecified": version && String(/^\d+$/.test(version)) });
  return list(name).map((it) =>
    at(call, arn(call, call.service, `autoScalingGroup:${NEW}:autoScalingGroupName/${it}`), keys),
  );
}

function cloudwatch(call: Call): Target[] {
  const { params } = call;
  const names = [...list(text(params, "AlarmName")), ...list(params.AlarmNames as string[] | undefined)];
  const arns = [...names.map((name) => arn(call, "cloudwatch", `alarm:${name}`)), ...list(text(params, "ResourceARN"))];
  return arns.map((it) => at(call, it));
}

const BALANCING_CREATES: Record<string, string> = {
  CreateLoadBalancer: "loadbalancer/net",
  CreateTargetGroup: "targetgroup",
};

function elasticloadbalancing(call: Call): Target[] {
  const created = BALANCING_CREATES[call.action];
  if (created) return [at(call, arn(call, call.service, `${created}/${call.params.Name}/${NEW}`))];
  const fields = ["LoadBalancerArn", "ListenerArn", "TargetGroupArn", "ResourceArns.member.1"];
  return fields.flatMap((field) => list(text(call.params, field))).map((it) => at(call, it));
}

function dynamodb(call: Call): Target[] {
  const { params } = call;
  const names = [...list(text(params, "TableName")), ...Object.keys((params.RequestItems as Fields) ?? {})];
  const arns = [...names.map((name) => arn(call, "dynamodb", `table/${name}`)), ...list(text(params, "ResourceArn"))];
  return arns.map((it) => at(call, it));
}

function iam(call: Call): Target[] {
  const policy = text(call.params, "PolicyArn");
  if (policy && call.action.startsWith("GetPolicy")) return [at(call, policy)];
  const profile = text(call.params, "InstanceProfileName");
  if (profile) return [at(call, arn(call, "iam", `instance-profile/${profile}`))];
  return list(text(call.params, "RoleName")).map((role) => {
    const boundary = text(call.params, "PermissionsBoundary") ?? call.resources?.[role]?.boundary;
    return at(call, arn(call, "iam", `role/${role}`), present({ "iam:PermissionsBoundary": boundary }));
  });
}

/** Whichever way a request names a key, the log has it by its id. An alias that leads nowhere has no entry. */
function kms(call: Call): Target[] {
  const keys = Object.entries(call.resources ?? {}).map(([id, { tags }]) =>
    at(call, arn(call, "kms", `key/${id}`), prefixed("aws:ResourceTag", tags)),
  );
  const alias = list(text(call.params, "AliasName")).map((name) => at(call, arn(call, "kms", name)));
  return [...alias, ...(keys.length > 0 ? keys : [at(call, arn(call, "kms", `key/${NEW}`))])];
}

function logs(call: Call): Target[] {
  const stream = text(call.params, "logStreamName");
  const groups = list(text(call.params, "logGroupName")).map((name) =>
    arn(call, "logs", `log-group:${name}${stream ? `:log-stream:${stream}` : ""}`),
  );
  return [...groups, ...list(text(call.params, "resourceArn"))].map((it) => at(call, it));
}

const RESOLVER_IDS = {
  FirewallDomainListId: "firewall-domain-list",
  FirewallRuleGroupId: "firewall-rule-group",
  FirewallRuleGroupAssociationId: "firewall-rule-group-association",
  ResolverQueryLogConfigId: "resolver-query-log-config",
};
const RESOLVER_CREATES: Record<string, string> = {
  AssociateFirewallRuleGroup: "firewall-rule-group-association",
  CreateFirewallDomainList: "firewall-domain-list",
  CreateFirewallRuleGroup: "firewall-rule-group",
  CreateResolverQueryLogConfig: "resolver-query-log-config",
};

function route53resolver(call: Call): Target[] {
  const created = RESOLVER_CREATES[call.action];
  if (created) return [at(call, arn(call, call.service, `${created}/${NEW}`))];
  // In other requests, ResourceId is only the VPC that a query log is tied to.
  const ids = call.action.endsWith("FirewallConfig") ? { ResourceId: "firewall-config" } : RESOLVER_IDS;
  const arns = Object.entries(ids).flatMap(([field, type]) =>
    list(text(call.params, field)).map((id) => arn(call, call.service, `${type}/${id}`)),
  );
  return [...arns, ...list(text(call.params, "ResourceArn"))].map((it) =>
    at(call, it, prefixed("aws:ResourceTag", call.resources?.[it.replace(/.*\//, "")]?.tags)),
  );
}

function ssm(call: Call): Target[] {
  const { params, action } = call;
  if (params.SettingId) return [at(call, arn(call, "ssm", `servicesetting${params.SettingId}`))];
  const name =
    text(params, "DocumentName") ?? text(params, "Name") ?? text(params, "ResourceId") ?? text(params, "Path");
  if (name === undefined || params.Targets) return [];
  // What AWS publishes has no account in its ARN. The simulator wants one, so it gets one that nobody has.
  const account = /^(\/aws\/|AWS-)/.test(name) ? "000000000000" : undefined;
  const isParameter = action.includes("Parameter") || params.ResourceType === "Parameter";
  const rest = isParameter ? `parameter/${name.replace(/^\//, "")}` : `document/${name}`;
  const instances = list(params.InstanceIds as string[] | undefined).map((id) => {
    const tags = call.resources?.[id]?.tags;
    const keys = { ...prefixed("ssm:resourceTag", tags), ...prefixed("aws:ResourceTag", tags) };
    return at(call, ec2Arn(call, "instance", id), keys);
  });
  return [at(call, arn(call, "ssm", rest, account)), ...instances];
}

function s3(call: Call): Target[] {
  const path = [text(call.params, "Bucket"), text(call.params, "Key")].filter(Boolean).join("/");
  return path ? [at(call, `arn:${partitionOf(call.region)}:s3:::${path}`, { "aws:ResourceAccount": ACCOUNT })] : [];
}

const SERVICES: Record<string, (call: Call) => Target[] | Promise<Target[]>> = {
  acm: (call) => list(text(call.params, "CertificateArn")).map((it) => at(call, it)),
  autoscaling,
  cloudwatch,
  dynamodb,
  ec2: ec2Targets,
  elasticloadbalancing,
  iam,
  kms,
  logs,
  route53resolver,
  s3,
  servicequotas: (call) => [at(call, arn(call, call.service, `${call.params.ServiceCode}/${call.params.QuotaCode}`))],
  ssm,
  sts: (call) => list(text(call.params, "RoleArn")).map((role) => at(call, role)),
};

/** For an action that takes a resource. */
export async function targetsOf(call: Call): Promise<Target[]> {
  const targets = await required(SERVICES[call.service], `entry for ${call.service} in src/services.ts`)(call);
  if (targets.length === 0) throw new Error(`src/services.ts finds no resource in ${call.service}:${call.action}`);
  return targets;
}
