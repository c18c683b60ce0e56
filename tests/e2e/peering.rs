//! The way from the manager to hosts that previews take: made, repaired, audited and removed.

use onehost_lab::Effect;
use serde_json::Value;

use crate::audit::account::assert_failures;
use crate::behind::fleet_tags;
use crate::harness::{Site, findings, items, text};

const MANAGER: &str = "manager: {enabled: true}\n";
const PREVIEWS: &str = "manager: {enabled: true}\npreviews: {ports: [3000, 8080]}\n";

fn changes(plan: &Value) -> Vec<String> {
    let each = items(&plan["changes"])
        .map(|it| format!("{} {}", text(&it["action"]), text(&it["resource"])));
    let mut changes: Vec<_> = each.collect();
    changes.sort();
    changes
}

fn request_peering(site: &Site, vpc: &str, fields: &str) -> String {
    let line = format!(
        "CreateVpcPeeringConnection VpcId={vpc} PeerVpcId={} {fields}",
        site.vpc()
    );
    site.ec2(&line).one("vpcPeeringConnectionId")
}

#[test]
fn previews_are_opened_repaired_and_closed_again() {
    let site = Site::applied(MANAGER);
    let closed = site.inventory();
    site.configure(PREVIEWS);
    site.ok("plan")
        .prints("+ a container reaches the manager")
        .prints("tcp/3000, tcp/8080");

    // As if the replies to two earlier requests had been lost.
    let vpc = site.id_of("Vpcs", "vpcId", "manager");
    for _ in 0..2 {
        request_peering(
            &site,
            &vpc,
            &fleet_tags("vpc-peering-connection", "previews"),
        );
    }
    site.inject("ec2:AcceptVpcPeeringConnection", Some(1), Effect::LoseReply);
    site.ok("apply --yes");
    let active = site.peerings("active");
    assert_eq!((active.len(), site.peerings("deleted").len()), (1, 1));
    site.ok("drift");

    site.ec2(&format!(
        "DeleteVpcPeeringConnection VpcPeeringConnectionId={}",
        active[0]
    ));
    assert_eq!(
        changes(&site.json("drift", 1)),
        [
            "create peering/previews",
            "update route-table/hosts",
            "update route-table/manager"
        ]
    );
    site.inject("ec2:CreateVpcPeeringConnection", Some(1), Effect::LoseReply);
    site.ok("apply --yes");
    site.ok("drift");

    let id = site.peerings("active").remove(0);
    site.ec2(&format!(
        "DeleteTags ResourceId.1={id} Tag.1.Key=onehost:fleet"
    ));
    site.run("apply --yes")
        .exits(4)
        .says(&format!("{id} already joins these VPCs"));
    site.ec2(&format!(
        "CreateTags ResourceId.1={id} Tag.1.Key=onehost:fleet Tag.1.Value=demo"
    ));

    site.configure(MANAGER);
    site.ok("apply --yes");
    assert_eq!(site.inventory(), closed);
    assert!(!site.ec2("DescribeRouteTables").0.contains("pcx-"));
}

#[test]
fn a_peered_fleet_can_move_to_another_range_and_is_destroyed_whole() {
    let site = Site::replay();
    let empty = site.counts();
    // The second range moves the manager's too.
    for range in ["10.80.0.0/16", "172.20.0.0/16"] {
        site.configure(&format!("{PREVIEWS}network: {{cidr: {range}}}"));
        site.ok("apply --yes");
        site.ok("drift");
        assert_eq!(site.peerings("active").len(), 1);
    }
    site.ok("destroy --yes --delete-ledger");
    assert_eq!(site.counts(), empty);
}

