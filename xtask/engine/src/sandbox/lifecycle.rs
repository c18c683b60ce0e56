//! Stopping, resuming, extending and deleting. Each writes what should be so, and then sees it done;
//! if it is cut short, a manager or a repeat finishes it.

use jiff::SignedDuration;
use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Host, HostState, Power, Slot, Stored};
use onehost_core::model::lifetime::Lifetime;
use onehost_core::sandbox::{State, View};

use super::{find, find_confirmed, lifetime_or_default, show, tell_deadline, wrong_state};
use crate::retry::{Backoff, CONTENTION_TIMEOUT};
use crate::{Error, Fleet, Result, pool};

/// Stops the sandbox's host. Its files stay, and its processes end.
pub async fn stop(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let slot = update_host(fleet, id, |host, _| match host.power {
        Power::Off => Some(host.clone()),
        _ => host.switched(Power::Off, None, fleet.now()),
    })
    .await?;
    let done = |host: &Host, instance: Option<&Instance>| {
        is_over(host, instance)
            || host.power != Power::Off
            || instance.is_some_and(|it| it.state == InstanceState::Stopped)
    };
    pool::drive(fleet, &slot, &format!("{id} to stop"), done).await?;
    await_state(fleet, id, State::Stopped).await
}

/// Starts the same host again, and returns once it has passed the audit. A sandbox that has expired
/// gets a new lifetime.
pub async fn resume(
    fleet: &Fleet,
    id: &SandboxId,
    lifetime: Option<SignedDuration>,
) -> Result<View> {
    let wanted = lifetime_or_default(fleet, lifetime)?;
    let slot = update_host(fleet, id, |host, state| {
        let mut host = match state {
            State::Running => host.clone(),
            _ => host.switched(Power::Starting, None, fleet.now())?,
        };
        if lifetime.is_some() || host.lifetime.is_some_and(|it| it.is_over(fleet.now())) {
            host.lifetime = Some(extended(fleet, &host, wanted));
        }
        Some(host)
    })
    .await?;
    let before = slot.host().and_then(|host| host.audited.clone());
    let done = |host: &Host, instance: Option<&Instance>| {
        is_over(host, instance) || !host.is_booting() || host.audited != before
    };
    match pool::drive(
        fleet,
        &slot,
        &format!("{id} to start and pass the audit"),
        done,
    )
    .await?
    {
        Some(Host {
            state: HostState::Assigned,
            power: Power::Off,
            reason: Some(reason),
            ..
        }) => Err(Error::failed(
            format!("{id} stays stopped, with its files: {reason}"),
            "try again later; a sandbox is never moved to another host",
        )),
        Some(Host {
            state: HostState::Assigned,
            power: Power::Starting,
            audited: Some(audited),
            ..
        }) if audited.doubt.is_some() => Err(Error::failed(
            format!(
                "the host of {id} has started, but has not passed the audit: {}",
                audited.doubt.unwrap_or_default()
            ),
            "it keeps its files and gets no work; try again, or stop it",
        )),
        _ => {
            await_state(fleet, id, State::Running).await?;
            with_deadline_told(fleet, id).await
        }
    }
}

/// Leaves the sandbox at least `lifetime` from now.
pub async fn extend(
    fleet: &Fleet,
    id: &SandboxId,
    lifetime: Option<SignedDuration>,
) -> Result<View> {
    let wanted = lifetime_or_default(fleet, lifetime)?;
    update_host(fleet, id, |host, state| {
        let has_expired = host.lifetime.is_some_and(|it| it.is_over(fleet.now()));
        // It powered itself off while no manager was there to record that. A longer lifetime does not start it.
        let host = match (state, host.power) {
            (State::Stopped, Power::On) if has_expired => {
                host.switched(Power::Off, Some("its sandbox expired"), fleet.now())?
            }
            _ => host.clone(),
        };
        Some(Host {
            lifetime: Some(extended(fleet, &host, wanted)),
            ..host
        })
    })
    .await?;
    with_deadline_told(fleet, id).await
}

/// The sandbox, once its host knows when to power off.
async fn with_deadline_told(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let (view, slot) = find_confirmed(fleet, id).await?;
    match tell_deadline(fleet, &view, slot.as_ref()).await {
        Ok(()) => Ok(view),
        Err(error) => Err(Error::failed(
            format!(
                "the lifetime of {id} is recorded, but its host does not know it, and may power off at another time: {error}"
            ),
            "try again; a manager, or the next command in the sandbox, also tells it",
        )),
    }
}

fn extended(fleet: &Fleet, host: &Host, length: SignedDuration) -> Lifetime {
    match host.lifetime {
        Some(lifetime) => lifetime.extended(fleet.now(), length),
        None => Lifetime::starting(fleet.now(), length, fleet.config().sandbox.on_expiry),
    }
}

