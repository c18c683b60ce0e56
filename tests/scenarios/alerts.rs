//! What a manager tells people, and the files for Prometheus and Grafana.

use onehost_fake::Effect;
use serde_json::{Value, json};

use crate::harness::{Manager, Receiver, Site, items, minutes, text};
use crate::resources::open_the_group;

fn posting<'a>(site: &'a Site, name: &str, url: &str) -> Manager<'a> {
    site.manager_with(name, &format!("--webhook {url}"))
}

#[track_caller]
fn next_post(site: &Site, receiver: &Receiver) -> Value {
    let mut posts = Vec::new();
    site.eventually("something is posted", || {
        posts = receiver.received();
        !posts.is_empty()
    });
    let [post] = posts.try_into().unwrap();
    post.json()
}

fn ids(post: &Value) -> Vec<String> {
    items(&post["alerts"]).map(|it| text(&it["id"])).collect()
}

#[test]
fn a_quarantine_is_posted_once_whichever_manager_leads() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 1}");
    let (sandbox, host) = site.claim();
    let receiver = Receiver::start(&site);
    let first = posting(&site, "first", &receiver.url("200"));
    site.sleep(minutes(1));
    let second = posting(&site, "second", &receiver.url("200"));
    site.intrude(&host);

    let post = next_post(&site, &receiver);
    assert_eq!(ids(&post), [format!("quarantined/{host}")]);
    let said = text(&post["text"]);
    for part in [
        "fleet demo in account",
        "CRITICAL: A host failed one-container",
        &sandbox,
        &format!("What to do: run `onehost host show {host} --fleet demo --region us-east-1`"),
    ] {
        assert!(said.contains(part), "{said}");
    }
    // The container's name is the host's word.
    assert!(
        text(&post["alerts"][0]["message"]).contains("intruder") && !said.contains("intruder"),
        "{post}"
    );

    site.sleep(minutes(1));
    drop(first);
    site.eventually("the second leads", || !second.events("leading").is_empty());
    site.sleep(minutes(1));
    assert!(receiver.received().is_empty());
    site.ok(&format!("host retire {host} --yes"));
    assert_eq!(
        next_post(&site, &receiver)["resolved"],
        json!([format!("quarantined/{host}")])
    );
    assert!(!second.command.stderr().contains("s3cret"));
}

#[test]
fn a_stuck_termination_and_a_failed_fleet_are_posted() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 1}");
    let (sandbox, host) = site.claim();
    site.machine(&host, |it| it.protected = true);
    site.run(&format!("sandbox delete {sandbox}")).exits(4);
    site.sleep(minutes(15));
    let receiver = Receiver::start(&site);
    let _manager = posting(&site, "manager", &receiver.url("200"));
    let post = next_post(&site, &receiver);
    assert!(ids(&post).contains(&format!("stuck/{host}")), "{post}");
    assert!(text(&post["text"]).contains("turn off its termination protection"));

    let _ = open_the_group(&site);
    assert!(ids(&next_post(&site, &receiver)).contains(&"fleet-failure".into()));
}

#[test]
fn an_alert_that_ends_while_the_webhook_is_down_is_still_posted() {
    let site = Site::filled("pool: {warm: 1}");
    let (_, host) = site.claim();
    let receiver = Receiver::start(&site);
    site.ok(&format!("host quarantine {host} --reason drill"));
    let manager = posting(&site, "manager", &receiver.url("403,403,403,200"));
    site.eventually("a post has failed", || {
        !manager.events("undelivered").is_empty()
    });
    site.ok(&format!("host retire {host} --yes"));
    site.sleep(minutes(3));
    let posts = receiver.received();
    let (last, id) = (posts.last().unwrap().json(), format!("quarantined/{host}"));
    assert_eq!(
        (posts.len(), ids(&last), &last["resolved"]),
        (4, vec![id.clone()], &json!([id]))
    );
}

#[test]
fn a_mistyped_webhook_keeps_a_manager_from_starting() {
    let site = Site::applied("");
    let run = site
        .command("pool run")
        .env("ONEHOST_WEBHOOK", "chat.example/s3cret")
        .run();
    assert!(
        !run.exits(2)
            .says("not an HTTP or HTTPS URL")
            .stderr
            .contains("s3cret")
    );
}

#[test]
fn rules_and_panels_ask_only_for_series_that_a_manager_has() {
    let site = Site::filled("pool: {warm: 1}");
    let manager = site.manager("manager");
    site.inject("dynamodb:TransactWriteItems", Some(1), Effect::Deny);
    site.run("sandbox create --manager manager.sock").exits(4);
    let metrics = manager.get("/metrics").body;
    site.ok("generate --out out");
    let dashboard: Value =
        serde_json::from_str(&site.read("out/monitoring/grafana-dashboard.json")).unwrap();
    let mut queries: String = items(&dashboard["panels"])
        .map(|it| text(&it["targets"][0]["expr"]))
        .collect();
    queries += &site.read("out/monitoring/prometheus-alerts.yml");

    let selectors = Vec::from_iter(
        queries
            .split("onehost_")
            .skip(1)
            .map(|it| it.split_once('}').unwrap().0),
    );
    assert!(selectors.len() > 15);
    for selector in selectors {
        let (name, labels) = selector.split_once('{').unwrap();
        for label in labels.split(',') {
            let (key, values) = label.split_once('=').unwrap();
            for value in values.trim_matches(['~', '"']).split('|') {
                let has_it = |line: &str| {
                    line.starts_with(&format!("onehost_{name}{{"))
                        && line.contains(&format!("{key}=\"{value}\""))
                };
                assert!(metrics.lines().any(has_it), "no {name} has {key}={value}");
            }
        }
    }
}
