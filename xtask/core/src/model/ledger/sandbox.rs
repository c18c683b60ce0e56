//! The records of a claim, which are kept for ever.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CommandKey, HostAddress, Key, Record};
use crate::model::ids::{ClassName, InstanceId, OwnerName, RequestId, SandboxId};

/// The record that an instance was given to a sandbox. A claim requires that the instance has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub instance: InstanceId,
    pub sandbox: SandboxId,
    pub at: Timestamp,
}

impl Assignment {
    /// The key of an instance's [`Disposition`].
    pub fn key_of(instance: &InstanceId) -> Key {
        Key::new(format!("instance#{instance}"), "assignment")
    }
}

impl Record for Assignment {
    fn key(&self) -> Key {
        Self::key_of(&self.instance)
    }
}

/// What became of an instance. It is written once, so that an instance is either given to a sandbox
/// or terminated as a stray, and never both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
// The stored format has no tag, and tells the two apart by their fields.
#[serde(untagged)]
pub enum Disposition {
    Assigned(Assignment),
    Condemned {
        instance: InstanceId,
        condemned_at: Timestamp,
    },
}

impl Disposition {
    /// The instance that it is about.
    pub fn instance(&self) -> &InstanceId {
        match self {
            Self::Assigned(Assignment { instance, .. }) | Self::Condemned { instance, .. } => {
                instance
            }
        }
    }

    /// The assignment, unless the instance was a stray.
    pub fn assignment(self) -> Option<Assignment> {
        match self {
            Self::Assigned(assignment) => Some(assignment),
            Self::Condemned { .. } => None,
        }
    }
}

impl Record for Disposition {
    fn key(&self) -> Key {
        Assignment::key_of(self.instance())
    }
}

/// The permanent record of a sandbox. Its changing state is in its host's slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub id: SandboxId,
    pub instance: InstanceId,
    pub slot: u32,
    pub request: RequestId,
    /// Whether a host was ready when it was asked for.
    pub warm: bool,
    pub created_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    /// The owner of the token that created it. The HTTP API hides a sandbox that has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerName>,
    /// `None` in records that lack it, such as those that `pool recover` rebuilds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command_key: Option<CommandKey>,
    #[serde(default, skip_serializing_if = "ClassName::is_default")]
    pub class: ClassName,
    /// `None` if the claim recorded no address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<HostAddress>,
}

impl Sandbox {
    /// The key of a sandbox's record.
    pub fn key_of(id: &SandboxId) -> Key {
        Key::new(format!("sandbox#{id}"), "sandbox")
    }

    /// The request of a record that `pool recover` rebuilds, since the real one is lost.
    pub fn recovered_request(id: &SandboxId) -> RequestId {
        (format!("recovered-{id}").parse()).expect("a sandbox's id is short and printable")
    }

    /// Whether `pool recover` rebuilt this record.
    pub fn was_recovered(&self) -> bool {
        self.request == Self::recovered_request(&self.id)
    }
}

impl Record for Sandbox {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }

    fn has_class(&self) -> bool {
        !self.class.is_default()
    }
}

/// The sandbox that a request was answered with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub sandbox: SandboxId,
}

impl Request {
    /// The key of a request's record.
    pub fn key_of(id: &RequestId) -> Key {
        Key::new(format!("request#{id}"), "request")
    }
}

impl Record for Request {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }
}
