//! CSV: a row for the verdict, and one for each finding, sandbox, blank host and remark.

use std::io::{self, Write};

use jiff::Timestamp;

use super::{cautions, limits, tally};
use crate::audit::Status;
use crate::audit::report::csv::{Table, or_empty};
use crate::period::trail::Caller;
use crate::period::{HostRow, PeriodFinding, PeriodReport};

const COLUMNS: [&str; 24] = [
    "row",
    "status",
    "began_at",
    "ended_at",
    "resource",
    "sandbox",
    "message",
    "kind",
    "check",
    "source",
    "by",
    "fleet_status",
    "owner",
    "class",
    "image",
    "audits",
    "audits_in_use",
    "launched_by",
    "tagged_by",
    "terminated_by",
    "commanded_by",
    "fleet",
    "account",
    "region",
];

pub(super) fn write(reports: &[PeriodReport], out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table::new(&COLUMNS, out)?;
    for report in reports {
        let (since, until, subject) = (
            time(Some(report.since)),
            time(Some(report.until)),
            &report.subject,
        );
        let verdict = [
            "verdict",
            &report.verdict.to_string(),
            &since,
            &until,
            &subject.name(),
            "",
            &tally(report),
        ];
        table.row(&verdict, &[], subject)?;
        for it in report.findings() {
            table.row(&finding(it).each_ref().map(String::as_str), &[], subject)?;
        }
        for (row, hosts) in [
            ("sandbox", &report.sandboxes),
            ("blank-host", &report.blank_hosts),
        ] {
            for it in hosts {
                let (first, last) = host(row, it);
                table.row(
                    &first.each_ref().map(String::as_str),
                    &last.each_ref().map(String::as_str),
                    subject,
                )?;
            }
        }
        for remark in [cautions(report), limits(report)].concat() {
            table.row(&["remark", "", "", "", "", "", &remark], &[], subject)?;
        }
    }
    table.finish()
}

fn time(at: Option<Timestamp>) -> String {
    or_empty(at.map(|at| format!("{at:.0}")))
}

fn finding(it: &PeriodFinding) -> [String; 11] {
    let row = match it.status {
        Status::Fail => "incident",
        Status::Waived => "waiver",
        _ => "gap",
    };
    [
        row.into(),
        it.status.to_string(),
        time(Some(it.began_at)),
        time(it.ended_at),
        it.resource.clone(),
        or_empty(it.sandbox.as_ref()),
        it.message.clone(),
        it.kind.to_string(),
        or_empty(it.check),
        it.source.to_string(),
        or_empty(it.by.as_ref()),
    ]
}

fn host(row: &str, it: &HostRow) -> ([String; 6], [String; 10]) {
    let first = [
        row.into(),
        it.status.to_string(),
        time(Some(it.span().from)),
        time(it.ended_at),
        it.instance_id.to_string(),
        or_empty(it.sandbox.as_ref()),
    ];
    let last = [
        it.fleet_status.to_string(),
        or_empty(it.owner.as_ref()),
        it.class.to_string(),
        it.image.to_string(),
        it.audits.to_string(),
        it.audits_in_use.to_string(),
        or_empty(it.launched_by.as_ref().map(Caller::as_str)),
        or_empty(it.tagged_by.as_ref().map(Caller::as_str)),
        or_empty(it.terminated_by.as_ref().map(Caller::as_str)),
        Vec::from_iter(it.commanded_by.iter().map(Caller::as_str)).join(" "),
    ];
    (first, last)
}
