//! `pool status`, `pause`, `resume` and `recover`, and `host`.

use serde_json::json;

use crate::harness::{BOOT_ID, Site, findings, fleet_tags, items, text};

#[test]
fn status_says_what_there_is_what_it_costs_and_why_it_waits() {
    let site = Site::applied("pool: {warm: 2, standby: 1, max: 4}");
    site.ok("pool status")
        .prints("0 of 2 ready, 0 of 1 on standby")
        .prints("no image yet");
    site.ok("image build --promote");
    site.ok("pool run --once")
        .prints("2 of 2 ready, 1 of 1 on standby")
        .prints("us-east-1");
    let status = site.json("pool status", 0);
    // Two m7i.large at $0.1008 an hour, and three disks of 30 GiB at $0.08.
    assert_eq!(
        (&status["idle_cost"]["monthly_usd"], &status["waiting"]),
        (&json!(154.37), &json!([]))
    );
    let by_zone = |label: &str| {
        status["zones"]
            .as_object()
            .unwrap()
            .values()
            .filter_map(|zone| zone[label].as_u64())
            .sum::<u64>()
    };
    assert_eq!((by_zone("ready"), by_zone("standby")), (2, 1));
    assert_eq!(
        findings(&site.json("audit", 0), "one-container", "deferred").len(),
        1
    );

    let watcher = site.start("pool status --watch");
    watcher.wait_for("ready");
    assert!(watcher.stdout().starts_with("2 of 2 ready"));
    site.ok("pool pause --reason 'a \u{1b}[2J drill'")
        .prints(r"a \u{1b}[2J drill");
    watcher.wait_for("was paused by arn:");
    watcher.stop().exits(0);

    site.claim();
    site.claim();
    site.run("sandbox create").exits(4).says("was paused");
    site.run("pool run --once").exits(4).says("pool resume");
    assert_eq!(site.running_instances().len(), 2);

    site.ok("pool resume").prints("no manager is running");
    let standby = site.hosts("ready").remove(0);
    let woken = site.json("sandbox create", 0);
    assert_eq!(
        (&woken["instance_id"], &woken["warm"]),
        (&json!(standby), &json!(false))
    );
}

#[test]
fn a_host_is_quarantined_with_its_evidence_and_then_retired() {
    let site = Site::filled("pool: {warm: 2}");
    let (sandbox, host) = site.claim();
    let exec = format!("sandbox exec {sandbox} -- {BOOT_ID}");
    site.ok(&exec);
    site.intrude(&host);
    site.run(&format!("host show {host} --save-evidence kept.json"))
        .exits(2)
        .says("never quarantined");

    site.ok(&format!("host quarantine {host} --reason 'odd traffic'"))
        .says("alert:")
        .prints("odd traffic");
    assert_eq!(site.state_of(&host), "stopped");
    for line in [exec, format!("sandbox resume {sandbox}")] {
        site.run(&line).exits(4).says("is quarantined: odd traffic");
    }
    site.ok("host list").prints("quarantined").prints(&sandbox);

    site.run(&format!("host retire {host}"))
        .exits(2)
        .says("--yes");
    site.ok(&format!("host retire {host} --yes"));
    site.ok(&format!("host retire {}", site.hosts("ready")[0]));
    assert_eq!(site.running_instances(), [""; 0]);
    assert_eq!(site.state_of(&host), "terminated");
    assert_eq!(
        site.json(&format!("sandbox show {sandbox}"), 0)["state"],
        "deleted"
    );

    site.ok("pool run --once");
    assert_eq!(
        site.json(&format!("host show {host} --save-evidence kept.json"), 0)["label"],
        "gone"
    );
    assert!(
        !findings(
            &site.json("audit --evidence kept.json", 1),
            "one-container",
            "fail"
        )
        .is_empty()
    );
    site.run("host show i-0123456789abcdef0")
        .exits(2)
        .says("has no host");
}

#[test]
fn a_sandbox_that_fails_its_scheduled_audit_is_stopped_and_fails_every_audit_after() {
    let site = Site::filled("pool: {warm: 1}");
    let (sandbox, host) = site.claim();
    site.ok(&format!("sandbox exec {sandbox} -- {BOOT_ID}"));
    site.intrude(&host);
    site.account().edit_ledger("slots", |slot| {
        slot["host"]["audited"]["at"] = "2020-01-01T00:00:00Z".into()
    });
    site.ok("pool run --once")
        .says(&format!("alert: {host} is quarantined"));
    assert_eq!(site.state_of(&host), "stopped");
    site.run("audit").exits(1).prints("it was quarantined at");
}

#[test]
fn a_stray_is_terminated_after_its_grace_and_a_copy_of_the_tags_elsewhere_never() {
    let site = Site::filled("pool: {warm: 1}");
    let [stray, elsewhere] =
        ["hosts-1", "builder"].map(|subnet| site.launch_stranger(subnet, fleet_tags("host")));
    site.ok("pool run --once")
        .prints(&format!("{stray} has the fleet's tags"))
        .prints("A manager terminates it from");
    assert_eq!(site.running_instances().len(), 3);

    site.account().edit_ledger("pool", |item| {
        if item.get("strays").is_some() {
            item["strays"] =
                json!({ &stray: "2020-01-01T00:00:00Z", &elsewhere: "2020-01-01T00:00:00Z" });
        }
    });
    site.ok("pool run --once");
    site.run("audit --cloud-only")
        .exits(1)
        .prints("the ledger does not know this instance");
    site.run(&format!("host retire {elsewhere} --yes"))
        .exits(2)
        .says("is not a host");
    assert_eq!(
        [&stray, &elsewhere].map(|id| site.state_of(id)),
        ["terminated", "running"]
    );
}

#[test]
fn one_command_recovers_from_a_restored_ledger() {
    let site = Site::filled("pool: {warm: 2}");
    let backup = site.ledger();
    let (known, _) = site.claim();
    site.claim();
    let (newer, _) = site.claim();
    site.account().ledger = backup;

    let writes = site.writes_during(|| {
        drop(
            site.run("pool run --once")
                .exits(4)
                .says("onehost pool recover"),
        )
    });
    assert!(
        !writes
            .iter()
            .any(|write| ["ec2:TerminateInstances", "ec2:StopInstances"].contains(&write.as_str())),
        "{writes:?}"
    );
    site.run("pool recover")
        .exits(2)
        .says(&format!("reinstate {newer}"));
    let made = site.json("pool recover --yes", 0);
    assert_eq!(
        items(&made["repairs"])
            .filter(|repair| repair["action"] == "reinstate")
            .count(),
        3
    );

    site.ok("pool run --once");
    for sandbox in [known, newer] {
        assert_eq!(
            text(&site.json(&format!("sandbox show {sandbox}"), 0)["state"]),
            "running"
        );
    }
    site.ok("audit");
}
