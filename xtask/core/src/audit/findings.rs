//! What checks conclude, and the report that gathers it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Evidence, Severity, Standing, Subject};
use crate::model::checks::Check;
use crate::model::ids::SandboxId;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Fail,
    Unknown,
    /// A failure that a waiver in force accepts.
    Waived,
    /// Not judged, because EC2 and the ledger agree that the host is stopped, starting or retiring.
    Deferred,
    Pass,
}

/// Whose word a finding rests on. Root on a host can forge what the host says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    ControlPlane,
    Guest,
}

/// Who probed a host and when, if the audit did not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collected {
    pub by: String,
    pub at: Timestamp,
}

/// One thing that a check has to say. Its text may be a host's or a stranger's.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub check: Check,
    pub resource: String,
    pub status: Status,
    pub basis: Basis,
    pub message: String,
}

/// A note, before it is known whose it is.
pub(super) type Judged = (Status, String);

impl Note {
    /// One that rests on the control plane.
    pub fn new(check: Check, resource: impl Into<String>, (status, message): Judged) -> Self {
        Self {
            check,
            resource: resource.into(),
            status,
            basis: Basis::ControlPlane,
            message,
        }
    }
}

/// All that one check has to say of one resource, on one basis and with one status.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The same in every audit of the subject, whatever the status and the message are then.
    pub id: String,
    pub check: Check,
    pub severity: Severity,
    pub resource: String,
    pub sandbox: Option<SandboxId>,
    pub status: Status,
    pub basis: Basis,
    pub message: String,
    /// The parts of `message`, if it has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collected: Option<Collected>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<super::AppliedWaiver>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub pass: usize,
    pub fail: usize,
    pub unknown: usize,
    pub deferred: usize,
    pub waived: usize,
}

impl Counts {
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

    /// With nothing that passed, there is no pass.
    pub fn verdict(self) -> Status {
        match (self.fail, self.unknown, self.pass) {
            (1.., ..) => Status::Fail,
            (0, 0, 1..) => Status::Pass,
            _ => Status::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Inapplicable {
    pub check: Check,
    pub why: String,
}

/// A user or role that can get at the hosts or the ledger.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PrincipalAccess {
    pub principal: String,
    /// Whether it is one of the fleet's own roles.
    pub own: bool,
    /// Each a way in, with the statement that opens it.
    pub can: Vec<String>,
    /// Whom a role trusts.
    pub assumed_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// `pass`, `fail` or `unknown`.
    pub verdict: Status,
    pub counts: Counts,
    #[serde(flatten)]
    pub subject: Subject,
    pub notice: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    pub hosts: usize,
    /// Worst first, then by resource.
    pub findings: Vec<Finding>,
    pub waivers: Vec<super::WaiverUse>,
    pub access: Vec<PrincipalAccess>,
    pub not_examined: Vec<String>,
    pub not_applicable: Vec<Inapplicable>,
}

impl Report {
    pub fn new(evidence: &Evidence, mut notes: Vec<Note>) -> Self {
        notes.extend(super::schedule::notes(evidence));
        notes.extend(super::waivers::expired(evidence));
        let mut findings = gather(evidence, notes);
        let waivers = super::waivers::apply(evidence, &mut findings);
        findings.sort_by(|a, b| {
            (a.status, &a.resource, a.check, a.basis).cmp(&(
                b.status,
                &b.resource,
                b.check,
                b.basis,
            ))
        });
        let counts = Counts::of(&findings);
        let present = evidence.standings();
        Self {
            verdict: counts.verdict(),
            counts,
            subject: evidence.subject.clone(),
            notice: evidence.notice.clone(),
            started_at: evidence.started_at,
            finished_at: evidence.finished_at,
            hosts: present.filter(|(_, it)| *it != Standing::Gone).count(),
            findings,
            waivers,
            access: Vec::new(),
            not_examined: super::coverage::not_examined(evidence),
            not_applicable: super::coverage::not_applicable(evidence),
        }
    }
}

/// Beside a worse note about the same thing, a pass or a deferral is dropped. An `unknown` stays
/// beside a failure, so that waiving the failure does not hide it.
fn gather(evidence: &Evidence, notes: Vec<Note>) -> Vec<Finding> {
    let mut things: BTreeMap<_, BTreeMap<Status, (Basis, Vec<String>)>> = BTreeMap::new();
    for note in notes {
        // These ask one question, and rest on whatever answers it. An id must not follow that.
        let is_one_question = matches!(note.check, Check::NothingToTake | Check::BlastRadius);
        let part = if is_one_question {
            Basis::ControlPlane
        } else {
            note.basis
        };
        let thing = things.entry((note.resource, note.check, part)).or_default();
        let (basis, lines) = thing.entry(note.status).or_insert((note.basis, Vec::new()));
        if note.basis == Basis::ControlPlane {
            *basis = note.basis;
        }
        lines.push(note.message);
    }
    let hosts: BTreeMap<_, _> = evidence.hosts.iter().map(|it| (it.name(), it)).collect();
    let subject = serde_json::json!(evidence.subject).to_string();
    let mut findings = Vec::with_capacity(things.len());
    for ((resource, check, part), statuses) in things {
        let host = hosts.get(&resource);
        for (rank, (status, (basis, mut lines))) in statuses.into_iter().enumerate() {
            if rank > 0 && status != Status::Unknown {
                break;
            }
            lines.dedup();
            let identity = format!("{subject}\n{check}\n{part}\n{rank}\n{resource}");
            findings.push(Finding {
                id: hex::encode(&Sha256::digest(identity)[..16]),
                check,
                severity: check.entry().severity,
                resource: resource.clone(),
                sandbox: host.and_then(|host| host.record()?.sandbox.clone()),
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
