// The resources of an EC2 request. AWS's own data says which types an action is authorised against, so a new action
// needs nothing here unless it has a new sort of id.

import {
  arn,
  type Call,
  detailsOf,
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
import type { Keys } from "./judge.js";
import { ACCOUNT, required } from "./policies.js";

/** By the start of an id. An association is no resource to IAM. */
const TYPES: Record<string, string> = {
  ami: "image",
  eipalloc: "elastic-ip",
  eni: "network-interface",
  fl: "vpc-flow-log",
  i: "instance",
  igw: "internet-gateway",
  lt: "launch-template",
  nat: "natgateway",
  pcx: "vpc-peering-connection",
  pl: "prefix-list",
  rtb: "route-table",
  rtbassoc: "association",
  sg: "security-group",
  sgr: "security-group-rule",
  snap: "snapshot",
  subnet: "subnet",
  tgw: "transit-gateway",
  "tgw-attach": "transit-gateway-attachment",
  vol: "volume",
  vpc: "vpc",
  vpce: "vpc-endpoint",
};

export function ec2Arn(call: Call, type: string, id: string): string {
  return arn(call, "ec2", `${type}/${id}`, ["image", "snapshot"].includes(type) ? "" : ACCOUNT);
}

/** By type of resource. */
export function tagsAtCreation(call: Call): Map<string, Tags> {
  const all = new Map<string, Tags>();
  // A few actions spell it in the plural.
  const names = ["TagSpecification", "TagSpecifications"];
  for (const specification of names.flatMap((name) => members(call.launch ?? call.params, name))) {
    const type = String(specification.ResourceType);
    all.set(type, { ...all.get(type), ...pairs(members(specification, "Tag")) });
  }
  return all;
}

export async function ec2Targets(call: Call): Promise<Target[]> {
  const types = required(await detailsOf(`ec2:${call.action}`), `action ec2:${call.action}`).resourceTypes;
  const found: [string, Target][] = [];
  for (const id of namedIds(call)) {
    const type = required(TYPES[id.replace(/-[0-9a-f]+$/, "")], `type for the id ${id} in src/ec2.ts`);
    if (!types.some((it) => it.name === type)) continue;
    const known = call.resources?.[id];
    const keys = {
      ...prefixed("aws:ResourceTag", known?.tags),
      ...present({ "ec2:Owner": known?.owner, "ec2:InstanceProfile": known?.profile }),
      ...changeKeys(call),
    };
    found.push([type, { resource: ec2Arn(call, type, id), keys }]);
  }
  const tags = tagsAtCreation(call);
  for (const type of types) {
    // Only what an action creates can take tags from the request, tagging itself aside.
    const isNew = type.conditionKeys.some((key) => key.startsWith("aws:RequestTag")) && !call.action.endsWith("Tags");
    const always = type.required || ["volume", "security-group-rule"].includes(type.name);
    if (!isNew || !(always || tags.has(type.name))) continue;
    for (const settings of call.launch ? launchKeys(call, call.launch, type.name) : [{}]) {
      const keys = { ...requestTags(tags.get(type.name) ?? {}), ...settings };
      found.push([type.name, { resource: ec2Arn(call, type.name, NEW), keys }]);
    }
  }
  for (const type of types.filter((it) => it.required && !found.some(([name]) => name === it.name))) {
    // A launch that names no group or subnet gets the default one, which is not the fleet's.
    if (!call.launch) throw new Error(`ec2:${call.action} names no ${type.name}`);
    found.push([type.name, { resource: ec2Arn(call, type.name, "default"), keys: {} }]);
  }
  return found.map(([, target]) => target);
}

function namedIds(call: Call): Set<string> {
  const fields = Object.entries(call.launch ?? call.params);
  // The peer of a rule is not authorised.
  const own = fields.filter(([name]) => /Ids?(\.\d+)?$/.test(name) && !name.startsWith("IpPermissions."));
  const ids = own.map(([, value]) => String(value)).filter((value) => /^[a-z-]+-[0-9a-f]{8,}$/.test(value));
  // The lab adds the snapshots of a launch's image, and the VPC that accepts a peering.
  const implies = call.launch || call.action === "AcceptVpcPeeringConnection";
  return new Set([...ids, ...(implies ? Object.keys(call.resources ?? {}) : [])]);
}

function changeKeys({ action, params }: Call): Keys {
  const tags = pairs(members(params, "Tag"));
  if (action === "CreateTags") return requestTags(tags);
  if (action === "DeleteTags" && Object.keys(tags).length > 0) return { "aws:TagKeys": Object.keys(tags) };
  if (action !== "ModifyImageAttribute") return {};
  const structure = Object.keys(params).find((name) => name.includes("."));
  return present({ "ec2:Attribute": text(params, "Attribute") ?? structure?.split(".")[0] });
}

export function profileName(launch: Fields): string | undefined {
  return text(launch, "IamInstanceProfile.Name") ?? text(launch, "IamInstanceProfile.Arn")?.split("/").pop();
}

/** One set for each new resource of the type, with EC2's defaults. */
function launchKeys(call: Call, launch: Fields, type: string): Keys[] {
  const each = (name: string) => (members(launch, name).length > 0 ? members(launch, name) : [{}]);
  if (type === "volume") {
    return each("BlockDeviceMapping").map((disk) => ({ "ec2:Encrypted": text(disk, "Ebs.Encrypted") ?? "false" }));
  }
  if (type === "network-interface") {
    return each("NetworkInterface").map((it) =>
      present({ "ec2:AssociatePublicIpAddress": text(it, "AssociatePublicIpAddress") }),
    );
  }
  const [template, profile] = [text(launch, "LaunchTemplate.LaunchTemplateId"), profileName(launch)];
  return [
    present({
      "ec2:LaunchTemplate": template && ec2Arn(call, "launch-template", template),
      "ec2:InstanceProfile": profile && arn(call, "iam", `instance-profile/${profile}`),
      "ec2:InstanceType": text(launch, "InstanceType"),
      "ec2:MetadataHttpTokens": text(launch, "MetadataOptions.HttpTokens") ?? "optional",
      "ec2:MetadataHttpPutResponseHopLimit": text(launch, "MetadataOptions.HttpPutResponseHopLimit") ?? "1",
    }),
  ];
}
