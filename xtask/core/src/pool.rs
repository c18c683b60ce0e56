//! What the pool should do next, from the ledger and EC2 as they were just seen.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::config::{Config, Pool};
use crate::ids::InstanceId;
use crate::instance::{Instance, InstanceState};
use crate::ledger::{Host, HostState, Slot, Stored};
use crate::tags;

/// More than all the time limits of a build together.
const LONGEST_BUILD: SignedDuration = SignedDuration::from_hours(4);
/// How long a ready host beyond `pool.warm` is kept: a cold claim may have launched it for itself.
const SURPLUS_GRACE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Record an intent in this empty slot, then launch.
    Launch,
    /// Repeat a launch whose outcome is not known, with the same token.
    Relaunch,
    /// Record the instance that the slot's token launched.
    Record(InstanceId),
    /// Audit the host, and make it ready if it passes.
    Admit,
    /// It never became ready.
    Reject(String),
    Retire(String),
    Quarantine(String),
    RepairOwnerTag,
    Terminate,
    /// The instance is gone: empty the slot.
    Release,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// At most one step for each slot.
    pub steps: Vec<(Stored<Slot>, Step)>,
    pub hosts: BTreeMap<HostState, u32>,
    /// Hosts that are ready in the ledger and running in EC2.
    pub claimable: u32,
    /// Hosts on their way to being ready, those that `steps` launch included.
    pub coming: u32,
    /// Instances tagged as the fleet's hosts that the ledger does not know. They count towards
    /// `pool.max`, and are neither adopted nor terminated.
    pub strays: Vec<InstanceId>,
}

impl Decision {
    pub fn count(&self, state: HostState) -> u32 {
        self.hosts.get(&state).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u32 {
        self.hosts.values().sum::<u32>() + self.strays.len() as u32
    }
}

/// `instances` must have been read before `slots`. The ledger is written before a tag is, so in
/// that order a tag that the ledger does not explain is damage and not a race.
pub fn step(
    pool: &Pool,
    slots: &[Stored<Slot>],
    instances: &[Instance],
    now: Timestamp,
) -> Decision {
    let by_id: BTreeMap<&InstanceId, &Instance> = instances
        .iter()
        .map(|instance| (&instance.id, instance))
        .collect();
    let by_token: BTreeMap<&str, &Instance> = instances
        .iter()
        .filter_map(|instance| Some((instance.client_token.as_deref()?, instance)))
        .collect();
    let mut unexplained = by_id.clone();
    let mut decision = Decision {
        steps: Vec::new(),
        hosts: BTreeMap::new(),
        claimable: 0,
        coming: 0,
        strays: Vec::new(),
    };

    let mut idle = Vec::new();
    for slot in slots {
        let Some(host) = slot.host() else { continue };
        let instance = match &host.instance {
            Some(id) => by_id.get(id),
            None => by_token.get(host.launch.token.as_str()),
        };
        if let Some(instance) = instance {
            unexplained.remove(&instance.id);
        }
        let step = step_for(pool, host, instance.copied(), now);
        *decision.hosts.entry(host.state).or_default() += 1;
        if host.state.is_blank()
            && !matches!(
                step,
                Some(Step::Reject(_) | Step::Retire(_) | Step::Quarantine(_))
            )
        {
            let running = instance.is_some_and(|instance| instance.state == InstanceState::Running);
            if host.state == HostState::Ready && running {
                decision.claimable += 1;
                idle.extend((now.duration_since(host.since) > SURPLUS_GRACE).then_some(slot));
            } else {
                decision.coming += 1;
            }
        }
        decision.steps.extend(step.map(|step| (slot.clone(), step)));
    }

    for slot in idle
        .into_iter()
        .rev()
        .take(decision.claimable.saturating_sub(pool.warm) as usize)
    {
        decision.claimable -= 1;
        decision.steps.push((
            slot.clone(),
            Step::Retire("there are more ready hosts than pool.warm".into()),
        ));
    }

    decision.strays = (unexplained.into_values())
        .filter(|instance| {
            !matches!(
                instance.state,
                InstanceState::ShuttingDown | InstanceState::Terminated
            )
        })
        .filter(|instance| {
            instance
                .tags
                .get(tags::NAME)
                .is_none_or(|name| name != tags::BUILDER)
        })
        .map(|instance| instance.id.clone())
        .collect();

    let wanted = pool
        .warm
        .saturating_sub(decision.claimable + decision.coming);
    let room = pool.max.saturating_sub(decision.total());
    let written: BTreeMap<u32, &Stored<Slot>> =
        slots.iter().map(|slot| (slot.record.index, slot)).collect();
    // The lowest empty slots, so that two managers choose the same ones and only one succeeds.
    let empty = (0..pool.max)
        .map(|index| {
            written.get(&index).map_or_else(
                || Stored::unwritten(Slot { index, host: None }),
                |&slot| slot.clone(),
            )
        })
        .filter(|slot| slot.host().is_none());
    for slot in empty.take(wanted.min(room) as usize) {
        decision.coming += 1;
        decision.steps.push((slot, Step::Launch));
    }
    decision
}

/// Builders that are older than any build that could still be running.
pub fn abandoned_builders<'a>(
    config: &Config,
    instances: &'a [Instance],
    now: Timestamp,
) -> Vec<&'a Instance> {
    let abandoned = |instance: &&Instance| {
        tags::name_in(&instance.tags, config) == Some(tags::BUILDER)
            && instance.owner().is_none()
            && !matches!(
                instance.state,
                InstanceState::ShuttingDown | InstanceState::Terminated
            )
            && instance
                .launched_at
                .is_some_and(|at| now.duration_since(at) > LONGEST_BUILD)
    };
    instances.iter().filter(abandoned).collect()
}

