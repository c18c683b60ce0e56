//! The way from the manager to hosts that previews and commands take: made, repaired, audited and removed.

use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::resource::{Direction, Kind, Peering, Spec};
use onehost_fake::Effect;
use serde_json::Value;

use crate::harness::{Site, assert_failures, findings, fleet_tags, items, text};
use crate::resources::{authorize, change, id, instance, launch, lend_profile, spec, tag, untag};

const MANAGER: &str = "manager: {enabled: true, direct: false}\n";
const PREVIEWS: &str = "manager: {enabled: true, direct: false}\npreviews: {ports: [3000, 8080]}\n";

fn changes(plan: &Value) -> Vec<String> {
    let each = items(&plan["changes"])
        .map(|it| format!("{} {}", text(&it["action"]), text(&it["resource"])));
    let mut changes: Vec<_> = each.collect();
    changes.sort();
    changes
}

/// Adds a peering from `vpc` to the hosts' VPC.
fn add_peering(site: &Site, vpc: &str, accepted: bool, tags: Tags) -> String {
    let peering = Spec::Peering(Peering {
        vpc: vpc.into(),
        peer_vpc: id(site, "vpc/hosts"),
        accepted,
    });
    site.account().resources.add(peering, tags)
}

/// The id of the fleet's one peering, which must be active.
#[track_caller]
fn active_peering(site: &Site) -> String {
    assert!(matches!(spec(site, "peering/previews"), Spec::Peering(it) if it.accepted));
    id(site, "peering/previews")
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
    let vpc = id(&site, "vpc/manager");
    for _ in 0..2 {
        add_peering(&site, &vpc, false, fleet_tags("previews"));
    }
    site.inject("ec2:AcceptVpcPeeringConnection", Some(1), Effect::LoseReply);
    site.ok("apply --yes");
    let active = active_peering(&site);
    site.ok("drift");

    site.account().resources.remove(Kind::Peering, &active);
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

    let active = untag(&site, "peering/previews");
    site.run("apply --yes")
        .exits(4)
        .says(&format!("{active} already joins these VPCs"));
    tag(&site, "peering/previews", tags::FLEET, "demo");

    site.configure(MANAGER);
    site.ok("apply --yes");
    assert_eq!(site.inventory(), closed);
    for table in ["route-table/hosts", "route-table/manager"] {
        assert!(!format!("{:?}", spec(&site, table)).contains("pcx-"));
    }
}

#[test]
fn a_peered_fleet_can_move_to_another_range_and_is_destroyed_whole() {
    let site = Site::empty();
    let empty = site.counts();
    // The second range moves the manager's too.
    for range in ["10.80.0.0/16", "172.20.0.0/16"] {
        site.configure(&format!("{PREVIEWS}network: {{cidr: {range}}}"));
        site.ok("apply --yes");
        site.ok("drift");
        active_peering(&site);
    }
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.counts(), empty);
}

#[test]
fn no_neighbours_the_audit_accepts_the_opening_and_nothing_wider() {
    let site = Site::filled(&format!(
        "{PREVIEWS}pool: {{warm: 1}}\nnetwork: {{allow_cidrs: [192.168.0.0/16]}}"
    ));
    let (vpc, subnet, hosts) = (
        id(&site, "vpc/hosts"),
        id(&site, "subnet/hosts-1"),
        id(&site, "security-group/hosts"),
    );
    let (manager, beside_it) = (
        id(&site, "security-group/manager"),
        id(&site, "subnet/manager"),
    );
    let launch_in_group = || {
        let id = launch(&site, &beside_it, fleet_tags("manager"));
        let mut account = site.account();
        let description = &mut account.machine(&instance(&id)).description;
        description.security_groups = vec![manager.clone()];
        (id, description.interfaces[0].clone())
    };
    let (installed, genuine) = launch_in_group();
    lend_profile(&site, &installed, "manager");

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
            ("routes", &subnet, "192.168.255.0/24 to pcx-"),
        ],
    );
    site.configure(&format!(
        "{PREVIEWS}network: {{allow_cidrs: [192.168.0.0/16]}}"
    ));

    let admit = |group: &str, protocol: &str, ports, peer: &str| {
        authorize(
            &site,
            group,
            Direction::Ingress,
            (protocol, Some(ports)),
            peer,
        );
    };
    admit(&hosts, "tcp", (22, 22), &manager);
    admit(&hosts, "tcp", (3000, 8080), &manager);
    admit(&hosts, "udp", (3000, 3000), &manager);
    admit(&hosts, "tcp", (3000, 3000), "192.168.255.0/28");
    admit(&hosts, "tcp", (8080, 8080), &hosts);
    admit(&manager, "tcp", (22, 22), "203.0.113.7/32");
    admit(&manager, "tcp", (23, 23), &hosts);
    let (_, impostor) = launch_in_group();
    let spare = site
        .account()
        .resources
        .add_interface(&beside_it, &[&manager]);
    let own = active_peering(&site);
    let theirs = site.account().resources.add_vpc("10.9.0.0/16", Tags::new());
    let other = add_peering(&site, &theirs, true, Tags::new());
    change!(&site, RouteTable, "hosts", |it| it.routes.extend([
        ("192.168.255.8/29".into(), other.clone()),
        ("192.168.254.0/24".into(), own.clone()),
    ]));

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

#[test]
fn the_agents_port_is_known_to_every_check_and_nothing_wider_passes() {
    let site = Site::filled("pool: {warm: 1, max: 1}\nmanager: {enabled: true}\n");
    let (hosts, manager) = (
        id(&site, "security-group/hosts"),
        id(&site, "security-group/manager"),
    );
    site.ok("audit");
    for source in ["", "--design"] {
        let radius = site.json(&format!("blast-radius {source}"), 0);
        let to_manager = |from: &str| {
            Vec::from_iter(
                items(&radius[from]["paths"])
                    .filter(|it| it["kind"] == "manager")
                    .map(|it| text(&it["traffic"])),
            )
        };
        assert_eq!(
            (to_manager("host_root"), to_manager("container")),
            (vec!["tcp/9467".into()], vec![])
        );
    }
    site.ok("generate --out out");
    for export in [
        "out/cloudformation/template.json",
        "out/terraform/network.tf",
    ] {
        assert!(site.read(export).contains("9467"), "{export}");
    }

    for (ports, peer) in [
        ((9467, 9468), &*manager),
        ((9467, 9467), "192.168.255.0/28"),
        ((9467, 9467), &hosts),
    ] {
        authorize(
            &site,
            &hosts,
            Direction::Ingress,
            ("tcp", Some(ports)),
            peer,
        );
        assert_failures(
            &site.json("audit --cloud-only", 1),
            &[("security-groups", &hosts, "tcp/9467")],
        );
        site.run("drift").exits(1);
        site.ok("apply --yes");
    }
}
