//! A period's report in each of its formats, and the sentences that they share.

mod csv;
mod html;
mod text;
mod timeline;

use std::io::{self, Write};

use serde::Serialize;

use super::{PeriodFinding, PeriodReport};
use crate::audit::report::wording::{count_of, uppercase};
use crate::audit::report::{Format, json};
use crate::audit::{Status, report};

/// A report as JSON has it.
#[derive(Serialize)]
struct WithRemarks<'a> {
    #[serde(flatten)]
    report: &'a PeriodReport,
    remarks: Vec<String>,
}

impl<'a> WithRemarks<'a> {
    fn of(report: &'a PeriodReport) -> Self {
        let remarks = [cautions(report), limits(report)].concat();
        Self { report, remarks }
    }
}

/// Writes one fleet's report. With `all`, text lists what it would otherwise only count.
pub fn write(
    format: Format,
    report: &PeriodReport,
    all: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Json => json::result(&WithRemarks::of(report), out),
        Format::Csv => csv::write(std::slice::from_ref(report), out),
        Format::Html => html::write(report, out),
        _ => text::write(report, all, out),
    }
}

/// Writes the reports of `--fleets` as one result.
pub fn write_fleets(
    format: Format,
    reports: &[PeriodReport],
    all: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let verdicts = Vec::from_iter(reports.iter().map(|it| (it.verdict, &it.subject)));
    match format {
        Format::Json => json::fleets(
            &Vec::from_iter(reports.iter().map(WithRemarks::of)),
            |it| it.report.verdict,
            out,
        ),
        Format::Csv => csv::write(reports, out),
        Format::Html => html::write_fleets(reports, &verdicts, out),
        _ => {
            report::text::overview(&verdicts, out)?;
            reports.iter().try_for_each(|it| {
                writeln!(out, "{}", report::text::RULE)?;
                text::write(it, all, out)
            })
        }
    }
}

fn sandboxes(count: usize) -> String {
    count_of(count, "sandbox")
}

fn tally(report: &PeriodReport) -> String {
    format!(
        "{}, {}, {}, {}",
        sandboxes(report.sandboxes.len()),
        count_of(report.incidents.len(), "incident"),
        count_of(report.gaps.len(), "gap"),
        count_of(report.waivers.len(), "waived failure")
    )
}

fn headline(report: &PeriodReport) -> String {
    format!("{}: {}", uppercase(report.verdict), tally(report))
}

fn meaning(report: &PeriodReport) -> &'static str {
    match report.verdict {
        Status::Fail => "There was at least one incident.",
        Status::Pass if report.waivers.is_empty() => {
            "Every sandbox was isolated at every audit, and CloudTrail agrees with the ledger."
        }
        Status::Pass => {
            "There was no incident but those that waivers accept, and CloudTrail agrees with the ledger."
        }
        _ => "No incident was seen, but a part of the period is not covered. This is not a pass.",
    }
}

fn coverage(report: &PeriodReport) -> String {
    format!(
        "Report on {}, from {:.0} to {:.0}",
        report.subject, report.since, report.until
    )
}

/// What changes the meaning of the verdict, and so is shown beside it.
fn cautions(report: &PeriodReport) -> Vec<String> {
    let late = (report.witnessed_until < report.until).then(|| {
        let at = report.witnessed_until;
        format!("CloudTrail may not have its events after {at:.0} yet, so from then on this rests on the ledger.")
    });
    let unrun = (report.checks == 0).then(|| {
        "No result of `check` is stored for this period, so drift and the checks that the pool does not make are not covered.".into()
    });
    report
        .notice
        .iter()
        .cloned()
        .chain(late)
        .chain(unrun)
        .collect()
}

/// What the report does not show, and whose word it takes.
fn limits(report: &PeriodReport) -> Vec<String> {
    let stored = report.stored_trail.first().zip(report.stored_trail.last()).map(|(first, last)| {
        format!("Between {:.0} and {:.0}, CloudTrail's events are those that `check` stored and signed.", first.from, last.to)
    });
    let checks = (report.checks > 0).then(|| {
        let results = count_of(report.checks, "stored result");
        format!("Drift and the checks that the pool does not make rest on {results} of `check`.")
    });
    let always = [
        "Audits are samples. What was done and undone between two of them is seen only if CloudTrail has it.",
        "The checks inside a host rest on that host's own word, and CloudTrail shows only that they were run.",
    ];
    stored
        .into_iter()
        .chain(checks)
        .chain(always.map(String::from))
        .collect()
}

/// When a finding began and ended.
fn when(finding: &PeriodFinding) -> String {
    match finding.ended_at {
        Some(end) if end == finding.began_at => format!("at {end:.0}"),
        Some(end) => format!("from {:.0} to {end:.0}", finding.began_at),
        None => format!("since {:.0}", finding.began_at),
    }
}

/// Its kind, with its check if it has one.
fn what(finding: &PeriodFinding) -> String {
    match finding.check {
        Some(check) => format!("{} ({check})", finding.kind),
        None => finding.kind.to_string(),
    }
}
