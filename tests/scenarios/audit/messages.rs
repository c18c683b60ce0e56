//! What a report tells its reader to do is right for how it was made.

use onehost_core::audit::Mode;
use onehost_core::model::checks::Check;

use crate::harness::{Site, findings, items};
use crate::resources::change;

#[test]
fn no_fix_destroys_evidence_or_names_a_fleet_that_is_not_there() {
    for &check in Check::ALL {
        let fix = check.fix(Mode::Fleet).to_lowercase();
        for advice in [
            "delete the sandbox",
            "delete its sandbox",
            "terminate the",
            "retire ",
        ] {
            assert!(!fix.contains(advice), "{check}: {fix}");
        }
        for mode in [Mode::Selection, Mode::Local]
            .into_iter()
            .filter(|it| check.applies_to(*it))
        {
            for command in [
                "onehost apply",
                "onehost host",
                "onehost pool",
                "onehost image",
            ] {
                assert!(
                    !check.fix(mode).contains(command),
                    "{check}: {}",
                    check.fix(mode)
                );
            }
        }
    }

    let site = Site::filled("pool: {warm: 1}");
    site.intrude(&site.hosts("ready")[0]);
    site.run("audit").exits(1).prints("onehost host quarantine");
    for format in ["text", "html", "csv", "sarif", "junit", "asff"] {
        let run = site.run(&format!(
            "--format {format} audit --region us-east-1 --select tag:onehost:fleet=demo"
        ));
        let run = run.exits(1).prints("a machine of its own");
        assert!(!run.stdout.contains("onehost host quarantine"), "{format}");
    }
}

#[test]
fn check_does_not_say_that_it_left_out_what_it_compared() {
    let site = Site::applied("");
    change!(&site, Bucket, "transfer", |it| it.public_access_blocked =
        false);
    let left_out = |line, code| site.json(line, code)["not_examined"].to_string();
    assert!(left_out("audit", 0).contains("what only `drift` compares"));
    assert!(!left_out("check", 1).contains("bucket"));
}

#[test]
fn a_quarantine_shows_no_pass_and_its_evidence_is_judged_for_what_it_holds() {
    let site = Site::filled("pool: {warm: 1}");
    let (_, host) = site.claim();
    site.intrude(&host);
    site.ok(&format!("host quarantine {host} --reason odd"));
    let show = format!("host show {host} --save-evidence kept.json");
    let shown = site
        .command(&show)
        .env("ONEHOST_NOTICE", "A drill")
        .run()
        .exits(0);
    assert!(!shown.stdout.contains("passed"), "{shown:?}");
    let report = site.json("audit --evidence kept.json", 1);
    assert_eq!(report["notice"], "A drill");
    assert_eq!(findings(&report, "one-container", "fail").len(), 1);
    let unknown = Vec::from_iter(
        items(&report["findings"]).filter(|it| it["status"] == "unknown" && it["basis"] != "guest"),
    );
    assert!(unknown.is_empty(), "{unknown:#?}");
}
