//! Keeps the blank hosts at their numbers, and replaces those that are out of date.
//!
//! A replacement is admitted before the host that it replaces is retired.

use super::host::is_too_old;
use super::{BlankCounts, Decision, Observation, Offer, Step, Waiting, images};
use crate::model::config::Pool;
use crate::model::ids::ImageId;
use crate::model::instance::InstanceState;
use crate::model::ledger::{Control, Host, HostState, ObservedHost, Power};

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
    if control
        .proven
        .as_ref()
        .is_some_and(|proven| proven.image != host.launch.image)
    {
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
    let wanted = observed.shapes.get(&launch.instance_type);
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
    let mut sorted = sort_blank(decision, pool, observed, blank);
    let BlankHosts {
        running, stopped, ..
    } = &sorted;
    let count =
        |group: &[ReadyHost], state| group.iter().filter(|ready| ready.is(state)).count() as u32;
    decision.blank = BlankCounts {
        warm: count(running, InstanceState::Running),
        standby: count(stopped, InstanceState::Stopped),
        coming: sorted.starting + sorted.launched + sorted.canaries,
        outdated: sorted.outdated(),
    };
    if decision.control.pause.is_some() {
        return;
    }
    if decision.control.data_loss.is_none() {
        sorted.retire_surplus(decision, pool);
        sorted.switch(decision, pool);
    }
    launch(decision, pool, observed, &sorted, blank);

    let counts = decision.blank;
    let short = counts.warm < pool.warm || counts.standby < pool.standby;
    let settling = counts.coming > 0
        || sorted.ready() > counts.warm + counts.standby
        || !decision.launches.is_empty();
    if counts.outdated > 0 {
        decision.waiting.push(Waiting::Replacing {
            hosts: counts.outdated,
        });
    }
    if short && settling {
        decision.waiting.push(Waiting::Hosts {
            coming: counts.coming + decision.launches.len() as u32,
        });
    }
}

fn sort_blank<'a>(
    decision: &mut Decision,
    pool: &Pool,
    observed: &Observation,
    blank: &[(ObservedHost<'a>, Option<Step>)],
) -> BlankHosts<'a> {
    let (now, promoted) = (observed.now, observed.promoted.as_ref());
    let mut sorted = BlankHosts::default();
    for (it, step) in blank {
        let host = it.host;
        let unfit = is_suspect(host, &decision.control)
            || observed.withdrawn.contains(&host.launch.image)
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
            _ if decision.control.proven.as_ref().is_some_and(|it| {
                it.image != host.launch.image && Some(&host.launch.image) == promoted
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
    fn retire_one(&mut self, decision: &mut Decision, pool: &Pool) {
        let outdated =
            |group: &[ReadyHost]| group.last().is_some_and(|ready| ready.outdated.is_some());
        let spare = self.running.len() as u32 > pool.warm;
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
        let is_settled = self.starting + self.launched + self.canaries == 0 && !leaving;
        if decision.room == 0 && is_settled && self.outdated() > 0 {
            self.retire_one(decision, pool);
        }
    }

    fn switch(&mut self, decision: &mut Decision, pool: &Pool) {
        let running = self.running.len() as u32;
        for ready in self.running.iter().skip(pool.warm as usize) {
            replace_step(decision, ready, Step::Switch(Power::Off, None));
        }
        let startable = self.stopped.iter().filter(|ready| {
            ready.is(InstanceState::Stopped) && ready.observed.host.reason.is_none()
        });
        for ready in startable.take(pool.warm.saturating_sub(running + self.starting) as usize) {
            replace_step(decision, ready, Step::Switch(Power::Starting, None));
        }
    }
}

fn launch(
    decision: &mut Decision,
    pool: &Pool,
    observed: &Observation,
    sorted: &BlankHosts,
    blank: &[(ObservedHost, Option<Step>)],
) {
    let target = pool.warm + pool.standby;
    let surge = sorted.outdated().min(target.div_ceil(SURGE_DIVISOR));
    let wanted =
        (target + surge).saturating_sub(sorted.ready() + sorted.starting + sorted.launched);
    let Some(promoted) = &observed.promoted else {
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
        let breaker = images::breaker(control, promoted, observed.now);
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
        if let Some(breaker) = images::breaker(control, proven, observed.now) {
            decision.waiting.push(breaker);
        } else if !control.image_failures.contains_key(proven) {
            images.extend(std::iter::repeat_n(proven, wanted as usize));
        } else if !on_trial(proven) {
            images.push(proven);
        }
    }

    let stuck = decision.room == 0 && sorted.launched + sorted.canaries == 0 && !images.is_empty();
    // The lowest empty slots, so that whoever else launches contends for the same ones.
    decision.launches = observed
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
