//! `network.transit_gateway`.

use onehost_core::provision::resource::Direction;
use onehost_fake::{Acceptance, TRANSIT_GATEWAY};

use crate::harness::{Site, findings, items, text};
use crate::resources::{authorize, id, spec};

const OTHER: &str = "tgw-0fedcba9876543210";

fn settings(gateway: &str, more: &str) -> String {
    format!(
        "pool: {{warm: 1}}\nmanager: {{enabled: true}}\nnetwork: {{transit_gateway: {gateway}, allow_cidrs: [10.9.0.0/16, 192.168.0.0/16]{more}}}"
    )
}

/// Where the hosts' table sends each range, without the number in each target's id.
fn routes(site: &Site) -> Vec<String> {
    let table = spec(site, "route-table/hosts");
    let routes = table.try_as_route_table_ref().unwrap().routes.iter();
    routes
        .map(|(range, target)| format!("{range} {}", &target[..3]))
        .collect()
}

#[test]
fn hosts_reach_the_allowed_ranges_with_no_waiver_and_nothing_reaches_them() {
    let site = Site::filled(&settings(TRANSIT_GATEWAY, ""));
    site.claim();
    assert_eq!(
        routes(&site),
        [
            "10.9.0.0/16 tgw",
            "192.168.0.0/16 tgw",
            "192.168.255.0/24 pcx"
        ]
    );
    site.ok("drift");
    site.ok("audit");
    site.ok("doctor")
        .prints(&format!("{TRANSIT_GATEWAY} is available"));
    site.ok("plan")
        .prints("transit gateway attachment")
        .prints("36.50");
    let radius = site.json("blast-radius", 0);
    assert_eq!(radius["host_root"]["sandboxes"], 0);
    let private = items(&radius["container"]["paths"]).filter(|it| it["kind"] == "private-network");
    assert!(
        private
            .map(|it| it.to_string())
            .any(|it| it.contains(TRANSIT_GATEWAY)),
        "{radius:#}"
    );

    let group = id(&site, "security-group/hosts");
    let ports = ("tcp", Some((8080, 8080)));
    authorize(&site, &group, Direction::Ingress, ports, "10.9.0.0/16");
    let report = site.json("audit --cloud-only", 1);
    assert!(!findings(&report, "security-groups", "fail").is_empty());
}

#[test]
fn a_gateway_is_added_changed_and_removed_around_a_running_sandbox() {
    let site = Site::filled("pool: {warm: 1}\nmanager: {enabled: true}");
    site.account()
        .resources
        .transit_gateways
        .insert(OTHER.into(), Acceptance::Given);
    let (sandbox, _) = site.claim();
    let before = site.counts();
    let plain = "pool: {warm: 1}\nmanager: {enabled: true}".to_owned();
    for next in [settings(TRANSIT_GATEWAY, ""), settings(OTHER, ""), plain] {
        site.configure(&next);
        site.ok("apply --yes");
        site.ok("drift");
        site.ok(&format!("sandbox exec {sandbox} -- true"));
    }
    assert_eq!(site.counts(), before);
}

#[test]
fn apply_says_who_has_to_accept_the_attachment_and_carries_on_afterwards() {
    let site = Site::empty();
    let empty = site.counts();
    let accept = |it| {
        site.account()
            .resources
            .transit_gateways
            .insert(OTHER.into(), it);
    };
    accept(Acceptance::Awaited);
    site.configure(&settings(OTHER, ""));
    site.run("apply --yes")
        .exits(4)
        .says(&format!("the owner of {OTHER} has to accept tgw-attach-"));
    accept(Acceptance::Given);
    site.ok("apply --yes");
    site.ok("drift");
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.counts(), empty);
}

#[test]
fn a_bad_setting_is_refused_before_anything_is_made() {
    let site = Site::empty();
    site.assert_no_writes(|| {
        for (settings, why) in [
            (
                settings("tgw-attach-0123456789abcdef0", ""),
                "the gateway's own id",
            ),
            (
                settings(TRANSIT_GATEWAY, ", cidr: 10.80.0.0/24, zones: 3"),
                "has room for 2",
            ),
            (
                format!(
                    "\n\nnetwork: {{transit_gateway: {TRANSIT_GATEWAY}, allow_cidrs: [8.8.8.0/24]}}"
                ),
                "has no private range",
            ),
        ] {
            site.configure(&settings);
            site.run("apply --yes")
                .exits(2)
                .says("fleet.yaml:6")
                .says(why);
        }
        site.configure(&settings(OTHER, ""));
        site.run("apply --yes")
            .exits(4)
            .says("Resource Access Manager");
        let checks = site.run("doctor --format json").json();
        let gateway = items(&checks["checks"]).find(|it| it["check"] == "transit-gateway");
        assert_eq!(text(&gateway.unwrap()["status"]), "problem");
    });
}
