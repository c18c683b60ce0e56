//! Runs the checks, and merges their notes into a report.

mod coverage;
mod waivers;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

pub use self::coverage::Inapplicable;
pub use self::waivers::{AppliedWaiver, WaiverState, WaiverUse};
use crate::audit::blast::Radius;
use crate::audit::{
    Basis, Collected, Evidence, HostPhase, Judgement, Note, PrincipalAccess, Provenance, Severity,
    Status, Subject, checks,
};
use crate::model::checks::{Check, Origin};
use crate::model::ids::SandboxId;
use crate::model::ledger::{Episode, EpisodeKind};

/// Runs every check. It depends on the evidence alone, its time included, so the same evidence always gives the same report.
pub fn judge(evidence: &Evidence) -> Report {
    let radius = (evidence.covers(Check::BlastRadius)).then(|| Radius::of(evidence));
    judge_with(evidence, radius.as_ref())
}

/// [`judge`], for a caller that needs the evidence's blast radius too, since that is slow to work out.
pub(crate) fn judge_with(evidence: &Evidence, radius: Option<&Radius>) -> Report {
    let access = match evidence.covers(Check::WhoCanGetIn) {
        true => checks::principals_with_access(evidence),
        false => Ok(Vec::new()),
    };
    let notes = checks::notes(evidence, &access, radius);
    Report {
        access: access.unwrap_or_default(),
        ..Report::new(evidence, notes)
    }
}

/// All that one check has to say of one resource, on one basis, of one origin and with one status.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The same in every audit of the subject, whatever the status and the message are then.
    pub id: String,
    pub check: Check,
    pub severity: Severity,
    pub resource: String,
    pub sandbox: Option<SandboxId>,
    #[serde(flatten)]
    pub origin: Option<Origin>,
    pub status: Status,
    pub basis: Basis,
    pub message: String,
    /// The parts of `message`, if it has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collected: Option<Collected>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<AppliedWaiver>,
}

impl Finding {
    /// It as a part of the fleet's history that begins `at`, unless it is a pass or a deferral.
    pub fn episode(&self, at: Timestamp) -> Option<Episode> {
        let kind = match self.status {
            Status::Fail => EpisodeKind::Failure,
            Status::Waived => EpisodeKind::Waiver,
            Status::Unknown => EpisodeKind::Unchecked,
            Status::Deferred | Status::Pass => return None,
        };
        let message = match self.waiver.as_ref().filter(|_| kind == EpisodeKind::Waiver) {
            Some(it) => it.explain(&self.message),
            None => self.message.clone(),
        };
        Some(Episode::new(kind, Some(self.check), &message, at).about(&self.resource))
    }
}

/// How many findings have each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub pass: usize,
    pub fail: usize,
    pub unknown: usize,
    pub deferred: usize,
    pub waived: usize,
}

impl Counts {
    /// Counts the findings.
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let mut counts = Self::default();
        for finding in findings {
            *match finding.status {
                Status::Fail => &mut counts.fail,
                Status::Unknown => &mut counts.unknown,
                Status::Waived => &mut counts.waived,
                Status::Deferred => &mut counts.deferred,
                Status::Pass => &mut counts.pass,
            } += 1;
        }
        counts
    }

    /// `fail` if any failed, `pass` if some passed and none is unknown, and else `unknown`.
    pub fn verdict(self) -> Status {
        match (self.fail, self.unknown, self.pass) {
            (1.., ..) => Status::Fail,
            (0, 0, 1..) => Status::Pass,
            _ => Status::Unknown,
        }
    }
}

/// The result of an audit. Every format is rendered from it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// `pass`, `fail` or `unknown`.
    pub verdict: Status,
    pub counts: Counts,
    #[serde(flatten)]
    pub subject: Subject,
    pub notice: Option<String>,
    /// Only a report of a saved file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Provenance>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub hosts: usize,
    /// Worst first, then by resource.
    pub findings: Vec<Finding>,
    pub waivers: Vec<WaiverUse>,
    pub access: Vec<PrincipalAccess>,
    pub not_examined: Vec<String>,
    pub not_applicable: Vec<Inapplicable>,
    /// Only `check` looks for these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub long_stopped: Vec<super::StoppedSandbox>,
}

/// The verdict on several fleets together. With none, nothing has passed.
pub fn worst_verdict(verdicts: impl IntoIterator<Item = Status>) -> Status {
    verdicts.into_iter().min().unwrap_or(Status::Unknown)
}

