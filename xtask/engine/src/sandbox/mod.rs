//! Claiming a host, working in its sandbox, and giving it up.

mod audit;
mod changes;
mod channel;
mod claim;
pub mod commands;
pub mod files;
mod follower;
mod lifecycle;
mod network;
pub mod preview;
mod quota;
mod receipt;
mod sealed;
mod staged_body;
mod target;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;

use onehost_core::model::ids::SandboxId;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{Host, HostState, Item, Key, Sandbox, Slot, Stored};
use onehost_core::model::lifetime::Lifetime;
use onehost_core::sandbox::{self, State, View};

pub use self::audit::{HostAudit, audit};
pub(crate) use self::changes::copy_changes;
pub(crate) use self::channel::{Payload, Sink, local};
pub use self::claim::ClaimRequest;
pub(crate) use self::claim::claim;
pub use self::follower::Follower;
pub use self::lifecycle::{delete, extend, resume, stop};
pub use self::network::network;
pub(crate) use self::quota::count_against;
pub use self::receipt::receipt;
pub use self::staged_body::MemoryBudget;
use crate::pool::{self, Pick, ReadyHostCache};
use crate::{Error, Fleet, Result};

/// Claims a ready host, or brings one up first, with no manager's help. If `interrupt` completes
/// while it waits for a host, no sandbox is made.
pub async fn create(
    fleet: &Fleet,
    request: &ClaimRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<View> {
    let pick = Pick::Any(fleet.world().random() as usize);
    let view = claim(fleet, &ReadyHostCache::default(), pick, request, interrupt).await?;
    let (view, slot) = find_confirmed(fleet, &view.id).await?;
    if let Err(error) = tell_deadline(fleet, &view, slot.as_ref()).await {
        tracing::warn!("its host learns its deadline only with the first command: {error}");
    }
    Ok(view)
}

/// Tells a running sandbox's host when to power off.
async fn tell_deadline(fleet: &Fleet, view: &View, slot: Option<&Stored<Slot>>) -> Result<()> {
    match slot.filter(|_| view.state == State::Running) {
        Some(slot) => pool::tell_deadline(fleet, slot).await,
        None => Ok(()),
    }
}

fn lifetime_or_default(fleet: &Fleet, asked: Option<SignedDuration>) -> Result<SignedDuration> {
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
async fn find_confirmed(fleet: &Fleet, id: &SandboxId) -> Result<(View, Option<Stored<Slot>>)> {
    let (sandbox, slot) = find(fleet, id).await?;
    let (view, slot, _) = confirm(fleet, sandbox, slot).await?;
    Ok((view, slot))
}

async fn confirm(
    fleet: &Fleet,
    sandbox: Stored<Sandbox>,
    slot: Option<Stored<Slot>>,
) -> Result<(View, Option<Stored<Slot>>, Option<Instance>)> {
    let id = &sandbox.record.id;
    let (view, instance) = view(fleet, &sandbox.record, slot.as_ref()).await?;
    let tag = instance.as_ref().and_then(Instance::owner);
    let unconfirmed =
        !matches!(view.state, State::Lost | State::Quarantined) && tag != Some(id.as_str());
    match slot {
        Some(slot)
            if unconfirmed
                && slot
                    .host()
                    .is_some_and(|host| host.state == HostState::Assigned) =>
        {
            let instance = fleet.confirm_owner(&slot, &view.instance_id, id).await?;
            Ok((
                sandbox::view_of(&sandbox.record, slot.host(), Some(&instance), fleet.now()),
                Some(slot),
                Some(instance),
            ))
        }
        slot => Ok((view, slot, instance)),
    }
}

/// The sandbox's instance. It is looked for repeatedly, so that one listing that misses it neither makes the sandbox
/// lost nor hides its owner tag.
async fn instance_of(
    fleet: &Fleet,
    sandbox: &Sandbox,
    host: Option<&Host>,
) -> Result<Option<Instance>> {
    let expected =
        host.is_some_and(|host| host.lost_at.is_none() && host.state != HostState::Retiring);
    let is_new = host.is_some_and(|host| !host.launch.has_settled(fleet.now()));
    // EC2 may take minutes to list a new instance. An older one is missed only by a stale listing.
    let at_least = Duration::from_secs(if is_new { 120 } else { 10 });
    Ok(match expected {
        true => fleet.look_for(&sandbox.instance, at_least).await?,
        false => fleet.instance(&sandbox.instance).await?,
    })
}

/// The sandbox as it is shown, and its instance.
async fn view(
    fleet: &Fleet,
    sandbox: &Sandbox,
    slot: Option<&Stored<Slot>>,
) -> Result<(View, Option<Instance>)> {
    let host = slot.and_then(Stored::host);
    let instance = instance_of(fleet, sandbox, host).await?;
    Ok((
        sandbox::view_of(sandbox, host, instance.as_ref(), fleet.now()),
        instance,
    ))
}

/// The host of a sandbox that may be given work: it is running, and has not failed its audit.
fn host_for_work<'a>(view: &View, slot: Option<&'a Stored<Slot>>) -> Result<&'a Host> {
    let host = slot.and_then(Stored::host);
    let host = (host.filter(|_| view.state == State::Running)).ok_or_else(|| wrong_state(view))?;
    match host.suspension() {
        None => Ok(host),
        Some(why) => Err(Error::Conflict {
            cause: format!(
                "{} gets no work until its host passes the audit: {why}",
                view.id
            ),
            hint: "it keeps its files, and a manager audits it again within minutes".into(),
        }),
    }
}

