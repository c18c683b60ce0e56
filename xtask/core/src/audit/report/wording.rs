//! The sentences that every format shares. None is escaped yet.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::audit::{
    Basis, Counts, Finding, MODEL_LABELLED, Mode, PrincipalAccess, Provenance, Report, Severity,
    Status, WaiverState, worst_verdict,
};
use crate::model::checks::Check;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Such as `1 host` and `2,000 hosts`.
pub(crate) fn count_of(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('x') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(count))
}

pub(crate) fn number(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

pub(crate) fn uppercase(status: Status) -> String {
    status.to_string().to_uppercase()
}

pub(super) fn tally(counts: Counts) -> String {
    let [pass, fail, unknown, deferred, waived] = [
        counts.pass,
        counts.fail,
        counts.unknown,
        counts.deferred,
        counts.waived,
    ]
    .map(number);
    format!("{pass} passed, {fail} failed, {unknown} unknown, {deferred} deferred, {waived} waived")
}

/// The id of the verdict's own record, which is the same in every report on one subject.
pub(super) fn verdict_id(report: &Report) -> String {
    let subject = Sha256::digest(report.subject.to_string());
    format!("onehost/verdict/{}", hex::encode(&subject[..16]))
}

pub(super) fn verdict_title(report: &Report) -> String {
    format!("onehost's verdict on {}", report.subject)
}

/// How to fix a failure. It is empty for any other finding.
pub(super) fn fix_of(finding: &Finding, report: &Report) -> &'static str {
    match finding.status {
        Status::Fail => finding.check.fix(report.subject.mode()),
        _ => "",
    }
}

pub(super) fn headline(report: &Report) -> String {
    format!("{}: {}", uppercase(report.verdict), tally(report.counts))
}

pub(super) fn coverage(report: &Report) -> String {
    format!(
        "Audit of {}: {}, seen from {:.0} to {:.0}",
        report.subject,
        count_of(report.hosts, "host"),
        report.started_at,
        report.finished_at
    )
}

pub(super) fn is_host(resource: &str) -> bool {
    resource == "local" || resource.starts_with("i-") || resource.starts_with("launch/")
}

pub(super) fn resource(finding: &Finding) -> String {
    match &finding.sandbox {
        Some(sandbox) => format!("{} ({sandbox})", finding.resource),
        None => finding.resource.clone(),
    }
}

pub(super) fn lines(finding: &Finding) -> &[String] {
    match finding.lines.is_empty() {
        true => std::slice::from_ref(&finding.message),
        false => &finding.lines,
    }
}

fn age(at: Timestamp, report: &Report) -> String {
    match report.finished_at.duration_since(at).as_mins().max(0) as usize {
        minutes @ ..120 => count_of(minutes, "minute"),
        minutes @ ..2880 => count_of(minutes / 60, "hour"),
        minutes => count_of(minutes / 1440, "day"),
    }
}

/// What qualifies a finding: its waiver, and who stored its evidence.
pub(super) fn qualifiers(finding: &Finding, report: &Report) -> Vec<String> {
    let waiver = finding.waiver.iter().map(|it| match finding.status {
        Status::Waived => format!("waived until {}: {}", it.expires, it.reason),
        _ => format!("its waiver expired after {}: {}", it.expires, it.reason),
    });
    let stored = (finding.collected.iter())
        .map(|it| format!("evidence stored by {}, {} old", it.by, age(it.at, report)));
    waiver.chain(stored).collect()
}

/// A whole finding, for the formats that have one field for it. What a length limit must spare comes first.
pub(super) fn sentence(finding: &Finding, report: &Report) -> String {
    let qualifiers = qualifiers(finding, report)
        .into_iter()
        .map(|it| format!(" ({it})"));
    let qualifiers: String = qualifiers.collect();
    format!(
        "{}{qualifiers}: {}",
        uppercase(finding.status),
        finding.message
    )
}

/// The controls that a check maps to, each with its framework and edition.
pub(super) fn controls(check: Check) -> Vec<String> {
    let frameworks = check.entry().controls.iter();
    frameworks
        .flat_map(|(framework, ids)| ids.iter().map(move |id| format!("{framework} {id}")))
        .collect()
}

pub(super) fn controls_in_brief(check: Check) -> String {
    let frameworks = check.entry().controls.iter();
    let each = frameworks.map(|(framework, ids)| {
        let mark = if framework.is_model_labelled() {
            " (model-labelled)"
        } else {
            ""
        };
        format!("{framework}{mark}: {}", ids.join(", "))
    });
    Vec::from_iter(each).join("; ")
}

/// A key that sorts first whatever has the worst finding, then the next worst, and so on.
pub(super) fn worst_first(
    findings: impl Iterator<Item = (Status, Check)>,
) -> Vec<(Status, Severity)> {
    let each = findings.map(|(status, check)| (status, check.entry().severity));
    // The last makes a longer list of failures come before a shorter.
    let mut all: Vec<_> = each.chain([(Status::Pass, Severity::Low)]).collect();
    all.sort();
    all
}

pub(super) fn by_check(report: &Report) -> BTreeMap<Check, Vec<&Finding>> {
    let mut checks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for finding in &report.findings {
        checks.entry(finding.check).or_default().push(finding);
    }
    checks
}

