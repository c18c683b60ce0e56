//! Takes one step for one host.

use std::time::Duration;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{Disposition, Host, HostCause, Power, Sandbox, Slot, Stored};
use onehost_core::pool::Step;

use super::{Event, deadline, host_audit, idle, launcher, power, quarantine};
use crate::cloud::PowerAction;

use crate::{Error, Fleet, Result};

/// How long EC2 must go on not listing a host before it counts as gone.
pub(super) const SEARCH_TIMEOUT: Duration = crate::retry::VISIBILITY_TIMEOUT;

/// Takes `step`, and returns whether anything may have changed. `instance` is what the step was decided on.
pub(crate) async fn take(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    step: &Step,
    instance: Option<Instance>,
) -> Result<bool> {
    let Some(host) = slot.host() else {
        return Ok(false);
    };
    match (step, instance) {
        (Step::Relaunch, _) => launcher::relaunch(fleet, std::slice::from_ref(slot))
            .await
            .map(|_| true),
        (Step::Record(id), _) => {
            let recorded = fleet
                .advance(slot, |host| host.launched(id.clone(), fleet.now()))
                .await?;
            recorded.inspect(|slot| fleet.emit(Event::Launched, slot, "was launched"));
            Ok(true)
        }
        (Step::Audit, Some(instance)) => Box::pin(host_audit::audit(fleet, slot, instance)).await,
        (Step::Audit | Step::RestoreQuarantine, None) => Ok(false),
        (Step::Reject(reason), _) => reject(fleet, slot, reason).await,
        (Step::Retire(reason), _) => retire(fleet, slot, reason, None).await.map(|_| true),
        (Step::Dispute(reason), _) => quarantine::dispute(fleet, slot, reason).await,
        (Step::Quarantine(reason), _) => {
            quarantine::hold_foreign_devices(fleet, slot, reason).await
        }
        (Step::RepairOwnerTag, _) => match host.instance.as_ref().zip(host.sandbox.as_ref()) {
            Some((id, sandbox)) => fleet.confirm_owner(slot, id, sandbox).await.map(|_| true),
            None => Ok(false),
        },
        (Step::TagQuarantine, _) => quarantine::tag(fleet, slot).await.map(|()| true),
        (Step::RestoreQuarantine, Some(instance)) => quarantine::restore(fleet, slot, &instance)
            .await
            .map(|it| it.is_some()),
        (Step::SetDeadline(at), _) => deadline::set(fleet, slot, *at).await,
        (Step::CheckIdle, _) => idle::check(fleet, slot).await,
        (Step::Switch(power, why), _) => {
            let switched = fleet
                .advance(slot, |host| {
                    host.switched(*power, why.as_deref(), fleet.now())
                })
                .await?;
            if let Some((id, why)) = switched
                .as_ref()
                .and_then(Stored::instance)
                .zip(why.as_ref())
            {
                tracing::info!(
                    "{id} is to be {}: {why}",
                    if *power == Power::Off {
                        "stopped"
                    } else {
                        "started"
                    }
                );
            }
            Ok(true)
        }
        (Step::Start, _) => power::one(fleet, PowerAction::Start, slot).await,
        (Step::Stop, _) if host.state.is_blank() => {
            power::one(fleet, PowerAction::Stop, slot).await
        }
        (Step::Stop, _) => power::flush_and_stop(fleet, slot).await,
        (Step::Terminate, _) => power::one(fleet, PowerAction::Terminate, slot).await,
        (Step::Search, _) => search(fleet, slot, host).await,
        (Step::MarkLost | Step::MarkFound, _) => note_lost(fleet, slot, step).await,
        (Step::Release, _) => {
            if fleet.release(slot).await? {
                fleet.emit(Event::Terminated, slot, "is terminated");
            }
            Ok(true)
        }
    }
}

/// Marks a host as retiring. The next pass terminates all that are, in one request.
pub(super) async fn retire(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    reason: &str,
    cause: Option<HostCause>,
) -> Result<Option<Stored<Slot>>> {
    let retiring = begin_retirement(fleet, slot, reason, cause).await?;
    Ok(
        retiring
            .inspect(|slot| fleet.emit(Event::Retired, slot, &format!("is retiring: {reason}"))),
    )
}

