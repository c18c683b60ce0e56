//! What really went wrong in a run, and whether the report of its period says just that. The history that hosts and
//! reviews keep is never read here, since that is what is on trial.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use onehost_core::model::checks::Check;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{Host, HostState, Review};
use onehost_core::period::{FindingKind, PeriodFinding, PeriodReport};
use onehost_fake::STRANGER;

use crate::Truth;

/// Each set holds the ids of instances.
#[derive(Default)]
pub(crate) struct Happened {
    /// Those that have ever held a slot.
    hosts: BTreeSet<String>,
    /// Those that the pool has taken a failed check for a reason to act on.
    failed: BTreeSet<String>,
    quarantined: BTreeSet<String>,
    /// Those that somebody else has sent a command.
    pub commanded: BTreeSet<String>,
    /// Those that somebody else has launched into the hosts' subnets, and when.
    pub planted: BTreeMap<String, Timestamp>,
    /// Whether hosts could ever reach each other, and whether a review has found the fleet to fail.
    pub was_exposed: bool,
    has_stopped_claims: bool,
}

impl Happened {
    pub(crate) fn note_host(&mut self, before: Option<&Host>, host: &Host) {
        let Some(id) = host.instance.as_ref().map(InstanceId::to_string) else {
            return;
        };
        let names_a_check = |reason: &String| {
            Check::ALL
                .iter()
                .any(|it| reason.starts_with(&format!("{it}: ")))
        };
        // A host that is turned away at its admission has broken no promise, and one that only could not be seen has
        // failed nothing.
        let was_in_service =
            before.is_some_and(|it| matches!(it.state, HostState::Ready | HostState::Assigned));
        let is_taken_out = was_in_service
            && host.cause.is_some()
            && host.reason.as_ref().is_some_and(names_a_check);
        if is_taken_out
            || host.objection.is_some()
            || host.audited.as_ref().is_some_and(|it| it.failed.is_some())
        {
            self.failed.insert(id.clone());
        }
        if host.state == HostState::Quarantined {
            self.quarantined.insert(id.clone());
        }
        self.hosts.insert(id);
    }

    pub(crate) fn note_review(&mut self, review: &Review) {
        self.has_stopped_claims |= !review.failures.is_empty();
    }
}

fn resources(findings: &[PeriodFinding], kind: FindingKind) -> BTreeSet<String> {
    (findings.iter().filter(|it| it.kind == kind))
        .map(|it| it.resource.clone())
        .collect()
}

impl Truth<'_> {
    /// The first way in which `report`, of the whole run, differs from what happened.
    pub(crate) fn misreport(&self, report: &PeriodReport) -> Option<String> {
        let (history, happened) = (&self.history, &self.history.happened);
        let sandboxes = report
            .sandboxes
            .iter()
            .filter_map(|it| Some((it.instance_id.clone(), it.sandbox.clone()?)));
        if BTreeMap::from_iter(sandboxes) != history.owners
            || report.sandboxes.len() != history.owners.len()
        {
            return Some(format!(
                "its sandboxes are {:?}, and not {:?}",
                report.sandboxes, history.owners
            ));
        }
        let incidents = |kind| resources(&report.incidents, kind);
        let (of_hosts, of_fleet): (BTreeSet<_>, BTreeSet<_>) = (report.incidents.iter())
            .filter(|it| it.kind == FindingKind::Failure)
            .map(|it| {
                (
                    it.check == Some(Check::NoNeighbours) || !happened.hosts.contains(&it.resource),
                    it.resource.clone(),
                )
            })
            .partition(|(is_shared, _)| !is_shared);
        // One that was planted before the records began may have gone unseen.
        let began = self
            .record::<Review>(&Review::key())
            .and_then(|it| Some(it.history?.began));
        let mismatches = incidents(FindingKind::Mismatch);
        let planted = (happened.planted.iter()).filter(|(id, at)| {
            mismatches.contains(*id) || began.is_some_and(|it| at.as_second() > it.as_second())
        });
        let terminated = self
            .trail
            .iter()
            .filter(|it| it.name == "TerminateInstances" && *it.by == *STRANGER);
        let terminated = String::from_iter(terminated.map(|it| it.request.to_string()));
        let sets = [
            (
                "failures",
                of_hosts.into_iter().map(|(_, id)| id).collect(),
                happened.failed.clone(),
            ),
            (
                "quarantines",
                incidents(FindingKind::Quarantine),
                happened.quarantined.clone(),
            ),
            (
                "commands",
                incidents(FindingKind::Command),
                &happened.commanded & &happened.hosts,
            ),
            (
                "mismatches",
                mismatches.clone(),
                planted.map(|(id, _)| id.clone()).collect(),
            ),
            (
                "sessions and copies",
                &incidents(FindingKind::Session) | &incidents(FindingKind::DiskCopy),
                BTreeSet::new(),
            ),
            (
                "unreadable records",
                resources(&report.gaps, FindingKind::Unreadable),
                BTreeSet::new(),
            ),
            (
                "unwitnessed times",
                resources(&report.gaps, FindingKind::Unwitnessed),
                BTreeSet::new(),
            ),
        ];
        if let Some((what, reported, real)) =
            sets.iter().find(|(_, reported, real)| reported != real)
        {
            let odd = Vec::from_iter(
                report
                    .findings()
                    .filter(|it| reported.contains(&it.resource) != real.contains(&it.resource)),
            );
            return Some(format!(
                "its {what} are {reported:?}, and not {real:?}: {odd:?}"
            ));
        }
        let is_at_fault = |id: &String| {
            let id: InstanceId = id.parse().expect("it is a host's");
            happened.was_exposed
                || history.tampered.contains(&id)
                || self.machines[&id].guest.defect.is_some()
        };
        let wrongs = [
            (
                happened.has_stopped_claims && of_fleet.is_empty(),
                "it lacks the fleet's failure",
            ),
            (
                !of_fleet.is_empty() && !happened.was_exposed && happened.planted.is_empty(),
                "it has a failure that the fleet never had",
            ),
            (
                !happened.failed.iter().all(is_at_fault),
                "it has a failure of a healthy host",
            ),
            (
                resources(&report.gaps, FindingKind::Lost)
                    .iter()
                    .any(|it| !terminated.contains(it)),
                "it has a host as lost that nobody else terminated",
            ),
            (
                report
                    .incidents
                    .iter()
                    .any(|it| it.by.as_ref().is_some_and(|it| it != STRANGER)),
                "it blames the wrong caller",
            ),
        ];
        (wrongs.into_iter()).find_map(|(is_so, what)| {
            is_so.then(|| format!("{what}: {:?}", Vec::from_iter(report.findings())))
        })
    }
}
