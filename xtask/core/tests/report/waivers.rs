use onehost_core::audit::{self, Evidence, Report, Status, WaiverState};
use onehost_core::model::checks::Check;
use onehost_core::model::config::{self, AuditWaiver};
use onehost_core::provision::parse_config;

use crate::samples::{FLEET, evidence, host, note, waiver};

const ENTRY: &str =
    "- check: imdsv2\n  resource: i-*\n  reason: agreed with security\n  expires: 2030-06-15\n";

fn judged(statuses: &[Status], waivers: &[AuditWaiver]) -> Report {
    let notes = statuses
        .iter()
        .map(|&status| note(Check::Imdsv2, &host(0), status, "hop limit"));
    let passed = note(Check::NeverReused, &host(0), Status::Pass, "one owner");
    Report::new(
        &Evidence {
            waivers: waivers.into(),
            ..evidence(1)
        },
        notes.chain([passed]).collect(),
    )
}

#[test]
fn a_waiver_accepts_only_the_failure_that_it_names_and_through_its_last_day() {
    use Status::{Deferred, Fail, Pass, Unknown};
    use WaiverState::{Expired, Unused, Used};
    let (today, yesterday, own) = ("2030-06-15", "2030-06-14", host(0));
    for (statuses, check, resource, date, expected) in [
        (
            &[Fail][..],
            Check::Imdsv2,
            own.as_str(),
            today,
            (Pass, 1, Used),
        ),
        (&[Fail], Check::Imdsv2, "i-*", today, (Pass, 1, Used)),
        (&[Fail], Check::Imdsv2, "i-0", today, (Fail, 0, Unused)),
        (&[Fail], Check::OneContainer, "*", today, (Fail, 0, Unused)),
        (&[Fail], Check::Imdsv2, "*", yesterday, (Fail, 0, Expired)),
        (&[Pass], Check::Imdsv2, "*", yesterday, (Fail, 0, Expired)),
        (&[Pass], Check::Imdsv2, "*", today, (Pass, 0, Unused)),
        (&[Deferred], Check::Imdsv2, "*", today, (Pass, 0, Unused)),
        (&[Unknown], Check::Imdsv2, "*", today, (Unknown, 0, Unused)),
        (
            &[Fail, Unknown],
            Check::Imdsv2,
            "*",
            today,
            (Unknown, 1, Used),
        ),
    ] {
        let report = judged(statuses, &[waiver(check, resource, date)]);
        let found = (
            report.verdict,
            report.counts.waived,
            report.waivers[0].state,
        );
        assert_eq!(
            found, expected,
            "{statuses:?}, {check} for {resource} until {date}"
        );
    }
}

#[test]
fn an_expired_waiver_fails_whatever_else_is_waived() {
    let expired = waiver(Check::Imdsv2, "i-*", "2030-01-01");
    let others =
        [Check::Imdsv2, Check::NoExpiredWaivers].map(|check| waiver(check, "*", "2031-01-01"));
    let report = judged(&[Status::Fail], &[&[expired][..], &others].concat());
    assert_eq!((report.counts.fail, report.counts.waived), (1, 1));
    assert_eq!(report.findings[0].resource, "waiver/imdsv2/i-*");
}

#[test]
fn waiving_a_finding_keeps_its_id() {
    let id = |waivers| judged(&[Status::Fail], waivers).findings[0].id.clone();
    let waivers = [waiver(Check::Imdsv2, "*", "2031-01-01")];
    assert_eq!(id(&waivers), id(&[]));
}

#[test]
fn saved_evidence_keeps_the_waivers_of_both_the_configuration_and_a_file() {
    let entry: String = ENTRY.lines().map(|line| format!("  {line}\n")).collect();
    let evidence = Evidence {
        config: Some(parse_config(&format!("{FLEET}audit:\n  waivers:\n{entry}")).unwrap()),
        waivers: vec![waiver(Check::NeverReused, "*", "2030-06-14")],
        ..evidence(0)
    };
    let report = audit::judge(&Evidence::load(evidence.save().as_bytes()).unwrap());
    let signature = Some(audit::Provenance::Unsigned);
    assert_eq!(
        report,
        audit::Report {
            signature,
            ..audit::judge(&evidence)
        }
    );
    assert_eq!(
        Vec::from_iter(report.waivers.iter().map(|it| it.waiver.check)),
        [Check::Imdsv2, Check::NeverReused]
    );
    assert_eq!(report.waivers[1].state, WaiverState::Expired);
}

#[test]
fn a_file_of_waivers_may_be_written_in_several_ways() {
    let flow = "{check: IMDSv2, resource: ' i-* ', reason: \"agreed\\n with security\", expires: '2030-06-15'}";
    for text in [
        ENTRY.into(),
        format!("waivers:\n{ENTRY}"),
        format!("x-a: &a {flow}\naudit: {{waivers: [*a]}}"),
    ] {
        assert_eq!(
            config::parse_waivers(&text),
            Ok(vec![waiver(Check::Imdsv2, "i-*", "2030-06-15")]),
            "{text}"
        );
    }
    for empty in [
        "",
        "# none\n",
        "waivers:",
        "waivers: []",
        "audit:",
        "audit:\n  waivers:",
    ] {
        assert_eq!(config::parse_waivers(empty), Ok(Vec::new()));
    }
}

#[test]
fn a_mistake_in_a_waiver_is_named_with_its_line() {
    for (from, to, line, expected) in [
        ("imdsv2", "imdsv3", 2, "did you mean `imdsv2`?"),
        ("imdsv2", "'*'", 2, "there is no check called"),
        ("imdsv2", "no-expired-waivers", 2, "cannot be waived"),
        ("- check: imdsv2\n ", "-", 2, "`check` is missing"),
        ("  resource: i-*\n", "", 2, "`resource` is missing"),
        (
            "  reason: agreed with security\n",
            "",
            2,
            "`reason` is missing",
        ),
        ("  expires: 2030-06-15\n", "", 2, "`expires` is missing"),
        ("i-*", "", 3, "the resource is empty"),
        ("agreed with security", "' '", 4, "the reason is empty"),
        ("2030-06-15", "06/15/2030", 5, "YYYY-MM-DD"),
        ("2030-06-15", "", 5, "YYYY-MM-DD"),
        ("expires", "expiry", 5, "did you mean `expires`?"),
        ("waivers:", "waiver:", 1, "not a list of waivers"),
        ("waivers:", "audit:", 1, "not a list of waivers"),
        (ENTRY, "  check: imdsv2", 1, "not a list of waivers"),
        ("waivers:", "other: 1\nwaivers:", 1, "unknown key `other`"),
        (
            ENTRY,
            "- [imdsv2, i-1, why, 2030-01-01]",
            2,
            "must be a map",
        ),
        (ENTRY, &ENTRY.repeat(2), 7, "waived twice"),
    ] {
        let problem =
            config::parse_waivers(&format!("waivers:\n{ENTRY}").replace(from, to)).unwrap_err();
        assert!(
            format!("{problem} {}", problem.hint).contains(expected),
            "{problem:?}"
        );
        assert_eq!(problem.line, Some(line), "{problem:?}");
    }
    let in_fleet = format!(
        "{FLEET}audit:\n  waivers: [{{check: imdsv2, resource: a, reason: '', expires: 2030-01-01}}]"
    );
    assert_eq!(
        parse_config(&in_fleet).unwrap_err().path,
        ["audit", "waivers", "0", "reason"]
    );
}
