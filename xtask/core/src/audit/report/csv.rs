//! CSV: a row for the verdict, one for each finding, and one for each remark.

use std::io::{self, Write};

use super::{escape, wording};
use crate::audit::{Report, Status};

const COLUMNS: [&str; 17] = [
    "row",
    "status",
    "message",
    "check",
    "severity",
    "resource",
    "sandbox",
    "basis",
    "waiver_reason",
    "waiver_expires",
    "collected_by",
    "collected_at",
    "promise",
    "controls",
    "fix",
    "id",
    "audited_at",
];

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(out);
    table.write_record(COLUMNS)?;
    let audited_at = format!("{:.0}", report.finished_at);
    let mut row = |cells: &[&str]| {
        let cells = cells
            .iter()
            .chain(std::iter::repeat(&""))
            .take(COLUMNS.len() - 1);
        let cells = cells
            .map(|cell| escape::cell(cell))
            .chain([audited_at.clone()]);
        table
            .write_record(cells)
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })
    };
    row(&[
        "verdict",
        &report.verdict.to_string(),
        &wording::tally(report.counts),
    ])?;
    for finding in &report.findings {
        let (entry, waiver, collected) =
            (finding.check.entry(), &finding.waiver, &finding.collected);
        row(&[
            "finding",
            &finding.status.to_string(),
            &finding.message,
            &finding.check.to_string(),
            &finding.severity.to_string(),
            &finding.resource,
            finding.sandbox.as_ref().map_or("", |it| it.as_str()),
            &finding.basis.to_string(),
            waiver.as_ref().map_or("", |it| &it.reason),
            &or_empty(waiver.as_ref().map(|it| it.expires)),
            collected.as_ref().map_or("", |it| &it.by),
            &or_empty(collected.as_ref().map(|it| format!("{:.0}", it.at))),
            &or_empty(entry.promise),
            &wording::controls(finding.check).join(", "),
            if finding.status == Status::Fail {
                finding.check.fix(report.subject.mode())
            } else {
                ""
            },
            &finding.id,
        ])?;
    }
    for access in &report.access {
        row(&[
            "access",
            "",
            &wording::access_lines(access).join("; "),
            "",
            "",
            &access.principal,
        ])?;
    }
    for remark in wording::remarks(report) {
        row(&["remark", "", &remark])?;
    }
    table.flush()
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}
