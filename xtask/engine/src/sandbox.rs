//! Claiming a host, working in its sandbox, and giving it up.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::config::Pool;
use onehost_core::host::{DocumentKind, ExecOutput, ExecReply, ExecRequest};
use onehost_core::ids::{InstanceId, RequestId, SandboxId};
use onehost_core::instance::InstanceState;
use onehost_core::ledger::{Assignment, HostState, Request, Sandbox, Slot, Stored};
use onehost_core::sandbox::{self, State, View};

use crate::patience::Patience;
use crate::{Error, Fleet, Result, pool};

/// Claims a ready host, or launches one first unless `warm_only`. The same `request` always gives
/// the same sandbox.
pub async fn create(fleet: &Fleet, request: Option<RequestId>, warm_only: bool) -> Result<View> {
    let request = request.unwrap_or_else(|| RequestId::from_random(fleet.world().random()));
    let id = SandboxId::from_random(fleet.world().random());
    let limit = Duration::from_secs(u64::from(fleet.config().pool.admission_seconds) + 1200);
    let mut patience = Patience::new(fleet.world(), limit);
    let mut warm = true;
    loop {
        // This also finds a claim of our own whose reply was lost.
        if let Some(answered) = fleet.record::<Request>(Request::key_of(&request)).await? {
            return hand_over(fleet, &answered.record.sandbox).await;
        }
        match claimable(fleet).await? {
            Some(slot) => {
                let puts =
                    sandbox::claim(&slot, &id, &request, warm, fleet.now()).unwrap_or_default();
                if !puts.is_empty() && fleet.commit(&puts).await? {
                    return hand_over(fleet, &id).await;
                }
                quarantine_if_used(fleet, &slot).await?;
            }
            // The last host may have gone to another copy of this very request.
            None if fleet
                .record::<Request>(Request::key_of(&request))
                .await?
                .is_some() =>
            {
                continue;
            }
            None if warm_only => {
                return Err(Error::failed(
                    "no host is ready",
                    "run `onehost pool run`, or leave out --warm-only",
                ));
            }
            None => {
                tracing::info!("no host is ready, so this claim waits for one");
                warm = false;
                pool::fill_to(
                    fleet,
                    &Pool {
                        warm: 1,
                        ..fleet.config().pool.clone()
                    },
                )
                .await?;
            }
        }
        if !patience.wait().await {
            return Err(Error::failed(
                "other claims took every host that became ready",
                "raise pool.warm",
            ));
        }
    }
}

/// A host that the ledger has as ready and that EC2 has as running with no owner. It is chosen at
/// random, so that simultaneous claims seldom want the same one.
async fn claimable(fleet: &Fleet) -> Result<Option<Stored<Slot>>> {
    let mut ready = fleet.slots().await?;
    ready.retain(|slot| {
        slot.host()
            .is_some_and(|host| host.state == HostState::Ready)
    });
    while !ready.is_empty() {
        let slot = ready.swap_remove((fleet.world().random() % ready.len() as u128) as usize);
        let Some(id) = slot.instance() else { continue };
        let instance = fleet.instance(id).await?;
        if instance.is_some_and(|instance| {
            instance.state == InstanceState::Running && instance.owner().is_none()
        }) {
            return Ok(Some(slot));
        }
    }
    Ok(None)
}

/// After a failed claim. If another claim won, the slot has moved on and this writes nothing. If it
/// has not, the ledger calls a used host ready.
async fn quarantine_if_used(fleet: &Fleet, slot: &Stored<Slot>) -> Result<()> {
    if let Some(id) = slot.instance()
        && let Some(used) = fleet.record::<Assignment>(Assignment::key_of(id)).await?
    {
        let reason = format!(
            "the ledger had it as ready, but it was assigned to {}",
            used.record.sandbox
        );
        fleet
            .advance(slot, |host| host.quarantined(&reason, fleet.now()))
            .await?;
    }
    Ok(())
}

async fn hand_over(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let (sandbox, slot) = find(fleet, id).await?;
    match slot {
        Some(slot)
            if slot
                .host()
                .is_some_and(|host| host.state == HostState::Assigned) =>
        {
            let instance = fleet
                .confirm_owner(&slot, &sandbox.record.instance, id)
                .await?;
            Ok(sandbox::view(&sandbox.record, slot.host(), Some(&instance)))
        }
        _ => show(fleet, id).await,
    }
}

