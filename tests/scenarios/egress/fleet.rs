//! What `apply` makes for the proxy, and what the audit makes of that.

use onehost_core::model::tags;
use onehost_core::provision::resource::Direction;
use onehost_engine::cloud::PowerAction;
use serde_json::{Value, json};

use super::{allowing, settings};
use crate::harness::{Site, findings, fleet_tags, items, minutes, text};
use crate::install::binary;
use crate::resources::{authorize, change, id};

/// The running proxies, each with its zone.
fn proxies(site: &Site) -> Vec<(String, String)> {
    let mut found = Vec::from_iter(site.running_instances().into_iter().filter_map(|id| {
        let it = site.machine(&id, |it| it.description.clone());
        (it.tags[tags::NAME] == tags::PROXY).then(|| (it.zone.unwrap(), id))
    }));
    found.sort();
    found
}

fn installed() -> Site {
    let site = Site::filled(&settings());
    binary(&site, "onehost");
    site.ok("apply --yes").prints("Egress proxy: Installed");
    site
}

#[test]
fn apply_runs_a_proxy_in_each_zone_and_aws_replaces_one_that_dies() {
    let site = &Site::filled(&settings());
    site.run("check --no-store")
        .exits(1)
        .prints("onehost proxy install");
    site.run("apply --yes")
        .exits(2)
        .says("onehost proxy install --binary");
    binary(site, "onehost");
    site.ok("apply --yes");
    let first = proxies(site);
    assert!(first.len() == 2 && first[0].0 != first[1].0, "{first:?}");
    assert_eq!(site.json("plan", 0)["changes"], json!([]));
    site.ok("audit");

    // A change to the list replaces none, and another build of onehost upgrades none.
    std::fs::remove_file(site.dir().join("onehost")).unwrap();
    site.configure(&allowing("c.example"));
    assert_eq!(site.json("apply --yes", 0)["proxy"]["outcome"], "unchanged");
    assert_eq!(proxies(site), first);

    site.force(PowerAction::Terminate, &first[0].1);
    site.sleep(minutes(30));
    site.ok("pool run --once");
    let second = proxies(site);
    assert!(second.len() == 2 && second[0] != first[0] && second[1] == first[1]);

    binary(site, "newer");
    assert_eq!(
        site.json("proxy install --binary newer", 0)["outcome"],
        "upgraded"
    );
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.inventory(), Site::empty().inventory());
}

#[test]
fn a_running_sandbox_gains_the_proxy_and_loses_it_again() {
    let site = &Site::filled("pool: {warm: 1}");
    let (sandbox, _) = site.claim();
    let before = site.counts();
    let variable = |options: &str| {
        site.ok(&format!("sandbox exec {sandbox} {options} -- env"))
            .stdout
    };
    assert!(!variable("").contains("proxy"));

    binary(site, "onehost");
    site.configure(&settings());
    site.ok("apply --yes");
    let given = variable("--user user");
    assert!(given.contains("https_proxy=http://198.19.0.1"), "{given}");
    let job = site.json(&format!("sandbox exec {sandbox} --detach -- env"), 0);
    site.ok(&format!("sandbox logs {sandbox} {}", text(&job["id"])))
        .prints("https_proxy=");
    let own = variable("--env HTTPS_PROXY=own");
    assert!(
        own.contains("HTTPS_PROXY=own") && !own.contains("https_proxy"),
        "{own}"
    );
    site.ok("audit");

    site.configure("pool: {warm: 1}");
    site.ok("apply --yes");
    assert!(!variable("").contains("proxy"));
    let mut after = site.counts();
    // Logs stay for their retention.
    *after.get_mut("log-group").unwrap() -= 2;
    assert_eq!(after, before);
    site.ok("audit");
}

#[test]
fn the_blast_radius_lists_each_name_and_what_a_compromised_proxy_reaches() {
    let site = &installed();
    for line in ["blast-radius", "blast-radius --design"] {
        let radius = site.json(line, 0);
        let of_kind = |paths: &Value, kind: &str| {
            Vec::from_iter(
                items(paths)
                    .filter(|it| it["kind"] == kind)
                    .map(|it| text(&it["to"])),
            )
        };
        for reach in [&radius["container"], &radius["host_root"]] {
            assert_eq!(reach["sandboxes"], 0);
            let names = of_kind(&reach["paths"], "domain");
            assert!(
                names.len() == 2
                    && names[0].starts_with("*.b.example")
                    && names[1].starts_with("a.example")
            );
            assert!(names.iter().all(|it| it.contains("Data can leave")));
            assert_eq!(of_kind(&reach["paths"], "proxy").len(), 1);
            assert_eq!(of_kind(&reach["paths"], "internet"), [""; 0]);
        }
        let mut kinds =
            Vec::from_iter(items(&radius["compromised_proxy"]).map(|it| text(&it["kind"])));
        kinds.dedup();
        kinds.sort();
        assert_eq!(
            kinds,
            ["agent", "internet", "permission", "proxy"],
            "{radius}"
        );
    }
    site.ok("blast-radius").prints("broke into an egress proxy");
}

