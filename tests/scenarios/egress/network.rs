//! `sandbox network`, from what a real proxy has logged.

use std::net::Ipv4Addr;
use std::time::Duration;

use jiff::Timestamp;
use onehost_core::provision::service::journal::JournalEntry;
use onehost_fake::Effect;
use serde_json::{Value, json};

use super::{Scene, exchange, hello};
use crate::harness::{Client, Site, items, minutes, text};
use crate::resources::change;

/// With the one proxy that a [`Scene`] has.
fn settings() -> String {
    super::settings().replace("network: {", "network: {zones: 1, ")
}

fn append(site: &Site, group: &str, at: Timestamp, line: &Value) {
    let stream = (format!("/onehost/demo/{group}"), "stream".to_owned());
    site.account()
        .log_streams
        .entry(stream)
        .or_default()
        .push(JournalEntry {
            cursor: String::new(),
            milliseconds: at.as_millisecond(),
            message: line.to_string(),
        });
}

/// Puts all that the proxy has written into its log group, as its instance does.
fn ship(scene: &Scene) {
    scene.site.sleep(minutes(1));
    for line in scene.proxy.logs() {
        append(
            scene.site,
            "proxy",
            text(&line["timestamp"]).parse().unwrap(),
            &line,
        );
    }
}

fn look_up(site: &Site, instance: &str, name: &str, action: Option<&str>) {
    let now = site.account().now();
    let line = json!({
        "query_timestamp": now.strftime("%FT%TZ").to_string(), "query_name": name, "srcids": { "instance": instance }, "firewall_rule_action": action,
    });
    append(site, "queries", now, &line);
}

fn address_of(site: &Site, host: &str) -> Ipv4Addr {
    site.machine(host, |it| it.description.address.unwrap())
}

fn connect(scene: &Scene, source: Ipv4Addr, name: &str) {
    scene.ask(source, &format!("CONNECT {name}:443 HTTP/1.1"));
}

fn names(activity: &Value) -> Vec<String> {
    let line = |it: &Value| {
        format!(
            "{} {} {}",
            text(&it["name"]),
            text(&it["outcome"]),
            it["count"]
        )
    };
    items(&activity["destinations"]).map(line).collect()
}

#[test]
fn it_lists_what_was_reached_and_refused_with_lines_for_the_fleets_file() {
    let site = &Site::filled(&settings());
    let (scene, (sandbox, host)) = (Scene::of(site), site.claim());
    let address = address_of(site, &host);
    for _ in 0..2 {
        site.block_on(scene.tunnel(address, "a.example"));
        connect(&scene, address, "Other.Example");
        site.sleep(Duration::from_millis(1));
    }
    connect(&scene, address, "203.0.113.10");
    // Another host, whose address begins with this one's.
    connect(
        &scene,
        format!("{address}0").parse().unwrap(),
        "neighbour.example",
    );
    look_up(site, &host, "direct.example.", Some("BLOCK"));
    look_up(site, &host, "a.example.", Some("BLOCK"));
    look_up(site, &host, "x\n    - smuggled.example.", Some("BLOCK"));
    look_up(site, &host, "ssm.us-east-1.amazonaws.com.", None);
    look_up(
        site,
        "i-0123456789abcdef0",
        &format!("{host}.example."),
        Some("BLOCK"),
    );
    // Twice, as after a reply that was lost.
    ship(&scene);
    ship(&scene);

    site.ok(&format!("sandbox delete {sandbox}"));
    let line = format!("sandbox network {sandbox}");
    let activity = site.json(&line, 0);
    assert_eq!(
        names(&activity),
        [
            "a.example reached 2",
            "other.example not_listed 2",
            "203.0.113.10 bare_address 1",
            "a.example lookup_blocked 1",
            "direct.example lookup_blocked 1",
            "x?????-?smuggled.example lookup_blocked 1",
        ]
    );
    assert_eq!(
        activity["destinations"][0]["bytes_sent"],
        2 * hello("a.example").len()
    );
    let printed = site.ok(&line).stdout;
    assert!(
        printed
            .ends_with("network:\n  allow_domains:\n    - direct.example\n    - other.example\n"),
        "{printed}"
    );
    let later = site.account().now();
    assert_eq!(
        names(&site.json(&format!("{line} --since {later}"), 0)),
        [""; 0]
    );

    site.inject("logs:FilterLogEvents", None, Effect::Deny);
    site.run(&line).exits(4).says("logs:FilterLogEvents");
}

#[test]
fn an_address_that_passes_to_the_next_host_takes_no_record_with_it() {
    let site = &Site::filled(&settings());
    let (scene, (first, host)) = (Scene::of(site), site.claim());
    let address = address_of(site, &host);
    connect(&scene, address, "first.example");
    let _lingering = site.block_on(scene.tunnel(address, "a.example"));
    // Nobody deletes the sandbox, so the ledger does not know when its host ended.
    site.ok(&format!("sandbox exec {first} -- true"));
    site.force(onehost_engine::cloud::PowerAction::Terminate, &host);
    site.sleep(minutes(2));
    site.ok("pool run --once");
    site.machine(&site.hosts("ready")[0], |it| {
        it.description.address = Some(address)
    });
    let (second, _) = site.claim();
    connect(&scene, address, "second.example");
    site.sleep(minutes(8));
    ship(&scene);

    let [first, second] = [first, second].map(|it| site.json(&format!("sandbox network {it}"), 0));
    assert_eq!(
        names(&first),
        ["a.example reached 1", "first.example not_listed 1"]
    );
    assert_ne!(first["destinations"][0]["bytes_sent"], 0);
    assert_eq!(names(&second), ["second.example not_listed 1"]);
}

