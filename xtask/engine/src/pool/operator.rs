//! What an operator does to the pool and to single hosts.

use onehost_core::audit::records::QuarantineRecord;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Control, Disposition, Host, HostCause, HostState, Pause, Power};
use onehost_core::pool::{HostDetails, StrayKind};

use super::host_audit::ProbeMode;
use super::{PoolStatus, drive, host_audit, quarantine, steps, tell_deadline};
use crate::retry::{Backoff, CONTENTION_TIMEOUT};
use crate::{Error, Fleet, Result};

/// Keeps managers from launching, replacing, expiring or reaping hosts.
pub async fn pause(fleet: &Fleet, reason: Option<String>) -> Result<()> {
    let pause = Pause {
        by: fleet.identity.arn.clone(),
        at: fleet.now(),
        reason,
    };
    update_control(fleet, |control| Control {
        pause: Some(pause.clone()),
        ..control.clone()
    })
    .await
}

/// Ends a pause, and closes the breakers.
pub async fn resume(fleet: &Fleet) -> Result<()> {
    update_control(fleet, Control::resumed).await
}

pub(super) async fn update_control(
    fleet: &Fleet,
    change: impl Fn(&Control) -> Control,
) -> Result<()> {
    let mut backoff = Backoff::new(fleet.world(), CONTENTION_TIMEOUT);
    loop {
        let control = fleet.control().await?;
        let next = change(&control.record);
        if next == control.record || fleet.commit(&[control.then(next).put()]).await? {
            return Ok(());
        }
        if !backoff.wait().await {
            return Err(Error::failed(
                "the pool's settings in the ledger keep changing",
                "try again",
            ));
        }
    }
}

/// Gathers what is known of an instance. It fails if neither EC2 nor the ledger knows it.
pub async fn find(fleet: &Fleet, status: &PoolStatus, id: &InstanceId) -> Result<HostDetails> {
    let disposition = fleet.disposition(id).await?;
    let stored = (fleet.record::<QuarantineRecord>(QuarantineRecord::key_of(id))).await?;
    let record = stored.map(|stored| stored.record);
    HostDetails::of(
        id,
        &status.observation,
        &status.decision,
        disposition,
        record,
    )
    .ok_or_else(|| {
        Error::usage(
            format!("fleet {} has no host {id}", fleet.config().name),
            "see `onehost host list`",
        )
    })
}

fn changed(id: &InstanceId) -> Error {
    Error::failed(
        format!("{id} changed state just now, so nothing was done"),
        "look at it again, with `onehost host show`",
    )
}

/// Takes the host out of service at once, then collects its evidence, and then stops it unless
/// `keep_running`. Doing it again finishes what was left.
pub async fn quarantine(
    fleet: &Fleet,
    found: &HostDetails,
    reason: &str,
    keep_running: bool,
) -> Result<()> {
    let id = &found.id;
    let Some((slot, host)) = found
        .slot
        .as_ref()
        .zip(found.host())
        .filter(|(_, host)| host.state != HostState::Retiring)
    else {
        return Err(Error::usage(
            format!("{id} is not a host in service"),
            "see `onehost host list`",
        ));
    };
    let mut slot = slot.clone();
    if host.state != HostState::Quarantined {
        let collect =
            |probe| host_audit::collect_evidence(fleet, host, id, found.instance.clone(), probe);
        let quarantined = quarantine::quarantine(
            fleet,
            &slot,
            reason,
            Some(HostCause::Operator),
            collect(ProbeMode::Skip).await?,
        )
        .await?;
        slot = quarantined.ok_or_else(|| changed(id))?;
        if found
            .instance
            .as_ref()
            .is_some_and(|instance| instance.state == InstanceState::Running)
        {
            match collect(ProbeMode::Run).await {
                Ok(evidence) => drop(
                    fleet
                        .commit(
                            quarantine::keep_evidence(fleet, reason, evidence)
                                .await?
                                .as_slice(),
                        )
                        .await?,
                ),
                Err(error) => tracing::warn!("the evidence lacks the inside of {id}: {error}"),
            }
        }
    }
    // A repeat finishes this too.
    if found
        .host()
        .is_some_and(|it| it.state == HostState::Quarantined)
        && found
            .instance
            .as_ref()
            .is_some_and(|it| it.is_alive() && it.quarantine().is_none())
    {
        quarantine::tag(fleet, &slot).await?;
    }
    if keep_running {
        if let Err(error) = tell_deadline(fleet, &slot).await {
            tracing::warn!("{id} may still power off when its sandbox would have expired: {error}");
        }
        return Ok(());
    }
    let stopping = fleet
        .advance(&slot, |host| host.switched(Power::Off, None, fleet.now()))
        .await?;
    let is_off = |host: &Host, instance: Option<&Instance>| {
        host.lost_at.is_some()
            || instance.is_some_and(|it| it.state == InstanceState::Stopped || !it.is_alive())
    };
    drive(
        fleet,
        &stopping.ok_or_else(|| changed(id))?,
        &format!("{id} to stop"),
        is_off,
    )
    .await
    .map(drop)
}

/// Terminates the host, and deletes its sandbox if it has one.
pub async fn retire(fleet: &Fleet, found: &HostDetails, reason: &str) -> Result<()> {
    let id = &found.id;
    match (&found.slot, &found.stray) {
        (Some(slot), _) => fleet
            .retire(slot, reason)
            .await?
            .map(drop)
            .ok_or_else(|| changed(id)),
        (None, Some(stray)) if stray.kind != StrayKind::Elsewhere => {
            if let Some(Disposition::Assigned(assignment)) = &found.disposition
                && let Some(deletion) = fleet.deletion(&assignment.sandbox).await?
            {
                fleet.commit(&[deletion]).await?;
            }
            steps::reap(fleet, id, reason)
                .await?
                .then_some(())
                .ok_or_else(|| changed(id))
        }
        (None, _) if found.instance.as_ref().is_some_and(Instance::is_alive) => Err(Error::usage(
            format!(
                "{id} is not a host: the ledger does not hold it, and it is outside the hosts' subnets or still being launched"
            ),
            "see `onehost host list`",
        )),
        (None, _) => Ok(()),
    }
}
