//! A sandbox as its user sees it, and the one transaction that makes it.

use jiff::Timestamp;
use serde::Serialize;

use crate::ids::{InstanceId, RequestId, SandboxId};
use crate::instance::{Instance, InstanceState};
use crate::ledger::{Assignment, Host, HostState, Put, Request, Sandbox, Slot, Stored};

/// The writes of a claim, which stand or fall together, or `None` if the slot's host is not ready.
///
/// Each would stop a second claim by itself: the slot has moved on, the instance has an
/// assignment, or the request has its answer.
pub fn claim(
    slot: &Stored<Slot>,
    id: &SandboxId,
    request: &RequestId,
    warm: bool,
    now: Timestamp,
) -> Option<Vec<Put>> {
    let host = slot.host()?.assigned(id.clone(), now)?;
    let instance = host.instance.clone()?;
    let sandbox = Sandbox {
        id: id.clone(),
        instance: instance.clone(),
        slot: slot.record.index,
        request: request.clone(),
        warm,
        created_at: now,
        deleted_at: None,
    };
    Some(vec![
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
    ])
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    /// Its host was stopped, or powered itself off.
    Stopped,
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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct View {
    pub id: SandboxId,
    pub instance_id: InstanceId,
    pub state: State,
    pub warm: bool,
    /// As EC2 has it. EC2 forgets an instance about an hour after its termination.
    pub instance_state: Option<InstanceState>,
    pub request_id: RequestId,
    pub created_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    /// Why its host is quarantined or retiring.
    pub reason: Option<String>,
}

/// The host in `slot`, if it is still this sandbox's. Slots are used again; hosts are not.
pub fn host_of<'a>(sandbox: &Sandbox, slot: Option<&'a Stored<Slot>>) -> Option<&'a Host> {
    let host = slot?.host()?;
    (host.sandbox.as_ref() == Some(&sandbox.id)
        && host.instance.as_ref() == Some(&sandbox.instance))
    .then_some(host)
}

pub fn view(sandbox: &Sandbox, host: Option<&Host>, instance: Option<&Instance>) -> View {
    let instance_state = instance.map(|instance| instance.state);
    let state = match (
        sandbox.deleted_at,
        host.map(|host| host.state),
        instance_state,
    ) {
        (Some(_), _, None | Some(InstanceState::Terminated)) => State::Deleted,
        (Some(_), ..) => State::Deleting,
        (None, Some(HostState::Quarantined), _) => State::Quarantined,
        (
            None,
            Some(HostState::Assigned),
            Some(InstanceState::Pending | InstanceState::Running),
        ) => State::Running,
        (
            None,
            Some(HostState::Assigned),
            Some(InstanceState::Stopping | InstanceState::Stopped),
        ) => State::Stopped,
        (None, ..) => State::Lost,
    };
    View {
        id: sandbox.id.clone(),
        instance_id: sandbox.instance.clone(),
        state,
        warm: sandbox.warm,
        instance_state,
        request_id: sandbox.request.clone(),
        created_at: sandbox.created_at,
        deleted_at: sandbox.deleted_at,
        reason: host.and_then(|host| host.reason.clone()),
    }
}
