//! What one pass of the pool concludes.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Step, Stray, Waiting};
use crate::model::config::Pool;
use crate::model::ids::{ImageId, InstanceId, RequestId};
use crate::model::ledger::{Control, HostState, Slot, Stored};

/// What the pool should do now, and how it stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// To be stored before anything else is done, if it differs from the observation's.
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
    /// How many hosts are in `state`.
    pub fn count(&self, state: HostState) -> u32 {
        self.hosts.get(&state).copied().unwrap_or(0)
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

/// A host that the ledger has as ready, and EC2 as running with no owner tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub slot: Stored<Slot>,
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
