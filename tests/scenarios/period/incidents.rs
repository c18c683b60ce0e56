//! What the ledger's history gives a report.

use jiff::SignedDuration;
use onehost_engine::cloud::PowerAction;
use onehost_fake::{Defect, STRANGER};
use serde_json::json;

use super::{SETTINGS, Watched, brief, time};
use crate::harness::{Site, items, minutes, text};

#[test]
fn a_quiet_period_passes_with_every_sandbox_and_who_acted_on_it() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    let (deleted, live) = (fleet.used(), fleet.used());
    // Stopped time is no gap, however long.
    site.ok(&format!("sandbox stop {}", live.0));
    fleet.delete(&deleted.0);
    site.ok(&format!("sandbox resume {}", live.0));
    let writes = site.writes_during(|| {
        drop(
            site.ok(&format!("report --since {}", fleet.since))
                .prints("PASS: 2 sandboxes"),
        )
    });
    assert!(writes.iter().all(|it| !it.starts_with("s3:")), "{writes:?}");

    let report = fleet.report("", 0);
    let rows = Vec::from_iter(items(&report["sandboxes"]));
    let ids = Vec::from_iter(
        rows.iter()
            .map(|it| (text(&it["sandbox"]), text(&it["instance_id"]))),
    );
    assert_eq!(ids, [deleted, live]);
    assert!(rows[0]["ended_at"].is_string() && rows[1]["ended_at"].is_null());
    for field in ["launched_by", "tagged_by", "terminated_by"] {
        assert_eq!(
            text(&rows[0][field]),
            report["actors"][0]["principal"],
            "{field}"
        );
    }
    let count = |field: &str| rows[0][field].as_u64().expect(field);
    assert!(count("audits_in_use") >= 2 && count("commands") > count("audits"));
    assert_eq!(
        time(&report["made_at"])
            .duration_since(time(&report["witnessed_until"]))
            .as_mins(),
        15
    );

    let ended = time(&rows[0]["ended_at"]) + SignedDuration::from_secs(1);
    assert_eq!(
        items(&site.json(&format!("report --since {ended}"), 0)["sandboxes"]).count(),
        1
    );
    let before = time(&rows[0]["created_at"]) - SignedDuration::from_secs(1);
    assert_eq!(
        fleet.report(&format!("--until {before}"), 0)["sandboxes"],
        json!([])
    );
}

#[test]
fn an_intruder_whose_host_was_quarantined_and_retired_fails_its_period_and_no_later_one() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    let ((sandbox, host), (other, _)) = (fleet.used(), fleet.used());
    let intruded = site.account().now();
    site.intrude(&host);
    site.eventually("it is quarantined", || {
        site.hosts("quarantined") == [host.clone()]
    });
    assert!(items(&fleet.report("", 1)["incidents"]).all(|it| it["ended_at"].is_null()));
    site.ok(&format!("host retire {host} --yes"));
    site.sleep(minutes(5));
    site.ok("audit");

    let report = fleet.report("", 1);
    assert_eq!(
        brief(&report["incidents"]),
        [format!("failure {host}"), format!("quarantine {host}")]
    );
    let failure = &report["incidents"][0];
    assert_eq!(
        (&failure["check"], &failure["sandbox"]),
        (&json!("one-container"), &json!(sandbox))
    );
    assert!(
        intruded < time(&failure["began_at"])
            && time(&failure["began_at"]) < time(&failure["ended_at"])
    );
    let statuses = Vec::from_iter(
        items(&report["sandboxes"]).map(|it| (text(&it["sandbox"]), text(&it["status"]))),
    );
    assert_eq!(
        statuses,
        [(sandbox.clone(), "fail".into()), (other, "pass".into())]
    );
    for format in ["text", "csv", "html"] {
        let line = format!("--format {format} report --since {}", fleet.since);
        site.run(&line)
            .exits(1)
            .prints("one-container")
            .prints(&sandbox);
    }
    let now = site.account().now();
    site.sleep(minutes(1));
    site.ok(&format!("report --since {now}"));
}

#[test]
fn a_failure_is_on_record_whatever_the_pool_does_about_it() {
    for policy in ["terminate", "keep-running"] {
        let fleet = Watched::new(&format!(
            "pool: {{warm: 1, audit_minutes: 5, on_failed_audit: {policy}}}"
        ));
        let (site, _manager) = (&fleet.site, fleet.manager());
        let (used, blank) = (fleet.used().1, site.hosts("ready").remove(0));
        site.intrude(&used);
        site.intrude(&blank);
        site.sleep(minutes(10));
        let mut failures = brief(&fleet.report("", 1)["incidents"]);
        failures.retain(|it| it.starts_with("failure"));
        assert_eq!(
            failures,
            [format!("failure {used}"), format!("failure {blank}")]
        );
    }
}

