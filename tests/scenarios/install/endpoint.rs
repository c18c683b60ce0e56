//! `manager.endpoint`: its load balancer, and what the audit and the blast radius make of it.

use onehost_core::provision::resource::{Direction, Kind, Rule};
use onehost_fake::{CERTIFICATE, Effect, TRANSIT_GATEWAY};
use serde_json::Value;

use super::{ENABLED, enabled_with, install_all, managers, try_install};
use crate::harness::{Site, findings, items, text};

const INTERNAL: &str = "allow_cidrs: [10.0.0.0/8]";
const PUBLIC: &str = "allow_cidrs: [0.0.0.0/0], public: true";

fn settings(keys: &str, more: &str) -> String {
    let endpoint = format!("domain: api.example.com, certificate: '{CERTIFICATE}', {keys}");
    let manager = enabled_with(&format!("replicas: 2, endpoint: {{{endpoint}}}"));
    format!("{manager}\npool: {{warm: 1}}\n{more}")
}

fn attached() -> String {
    format!("network: {{transit_gateway: {TRANSIT_GATEWAY}, allow_cidrs: [10.9.0.0/16]}}")
}

fn paths_to_the_managers(radius: &Value) -> Vec<String> {
    let paths = items(&radius["container"]["paths"]).chain(items(&radius["host_root"]["paths"]));
    let there = paths.filter(|it| it.to_string().contains("the managers'"));
    let mut kinds = Vec::from_iter(there.map(|it| text(&it["kind"])));
    kinds.dedup();
    kinds
}

#[test]
fn it_comes_changes_and_goes_around_running_managers() {
    let plain = format!("{}\npool: {{warm: 1}}", enabled_with("replicas: 2"));
    let site = &Site::filled(&plain);
    assert_eq!(install_all(site, "one")["endpoint"], Value::Null);
    let (sandbox, _) = site.claim();
    let before = site.counts();
    for next in [settings(INTERNAL, &attached()), settings(PUBLIC, ""), plain] {
        let running = managers(site);
        site.configure(&next);
        site.ok("apply --yes");
        assert_eq!(managers(site), running);
        let endpoint = &install_all(site, "one")["endpoint"];
        if next.contains("endpoint") {
            assert_eq!(endpoint["url"], "https://api.example.com");
            assert!(text(&endpoint["dns_name"]).contains(".elb."), "{endpoint}");
            site.ok("plan").prints("load balancer");
            site.ok("doctor").prints("it is issued for api.example.com");
        }
        site.ok("drift");
        site.ok("audit");
        site.ok(&format!("sandbox exec {sandbox} -- true"));
    }
    assert_eq!(site.counts(), before);
}

#[test]
fn destroy_leaves_nothing_of_it() {
    let before = Site::empty().counts();
    let site = &Site::applied(&settings(INTERNAL, &attached()));
    install_all(site, "one");
    site.ok("destroy --yes --delete-ledger --delete-logs");
    assert_eq!(site.counts(), before);
}

#[test]
fn a_repeated_install_asks_the_load_balancer_again() {
    let site = &Site::applied(&settings(PUBLIC, ""));
    let working = install_all(site, "one")["instance_ids"].take();
    site.inject(
        "elasticloadbalancing:DescribeTargetHealth",
        Some(1),
        Effect::Deny,
    );
    try_install(site, "one")
        .exits(4)
        .says("DescribeTargetHealth");
    assert_eq!(install_all(site, "one")["instance_ids"], working);
}

#[test]
fn the_blast_radius_has_a_way_there_only_over_the_internet() {
    let open = "network: {egress: internet}";
    let elsewhere = "allow_cidrs: [8.8.8.0/24], public: true";
    let reached = Some("manager-endpoint");
    for (keys, network, expected, by_design) in [
        (INTERNAL, attached().as_str(), None, None),
        (INTERNAL, open, None, None),
        (PUBLIC, "", None, None),
        // Before it exists, the NAT gateway may get any address.
        (elsewhere, open, None, reached),
        (PUBLIC, open, reached, reached),
    ] {
        let site = Site::filled(&settings(keys, network));
        for (command, expected) in [
            ("blast-radius", expected),
            ("blast-radius --design", by_design),
        ] {
            let found = paths_to_the_managers(&site.json(command, 0));
            assert_eq!(found, expected.as_slice(), "{keys} {network} {command}");
        }
    }
}

