//! `no-drift`, `manager-alive` and `pool-healthy`, which only `onehost check` runs.

use crate::audit::{Evidence, FleetHealth, Judgement, Note, Status};
use crate::model::checks::Check;

/// A lease that is dated this far ahead shows a wrong clock. AWS allows a signed request the same skew.
const MAX_SKEW_MINUTES: i64 = 5;

pub(crate) fn notes(evidence: &Evidence) -> Vec<Note> {
    let Some(health) = &evidence.health else {
        return Vec::new();
    };
    let fleet = evidence.subject.name();
    let of_drift = |resource: &str, status, message: String| {
        Note::new(Check::NoDrift, resource, Judgement::new(status, message))
    };
    let unknown = |why: &str| {
        of_drift(
            &fleet,
            Status::Unknown,
            format!("drift cannot be ruled out: {why}"),
        )
    };
    let mut notes = vec![Note::new(Check::ManagerAlive, &fleet, manager(health))];
    let of_pool = pool(health).into_iter();
    notes.extend(of_pool.map(|it| Note::new(Check::PoolHealthy, &fleet, it)));
    match health.drift.get() {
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
                let added = drift
                    .recognised
                    .iter()
                    .map(|it| format!("; {it} is harmless"));
                let message = String::from_iter([message.to_owned()].into_iter().chain(added));
                notes.push(of_drift(&fleet, Status::Pass, message));
            }
        }
    }
    notes
}

fn pool(health: &FleetHealth) -> Vec<Judgement> {
    match health.alarms.get() {
        Err(why) => vec![Judgement::unknown(format!("the pool was not read: {why}"))],
        Ok(alarms) if alarms.is_empty() => {
            vec![Judgement::pass(
                "no breaker is open, the ledger is whole, and claims are not stopped",
            )]
        }
        Ok(alarms) => alarms.iter().map(Judgement::fail).collect(),
    }
}

fn manager(health: &FleetHealth) -> Judgement {
    let lease = match health.lease.get() {
        Ok(lease) => lease,
        Err(why) => {
            return Judgement::unknown(format!("the manager's lease was not read: {why}"));
        }
    };
    let (Some(at), principal) = (lease.renewed_at, &lease.principal) else {
        return Judgement::fail("no manager holds the lease");
    };
    if !lease.is_live(health.lease_read_at) {
        return Judgement::fail(format!(
            "no manager is running; the last was {principal}, at {at:.0}"
        ));
    }
    if at.duration_since(health.lease_read_at).as_mins() >= MAX_SKEW_MINUTES {
        return Judgement::unknown(format!(
            "{principal} dated the lease {at:.0}, which is in the future; check the clocks"
        ));
    }
    let obstacles: String = (lease.obstacles.iter())
        .map(|it| format!("; its requests last failed with: {it}"))
        .collect();
    Judgement::pass(format!(
        "{principal} renewed the lease at {at:.0}{obstacles}"
    ))
}
