//! What changed between two audits of one subject.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::changes::{self, FactChange};
use super::escape::plain;
use super::wording::{self, count_of, number};
use crate::audit::{
    Basis, Evidence, Finding, HostEvidence, HostPhase, Report, Status, Subject, judge,
};
use crate::model::checks::Check;

/// The most lines under one heading, short of `--all`: about a screenful.
const MAX_LISTED: usize = 40;

/// The findings, hosts and facts that differ between two audits.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// Whether the second audit has a failure that the first has not.
    pub new_failures: bool,
    /// Whether the second could not see something that the first did not lack.
    pub new_gaps: bool,
    #[serde(flatten)]
    pub subject: Subject,
    pub before: AuditSummary,
    pub after: AuditSummary,
    pub hosts_added: Vec<String>,
    pub hosts_removed: Vec<String>,
    pub findings: Vec<FindingChange>,
    pub facts: Vec<FactChange>,
}

/// One of the two audits.
#[derive(Debug, Serialize)]
pub struct AuditSummary {
    pub verdict: Status,
    pub finished_at: Timestamp,
    pub cloud_only: bool,
    pub notice: Option<String>,
}

/// A finding that came, went, or changed its status or its failure's message.
#[derive(Debug, Serialize)]
pub struct FindingChange {
    pub id: String,
    pub check: Check,
    pub resource: String,
    /// `None` where that audit has no such finding.
    pub before: Option<Status>,
    pub after: Option<Status>,
    /// The later of the two.
    pub message: String,
}

fn hosts(evidence: &Evidence) -> BTreeMap<String, &HostEvidence> {
    let present = evidence
        .phases()
        .filter(|(_, phase)| *phase != HostPhase::Gone);
    present.map(|(host, _)| (host.name(), host)).collect()
}

fn by_id(report: &Report) -> BTreeMap<&str, &Finding> {
    report
        .findings
        .iter()
        .map(|it| (it.id.as_str(), it))
        .collect()
}

impl Diff {
    /// Judges both pieces of evidence, and compares them.
    pub fn between(before: &Evidence, after: &Evidence) -> Self {
        let (old_hosts, new_hosts) = (hosts(before), hosts(after));
        let only = |these: &BTreeMap<String, _>, those: &BTreeMap<String, _>| -> Vec<String> {
            these
                .keys()
                .filter(|it| !those.contains_key(*it))
                .cloned()
                .collect()
        };
        let mut facts = changes::outside_hosts(before, after);
        for (name, old) in &old_hosts {
            if let Some(new) = new_hosts.get(name) {
                let [old, new] = [old, new].map(|host| {
                    let mut host = json!(host);
                    // What one of the two left out on purpose has not changed.
                    if before.cloud_only != after.cloud_only {
                        host["probe"].take();
                        host["user_data"].take();
                    }
                    host
                });
                facts.extend(changes::between(name, &old, &new));
            }
        }
        let (old, new) = (judge(before), judge(after));
        let side = |report: &Report, evidence: &Evidence| AuditSummary {
            verdict: report.verdict,
            finished_at: report.finished_at,
            cloud_only: evidence.cloud_only,
            notice: report.notice.clone(),
        };
        let looked_less = (after.cloud_only && !before.cloud_only)
            || (before.health.is_some() && after.health.is_none())
            || (before.survey.history.is_some() && after.survey.history.is_none());
        let mut diff = Self {
            new_failures: false,
            new_gaps: looked_less
                || (new.verdict == Status::Unknown && old.verdict == Status::Pass),
            subject: after.subject.clone(),
            before: side(&old, before),
            after: side(&new, after),
            hosts_added: only(&new_hosts, &old_hosts),
            hosts_removed: only(&old_hosts, &new_hosts),
            findings: Vec::new(),
            facts,
        };
        diff.compare(&old, &new);
        diff
    }

