//! The results that `check` keeps in the account.

use std::time::Duration;

use serde_json::json;

use super::{SETTINGS, Watched, brief, time};
use crate::harness::{Site, error, items, minutes, text};
use crate::resources::{change, untag};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[test]
fn stored_results_cover_a_period_that_cloudtrail_has_forgotten() {
    let fleet = Watched::new(SETTINGS);
    let (site, manager) = (&fleet.site, fleet.manager());
    let (sandbox, host) = fleet.used();
    site.ok("check");
    site.open_session(&host);
    site.account().resources.ended_sessions.clear();
    fleet.delete(&sandbox);
    let until = format!("--until {}", site.account().now());
    // One that cannot read CloudTrail loses nothing, since the next goes on from the same place.
    site.inject(
        "cloudtrail:LookupEvents",
        Some(1),
        error("AccessDeniedException", "no", 400),
    );
    site.run("check")
        .exits(4)
        .prints("PASS")
        .says("was not stored in full");
    site.sleep(minutes(30));
    let unchecked = Watched {
        site: site.copy(),
        since: fleet.since,
    };
    site.ok("check");
    manager.stop().exits(0);

    let expected = [format!("session {host}")];
    let calls = site.calls_during(|| {
        assert_eq!(
            brief(&fleet.report(&format!("{until} --stored"), 1)["incidents"]),
            expected
        )
    });
    assert!(
        calls
            .iter()
            .all(|it| it.action != "cloudtrail:LookupEvents")
    );
    assert_eq!(fleet.report(&until, 1)["stored_trail"], json!([]));
    for it in [site, &unchecked.site] {
        it.sleep(DAY * 100);
    }
    let report = fleet.report(&until, 1);
    assert_eq!(
        (brief(&report["incidents"]), &report["gaps"]),
        (expected.into(), &json!([]))
    );
    assert!(
        report["sandboxes"][0]["terminated_by"].is_string() && report["stored_trail"] != json!([])
    );
    assert_eq!(
        brief(&unchecked.report(&until, 3)["gaps"]),
        ["unwitnessed fleet/demo"]
    );
}

#[test]
fn checks_that_overlap_count_each_command_once() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    site.ok("check");
    let (sandbox, _) = fleet.used();
    let until = format!("--until {}", site.account().now());
    fleet.delete(&sandbox);
    let first = site.start("check");
    site.sleep(Duration::from_secs(2));
    site.ok("check");
    first.wait().exits(0);
    site.sleep(minutes(30));
    site.ok("check");

    let audits = |options: &str| {
        let report = fleet.report(&format!("{until} {options}"), 0);
        let counts = items(&report["actors"]).map(|it| it["commands"].as_u64().unwrap());
        counts.sum::<u64>()
    };
    assert!(audits("--stored") > 0 && audits("--stored") <= audits("") * 3 / 2);
}

#[test]
fn what_only_check_sees_is_an_incident_from_one_result_to_the_next() {
    let fleet = Watched::new(SETTINGS);
    let (site, _manager) = (&fleet.site, fleet.manager());
    change!(site, Bucket, "evidence", |it| it.lock_days = Some(1));
    site.run("check --no-store").exits(1);
    fleet.report("", 0);
    site.run("check").exits(1).prints("lock_days");
    site.sleep(minutes(10));
    site.ok("apply --yes");
    site.ok("check");
    let report = fleet.report("", 1);
    let incident = &report["incidents"][0];
    assert_eq!(
        (&incident["check"], &incident["source"], &report["checks"]),
        (&json!("no-drift"), &json!("check"), &json!(2))
    );
    assert_eq!(
        time(&incident["ended_at"])
            .duration_since(time(&incident["began_at"]))
            .as_mins(),
        10
    );
}

#[test]
fn a_result_that_is_forged_replayed_or_of_another_key_is_a_gap_and_hides_no_other() {
    let fleet = Watched::new(SETTINGS);
    let site = &fleet.site;
    site.run("check").exits(1);
    let (bucket, object, contents) = site.account().locked_objects[0].clone();
    let manager = fleet.manager();
    site.sleep(minutes(130));
    manager.stop().exits(0);
    site.make_key("own");
    site.run("check --sign-key own.key").exits(1);
    site.account()
        .lock_object(&bucket, &object.key, b"{}"[..].into());
    site.account().lock_object(&bucket, &object.key, contents);
    site.sleep(minutes(1));

    let report = fleet.report("", 1);
    assert_eq!(report["incidents"][0]["check"], "manager-alive");
    let reasons = String::from_iter(items(&report["gaps"]).map(|it| text(&it["message"])));
    for reason in [
        "signed by another key",
        "not a signed envelope",
        "and was stored at",
    ] {
        assert!(reasons.contains(reason), "{reason}: {reasons}");
    }
    assert_eq!(items(&fleet.report("--key own.pem", 1)["gaps"]).count(), 2);
}

#[test]
fn destroy_leaves_the_results_and_their_key_only_if_there_are_any() {
    let (site, empty) = (Site::applied(""), Site::applied(""));
    site.run("check").exits(1);
    let destroy = "destroy --yes --delete-ledger --delete-logs";
    site.ok(destroy)
        .prints("The results of `check` stay in the bucket");
    assert_eq!(
        (site.counts()["bucket"], site.counts()["signing-key"]),
        (1, 1)
    );
    site.write("result.json", &site.account().locked_objects[0].2);
    site.write("fleet.pem", site.ok("public-key").stdout);
    site.ok("verify result.json --key fleet.pem")
        .prints("check");
    site.ok("apply --yes");
    assert_eq!(site.ok("public-key").stdout, site.read("fleet.pem"));

    untag(&site, "bucket/evidence");
    site.run(destroy);
    assert_eq!(site.counts()["signing-key"], 1);

    assert!(empty.json(destroy, 0)["kept_evidence"].is_null());
    let left = empty.counts();
    assert_eq!((left["bucket"], left["signing-key"]), (0, 0));
}
