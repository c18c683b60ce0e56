//! `never-reused`: the slot, the assignment, the owner tag and the host itself name one owner.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Evidence, HostEvidence, Judged, Standing, Status};
use crate::audit::host::Facts;
use crate::model::ledger::{Assignment, Host, HostState};

/// How long the owner tag may trail a claim.
const TAGGING: SignedDuration = SignedDuration::from_mins(2);

pub(super) fn is_being_tagged(record: &Host, now: Timestamp) -> bool {
    now.duration_since(record.since).abs() <= TAGGING
}

pub(super) fn by_control_plane(host: &HostEvidence, standing: &Standing, now: Timestamp) -> Judged {
    let (records, assignment) = match (host.records.get(), host.assignment.get()) {
        (Ok(records), Ok(assignment)) => (records, assignment.as_ref()),
        (Err(gap), _) | (_, Err(gap)) => {
            return (
                Status::Unknown,
                format!("the ledger could not be read: {gap}"),
            );
        }
    };
    let tag = host.listed().and_then(|instance| instance.owner());
    let record = match records.as_slice() {
        [record] => record,
        [] => {
            return match assignment
                .map(|assignment| assignment.sandbox.as_str())
                .or(tag)
            {
                Some(owner) => (
                    Status::Fail,
                    format!(
                        "it was given to {owner:?} and still exists, but the ledger no longer holds it"
                    ),
                ),
                None => (
                    Status::Unknown,
                    "the ledger does not know this instance, so nothing says who has used it"
                        .into(),
                ),
            };
        }
        several => {
            return (
                Status::Fail,
                format!("the ledger holds it {} times", several.len()),
            );
        }
    };
    if let Some(conflict) = record
        .owner_conflict(tag)
        .or_else(|| ledger_conflict(record, assignment))
    {
        return (Status::Fail, conflict);
    }
    match (&record.sandbox, host.listed(), standing) {
        (_, None, Standing::InMotion(why)) => (Status::Deferred, why.clone()),
        (_, None, _) => (
            Status::Unknown,
            "EC2 did not show it, so its owner tag was not read".into(),
        ),
        (None, ..) => (
            Status::Pass,
            "it has never been assigned, and has no owner tag".into(),
        ),
        (Some(sandbox), ..) if tag.is_some() => (
            Status::Pass,
            format!("it was assigned once, to {sandbox}, and its owner tag agrees"),
        ),
        (Some(sandbox), ..) if is_being_tagged(record, now) => (
            Status::Deferred,
            format!("{sandbox} has just claimed it, and its owner tag is not visible yet"),
        ),
        (Some(sandbox), ..) => (
            Status::Unknown,
            format!(
                "the ledger gives it to {sandbox}, but its owner tag is missing; `onehost pool run` restores it"
            ),
        ),
    }
}

fn ledger_conflict(record: &Host, assignment: Option<&Assignment>) -> Option<String> {
    let state = record.state;
    match (
        &record.sandbox,
        assignment.map(|assignment| &assignment.sandbox),
    ) {
        (Some(now), Some(first)) if now != first => {
            Some(format!("it was assigned to {first}, and is now {now}'s"))
        }
        (Some(now), None) => Some(format!(
            "it is {now}'s, but the ledger has no record of the assignment"
        )),
        (None, Some(first)) => Some(format!(
            "it was assigned to {first}, but the ledger has it as {state} with no owner"
        )),
        (Some(now), _) if state.is_blank() => {
            Some(format!("it is {now}'s, but the ledger has it as {state}"))
        }
        (None, None) if state == HostState::Assigned => {
            Some("the ledger has it as assigned, but not to whom".into())
        }
        _ if state == HostState::Quarantined && record.cause.is_none() => Some(format!(
            "it is quarantined: {}",
            record.reason.as_deref().unwrap_or("no reason was recorded")
        )),
        _ => None,
    }
}

/// The host records its owner when it runs its first command.
pub(super) fn by_guest(host: &HostEvidence, facts: &Facts) -> Vec<Judged> {
    let expected = host
        .record()
        .map(|record| record.sandbox.as_ref().map(|sandbox| sandbox.as_str()));
    vec![match (facts.owner(), expected) {
        (Err(gap), _) => (
            Status::Unknown,
            format!("its own record of its owner could not be read: {gap}"),
        ),
        (Ok(_), None) => (
            Status::Unknown,
            "there is no record in the ledger to compare its own with".into(),
        ),
        (Ok(None), _) => (Status::Pass, "it has run no sandbox's command".into()),
        (Ok(Some(owner)), Some(Some(expected))) if owner == expected => (
            Status::Pass,
            format!("it has run commands for {owner} alone"),
        ),
        (Ok(Some(owner)), Some(expected)) => (
            Status::Fail,
            format!(
                "it has run commands for {owner:?}, but the ledger gives it to {}",
                expected.unwrap_or("nobody")
            ),
        ),
    }]
}

/// A sandbox stays on its one host.
pub(super) fn shared_sandboxes(evidence: &Evidence) -> Vec<Judged> {
    let mut hosts: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for host in &evidence.hosts {
        if let Some(sandbox) = host.record().and_then(|record| record.sandbox.as_ref()) {
            hosts.entry(sandbox).or_default().push(host.name());
        }
    }
    let shared = hosts.into_iter().filter(|(_, hosts)| hosts.len() > 1);
    shared
        .map(|(sandbox, hosts)| {
            (
                Status::Fail,
                format!("{sandbox} has more than one host: {}", hosts.join(", ")),
            )
        })
        .collect()
}