#[test]
fn a_failure_of_the_whole_fleet_has_a_beginning_and_an_end() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    let (before, _) = fleet.used();
    fleet.delete(&before);
    fleet.used();
    site.account().resources.extras.bucket_grantees = vec!["everybody".into()];
    site.sleep(minutes(10));
    site.account().resources.extras.bucket_grantees.clear();
    let mended = site.account().now();
    site.sleep(minutes(10));
    let report = fleet.report("", 1);
    let [failure] = &report["incidents"].as_array().unwrap()[..] else {
        panic!("{report}")
    };
    assert_eq!(failure["check"], "private-stores");
    assert!(time(&failure["began_at"]) < mended && mended < time(&failure["ended_at"]));
    let statuses = Vec::from_iter(
        items(&report["sandboxes"]).map(|it| format!("{} {}", it["status"], it["fleet_status"])),
    );
    assert_eq!(statuses, [r#""pass" "pass""#, r#""pass" "fail""#]);
}

#[test]
fn time_before_the_records_and_time_with_no_manager_are_gaps() {
    let fleet = Watched::new(SETTINGS);
    let site = &fleet.site;
    let today = site.account().now().strftime("%F").to_string();
    let report = site.json(&format!("report --since {today} --until {today}"), 3);
    assert_eq!(
        report["gaps"][0]["message"],
        "the fleet's records had not begun"
    );
    assert_eq!(
        text(&report["gaps"][0]["began_at"]),
        format!("{today}T00:00:00Z")
    );

    let manager = fleet.manager();
    let (_, host) = fleet.used();
    let blank = site.hosts("ready").remove(0);
    manager.stop().exits(0);
    site.sleep(minutes(10));
    fleet.report("", 0);
    site.sleep(minutes(25));
    let expected = [
        "unchecked fleet/demo".into(),
        format!("unchecked {host}"),
        format!("unchecked {blank}"),
    ];
    assert_eq!(brief(&fleet.report("", 3)["gaps"]), expected);
    let _manager = fleet.manager();
    site.sleep(minutes(10));
    let report = fleet.report("", 3);
    assert_eq!(brief(&report["gaps"]), expected);
    for gap in items(&report["gaps"]) {
        assert!(
            (35..43).contains(
                &time(&gap["ended_at"])
                    .duration_since(time(&gap["began_at"]))
                    .as_mins()
            ),
            "{gap}"
        );
    }
}

#[test]
fn a_silent_host_a_lost_one_and_one_that_an_earlier_release_ran_are_gaps() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    let [silent, lost, older] = [(); 3].map(|()| fleet.used().1);
    site.machine(&silent, |it| it.guest.defect = Some(Defect::Silent));
    site.force(PowerAction::Terminate, &lost);
    site.account().edit_ledger("slots", |slot| {
        if slot["host"]["instance"] == older {
            slot["host"].as_object_mut().unwrap().remove("history");
        }
    });
    site.sleep(minutes(22));
    let report = fleet.report("", 3);
    assert_eq!(
        brief(&report["gaps"]),
        [
            format!("lost {lost}"),
            format!("unchecked {silent}"),
            format!("unchecked {older}")
        ]
    );
    assert!(items(&report["gaps"]).any(|it| it["by"] == STRANGER));
}

#[test]
fn a_restore_of_the_ledger_is_a_gap_for_good() {
    let fleet = Watched::new(SETTINGS);
    let site = &fleet.site;
    let backup = site.ledger();
    site.sleep(minutes(2));
    site.account().restore_ledger(backup);
    assert_eq!(brief(&fleet.report("", 3)["gaps"]), ["unchecked ledger"]);
    site.ok("pool recover --yes");
    assert_eq!(brief(&fleet.report("", 3)["gaps"]), ["unchecked ledger"]);
}

#[test]
fn a_period_that_cannot_be_is_refused_before_any_request() {
    let site = Site::offline();
    for (options, cause) in [
        ("--since 2999-01-01", "is not before now"),
        (
            "--since 2026-03-02 --until 2026-03-01",
            "is not before --until",
        ),
        ("--since 1999-01-01", "more than 10 years ago"),
        ("--since 2026-02-30", "a day that exists"),
        ("--since 2026-02-01T09:00", "a day that exists"),
        (
            "--since 2026-02-01 --output fleet.yaml",
            "would be overwritten",
        ),
        ("--since 2026-02-01 --output a --signature a", "both name"),
        ("--since 2026-02-01 --format sarif", "no such --format"),
    ] {
        site.run(&format!("report {options}")).exits(2).says(cause);
    }
    assert_eq!(site.account().calls, []);
    site.run("report --since 2026-02-01").exits(3);
}

#[test]
fn a_standby_host_that_does_not_come_back_is_an_incident_only_if_something_else_runs_on_it() {
    for (defect, incidents) in [(Defect::NoContainer, 0), (Defect::Intruder, 1)] {
        let fleet = Watched::new("pool: {warm: 1, standby: 1, audit_minutes: 5}");
        let (site, _manager) = (&fleet.site, fleet.manager());
        let mut blank = site.hosts("ready").into_iter();
        let standby = blank.find(|it| site.state_of(it) == "stopped").unwrap();
        site.machine(&standby, |it| it.guest.defect = Some(defect));
        site.claim();
        site.sleep(minutes(40));
        assert_eq!(site.state_of(&standby), "terminated");
        let report = fleet.report("", incidents);
        assert_eq!(items(&report["incidents"]).count(), incidents as usize);
    }
}

#[test]
fn an_incident_names_every_check_that_its_host_failed() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    site.intrude(&fleet.used().1);
    site.sleep(minutes(7));
    let incidents = fleet.report("", 1)["incidents"].to_string();
    assert!(
        incidents.contains("it also fails no-writable-host-mounts"),
        "{incidents}"
    );
}
