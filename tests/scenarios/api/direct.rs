//! A manager's own connections to hosts' agents, and Run Command when they fail.

use std::time::Duration;

use onehost_fake::{Call, LinkFault};
use serde_json::{Value, json};

use super::id_in;
use crate::harness::{Client, Manager, Site, assert_failures, minutes, text};

pub const DIRECT: &str = "pool: {warm: 1, max: 1}\nmanager: {enabled: true}\n";
const SEND: &str = "ssm:SendCommand";

/// A manager that has had the time to connect to the ready host, and an owner's client of it.
pub fn connected(site: &Site) -> (Manager<'_>, Client<'_>) {
    let (token, manager) = (site.token_of("ann"), site.manager("manager"));
    site.sleep(minutes(1));
    let client = Client::holding(site, &manager, &token);
    client.get("/v1/sandboxes").is(200);
    (manager, client)
}

fn echo(client: &Client, sandbox: &str) {
    let ran = client.post(
        &format!("{sandbox}/exec"),
        json!({ "argv": ["echo", "hi"] }),
    );
    assert_eq!(ran.is(200).json()["stdout"], "aGkK");
}

fn actions(calls: Vec<Call>) -> Vec<&'static str> {
    calls.iter().map(|it| it.action).collect()
}

fn sends(site: &Site, work: impl FnOnce()) -> bool {
    actions(site.calls_during(work)).contains(&SEND)
}

#[test]
fn a_command_costs_one_request_and_the_first_after_a_warm_claim_five_with_it() {
    let site = Site::filled(DIRECT);
    let (_manager, client) = connected(&site);
    // No time passes, so the manager's own rounds stay out of the count.
    site.account().timing.realistic_requests = false;
    let mut sandbox = String::new();
    let mut first = site.calls_during(|| {
        sandbox = client.create();
        echo(&client, &sandbox);
    });
    // A claim also wakes the pool, which surveys the fleet meanwhile.
    let host = client.host_of(&sandbox);
    first.retain(|it| {
        it.is_write() || it.action == "dynamodb:BatchGetItem" || it.subject.contains(&host)
    });
    let first = actions(first);
    assert!(first.len() <= 5 && !first.contains(&SEND), "{first:?}");
    site.sleep(Duration::from_secs(1));
    let next = actions(site.calls_during(|| echo(&client, &sandbox)));
    assert_eq!(next, ["dynamodb:BatchGetItem"]);

    let (file, large) = (format!("{sandbox}/file?path=large"), "x".repeat(3 << 20));
    let transfer = site.calls_during(|| {
        client.send(&format!("PUT {file}"), &large).is(204);
        assert!(client.get(&file).body == large);
    });
    assert!(
        actions(transfer)
            .iter()
            .all(|it| it.starts_with("dynamodb:"))
    );
    site.ok("audit").prints("pass");
    site.ok("drift");
}

#[test]
fn whatever_goes_wrong_with_a_connection_the_command_runs_once_by_run_command() {
    for fault in [
        LinkFault::Unreachable,
        LinkFault::LostAnswers,
        LinkFault::Answers(Vec::new()),
        LinkFault::Answers(b"B\xff\xff\xff\xff".into()),
        LinkFault::Answers(b"R\0\0\0\x0b{\"done\":{}}".into()),
    ] {
        let site = Site::filled(DIRECT);
        let (manager, client) = connected(&site);
        let sandbox = client.create();
        let host = client.host_of(&sandbox);
        site.machine(&host, |it| it.guest.link_fault = Some(fault.clone()));
        assert!(sends(&site, || echo(&client, &sandbox)), "{fault:?}");
        assert_eq!(site.machine(&host, |it| it.guest.job_count()), 1);
        assert_eq!(manager.events("link_down").len(), 1, "{fault:?}");

        site.machine(&host, |it| it.guest.link_fault = None);
        site.eventually("the link is back", || !manager.events("link_up").is_empty());
        site.account().timing.realistic_requests = false;
        assert!(!sends(&site, || echo(&client, &sandbox)));
    }
}

