//! Keeps each class's blank hosts at their numbers, and replaces those that are out of date.
//!
//! A replacement is admitted before the host that it replaces is retired.

use std::collections::BTreeSet;

use super::host::is_too_old;
use super::room::{self, Demand};
use super::{BlankCounts, ClassTarget, Decision, Observation, Offer, Step, Waiting, images};
use crate::model::config::Pool;
use crate::model::ids::ImageId;
use crate::model::instance::InstanceState;
use crate::model::ledger::{Control, Host, HostAddress, HostState, ObservedHost, Power};

/// One in this many blank hosts is replaced at a time, which bounds what a rollout adds to the
/// pool's size and cost while any pool is done in five rounds.
const SURGE_DIVISOR: u32 = 5;

#[derive(Clone, Copy)]
struct ReadyHost<'a> {
    observed: ObservedHost<'a>,
    outdated: Option<&'static str>,
}

impl ReadyHost<'_> {
    fn is(&self, state: InstanceState) -> bool {
        self.observed
            .instance
            .is_some_and(|instance| instance.state == state)
    }
}

/// The blank hosts that are not reserved, by what they are doing.
#[derive(Default)]
struct BlankHosts<'a> {
    running: Vec<ReadyHost<'a>>,
    stopped: Vec<ReadyHost<'a>>,
    starting: u32,
    launched: u32,
    /// The hosts of an image on trial, which the pool does not rely on if it has another.
    canaries: u32,
}

