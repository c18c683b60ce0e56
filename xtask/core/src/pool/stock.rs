//! Keeps the blank hosts at their numbers, and replaces those that are out of date.
//!
//! A replacement is admitted before the host that it replaces is retired.

use serde::Serialize;

use super::host::is_too_old;
use super::{Decision, Observation, Offer, Step, Waiting, images};
use crate::model::config::Pool;
use crate::model::ids::ImageId;
use crate::model::instance::InstanceState;
use crate::model::ledger::{Control, Host, HostState, ObservedHost, Power};

/// One in this many of the pool's hosts is replaced at a time.
const SURGE: u32 = 5;

/// The blank hosts that are kept for no claim in particular.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BlankCounts {
    /// Those that can be claimed now.
    pub warm: u32,
    /// Those that have stopped.
    pub standby: u32,
    /// Those that are launching, booting or starting.
    pub coming: u32,
    /// Those of `warm` and `standby` that are to be replaced.
    pub outdated: u32,
}

#[derive(Clone, Copy)]
struct Ready<'a> {
    paired: ObservedHost<'a>,
    outdated: Option<&'static str>,
}

impl Ready<'_> {
    fn is(&self, state: InstanceState) -> bool {
        self.paired
            .instance
            .is_some_and(|instance| instance.state == state)
    }
}

#[derive(Default)]
struct Shelves<'a> {
    running: Vec<Ready<'a>>,
    stopped: Vec<Ready<'a>>,
    waking: u32,
    launched: u32,
    /// Those of an image on trial, which the pool does not rely on if it has another.
    canaries: u32,
}

pub(super) fn why_outdated(
    pool: &Pool,
    host: &Host,
    control: &Control,
    scene: &Observation,
) -> Option<&'static str> {
    if control
        .proven
        .as_ref()
        .is_some_and(|proven| proven.image != host.launch.image)
    {
        Some("another image has been rolled out")
    } else if host.launch.previews != scene.previews {
        Some("previews.ports has changed")
    } else if scene.now.duration_since(host.launch.at) >= pool.max_age() * 4 / 5 {
        Some("it is nearing pool.max_age_hours")
    } else if host
        .audited
        .as_ref()
        .is_some_and(|audited| audited.doubt.is_some())
    {
        Some("it could not be audited")
    } else {
        host.reason.as_ref().map(|_| "it could not be started")
    }
}

/// A ledger that has lost assignments cannot vouch for any host that it had before.
pub(super) fn is_suspect(host: &Host, control: &Control) -> bool {
    control
        .data_loss
        .as_ref()
        .is_some_and(|data_loss| host.after_data_loss != Some(data_loss.found_at))
}

pub(super) fn balance(
    decision: &mut Decision,
    pool: &Pool,
    scene: &Observation,
    blank: &[(ObservedHost, Option<Step>)],
) {
    let mut shelves = shelve(decision, pool, scene, blank);
    let Shelves {
        running, stopped, ..
    } = &shelves;
    let count =
        |shelf: &[Ready], state| shelf.iter().filter(|ready| ready.is(state)).count() as u32;
    decision.blank = BlankCounts {
        warm: count(running, InstanceState::Running),
        standby: count(stopped, InstanceState::Stopped),
        coming: shelves.waking + shelves.launched + shelves.canaries,
        outdated: shelves.outdated(),
    };
    if decision.control.pause.is_some() {
        return;
    }
    if decision.control.data_loss.is_none() {
        shelves.retire_surplus(decision, pool);
        shelves.switch(decision, pool);
    }
    launch(decision, pool, scene, &shelves, blank);

    let stock = decision.blank;
    let short = stock.warm < pool.warm || stock.standby < pool.standby;
    let settling = stock.coming > 0
        || shelves.ready() > stock.warm + stock.standby
        || !decision.launches.is_empty();
    if stock.outdated > 0 {
        decision.waiting.push(Waiting::Replacing {
            hosts: stock.outdated,
        });
    }
    if short && settling {
        decision.waiting.push(Waiting::Hosts {
            coming: stock.coming + decision.launches.len() as u32,
        });
    }
}

fn shelve<'a>(
    decision: &mut Decision,
    pool: &Pool,
    scene: &Observation,
    blank: &[(ObservedHost<'a>, Option<Step>)],
) -> Shelves<'a> {
    let (now, promoted) = (scene.now, scene.promoted.as_ref());
    let mut shelves = Shelves::default();
    for (paired, step) in blank {
        let host = paired.host;
        let unfit = is_suspect(host, &decision.control)
            || (host.state == HostState::Ready && is_too_old(pool, host, now));
        if unfit || step.as_ref().is_some_and(Step::removes) {
            continue;
        }
        let ready = Ready {
            paired: *paired,
            outdated: why_outdated(pool, host, &decision.control, scene),
        };
        let reserved_for = host.reserved_for(now).cloned();
        if host.state == HostState::Ready
            && host.power == Power::On
            && ready.is(InstanceState::Running)
        {
            decision.offers.push(Offer {
                slot: paired.slot.clone(),
                outdated: ready.outdated.is_some(),
                reserved_for: reserved_for.clone(),
            });
        }
        match (host.state, host.power) {
            _ if reserved_for.is_some() => {}
            (HostState::Ready, Power::On) => shelves.running.push(ready),
            (HostState::Ready, Power::Off) => shelves.stopped.push(ready),
            (HostState::Ready, Power::Starting) => shelves.waking += 1,
            _ if decision.control.proven.as_ref().is_some_and(|it| {
                it.image != host.launch.image && Some(&host.launch.image) == promoted
            }) =>
            {
                shelves.canaries += 1
            }
            // One that is being rejected too: its failure must be learned before it is replaced.
            _ => shelves.launched += 1,
        }
    }
    // The last of each shelf is the first to go.
    for shelf in [&mut shelves.running, &mut shelves.stopped] {
        shelf.sort_by_key(|ready| {
            (
                ready.outdated.is_some(),
                std::cmp::Reverse(ready.paired.host.launch.at),
            )
        });
    }
    shelves
}

