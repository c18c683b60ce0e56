//! Where a claim's host comes from.

use super::balance::{differs, is_suspect, why_outdated};
use super::host::is_too_old;
use super::{Decision, Observation, Step, Waiting, images};
use crate::model::config::Pool;
use crate::model::ids::{ImageId, RequestId};
use crate::model::instance::InstanceState;
use crate::model::ledger::{HostState, Power, Slot, Stored};

/// How many empty slots a claim chooses among: enough that simultaneous claims seldom collide, and
/// few enough that the slots, which every pass reads, stay densely numbered.
const MAX_SLOT_CHOICES: u32 = 64;

/// What a claim does when no host is on offer.
#[derive(Clone, Debug, PartialEq)]
pub enum ClaimPlan {
    /// See this host up. An earlier try of the same request reserved it.
    Await(Stored<Slot>),
    /// Write this slot, which reserves its host, and see it up.
    Reserve(Stored<Slot>),
    Launch(Stored<Slot>, ImageId),
    /// There will be a host or a slot soon.
    Wait,
    Refuse(Waiting),
}

/// Decides how `request` gets a host when none is on offer. `random` spreads simultaneous claims
/// over the choices.
pub fn plan_claim(
    pool: &Pool,
    observed: &Observation,
    decision: &Decision,
    request: &RequestId,
    random: usize,
) -> ClaimPlan {
    let (control, now) = (&decision.control, observed.now);
    let mut blank = observed.hosts();
    blank.retain(|it| {
        it.host.state.is_blank()
            && it.host.suspension().is_none()
            && !is_suspect(it.host, control)
            && !is_too_old(pool, it.host, now)
            && !observed.withdrawn.contains(&it.host.launch.image)
    });
    if let Some(own) = blank
        .iter()
        .find(|it| it.host.reserved_for(now) == Some(request) && !differs(it.host, observed))
    {
        return ClaimPlan::Await(own.slot.clone());
    }
    if let Some(pause) = &control.pause {
        return ClaimPlan::Refuse(Waiting::Paused(pause.clone()));
    }

    blank.retain(|it| {
        it.host.reserved_for(now).is_none()
            && it
                .instance
                .is_none_or(|instance| instance.is_alive() && instance.owner().is_none())
    });
    let mut usable: Vec<_> = (blank.iter())
        .filter(|it| why_outdated(pool, it.host, control, observed).is_none() || decision.room == 0)
        .filter(|it| !differs(it.host, observed))
        .filter_map(
            |it| match (it.host.state, it.host.power, it.instance?.state) {
                (HostState::Admitting, ..) | (_, Power::Starting, _) => {
                    Some((it.slot, it.host.clone()))
                }
                (_, Power::Off, InstanceState::Stopped) if it.host.reason.is_none() => {
                    Some((it.slot, it.host.switched(Power::Starting, None, now)?))
                }
                _ => None,
            },
        )
        .collect();
    if !usable.is_empty() {
        let (slot, host) = usable.swap_remove(random % usable.len());
        return ClaimPlan::Reserve(slot.holding(Some(host.reserved(
            request,
            pool.admission(),
            now,
        ))));
    }

    if decision.room == 0 {
        let makes_room = |(slot, step): &(Stored<Slot>, Step)| match step {
            Step::Retire(_) => slot.host().is_some_and(|host| host.state.is_blank()),
            step => *step == Step::Release,
        };
        let soon = blank.iter().any(|it| it.host.reason.is_none())
            || decision.count(HostState::Retiring) > 0
            || decision.steps.iter().any(makes_room);
        return if soon {
            ClaimPlan::Wait
        } else {
            ClaimPlan::Refuse(decision.full(pool))
        };
    }
    // With no manager to run a canary, the claim's own host is one, until the image has failed once.
    let Some(promoted) = &observed.promoted else {
        return ClaimPlan::Refuse(Waiting::NoImage);
    };
    let proven = control
        .proven
        .as_ref()
        .map(|source| &source.image)
        .filter(|image| !control.image_failures.contains_key(image));
    let image = proven
        .filter(|_| control.image_failures.contains_key(promoted))
        .unwrap_or(promoted);
    if let Some(breaker) = images::breaker(control, image, now) {
        return ClaimPlan::Refuse(breaker);
    }
    let canary_is_out = Some(image) != proven
        && observed
            .slots
            .iter()
            .filter_map(Stored::host)
            .any(|host| host.launch.image == *image);
    let image = proven.filter(|_| canary_is_out).unwrap_or(image);
    // Only among as many as there is room for, so that any number of claims keep to the cap.
    let slot = observed
        .vacancies()
        .nth(random % decision.room.min(MAX_SLOT_CHOICES) as usize);
    slot.map_or(ClaimPlan::Wait, |slot| {
        ClaimPlan::Launch(slot, image.clone())
    })
}
