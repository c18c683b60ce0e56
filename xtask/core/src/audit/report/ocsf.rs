//! The Open Cybersecurity Schema Framework: one Compliance Finding on each line.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::escape::plain;
use super::{json, wording};
use crate::audit::{Finding, MODEL_LABELLED, Report, Severity, Status};

const OCSF_VERSION: &str = "1.5.0";

/// The verdict has a record too, so that a report in which nothing could be judged is not empty.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    json::line(&of_verdict(report), out)?;
    (report.findings.iter()).try_for_each(|it| json::line(&of_finding(it, report), out))
}

fn of_verdict(report: &Report) -> Value {
    let mut record = record(
        report,
        report.verdict,
        Severity::High,
        &report.subject.name(),
    );
    record["message"] = wording::headline(report).into();
    record["finding_info"] = json!({
        "uid": wording::verdict_id(report),
        "title": plain(&wording::verdict_title(report)),
    });
    record["compliance"]["control"] = "verdict".into();
    record["unmapped"]["remarks"] = wording::remarks(report)
        .iter()
        .map(|it| plain(it))
        .collect();
    record
}

fn of_finding(finding: &Finding, report: &Report) -> Value {
    let entry = finding.check.entry();
    let mut record = record(report, finding.status, finding.severity, &finding.resource);
    record["message"] = plain(&wording::sentence(finding, report)).into();
    record["finding_info"] = json!({ "uid": format!("onehost/{}", finding.id), "title": entry.title, "desc": entry.why });
    record["remediation"] = json!({ "desc": finding.check.fix(report.subject.mode()) });
    record["compliance"]["control"] = json!(finding.check);
    record["compliance"]["standards"] = entry.controls.keys().map(ToString::to_string).collect();
    record["compliance"]["requirements"] = wording::controls(finding.check).into();
    record["compliance"]["desc"] = MODEL_LABELLED.into();
    record["unmapped"]["basis"] = json!(finding.basis);
    record["unmapped"]["sandbox"] = json!(finding.sandbox);
    record
}

/// The account and the region are under `unmapped`, since not every reader has OCSF's `cloud` profile.
fn record(report: &Report, status: Status, severity: Severity, resource: &str) -> Value {
    let compliance_id = match status {
        Status::Pass => 1,
        Status::Unknown | Status::Deferred => 2,
        Status::Fail | Status::Waived => 3,
    };
    let (severity_id, severity) = match (status, severity) {
        (Status::Pass | Status::Deferred | Status::Waived, _) => (1, "Informational"),
        (_, Severity::Low) => (2, "Low"),
        (Status::Unknown, _) | (_, Severity::Medium) => (3, "Medium"),
        (_, Severity::High) => (4, "High"),
        (_, Severity::Critical) => (5, "Critical"),
    };
    let (status_id, state) = match status {
        Status::Waived => (3, "Suppressed"),
        _ => (1, "New"),
    };
    let subject = &report.subject;
    let kind = if resource.starts_with("i-") {
        "AwsEc2Instance"
    } else {
        "Other"
    };
    json!({
        "category_uid": 2,
        "category_name": "Findings",
        "class_uid": 2003,
        "class_name": "Compliance Finding",
        "activity_id": 1,
        "type_uid": 200_301,
        "time": report.finished_at.as_millisecond(),
        "severity_id": severity_id,
        "severity": severity,
        "status_id": status_id,
        "status": state,
        "status_code": wording::uppercase(status),
        "metadata": {
            "version": OCSF_VERSION,
            "product": { "name": "onehost", "vendor_name": "onehost", "version": wording::VERSION },
        },
        "compliance": { "status_id": compliance_id },
        "resources": [{ "uid": plain(resource), "type": kind }],
        "unmapped": {
            "fleet": subject.fleet,
            "account": subject.account,
            "region": subject.region,
            "notice": report.notice.as_deref().map(plain),
            "signature": report.signature,
        },
    })
}