/// Terminates a host that was not admitted. It returns an error even when it succeeds, since somebody was waiting for
/// that host.
pub(super) async fn reject(fleet: &Fleet, slot: &Stored<Slot>, reason: &str) -> Result<bool> {
    let Some(retiring) = begin_retirement(fleet, slot, reason, Some(HostCause::Admission)).await?
    else {
        return Ok(true);
    };
    let what = format!("was not admitted, and is being terminated: {reason}");
    fleet.emit(Event::Rejected, &retiring, &what);
    fleet.terminate_retiring(&retiring).await?;
    let id = retiring
        .instance()
        .map(ToString::to_string)
        .unwrap_or_default();
    Err(Error::failed(
        format!("{id} {what}"),
        "check `onehost drift`, or build the image again",
    ))
}

async fn begin_retirement(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    reason: &str,
    cause: Option<HostCause>,
) -> Result<Option<Stored<Slot>>> {
    if dispute_if_used(fleet, slot).await? {
        return Ok(None);
    }
    match fleet.retirement(slot, reason, cause).await? {
        Some((retiring, puts)) if fleet.commit(&puts).await? => Ok(Some(retiring)),
        _ => Ok(None),
    }
}

/// Returns whether a host that `slot` calls blank has had an owner. If a claim has just won it, the
/// slot has moved on and this writes nothing. If not, the slot was set back.
pub(crate) async fn dispute_if_used(fleet: &Fleet, slot: &Stored<Slot>) -> Result<bool> {
    let Some(id) = slot
        .instance()
        .filter(|_| slot.host().is_some_and(|host| host.state.is_blank()))
    else {
        return Ok(false);
    };
    let Some(used) = fleet
        .disposition(id)
        .await?
        .and_then(Disposition::assignment)
    else {
        return Ok(false);
    };
    if fleet.slot(slot.record.index).await? == *slot {
        let reason = format!(
            "the ledger had it as blank, but it was assigned to {}",
            used.sandbox
        );
        quarantine::dispute(fleet, slot, &reason).await?;
    }
    Ok(true)
}

async fn search(fleet: &Fleet, slot: &Stored<Slot>, host: &Host) -> Result<bool> {
    let Some(id) = &host.instance else {
        return Ok(false);
    };
    if !fleet.is_unlisted(id, SEARCH_TIMEOUT).await? {
        return Ok(false);
    }
    match host.state.is_blank() {
        true => retire(fleet, slot, "EC2 does not list it", None)
            .await
            .map(|it| it.is_some()),
        false => note_lost(fleet, slot, &Step::MarkLost).await,
    }
}

async fn note_lost(fleet: &Fleet, slot: &Stored<Slot>, step: &Step) -> Result<bool> {
    let lost = *step == Step::MarkLost;
    let noted = |host: &Host| {
        Some(Host {
            lost_at: lost.then(|| fleet.now()),
            ..host.clone()
        })
    };
    if fleet.advance(slot, noted).await?.is_some() && lost {
        fleet.emit(Event::Lost, slot, "is gone, although nobody retired it");
    }
    Ok(true)
}

/// Terminates an instance that no slot holds. It takes the instance's one assignment first, so
/// that nothing can ever give it to a sandbox, and leaves alone one whose sandbox still lives.
pub(super) async fn reap(fleet: &Fleet, id: &InstanceId, why: &str) -> Result<bool> {
    let condemned = match fleet.disposition(id).await? {
        None => {
            let disposition = Disposition::Condemned {
                instance: id.clone(),
                condemned_at: fleet.now(),
            };
            fleet.commit(&[Stored::first(disposition).put()]).await?
        }
        Some(Disposition::Condemned { .. }) => true,
        Some(Disposition::Assigned(assignment)) => {
            let sandbox = fleet
                .record::<Sandbox>(Sandbox::key_of(&assignment.sandbox))
                .await?;
            sandbox.is_some_and(|sandbox| sandbox.record.deleted_at.is_some())
        }
    };
    if condemned && fleet.terminate(id).await? {
        fleet.emit_for(
            Event::Reaped,
            id.as_str(),
            None,
            &format!("is being terminated: {why}"),
        );
    }
    Ok(condemned)
}
