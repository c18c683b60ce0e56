//! A sandbox as its user sees it, and the one transaction that makes it.

pub mod preview;
pub mod work;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::ids::{InstanceId, OwnerName, RequestId, SandboxId};
use crate::model::instance::InstanceState;
use crate::model::ledger::{
    Assignment, Host, HostState, Power, Put, Request, Sandbox, Slot, Stored,
};
use crate::model::lifetime::{Lifetime, OnExpiry};

/// What a claim makes a sandbox of, besides a host.
#[derive(Clone, Debug)]
pub struct NewSandbox {
    pub id: SandboxId,
    pub request: RequestId,
    pub owner: Option<OwnerName>,
    /// Whether a host was ready when it was asked for.
    pub warm: bool,
    pub lifetime: Lifetime,
}

/// The writes of a claim, which go in one transaction, and the sandbox that they make. `None` if
/// the slot's host is not ready.
///
/// Each would stop a second claim by itself: the slot has moved on, the instance has an
/// assignment, or the request has its answer.
pub fn claim(slot: &Stored<Slot>, new: &NewSandbox, now: Timestamp) -> Option<(Vec<Put>, View)> {
    let NewSandbox { id, request, .. } = new;
    let host = slot.host()?.assigned(id.clone(), new.lifetime, now)?;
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
    };
    let view = view(&sandbox, Some(&host), Some(InstanceState::Running));
    let puts = vec![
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
    Some((puts, view))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    Stopping,
    /// Its host was stopped, or powered itself off.
    Stopped,
    /// It gets no work until its host has started and passed the audit.
    Resuming,
    Quarantined,
    /// Its host is gone, or no longer its own. A sandbox is never moved.
    Lost,
    Deleting,
    Deleted,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    pub id: SandboxId,
    pub instance_id: InstanceId,
    pub state: State,
    pub warm: bool,
    /// As EC2 has it. EC2 forgets an instance about an hour after its termination.
    pub instance_state: Option<InstanceState>,
    pub request_id: RequestId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerName>,
    pub created_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub on_expiry: Option<OnExpiry>,
    /// Why its host is quarantined or retiring, or was stopped without being asked.
    pub reason: Option<String>,
}

/// The host in `slot`, if it is still this sandbox's. Slots are used again; hosts are not.
pub fn host_of<'a>(sandbox: &Sandbox, slot: Option<&'a Stored<Slot>>) -> Option<&'a Host> {
    let host = slot?.host()?;
    (host.sandbox.as_ref() == Some(&sandbox.id)
        && host.instance.as_ref() == Some(&sandbox.instance))
    .then_some(host)
}

pub fn view(sandbox: &Sandbox, host: Option<&Host>, instance_state: Option<InstanceState>) -> View {
    use InstanceState::{Pending, Running, ShuttingDown, Stopped, Stopping, Terminated};
    let state = match (
        sandbox.deleted_at,
        host.map(|host| (host.state, host.power)),
        instance_state,
    ) {
        (Some(_), None, None) | (Some(_), _, Some(Terminated)) => State::Deleted,
        (Some(_), ..) => State::Deleting,
        // The sandbox was read just before its deletion, and the slot just after.
        (None, Some((HostState::Retiring, _)), _) => State::Deleting,
        (None, _, None | Some(ShuttingDown | Terminated)) => State::Lost,
        (None, Some((HostState::Quarantined, _)), _) => State::Quarantined,
        (None, Some((HostState::Assigned, power)), Some(ec2)) => match (power, ec2) {
            (Power::Starting, _) | (Power::On, Pending) => State::Resuming,
            (Power::On, Running) => State::Running,
            (_, Stopped) => State::Stopped,
            (Power::Off, _) | (_, Stopping | ShuttingDown | Terminated) => State::Stopping,
        },
        (None, ..) => State::Lost,
    };
    let lifetime = host.and_then(|host| host.lifetime);
    View {
        id: sandbox.id.clone(),
        instance_id: sandbox.instance.clone(),
        state,
        warm: sandbox.warm,
        instance_state,
        request_id: sandbox.request.clone(),
        owner: sandbox.owner.clone(),
        created_at: sandbox.created_at,
        deleted_at: sandbox.deleted_at,
        expires_at: lifetime.map(|lifetime| lifetime.expires_at),
        on_expiry: lifetime.map(|lifetime| lifetime.on_expiry),
        reason: host.and_then(|host| host.reason.clone()),
    }
}
