//! `never-reused`: the slot, the assignment, the owner tag and the host itself name one owner.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::audit::host::Facts;
use crate::audit::{Evidence, HostEvidence, HostPhase, Judgement};
use crate::model::ledger::{Assignment, Host, HostState};

/// How long the owner tag may trail a claim: it is written after the ledger, and EC2 shows tags only eventually.
const TAGGING: SignedDuration = SignedDuration::from_mins(2);

pub(super) fn is_being_tagged(record: &Host, now: Timestamp) -> bool {
    now.duration_since(record.since).abs() <= TAGGING
}

pub(super) fn by_control_plane(
    host: &HostEvidence,
    phase: &HostPhase,
    now: Timestamp,
) -> Judgement {
    let (records, assignment) = match (host.records.get(), host.assignment.get()) {
        (Ok(records), Ok(assignment)) => (records, assignment.as_ref()),
        (Err(gap), _) | (_, Err(gap)) => {
            return Judgement::unknown(format!("the ledger could not be read: {gap}"));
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
                Some(owner) => Judgement::fail(format!(
                    "it was given to {owner:?} and still exists, but the ledger no longer holds it"
                )),
                None => Judgement::unknown(
                    "the ledger does not know this instance, so nothing says who has used it",
                ),
            };
        }
        several => {
            return Judgement::fail(format!("the ledger holds it {} times", several.len()));
        }
    };
    if let Some(conflict) = record
        .owner_conflict(tag)
        .or_else(|| ledger_conflict(record, assignment))
    {
        return Judgement::fail(conflict);
    }
    match (&record.sandbox, host.listed(), phase) {
        (_, None, HostPhase::Deferred(why)) => Judgement::deferred(why),
        (_, None, _) => Judgement::unknown("EC2 did not show it, so its owner tag was not read"),
        (None, ..) => Judgement::pass("it has never been assigned, and has no owner tag"),
        (Some(sandbox), ..) if tag.is_some() => Judgement::pass(format!(
            "it was assigned once, to {sandbox}, and its owner tag agrees"
        )),
        (Some(sandbox), ..) if is_being_tagged(record, now) => Judgement::deferred(format!(
            "{sandbox} has just claimed it, and its owner tag is not visible yet"
        )),
        (Some(sandbox), ..) => Judgement::unknown(format!(
            "the ledger gives it to {sandbox}, but its owner tag is missing; `onehost pool run` restores it"
        )),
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

/// Compares the ledger with the owner that the host recorded when it ran its first command.
pub(super) fn by_guest(host: &HostEvidence, facts: &Facts) -> Vec<Judgement> {
    let expected = host
        .record()
        .map(|record| record.sandbox.as_ref().map(|sandbox| sandbox.as_str()));
    vec![match (facts.owner(), expected) {
        (Err(gap), _) => Judgement::unknown(format!(
            "its own record of its owner could not be read: {gap}"
        )),
        (Ok(_), None) => {
            Judgement::unknown("there is no record in the ledger to compare its own with")
        }
        (Ok(None), _) => Judgement::pass("it has run no sandbox's command"),
        (Ok(Some(owner)), Some(Some(expected))) if owner == expected => {
            Judgement::pass(format!("it has run commands for {owner} alone"))
        }
        (Ok(Some(owner)), Some(expected)) => Judgement::fail(format!(
            "it has run commands for {owner:?}, but the ledger gives it to {}",
            expected.unwrap_or("nobody")
        )),
    }]
}

/// A failure for each sandbox that the ledger gives more than one host.
pub(super) fn shared_sandboxes(evidence: &Evidence) -> Vec<Judgement> {
    let mut hosts: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for host in &evidence.hosts {
        if let Some(sandbox) = host.record().and_then(|record| record.sandbox.as_ref()) {
            hosts.entry(sandbox).or_default().push(host.name());
        }
    }
    let shared = hosts.into_iter().filter(|(_, hosts)| hosts.len() > 1);
    shared
        .map(|(sandbox, hosts)| {
            Judgement::fail(format!(
                "{sandbox} has more than one host: {}",
                hosts.join(", ")
            ))
        })
        .collect()
}