fn is_over(host: &Host, instance: Option<&Instance>) -> bool {
    host.state != HostState::Assigned
        || host.lost_at.is_some()
        || instance.is_some_and(|it| !it.is_alive())
}

/// Rewrites the record of a live sandbox's host.
async fn update_host(
    fleet: &Fleet,
    id: &SandboxId,
    change: impl Fn(&Host, State) -> Option<Host>,
) -> Result<Stored<Slot>> {
    let mut backoff = Backoff::new(fleet.world(), CONTENTION_TIMEOUT);
    loop {
        let (view, slot) = find_confirmed(fleet, id).await?;
        let live = matches!(
            view.state,
            State::Running | State::Stopping | State::Stopped | State::Resuming
        );
        let changed = slot
            .filter(|_| live)
            .and_then(|slot| Some((change(slot.host()?, view.state)?, slot)));
        let Some((host, slot)) = changed else {
            return Err(wrong_state(&view));
        };
        if slot.host() == Some(&host) {
            return Ok(slot);
        }
        if let Some(written) = fleet.advance(&slot, |_| Some(host)).await? {
            return Ok(written);
        }
        if !backoff.wait().await {
            return Err(keeps_changing(&view.instance_id));
        }
    }
}

/// Returns the sandbox once it shows as `wanted`. That may take a moment, since one read of EC2 can be older than the
/// one before it.
async fn await_state(fleet: &Fleet, id: &SandboxId, wanted: State) -> Result<View> {
    let mut backoff = Backoff::new(fleet.world(), pool::POWER_LAG);
    loop {
        let view = show(fleet, id).await?;
        if view.state == wanted {
            return Ok(view);
        }
        let passing = matches!(
            view.state,
            State::Stopping | State::Stopped | State::Resuming
        );
        if !(passing && backoff.wait().await) {
            return Err(wrong_state(&view));
        }
    }
}

/// Terminates the sandbox's host. Doing it again finishes what was left, and is no error.
pub async fn delete(fleet: &Fleet, id: &SandboxId, wait: bool) -> Result<View> {
    let mut backoff = Backoff::new(fleet.world(), CONTENTION_TIMEOUT);
    loop {
        let (sandbox, slot) = find(fleet, id).await?;
        let instance_id = &sandbox.record.instance;
        let host = slot.as_ref().and_then(|slot| slot.host());
        let instance = super::instance_of(fleet, &sandbox.record, host).await?;
        let instance = instance.filter(|instance| instance.exists());
        let Some(slot) = &slot else {
            if instance.is_some_and(|instance| instance.is_alive())
                && sandbox.record.deleted_at.is_none()
            {
                return Err(in_doubt(
                    instance_id,
                    "the ledger does not hold it for this sandbox",
                ));
            }
            // A lost sandbox gives up its slot when it would have expired.
            if sandbox.record.deleted_at.is_none() {
                fleet.commit(fleet.deletion(id).await?.as_slice()).await?;
            }
            return show(fleet, id).await;
        };
        // Its disk is evidence, perhaps against the very owner who is asking.
        let is_tagged = instance.as_ref().and_then(Instance::quarantine).is_some();
        if host.is_some_and(|host| match host.state {
            HostState::Retiring => false,
            state => is_tagged || state == HostState::Quarantined,
        }) {
            return Err(Error::Conflict {
                cause: format!("{id} is quarantined, and its disk is being kept"),
                hint: match fleet.owner {
                    Some(_) => "ask the fleet's operator to delete it".into(),
                    None => format!(
                        "once its disk is no longer needed, run `onehost host retire {instance_id}`"
                    ),
                },
            });
        }
        let tag = instance.as_ref().and_then(|instance| instance.owner());
        if let Some(conflict) = slot.host().and_then(|host| host.owner_conflict(tag)) {
            pool::dispute(fleet, slot, &conflict).await?;
            return Err(in_doubt(instance_id, &conflict));
        }
        if let Some(retiring) = fleet.retire(slot, "its sandbox was deleted").await? {
            if wait && instance.is_some() {
                fleet
                    .await_state(instance_id, InstanceState::Terminated)
                    .await?;
            }
            let view = show(fleet, id).await?;
            if view.instance_state == Some(InstanceState::Terminated) {
                fleet.release(&retiring).await?;
            }
            return Ok(view);
        }
        if !backoff.wait().await {
            return Err(keeps_changing(instance_id));
        }
    }
}

fn in_doubt(instance: &InstanceId, why: &str) -> Error {
    Error::failed(
        format!("{instance} was not terminated, because it may hold another sandbox's data: {why}"),
        "find out whose it is, and end it with `onehost host retire`",
    )
}

fn keeps_changing(instance: &InstanceId) -> Error {
    Error::failed(
        format!("the ledger's record of {instance} keeps changing"),
        "try again",
    )
}
