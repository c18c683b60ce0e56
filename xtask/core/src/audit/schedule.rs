//! What `onehost check` adds to an audit: drift, and whether a manager is alive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Evidence, Judged, Note, Seen, Status};
use crate::model::checks::Check;
use crate::model::ledger::Lease;
use crate::provision::plan::{Action, Cause, Change, Plan};

/// It is part of the evidence, so that a saved check is judged the same again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upkeep {
    pub drift: Seen<Drift>,
    pub lease: Seen<Lease>,
    pub lease_read_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub differences: Vec<Difference>,
    pub gaps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub resource: String,
    pub what: String,
    /// By one of `drift.waivers`.
    pub waived: bool,
}

impl From<&Plan> for Drift {
    fn from(plan: &Plan) -> Self {
        let changes = plan.changes.iter().chain(&plan.foreign).flat_map(|change| {
            let difference = |what| Difference {
                resource: change.resource.clone(),
                what,
                waived: false,
            };
            in_words(change).into_iter().map(difference)
        });
        let waived = plan.waived.iter().map(|it| Difference {
            resource: it.resource.clone(),
            what: format!(
                "{} differs, which drift.waivers accepts: {}",
                it.field, it.reason
            ),
            waived: true,
        });
        Self {
            differences: changes.chain(waived).collect(),
            gaps: (plan.gaps.iter())
                .map(|gap| format!("{}: {}", gap.what, gap.fault))
                .collect(),
        }
    }
}

fn in_words(change: &Change) -> Vec<String> {
    let about = change.about.as_deref().unwrap_or_default();
    let fields = change
        .fields
        .iter()
        .map(|it| match (it.from.as_deref(), it.to.as_deref()) {
            (Some(from), Some(to)) => format!("{} is {from} and should be {to}", it.field),
            (None, _) => format!("{} is missing", it.field),
            (Some(_), None) => format!("{} should not be there", it.field),
        });
    let lines = match change.action {
        Action::Create => vec!["it is missing".into()],
        Action::Delete => vec![format!("it should not be there: {about}")],
        Action::Foreign => return vec![format!("it is not the fleet's: {about}")],
        Action::Update | Action::Replace if change.fields.is_empty() => {
            vec!["it differs from the configuration".into()]
        }
        Action::Update | Action::Replace => fields.collect(),
    };
    let cause = match change.cause {
        Cause::ChangedInAws => " (changed in AWS)",
        Cause::NotYetApplied => " (not yet applied)",
        Cause::Undetermined => "",
    };
    lines.into_iter().map(|line| line + cause).collect()
}

pub(super) fn notes(evidence: &Evidence) -> Vec<Note> {
    let Some(upkeep) = &evidence.upkeep else {
        return Vec::new();
    };
    let fleet = evidence.subject.name();
    let of_drift =
        |resource: &str, status, message| Note::new(Check::NoDrift, resource, (status, message));
    let unknown = |why: &str| {
        of_drift(
            &fleet,
            Status::Unknown,
            format!("drift cannot be ruled out: {why}"),
        )
    };
    let mut notes = vec![Note::new(Check::ManagerAlive, &fleet, manager(upkeep))];
    match upkeep.drift.get() {
        Err(why) => notes.push(unknown(why)),
        Ok(drift) => {
            notes.extend(drift.gaps.iter().map(|gap| unknown(gap)));
            notes.extend(drift.differences.iter().map(|it| {
                let status = if it.waived {
                    Status::Waived
                } else {
                    Status::Fail
                };
                of_drift(&it.resource, status, it.what.clone())
            }));
            if drift.differences.iter().all(|it| it.waived) {
                let message = "the account matches the configuration, but for what is waived";
                let message = if drift.differences.is_empty() {
                    "the account matches the configuration"
                } else {
                    message
                };
                notes.push(of_drift(&fleet, Status::Pass, message.into()));
            }
        }
    }
    notes
}

fn manager(upkeep: &Upkeep) -> Judged {
    let lease = match upkeep.lease.get() {
        Ok(lease) => lease,
        Err(why) => {
            return (
                Status::Unknown,
                format!("the manager's lease was not read: {why}"),
            );
        }
    };
    let (Some(at), principal) = (lease.renewed_at, &lease.principal) else {
        return (Status::Fail, "no manager holds the lease".into());
    };
    if !lease.is_live(upkeep.lease_read_at) {
        return (
            Status::Fail,
            format!("no manager is running; the last was {principal}, at {at:.0}"),
        );
    }
    if at.duration_since(upkeep.lease_read_at).as_mins() >= 5 {
        return (
            Status::Unknown,
            format!(
                "{principal} dated the lease {at:.0}, which is in the future; check the clocks"
            ),
        );
    }
    let obstacles: String = (lease.obstacles.iter())
        .map(|it| format!("; its requests last failed with: {it}"))
        .collect();
    (
        Status::Pass,
        format!("{principal} renewed the lease at {at:.0}{obstacles}"),
    )
}
