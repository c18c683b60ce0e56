//! Changes made behind onehost's back.

mod repairs;

use std::collections::BTreeSet;

use onehost_lab::Effect;

use crate::harness::{Site, action, items, text};

const ROLE: &str = "RoleName=onehost-demo-us-east-1-host";
const ADMIN: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
const OPEN_SSH: &str =
    "IpPermissions.1.IpProtocol=tcp IpPermissions.1.FromPort=22 IpPermissions.1.ToPort=22";

fn attach_policy(site: &Site) -> String {
    let arn = site
        .iam(&format!(
            "CreatePolicy PolicyName=baseline 'PolicyDocument={ADMIN}'"
        ))
        .one("Arn");
    site.iam(&format!("AttachRolePolicy {ROLE} PolicyArn={arn}"));
    arn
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
