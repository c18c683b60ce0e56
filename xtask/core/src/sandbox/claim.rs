//! The one transaction that gives a host to a sandbox.

use jiff::Timestamp;

use super::{View, view};
use crate::model::ids::{OwnerName, RequestId, SandboxId};
use crate::model::instance::InstanceState;
use crate::model::ledger::{
    AddressUse, Assignment, CommandKey, HostAddress, Put, Request, Sandbox, Slot, Stored,
};
use crate::model::lifetime::Lifetime;

/// What a claim makes a sandbox of, besides a host.
#[derive(Clone, Debug)]
pub struct NewSandbox {
    pub id: SandboxId,
    pub request: RequestId,
    pub owner: Option<OwnerName>,
    /// Whether a host was ready when it was asked for.
    pub warm: bool,
    pub lifetime: Lifetime,
    pub command_key: CommandKey,
    /// Its host's, as EC2 lists it.
    pub address: Option<HostAddress>,
}

/// The writes of a claim, which go in one transaction, and the sandbox that they make. `None` if
/// the slot's host is not ready.
///
/// Each would stop a second claim by itself: the slot has moved on, the instance has an
/// assignment, or the request has its answer.
pub fn claim(slot: &Stored<Slot>, new: &NewSandbox, now: Timestamp) -> Option<(Vec<Put>, View)> {
    let NewSandbox { id, request, .. } = new;
    let mut host = slot.host()?.assigned(id.clone(), new.lifetime, now)?;
    host.history.claimed(new.owner.clone(), now);
    let instance = host.instance.clone()?;
    let sandbox = Sandbox {
        id: id.clone(),
        instance: instance.clone(),
        slot: slot.record.index,
        request: request.clone(),
        warm: new.warm,
        created_at: now,
        deleted_at: None,
        owner: new.owner.clone(),
        command_key: Some(new.command_key.clone()),
        class: host.launch.class.clone(),
        address: new.address,
    };
    let view = view(&sandbox, Some(&host), Some(InstanceState::Running));
    let mut puts = vec![
        slot.holding(Some(host)).put(),
        Stored::first(Assignment {
            instance,
            sandbox: id.clone(),
            at: now,
        })
        .put(),
        Stored::first(sandbox).put(),
        Stored::first(Request {
            id: request.clone(),
            sandbox: id.clone(),
        })
        .put(),
    ];
    let sandbox = id.clone();
    puts.extend((new.address).map(|address| Stored::first(AddressUse { address, sandbox }).put()));
    Some((puts, view))
}