#[test]
fn no_neighbours_the_audit_accepts_the_opening_and_nothing_wider() {
    let site = Site::filled(&format!(
        "{PREVIEWS}pool: {{warm: 1}}\nnetwork: {{allow_cidrs: [192.168.0.0/16]}}"
    ));
    let (vpc, subnet, hosts) = (site.vpc(), site.subnet(), site.group("onehost-demo-hosts"));
    let manager = site
        .ec2(
            "DescribeSecurityGroups Filter.1.Name=group-name Filter.1.Value.1=onehost-demo-manager",
        )
        .one("groupId");
    let launch = |fields: &str| {
        let fields = format!(
            "SecurityGroupId.1={manager} {} {fields}",
            fleet_tags("instance", "manager")
        );
        let id = site.launch_in(&site.id_of("Subnets", "subnetId", "manager"), &fields);
        site.ec2(&format!("DescribeInstances InstanceId.1={id}"))
            .one("networkInterfaceId")
    };
    let genuine = launch("IamInstanceProfile.Name=onehost-demo-us-east-1-manager");

    site.ok("audit --save-evidence open.json");
    site.ok("audit --evidence open.json --format html")
        .prints("<code>preview</code>");
    for source in ["--evidence open.json", "--design"] {
        site.ok(&format!("blast-radius {source}"))
            .prints("preview URL");
        let radius = site.json(&format!("blast-radius {source}"), 0);
        let path = items(&radius["container"]["paths"]).find(|it| it["kind"] == "preview");
        assert_eq!(path.unwrap()["traffic"], "tcp/3000, tcp/8080");
        assert!(items(&radius["host_root"]["paths"]).all(|it| it["kind"] != "instance"));
    }

    site.inject("ec2:DescribeVpcPeeringConnections", None, Effect::Deny);
    let report = site.json("audit --cloud-only", 3);
    for check in ["security-groups", "routes"] {
        assert_ne!(findings(&report, check, "unknown").len(), 0, "{check}");
    }
    site.heal();

    site.configure(MANAGER);
    assert_failures(
        &site.json("audit --cloud-only", 1),
        &[
            ("security-groups", &hosts, "accept no connection"),
            ("routes", &subnet, "192.168.255.0/28 to pcx-"),
        ],
    );
    site.configure(&format!(
        "{PREVIEWS}network: {{allow_cidrs: [192.168.0.0/16]}}"
    ));

    let admit = |group: &str, protocol: &str, (from, to): (u16, u16), peer: &str| {
        let kind = if peer.starts_with("sg-") {
            "Groups.1.GroupId"
        } else {
            "IpRanges.1.CidrIp"
        };
        let fields = [
            format!("IpProtocol={protocol}"),
            format!("FromPort={from}"),
            format!("ToPort={to}"),
            format!("{kind}={peer}"),
        ];
        let fields = fields.map(|it| format!("IpPermissions.1.{it}")).join(" ");
        site.ec2(&format!(
            "AuthorizeSecurityGroupIngress GroupId={group} {fields}"
        ));
    };
    admit(&hosts, "tcp", (22, 22), &manager);
    admit(&hosts, "tcp", (3000, 8080), &manager);
    admit(&hosts, "udp", (3000, 3000), &manager);
    admit(&hosts, "tcp", (3000, 3000), "192.168.255.0/28");
    admit(&hosts, "tcp", (8080, 8080), &hosts);
    admit(&manager, "tcp", (22, 22), "203.0.113.7/32");
    admit(&manager, "tcp", (23, 23), &hosts);
    let impostor = launch("");
    let spare = format!(
        "CreateNetworkInterface SubnetId={} SecurityGroupId.1={manager}",
        site.id_of("Subnets", "subnetId", "manager")
    );
    let spare = site.ec2(&spare).one("networkInterfaceId");
    let own = site.peerings("active").remove(0);
    let other = request_peering(
        &site,
        &site.ec2("CreateVpc CidrBlock=10.9.0.0/16").one("vpcId"),
        "",
    );
    site.ec2(&format!(
        "AcceptVpcPeeringConnection VpcPeeringConnectionId={other}"
    ));
    let table = site.id_of("RouteTables", "routeTableId", "hosts");
    for (range, peering) in [("192.168.255.8/29", &other), ("192.168.254.0/24", &own)] {
        site.ec2(&format!("CreateRoute RouteTableId={table} DestinationCidrBlock={range} VpcPeeringConnectionId={peering}"));
    }

    let report = site.json("audit --cloud-only", 1);
    assert_failures(
        &report,
        &[
            ("security-groups", &hosts, &format!("tcp/22 from {manager}")),
            ("security-groups", &hosts, "tcp/3000-8080 from"),
            ("security-groups", &hosts, "udp/3000 from"),
            ("security-groups", &hosts, "tcp/3000 from 192.168.255.0/28"),
            ("security-groups", &hosts, &format!("tcp/8080 from {hosts}")),
            ("security-groups", &manager, "tcp/22 from 203.0.113.7/32"),
            ("security-groups", &manager, &format!("tcp/23 from {hosts}")),
            ("security-groups", &manager, &impostor),
            ("security-groups", &manager, &spare),
            ("routes", &subnet, &format!("192.168.255.8/29 to {other}")),
            ("routes", &subnet, &format!("192.168.254.0/24 to {own}")),
            ("routes", &vpc, &other),
        ],
    );
    let failures = findings(&report, "security-groups", "fail");
    assert!(
        failures
            .iter()
            .all(|it| !text(&it["message"]).contains(&genuine))
    );
}
