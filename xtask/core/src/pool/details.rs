//! One instance, as an operator looks at it before acting on it.

use super::{Decision, Observation, Stray};
use crate::audit::records::QuarantineRecord;
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;
use crate::model::ledger::{Disposition, Host, Slot, Stored};

/// All that is known of one instance. An action on it fails if its slot has changed since.
pub struct HostDetails {
    pub id: InstanceId,
    pub slot: Option<Stored<Slot>>,
    pub instance: Option<Instance>,
    pub stray: Option<Stray>,
    /// `builder` or `manager`, if it is no host.
    pub service: Option<String>,
    pub disposition: Option<Disposition>,
    pub quarantine_record: Option<QuarantineRecord>,
}

impl HostDetails {
    /// Joins the pool's state with the ledger's lasting records of `id`. `None` if nothing knows it.
    pub fn of(
        id: &InstanceId,
        observation: &Observation,
        decision: &Decision,
        disposition: Option<Disposition>,
        quarantine_record: Option<QuarantineRecord>,
    ) -> Option<Self> {
        let instance = observation.instances.iter().find(|it| it.id == *id);
        let slot = observation
            .slots
            .iter()
            .find(|it| it.instance() == Some(id));
        let service = (instance.filter(|_| slot.is_none()))
            .and_then(|it| it.service(&observation.host_subnets));
        let is_known = slot.is_some()
            || instance.is_some()
            || disposition.is_some()
            || quarantine_record.is_some();
        is_known.then(|| Self {
            id: id.clone(),
            slot: slot.cloned(),
            instance: instance.cloned(),
            stray: decision.strays.iter().find(|it| it.id == *id).cloned(),
            service: service.map(str::to_owned),
            disposition,
            quarantine_record,
        })
    }

    /// The ledger's record of it, if a slot holds it.
    pub fn host(&self) -> Option<&Host> {
        self.slot.as_ref()?.host()
    }

    /// The sandbox whose data it may hold, by its tag or by any record.
    pub fn owner(&self) -> Option<String> {
        let tag = self.instance.as_ref().and_then(Instance::owner);
        let assignment = self.disposition.clone().and_then(Disposition::assignment);
        let recorded = self.host().and_then(|host| host.sandbox.clone());
        let recorded = recorded.or(assignment.map(|it| it.sandbox));
        tag.map(str::to_owned).or(recorded.map(|id| id.to_string()))
    }

    /// Whether every record agrees that it holds nobody's files, so that it can be terminated without asking.
    pub fn is_blank(&self) -> bool {
        self.host().is_some_and(|host| host.state.is_blank()) && self.owner().is_none()
    }

    /// Its state as a host, or else `stray`, its service, or `gone`.
    pub fn label(&self) -> String {
        match (self.host(), &self.stray, &self.service) {
            (Some(host), ..) => host.label(),
            (None, Some(_), _) => "stray".into(),
            (None, None, Some(service)) => service.clone(),
            (None, None, None) => "gone".into(),
        }
    }
}