/// What changes the meaning of the verdict, and so is shown beside it.
pub(super) fn cautions(report: &Report) -> Vec<String> {
    let stored =
        || (report.findings.iter()).filter_map(|it| Some((&it.resource, it.collected.as_ref()?)));
    let stored = stored().map(|(_, it)| it.at).min().map(|oldest| {
        let hosts: BTreeSet<_> = stored().map(|(host, _)| host).collect();
        let collectors: BTreeSet<_> = stored().map(|(_, it)| it.by.as_str()).collect();
        format!(
            "Not probed now: {}, judged on evidence stored by {}, up to {} old.",
            count_of(hosts.len(), "host"),
            Vec::from_iter(collectors).join(" and "),
            age(oldest, report)
        )
    });
    (report.signature.iter().map(provenance))
        .chain(report.notice.clone())
        .chain(stored)
        .chain(long_stopped(report))
        .collect()
}

fn provenance(signature: &Provenance) -> String {
    match signature {
        Provenance::Unsigned => {
            "NOT SIGNED: this is from a file that anybody who had it could have edited.".into()
        }
        Provenance::Unverified { key_id } => format!(
            "SIGNER NOT VERIFIED: this is from a file that is signed by the key {key_id}, which could be anybody's. \
             Give the key that you trust with --key."
        ),
        Provenance::Verified { key_id, collector } => {
            format!(
                "This is from a file that {collector} collected, signed by the key {key_id}, which you gave."
            )
        }
    }
}

/// The first line of a result of several fleets.
pub(crate) fn fleets_headline(verdicts: &[Status]) -> String {
    let count = |status| number(verdicts.iter().filter(|it| **it == status).count());
    format!(
        "{}: of {}, {} passed, {} failed and {} unknown",
        uppercase(worst_verdict(verdicts.iter().copied())),
        count_of(verdicts.len(), "fleet"),
        count(Status::Pass),
        count(Status::Fail),
        count(Status::Unknown)
    )
}

fn long_stopped(report: &Report) -> Option<String> {
    const NAMED: usize = 5;
    let all = &report.long_stopped;
    let each = all.iter().take(NAMED).map(|it| {
        let owner = it
            .owner
            .as_ref()
            .map(|owner| format!("{owner}, "))
            .unwrap_or_default();
        format!("{} ({owner}{})", it.sandbox, age(it.since, report))
    });
    let more = (all.len() > NAMED).then(|| format!("and {} more", number(all.len() - NAMED)));
    let monthly_usd: f64 = all.iter().map(|it| it.monthly_usd).sum();
    (!all.is_empty()).then(|| {
        format!(
            "Sandboxes that have long been stopped cost ${monthly_usd:.2} a month until they are deleted: {}.",
            Vec::from_iter(each.chain(more)).join(", ")
        )
    })
}

pub(super) fn waivers(report: &Report) -> Vec<String> {
    let lines = report.waivers.iter().map(|it| {
        let state = match it.state {
            WaiverState::Used => format!("accepts {} until", count_of(it.findings, "failure")),
            WaiverState::Unused => "is unused, and holds until".into(),
            WaiverState::Expired => "expired after".into(),
        };
        let waiver = &it.waiver;
        format!(
            "The waiver of {} for {} {state} {}: {}",
            waiver.check,
            waiver.target(),
            waiver.expires,
            waiver.reason
        )
    });
    lines.collect()
}

/// What the report does not show, and whose word it takes.
pub(super) fn limits(report: &Report) -> Vec<String> {
    let mut limits: Vec<_> = (report.not_examined.iter())
        .map(|what| format!("Not examined: {what}."))
        .collect();
    let mut reasons: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for it in &report.not_applicable {
        reasons
            .entry(&it.why)
            .or_default()
            .push(it.check.to_string());
    }
    limits.extend(
        (reasons.iter())
            .map(|(why, checks)| format!("Does not apply, as {why}: {}.", checks.join(", "))),
    );
    if report.findings.iter().any(|it| it.basis == Basis::Guest) {
        limits.push(
            "Root on a host could forge the findings that rest on that host's own word.".into(),
        );
    }
    if report.subject.mode() == Mode::Fleet {
        limits.push("The ledger is the fleet's own record, and no independent witness.".into());
    }
    limits
}

/// All that is not a finding, for the formats that have no place of their own for each part.
pub(super) fn remarks(report: &Report) -> Vec<String> {
    [
        vec![coverage(report)],
        cautions(report),
        limits(report),
        waivers(report),
        vec![MODEL_LABELLED.into()],
    ]
    .concat()
}

/// Who can get in, with the fleet's own roles last.
pub(super) fn principals(report: &Report) -> Vec<&PrincipalAccess> {
    let mut principals = Vec::from_iter(&report.access);
    principals.sort_by_key(|it| it.own);
    principals
}

pub(super) fn access_lines(access: &PrincipalAccess) -> Vec<String> {
    let trusts = (!access.assumed_by.is_empty())
        .then(|| format!("assumed by {}", access.assumed_by.join(", ")));
    access.can.iter().cloned().chain(trusts).collect()
}
