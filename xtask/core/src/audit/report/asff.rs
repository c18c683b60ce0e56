//! Security Hub's finding format. Each line is one request of `BatchImportFindings`.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::escape::{cut, plain};
use super::{json, wording};
use crate::audit::{Finding, Report, Severity, Status};
use crate::model::ids::Region;

/// `BatchImportFindings` takes no more in one request.
const BATCH: usize = 100;
pub(super) const NO_ACCOUNT: &str =
    "Security Hub takes findings about an AWS account, and this report is of none";

/// The account and region whose Security Hub gets the findings.
pub(super) struct Destination<'a> {
    account: &'a str,
    region: &'a Region,
}

impl<'a> Destination<'a> {
    pub(super) fn of(report: &'a Report) -> Option<Self> {
        let (account, region) = report
            .subject
            .account
            .as_ref()
            .zip(report.subject.region.as_ref())?;
        Some(Self { account, region })
    }

    fn arn(&self, service: &str, rest: &str) -> String {
        format!(
            "arn:{}:{service}:{}:{}:{rest}",
            self.region.partition(),
            self.region,
            self.account
        )
    }
}

/// Passes are included, since only a later record with the same id closes an earlier failure.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let destination = Destination::of(report).ok_or_else(|| io::Error::other(NO_ACCOUNT))?;
    let findings = report
        .findings
        .iter()
        .map(|it| of_finding(it, report, &destination));
    let mut records = std::iter::once(of_verdict(report, &destination))
        .chain(findings)
        .peekable();
    while records.peek().is_some() {
        let batch: Value = records.by_ref().take(BATCH).collect();
        json::line(
            &std::collections::BTreeMap::from([("Findings", batch)]),
            out,
        )?;
    }
    Ok(())
}

fn field(text: &str, bytes: usize) -> Value {
    cut(&plain(text), bytes).into()
}

fn of_verdict(report: &Report, destination: &Destination) -> Value {
    let mut record = record(
        report,
        destination,
        report.verdict,
        Severity::High,
        &report.subject.name(),
    );
    record["Id"] = wording::verdict_id(report).into();
    record["GeneratorId"] = "onehost/verdict".into();
    record["Title"] = field(&wording::verdict_title(report), 256);
    record["Description"] = wording::headline(report).into();
    // A record may have 50 fields. Remarks get 40 of them, and the last takes all that are left.
    let mut remarks = wording::remarks(report);
    let rest = remarks.split_off(remarks.len().min(39));
    remarks.extend((!rest.is_empty()).then(|| rest.join(" ")));
    for (index, remark) in remarks.iter().enumerate() {
        record["ProductFields"][format!("onehost/remark/{index:02}")] = field(remark, 2048);
    }
    record
}

fn of_finding(finding: &Finding, report: &Report, destination: &Destination) -> Value {
    let entry = finding.check.entry();
    let mut record = record(
        report,
        destination,
        finding.status,
        finding.severity,
        &finding.resource,
    );
    record["Id"] = format!("onehost/{}", finding.id).into();
    record["GeneratorId"] = format!("onehost/{}", finding.check).into();
    record["Title"] = field(&entry.title, 256);
    record["Description"] = field(&wording::sentence(finding, report), 1024);
    record["Remediation"] = json!({ "Recommendation": { "Text": field(finding.check.fix(report.subject.mode()), 512) } });
    record["ProductFields"]["onehost/basis"] = json!(finding.basis);
    if let Some(sandbox) = &finding.sandbox {
        record["ProductFields"]["onehost/sandbox"] = json!(sandbox);
    }
    let controls = wording::controls(finding.check);
    if !controls.is_empty() {
        record["Compliance"]["RelatedRequirements"] = controls.into();
    }
    record
}

/// It has no `Workflow`, which an import cannot change again: a suppression would outlast its waiver.
fn record(
    report: &Report,
    destination: &Destination,
    status: Status,
    severity: Severity,
    resource: &str,
) -> Value {
    let compliance = match status {
        Status::Fail | Status::Waived => "FAILED",
        Status::Unknown => "WARNING",
        Status::Deferred => "NOT_AVAILABLE",
        Status::Pass => "PASSED",
    };
    let label = match status {
        Status::Fail => severity.to_string().to_uppercase(),
        Status::Unknown => severity.max(Severity::Medium).to_string().to_uppercase(),
        Status::Waived | Status::Deferred | Status::Pass => "INFORMATIONAL".into(),
    };
    let (kind, id) = match resource.starts_with("i-") {
        true => (
            "AwsEc2Instance",
            destination.arn("ec2", &format!("instance/{resource}")),
        ),
        false => ("Other", resource.to_owned()),
    };
    let at = format!("{:.3}", report.finished_at);
    let mut fields = json!({ "onehost/status": status, "onehost/subject": field(&report.subject.to_string(), 2048) });
    if let Some(notice) = report.notice.as_ref().filter(|it| !it.trim().is_empty()) {
        fields["onehost/notice"] = field(notice, 2048);
    }
    json!({
        "SchemaVersion": "2018-10-08",
        "ProductArn": destination.arn("securityhub", &format!("product/{}/default", destination.account)),
        "AwsAccountId": destination.account,
        "CreatedAt": at,
        "UpdatedAt": at,
        "FindingProviderFields": {
            "Severity": { "Label": label },
            "Types": ["Software and Configuration Checks/AWS Security Best Practices"],
        },
        "Resources": [{ "Type": kind, "Id": field(&id, 512), "Partition": destination.region.partition(), "Region": destination.region }],
        "Compliance": { "Status": compliance },
        "ProductFields": fields,
        "RecordState": "ACTIVE",
    })
}
