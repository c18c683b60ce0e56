//! A ledger that has been restored from a backup, or written to by somebody else.

use onehost_core::model::jwe::PublicKey;
use serde_json::json;

use crate::harness::{Client, Site, findings, items, minutes, text};

#[test]
fn a_restore_is_noticed_although_no_host_contradicts_it() {
    let site = Site::filled("pool: {warm: 1}");
    let backup = site.ledger();
    site.account().restore_ledger(backup);
    site.run("sandbox create --warm-only").exits(4);
    site.run("pool run --once")
        .exits(4)
        .says("onehost pool recover");
    site.ok("pool recover --yes");
    site.ok("pool run --once");
    site.ok("sandbox create --warm-only");
}

#[test]
fn a_revoked_token_stays_revoked() {
    let site = Site::applied("pool: {warm: 0}");
    let [revoked, kept] =
        ["red", "blue"].map(|owner| site.json(&format!("token create --owner {owner}"), 0));
    let manager = site.manager("api");
    let status = |token: &serde_json::Value| {
        Client::holding(&site, &manager, &text(&token["token"]))
            .get("/v1/sandboxes")
            .status
    };
    let backup = site.ledger();
    site.ok(&format!("token revoke {}", text(&revoked["id"])));
    site.account().restore_ledger(backup);
    assert_eq!([&revoked, &kept].map(status), [401, 200]);

    site.ok("pool recover --yes");
    let listed = site.json("token list", 0);
    let states = Vec::from_iter(items(&listed["tokens"]).map(|it| text(&it["state"])));
    assert_eq!(states, ["revoked", "active"]);
}

#[test]
fn owners_and_their_quotas_survive() {
    let site = Site::filled("pool: {warm: 2}\napi: {quota: 1}");
    let token = site.token_of("red");
    let backup = site.ledger();
    let manager = site.manager("before");
    let sandbox = Client::holding(&site, &manager, &token).create();
    site.sleep(minutes(1));
    manager.stop();

    site.account().restore_ledger(backup);
    site.ok("pool recover --yes");
    let manager = site.manager("after");
    let red = Client::holding(&site, &manager, &token);
    red.get(&sandbox).is(200);
    red.post("/v1/sandboxes", json!({}))
        .refused(403, "quota_exceeded");
}

#[test]
fn a_quarantine_holds_before_and_after_the_recovery() {
    let site = Site::filled("pool: {warm: 2}");
    let (id, host) = site.claim();
    let blank = site.hosts("ready").remove(0);
    let backup = site.ledger();
    for host in [&host, &blank] {
        site.ok(&format!("host quarantine {host} --keep-running"));
    }
    site.account().restore_ledger(backup);

    for _ in 0..2 {
        site.run(&format!("sandbox exec {id} -- true"))
            .exits(4)
            .says("is quarantined");
        site.run(&format!("sandbox delete {id}"))
            .exits(4)
            .says(&format!("onehost host retire {host}"));
        site.run("sandbox create --warm-only").exits(4);
        site.ok("pool recover --yes");
    }
    let mut expected = [host, blank];
    let mut quarantined = site.hosts("quarantined");
    expected.sort();
    quarantined.sort();
    assert_eq!(quarantined, expected);
    assert_eq!(site.running_instances(), expected);
}

#[test]
fn no_task_is_sealed_to_a_key_that_only_the_ledger_vouches_for() {
    let site = Site::filled("pool: {warm: 1}");
    let (id, host) = site.claim();
    let exec = format!("sandbox exec {id} -- touch file");
    site.ok(&format!("sandbox exec {id} -- true"));
    site.account()
        .edit_ledger(&format!("sandbox#{id}"), |record| {
            if let Some(key) = record.get_mut("host_key") {
                *key = json!(PublicKey::of([9; 32]));
            }
        });
    let before = site.account().commands.len();
    site.run(&exec)
        .exits(4)
        .says("alert:")
        .says("another public key");
    let documents = Vec::from_iter(
        site.account().commands[before..]
            .iter()
            .map(|it| it.document.clone()),
    );
    assert_eq!(documents, ["onehost-demo-agent"]);
    assert_eq!(site.hosts("quarantined"), [host]);
}

#[test]
fn a_command_whose_key_was_lost_is_unknown_and_its_sandbox_goes_on_working() {
    let site = Site::baked("pool: {warm: 1}");
    let backup = site.ledger();
    site.ok("pool run --once");
    let (id, host) = site.claim();
    site.ok(&format!("sandbox exec {id} -- true"));
    site.ok("audit");
    site.sleep(minutes(1));
    site.account().restore_ledger(backup);
    site.ok("pool recover --yes");

    for _ in 0..2 {
        site.ok("pool run --once");
        let report = site.json("audit", 3);
        let unknown = findings(&report, "no-foreign-access", "unknown");
        assert!(!unknown.is_empty(), "{report:#}");
        for finding in unknown {
            assert_eq!(finding["resource"], host);
            assert!(
                text(&finding["message"]).contains("no key to tell"),
                "{finding}"
            );
        }
        site.ok(&format!("sandbox exec {id} -- true"));
        site.sleep(minutes(90));
    }
}