fn open(site: &Site, group: &str, direction: Direction, port: i32, peer: &str) {
    let group = id(site, &format!("security-group/{group}"));
    authorize(site, &group, direction, ("tcp", Some((port, port))), peer);
}

fn route(site: &Site, table: &str, range: &str, target: &str) {
    let (range, target) = (range.to_owned(), id(site, target));
    change!(site, RouteTable, table, |it| it
        .routes
        .insert(range, target));
}

#[test]
fn the_audit_fails_on_each_way_round_the_proxy() {
    use Direction::{Egress, Ingress};
    type Change = fn(&Site);
    let cases: [(&str, &str, Change); 12] = [
        ("security-groups", "0.0.0.0/0", |it| {
            open(it, "hosts", Egress, 443, "0.0.0.0/0")
        }),
        ("security-groups", "198.19.0.0/24", |it| {
            open(it, "hosts", Egress, 3128, "198.19.0.0/24")
        }),
        ("security-groups", "198.19.0.132/32", |it| {
            open(it, "hosts", Egress, 3129, "198.19.0.132/32")
        }),
        ("routes", "198.19.0.0/24", |it| {
            route(it, "hosts", "198.19.0.0/24", "peering/proxy")
        }),
        ("routes", "0.0.0.0/0", |it| {
            route(it, "hosts", "0.0.0.0/0", "peering/proxy")
        }),
        ("egress-proxy", "no need of", |it| {
            open(it, "proxy", Ingress, 3128, "10.80.0.0/16")
        }),
        ("egress-proxy", "no need of", |it| {
            open(it, "egress", Ingress, 3128, "10.0.0.0/8")
        }),
        ("egress-proxy", "no need of", |it| {
            open(it, "egress", Egress, 3128, "0.0.0.0/0")
        }),
        ("egress-proxy", "only the internet", |it| {
            route(it, "proxy", "10.80.0.0/16", "peering/proxy")
        }),
        ("egress-proxy", "not an installed proxy's", |it| {
            it.launch_stranger("proxy-1", fleet_tags(tags::PROXY));
        }),
        ("egress-proxy", "it allows c.example", |it| {
            let mut account = it.account();
            let rules = &mut account
                .resources
                .parameters
                .get_mut("/onehost/demo/proxy-rules")
                .unwrap()
                .0;
            *rules = rules.replace("a.example", "c.example");
        }),
        (
            "blast-radius",
            "a compromised egress proxy reaches other hosts",
            |it| {
                route(it, "proxy", "10.80.0.0/16", "peering/proxy");
                route(it, "hosts", "198.19.0.0/24", "peering/proxy");
                open(it, "hosts", Ingress, 443, "198.19.0.0/24");
            },
        ),
    ];
    let sound = installed().account().clone();
    for (check, words, change) in cases {
        let site = &Site::of(sound.clone());
        site.configure(&settings());
        change(site);
        let report = site.json("audit --cloud-only", 1);
        let found = findings(&report, check, "fail");
        assert!(
            found.iter().any(|it| text(&it["message"]).contains(words)),
            "{check}, {words}: {found:?}"
        );
        site.run("sandbox create")
            .exits(4)
            .says("no host is handed out");
    }
}

#[test]
fn a_list_that_cannot_be_read_is_no_pass() {
    let site = &installed();
    site.account()
        .resources
        .parameters
        .remove("/onehost/demo/proxy-rules");
    let report = site.json("audit --cloud-only", 3);
    assert_ne!(findings(&report, "egress-proxy", "unknown").len(), 0);
    site.run("blast-radius").exits(3).prints("any name");
}

#[test]
fn the_audits_page_does_not_call_the_internet_closed() {
    let site = Site::filled(&settings());
    site.ok("audit --format html").prints("listed names only");
}
