//! JUnit XML: a suite for the verdict and one for each check. Only a pass is a passed test.

use std::io::{self, Write};

use super::escape::markup;
use super::wording;
use crate::audit::{Counts, Report, Status};

pub(super) fn write(reports: &[&Report], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="onehost">"#)?;
    for report in reports {
        // Two fleets may have one name, in other accounts or regions.
        let subject = match reports.len() {
            1 => report.subject.name(),
            _ => report.subject.to_string(),
        };
        suites(report, &markup(&subject), out)?;
    }
    writeln!(out, "</testsuites>")
}

fn suites(report: &Report, subject: &str, out: &mut dyn Write) -> io::Result<()> {
    let suite = |out: &mut dyn Write, name: &str, counts: Counts| {
        let (skipped, failures, errors) =
            (counts.deferred + counts.waived, counts.fail, counts.unknown);
        writeln!(
            out,
            r#"  <testsuite name="{name}" tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}" timestamp="{}" hostname="{subject}">"#,
            counts.pass + failures + errors + skipped,
            report.finished_at.strftime("%Y-%m-%dT%H:%M:%S"),
        )
    };

    // Without it, a report in which nothing could be judged would be green.
    let is = |status| usize::from(report.verdict == status);
    let (pass, fail, unknown) = (is(Status::Pass), is(Status::Fail), is(Status::Unknown));
    suite(
        out,
        "verdict",
        Counts {
            pass,
            fail,
            unknown,
            ..Counts::default()
        },
    )?;
    case(
        out,
        "verdict",
        subject,
        report.verdict,
        &wording::headline(report),
        "",
    )?;
    let remarks: Vec<_> = wording::remarks(report)
        .iter()
        .map(|it| markup(it))
        .collect();
    writeln!(
        out,
        "    <system-out>{}</system-out>\n  </testsuite>",
        remarks.join("\n")
    )?;

    for (check, findings) in wording::by_check(report) {
        let name = check.to_string();
        suite(out, &name, Counts::of(findings.iter().copied()))?;
        for finding in findings {
            // CI systems follow a test by its name, which must be its own and must not change.
            let id = finding.id.get(..8).unwrap_or_default();
            let test = markup(&format!("{} [{}, {id}]", finding.resource, finding.basis));
            let sentence = wording::sentence(finding, report);
            let fix = wording::fix_of(finding, report);
            case(out, &name, &test, finding.status, &sentence, fix)?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    Ok(())
}

fn case(
    out: &mut dyn Write,
    class: &str,
    name: &str,
    status: Status,
    text: &str,
    fix: &str,
) -> io::Result<()> {
    let (text, fix) = (markup(text), markup(fix));
    write!(
        out,
        r#"    <testcase classname="onehost.{class}" name="{name}">"#
    )?;
    match status {
        Status::Fail => write!(
            out,
            r#"<failure type="fail" message="{text}">{fix}</failure>"#
        ),
        Status::Unknown => write!(out, r#"<error type="unknown" message="{text}"/>"#),
        Status::Waived | Status::Deferred => write!(out, "<skipped>{text}</skipped>"),
        Status::Pass => write!(out, "<system-out>{text}</system-out>"),
    }?;
    writeln!(out, "</testcase>")
}
