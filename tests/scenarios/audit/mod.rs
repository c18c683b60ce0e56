//! `audit`, and above all `unknown-is-not-pass`.

mod attachments;
mod gate;
mod messages;
mod modes;
mod organisation;
mod traces;

use std::collections::BTreeSet;
use std::time::Duration;

use onehost_core::model::tags;
use onehost_core::provision::resource::Json;
use onehost_engine::cloud::PowerAction;
use onehost_fake::Effect;
use serde_json::{Value, json};

use crate::harness::{BOOT_ID, Site, assert_failures, error, findings, fleet_tags, items, text};
use crate::resources::{add_template_version, id, instance, replace_probe};

#[test]
fn it_names_the_host_the_container_and_the_path_and_says_the_same_offline() {
    let site = Site::filled("");
    let (sandbox, host) = site.claim();
    site.ok(&format!("sandbox exec {sandbox} -- {BOOT_ID}"));
    let report = site.json("audit", 0);
    assert_eq!(
        (&report["verdict"], &report["hosts"]),
        (&json!("pass"), &json!(2))
    );
    for (check, passes) in [
        ("one-container", 2),
        ("no-writable-host-mounts", 2),
        ("never-reused", 4),
        ("imdsv2", 4),
    ] {
        assert_eq!(findings(&report, check, "pass").len(), passes, "{check}");
    }

    site.intrude(&host);
    let report = site.json("audit --save-evidence evidence.json", 1);
    assert!(
        items(&report["findings"])
            .filter(|it| it["status"] != "pass")
            .all(
                |it| (it["resource"] == host || it["check"] == "blast-radius")
                    && it["basis"] == "guest"
            )
    );
    assert!(text(&findings(&report, "one-container", "fail")[0]["message"]).contains("intruder"));
    let mounts = findings(&report, "no-writable-host-mounts", "fail");
    assert!(mounts.iter().any(|it| {
        ["intruder", "/etc", "/host-etc"]
            .iter()
            .all(|word| text(&it["message"]).contains(word))
    }));

    let offline = Site::offline();
    let saved = site.read("evidence.json");
    offline.write("evidence.json", &saved);
    assert_eq!(offline.rejudged("evidence.json", 1), report);
    offline
        .run("audit --evidence evidence.json --fleet other")
        .exits(2)
        .says("is about the fleet demo");
    offline
        .run("audit --evidence evidence.json --output report.txt")
        .exits(1);
    assert!(offline.read("report.txt").starts_with("FAIL"));
    for (damaged, cause) in [
        (saved.replace("intruder", "innocent"), "digest"),
        (saved[..saved.len() / 2].to_owned(), "not whole JSON"),
    ] {
        offline.write("evidence.json", damaged);
        offline
            .run("audit --evidence evidence.json")
            .exits(2)
            .says(cause);
    }

    site.assert_no_writes(|| {
        site.ok("audit --cloud-only")
            .prints("Not examined: the inside")
    });
}

/// Denies each action of a passing `line` in turn: those in `only`, or else all.
fn assert_no_denial_passes(site: &Site, line: &str, only: &[&str]) -> usize {
    let actions: BTreeSet<String> = site
        .calls_during(|| drop(site.ok(line)))
        .iter()
        .map(|call| call.action.to_string())
        // It matters only for a role that trusts another account, as in `organisation.rs`.
        .filter(|action| action != "organizations:DescribeOrganization")
        .collect();
    assert!(only.iter().all(|it| actions.contains(*it)), "{actions:?}");
    let mut unnoticed = Vec::new();
    for denied in actions
        .iter()
        .filter(|it| only.is_empty() || only.contains(&it.as_str()))
    {
        site.inject(denied, None, Effect::Deny);
        let run = site.run(&format!("--format json {line}"));
        if run.code != Some(3) || !format!("{}{}", run.stdout, run.stderr).contains(denied) {
            unnoticed.push((denied, run.code));
        }
        site.heal();
    }
    assert_eq!(unnoticed, []);
    actions.len()
}

#[test]
fn unknown_is_not_pass_whichever_request_is_denied() {
    let site = Site::filled("");
    site.claim();
    let actions = assert_no_denial_passes(&site, "audit", &[]);
    assert!(actions > 30);
}

#[test]
fn a_host_that_cannot_take_the_probe_or_stays_silent_is_unknown_and_the_others_are_judged() {
    let site = Site::filled("pool: {warm: 4}");
    let count = |report: &Value| {
        ["unknown", "pass"].map(|status| findings(report, "one-container", status).len())
    };
    // The batch of four, the half of it, and then one host.
    site.inject(
        "ssm:SendCommand",
        Some(3),
        error("InvalidInstanceId", "not registered", 400),
    );
    assert_eq!(count(&site.json("audit", 3)), [1, 3]);
    site.inject("ssm:SendCommand", Some(1), Effect::Silence);
    let report = site.json("audit", 3);
    assert_eq!(count(&report), [1, 3]);
    assert!(
        text(&findings(&report, "one-container", "unknown")[0]["message"])
            .contains("did not take the probe")
    );
}

#[test]
fn unknown_is_not_pass_when_a_reply_is_cut_or_a_host_is_down() {
    let site = Site::filled("");
    site.inject("ssm:*", Some(1), Effect::TruncateOutput(500));
    let report = site.json("audit", 3);
    assert_eq!(
        [
            findings(&report, "one-container", "unknown").len(),
            findings(&report, "one-container", "pass").len()
        ],
        [1, 1]
    );

    let (_, host) = site.claim();
    site.account().force(PowerAction::Stop, &instance(&host));
    site.run("audit")
        .exits(3)
        .prints("the ledger has it as assigned, but EC2 as stop");
}

