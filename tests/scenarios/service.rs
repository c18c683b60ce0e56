//! `pool run` as a standing service, and its claims socket.

use std::cell::Cell;
use std::collections::BTreeSet;

use futures::future::join_all;
use onehost_core::provision::resource::Kind;
use onehost_engine::Error;
use onehost_engine::cloud::PowerAction;
use onehost_engine::sandbox::ClaimRequest;
use onehost_fake::Effect;
use onehost_server::socket;
use serde_json::{Value, json};

use crate::harness::{BOOT_ID, Site, error, items, text};

#[test]
fn a_manager_from_start_to_handover() {
    let site = Site::filled("pool: {warm: 1}");
    let first = site.manager("first");
    site.eventually("it leads", || first.metric("leader", "") == 1.0);
    let second = site.manager("second");
    assert_eq!(second.metric("leader", ""), 0.0);
    assert_eq!(second.metric("hosts", "\"ready\""), 1.0);
    second.get("/healthz").is(200);
    second.socket().get("/healthz").is(200);
    let again = site.run("pool run --socket first.sock");
    again.exits(2).says("cannot serve on");

    // The one that does not lead serves claims too, and the leader tags and refills.
    let sandbox = site.json("sandbox create --manager second.sock", 0);
    assert_eq!(sandbox["warm"], true);
    assert_eq!(second.metric("claim_seconds_count", "warm"), 1.0);
    site.eventually("the pool is refilled", || {
        first.metric("events_total", "\"admitted\"") == 1.0
    });
    let (id, host) = (text(&sandbox["id"]), text(&sandbox["instance_id"]));
    assert_eq!(site.json(&format!("host show {host}"), 0)["owner_tag"], id);
    site.ok(&format!("sandbox exec {id} -- {BOOT_ID}"));
    for bad in [
        json!({}),
        json!({ "request_id": "a b" }),
        json!({ "request_id": "a", "lifetime_seconds": 0 }),
        json!({ "request_id": "a", "size": 2 }),
    ] {
        let refusal = first.socket().post("/v1/sandboxes", bad).is(400).json();
        assert!(refusal["error"].is_string() && refusal.get("hint").is_some());
    }
    site.ok("pool status").prints("Managed by arn:");

    first.stop();
    site.run("sandbox create --manager first.sock")
        .exits(4)
        .says("did not answer")
        .says("--request-id=");
    site.force(PowerAction::Terminate, &site.hosts("ready")[0]);
    site.eventually("the other replaces a host that died", || {
        !second.events("admitted").is_empty()
    });

    site.inject("dynamodb:Query", None, Effect::Deny);
    site.eventually("it is not ready", || second.get("/readyz").status == 503);
    second.get("/healthz").is(200);
    assert_eq!(second.events("unreadable")[0]["alert"], true);
}

#[test]
fn the_claims_socket_gives_the_whole_cause_of_a_refusal() {
    let site = Site::baked("pool: {warm: 0}");
    let manager = site.manager("manager");
    let create = |options| site.run(&format!("sandbox create --manager manager.sock {options}"));
    let request = ClaimRequest {
        lifetime_seconds: Some(0),
        ..ClaimRequest::new("a".parse().unwrap())
    };
    let path = site.dir().join("manager.sock");
    let refused = site.block_on(socket::claim(site.network(), &path, &request));
    assert!(matches!(refused, Err(Error::Usage { hint, .. }) if hint.contains("366 days")));
    let refused = create("--warm-only").exits(4).says("no host is ready");
    refused.says("leave out --warm-only");

    // The API would tell a token's owner none of this.
    site.inject("ec2:RunInstances", None, error("Blocked", "on hold", 400));
    create("").exits(4).says("on hold");
    site.ok("pool pause");
    let request = json!({ "request_id": "a" });
    let refusal = manager.socket().post("/v1/sandboxes", request);
    let refusal = refusal.is(503).json();
    assert!(text(&refusal["error"]).contains("paused"), "{refusal}");
    assert!(text(&refusal["hint"]).contains("pool resume"), "{refusal}");
}

#[test]
fn a_manager_whose_documents_the_fleet_lacks_is_not_ready() {
    let site = Site::baked("pool: {warm: 0}");
    site.account()
        .resources
        .remove(Kind::Document, "onehost-demo-tend");
    let manager = site.manager_with("misfit", "");
    site.eventually("it has read the pool", || {
        manager.metric("surveys_total", "") > 0.0
    });
    manager.get("/readyz").is(503).says("documents");
}

#[test]
fn never_reused_64_clients_on_two_managers_with_one_killed_midway_share_no_host() {
    const CLIENTS: usize = 64;
    let site = Site::filled(&format!("pool: {{warm: {CLIENTS}, max: {CLIENTS}}}"));
    let leader = site.manager("leader");
    site.eventually("it leads", || leader.metric("leader", "") == 1.0);
    let managers = [leader, site.manager("other")];
    let (served, unanswered) = (Cell::new(0), Cell::new(0));
    let client = async |number: usize| {
        let request = json!({ "request_id": format!("client-{number}") }).to_string();
        let claim = async |manager: usize| {
            let socket = managers[manager].socket();
            socket.ask("POST /v1/sandboxes", &request).await
        };
        let mut answer = claim(number % 2).await;
        if answer.is_err() {
            unanswered.update(|count| count + 1);
            answer = claim(1).await;
        }
        if served.replace(served.get() + 1) == CLIENTS / 4 {
            managers[0].command.process().kill();
        }
        answer.unwrap().is(200).json()
    };
    let sandboxes = site.block_on(join_all((0..CLIENTS).map(client)));

    let pair = |sandbox: &Value| (text(&sandbox["instance_id"]), text(&sandbox["id"]));
    let given: BTreeSet<_> = sandboxes.iter().map(pair).collect();
    let hosts: BTreeSet<_> = given.iter().map(|(host, _)| host).collect();
    assert_eq!(hosts.len(), CLIENTS);
    let listed = site.json("sandbox list", 0);
    assert_eq!(given, items(&listed["sandboxes"]).map(pair).collect());
    assert!(unanswered.get() > 0, "the kill came too late");
    site.eventually("the survivor has taken over, and tagged every host", || {
        given.iter().all(|(host, sandbox)| {
            let instance = site.account().instance(&host.parse().unwrap()).unwrap();
            instance.owner() == Some(sandbox)
        })
    });
    let report = site.json("audit --cloud-only", 0);
    assert_eq!(report["hosts"], CLIENTS);
    assert_eq!(report["counts"]["deferred"], 0);
}
