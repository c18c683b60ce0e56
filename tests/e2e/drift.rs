//! Changes made behind onehost's back.

use std::collections::BTreeSet;

use onehost_lab::Effect;
use serde_json::{Value, json};

use crate::behind::LEDGER;
use crate::harness::{Site, action, items, text};

const ROLE: &str = "RoleName=onehost-demo-us-east-1-host";
const ADMIN: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
const OPEN_SSH: &str =
    "IpPermissions.1.IpProtocol=tcp IpPermissions.1.FromPort=22 IpPermissions.1.ToPort=22";

/// One change, then the resource and the text that its report must hold.
type Case = (fn(&Site), &'static str, &'static str);

fn reported_and_repaired(settings: &str, cases: &[Case]) {
    let site = Site::applied(settings);
    for (change, resource, expected) in cases {
        change(&site);
        let drift = site.json("drift", 1);
        let found = items(&drift["changes"]).find(|change| {
            change["resource"] == *resource && change.to_string().contains(expected)
        });
        let found = found.unwrap_or_else(|| panic!("no {resource} with {expected}: {drift:#}"));
        if *resource != "parameter/config" {
            assert_eq!(found["cause"], "changed-in-aws", "{found}");
        }
        site.ok("apply --yes");
        site.ok("drift");
    }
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

#[test]
fn of_the_network() {
    let cases: &[Case] = &[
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
                    "DeleteVpcEndpoints VpcEndpointId.1={}",
                    endpoint(site)
                )))
            },
            "endpoint/ssm",
            "create",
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
    reported_and_repaired("tags: {team: platform}\nnetwork: {egress: internet}", cases);
}

#[test]
fn of_roles_templates_documents_and_the_ledger() {
    let cases: &[Case] = &[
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
            |site| {
                let version = new_template_version(site, "MetadataOptions.HttpTokens=optional");
                site.ec2(&format!(
                    "ModifyLaunchTemplate LaunchTemplateId={} SetDefaultVersion={version}",
                    site.template()
                ));
            },
            "launch-template/host",
            r#""field":"metadata[tokens]","from":"optional""#,
        ),
        (
            |site| {
                drop(site.ec2(&format!(
                    "DeleteLaunchTemplate LaunchTemplateId={}",
                    site.template()
                )))
            },
            "launch-template/host",
            "create",
        ),
        (
            |site| drop(edit_document(site)),
            "document/probe",
            "unreleased_version",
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
                drop(site.call("ssm:PutParameter", json!({ "Name": "/onehost/demo/config", "Type": "String", "Value": "x", "Overwrite": true })))
            },
            "parameter/config",
            "value",
        ),
    ];
    reported_and_repaired("", cases);
}

#[test]
fn of_the_dns_firewall() {
    let cases: &[Case] = &[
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
                let association = resolver_id(site, "FirewallRuleGroupAssociations", "resolver");
                site.call(
                    "route53resolver:DisassociateFirewallRuleGroup",
                    json!({ "FirewallRuleGroupAssociationId": association }),
                );
            },
            "dns-association/resolver",
            "create",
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
    reported_and_repaired("", cases);
}

#[test]
fn what_others_add_is_reported_and_left_alone() {
    let site = Site::applied("");
    let vpc = site.vpc();
    let other = site.ec2("CreateVpc CidrBlock=10.1.0.0/16").one("vpcId");
    let boundary = site
        .iam(&format!(
            "CreatePolicy PolicyName=boundary 'PolicyDocument={ADMIN}'"
        ))
        .one("Arn");
    site.iam(&format!(
        "PutRolePermissionsBoundary {ROLE} PermissionsBoundary={boundary}"
    ));
    let add =
        |kind: &str, request: String, id: &str| format!("{kind}/{}", site.ec2(&request).one(id));
    let expected = BTreeSet::from([
        add(
            "peering",
            format!("CreateVpcPeeringConnection VpcId={vpc} PeerVpcId={other}"),
            "vpcPeeringConnectionId",
        ),
        add(
            "peering",
            format!("CreateVpcPeeringConnection VpcId={other} PeerVpcId={vpc}"),
            "vpcPeeringConnectionId",
        ),
        add(
            "subnet",
            format!("CreateSubnet VpcId={vpc} CidrBlock=10.80.200.0/24"),
            "subnetId",
        ),
        add(
            "security-group",
            format!("CreateSecurityGroup VpcId={vpc} GroupName=theirs GroupDescription=x"),
            "groupId",
        ),
        add(
            "route-table",
            format!("CreateRouteTable VpcId={vpc}"),
            "routeTableId",
        ),
        add(
            "network-acl",
            format!("CreateNetworkAcl VpcId={vpc}"),
            "networkAclId",
        ),
        add(
            "endpoint",
            format!("CreateVpcEndpoint VpcId={vpc} ServiceName=com.amazonaws.us-east-1.s3"),
            "vpcEndpointId",
        ),
        add(
            "network-interface",
            format!("CreateNetworkInterface SubnetId={}", site.subnet()),
            "networkInterfaceId",
        ),
        add(
            "address-range",
            format!("AssociateVpcCidrBlock VpcId={vpc} CidrBlock=10.81.0.0/16"),
            "associationId",
        ),
        format!("instance/{}", site.launch_stranger("")),
        "permissions-boundary/host".to_owned(),
    ]);
    let writes = site.writes_during(|| {
        let drift = site.json("drift", 1);
        assert!(items(&drift["changes"]).all(|change| change["action"] == "foreign"));
        assert_eq!(
            items(&drift["changes"])
                .map(|change| text(&change["resource"]))
                .collect::<BTreeSet<_>>(),
            expected
        );
        site.ok("apply --yes").prints("Not the fleet's");
    });
    assert_eq!(writes, [""; 0]);
}

