//! CSV: a row for the verdict, one for each finding, and one for each remark.

use std::io::{self, Write};

use super::{escape, wording};
use crate::audit::{Report, Subject};

const COLUMNS: [&str; 20] = [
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
    "fleet",
    "account",
    "region",
];

/// A table whose cells are safe to open in a spreadsheet.
pub(crate) struct Table<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    width: usize,
}

impl<'a> Table<'a> {
    /// Writes the header. Its last three columns are for the fleet, the account and the region.
    pub(crate) fn new(columns: &[&str], out: &'a mut dyn Write) -> io::Result<Self> {
        let mut writer =
            (csv::WriterBuilder::new().terminator(csv::Terminator::CRLF)).from_writer(out);
        writer.write_record(columns)?;
        let width = columns.len();
        Ok(Self { writer, width })
    }

    /// Writes `first` from the left, and `last` and the subject from the right.
    pub(crate) fn row(
        &mut self,
        first: &[&str],
        last: &[&str],
        subject: &Subject,
    ) -> io::Result<()> {
        let place = [
            subject.fleet.as_ref().map_or("", |it| it.as_str()),
            subject.account.as_deref().unwrap_or_default(),
            subject.region.as_ref().map_or("", |it| it.as_str()),
        ];
        let blanks = std::iter::repeat_n(&"", self.width - first.len() - last.len() - place.len());
        let cells = first.iter().chain(blanks).chain(last).chain(&place);
        (self.writer.write_record(cells.map(|it| escape::cell(it)))).map_err(|error| {
            match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }
        })
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

pub(super) fn write(reports: &[&Report], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new(&COLUMNS, out)?;
    reports.iter().try_for_each(|it| rows(it, &mut table))?;
    table.finish()
}

fn rows(report: &Report, table: &mut Table) -> io::Result<()> {
    let audited_at = format!("{:.0}", report.finished_at);
    let mut row = |cells: &[&str]| table.row(cells, &[&audited_at], &report.subject);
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
            wording::fix_of(finding, report),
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
    Ok(())
}

pub(crate) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}