#[test]
fn a_container_that_is_restarting_gets_a_second_look() {
    let site = Site::filled("pool: {warm: 1}");
    let (_, host) = site.claim();
    site.machine(&host, |it| it.guest.show("stopped"));
    let audit = site.start("audit");
    site.eventually("it has been probed", || {
        let probes = site.account().commands.clone();
        probes
            .last()
            .is_some_and(|it| it.sent_at + Duration::from_secs(1) > site.account().elapsed())
    });
    site.sleep(Duration::from_secs(5));
    assert!(!audit.has_ended());
    site.machine(&host, |it| it.guest.facts = None);
    audit.wait().exits(0);

    site.machine(&host, |it| it.guest.show("stopped"));
    assert_failures(&site.json("audit", 1), &[("one-container", &host, "")]);
}

#[test]
fn unknown_is_not_pass_for_a_fleet_that_is_absent_or_whose_probe_was_edited() {
    Site::empty().run("audit").exits(3);
    let site = Site::filled("");
    replace_probe(&site, |it| {
        let edited = it
            .content
            .value()
            .to_string()
            .replacen("import ", "import  ", 1);
        it.content = Json::Plain(serde_json::from_str(&edited).unwrap());
    });
    site.assert_no_writes(|| site.run("audit").exits(1).prints("was edited"));
}

#[test]
fn every_page_of_hosts_is_judged_and_each_by_its_own_settings() {
    let site = Site::filled("pool: {warm: 4}");
    let hosts = site.hosts("ready");
    let settings = [
        ("enabled", "optional", 1),
        ("enabled", "required", 2),
        ("disabled", "optional", 1),
    ];
    for (host, (endpoint, tokens, hop_limit)) in hosts.iter().zip(settings) {
        let mut account = site.account();
        let metadata = &mut account.machine(&instance(host)).description.metadata;
        metadata.endpoint = Some(endpoint.into());
        (metadata.tokens, metadata.hop_limit) = (Some(tokens.into()), Some(hop_limit));
    }
    site.machine(&hosts[0], |it| it.description.tags.remove(tags::FLEET));
    site.inject("*", None, Effect::PageSize(1));
    let report = site.json("audit --cloud-only", 1);
    let failed: BTreeSet<String> = findings(&report, "imdsv2", "fail")
        .iter()
        .map(|it| text(&it["resource"]))
        .collect();
    assert_eq!(
        (failed, &report["hosts"]),
        (hosts[..2].iter().cloned().collect(), &json!(4))
    );
}

#[test]
fn only_the_template_version_in_use_counts() {
    let site = Site::applied("");
    let make_default = add_template_version(&site, |it| it.metadata.hop_limit = None);
    site.ok("audit");
    make_default();
    assert_eq!(
        findings(&site.json("audit", 1), "imdsv2", "fail")[0]["resource"],
        "launch-template/host"
    );
}

#[test]
fn a_stranger_in_the_vpc_fails_whatever_it_is_called_and_gets_no_command() {
    let site = Site::applied("");
    let named = [(tags::NAME.into(), "builder".into())].into();
    let stranger = site.launch_stranger("hosts-1", named);
    site.assert_no_writes(|| {
        assert_eq!(
            findings(&site.json("audit", 1), "ledger-complete", "fail")[0]["resource"],
            stranger
        )
    });
}

#[test]
fn a_builder_with_a_foot_in_the_hosts_vpc_is_a_stranger() {
    let site = Site::applied("");
    let bridge = site.launch_stranger("builder", fleet_tags("builder"));
    site.ok("audit");
    let inside = id(&site, "subnet/hosts-1");
    {
        let mut account = site.account();
        let foot = account.resources.add_interface(&inside, &[]);
        account.resources.interfaces[0].instance = Some(instance(&bridge));
        account
            .machine(&instance(&bridge))
            .description
            .interfaces
            .push(foot);
    }
    let report = site.json("audit", 1);
    assert_eq!(
        findings(&report, "ledger-complete", "fail")[0]["resource"],
        bridge
    );
    site.run("drift").exits(1);
}

#[test]
fn a_starting_host_is_deferred_and_a_busy_fleet_raises_no_false_alarm() {
    let site = Site::baked("pool: {warm: 4}");
    site.inject("ssm:SendCommand", None, Effect::Deny);
    site.run("pool run --once").exits(4);
    site.heal();
    let report = site.json("audit", 0);
    assert_eq!(
        [
            findings(&report, "one-container", "deferred").len(),
            findings(&report, "one-container", "pass").len()
        ],
        [1, 0]
    );

    site.ok("pool run --once");
    // Each audit starts a little later in the life of a sandbox than the one before.
    for round in 0..6 {
        let (sandbox, _) = site.claim();
        let churn = [
            "sandbox create",
            &format!("sandbox delete {sandbox}"),
            "pool run --once",
        ]
        .map(|line| site.start(line));
        site.sleep(Duration::from_millis(50 * round * round));
        let run = site.run("audit");
        assert_ne!(run.code, Some(1), "{}", run.stdout);
        for command in churn {
            command.wait().exits(0);
        }
    }
}