    fn compare(&mut self, old: &Report, new: &Report) {
        // An unknown has another id while a failure stands beside it.
        let thing = |it: &Finding| (it.check, it.resource.clone(), it.basis);
        let unknown = old
            .findings
            .iter()
            .filter(|it| it.status == Status::Unknown);
        let was_unknown: BTreeSet<(Check, String, Basis)> = unknown.map(thing).collect();
        let (old, new) = (by_id(old), by_id(new));
        for id in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let (old, new) = (old.get(id), new.get(id));
            let (before, after) = (old.map(|it| it.status), new.map(|it| it.status));
            let Some(latest) = new.or(old) else { continue };
            let is_news = match (before, after) {
                (None, Some(Status::Pass)) | (Some(Status::Pass), None) => false,
                (Some(Status::Fail), Some(Status::Fail))
                | (Some(Status::Waived), Some(Status::Waived)) => {
                    old.is_some_and(|old| old.message != latest.message)
                }
                _ => before != after,
            };
            if !is_news {
                continue;
            }
            let known = old
                .filter(|it| it.status == Status::Fail)
                .map_or(&[][..], |it| wording::lines(it));
            self.new_failures |= after == Some(Status::Fail)
                && wording::lines(latest)
                    .iter()
                    .any(|line| !known.contains(line));
            self.new_gaps |=
                after == Some(Status::Unknown) && !was_unknown.contains(&thing(latest));
            self.findings.push(FindingChange {
                id: latest.id.clone(),
                check: latest.check,
                resource: latest.resource.clone(),
                before,
                after,
                message: latest.message.clone(),
            });
        }
        self.findings
            .sort_by_cached_key(|it| (it.after.is_none(), it.after, it.resource.clone(), it.check));
    }

    /// Writes it as a JSON result.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        super::json::result(self, out)
    }

    /// Writes it for a terminal. Long lists are cut unless `all` is set.
    pub fn write_text(&self, all: bool, out: &mut dyn Write) -> io::Result<()> {
        let headline = match (self.new_failures, self.new_gaps) {
            (true, _) => "WORSE: there are new failures",
            (false, true) => "UNKNOWN: the second audit saw less",
            (false, false) => "No new failure",
        };
        writeln!(out, "{headline}, in {}", plain(&self.subject.to_string()))?;
        for (name, side) in [("Before:", &self.before), ("After: ", &self.after)] {
            let scope = if side.cloud_only {
                ", with --cloud-only"
            } else {
                ""
            };
            let notice = side
                .notice
                .as_ref()
                .map(|it| format!(". {}", plain(it)))
                .unwrap_or_default();
            writeln!(
                out,
                "{name} {} at {:.0}{scope}{notice}",
                wording::uppercase(side.verdict),
                side.finished_at
            )?;
        }
        let status = |status: Option<Status>| status.map_or("absent".into(), |it| it.to_string());
        let findings = self.findings.iter().map(|it| {
            format!(
                "{} {}: {} -> {}: {}",
                it.resource,
                it.check,
                status(it.before),
                status(it.after),
                it.message
            )
        });
        let facts = self.facts.iter().map(ToString::to_string);
        let sections: [(&str, &str, Vec<String>); 4] = [
            ("finding", "changed", findings.collect()),
            ("host", "came", self.hosts_added.clone()),
            ("host", "went", self.hosts_removed.clone()),
            ("fact", "changed", facts.collect()),
        ];
        if sections.iter().all(|(.., lines)| lines.is_empty()) {
            writeln!(out, "\nNothing changed.")?;
        }
        for (noun, verb, lines) in sections.iter().filter(|(.., lines)| !lines.is_empty()) {
            writeln!(out, "\n{} {verb}", count_of(lines.len(), noun))?;
            let most = if all { lines.len() } else { MAX_LISTED };
            lines
                .iter()
                .take(most)
                .try_for_each(|line| writeln!(out, "  {}", plain(line)))?;
            if lines.len() > most {
                writeln!(
                    out,
                    "  and {} more (--all lists them)",
                    number(lines.len() - most)
                )?;
            }
        }
        Ok(())
    }
}
