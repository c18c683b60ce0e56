//! What other projects' tools make of the exports and the API. `tests/tools/install` installs those.

mod balancer;
mod deploy;
mod judges;
mod reports;
mod schedule;
mod schemathesis;
mod shell;
mod signatures;

/// Every option that leaves the resolver closed, and text that either tool might act on.
const CLOSED: &str = r#"
account: "123456789012"
tags: {for: "", "null": x, Ref: y, "Fn::Transform": z, "a = b": größe}
network: {egress: none, allow_cidrs: [203.0.113.0/24, 10.9.0.0/24], allow_domains: [example.com, "*.example.net"]}
classes: {big: {instance_types: [m7i.xlarge], disk_gib: 50, warm: 0}}
access:
  permissions_boundary: arn:aws:iam::aws:policy/PowerUserAccess
  host_credentials: strict
  principals: [{principal: "111122223333", roles: [auditor, reader], external_id: "a:b/c"}]
  oidc:
    - issuer: https://token.actions.githubusercontent.com
      provider: new
      audience: sts.amazonaws.com
      subjects: ["repo:acme/infra:ref:refs/heads/main", "repo:acme/infra:environment:{a-b} c"]
      roles: [applier, imager]
drift:
  ignore_tag_prefixes: ["org:", "${var.x}", one]
  waivers:
    - resource: role/nobody
      expires: 2999-01-01
      reason: '${AWS::Region} $${a} $$${b} %{ if c } %%{d} {{resolve:ssm:e}} " \n \ ['
"#;
const OPEN: &str = "network: {egress: internet, zones: [us-east-1c, us-east-1a]}\nmanager: {enabled: true}\npreviews: {ports: [3000, 8080]}";
