//! Brings EC2 into line with what slots say: starts, stops and terminations, in batches.

use jiff::SignedDuration;
use onehost_core::model::fault::Class;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{Host, HostState, Power, Slot, Stored};

use super::deadline::tend;
use super::{Event, idle};
use crate::cloud::{PowerAction, Reply};
use crate::{Fleet, Result};

/// EC2 takes more, but one instance that it refuses fails the whole batch, which is then repeated one by one.
pub(super) const MAX_BATCH: usize = 50;
/// How long a sandbox's stop is put off for a host that does not confirm its writes. That is several tries, and a
/// sandbox cannot stay up for longer by keeping its host busy.
const FLUSH_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);

/// Has a host write out its caches, and then stops it. EC2 cuts the power of a host that is slow to shut down, and what
/// was not on its disk is lost.
pub(super) async fn flush_and_stop(fleet: &Fleet, slot: &Stored<Slot>) -> Result<bool> {
    let Some((host, id)) = slot.host().zip(slot.instance()) else {
        return Ok(false);
    };
    let tended = tend(fleet, id, host).await;
    if tended
        .as_ref()
        .is_ok_and(|it| idle::has_woken(fleet, host, it))
    {
        // Only an audit puts a host back in service. Its processes go on meanwhile.
        let back = fleet.advance(slot, |host| {
            host.switched(Power::Starting, None, fleet.now())
        });
        return back.await.map(|_| true);
    }
    if tended.as_ref().is_ok_and(|it| it.held && !host.is_held) {
        let held = |it: &Host| {
            Some(Host {
                is_held: true,
                ..it.clone()
            })
        };
        return match fleet.advance(slot, held).await? {
            Some(slot) => one(fleet, PowerAction::Stop, &slot).await,
            None => Ok(false),
        };
    }
    if let Err(error) = tended {
        if host.state == HostState::Assigned && host.switched_for(fleet.now()) < FLUSH_TIMEOUT {
            tracing::warn!(
                "{id} is not stopped yet, because its writes may not be on its disk: {error}"
            );
            return Ok(false);
        }
        tracing::warn!(
            "{id} is being stopped, although its writes may not be on its disk: {error}"
        );
    }
    one(fleet, PowerAction::Stop, slot).await
}

pub(super) async fn one(fleet: &Fleet, switch: PowerAction, slot: &Stored<Slot>) -> Result<bool> {
    all(fleet, switch, std::slice::from_ref(slot))
        .await
        .pop()
        .unwrap_or(Ok(false))
}

/// Starts, stops or terminates the hosts of `slots` in one request. Returns a result for each, in their order.
pub(super) async fn all(
    fleet: &Fleet,
    switch: PowerAction,
    slots: &[Stored<Slot>],
) -> Vec<Result<bool>> {
    let ids = match still_wanted(fleet, switch, slots).await {
        Ok(ids) => ids,
        Err(error) => return vec![Err(error); slots.len()],
    };
    let together = if ids.is_empty() {
        Ok(())
    } else {
        fleet.switch(switch, &ids).await
    };
    let one_spoils_all = together.as_ref().is_err_and(|fault| {
        ids.len() > 1 && !matches!(fault.class, Class::Throttled | Class::Ambiguous)
    });
    let mut results = Vec::new();
    for slot in slots {
        results.push(match slot.instance().filter(|id| ids.contains(id)) {
            None => Ok(false),
            Some(id) if one_spoils_all => {
                conclude(
                    fleet,
                    switch,
                    slot,
                    fleet.switch(switch, std::slice::from_ref(id)).await,
                )
                .await
            }
            Some(_) => conclude(fleet, switch, slot, together.clone()).await,
        });
    }
    results
}

/// The instances whose slots have not changed. EC2's calls take no condition, so the slots are read again just before;
/// a call that is late even so is undone by a later pass. A retiring host needs no second read, since that state is
/// final.
async fn still_wanted(
    fleet: &Fleet,
    switch: PowerAction,
    slots: &[Stored<Slot>],
) -> Result<Vec<InstanceId>> {
    let current = match switch {
        PowerAction::Terminate => slots.to_vec(),
        _ => {
            fleet
                .records::<Slot>(
                    slots
                        .iter()
                        .map(|slot| Slot::key_of(slot.record.index))
                        .collect(),
                )
                .await?
        }
    };
    let unchanged = slots.iter().filter(|slot| current.contains(slot));
    Ok(unchanged
        .filter_map(|slot| slot.instance().cloned())
        .collect())
}

async fn conclude(
    fleet: &Fleet,
    switch: PowerAction,
    slot: &Stored<Slot>,
    reply: Reply<()>,
) -> Result<bool> {
    let Err(fault) = reply else {
        match switch {
            PowerAction::Start => fleet.emit(Event::Started, slot, "is starting"),
            PowerAction::Stop => fleet.emit(Event::Stopped, slot, "is stopping"),
            PowerAction::Terminate => {}
        }
        return Ok(true);
    };
    match (switch, fault.class) {
        (PowerAction::Terminate, Class::NotFound) => fleet.release_unknown(slot).await,
        (_, Class::NotFound | Class::Busy) => Ok(false),
        (PowerAction::Start, Class::NoCapacity | Class::Refused) => {
            stay_stopped(fleet, slot, &fault.to_string()).await
        }
        _ => Err(fault.into()),
    }
}

pub(super) async fn stay_stopped(fleet: &Fleet, slot: &Stored<Slot>, why: &str) -> Result<bool> {
    let why = format!("could not be started: {why}");
    let note = format!("it {why}");
    let stopped = fleet
        .advance(slot, |host| {
            host.switched(Power::Off, Some(&note), fleet.now())
        })
        .await?;
    Ok(stopped
        .inspect(|slot| fleet.emit(Event::NoCapacity, slot, &why))
        .is_some())
}
