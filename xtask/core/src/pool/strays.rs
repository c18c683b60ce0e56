//! Instances that have the fleet's tags and no slot, and owner tags that no slot explains.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Observation;
use crate::model::config::{Config, Pool};
use crate::model::ids::{InstanceId, SandboxId};
use crate::model::instance::Instance;
use crate::model::ledger::{Control, DataLoss, Disposition, ObservedHost, Sandbox, Stored};
use crate::model::tags;

/// More than all the time limits of a build together.
const LONGEST_BUILD: SignedDuration = SignedDuration::from_hours(4);
/// So that [`Control`] stays a small item. The rest wait their turn.
const REMEMBERED: usize = 500;

/// What the ledger's history says of an instance that may have had an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The tag names a sandbox, and the ledger has heard of neither.
    Lost,
    /// Its sandbox was deleted.
    Ended,
    Doubtful,
}

/// The ledger's lasting records of an instance.
#[derive(Clone, Debug)]
pub struct InstanceHistory {
    pub disposition: Option<Disposition>,
    /// The one that its tag names, or else its assignment.
    pub sandbox: Option<Stored<Sandbox>>,
}

impl InstanceHistory {
    pub fn ownership(&self, instance: &Instance) -> Option<Ownership> {
        let sandbox = self.sandbox.as_ref().map(|stored| &stored.record);
        Some(match (instance.owner(), &self.disposition, sandbox) {
            (None, None | Some(Disposition::Condemned { .. }), _) => return None,
            (Some(tag), None, None) if tag.parse::<SandboxId>().is_ok() => Ownership::Lost,
            (_, Some(Disposition::Assigned(assignment)), Some(sandbox))
                if assignment.sandbox == sandbox.id
                    && sandbox.instance == instance.id
                    && sandbox.deleted_at.is_some() =>
            {
                Ownership::Ended
            }
            _ => Ownership::Doubtful,
        })
    }
}

/// It counts towards `pool.max`, and is never adopted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stray {
    pub id: InstanceId,
    pub kind: StrayKind,
    /// `None` if the pool will not terminate it.
    pub terminated_from: Option<Timestamp>,
}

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
pub fn unaccounted(scene: &Observation) -> Vec<&Instance> {
    let explained = |it: &ObservedHost| {
        let tag = it.instance.and_then(Instance::owner);
        it.host.owner_conflict(tag).is_none()
    };
    without(scene, scene.hosts().iter().filter(|it| explained(it)))
}

fn without<'a, 'b>(
    scene: &'a Observation,
    hosts: impl Iterator<Item = &'b ObservedHost<'b>>,
) -> Vec<&'a Instance> {
    let held: BTreeSet<&InstanceId> = hosts.filter_map(|it| Some(&it.instance?.id)).collect();
    scene
        .instances
        .iter()
        .filter(|instance| instance.is_alive() && !held.contains(&instance.id))
        .collect()
}

/// Lists the strays, and notes in `control` when each was first seen and any damage to the ledger.
pub(super) fn learn(
    control: &mut Control,
    pool: &Pool,
    scene: &Observation,
    hosts: &[ObservedHost],
) -> Vec<Stray> {
    for instance in lost(scene).into_iter().take(REMEMBERED) {
        let data_loss = control.data_loss.get_or_insert_with(|| DataLoss {
            found_at: scene.now,
            instances: BTreeSet::new(),
        });
        data_loss.instances.insert(instance.id.clone());
    }

    let mut unheld = without(scene, hosts.iter());
    unheld.retain(|instance| instance.service(&scene.host_subnets).is_none());
    unheld.sort_by_key(|instance| &instance.id);
    let mut first_seen = BTreeMap::new();
    let grace = SignedDuration::from_mins(pool.stray_minutes.into());
    let strays = unheld.into_iter().map(|instance| {
        let id = instance.id.clone();
        let kind = match (instance.owner(), scene.ownership.get(&id)) {
            _ if !instance.is_in(&scene.host_subnets) => StrayKind::Elsewhere,
            (None, None) | (_, Some(Ownership::Ended)) => StrayKind::Unowned,
            _ => StrayKind::Owned,
        };
        let seen = control.strays.get(&id).copied().unwrap_or(scene.now);
        let doomed = kind == StrayKind::Unowned && first_seen.len() < REMEMBERED;
        first_seen.extend(doomed.then(|| (id.clone(), seen)));
        Stray {
            id,
            kind,
            terminated_from: doomed.then(|| seen + grace),
        }
    });
    let strays = strays.collect();
    control.strays = first_seen;
    strays
}

/// The hosts whose assignments the ledger has lost.
fn lost(scene: &Observation) -> Vec<&Instance> {
    let is_lost = |instance: &&Instance| {
        scene.ownership.get(&instance.id) == Some(&Ownership::Lost)
            && instance.is_in(&scene.host_subnets)
    };
    scene.instances.iter().filter(is_lost).collect()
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
                .is_some_and(|at| now.duration_since(at) > LONGEST_BUILD)
    };
    instances.iter().filter(abandoned).collect()
}
