//! SARIF 2.1.0.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::json::{self, Lazy};
use super::{Options, escape, wording};
use crate::audit::{Finding, Mode, Report, Severity, Status};
use crate::model::checks::Check;

/// Slashes too, so that a resource's name can be no other URI than one relative segment.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Serialize)]
struct Log<T> {
    version: &'static str,
    runs: Vec<T>,
}

#[derive(Serialize)]
struct Run<T> {
    #[serde(flatten)]
    about: Value,
    results: T,
}

/// Each fleet is a run.
pub(super) fn write(fleets: &[(&Report, &Options)], out: &mut dyn Write) -> io::Result<()> {
    let runs = fleets
        .iter()
        .map(|(report, options)| run(report, options))
        .collect();
    json::line(
        &Log {
            version: "2.1.0",
            runs,
        },
        out,
    )
}

fn run(report: &Report, options: &Options) -> impl Serialize {
    let checks: Vec<Check> = wording::by_check(report).into_keys().collect();
    let is_complete = report.counts.unknown == 0 && report.verdict != Status::Unknown;
    let notify =
        |level, text: &str| json!({ "level": level, "message": { "text": escape::sarif(text) } });
    let mut notifications = vec![notify(
        if is_complete { "note" } else { "error" },
        &wording::headline(report),
    )];
    notifications.extend(wording::remarks(report).iter().map(|it| notify("note", it)));
    let subject = &report.subject;
    let place = [
        subject.account.clone(),
        subject.region.as_ref().map(ToString::to_string),
        subject.machine.clone(),
    ];
    let category: String = (place
        .into_iter()
        .flatten()
        .chain([subject.name()])
        .chain(subject.selection.clone()))
    .map(|part| format!("{}/", escape::plain(&part)))
    .collect();
    let about = json!({
        "tool": { "driver": {
            "name": "onehost",
            "version": wording::VERSION,
            "rules": Vec::from_iter(checks.iter().map(|it| rule(*it, report.subject.mode()))),
        } },
        "automationDetails": { "id": format!("onehost/{category}") },
        "invocations": [{
            "executionSuccessful": is_complete,
            "startTimeUtc": format!("{:.3}", report.started_at),
            "endTimeUtc": format!("{:.3}", report.finished_at),
            "toolExecutionNotifications": notifications,
        }],
        "properties": { "verdict": report.verdict, "counts": report.counts, "access": report.access },
    });
    // Some readers raise an alert for every result, a pass included.
    let results = Lazy(move || {
        let checks = checks.clone();
        (report.findings.iter())
            .filter(move |finding| options.all || finding.status != Status::Pass)
            .map(move |finding| {
                result(
                    finding,
                    checks.partition_point(|it| *it < finding.check),
                    report,
                )
            })
    });
    Run { about, results }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium | Severity::Low => "warning",
    }
}

fn rule(check: Check, mode: Mode) -> Value {
    let entry = check.entry();
    let text = |text: &str| json!({ "text": escape::sarif(text) });
    // The middle of each band by which GitHub names severities.
    let score = match entry.severity {
        Severity::Critical => "9.5",
        Severity::High => "8.0",
        Severity::Medium => "5.5",
        Severity::Low => "2.0",
    };
    let tags = [vec!["security".to_owned()], wording::controls(check)].concat();
    json!({
        "id": check,
        "shortDescription": text(&entry.title),
        "fullDescription": text(&entry.why),
        "help": text(check.fix(mode)),
        "defaultConfiguration": { "level": level(entry.severity) },
        "properties": { "security-severity": score, "tags": tags },
    })
}

fn result(finding: &Finding, rule: usize, report: &Report) -> Value {
    let (kind, level) = match finding.status {
        Status::Fail | Status::Waived => ("fail", level(finding.severity)),
        // Any other kind must have the level `none`, which viewers hide.
        Status::Unknown => ("fail", "warning"),
        Status::Deferred => ("open", "none"),
        Status::Pass => ("pass", "none"),
    };
    let text = format!(
        "{} {}",
        wording::resource(finding),
        wording::sentence(finding, report)
    );
    let suppression = (finding.status == Status::Waived).then(|| {
        // One of `drift.waivers` has its reason in the message.
        let reason = finding
            .waiver
            .as_ref()
            .map_or(&finding.message, |it| &it.reason);
        json!({ "kind": "external", "justification": escape::plain(reason) })
    });
    json!({
        "ruleId": finding.check,
        "ruleIndex": rule,
        "kind": kind,
        "level": level,
        "message": { "text": escape::sarif(&text) },
        "locations": [{
            "physicalLocation": {
                "artifactLocation": { "uri": utf8_percent_encode(&finding.resource, RESERVED).to_string() },
                "region": { "startLine": 1 },
            },
            "logicalLocations": [{ "fullyQualifiedName": escape::plain(&finding.resource), "kind": "resource" }],
        }],
        "partialFingerprints": { "onehost/v1": finding.id },
        "suppressions": Vec::from_iter(suppression),
        "properties": { "status": finding.status, "basis": finding.basis },
    })
}
