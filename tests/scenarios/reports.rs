//! The commands around a report, on saved evidence.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use onehost_core::audit::Evidence;
use onehost_core::model::checks::Check;
use serde_json::{Value, json};

use crate::harness::{Site, findings, items, repository, text};

const HOP_LIMIT: &str =
    "- {check: imdsv2, resource: 'i-*', reason: agreed with security, expires: 2999-01-01}";

/// With `good.json`, and `bad.json`, which differs in that one host's hop limit is 2.
fn with_evidence() -> Site {
    let site = Site::offline();
    let good = fs::read(repository().join("tests/fixtures/formats/evidence-1.json")).unwrap();
    let mut bad = json!(Evidence::load(&good).unwrap());
    bad["hosts"][2]["instance"]["value"]["metadata"]["hop_limit"] = 2.into();
    site.write("good.json", good);
    site.write(
        "bad.json",
        serde_json::from_value::<Evidence>(bad).unwrap().save(),
    );
    site
}

#[test]
fn each_format_has_the_same_exit_code_and_only_reports_have_them() {
    let site = with_evidence();
    for (format, start) in [
        ("text", "FAIL: "),
        ("json", "{\n  \"schema\": 1"),
        ("SARIF", r#"{"version":"2.1.0""#),
        ("junit", "<?xml"),
        ("asff", r#"{"Findings":"#),
        ("csv", "row,status,"),
        ("html", "<!DOCTYPE html>"),
    ] {
        let line = format!("audit --evidence bad.json --format {format}");
        let printed = site.run(&line).exits(1).stdout;
        assert!(printed.starts_with(start), "{printed}");
        assert_eq!(
            site.run(&format!("{line} --output report")).exits(1).stdout,
            ""
        );
        assert_eq!(site.read("report"), printed);
    }
    for command in [
        "drift",
        "apply --yes",
        "audit explain",
        "audit diff good.json bad.json",
    ] {
        site.run(&format!("--format sarif {command}"))
            .exits(2)
            .says("has no such --format");
    }
    let saved = site.read("bad.json");
    site.run("audit --evidence bad.json --output ./bad.json")
        .exits(2)
        .says("--output and --evidence both name");
    site.run("audit --save-evidence new --output ./new")
        .exits(2)
        .says("both name");
    assert_eq!(site.read("bad.json"), saved);
    site.run("audit --evidence bad.json --output /dev/full")
        .exits(4)
        .says("cannot write");
}

#[test]
fn a_file_of_waivers_is_applied_and_a_wrong_one_stops_the_audit() {
    let site = with_evidence();
    let line = "audit --evidence bad.json --waivers waivers.yaml";
    site.run(line).exits(2).says("cannot read waivers.yaml");
    site.write("waivers.yaml", HOP_LIMIT.replace("imdsv2", "imds"));
    site.run(line)
        .exits(2)
        .says("waivers.yaml:1")
        .says("did you mean `imdsv2`?");
    site.write("waivers.yaml", HOP_LIMIT);
    let report = site.run(&format!("{line} --format json")).json();
    assert_eq!(
        (
            findings(&report, "imdsv2", "waived").len(),
            findings(&report, "imdsv2", "fail").len()
        ),
        (1, 0)
    );
    site.write("waivers.yaml", HOP_LIMIT.replace("2999", "2001"));
    site.run(line)
        .exits(1)
        .prints("its waiver expired after 2001-01-01")
        .prints("no-expired-waivers");
}

#[test]
fn explain_needs_no_account_and_forgives_a_typo() {
    let site = Site::offline();
    let listed: Vec<_> = items(&site.json("audit explain", 0)["checks"])
        .map(|it| text(&it["check"]))
        .collect();
    assert_eq!(
        listed,
        Vec::from_iter(Check::ALL.iter().map(Check::to_string))
    );
    site.ok("audit explain")
        .prints(&Check::NoDrift.entry().title);
    site.ok("audit explain IMDSv2")
        .prints("CIS AWS 5.0: 5.7")
        .prints(&Check::Imdsv2.entry().fix);
    assert_eq!(
        site.json("audit explain imdsv2", 0)["controls"]["CIS AWS 5.0"],
        json!(["5.7"])
    );
    site.run("audit explain one-contaner")
        .exits(2)
        .says("did you mean `one-container`?");
}

#[test]
fn diff_exits_with_1_only_for_a_new_failure() {
    let site = with_evidence();
    site.ok("audit diff bad.json bad.json")
        .prints("Nothing changed");
    site.ok("audit diff bad.json good.json")
        .prints("imdsv2: fail -> pass");
    let diff = site.json("audit diff good.json bad.json", 1);
    assert_eq!(diff["facts"][0]["path"], "instance.metadata.hop_limit");
    site.run("audit diff good.json fleet.yaml")
        .exits(2)
        .says("fleet.yaml cannot be used as evidence");
    site.run("audit --all diff good.json bad.json").exits(2);
    let mut other = Evidence::load(site.read("good.json").as_bytes()).unwrap();
    other.subject.fleet = Some("other".parse().unwrap());
    site.write("other.json", other.save());
    site.run("audit diff good.json other.json")
        .exits(2)
        .says("about the fleet other");
}

#[test]
fn no_result_is_written_over_a_configuration() {
    let site = with_evidence();
    let fleet = site.read("fleet.yaml");
    site.write("other.yaml", &fleet);
    symlink("fleet.yaml", site.dir().join("link")).unwrap();
    for file in ["fleet.yaml", "other.yaml", "link"] {
        for command in ["audit --output", "audit --save-evidence", "check --output"] {
            site.run(&format!("{command} {file}"))
                .exits(2)
                .says("would be overwritten");
            assert_eq!(site.read(file), fleet);
        }
    }
}

#[test]
fn evidence_is_its_owners_alone_even_through_a_link() {
    let site = Site::applied("");
    let old = site.write("old", "");
    fs::set_permissions(old, fs::Permissions::from_mode(0o644)).unwrap();
    for target in ["old", "new"] {
        symlink(target, site.dir().join(format!("to-{target}"))).unwrap();
        site.ok(&format!("audit --save-evidence to-{target}"));
        let mode = fs::metadata(site.dir().join(target))
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

/// Calls `visit` with the name and the value of every field within `value`.
fn each_field(value: &mut Value, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| each_field(it, visit)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| {
            visit(name, it);
            each_field(it, visit);
        }),
        _ => {}
    }
}

#[test]
fn evidence_with_absurd_numbers_or_dates_is_refused_or_judged() {
    let site = Site::filled("pool: {warm: 1}");
    site.claim();
    site.run("check --save-evidence good.json");
    let good = json!(Evidence::load(site.read("good.json").as_bytes()).unwrap());
    let is_date = |it: &Value| {
        it.as_str()
            .is_some_and(|it| it.parse::<jiff::Timestamp>().is_ok())
    };
    let judge = |change: &mut dyn FnMut(&str, &mut Value)| {
        let mut odd = good.clone();
        each_field(&mut odd, &mut |name, value| change(name, value));
        site.write(
            "odd.json",
            serde_json::from_value::<Evidence>(odd).ok()?.save(),
        );
        Some(site.run("audit --evidence odd.json"))
    };
    let zones = judge(&mut |name, value| {
        if name == "zones" && value.is_number() {
            *value = 200.into();
        }
    });
    zones.unwrap().exits(2).says("no fleet can have");

    let mut cases = BTreeSet::new();
    each_field(&mut good["config"].clone(), &mut |name, value| {
        cases.extend(value.is_number().then(|| (name.to_owned(), "4000000000")));
    });
    each_field(&mut good.clone(), &mut |name, value| {
        let extremes = [r#""9999-12-30T00:00:00Z""#, r#""-009999-01-03T00:00:00Z""#];
        cases.extend(
            extremes
                .map(|it| (name.to_owned(), it))
                .into_iter()
                .filter(|_| is_date(value)),
        );
    });
    assert!(cases.len() > 20, "{cases:?}");
    for (field, extreme) in cases {
        let extreme: Value = serde_json::from_str(extreme).unwrap();
        let run = judge(&mut |name, value| {
            if name == field
                && (value.is_number() == extreme.is_number())
                && (value.is_number() || is_date(value))
            {
                value.clone_from(&extreme);
            }
        });
        assert!(
            run.is_none_or(|it| it.code.is_some_and(|code| code < 4)),
            "{field}"
        );
    }
}
