//! What the pool should do next, from the ledger and EC2 as they were just seen.

mod claims;
mod details;
mod host;
mod images;
pub mod recovery;
mod stock;
mod strays;
mod summary;
mod verdict;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use self::claims::{ClaimPlan, Offer, plan_claim};
pub use self::details::HostDetails;
pub use self::host::{Step, Suspension, step_for};
pub use self::stock::BlankCounts;
pub use self::strays::{
    InstanceHistory, Ownership, Stray, StrayKind, abandoned_builders, unaccounted,
};
pub use self::summary::{HostList, HostSummary, PoolSummary, ServiceInstance, WaitReason};
pub use self::verdict::{Verdict, verdict};
pub use self::waiting::Waiting;
use crate::model::config::Pool;
use crate::model::ids::{ImageId, InstanceId};
use crate::model::instance::Instance;
use crate::model::ledger::{Control, HostState, ObservedHost, Slot, Stored};

/// Everything that a decision rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// Read before `slots`. The ledger is written before a launch or a tag is, so in that order
    /// an instance or a tag that the ledger does not explain is no race.
    pub instances: Vec<Instance>,
    pub slots: Vec<Stored<Slot>>,
    pub control: Stored<Control>,
    /// What the ledger's history says of each instance that [`unaccounted`] lists, if it may have had an owner.
    pub ownership: BTreeMap<InstanceId, Ownership>,
    /// Needed only if [`unaccounted`] lists any.
    pub host_subnets: BTreeSet<String>,
    /// The promoted image.
    pub promoted: Option<ImageId>,
    /// What a host that is launched now lets in.
    pub previews: Option<crate::model::config::PreviewIngress>,
    pub now: Timestamp,
}

impl Observation {
    /// A host is matched by its instance's id or its launch's token, and never by an address.
    pub fn hosts(&self) -> Vec<ObservedHost<'_>> {
        let instances = || self.instances.iter();
        let by_id: BTreeMap<_, _> = instances().map(|it| (&it.id, it)).collect();
        let by_launch_key: BTreeMap<_, _> = instances()
            .filter_map(|it| Some((it.launch_key()?, it)))
            .collect();
        let paired = self.slots.iter().filter_map(|slot| {
            let host = slot.host()?;
            let instance = match &host.instance {
                Some(id) => by_id.get(id),
                None => by_launch_key.get(&host.launch.launch_key()),
            };
            Some(ObservedHost {
                slot,
                host,
                instance: instance.copied(),
            })
        });
        paired.collect()
    }

    /// Empty slots, lowest first.
    fn vacancies(&self) -> impl Iterator<Item = Stored<Slot>> {
        let written: BTreeMap<u32, &Stored<Slot>> = self
            .slots
            .iter()
            .map(|slot| (slot.record.index, slot))
            .collect();
        (0..).filter_map(move |index| match written.get(&index) {
            None => Some(Stored::unused(index)),
            Some(&slot) => slot.host().is_none().then(|| slot.clone()),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// To be stored before anything else is done, if it differs from the scene's.
    pub control: Control,
    /// At most one for each slot.
    pub steps: Vec<(Stored<Slot>, Step)>,
    /// Empty slots to record an intent in, and then launch for.
    pub launches: Vec<(Stored<Slot>, ImageId)>,
    /// The hosts that a claim may take.
    pub offers: Vec<Offer>,
    pub strays: Vec<Stray>,
    /// The strays to terminate now.
    pub reap: Vec<InstanceId>,
    pub hosts: BTreeMap<HostState, u32>,
    pub blank: BlankCounts,
    /// How many more hosts `pool.max` allows, before `launches`.
    pub room: u32,
    /// Empty if the pool is at its target and nothing holds it back.
    pub waiting: Vec<Waiting>,
}

impl Decision {
    pub fn count(&self, state: HostState) -> u32 {
        self.hosts.get(&state).copied().unwrap_or(0)
    }

    fn full(&self, pool: &Pool) -> Waiting {
        Waiting::Full {
            max: pool.max,
            assigned: self.count(HostState::Assigned),
            quarantined: self.count(HostState::Quarantined),
            strays: self.strays.len() as u32,
        }
    }
}

pub fn step(pool: &Pool, scene: &Observation) -> Decision {
    let hosts = scene.hosts();
    let mut control = scene.control.record.clone();
    images::learn(&mut control, scene, &hosts);
    let strays = strays::learn(&mut control, pool, scene, &hosts);

    let restraint = Suspension {
        paused: control.pause.is_some(),
        damaged: control.data_loss.is_some(),
    };
    let mut decision = Decision {
        steps: Vec::new(),
        launches: Vec::new(),
        offers: Vec::new(),
        reap: Vec::new(),
        hosts: BTreeMap::new(),
        blank: BlankCounts::default(),
        room: pool.max.saturating_sub((hosts.len() + strays.len()) as u32),
        waiting: Vec::new(),
        strays,
        control,
    };
    let mut blank = Vec::new();
    for paired in &hosts {
        *decision.hosts.entry(paired.host.state).or_default() += 1;
        let step = step_for(pool, paired.host, paired.instance, restraint, scene.now);
        if paired.host.state.is_blank() {
            blank.push((*paired, step.clone()));
        }
        decision
            .steps
            .extend(step.map(|step| (paired.slot.clone(), step)));
    }
    stock::balance(&mut decision, pool, scene, &blank);

    if !restraint.paused && !restraint.damaged {
        let due = |stray: &&Stray| stray.terminated_from.is_some_and(|from| from <= scene.now);
        decision.reap = decision
            .strays
            .iter()
            .filter(due)
            .map(|stray| stray.id.clone())
            .collect();
    }
    decision
        .waiting
        .splice(..0, Waiting::standing(&decision.control));
    decision
}