#[test]
fn no_task_goes_to_a_peer_with_another_certificate() {
    let site = Site::filled(DIRECT);
    let other = rcgen::generate_simple_self_signed(["host".into()]).unwrap();
    site.account().agent_certificate = other.cert.der().to_vec();
    let (manager, client) = connected(&site);
    assert!(text(&manager.events("link_down")[0]["message"]).contains("invalid peer certificate"));
    let sandbox = client.create();
    assert!(sends(&site, || echo(&client, &sandbox)));
}

#[test]
fn with_direct_off_no_port_is_opened_and_none_is_dialled() {
    let site = Site::filled("pool: {warm: 1, max: 1}\nmanager: {enabled: true, direct: false}");
    let (manager, client) = connected(&site);
    let sandbox = client.create();
    assert!(sends(&site, || echo(&client, &sandbox)));
    assert_eq!(manager.events("link_down"), [Value::Null; 0]);
    let design = site.json("blast-radius --design", 0).to_string();
    assert!(!design.contains("9467") && site.counts()["peering"] == 0);
}

#[test]
fn an_open_connection_gives_no_way_round_the_ledger() {
    let site = Site::filled(DIRECT);
    let (_manager, client) = connected(&site);
    let sandbox = client.create();
    let (id, host) = (id_in(&sandbox), client.host_of(&sandbox));
    let is_refused = || {
        let ran = client.post(&format!("{sandbox}/exec"), json!({ "argv": ["true"] }));
        ran.refused(409, "conflict");
    };
    echo(&client, &sandbox);
    site.ok(&format!("sandbox stop {id}"));
    is_refused();

    // Its agent is gone, and has forgotten the manager.
    site.ok(&format!("sandbox resume {id}"));
    echo(&client, &sandbox);
    site.account().timing.realistic_requests = false;
    assert!(!sends(&site, || echo(&client, &sandbox)));

    site.ok(&format!("host quarantine {host} --reason drill"));
    is_refused();
    assert_eq!(site.machine(&host, |it| it.guest.job_count()), 3);
}

#[test]
fn sixteen_long_commands_do_not_hold_up_a_kill() {
    let site = Site::filled(DIRECT);
    let (_manager, client) = connected(&site);
    let sandbox = client.create();
    let exec = format!("POST {sandbox}/exec");
    let running = (0..16).map(|_| client.ask(&exec, r#"{"argv": ["sleep", "200"]}"#));
    let killing = async {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let begun = tokio::time::Instant::now();
        let jobs = client
            .ask(&format!("GET {sandbox}/jobs"), "")
            .await
            .unwrap()
            .json();
        assert_eq!(jobs["jobs"].as_array().unwrap().len(), 16);
        let kill = format!("POST {sandbox}/jobs/{}/kill", text(&jobs["jobs"][15]["id"]));
        client.ask(&kill, "").await.unwrap().is(200).says("killed");
        begun.elapsed()
    };
    let (_, simulated) =
        site.block_on(async { tokio::join!(futures::future::join_all(running), killing) });
    assert!(simulated < Duration::from_secs(1), "{simulated:?}");
}

#[test]
fn a_strangers_use_of_the_agent_document_fails_the_audit() {
    let site = Site::filled(DIRECT);
    let (manager, _) = connected(&site);
    manager.stop();
    let host = site.hosts("ready").remove(0);
    site.ok("audit");
    site.send_foreign(&host, "onehost-demo-agent");
    assert_failures(
        &site.json("audit", 1),
        &[("no-foreign-access", &host, "onehost-demo-agent")],
    );
}

#[test]
fn an_owner_audits_their_own_host_and_a_failure_is_acted_on() {
    let site = Site::filled(DIRECT);
    let (manager, client) = connected(&site);
    let sandbox = client.create();
    let audit = |client: &Client| client.send(&format!("POST {sandbox}/audit"), "");
    echo(&client, &sandbox);
    let passed = audit(&client).is(200).says("one-container").json();
    assert_eq!(
        (&passed["verdict"], &passed["findings"]),
        (&json!("pass"), &json!([]))
    );
    audit(&Client::holding(&site, &manager, &site.token_of("bob"))).refused(404, "not_found");

    site.intrude(&client.host_of(&sandbox));
    for _ in 0..2 {
        assert_eq!(audit(&client).is(200).json()["verdict"], "fail");
        assert_eq!(client.get(&sandbox).json()["state"], "quarantined");
    }
}
