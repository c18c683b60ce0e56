//! Changes that another client makes to the fleet's own resources. Those of one list do not undo each other.

use serde_json::{Value, json};

use super::{ADMIN, OPEN_SSH, ROLE};
use crate::harness::behind::{BUCKET, LEDGER};
use crate::harness::{Site, items, text};

/// One change, then the resource and the text that its report must hold.
pub type Case = (fn(&Site), &'static str, &'static str);

const KEY_ALIAS: &str = "alias/onehost-demo-evidence";

fn signing_key(site: &Site) -> Value {
    site.call("kms:DescribeKey", json!({ "KeyId": KEY_ALIAS }))["KeyMetadata"]["KeyId"].clone()
}

fn attach_policy(site: &Site) -> String {
    let arn = site
        .iam(&format!(
            "CreatePolicy PolicyName=baseline 'PolicyDocument={ADMIN}'"
        ))
        .one("Arn");
    site.iam(&format!("AttachRolePolicy {ROLE} PolicyArn={arn}"));
    arn
}

fn route_table(site: &Site, name: &str) -> String {
    site.id_of("RouteTables", "routeTableId", name)
}

fn endpoint(site: &Site) -> String {
    site.id_of("VpcEndpoints", "vpcEndpointId", "ssm")
}

fn new_template_version(site: &Site, data: &str) -> String {
    let request = format!(
        "CreateLaunchTemplateVersion LaunchTemplateId={} LaunchTemplateData.{data}",
        site.template()
    );
    site.ec2(&request).one("versionNumber")
}

fn edit_document(site: &Site) -> Value {
    let step = json!({ "action": "aws:runShellScript", "name": "run", "inputs": { "runCommand": ["true"] } });
    let content =
        json!({ "schemaVersion": "2.2", "description": "edited", "mainSteps": [step] }).to_string();
    let update =
        json!({ "Name": "onehost-demo-probe", "DocumentVersion": "$LATEST", "Content": content });
    site.call("ssm:UpdateDocument", update)["DocumentDescription"]["DocumentVersion"].clone()
}

fn resolver_id(site: &Site, list: &str, name: &str) -> String {
    let listed = site.call(&format!("route53resolver:List{list}"), json!({}));
    text(
        &items(&listed[list])
            .find(|item| item["Name"] == format!("onehost-demo-{name}"))
            .unwrap()["Id"],
    )
}

pub const OF_THE_NETWORK: &[Case] = &[
    (
        |site| {
            let group = site.group("onehost-demo-hosts");
            site.ec2(&format!("AuthorizeSecurityGroupIngress GroupId={group} {OPEN_SSH} IpPermissions.1.IpRanges.1.CidrIp=0.0.0.0/0"));
        },
        "security-group/hosts",
        "rules[tcp/22 from 0.0.0.0/0]",
    ),
    (
        |site| {
            let group = site.group("onehost-demo-hosts");
            site.ec2(&format!("AuthorizeSecurityGroupEgress GroupId={group} {OPEN_SSH} IpPermissions.1.Ipv6Ranges.1.CidrIpv6=::/0"));
        },
        "security-group/hosts",
        "rules[tcp/22 to ::/0]",
    ),
    (
        |site| {
            let group = site.group("onehost-demo-endpoints");
            let rules = site.ec2(&format!(
                "DescribeSecurityGroupRules Filter.1.Name=group-id Filter.1.Value.1={group}"
            ));
            site.ec2(&format!(
                "RevokeSecurityGroupIngress GroupId={group} SecurityGroupRuleId.1={}",
                rules.one("securityGroupRuleId")
            ));
        },
        "security-group/endpoints",
        "rules[tcp/443 from 10.80.",
    ),
    (
        |site| {
            let group = site.group("default");
            site.ec2(&format!("AuthorizeSecurityGroupIngress GroupId={group} {OPEN_SSH} IpPermissions.1.Groups.1.GroupId={group}"));
        },
        "default-security-group/hosts",
        "rules[tcp/22 from sg-",
    ),
    (
        |site| {
            let (table, gateway) = (
                route_table(site, "hosts"),
                site.id_of("InternetGateways", "internetGatewayId", "nat"),
            );
            site.ec2(&format!("CreateRoute RouteTableId={table} DestinationCidrBlock=203.0.113.0/24 GatewayId={gateway}"));
        },
        "route-table/hosts",
        "routes[203.0.113.0/24]",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteRoute RouteTableId={} DestinationCidrBlock=0.0.0.0/0",
                route_table(site, "builder")
            )))
        },
        "route-table/builder",
        "routes[0.0.0.0/0]",
    ),
    (
        |site| {
            let association = site.id_of("RouteTables", "routeTableAssociationId", "nat");
            site.ec2(&format!(
                "ReplaceRouteTableAssociation AssociationId={association} RouteTableId={}",
                route_table(site, "hosts")
            ));
        },
        "subnet/nat",
        "route_table",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "ModifySubnetAttribute SubnetId={} MapPublicIpOnLaunch.Value=true",
                site.subnet()
            )))
        },
        "subnet/hosts-1",
        "public_addresses",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "ModifyVpcAttribute VpcId={} EnableDnsHostnames.Value=false",
                site.vpc()
            )))
        },
        "vpc/hosts",
        "dns_hostnames",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteNatGateway NatGatewayId={}",
                site.id_of("NatGateways", "natGatewayId", "nat")
            )))
        },
        "nat-gateway/nat",
        "create",
    ),
    (
        |site| {
            let (gateway, vpc) = (
                site.id_of("InternetGateways", "internetGatewayId", "builder"),
                site.id_of("Vpcs", "vpcId", "builder"),
            );
            site.ec2(&format!(
                "DetachInternetGateway InternetGatewayId={gateway} VpcId={vpc}"
            ));
        },
        "internet-gateway/builder",
        "vpc",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "ModifyVpcEndpoint VpcEndpointId={} 'PolicyDocument={ADMIN}'",
                endpoint(site)
            )))
        },
        "endpoint/ssm",
        "policy",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteFlowLogs FlowLogId.1={}",
                site.id_of("FlowLogs", "flowLogId", "hosts")
            )))
        },
        "flow-log/hosts",
        "create",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "CreateTags ResourceId.1={} Tag.1.Key=x Tag.1.Value=y",
                site.vpc()
            )))
        },
        "vpc/hosts",
        "tags[x]",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteTags ResourceId.1={} Tag.1.Key=team",
                site.subnet()
            )))
        },
        "subnet/hosts-1",
        "tags[team]",
    ),
];

