//! Instances that have the fleet's tags and no slot, and owner tags that no slot explains.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Observation, Ownership};
use crate::model::config::{Config, Pool};
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;
use crate::model::ledger::{Control, DataLoss, ObservedHost};
use crate::model::tags;

/// The age at which a builder counts as abandoned: more than all the time limits of a build
/// together.
const MAX_BUILD_TIME: SignedDuration = SignedDuration::from_hours(4);
/// How many strays, and how many lost assignments, one pass records, so that [`Control`] stays a
/// small item. The rest wait their turn.
const MAX_TRACKED: usize = 500;

/// An instance with the fleet's tags and no slot. It counts towards `pool.max`, and is never
/// adopted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stray {
    pub id: InstanceId,
    pub kind: StrayKind,
    /// `None` if the pool will not terminate it.
    pub terminated_from: Option<Timestamp>,
}

/// Whether a stray may hold somebody's data. Only an unowned one is terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StrayKind {
    /// It holds nobody's data, or only that of a deleted sandbox.
    Unowned,
    Owned,
    /// Outside the hosts' subnets, so its tags may be a copy.
    Elsewhere,
}

/// The live instances that no slot holds, or whose slot does not name the sandbox that their tag does.
pub fn unaccounted(observed: &Observation) -> Vec<&Instance> {
    let explained = |it: &ObservedHost| {
        let tag = it.instance.and_then(Instance::owner);
        it.host.owner_conflict(tag).is_none()
    };
    without(observed, observed.hosts().iter().filter(|it| explained(it)))
}

fn without<'a, 'b>(
    observed: &'a Observation,
    hosts: impl Iterator<Item = &'b ObservedHost<'b>>,
) -> Vec<&'a Instance> {
    let held: BTreeSet<&InstanceId> = hosts.filter_map(|it| Some(&it.instance?.id)).collect();
    observed
        .instances
        .iter()
        .filter(|instance| instance.is_alive() && !held.contains(&instance.id))
        .collect()
}

/// Lists the strays, and notes in `control` when each was first seen and any damage to the ledger.
pub(super) fn update_control(
    control: &mut Control,
    pool: &Pool,
    observed: &Observation,
    hosts: &[ObservedHost],
) -> Vec<Stray> {
    for instance in lost(observed).into_iter().take(MAX_TRACKED) {
        let data_loss = control.data_loss.get_or_insert_with(|| DataLoss {
            found_at: observed.now,
            instances: BTreeSet::new(),
        });
        data_loss.instances.insert(instance.id.clone());
    }

    let mut unheld = without(observed, hosts.iter());
    unheld.retain(|instance| instance.service(&observed.host_subnets).is_none());
    unheld.sort_by_key(|instance| &instance.id);
    let mut first_seen = BTreeMap::new();
    let grace = SignedDuration::from_mins(pool.stray_minutes.into());
    let strays = unheld.into_iter().map(|instance| {
        let id = instance.id.clone();
        let kind = match (instance.owner(), observed.ownership.get(&id)) {
            _ if !instance.is_in(&observed.host_subnets) => StrayKind::Elsewhere,
            (_, Some(Ownership::Ended)) => StrayKind::Unowned,
            // Its disk is evidence.
            _ if instance.quarantine().is_some() => StrayKind::Owned,
            (None, None) => StrayKind::Unowned,
            _ => StrayKind::Owned,
        };
        let seen = control.strays.get(&id).copied().unwrap_or(observed.now);
        let will_terminate = kind == StrayKind::Unowned && first_seen.len() < MAX_TRACKED;
        first_seen.extend(will_terminate.then(|| (id.clone(), seen)));
        Stray {
            id,
            kind,
            terminated_from: will_terminate.then(|| seen + grace),
        }
    });
    let strays = strays.collect();
    control.strays = first_seen;
    strays
}

/// The hosts whose assignments the ledger has lost.
fn lost(observed: &Observation) -> Vec<&Instance> {
    let is_lost = |instance: &&Instance| {
        observed.ownership.get(&instance.id) == Some(&Ownership::Lost)
            && instance.is_in(&observed.host_subnets)
    };
    observed.instances.iter().filter(is_lost).collect()
}

/// Builders that are older than any build that could still be running.
pub fn abandoned_builders<'a>(
    config: &Config,
    instances: &'a [Instance],
    now: Timestamp,
) -> Vec<&'a Instance> {
    let abandoned = |instance: &&Instance| {
        tags::name_in(&instance.tags, &config.name) == Some(tags::BUILDER)
            && instance.owner().is_none()
            && instance.is_alive()
            && instance
                .launched_at
                .is_some_and(|at| now.duration_since(at) > MAX_BUILD_TIME)
    };
    instances.iter().filter(abandoned).collect()
}