fn decide(decision: &mut Decision, ready: &Ready, step: Step) {
    let index = ready.paired.slot.record.index;
    decision
        .steps
        .retain(|(slot, _)| slot.record.index != index);
    decision
        .offers
        .retain(|offer| offer.slot.record.index != index);
    decision.steps.push((ready.paired.slot.clone(), step));
}

impl Shelves<'_> {
    fn ready(&self) -> u32 {
        (self.running.len() + self.stopped.len()) as u32
    }

    fn outdated(&self) -> u32 {
        self.running
            .iter()
            .chain(&self.stopped)
            .filter(|ready| ready.outdated.is_some())
            .count() as u32
    }

    /// Takes off an outdated host if there is one, but not a running one that the pool is short of.
    fn retire_one(&mut self, decision: &mut Decision, pool: &Pool) {
        let outdated = |shelf: &[Ready]| shelf.last().is_some_and(|ready| ready.outdated.is_some());
        let spare = self.running.len() as u32 > pool.warm;
        let from_running = match (outdated(&self.running), outdated(&self.stopped)) {
            (true, true) | (false, false) => spare,
            (running, _) => running,
        };
        let shelf = if from_running {
            &mut self.running
        } else {
            &mut self.stopped
        };
        if let Some(ready) = shelf.pop() {
            let why = ready
                .outdated
                .unwrap_or("there are more blank hosts than pool.warm and pool.standby");
            decide(decision, &ready, Step::Retire(why.into()));
        }
    }

    fn retire_surplus(&mut self, decision: &mut Decision, pool: &Pool) {
        for _ in pool.warm + pool.standby..self.ready() {
            self.retire_one(decision, pool);
        }
        // With no room for a replacement one host goes first, and no other until that room is used.
        let leaving = decision.count(HostState::Retiring) > 0
            || decision
                .steps
                .iter()
                .any(|(_, step)| matches!(step, Step::Retire(_)));
        let at_rest = self.waking + self.launched + self.canaries == 0 && !leaving;
        if decision.room == 0 && at_rest && self.outdated() > 0 {
            self.retire_one(decision, pool);
        }
    }

    fn switch(&mut self, decision: &mut Decision, pool: &Pool) {
        let running = self.running.len() as u32;
        for ready in self.running.iter().skip(pool.warm as usize) {
            decide(decision, ready, Step::Switch(Power::Off, None));
        }
        let startable = self
            .stopped
            .iter()
            .filter(|ready| ready.is(InstanceState::Stopped) && ready.paired.host.reason.is_none());
        for ready in startable.take(pool.warm.saturating_sub(running + self.waking) as usize) {
            decide(decision, ready, Step::Switch(Power::Starting, None));
        }
    }
}

fn launch(
    decision: &mut Decision,
    pool: &Pool,
    scene: &Observation,
    shelves: &Shelves,
    blank: &[(ObservedHost, Option<Step>)],
) {
    let target = pool.warm + pool.standby;
    let surge = shelves.outdated().min(target.div_ceil(SURGE));
    let wanted =
        (target + surge).saturating_sub(shelves.ready() + shelves.waking + shelves.launched);
    let Some(promoted) = &scene.promoted else {
        decision
            .waiting
            .extend((wanted > 0).then_some(Waiting::NoImage));
        return;
    };
    let control = &decision.control;
    let proven = control.proven.as_ref().map(|source| &source.image);
    let on_trial = |image: &ImageId| {
        blank
            .iter()
            .any(|(it, _)| it.host.state != HostState::Ready && it.host.launch.image == *image)
    };

    let mut images = Vec::new();
    if proven != Some(promoted) && target > 0 {
        let breaker = images::breaker(control, promoted, scene.now);
        if breaker.is_none() && !on_trial(promoted) {
            images.push(promoted);
        }
        decision
            .waiting
            .push(breaker.unwrap_or_else(|| Waiting::Canary {
                image: promoted.clone(),
            }));
    }
    if let Some(proven) = proven.filter(|_| wanted > 0) {
        if let Some(breaker) = images::breaker(control, proven, scene.now) {
            decision.waiting.push(breaker);
        } else if !control.image_failures.contains_key(proven) {
            images.extend(std::iter::repeat_n(proven, wanted as usize));
        } else if !on_trial(proven) {
            images.push(proven);
        }
    }

    let stuck =
        decision.room == 0 && shelves.launched + shelves.canaries == 0 && !images.is_empty();
    // The lowest empty slots, so that whoever else launches contends for the same ones.
    decision.launches = scene
        .vacancies()
        .zip(images.into_iter().cloned())
        .take(decision.room as usize)
        .collect();
    if stuck {
        let leaving = decision
            .steps
            .iter()
            .filter(|(_, step)| matches!(step, Step::Retire(_)))
            .count() as u32;
        decision
            .waiting
            .push(match decision.count(HostState::Retiring) + leaving {
                0 => decision.full(pool),
                hosts => Waiting::Terminations { hosts },
            });
    }
}
