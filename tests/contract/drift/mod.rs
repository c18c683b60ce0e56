//! What another client changes must come through the real adapter as drift.

mod changes;

use std::collections::BTreeSet;

use self::changes::Case;
use crate::harness::{Site, items, text};

const ROLE: &str = "RoleName=onehost-demo-us-east-1-host";
const ADMIN: &str =
    r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"*","Resource":"*"}]}"#;
const OPEN_SSH: &str =
    "IpPermissions.1.IpProtocol=tcp IpPermissions.1.FromPort=22 IpPermissions.1.ToPort=22";

#[test]
fn each_change_is_reported_and_repaired_and_each_addition_is_left_alone() {
    // The public range brings a NAT gateway, and closed egress the DNS Firewall.
    let site = Site::applied("tags: {team: platform}\nnetwork: {allow_cidrs: [8.8.8.0/24]}");
    for cases in [
        &[changes::OF_THE_NETWORK, changes::OF_THE_REST].concat(),
        changes::OF_THE_SAME_RESOURCES,
        &[changes::OF_THE_HOSTS_TEMPLATE, changes::OF_THE_KEYS_ALIAS].concat(),
        changes::OF_THE_PUBLISHED_CONFIGURATION,
    ] {
        are_reported_and_repaired(&site, cases);
    }
    what_others_add_is_reported_and_left_alone(&site);
}

fn are_reported_and_repaired(site: &Site, cases: &[Case]) {
    cases.iter().for_each(|(change, ..)| change(site));
    let drift = site.json("drift", 1);
    for (_, resource, expected) in cases {
        let found = items(&drift["changes"]).find(|change| {
            change["resource"] == *resource && change.to_string().contains(expected)
        });
        let found = found.unwrap_or_else(|| panic!("no {resource} with {expected}: {drift:#}"));
        if *resource != "parameter/config" {
            assert_eq!(found["cause"], "changed-in-aws", "{found}");
        }
    }
    site.ok("apply --yes");
    site.ok("drift");
}

fn what_others_add_is_reported_and_left_alone(site: &Site) {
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