/// A sandbox, and its slot if that still holds its host.
async fn find(fleet: &Fleet, id: &SandboxId) -> Result<(Stored<Sandbox>, Option<Stored<Slot>>)> {
    let Some(sandbox) = fleet.record::<Sandbox>(Sandbox::key_of(id)).await? else {
        return Err(Error::usage(
            format!("fleet {} has no sandbox {id}", fleet.config().name),
            "see `onehost sandbox list`",
        ));
    };
    let slot = fleet
        .record::<Slot>(Slot::key_of(sandbox.record.slot))
        .await?;
    let slot = slot.filter(|slot| sandbox::host_of(&sandbox.record, Some(slot)).is_some());
    Ok((sandbox, slot))
}

pub async fn show(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let (sandbox, slot) = find(fleet, id).await?;
    let instance = fleet.instance(&sandbox.record.instance).await?;
    Ok(sandbox::view(
        &sandbox.record,
        slot.as_ref().and_then(Stored::host),
        instance.as_ref(),
    ))
}

/// The sandboxes that hold a slot, oldest first.
pub async fn list(fleet: &Fleet) -> Result<Vec<View>> {
    let (instances, slots) = fleet.census().await?;
    let keys = slots
        .iter()
        .filter_map(|slot| slot.host()?.sandbox.as_ref())
        .map(Sandbox::key_of)
        .collect();
    let mut views: Vec<View> = (fleet.records::<Sandbox>(keys).await?.iter())
        .map(
            |Stored {
                 record: sandbox, ..
             }| {
                let slot = slots.iter().find(|slot| slot.record.index == sandbox.slot);
                let instance = instances
                    .iter()
                    .find(|instance| instance.id == sandbox.instance);
                sandbox::view(sandbox, sandbox::host_of(sandbox, slot), instance)
            },
        )
        .filter(|view| view.state != State::Deleted)
        .collect();
    views.sort_by_key(|view| (view.created_at, view.id.clone()));
    Ok(views)
}

pub async fn exec(fleet: &Fleet, id: &SandboxId, request: &ExecRequest) -> Result<ExecOutput> {
    let encoded = request
        .parameter()
        .map_err(|error| Error::usage(error.to_string(), "see `onehost sandbox exec --help`"))?;
    let view = hand_over(fleet, id).await?;
    if view.state != State::Running {
        return Err(Error::failed(
            format!("{id} is {}", view.state),
            format!("see `onehost sandbox show {id}`"),
        ));
    }
    let document = fleet.document(DocumentKind::Exec).await?;
    let parameters = BTreeMap::from([("sandbox", id.to_string()), ("request", encoded)]);
    match fleet.run(&document, &view.instance_id, parameters).await? {
        ExecReply::Ran(output) => Ok(output),
        ExecReply::Refused { reason } => Err(Error::failed(
            format!("{} refused the command: {reason}", view.instance_id),
            "run `onehost audit`",
        )),
    }
}

/// Terminates the sandbox's host. Doing it again finishes what was left, and is no error.
pub async fn delete(fleet: &Fleet, id: &SandboxId, wait: bool) -> Result<View> {
    let mut patience = Patience::new(fleet.world(), Duration::from_secs(60));
    loop {
        let (sandbox, slot) = find(fleet, id).await?;
        let instance_id = &sandbox.record.instance;
        let instance = fleet
            .instance(instance_id)
            .await?
            .filter(|instance| instance.exists());
        let Some(slot) = slot else {
            return match instance {
                None => show(fleet, id).await,
                Some(_) => Err(in_doubt(
                    instance_id,
                    "the ledger does not hold it for this sandbox",
                )),
            };
        };
        let tag = instance.as_ref().and_then(|instance| instance.owner());
        if let Some(conflict) = slot.host().and_then(|host| host.owner_conflict(tag)) {
            fleet
                .advance(&slot, |host| host.quarantined(&conflict, fleet.now()))
                .await?;
            return Err(in_doubt(instance_id, &conflict));
        }
        if let Some(retiring) = fleet.retire(&slot, "its sandbox was deleted").await? {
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
        if !patience.wait().await {
            return Err(Error::failed(
                format!("the ledger's record of {instance_id} keeps changing"),
                "try again",
            ));
        }
    }
}

fn in_doubt(instance: &InstanceId, why: &str) -> Error {
    Error::failed(
        format!("{instance} was not terminated, because it may hold another sandbox's data: {why}"),
        "find out whose it is, terminate it yourself, then delete the sandbox again",
    )
}