pub const OF_THE_REST: &[Case] = &[
    (
        |site| drop(site.call("kms:DisableKey", json!({ "KeyId": signing_key(site) }))),
        "signing-key/evidence",
        "enabled",
    ),
    (
        |site| {
            let lock = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled><Rule><DefaultRetention>\
                <Mode>GOVERNANCE</Mode><Days>400</Days></DefaultRetention></Rule></ObjectLockConfiguration>";
            site.rest("PUT", &format!("/{BUCKET}-ev?object-lock"), lock);
        },
        "bucket/evidence",
        "lock_days",
    ),
    (
        |site| drop(attach_policy(site)),
        "role/host",
        "attached_policies[arn:aws:iam::123456789012:policy/baseline]",
    ),
    (
        |site| {
            drop(site.iam(&format!(
                "PutRolePolicy {ROLE} PolicyName=more 'PolicyDocument={ADMIN}'"
            )))
        },
        "role/host",
        "inline_policies[more]",
    ),
    (
        |site| {
            drop(site.iam(&format!(
                "PutRolePolicy {ROLE} PolicyName=ssm-channel 'PolicyDocument={ADMIN}'"
            )))
        },
        "role/host",
        "inline_policies[ssm-channel]",
    ),
    (
        |site| {
            let trust = r#"{"Version":"2012-10-17","Statement":{"Effect":"Allow","Principal":{"AWS":"*"},"Action":"sts:AssumeRole"}}"#;
            site.iam(&format!(
                "UpdateAssumeRolePolicy {ROLE} 'PolicyDocument={trust}'"
            ));
        },
        "role/host",
        "trust",
    ),
    (
        |site| {
            drop(site.iam(&format!("RemoveRoleFromInstanceProfile {ROLE} InstanceProfileName=onehost-demo-us-east-1-host")))
        },
        "instance-profile/host",
        "role",
    ),
    (
        |site| drop(new_template_version(site, "KeyName=mine")),
        "launch-template/host",
        "unreleased_version",
    ),
    (
        |site| drop(edit_document(site)),
        "document/probe",
        "unreleased_version",
    ),
    (
        |site| {
            let share = json!({ "Name": "onehost-demo-exec", "PermissionType": "Share", "AccountIdsToAdd": ["111111111111"] });
            site.call("ssm:ModifyDocumentPermission", share);
        },
        "document/exec",
        "shared_with[111111111111]",
    ),
    (
        |site| {
            drop(site.call(
                "dynamodb:UpdateTable",
                json!({ "TableName": LEDGER, "DeletionProtectionEnabled": false }),
            ))
        },
        "table/ledger",
        "deletion_protection",
    ),
    (
        |site| {
            let off = json!({ "TableName": LEDGER, "PointInTimeRecoverySpecification": { "PointInTimeRecoveryEnabled": false } });
            site.call("dynamodb:UpdateContinuousBackups", off);
        },
        "table/ledger",
        "point_in_time_recovery",
    ),
    (
        |site| {
            drop(site.call(
                "logs:PutRetentionPolicy",
                json!({ "logGroupName": "/onehost/demo/flowlogs", "retentionInDays": 1 }),
            ))
        },
        "log-group/flowlogs",
        "retention_days",
    ),
    (
        |site| {
            let list = resolver_id(site, "FirewallDomainLists", "allowed");
            site.call("route53resolver:UpdateFirewallDomains", json!({ "FirewallDomainListId": list, "Operation": "ADD", "Domains": ["*.example"] }));
        },
        "dns-domain-list/allowed",
        "domains[*.example.]",
    ),
    (
        |site| {
            let (group, list) = (
                resolver_id(site, "FirewallRuleGroups", "resolver"),
                resolver_id(site, "FirewallDomainLists", "blocked"),
            );
            site.call(
                "route53resolver:DeleteFirewallRule",
                json!({ "FirewallRuleGroupId": group, "FirewallDomainListId": list }),
            );
        },
        "dns-rule-group/resolver",
        "action=BLOCK",
    ),
    (
        |site| {
            let mut rule = json!({
                "FirewallRuleGroupId": resolver_id(site, "FirewallRuleGroups", "resolver"),
                "FirewallDomainListId": resolver_id(site, "FirewallDomainLists", "allowed"),
            });
            site.call("route53resolver:DeleteFirewallRule", rule.clone());
            (rule["Action"], rule["Priority"]) = ("ALLOW".into(), 100.into());
            site.call("route53resolver:CreateFirewallRule", rule);
        },
        "dns-rule-group/resolver",
        "trusts_aliases=false",
    ),
    (
        |site| {
            drop(site.call(
                "route53resolver:UpdateFirewallConfig",
                json!({ "ResourceId": site.vpc(), "FirewallFailOpen": "ENABLED" }),
            ))
        },
        "dns-association/resolver",
        "fail_open",
    ),
    (
        |site| {
            let id = site.id_of("VpcEndpoints", "vpcEndpointId", "s3");
            site.ec2(&format!("ModifyVpcEndpoint VpcEndpointId={id} DnsOptions.PrivateDnsOnlyForInboundResolverEndpoint=true"));
        },
        "endpoint/s3",
        "private_dns",
    ),
];