#[test]
fn a_change_in_aws_is_told_from_one_not_yet_applied() {
    let site = Site::applied("");
    site.ec2(&format!(
        "ModifyVpcAttribute VpcId={} EnableDnsHostnames.Value=false",
        site.vpc()
    ));
    site.configure("host: {disk_gib: 40}");
    let drift = site.json("drift", 1);
    let causes: Vec<String> = items(&drift["changes"])
        .map(|change| format!("{} {}", text(&change["resource"]), text(&change["cause"])))
        .collect();
    assert_eq!(
        causes,
        [
            "vpc/hosts changed-in-aws",
            "launch-template/host not-yet-applied",
            "parameter/config not-yet-applied"
        ]
    );
}

#[test]
fn rewriting_and_reordering_are_not_drift() {
    let site = Site::applied("");
    let trust = r#"{"Statement":{"Sid":"","Action":["STS:AssumeRole"],"Principal":{"Service":["ec2.amazonaws.com"]},"Effect":"Allow"},"Version":"2012-10-17"}"#;
    site.iam(&format!(
        "UpdateAssumeRolePolicy {ROLE} 'PolicyDocument={}'",
        trust.replace("STS", "sts")
    ));
    let group = site.group("onehost-demo-endpoints");
    let rule = format!(
        "GroupId={group} {} IpPermissions.1.IpRanges.1.CidrIp=10.80.0.0/19",
        OPEN_SSH.replace("22", "443")
    );
    site.ec2(&format!("RevokeSecurityGroupIngress {rule}"));
    site.ec2(&format!(
        "AuthorizeSecurityGroupIngress {rule} IpPermissions.1.IpRanges.1.Description=reworded"
    ));
    site.ok("drift").prints("No drift");
}

#[test]
fn ignored_tags_and_waivers_are_respected_until_they_expire() {
    let settings = |expires: &str, team: &str| {
        format!(
            "tags: {{team: {team}}}\ndrift:\n  ignore_tag_prefixes: ['org:']\n  waivers:\n\
             \x20 - {{resource: role/host, field: 'attached_policies[*/baseline]', reason: 'ours {{{{x}}}}', expires: {expires}}}\n\
             \x20 - {{resource: endpoint/*, field: '*guardduty-data*', reason: theirs, expires: {expires}}}"
        )
    };
    let site = Site::applied(&settings("2999-01-01", "a"));
    let vpc = site.vpc();
    attach_policy(&site);
    site.ec2(&format!(
        "CreateTags ResourceId.1={vpc} Tag.1.Key=org:unit Tag.1.Value=7"
    ));
    site.ec2(&format!("CreateVpcEndpoint VpcId={vpc} VpcEndpointType=Interface ServiceName=com.amazonaws.us-east-1.guardduty-data"));
    assert_eq!(items(&site.json("drift", 0)["waived"]).count(), 2);

    // An apply that edits the very resources that carry them.
    site.configure(&settings("2999-01-01", "b"));
    site.ok("apply --yes");
    assert_eq!(
        site.iam(&format!("ListAttachedRolePolicies {ROLE}"))
            .all("PolicyName"),
        ["baseline"]
    );
    assert_eq!(
        site.ec2("DescribeVpcs Filter.1.Name=tag:org:unit Filter.1.Value.1=7")
            .all("vpcId"),
        [vpc]
    );
    site.ok("drift --fleet demo").prints("ours {{x}}");

    site.configure(&settings("2020-01-01", "b"));
    site.run("drift")
        .exits(1)
        .prints("attached_policies[")
        .prints("guardduty-data")
        .prints("have expired");
}

#[test]
fn it_only_reads_and_no_denied_read_looks_like_no_drift() {
    let site = Site::applied("");
    assert_eq!(site.writes_during(|| drop(site.ok("drift"))), [""; 0]);
    let reads: BTreeSet<String> = site
        .calls_during(|| drop(site.ok("drift")))
        .iter()
        .map(action)
        .collect();
    assert!(reads.len() > 30, "{reads:?}");
    for read in reads {
        site.inject(&read, None, Effect::Deny);
        let run = site.run("drift").exits(3);
        assert!(
            format!("{}{}", run.stdout, run.stderr).contains(&read),
            "{run:?}"
        );
        site.heal();
    }
}
