//! What `check` posts. `text` is the field that chat services show, and holds no host's words.

use serde_json::{Value, json};

use super::escape::{chat, cut, plain};
use super::json::SCHEMA;
use super::wording::{self, count_of};
use crate::audit::{Counts, Finding, Report, Status};

/// The largest body. Receivers limit what they take, so further findings are only counted.
pub const MAX_BYTES: usize = 64 * 1024;
/// Further checks are only counted, so that a chat message stays short.
const CHECKS_IN_TEXT: usize = 10;

fn short(text: &str) -> String {
    cut(&plain(text), 500)
}

/// The body for a finished check. `error` is what went wrong after the report was made, such as writing it.
pub fn of_report(report: &Report, error: Option<&str>) -> String {
    let trouble = error
        .map(|cause| format!("\nERROR: {}", chat(&short(cause))))
        .unwrap_or_default();
    let mut body = json!({
        "schema": SCHEMA,
        "text": text(report) + &trouble,
        "error": error.map(|cause| json!({ "cause": short(cause) })),
        "verdict": report.verdict,
        "counts": report.counts,
        "fleet": report.subject.fleet,
        "account": report.subject.account,
        "region": report.subject.region,
        "hosts": report.hosts,
        "started_at": report.started_at,
        "finished_at": report.finished_at,
        "remarks": Vec::from_iter(wording::remarks(report).iter().take(12).map(|it| short(it))),
        "findings": [],
        "omitted": report.findings.len(),
    });
    let mut notable: Vec<_> = report
        .findings
        .iter()
        .filter(|it| it.status != Status::Pass)
        .collect();
    notable.sort_by_key(|it| (it.status, it.severity));
    let mut size = body.to_string().len();
    let listed: Vec<_> = (notable.iter().map(|it| brief(it)))
        .take_while(|it| {
            size += it.to_string().len() + 1;
            size <= MAX_BYTES
        })
        .collect();
    body["omitted"] = (notable.len() - listed.len()).into();
    body["findings"] = listed.into();
    body.to_string()
}

/// The body for a check that ended without a report. The fleet is not known if its file could not be read.
pub fn of_error(fleet: Option<&str>, cause: &str, hint: Option<&str>) -> String {
    let of = fleet
        .map(|name| format!(" of the fleet {name}"))
        .unwrap_or_default();
    let body = json!({
        "schema": SCHEMA,
        "text": format!("ERROR: onehost's check{of} did not finish: {}", chat(&short(cause))),
        "verdict": "error",
        "fleet": fleet,
        "error": { "cause": short(cause), "hint": hint.map(short) },
        "findings": [],
    });
    body.to_string()
}

fn brief(finding: &Finding) -> Value {
    json!({
        "id": finding.id,
        "check": finding.check,
        "severity": finding.severity,
        "status": finding.status,
        "resource": short(&finding.resource),
        "sandbox": finding.sandbox,
        "message": short(&finding.message),
        "waiver": finding.waiver.as_ref().map(|it| json!({ "reason": short(&it.reason), "expires": it.expires })),
    })
}

fn text(report: &Report) -> String {
    let mut lines = vec![
        wording::headline(report),
        format!(
            "onehost's check of {}",
            chat(&short(&report.subject.to_string()))
        ),
    ];
    lines.extend(wording::cautions(report).iter().map(|it| chat(&short(it))));
    let mut checks = Vec::from_iter(wording::by_check(report));
    checks.retain(|(_, findings)| findings[0].status <= Status::Unknown);
    checks.sort_by_key(|(check, findings)| (findings[0].status, check.entry().severity));
    lines.extend(checks.iter().take(CHECKS_IN_TEXT).map(|(check, findings)| {
        let (counts, first) = (
            Counts::of(findings.iter().copied()),
            chat(&cut(&findings[0].resource, 80)),
        );
        format!(
            "{check}: {} failed, {} unknown, first {first}",
            counts.fail, counts.unknown
        )
    }));
    if checks.len() > CHECKS_IN_TEXT {
        lines.push(format!(
            "and {}",
            count_of(checks.len() - CHECKS_IN_TEXT, "more check")
        ));
    }
    lines.join("\n")
}
