//! What an operator does to the pool and to single hosts.

use onehost_core::audit::records::QuarantineRecord;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{
    Cause, Control, Disposition, Host, HostState, Pause, Power, Slot, Stored,
};
use onehost_core::pool::{Stray, StrayKind};

use super::host_audit::Probe;
use super::{PoolStatus, drive, host_audit, steps};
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

/// All that is known of one instance. An action on it fails if its slot has changed since.
pub struct HostDetails {
    pub id: InstanceId,
    pub slot: Option<Stored<Slot>>,
    pub instance: Option<Instance>,
    pub stray: Option<Stray>,
    /// `builder` or `manager`, if it is no host.
    pub service: Option<String>,
    pub fate: Option<Disposition>,
    pub quarantine_record: Option<QuarantineRecord>,
}

impl HostDetails {
    /// The ledger's record of it, if a slot holds it.
    pub fn host(&self) -> Option<&Host> {
        self.slot.as_ref()?.host()
    }

    /// The sandbox whose data it may hold, by its tag or by any record.
    pub fn owner(&self) -> Option<String> {
        let tag = self
            .instance
            .as_ref()
            .and_then(Instance::owner)
            .map(str::to_owned);
        let assigned = self
            .fate
            .clone()
            .and_then(Disposition::assignment)
            .map(|it| it.sandbox);
        let recorded = self.host().and_then(|host| host.sandbox.clone());
        tag.or_else(|| recorded.or(assigned).map(|id| id.to_string()))
    }

    fn changed(&self) -> Error {
        Error::failed(
            format!("{} changed state just now, so nothing was done", self.id),
            "look at it again, with `onehost host show`",
        )
    }
}

/// Gathers what is known of an instance. It fails if neither EC2 nor the ledger knows it.
pub async fn find(fleet: &Fleet, status: &PoolStatus, id: &InstanceId) -> Result<HostDetails> {
    let scene = &status.scene;
    let instance = scene.instances.iter().find(|instance| instance.id == *id);
    let slot = scene.slots.iter().find(|slot| slot.instance() == Some(id));
    let found = HostDetails {
        id: id.clone(),
        slot: slot.cloned(),
        instance: instance.cloned(),
        stray: status
            .decision
            .strays
            .iter()
            .find(|stray| stray.id == *id)
            .cloned(),
        service: instance
            .filter(|_| slot.is_none())
            .and_then(|it| it.service(&scene.host_subnets))
            .map(str::to_owned),
        fate: fleet.fate(id).await?,
        quarantine_record: fleet
            .record::<QuarantineRecord>(QuarantineRecord::key_of(id))
            .await?
            .map(|stored| stored.record),
    };
    if found.slot.is_none()
        && found.instance.is_none()
        && found.fate.is_none()
        && found.quarantine_record.is_none()
    {
        return Err(Error::usage(
            format!("fleet {} has no host {id}", fleet.config().name),
            "see `onehost host list`",
        ));
    }
    Ok(found)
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
        let examine = |probe| host_audit::examine(fleet, host, id, found.instance.clone(), probe);
        let quarantined = host_audit::quarantine(
            fleet,
            &slot,
            reason,
            Some(Cause::Operator),
            examine(Probe::Skip).await?,
        )
        .await?;
        slot = quarantined.ok_or_else(|| found.changed())?;
        if found
            .instance
            .as_ref()
            .is_some_and(|instance| instance.state == InstanceState::Running)
        {
            match examine(Probe::Run).await {
                Ok(evidence) => drop(
                    fleet
                        .commit(
                            host_audit::keep_evidence(fleet, reason, evidence)
                                .await?
                                .as_slice(),
                        )
                        .await?,
                ),
                Err(error) => tracing::warn!("the evidence lacks the inside of {id}: {error}"),
            }
        }
    }
    if keep_running {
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
        &stopping.ok_or_else(|| found.changed())?,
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
            .ok_or_else(|| found.changed()),
        (None, Some(stray)) if stray.kind != StrayKind::Elsewhere => {
            if let Some(Disposition::Assigned(assignment)) = &found.fate
                && let Some(deletion) = fleet.deletion(&assignment.sandbox).await?
            {
                fleet.commit(&[deletion]).await?;
            }
            steps::reap(fleet, id, reason)
                .await?
                .then_some(())
                .ok_or_else(|| found.changed())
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