#[test]
fn the_audit_fails_any_other_way_into_the_managers() {
    let rule = |port, peer: &str| Rule {
        direction: Direction::Ingress,
        protocol: "tcp".into(),
        ports: Some((port, port)),
        peer: peer.into(),
        why: String::new(),
    };
    let fails = |why: &str, change: &dyn Fn(&mut onehost_fake::Resources, &str, &str)| {
        let site = Site::applied(&settings(INTERNAL, &attached()));
        site.ok("audit --cloud-only");
        {
            let resources = &mut site.account().resources;
            let [balancer, manager] =
                ["balancer", "manager"].map(|it| resources.id(&format!("security-group/{it}")));
            change(resources, &balancer, &manager);
        }
        let report = site.json("audit --cloud-only", 1);
        let failures = items(&report["findings"]).filter(|it| it["status"] == "fail");
        assert!(
            failures.map(Value::to_string).any(|it| it.contains(why)),
            "{why}: {report:#}"
        );
        assert!(findings(&report, "security-groups", "unknown").is_empty());
    };
    for (port, peer) in [
        (443, "10.0.0.0/8"),
        (443, "172.16.0.0/12"),
        (9468, "10.9.0.0/16"),
    ] {
        fails(
            "which manager.endpoint does not ask for",
            &|it, balancer, _| it.rules_mut(balancer).push(rule(port, peer)),
        );
    }
    fails("accepts no connection", &|it, _, manager| {
        it.rules_mut(manager).push(rule(9468, "10.9.0.0/16"))
    });
    fails("accepts no connection", &|it, balancer, manager| {
        it.rules_mut(manager).push(rule(9464, balancer))
    });
    fails("is not a load balancer's", &|it, balancer, _| {
        let subnet = it.id("subnet/balancer-1");
        it.add_interface(&subnet, &[balancer]);
    });
}

#[test]
fn drift_in_the_new_kinds_is_seen_and_repaired() {
    let site = Site::applied(&settings(PUBLIC, ""));
    {
        let resources = &mut site.account().resources;
        let [group, balancer, targets] = ["scaling-group", "load-balancer", "target-group"]
            .map(|it| resources.id(&format!("{it}/manager")));
        let alarm = resources.of_kind(Kind::Alarm).next().unwrap().id.clone();
        let group = resources.spec_mut(Kind::ScalingGroup, &group);
        group.try_as_scaling_group_mut().unwrap().suspended = vec!["Launch".into()];
        let balancer = resources.spec_mut(Kind::LoadBalancer, &balancer);
        balancer.try_as_load_balancer_mut().unwrap().listeners[0].tls_policy =
            Some("ELBSecurityPolicy-2016-08".into());
        let targets = resources.spec_mut(Kind::TargetGroup, &targets);
        (targets.try_as_target_group_mut().unwrap().attributes)
            .insert("proxy_protocol_v2.enabled".into(), "false".into());
        resources
            .tags_mut(Kind::Alarm, &alarm)
            .insert("added".into(), "x".into());
    }
    assert_eq!(items(&site.json("drift", 1)["changes"]).count(), 4);
    site.ok("apply --yes");
    site.ok("drift");
}

#[test]
fn a_bad_setting_or_certificate_is_refused_before_anything_is_made() {
    let site = Site::empty();
    let sound = settings(INTERNAL, "");
    let previews = |domain| {
        settings(
            INTERNAL,
            &format!("previews: {{ports: [80], domain: {domain}}}"),
        )
    };
    site.assert_no_writes(|| {
        for (settings, why) in [
            (
                sound.replace("enabled: true", "enabled: false"),
                "this fleet has none",
            ),
            (
                sound.replace("replicas: 2", "direct: false"),
                "need direct connections",
            ),
            (
                sound.replace("replicas: 2", "replicas: 0"),
                "manager.replicas",
            ),
            (
                sound.replace("api.example.com", "'https://api.example.com'"),
                "manager.endpoint.domain",
            ),
            (
                sound.replace("api.example.com", "api"),
                "write the whole name",
            ),
            (
                sound.replace(":us-east-1:", ":eu-west-1:"),
                "of its own region",
            ),
            (
                sound.replace(":acm:", ":iam:"),
                "manager.endpoint.certificate",
            ),
            (settings("allow_cidrs: []", ""), "nobody could connect"),
            (
                settings("allow_cidrs: [8.8.8.0/24]", ""),
                "the endpoint is internal",
            ),
            (
                settings("allow_cidrs: [10.9.0.0/16], public: true", ""),
                "is private",
            ),
            (
                settings(
                    "allow_cidrs: [10.80.1.0/24]",
                    "network: {cidr: 10.80.0.0/16}",
                ),
                "hosts' own range",
            ),
            (previews("example.com"), "is within previews.domain"),
            (
                ENABLED.replace('}', ", alarm_topic: ops}"),
                "manager.alarm_topic",
            ),
        ] {
            site.configure(&settings);
            site.run("apply --yes")
                .exits(2)
                .says("fleet.yaml:4")
                .says(why);
        }
        for (settings, why) in [
            (
                sound.replace("api.example", "other.example"),
                "is not for other.example.com",
            ),
            (previews("example.org"), "is not for *.example.org"),
            (
                sound.replace("123456789012", "210987654321"),
                "is not one that this account has",
            ),
        ] {
            site.configure(&settings);
            site.run("apply --yes").exits(4).says(why);
        }
        site.configure(&sound);
        site.account()
            .resources
            .certificates
            .get_mut(CERTIFICATE)
            .unwrap()
            .status = "pending_validation".into();
        site.run("apply --yes")
            .exits(4)
            .says("is pending validation");
    });
}
