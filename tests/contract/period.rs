//! Periods, receipts and stored results, through the real adapters for CloudTrail, KMS and Object Lock.

use serde_json::Value;

use crate::harness::{INTRUDER, Site, items, text};

fn brief(finding: &Value) -> String {
    format!("{} {}", text(&finding["kind"]), text(&finding["resource"]))
}

#[test]
fn an_intruder_stays_in_the_report_after_its_host_is_retired_and_cloudtrail_names_a_stranger() {
    let site = Site::filled("pool: {warm: 2, max: 2}");
    let (sandbox, host) = site.claim();
    site.ok(&format!("sandbox exec {sandbox} -- echo hello"));
    let report = || site.run("--format json report --since 2026-01-01").json();
    let quiet = report();
    assert_eq!(quiet["incidents"], serde_json::json!([]), "{quiet:#}");
    assert_eq!(quiet["verdict"], "unknown");

    site.ok(&format!("lab exec {host} -- {INTRUDER}"));
    site.ok(&format!("host quarantine {host} --keep-running"));
    // A replay host has no archive to give, and fails after the requests for it have been sent.
    site.run(&format!("host examine {host}")).exits(3);
    assert!(site.dir().join(format!("{host}.tar")).exists());
    site.ok(&format!("host retire {host} --yes"));
    site.ok("pool run --once");
    site.run(&format!("sandbox receipt {sandbox} --output receipt.json"))
        .exits(1);
    let stranger = site.launch_stranger("");

    let report = report();
    assert_eq!(report["sandboxes"][0]["sandbox"], sandbox, "{report:#}");
    let incidents = Vec::from_iter(items(&report["incidents"]).map(brief));
    let expected = [format!("quarantine {host}"), format!("mismatch {stranger}")];
    assert_eq!(incidents, expected, "{report:#}");
    assert!(text(&report["incidents"][1]["by"]).starts_with("arn:aws:"));
}

#[test]
fn stored_results_are_read_back_and_outlast_the_fleet() {
    let site = Site::filled("pool: {warm: 1}");
    // No manager is standing.
    for _ in 0..2 {
        site.run("check").exits(1);
    }
    site.write(
        "fleets.yaml",
        "fleets: [{name: demo, account: '123456789012', region: us-east-1}]",
    );
    let line = "report --since 2026-01-01 --fleets fleets.yaml --stored";
    let report = site.json(line, 1);
    let failure = &report["fleets"][0]["incidents"][0];
    assert_eq!(failure["check"], "manager-alive", "{report:#}");

    site.ok("destroy --yes --delete-ledger")
        .prints("The results of `check` stay");
    let key = site.call(
        "kms:DescribeKey",
        serde_json::json!({ "KeyId": "alias/onehost-demo-evidence" }),
    );
    assert_eq!(key["KeyMetadata"]["KeyState"], "Enabled");
    let listed = site.rest(
        "GET",
        &format!("/{}-ev?versions", crate::harness::behind::BUCKET),
        "",
    );
    assert_eq!(listed.all("VersionId").len(), 2);
}