#[test]
fn a_next_holder_that_the_ledger_has_lost_adds_nothing_to_the_record() {
    let site = &Site::filled(&settings());
    let (scene, (sandbox, host)) = (Scene::of(site), site.claim());
    let address = address_of(site, &host);
    connect(&scene, address, "own.example");
    let head = "GET http://a.example/ HTTP/1.1\nHost: a.example";
    let (mut kept, _) = site.block_on(scene.send(address, head));
    site.ok(&format!("sandbox delete {sandbox}"));
    // A request that waited in the proxy is still its sender's.
    let mut requests = 1;
    while site
        .ledger()
        .keys()
        .all(|it| it.partition != format!("ended#{sandbox}"))
    {
        site.ok("pool run --once");
        site.sleep(Duration::from_secs(5));
        assert!(site.block_on(exchange(&mut kept, head)).contains(" 200 "));
        requests += 1;
    }
    connect(&scene, address, "strangers.example");
    ship(&scene);
    assert_eq!(
        names(&site.json(&format!("sandbox network {sandbox}"), 0)),
        [
            &format!("a.example reached {requests}"),
            "own.example not_listed 1"
        ]
    );
}

#[test]
fn a_host_whose_end_a_restore_has_lost_is_not_given_the_next_holders_names() {
    let site = &Site::filled(&settings());
    let (scene, (sandbox, host)) = (Scene::of(site), site.claim());
    let (address, backup) = (address_of(site, &host), site.ledger());
    site.ok(&format!("sandbox delete {sandbox}"));
    site.sleep(minutes(5));
    connect(&scene, address, "strangers.example");
    ship(&scene);
    site.account().restore_ledger(backup);
    // Before anything has noticed, after the recovery, and once its slot has been emptied.
    for step in [
        "sandbox list".into(),
        "pool recover --yes".into(),
        format!("sandbox delete {sandbox}"),
        "pool run --once".into(),
    ] {
        site.ok(&step);
        let activity = site.json(&format!("sandbox network {sandbox}"), 3);
        assert_eq!(names(&activity), [""; 0], "{step}");
        site.sleep(minutes(20));
    }
    assert!(
        site.ledger()
            .keys()
            .any(|it| it.partition == format!("ended#{sandbox}"))
    );
}

#[test]
fn a_log_that_may_lack_lines_is_a_gap_for_the_sandboxes_of_that_time() {
    let site = &Site::filled(&settings().replace("warm: 1", "warm: 2"));
    let (scene, (sandbox, _)) = (Scene::of(site), site.claim());
    let network = |sandbox: &str| site.run(&format!("sandbox network {sandbox}"));
    site.sleep(minutes(5));
    ship(&scene);
    network(&sandbox).exits(0);
    // The proxy goes on serving, and none of its lines arrives.
    site.sleep(minutes(30));
    let (later, _) = site.claim();
    site.sleep(minutes(5));
    for sandbox in [&sandbox, &later] {
        network(sandbox)
            .exits(3)
            .prints("a proxy's log is silent from");
    }
    let receipt = site.json(&format!("sandbox receipt {later} --output receipt.json"), 3);
    assert!(receipt.to_string().contains("log is silent"), "{receipt}");
    ship(&scene);
    network(&sandbox).exits(0);

    change!(site, QueryLog, "queries", |it| it.vpcs.clear());
    network(&sandbox)
        .exits(3)
        .prints("query log is not recording");
}

#[test]
fn a_flood_of_refused_names_is_cut_short_and_hides_no_tunnel_that_carried_nothing() {
    let site = &Site::filled(&settings());
    let (scene, (sandbox, host)) = (Scene::of(site), site.claim());
    let source = address_of(site, &host);
    let now = site.account().now();
    for number in 0..10_002 {
        let line = json!({
            "event": "egress", "at": now, "source": source, "name": format!("n{number}.example"), "outcome": "not_listed",
        });
        append(site, "proxy", now, &line);
    }
    site.sleep(minutes(1));
    connect(&scene, source, "a.example");
    ship(&scene);
    let activity = site.json(&format!("sandbox network {sandbox}"), 3);
    assert_eq!(names(&activity).len(), 10_001);
    assert_eq!(names(&activity)[0], "a.example reached 1");
    assert!(text(&activity["gaps"][0]).ends_with("were left out: 2"));
}

#[test]
fn an_owner_gets_it_by_the_api_and_nobody_else_does() {
    let site = &Site::filled(&settings());
    let (scene, manager) = (Scene::of(site), site.manager("api"));
    let [red, blue] = ["red", "blue"].map(|it| Client::holding(site, &manager, &site.token_of(it)));
    let sandbox = red.post("/v1/sandboxes", json!({})).json();
    connect(
        &scene,
        address_of(site, &text(&sandbox["instance_id"])),
        "other.example",
    );
    ship(&scene);
    let (id, path) = (
        text(&sandbox["id"]),
        format!("/v1/sandboxes/{}/network", text(&sandbox["id"])),
    );
    let activity = red.get(&path).is(200).json();
    assert_eq!(activity["unlisted"], json!(["other.example"]));
    let printed = site.json(&format!("sandbox network {id}"), 0);
    assert_eq!(activity["destinations"], printed["destinations"]);
    blue.get(&path).is(404);
    red.get(&format!("{path}?since=yesterday")).is(400);
}

#[test]
fn a_fleet_without_a_proxy_says_how_to_get_a_record() {
    let site = &Site::filled("pool: {warm: 1}");
    let line = format!("sandbox network {}", site.claim().0);
    site.run(&line).exits(4).says("set network.allow_domains");
}