/// These would hide one of the above.
pub const OF_THE_SAME_RESOURCES: &[Case] = &[
    (
        |site| {
            drop(site.call(
                "kms:ScheduleKeyDeletion",
                json!({ "KeyId": signing_key(site) }),
            ))
        },
        "signing-key/evidence",
        "is_to_be_deleted",
    ),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteVpcEndpoints VpcEndpointId.1={}",
                endpoint(site)
            )))
        },
        "endpoint/ssm",
        "create",
    ),
    (
        |site| {
            let version = new_template_version(
                site,
                "MetadataOptions.HttpTokens=optional LaunchTemplateData.Monitoring.Enabled=true \
                 LaunchTemplateData.UserData=aWQK",
            );
            site.ec2(&format!(
                "ModifyLaunchTemplate LaunchTemplateId={} SetDefaultVersion={version}",
                site.template()
            ));
        },
        "launch-template/host",
        r#""field":"metadata[tokens]","from":"optional""#,
    ),
    // The version above has these two changes as well.
    (
        |_| {},
        "launch-template/host",
        "other_settings[detailed monitoring]",
    ),
    (|_| {}, "launch-template/host", r#""field":"user_data""#),
    (
        |site| {
            drop(site.ec2(&format!(
                "DeleteLaunchTemplate LaunchTemplateId={}",
                site.id_of("LaunchTemplates", "launchTemplateId", "builder")
            )))
        },
        "launch-template/builder",
        "create",
    ),
    (
        |site| {
            let version = edit_document(site);
            site.call(
                "ssm:UpdateDocumentDefaultVersion",
                json!({ "Name": "onehost-demo-probe", "DocumentVersion": version }),
            );
        },
        "document/probe",
        "edited",
    ),
    (
        |site| {
            let association = resolver_id(site, "FirewallRuleGroupAssociations", "resolver");
            site.call(
                "route53resolver:DisassociateFirewallRuleGroup",
                json!({ "FirewallRuleGroupAssociationId": association }),
            );
        },
        "dns-association/resolver",
        "create",
    ),
];

/// The key is still found, by its description.
pub const OF_THE_KEYS_ALIAS: &[Case] = &[(
    |site| drop(site.call("kms:DeleteAlias", json!({ "AliasName": KEY_ALIAS }))),
    "signing-key/evidence",
    "has_alias",
)];

/// Without it, the cause of no other change can be told.
pub const OF_THE_PUBLISHED_CONFIGURATION: &[Case] = &[(
    |site| {
        drop(site.call("ssm:PutParameter", json!({ "Name": "/onehost/demo/config", "Type": "String", "Value": "x", "Overwrite": true })))
    },
    "parameter/config",
    "value",
)];

/// It would hide every other change to that template.
pub const OF_THE_HOSTS_TEMPLATE: &[Case] = &[(
    |site| {
        let template = site.template();
        site.ec2(&format!("DeleteLaunchTemplate LaunchTemplateId={template}"));
    },
    "launch-template/host",
    "create",
)];