pub(super) fn why_outdated(
    pool: &Pool,
    host: &Host,
    control: &Control,
    observed: &Observation,
) -> Option<&'static str> {
    let proven = control.rollout_of(&host.launch.class).proven_image();
    if observed.class(&host.launch.class).is_none() {
        Some("its class has been removed")
    } else if proven.is_some_and(|it| *it != host.launch.image) {
        Some("another image has been rolled out")
    } else if host.launch.previews != observed.previews {
        Some("previews.ports has changed")
    } else if differs(host, observed) {
        Some("the configuration of hosts has changed")
    } else if host.launch.shape.is_none() {
        Some("nothing records which configuration it was launched with")
    } else if observed.now.duration_since(host.launch.at) >= pool.max_age() * 4 / 5 {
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

/// Whether it is known to be other than the configuration now asks for, as in its size, disk or tags.
pub(super) fn differs(host: &Host, observed: &Observation) -> bool {
    let launch = &host.launch;
    let wanted =
        (observed.class(&launch.class)).and_then(|it| it.shapes.get(&launch.instance_type));
    wanted.is_none_or(|wanted| launch.shape.as_ref().is_some_and(|own| own != wanted))
}

/// Whether the host dates from before a loss of the ledger's data, after which nothing shows that
/// it is blank.
pub(super) fn is_suspect(host: &Host, control: &Control) -> bool {
    control
        .data_loss
        .as_ref()
        .is_some_and(|data_loss| host.after_data_loss != Some(data_loss.found_at))
}

pub(super) fn balance(
    decision: &mut Decision,
    pool: &Pool,
    observed: &Observation,
    blank: &[(ObservedHost, Option<Step>)],
) {
    // A class that has been removed is to have none.
    let named: BTreeSet<_> = blank.iter().map(|(it, _)| &it.host.launch.class).collect();
    let removed =
        (named.into_iter().filter(|it| observed.class(it).is_none())).map(|name| ClassTarget {
            name: name.clone(),
            ..ClassTarget::default()
        });
    let removed = Vec::from_iter(removed);
    let (mut demands, mut is_settling) = (Vec::new(), false);
    let mut short = Vec::new();
    for class in removed.iter().chain(&observed.classes) {
        let own = blank
            .iter()
            .filter(|(it, _)| it.host.launch.class == class.name);
        let own = Vec::from_iter(own.cloned());
        let mut sorted = sort_blank(decision, pool, observed, class, &own);
        let counts = counts(&sorted);
        decision.blank += counts;
        decision.blank_by_class.insert(class.name.clone(), counts);
        if decision.control.pause.is_some() {
            continue;
        }
        if decision.control.data_loss.is_none() {
            sorted.retire_surplus(decision, class);
            sorted.switch(decision, class);
        }
        demands.push(demand(decision, observed, class, &sorted, &own));
        if counts.warm < class.warm || counts.standby < class.standby {
            is_settling |= counts.coming > 0 || sorted.ready() > counts.warm + counts.standby;
            short.push(&class.name);
        }
    }
    if decision.control.pause.is_some() {
        return;
    }
    room::share(decision, pool, observed, demands);

    let counts = decision.blank;
    if counts.outdated > 0 {
        decision.waiting.push(Waiting::Replacing {
            hosts: counts.outdated,
        });
    }
    if is_settling || (decision.launches.iter()).any(|(_, it)| short.contains(&&it.class)) {
        decision.waiting.push(Waiting::Hosts {
            coming: counts.coming + decision.launches.len() as u32,
        });
    }
}

fn counts(sorted: &BlankHosts) -> BlankCounts {
    let BlankHosts {
        running, stopped, ..
    } = sorted;
    let count =
        |group: &[ReadyHost], state| group.iter().filter(|ready| ready.is(state)).count() as u32;
    BlankCounts {
        warm: count(running, InstanceState::Running),
        standby: count(stopped, InstanceState::Stopped),
        coming: sorted.starting + sorted.launched + sorted.canaries,
        outdated: sorted.outdated(),
    }
}

fn sort_blank<'a>(
    decision: &mut Decision,
    pool: &Pool,
    observed: &Observation,
    class: &ClassTarget,
    blank: &[(ObservedHost<'a>, Option<Step>)],
) -> BlankHosts<'a> {
    let (now, promoted) = (observed.now, class.promoted.as_ref());
    let mut sorted = BlankHosts::default();
    for (it, step) in blank {
        let host = it.host;
        let unfit = is_suspect(host, &decision.control)
            || observed.is_withdrawn(host)
            || (host.state == HostState::Ready && host.suspension().is_some())
            || (host.state == HostState::Ready && is_too_old(pool, host, now));
        if unfit || step.as_ref().is_some_and(Step::removes) {
            continue;
        }
        let ready = ReadyHost {
            observed: *it,
            outdated: why_outdated(pool, host, &decision.control, observed),
        };
        let reserved_for = host.reserved_for(now).cloned();
        if host.state == HostState::Ready
            && host.power == Power::On
            && ready.is(InstanceState::Running)
        {
            decision.offers.push(Offer {
                slot: it.slot.clone(),
                class: class.name.clone(),
                address: it.instance.and_then(HostAddress::of),
                outdated: ready.outdated.is_some(),
                differs: differs(host, observed),
                reserved_for: reserved_for.clone(),
            });
        }
        match (host.state, host.power) {
            _ if reserved_for.is_some() => {}
            (HostState::Ready, Power::On) => sorted.running.push(ready),
            (HostState::Ready, Power::Off) => sorted.stopped.push(ready),
            (HostState::Ready, Power::Starting) => sorted.starting += 1,
            _ if decision
                .control
                .rollout_of(&class.name)
                .proven_image()
                .is_some_and(|it| {
                    *it != host.launch.image && Some(&host.launch.image) == promoted
                }) =>
            {
                sorted.canaries += 1
            }
            // One that is being rejected too: its failure must be learned before it is replaced.
            _ => sorted.launched += 1,
        }
    }
    // The last of each group is the first to go.
    for group in [&mut sorted.running, &mut sorted.stopped] {
        group.sort_by_key(|ready| {
            (
                ready.outdated.is_some(),
                std::cmp::Reverse(ready.observed.host.launch.at),
            )
        });
    }
    sorted
}

fn replace_step(decision: &mut Decision, ready: &ReadyHost, step: Step) {
    let index = ready.observed.slot.record.index;
    decision
        .steps
        .retain(|(slot, _)| slot.record.index != index);
    decision
        .offers
        .retain(|offer| offer.slot.record.index != index);
    decision.steps.push((ready.observed.slot.clone(), step));
}

impl BlankHosts<'_> {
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

    /// Retires one host: an outdated one if there is any, but not a running one that the pool is
    /// short of.
    fn retire_one(&mut self, decision: &mut Decision, class: &ClassTarget) {
        let outdated =
            |group: &[ReadyHost]| group.last().is_some_and(|ready| ready.outdated.is_some());
        let spare = self.running.len() as u32 > class.warm;
        let from_running = match (outdated(&self.running), outdated(&self.stopped)) {
            (true, true) | (false, false) => spare,
            (running, _) => running,
        };
        let group = if from_running {
            &mut self.running
        } else {
            &mut self.stopped
        };
        if let Some(ready) = group.pop() {
            let why = ready
                .outdated
                .unwrap_or("there are more blank hosts than pool.warm and pool.standby");
            replace_step(decision, &ready, Step::Retire(why.into()));
        }
    }

    fn retire_surplus(&mut self, decision: &mut Decision, class: &ClassTarget) {
        for _ in class.warm + class.standby..self.ready() {
            self.retire_one(decision, class);
        }
        // With no room for a replacement one host goes first, and no other until that room is used.
        let leaving = decision.count(HostState::Retiring) > 0
            || decision
                .steps
                .iter()
                .any(|(_, step)| matches!(step, Step::Retire(_)));
        let is_settled = self.starting + self.launched + self.canaries == 0 && !leaving;
        if decision.room == 0 && is_settled && self.outdated() > 0 {
            self.retire_one(decision, class);
        }
    }

    fn switch(&mut self, decision: &mut Decision, class: &ClassTarget) {
        let running = self.running.len() as u32;
        for ready in self.running.iter().skip(class.warm as usize) {
            replace_step(decision, ready, Step::Switch(Power::Off, None));
        }
        let startable = self.stopped.iter().filter(|ready| {
            ready.is(InstanceState::Stopped) && ready.observed.host.reason.is_none()
        });
        for ready in startable.take(class.warm.saturating_sub(running + self.starting) as usize) {
            replace_step(decision, ready, Step::Switch(Power::Starting, None));
        }
    }
}