fn wrong_state(view: &View) -> Error {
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
    let (sandbox, slot, _) = find_with(fleet, id, None).await?;
    Ok((sandbox, slot))
}

/// Like [`find`], and also reads the item `extra`, in the same request as the sandbox's.
async fn find_with(
    fleet: &Fleet,
    id: &SandboxId,
    extra: Option<Key>,
) -> Result<(Stored<Sandbox>, Option<Stored<Slot>>, Option<Item>)> {
    let keys = [Some(Sandbox::key_of(id)), extra];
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

/// Fails if there is no such sandbox for this caller.
pub async fn require(fleet: &Fleet, id: &SandboxId) -> Result<()> {
    find(fleet, id).await.map(drop)
}

/// A sandbox and its state, whether or not it is deleted.
pub async fn show(fleet: &Fleet, id: &SandboxId) -> Result<View> {
    let (sandbox, slot) = find(fleet, id).await?;
    Ok(view(fleet, &sandbox.record, slot.as_ref()).await?.0)
}

/// The sandboxes that hold a slot, oldest first.
pub async fn list(fleet: &Fleet) -> Result<Vec<View>> {
    let (instances, slots) = fleet.instances_and_slots().await?;
    let keys = slots
        .iter()
        .filter_map(|slot| slot.host()?.sandbox.as_ref())
        .map(Sandbox::key_of)
        .collect();
    let instances: BTreeMap<_, _> = instances.iter().map(|it| (&it.id, it)).collect();
    let mut views: Vec<View> = (fleet.records::<Sandbox>(keys).await?.iter())
        .filter(|sandbox| fleet.sees(&sandbox.record))
        .map(
            |Stored {
                 record: sandbox, ..
             }| {
                let slot = slots.iter().find(|slot| slot.record.index == sandbox.slot);
                let instance = instances.get(&sandbox.instance).copied();
                sandbox::view_of(
                    sandbox,
                    sandbox::host_of(sandbox, slot),
                    instance,
                    fleet.now(),
                )
            },
        )
        .filter(|view| view.state != State::Deleted)
        .collect();
    views.sort_by_key(|view| (view.created_at, view.id.clone()));
    Ok(views)
}
