//! Claiming a host, working in its sandbox, and giving it up.

mod channel;
mod claim;
pub mod commands;
pub mod files;
mod lifecycle;
mod parcel;
pub mod preview;
mod quota;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;

use onehost_core::model::ids::SandboxId;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{
    Channel, Host, HostState, Item, Lifetime, Sandbox, Slot, Stored,
};
use onehost_core::sandbox::{self, State, View};

pub use self::claim::ClaimRequest;
pub(crate) use self::claim::claim;
pub use self::lifecycle::{delete, extend, resume, stop};
pub use self::parcel::MemoryBudget;
use crate::pool::{Pick, ReadyHostCache};
use crate::{Error, Fleet, Result};

/// Claims a ready host, or brings one up first, with no manager's help. If `interrupt` completes
/// while it waits for a host, no sandbox is made.
pub async fn create(
    fleet: &Fleet,
    order: &ClaimRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<View> {
    let pick = Pick::Any(fleet.world().random() as usize);
    let view = claim(fleet, &ReadyHostCache::default(), pick, order, interrupt).await?;
    Ok(hand_over(fleet, &view.id).await?.0)
}

fn length(fleet: &Fleet, asked: Option<SignedDuration>) -> Result<SignedDuration> {
    match asked {
        None => Ok(fleet.config().sandbox.lifetime()),
        Some(length) if length.as_secs() >= 1 && length <= Lifetime::LONGEST => Ok(length),
        Some(length) => Err(Error::usage(
            format!("a lifetime of {length:#} is out of range"),
            "give from a second to 366 days",
        )),
    }
}

/// The sandbox and its slot, after its host's owner tag has been read back if it is in service.
async fn hand_over(fleet: &Fleet, id: &SandboxId) -> Result<(View, Option<Stored<Slot>>)> {
    let (sandbox, slot) = find(fleet, id).await?;
    confirm(fleet, sandbox, slot).await
}

async fn confirm(
    fleet: &Fleet,
    sandbox: Stored<Sandbox>,
    slot: Option<Stored<Slot>>,
) -> Result<(View, Option<Stored<Slot>>)> {
    let id = &sandbox.record.id;
    let (view, tag) = view(fleet, &sandbox.record, slot.as_ref()).await?;
    let unconfirmed = view.state != State::Lost && tag.as_deref() != Some(id.as_str());
    match slot {
        Some(slot)
            if unconfirmed
                && slot
                    .host()
                    .is_some_and(|host| host.state == HostState::Assigned) =>
        {
            let instance = fleet.confirm_owner(&slot, &view.instance_id, id).await?;
            Ok((
                sandbox::view(&sandbox.record, slot.host(), Some(instance.state)),
                Some(slot),
            ))
        }
        slot => Ok((view, slot)),
    }
}

/// One listing that misses a host neither makes its sandbox lost nor hides its owner tag.
async fn instance_of(
    fleet: &Fleet,
    sandbox: &Sandbox,
    host: Option<&Host>,
) -> Result<Option<Instance>> {
    let expected =
        host.is_some_and(|host| host.lost_at.is_none() && host.state != HostState::Retiring);
    let is_new = host.is_some_and(|host| !host.launch.has_settled(fleet.now()));
    let long = Duration::from_secs(if is_new { 120 } else { 10 });
    Ok(match expected {
        true => fleet.look_for(&sandbox.instance, long).await?,
        false => fleet.instance(&sandbox.instance).await?,
    })
}

/// Also returns the owner tag.
async fn view(
    fleet: &Fleet,
    sandbox: &Sandbox,
    slot: Option<&Stored<Slot>>,
) -> Result<(View, Option<String>)> {
    let host = slot.and_then(Stored::host);
    let instance = instance_of(fleet, sandbox, host).await?;
    let tag = instance
        .as_ref()
        .and_then(|it| it.owner())
        .map(str::to_owned);
    Ok((
        sandbox::view(sandbox, host, instance.map(|it| it.state)),
        tag,
    ))
}

fn refusal(view: &View) -> Error {
    let id = &view.id;
    let why = view
        .reason
        .as_ref()
        .map(|reason| format!(": {reason}"))
        .unwrap_or_default();
    let hint = match view.state {
        State::Stopped | State::Stopping | State::Resuming => {
            format!("run `onehost sandbox resume {id}`")
        }
        _ => format!("see `onehost sandbox show {id}`"),
    };
    Error::Conflict {
        cause: format!("{id} is {}{why}", view.state),
        hint,
    }
}

/// A sandbox, and its slot if that still holds its host.
async fn find(fleet: &Fleet, id: &SandboxId) -> Result<(Stored<Sandbox>, Option<Stored<Slot>>)> {
    let (sandbox, slot, _) = find_with(fleet, id, false).await?;
    Ok((sandbox, slot))
}

/// With `channel`, also reads that item, in the same request as the sandbox's.
async fn find_with(
    fleet: &Fleet,
    id: &SandboxId,
    channel: bool,
) -> Result<(Stored<Sandbox>, Option<Stored<Slot>>, Option<Item>)> {
    let keys = [
        Some(Sandbox::key_of(id)),
        channel.then(|| Channel::key_of(id)),
    ];
    let mut items = fleet.items(keys.into_iter().flatten().collect()).await?;
    let sandbox = items
        .extract_if(.., |item| item.key == Sandbox::key_of(id))
        .next();
    let sandbox = sandbox.as_ref().map(Stored::<Sandbox>::read).transpose()?;
    let Some(sandbox) = sandbox.filter(|sandbox| fleet.sees(&sandbox.record)) else {
        return Err(Error::Missing {
            cause: format!("fleet {} has no sandbox {id}", fleet.config().name),
            hint: "see `onehost sandbox list`".into(),
        });
    };
    let slot = fleet
        .record::<Slot>(Slot::key_of(sandbox.record.slot))
        .await?;
    let slot = slot.filter(|slot| sandbox::host_of(&sandbox.record, Some(slot)).is_some());
    Ok((sandbox, slot, items.pop()))
}

/// Fails, as everything else here would, if there is no such sandbox for this caller.
pub async fn require(fleet: &Fleet, id: &SandboxId) -> Result<()> {
    find(fleet, id).await.map(drop)
}

pub async fn show(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let (sandbox, slot) = find(fleet, id).await?;
    Ok(view(fleet, &sandbox.record, slot.as_ref()).await?.0)
}

/// The sandboxes that hold a slot, oldest first.
pub async fn list(fleet: &Fleet) -> Result<Vec<View>> {
    let (instances, slots) = fleet.census().await?;
    let keys = slots
        .iter()
        .filter_map(|slot| slot.host()?.sandbox.as_ref())
        .map(Sandbox::key_of)
        .collect();
    let states: BTreeMap<_, _> = instances.iter().map(|it| (&it.id, it.state)).collect();
    let mut views: Vec<View> = (fleet.records::<Sandbox>(keys).await?.iter())
        .filter(|sandbox| fleet.sees(&sandbox.record))
        .map(
            |Stored {
                 record: sandbox, ..
             }| {
                let slot = slots.iter().find(|slot| slot.record.index == sandbox.slot);
                let instance = states.get(&sandbox.instance).copied();
                sandbox::view(sandbox, sandbox::host_of(sandbox, slot), instance)
            },
        )
        .filter(|view| view.state != State::Deleted)
        .collect();
    views.sort_by_key(|view| (view.created_at, view.id.clone()));
    Ok(views)
}
