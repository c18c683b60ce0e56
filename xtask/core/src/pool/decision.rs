//! What one pass of the pool concludes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Step, Stray, Waiting};
use crate::model::config::Pool;
use crate::model::ids::{ClassName, ImageId, InstanceId, RequestId};
use crate::model::ledger::{Control, HostAddress, HostState, Slot, Stored};

/// What the pool should do now, and how it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// To be stored before anything else is done, if it differs from the observation's.
    pub control: Control,
    /// At most one for each slot.
    pub steps: Vec<(Stored<Slot>, Step)>,
    /// Empty slots to record an intent in, and then launch for.
    pub launches: Vec<(Stored<Slot>, NewHost)>,
    /// The further hosts that are wanted and have no room, in the order in which they would get it.
    pub queued: Vec<NewHost>,
    /// The hosts that a claim may take.
    pub offers: Vec<Offer>,
    pub strays: Vec<Stray>,
    /// The strays to terminate now.
    pub reap: Vec<InstanceId>,
    pub hosts: BTreeMap<HostState, u32>,
    /// Of all classes together.
    pub blank: BlankCounts,
    pub blank_by_class: BTreeMap<ClassName, BlankCounts>,
    /// How many more hosts `pool.max` allows, before `launches`.
    pub room: u32,
    /// Empty if the pool is at its target and nothing holds it back.
    pub waiting: Vec<Waiting>,
}

impl Decision {
    /// How many hosts are in `state`.
    pub fn count(&self, state: HostState) -> u32 {
        self.hosts.get(&state).copied().unwrap_or(0)
    }

    /// The blank hosts of one class.
    pub fn blank_of(&self, class: &ClassName) -> BlankCounts {
        self.blank_by_class.get(class).copied().unwrap_or_default()
    }

    /// The launches by class, with the room of the classes that cannot launch now passed on to the others.
    pub fn launches_of(
        &self,
        can_launch: impl Fn(&ClassName) -> bool,
    ) -> BTreeMap<ClassName, Vec<(Stored<Slot>, ImageId)>> {
        let wanted = self.launches.iter().map(|(_, it)| it).chain(&self.queued);
        let slots = self.launches.iter().map(|(slot, _)| slot);
        let mut by_class = BTreeMap::<_, Vec<_>>::new();
        for (slot, host) in slots.zip(wanted.filter(|it| can_launch(&it.class))) {
            let own = by_class.entry(host.class.clone()).or_default();
            own.push((slot.clone(), host.image.clone()));
        }
        by_class
    }

    pub(super) fn full(&self, pool: &Pool) -> Waiting {
        Waiting::Full {
            max: pool.max,
            assigned: self.count(HostState::Assigned),
            quarantined: self.count(HostState::Quarantined),
            strays: self.strays.len() as u32,
        }
    }
}

/// A host that is to be launched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewHost {
    pub class: ClassName,
    pub image: ImageId,
}

/// A host that the ledger has as ready, and EC2 as running with no owner tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub slot: Stored<Slot>,
    pub class: ClassName,
    pub address: Option<HostAddress>,
    /// It is about to be replaced, and is given out only if there is no other.
    pub outdated: bool,
    /// Whether it is not what the configuration now asks for, so that it suits only a claim which cannot wait.
    pub differs: bool,
    pub reserved_for: Option<RequestId>,
}

/// How many blank hosts there are, leaving out those reserved for a claim.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BlankCounts {
    /// The hosts that can be claimed now.
    pub warm: u32,
    /// The hosts that have stopped.
    pub standby: u32,
    /// The hosts that are launching, booting or starting.
    pub coming: u32,
    /// The hosts among `warm` and `standby` that are to be replaced.
    pub outdated: u32,
}

impl std::ops::AddAssign for BlankCounts {
    fn add_assign(&mut self, other: Self) {
        self.warm += other.warm;
        self.standby += other.standby;
        self.coming += other.coming;
        self.outdated += other.outdated;
    }
}
