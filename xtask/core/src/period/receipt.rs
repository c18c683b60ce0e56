//! The statement about one sandbox that its owner can hand on. It has no message of any finding, since one may name
//! another sandbox or its host.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::matching::lost_during;
use super::report::worst;
use super::{FindingKind, FleetRecords, PeriodFinding, Source, Span};
use crate::audit::{Status, checks};
use crate::model::checks::Check;
use crate::model::ids::{ClassName, ImageId, InstanceId, InstanceType, OwnerName, SandboxId};
use crate::model::instance::Instance;
use crate::model::ledger::{Assignment, HostRecord, RadiusSummary, Sandbox};
use crate::sandbox::egress::{Activity, Destination};

const LIMITS: [&str; 3] = [
    "It is the fleet's own record, and is not matched with CloudTrail.",
    "Audits are samples. What was done and undone between two of them is not seen.",
    "The checks inside a host rest on that host's own word.",
];

/// What a receipt is made from.
pub struct ReceiptSources {
    pub sandbox: Sandbox,
    /// `None` if its host ended before the ledger kept histories.
    pub host: Option<HostRecord>,
    pub assignment: Option<Assignment>,
    /// As EC2 lists it now.
    pub instance: Option<Instance>,
    /// Whether EC2 lists its host's disk now, if it was asked.
    pub has_disk: Option<bool>,
    pub fleet: FleetRecords,
    /// `None` in a fleet that keeps no record of names.
    pub network: Option<Activity>,
    pub now: Timestamp,
}

/// What is known of one sandbox's isolation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// `pass`, `fail` or `unknown`.
    pub verdict: String,
    pub sandbox: SandboxId,
    pub owner: Option<OwnerName>,
    pub class: ClassName,
    pub created_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    pub instance_id: InstanceId,
    /// Whether the ledger and the owner tag give the instance to this sandbox and to no other.
    pub one_owner: bool,
    pub host: Option<HostFacts>,
    /// Every incident, gap and waived failure of its host, or of the fleet while it lived.
    pub findings: Vec<ReceiptFinding>,
    /// `None` in a fleet that keeps no record of names.
    pub network: Option<NamesReached>,
    pub limits: Vec<String>,
}

/// The part of a receipt that comes from the host's history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostFacts {
    pub instance_type: InstanceType,
    pub image: ImageId,
    pub sandbox_image: String,
    pub launched_at: Timestamp,
    /// When it passed the audit with no owner and nothing on it.
    pub admitted_at: Option<Timestamp>,
    /// How many audits it passed, its admission included.
    pub audits: u32,
    /// How many of those were made while it had the sandbox.
    pub audits_in_use: u32,
    pub last_audit_at: Option<Timestamp>,
    /// How long it could run between two audits before that is a gap.
    pub allowed_minutes: i64,
    /// What each audit checked on the host itself.
    pub checks: Vec<Check>,
    pub blast_radius: Option<RadiusSummary>,
    /// When it was found to be terminated.
    pub terminated_at: Option<Timestamp>,
    /// Whether EC2 no longer has its disk, even in the Recycle Bin. `None` until it is terminated, or if its disk is not on record.
    pub disk_deleted: Option<bool>,
}

/// A finding without its message or its resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReceiptFinding {
    pub status: String,
    pub kind: String,
    pub check: Option<Check>,
    /// `host` or `fleet`.
    pub of: String,
    pub began_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}

/// What the sandbox reached and was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NamesReached {
    pub destinations: Vec<Destination>,
    /// Why that may not be all.
    pub gaps: Vec<String>,
}