fn step_for(pool: &Pool, host: &Host, instance: Option<&Instance>, now: Timestamp) -> Option<Step> {
    let Some(instance) = instance else {
        return match host.state {
            HostState::Launching => Some(Step::Relaunch),
            // Only the answer to that call can show that an unlisted instance is gone.
            HostState::Retiring => Some(Step::Terminate),
            HostState::Admitting | HostState::Ready => host
                .launch
                .has_settled(now)
                .then(|| Step::Retire("EC2 does not list it".into())),
            // A listing that misses a sandbox's host must not cost the sandbox.
            HostState::Assigned | HostState::Quarantined => None,
        };
    };
    let conflict = host
        .owner_conflict(instance.owner())
        .filter(|_| instance.exists());
    let down = !instance.state.is_up_or_starting();
    let late =
        now.duration_since(host.since) > SignedDuration::from_secs(pool.admission_seconds.into());
    match (host.state, conflict) {
        (HostState::Launching, _) => Some(Step::Record(instance.id.clone())),
        (HostState::Retiring, _) => match instance.state {
            InstanceState::Terminated => Some(Step::Release),
            InstanceState::ShuttingDown => None,
            _ => Some(Step::Terminate),
        },
        (HostState::Quarantined, _) => (!instance.exists() && host.sandbox.is_none())
            .then(|| Step::Retire("it was terminated".into())),
        (_, Some(conflict)) => Some(Step::Quarantine(conflict)),
        (HostState::Admitting, None) if down => {
            Some(Step::Reject(format!("it is {}", instance.condition())))
        }
        // Even when late: a pool that was not running has not given it its chance.
        (HostState::Admitting, None) if instance.state == InstanceState::Running => {
            Some(Step::Admit)
        }
        (HostState::Admitting, None) => late.then(|| Step::Reject("it is still pending".into())),
        (HostState::Ready, None) => {
            down.then(|| Step::Retire(format!("it is {}", instance.condition())))
        }
        (HostState::Assigned, None) => {
            (instance.exists() && instance.owner().is_none()).then_some(Step::RepairOwnerTag)
        }
    }
}
