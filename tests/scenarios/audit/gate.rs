//! The pool acts on what the audit knows.

use serde_json::json;

use crate::harness::{BOOT_ID, Client, Site, assert_failures, minutes};
use crate::resources::{id, open_the_group};

#[test]
fn no_host_is_handed_out_while_the_fleet_fails_and_sandboxes_go_on() {
    let site = Site::filled("");
    let (sandbox, _) = site.claim();
    let _ = open_the_group(&site);
    let run = site
        .run("pool run --once")
        .exits(4)
        .says("no host is handed out");
    assert!(!run.stderr.contains("is ready"), "{run:?}");
    site.run("sandbox create")
        .exits(4)
        .says("fails no-neighbours")
        .says("audit.waivers");
    site.ok("pool status").prints("fails no-neighbours");
    site.ok(&format!("sandbox exec {sandbox} -- {BOOT_ID}"));

    let waiver =
        |check| format!("{{check: {check}, resource: '*', reason: A drill, expires: 2099-01-01}}");
    let waivers = ["no-neighbours", "blast-radius", "security-groups"].map(waiver);
    site.configure(&format!(
        "audit: {{waivers: [{}]}}",
        waivers[..2].join(", ")
    ));
    site.run("sandbox create")
        .exits(4)
        .says("fails security-groups");
    site.configure(&format!("audit: {{waivers: [{}]}}", waivers.join(", ")));
    site.claim();
    site.ok("pool run --once");
}

#[test]
fn a_manager_stops_claims_within_minutes_and_starts_them_again_after_the_repair() {
    let site = Site::filled("");
    let manager = site.manager("first");
    let client = Client::holding(&site, &manager, &site.token_of("red"));
    let close = open_the_group(&site);
    site.sleep(minutes(6));
    client
        .post("/v1/sandboxes", json!({}))
        .is(409)
        .says("fails no-neighbours");
    site.run("sandbox create")
        .exits(4)
        .says("fails no-neighbours");
    assert_failures(
        &site.json("check", 1),
        &[("pool-healthy", "fleet/demo", "no host is handed out")],
    );
    close();
    site.sleep(minutes(2));
    client.create();
}

#[test]
fn a_blank_host_that_was_touched_is_retired_and_not_handed_out() {
    type Touch = fn(&Site, &str);
    let touches: [(&str, Touch); 5] = [
        ("no-foreign-access", |site, host| {
            site.send_foreign(host, "AWS-RunShellScript")
        }),
        ("no-foreign-access", |site, host| {
            drop(site.open_session(host))
        }),
        ("user-data", |site, host| {
            site.machine(host, |it| it.user_data += "id\n")
        }),
        ("no-promotion", |site, host| {
            drop(site.snapshot(host, |_| ()))
        }),
        ("security-groups", |site, host| {
            let group = id(site, "security-group/endpoints");
            site.machine(host, |it| it.description.security_groups.push(group));
        }),
    ];
    for (check, touch) in touches {
        let site = Site::filled("pool: {warm: 1}");
        let host = site.hosts("ready").remove(0);
        touch(&site, &host);
        let run = site.ok("--format json sandbox create").says(check);
        assert_ne!(run.json()["instance_id"], host);
        assert_eq!(site.state_of(&host), "terminated", "{check}");
    }
}

#[test]
fn a_sandbox_whose_host_was_visited_is_stopped_with_its_disk_even_if_failures_terminate() {
    let site = Site::filled("pool: {warm: 1, on_failed_audit: terminate}");
    let (_, host) = site.claim();
    let _manager = site.manager("first");
    let session = site.open_session(&host);
    site.sleep(minutes(7));
    assert_eq!(site.state_of(&host), "stopped");
    site.ok(&format!("host show {host}"))
        .prints("quarantined")
        .prints(&session);
}

#[test]
fn one_owners_failures_do_not_open_the_breaker_for_another() {
    let site = Site::filled("pool: {warm: 5, audit_minutes: 5}");
    let manager = site.manager("first");
    let [red, blue] =
        ["red", "blue"].map(|it| Client::holding(&site, &manager, &site.token_of(it)));
    let fail = |client: &Client| {
        let sandbox = client.create();
        let host = client.host_of(&sandbox);
        site.intrude(&host);
        (sandbox, host)
    };
    let reds = [(); 4].map(|()| fail(&red));
    site.sleep(minutes(7));
    assert_eq!(site.hosts("quarantined").len(), 3);
    for (sandbox, _) in &reds {
        red.post(&format!("{sandbox}/exec"), json!({ "argv": ["true"] }))
            .is(409);
    }
    let (_, host) = fail(&blue);
    site.sleep(minutes(7));
    assert!(site.hosts("quarantined").contains(&host));
    let report = site.json("check", 1);
    for (_, host) in &reds {
        assert_failures(&report, &[("one-container", host, "intruder")]);
    }
}

#[test]
fn a_host_that_is_unknown_at_every_audit_raises_an_alert_and_gets_no_work_until_it_passes() {
    let site = Site::filled("pool: {warm: 1, audit_minutes: 5}");
    let (sandbox, host) = site.claim();
    let exec = format!("sandbox exec {sandbox} -- {BOOT_ID}");
    site.machine(&host, |it| it.guest.facts = Some("{}".into()));
    let manager = site.manager("first");
    site.eventually("an audit could not tell", || {
        !manager.events("audit-unknown").is_empty()
    });
    site.ok(&exec);
    site.eventually("nor could the next", || {
        !manager.events("suspended").is_empty()
    });
    assert_eq!(manager.events("suspended")[0]["level"], "ERROR");
    site.run(&exec).exits(4).says("gets no work");
    assert_eq!(site.state_of(&host), "running");

    site.machine(&host, |it| it.guest.facts = None);
    site.sleep(minutes(6));
    site.ok(&exec);
}

#[test]
fn check_fails_on_a_ledger_that_has_lost_writes() {
    let site = Site::filled("");
    let backup = site.ledger();
    site.claim();
    site.account().ledger = backup;
    let _manager = site.manager_with("first", "");
    site.sleep(minutes(2));
    assert_failures(
        &site.json("check", 1),
        &[("pool-healthy", "fleet/demo", "pool recover")],
    );
}