impl Receipt {
    /// Judges the sandbox's life up to now.
    pub fn of(sources: ReceiptSources) -> Self {
        let ReceiptSources {
            sandbox, host, now, ..
        } = &sources;
        let tag = sources.instance.as_ref().and_then(Instance::owner);
        let one_owner = sources
            .assignment
            .as_ref()
            .is_some_and(|it| it.sandbox == sandbox.id)
            && host
                .as_ref()
                .is_none_or(|it| it.sandbox.as_ref() == Some(&sandbox.id))
            && tag.is_none_or(|it| it == sandbox.id.as_str());
        let end = host.as_ref().map_or(sandbox.deleted_at, |it| it.ended_at);
        let life = Span::open(
            sandbox.created_at,
            Some(end.unwrap_or(*now).max(sandbox.created_at)),
        );
        let own = sources.of_host(life, one_owner);
        let mut shared = sources.fleet.findings("fleet", &[], life);
        // What is about another instance, or about a copy of one, is that sandbox's business.
        shared.retain(|it| {
            let is_of_one = ["i-", "vol-", "snap-", "ami-"]
                .iter()
                .any(|prefix| it.resource.starts_with(prefix));
            !is_of_one || it.status == Status::Fail || it.resource == sandbox.instance.as_str()
        });
        let network_gaps = (sources.network.iter())
            .filter(|it| !it.gaps.is_empty())
            .map(|_| Status::Unknown);
        let statuses = own
            .iter()
            .chain(&shared)
            .map(|it| it.status)
            .chain(network_gaps);
        let verdict = worst(statuses.filter(|it| *it != Status::Waived));
        let brief = |it: &PeriodFinding, of: &str| ReceiptFinding {
            status: it.status.to_string(),
            kind: it.kind.to_string(),
            check: it.check,
            of: of.into(),
            began_at: it.began_at,
            ended_at: it.ended_at,
        };
        Self {
            verdict: verdict.to_string(),
            sandbox: sandbox.id.clone(),
            owner: sandbox.owner.clone(),
            class: sandbox.class.clone(),
            created_at: sandbox.created_at,
            deleted_at: sandbox.deleted_at,
            instance_id: sandbox.instance.clone(),
            one_owner,
            host: host.as_ref().map(|it| facts(it, sources.has_disk)),
            findings: (own.iter().map(|it| brief(it, "host")))
                .chain(shared.iter().map(|it| brief(it, "fleet")))
                .collect(),
            network: sources.network.map(|it| NamesReached {
                destinations: it.destinations,
                gaps: it.gaps,
            }),
            limits: LIMITS.map(String::from).into(),
        }
    }
}

impl ReceiptSources {
    fn of_host(&self, life: Span, one_owner: bool) -> Vec<PeriodFinding> {
        let finding = |kind, check| PeriodFinding {
            check,
            ..PeriodFinding::new(kind, Source::Ledger, "", life, "")
        };
        let mut found = Vec::from_iter(
            (!one_owner).then(|| finding(FindingKind::Mismatch, Some(Check::NeverReused))),
        );
        let Some(host) = &self.host else {
            found.push(finding(FindingKind::Unchecked, None));
            return found;
        };
        found.extend(
            (host.history.episodes.iter())
                .map(|it| PeriodFinding::of_episode(it, Source::Ledger, "")),
        );
        found.extend(
            lost_during(host)
                .map(|span| PeriodFinding::new(FindingKind::Lost, Source::Ledger, "", span, "")),
        );
        let is_alive = self.instance.as_ref().is_some_and(Instance::is_alive);
        if host.ended_at.is_some() && (is_alive || self.has_disk == Some(true)) {
            found.push(finding(FindingKind::Failure, Some(Check::NoLeftovers)));
        }
        found
    }
}

fn facts(host: &HostRecord, has_disk: Option<bool>) -> HostFacts {
    let history = &host.history;
    HostFacts {
        instance_type: host.instance_type.clone(),
        image: host.image.clone(),
        sandbox_image: host.sandbox_image.clone(),
        launched_at: host.launched_at,
        admitted_at: host.admitted_at,
        audits: history.audits,
        audits_in_use: history.claim.as_ref().map_or(0, |it| it.audits),
        last_audit_at: history.last_audit,
        allowed_minutes: history.allowed_minutes,
        checks: checks::single_host_checks(),
        blast_radius: history.blast_radius.clone(),
        terminated_at: host.ended_at,
        disk_deleted: has_disk.map(|it| !it),
    }
}