impl Report {
    /// The report of a fleet of which nothing could be read.
    pub fn unreached(subject: Subject, why: &str, now: Timestamp) -> Self {
        let note = Note::new(Check::FleetReached, subject.name(), Judgement::unknown(why));
        Self {
            not_examined: vec!["all of this fleet, which could not be reached".into()],
            not_applicable: Vec::new(),
            ..Self::new(&Evidence::of(subject, now), vec![note])
        }
    }

    /// Adds the notes of the schedule and of expired waivers, merges all into findings, and applies the waivers.
    pub fn new(evidence: &Evidence, mut notes: Vec<Note>) -> Self {
        notes.extend(checks::schedule::notes(evidence));
        notes.extend(checks::waivers::expired(evidence));
        notes.extend(checks::consistency::notes(evidence));
        let mut findings = gather(evidence, notes);
        let waivers = waivers::apply(evidence, &mut findings);
        findings.sort_by(|a, b| {
            (a.status, &a.resource, a.check, a.basis).cmp(&(
                b.status,
                &b.resource,
                b.check,
                b.basis,
            ))
        });
        let counts = Counts::of(&findings);
        let present = evidence.phases();
        Self {
            verdict: counts.verdict(),
            counts,
            subject: evidence.subject.clone(),
            notice: evidence.notice.clone(),
            signature: evidence.provenance.clone(),
            started_at: evidence.started_at,
            finished_at: evidence.finished_at,
            hosts: present.filter(|(_, it)| *it != HostPhase::Gone).count(),
            not_examined: coverage::not_examined(evidence),
            not_applicable: coverage::not_applicable(evidence, &findings),
            findings,
            waivers,
            access: Vec::new(),
            long_stopped: (evidence.health.iter())
                .flat_map(|it| it.long_stopped.clone())
                .collect(),
        }
    }
}

/// Merges the notes of one check on one resource. Beside a worse note, a pass or a deferral is dropped. An `unknown`
/// stays beside a failure, so that waiving the failure does not hide it.
fn gather(evidence: &Evidence, notes: Vec<Note>) -> Vec<Finding> {
    let mut groups: BTreeMap<_, BTreeMap<Status, (Basis, Vec<String>)>> = BTreeMap::new();
    for note in notes {
        // The basis of these two varies with the evidence, so it is kept out of their ids.
        let basis_varies = matches!(note.check, Check::NothingToTake | Check::BlastRadius);
        let id_basis = if basis_varies {
            Basis::ControlPlane
        } else {
            note.basis
        };
        let group = (groups.entry((note.resource, note.check, id_basis, note.origin))).or_default();
        let (basis, lines) = group.entry(note.status).or_insert((note.basis, Vec::new()));
        if note.basis == Basis::ControlPlane {
            *basis = note.basis;
        }
        lines.push(note.message);
    }
    let hosts: BTreeMap<_, _> = evidence.hosts.iter().map(|it| (it.name(), it)).collect();
    let subject = serde_json::json!(evidence.subject).to_string();
    let mut findings = Vec::with_capacity(groups.len());
    for ((resource, check, id_basis, origin), statuses) in groups {
        let host = hosts.get(&resource);
        for (rank, (status, (basis, mut lines))) in statuses.into_iter().enumerate() {
            if rank > 0 && status != Status::Unknown {
                break;
            }
            lines.dedup();
            let mut identity = format!("{subject}\n{check}\n{id_basis}\n{rank}\n{resource}");
            // A principal that is the resource itself adds nothing.
            match &origin {
                Some(Origin::Document(it) | Origin::Principal(it)) if *it != resource => {
                    identity += &format!("\n{}", serde_json::json!(origin));
                }
                _ => {}
            }
            findings.push(Finding {
                id: hex::encode(&Sha256::digest(identity)[..16]),
                check,
                severity: check.entry().severity,
                resource: resource.clone(),
                sandbox: host.and_then(|host| host.record()?.sandbox.clone()),
                origin: origin.clone(),
                status,
                basis,
                message: lines.join("; "),
                lines: if lines.len() > 1 { lines } else { Vec::new() },
                collected: host
                    .filter(|_| basis == Basis::Guest)
                    .and_then(|host| host.collected.clone()),
                waiver: None,
            });
        }
    }
    findings
}
