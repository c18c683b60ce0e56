//! The result of `report`. Every format is rendered from it.

use jiff::Timestamp;
use serde::Serialize;

use super::trail::Caller;
use super::{FindingKind, PeriodFinding, Source, Span};
use crate::audit::{Status, Subject};
use crate::model::checks::Check;
use crate::model::ids::{ClassName, ImageId, InstanceId, OwnerName, SandboxId};

/// Whether every sandbox of one fleet was isolated for a whole period.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PeriodReport {
    /// `fail` with any incident, or else `unknown` with any gap, or else `pass`.
    pub verdict: Status,
    #[serde(flatten)]
    pub subject: Subject,
    pub notice: Option<String>,
    pub since: Timestamp,
    pub until: Timestamp,
    pub made_at: Timestamp,
    /// CloudTrail may not have had its later events yet.
    pub witnessed_until: Timestamp,
    /// The times for which CloudTrail's events are those that `check` stored, and were not read again.
    pub stored_trail: Vec<Span>,
    /// How many results of `check` the period has.
    pub checks: usize,
    pub incidents: Vec<PeriodFinding>,
    pub gaps: Vec<PeriodFinding>,
    pub waivers: Vec<PeriodFinding>,
    pub actors: Vec<Actor>,
    /// Oldest first.
    pub sandboxes: Vec<HostRow>,
    /// The hosts that had no sandbox in the period.
    pub blank_hosts: Vec<HostRow>,
}

/// One host of the period, with its sandbox if it had one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct HostRow {
    pub sandbox: Option<SandboxId>,
    pub instance_id: InstanceId,
    /// The worst of this host's own findings.
    pub status: Status,
    /// The worst of what concerned the whole fleet meanwhile.
    pub fleet_status: Status,
    pub owner: Option<OwnerName>,
    pub class: ClassName,
    pub image: ImageId,
    pub launched_at: Timestamp,
    pub admitted_at: Option<Timestamp>,
    /// When its sandbox was created.
    pub created_at: Option<Timestamp>,
    /// When it was found to be terminated.
    pub ended_at: Option<Timestamp>,
    /// How many audits it passed, its admission included.
    pub audits: u32,
    /// How many of those were made while it had its sandbox.
    pub audits_in_use: u32,
    pub launched_by: Option<Caller>,
    pub tagged_by: Option<Caller>,
    pub terminated_by: Option<Caller>,
    /// How many of the fleet's own commands it was sent.
    pub commands: u32,
    pub commanded_by: Vec<Caller>,
}

impl HostRow {
    /// For how long it had its sandbox, or was there if it had none.
    pub fn span(&self) -> Span {
        Span::open(self.created_at.unwrap_or(self.launched_at), self.ended_at)
    }
}

/// What one caller did to hosts in the period, by CloudTrail.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Actor {
    pub principal: Caller,
    pub launches: u64,
    pub tags: u64,
    pub terminations: u64,
    /// Uses of the fleet's own documents.
    pub commands: u64,
    /// Other commands, sessions, copies of disks and removals of tags.
    pub others: u64,
}

impl Actor {
    pub(super) fn named(principal: Caller) -> Self {
        Self {
            principal,
            launches: 0,
            tags: 0,
            terminations: 0,
            commands: 0,
            others: 0,
        }
    }

    pub(super) fn counts(&self) -> [u64; 5] {
        [
            self.launches,
            self.tags,
            self.terminations,
            self.commands,
            self.others,
        ]
    }
}

impl PeriodReport {
    /// One that has these findings, and nothing else yet.
    pub(super) fn of(
        subject: Subject,
        period: Span,
        now: Timestamp,
        mut findings: Vec<PeriodFinding>,
    ) -> Self {
        findings.sort_by(|a, b| {
            (a.began_at, &a.resource, a.kind).cmp(&(b.began_at, &b.resource, b.kind))
        });
        let verdict = worst(
            findings
                .iter()
                .map(|it| it.status)
                .filter(|it| *it != Status::Waived),
        );
        let mut with = |status| Vec::from_iter(findings.extract_if(.., |it| it.status == status));
        Self {
            verdict,
            subject,
            notice: None,
            since: period.from,
            until: period.to,
            made_at: now,
            witnessed_until: period.to,
            stored_trail: Vec::new(),
            checks: 0,
            incidents: with(Status::Fail),
            gaps: with(Status::Unknown),
            waivers: with(Status::Waived),
            actors: Vec::new(),
            sandboxes: Vec::new(),
            blank_hosts: Vec::new(),
        }
    }

    /// The report of a fleet of which nothing could be read.
    pub fn unreached(subject: Subject, period: Span, why: &str, now: Timestamp) -> Self {
        let gap = PeriodFinding {
            check: Some(Check::FleetReached),
            ..PeriodFinding::new(
                FindingKind::Unreadable,
                Source::Ledger,
                &subject.name(),
                period,
                why,
            )
        };
        Self::of(subject, period, now, vec![gap])
    }

    /// Its incidents, gaps and waivers, in that order.
    pub fn findings(&self) -> impl Iterator<Item = &PeriodFinding> {
        self.incidents.iter().chain(&self.gaps).chain(&self.waivers)
    }
}

/// The worst of these, or a pass if there is none.
pub(super) fn worst(statuses: impl IntoIterator<Item = Status>) -> Status {
    statuses.into_iter().min().unwrap_or(Status::Pass)
}
