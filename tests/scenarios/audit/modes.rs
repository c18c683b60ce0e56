//! The audit as the reader, who may not probe, and of a selection, which has no fleet.

use std::collections::BTreeSet;

use onehost_core::provision::resource::Json;
use onehost_fake::Effect;
use serde_json::{Value, json};

use super::assert_no_denial_passes;
use crate::harness::{BOOT_ID, Site, assert_failures, findings, items, text};
use crate::resources::{change, instance};

const READER: &str = "audit --assume-role=reader";
const SELECT: &str =
    "audit --region us-east-1 --select tag:team=a*b --select tag:onehost:fleet=demo";

fn age_stored_evidence(site: &Site, slot: u32, at: &str) {
    site.account()
        .edit_ledger(&format!("examination#{slot}"), |record| {
            record["collected"]["at"] = at.into()
        });
}

#[test]
fn the_reader_judges_what_the_manager_stored_while_it_is_fresh() {
    let site = Site::filled("access: {principals: [{principal: 123456789012, roles: [reader]}]}");
    let mut report = Value::Null;
    let writes = site.writes_during(|| report = site.json(READER, 0));
    assert_eq!(writes, ["sts:AssumeRole"]);
    let passes = findings(&report, "one-container", "pass");
    assert_eq!(passes.len(), 2);
    assert!(
        passes
            .iter()
            .all(|it| text(&it["collected"]["by"]).starts_with("arn:")
                && it["collected"]["at"].is_string())
    );
    let history = findings(&report, "no-foreign-access", "pass");
    assert!(text(&history[0]["message"]).contains("as of the pool's review"));
    assert_no_denial_passes(&site, "audit --stored", &["dynamodb:BatchGetItem"]);

    age_stored_evidence(&site, 0, "2020-01-01T00:00:00Z");
    site.account().edit_ledger("examination#1", |record| {
        record["instance"] = "i-00000000000000000".into()
    });
    let report = site.json(READER, 3);
    let messages: String = findings(&report, "one-container", "unknown")
        .iter()
        .map(|it| text(&it["message"]))
        .collect();
    assert!(
        messages.contains("minutes old") && messages.contains("no manager has stored"),
        "{messages}"
    );
    site.ok("audit");
}

#[test]
fn a_selection_needs_no_fleet_and_nothing_selected_is_no_pass() {
    let site = Site::filled("pool: {warm: 3}");
    let (sandbox, owned) = site.claim();
    site.ok(&format!("sandbox exec {sandbox} -- {BOOT_ID}"));
    let hosts = [vec![owned], site.hosts("ready")].concat();
    std::fs::remove_file(site.dir().join("fleet.yaml")).unwrap();
    site.run(SELECT).exits(3).prints("no instance matches");

    // The star is no wildcard.
    for (host, team) in hosts.iter().zip(["a*b", "a*b", "aXb"]) {
        site.account().set_tag(&instance(host), "team", team);
    }
    let report = site.json(SELECT, 0);
    assert_eq!(
        (&report["hosts"], &report["fleet"]),
        (&json!(2), &Value::Null)
    );
    assert_eq!(findings(&report, "one-container", "pass").len(), 2);
    let inapplicable: BTreeSet<_> = items(&report["not_applicable"])
        .map(|it| text(&it["check"]))
        .collect();
    assert!(inapplicable.contains("never-reused") && inapplicable.contains("ledger-complete"));
    assert!(items(&report["findings"]).all(|it| !inapplicable.contains(&text(&it["check"]))));
    assert_no_denial_passes(
        &site,
        SELECT,
        &[
            "ec2:DescribeInstances",
            "ssm:SendCommand",
            "ec2:DescribeLaunchTemplateVersions",
        ],
    );

    site.intrude(&hosts[0]);
    let all_but = json!({ "Version": "2012-10-17", "Statement": { "Effect": "Allow", "NotAction": "iam:*", "Resource": "*" } });
    change!(&site, Role, "host", |it| it
        .inline_policies
        .insert("wide".into(), Json::Policy(all_but)));
    site.inject("*", None, Effect::PageSize(1));
    let report = site.json(&format!("{SELECT} --save-evidence evidence.json"), 1);
    assert_failures(
        &report,
        &[
            ("one-container", &hosts[0], "intruder"),
            (
                "role-policies",
                "role/onehost-demo-us-east-1-host",
                "every action but",
            ),
        ],
    );
    assert_eq!(site.rejudged("evidence.json", 1), report);

    site.run("audit --select team=a")
        .exits(2)
        .says("tag:KEY=VALUE");
    site.run(&format!("{SELECT} --fleet demo"))
        .exits(2)
        .says("not about a fleet");
}