/// The hosts that a class would launch if there were room for all.
fn demand(
    decision: &mut Decision,
    observed: &Observation,
    class: &ClassTarget,
    sorted: &BlankHosts,
    blank: &[(ObservedHost, Option<Step>)],
) -> Demand {
    let (name, target) = (&class.name, class.warm + class.standby);
    let surge = sorted.outdated().min(target.div_ceil(SURGE_DIVISOR));
    let present = sorted.ready() + sorted.starting + sorted.launched;
    let wanted = (target + surge).saturating_sub(present);
    let mut demand = Demand {
        class: name.clone(),
        images: Vec::new(),
        present,
        is_launching: sorted.launched + sorted.canaries > 0,
    };
    let Some(promoted) = &class.promoted else {
        let class = name.clone();
        (decision.waiting).extend((wanted > 0).then_some(Waiting::NoImage { class }));
        return demand;
    };
    let control = &decision.control;
    let rollout = control.rollout_of(name);
    let proven = rollout.proven_image();
    let on_trial = |image: &ImageId| {
        blank
            .iter()
            .any(|(it, _)| it.host.state != HostState::Ready && it.host.launch.image == *image)
    };

    let images = &mut demand.images;
    if proven != Some(promoted) && target > 0 {
        let breaker = images::breaker(control, name, promoted, observed.now);
        if breaker.is_none() && !on_trial(promoted) {
            images.push(promoted.clone());
        }
        decision
            .waiting
            .push(breaker.unwrap_or_else(|| Waiting::Canary {
                class: name.clone(),
                image: promoted.clone(),
            }));
    }
    if let Some(proven) = proven.filter(|_| wanted > 0) {
        if let Some(breaker) = images::breaker(control, name, proven, observed.now) {
            decision.waiting.push(breaker);
        } else if !rollout.image_failures.contains_key(proven) {
            images.extend(std::iter::repeat_n(proven.clone(), wanted as usize));
        } else if !on_trial(proven) {
            images.push(proven.clone());
        }
    }
    demand
}
