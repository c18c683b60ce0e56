//! `host examine`: brings a quarantined host up without its container, copies what that changed, and stops it again.

use std::path::Path;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Host, HostCause, HostState, Power, Slot, Stored};
use onehost_core::pool::HostDetails;

use super::{deadline, drive};
use crate::cloud::PowerAction;
use crate::retry::Backoff;
use crate::{Error, Fleet, Result, sandbox};

/// Why the files of a quarantined host cannot be copied, or could be only at a price that `force` accepts.
pub fn obstacle(found: &HostDetails, force: bool) -> Option<String> {
    let instance = found.instance.as_ref().filter(|it| it.is_alive());
    let Some((host, instance)) = found
        .host()
        .filter(|it| it.state != HostState::Retiring)
        .zip(instance)
    else {
        return Some("it has been terminated, with its disk".into());
    };
    if host.state != HostState::Quarantined {
        let id = &instance.id;
        return Some(format!(
            "it is not quarantined now; run `onehost host quarantine {id}` first"
        ));
    }
    if instance.owner().is_none() || host.sandbox.is_none() {
        return Some(
            "it lacks an owner tag or a sandbox, without which no role may read its files".into(),
        );
    }
    let price = if host.cause.is_none() {
        "only its owner is in doubt, which `pool recover` may settle, and a host that has been examined never starts its container again"
    } else if !host.is_held && instance.state != InstanceState::Running {
        "it stopped before it was told not to start its container again, so starting it would run the sandbox's files"
    } else {
        return None;
    };
    (!force).then(|| format!("{price}; --force accepts that"))
}

/// Writes the container's changes to `tar`, and returns how many were left out. `runner` is the fleet with credentials
/// that may send work to a host.
pub async fn copy_changes(
    fleet: &Fleet,
    runner: &Fleet,
    found: &HostDetails,
    tar: &Path,
) -> Result<u64> {
    let (id, index) = (
        &found.id,
        found.slot.as_ref().map_or(0, |it| it.record.index),
    );
    let beginning = |host: &Host| {
        let cause = host.cause.or(Some(HostCause::Operator));
        host.examined(true, fleet.now())
            .map(|it| Host { cause, ..it })
    };
    let slot = update(fleet, index, id, beginning).await?;
    let copied = async {
        hold(fleet, &slot, id).await?;
        let held = update(fleet, index, id, |it| {
            Some(Host {
                is_held: true,
                ..it.clone()
            })
        })
        .await?;
        let owner = held
            .host()
            .and_then(|it| it.sandbox.as_ref())
            .ok_or_else(|| no_longer_quarantined(id))?;
        sandbox::copy_changes(runner, owner, tar).await
    };
    let copied = Box::pin(copied).await;
    if let Err(error) = Box::pin(finish(fleet, index, id)).await {
        tracing::warn!("{id} may be left running until a manager stops it: {error}");
    }
    copied
}

fn no_longer_quarantined(id: &InstanceId) -> Error {
    Error::failed(
        format!("{id} is no longer a quarantined host"),
        "see `onehost host show`",
    )
}

/// Writes the host's slot, whoever else has written it meanwhile.
async fn update(
    fleet: &Fleet,
    index: u32,
    id: &InstanceId,
    change: impl Fn(&Host) -> Option<Host>,
) -> Result<Stored<Slot>> {
    let mut backoff = Backoff::new(fleet.world(), crate::retry::CONTENTION_TIMEOUT);
    loop {
        let slot = fleet.slot(index).await?;
        let is_it = slot.instance() == Some(id)
            && slot
                .host()
                .is_some_and(|it| it.state == HostState::Quarantined);
        if is_it && let Some(written) = fleet.advance(&slot, &change).await? {
            return Ok(written);
        }
        if !is_it || !backoff.wait().await {
            return Err(no_longer_quarantined(id));
        }
    }
}

/// Starts the host if it is stopped, and returns once it has said that it is held.
async fn hold(fleet: &Fleet, slot: &Stored<Slot>, id: &InstanceId) -> Result<()> {
    let state = fleet.instance(id).await?.map(|it| it.state);
    if matches!(
        state,
        Some(InstanceState::Stopping | InstanceState::Stopped)
    ) {
        fleet.await_state(id, InstanceState::Stopped).await?;
        tracing::info!("starting {id}, to read its disk");
        fleet
            .switch(PowerAction::Start, std::slice::from_ref(id))
            .await?;
    }
    fleet.await_state(id, InstanceState::Running).await?;
    let limit = fleet.config().pool.admission().unsigned_abs();
    let mut backoff = Backoff::new(fleet.world(), limit).waiting_for(format!("{id} to answer"));
    loop {
        let host = slot.host().ok_or_else(|| no_longer_quarantined(id))?;
        match deadline::tend(fleet, id, host).await {
            Ok(it) if it.held => return Ok(()),
            Ok(_) => {
                return Err(Error::failed(
                    format!("{id} cannot keep its container from starting"),
                    "",
                ));
            }
            Err(error) if !backoff.wait().await => return Err(error),
            Err(_) => {}
        }
    }
}

async fn finish(fleet: &Fleet, index: u32, id: &InstanceId) -> Result<()> {
    let slot = update(fleet, index, id, |it| it.examined(false, fleet.now())).await?;
    let is_settled = |host: &Host, instance: Option<&Instance>| {
        host.power != Power::Off
            || instance.is_some_and(|it| it.state == InstanceState::Stopped || !it.is_alive())
    };
    drive(fleet, &slot, &format!("{id} to stop"), is_settled)
        .await
        .map(drop)
}
