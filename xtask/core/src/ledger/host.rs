//! A host's life. These methods are the only edges between its states, and none leads back to `ready`.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::{ImageId, InstanceId, InstanceType, SandboxId};

/// How long EC2 may take to show a new instance. AWS advises allowing up to five minutes.
const VISIBILITY: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HostState {
    /// The intent is recorded; the instance may or may not exist.
    Launching,
    /// Booting, and not yet through the audit.
    Admitting,
    Ready,
    Assigned,
    /// To be terminated. There is no way back.
    Retiring,
    /// Its owner is in doubt. It gets no work, and its disk is kept.
    Quarantined,
}

impl HostState {
    pub const ALL: [Self; 6] = [
        Self::Launching,
        Self::Admitting,
        Self::Ready,
        Self::Assigned,
        Self::Retiring,
        Self::Quarantined,
    ];

    /// Whether a host in this state holds nobody's data.
    pub fn is_blank(self) -> bool {
        matches!(self, Self::Launching | Self::Admitting | Self::Ready)
    }
}

impl fmt::Display for HostState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// One call of RunInstances, recorded before it is made so that it can be repeated exactly. A
/// client token holds only within one zone, so the subnet is part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub token: String,
    pub at: Timestamp,
    pub image: ImageId,
    pub instance_type: InstanceType,
    pub subnet: String,
    pub security_groups: Vec<String>,
    pub public_address: bool,
    pub template: String,
    pub template_version: String,
}

impl Launch {
    /// Whether it is so long ago that an instance which EC2 does not list does not exist.
    pub fn has_settled(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) > VISIBILITY
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub state: HostState,
    pub since: Timestamp,
    pub launch: Launch,
    /// The id of the container image that its machine image was baked with.
    pub sandbox_image: String,
    pub instance: Option<InstanceId>,
    /// The id of the container that it was admitted with.
    pub container: Option<String>,
    pub sandbox: Option<SandboxId>,
    /// Why it is retiring or quarantined.
    pub reason: Option<String>,
}

impl Host {
    pub fn intended(launch: Launch, sandbox_image: String) -> Self {
        Self {
            state: HostState::Launching,
            since: launch.at,
            launch,
            sandbox_image,
            instance: None,
            container: None,
            sandbox: None,
            reason: None,
        }
    }

    pub fn launched(&self, instance: InstanceId, now: Timestamp) -> Option<Self> {
        let next = self.edge(&[HostState::Launching], HostState::Admitting, now)?;
        Some(Self {
            instance: Some(instance),
            ..next
        })
    }

    pub fn admitted(&self, container: String, now: Timestamp) -> Option<Self> {
        let next = self.edge(&[HostState::Admitting], HostState::Ready, now)?;
        self.sandbox.is_none().then_some(Self {
            container: Some(container),
            ..next
        })
    }

    pub fn assigned(&self, sandbox: SandboxId, now: Timestamp) -> Option<Self> {
        let next = self.edge(&[HostState::Ready], HostState::Assigned, now)?;
        self.sandbox.is_none().then_some(Self {
            sandbox: Some(sandbox),
            ..next
        })
    }

    pub fn retiring(&self, reason: &str, now: Timestamp) -> Option<Self> {
        let from = [
            HostState::Admitting,
            HostState::Ready,
            HostState::Assigned,
            HostState::Quarantined,
        ];
        Some(Self {
            reason: Some(reason.into()),
            ..self.edge(&from, HostState::Retiring, now)?
        })
    }

    pub fn quarantined(&self, reason: &str, now: Timestamp) -> Option<Self> {
        let from = [HostState::Admitting, HostState::Ready, HostState::Assigned];
        Some(Self {
            reason: Some(reason.into()),
            ..self.edge(&from, HostState::Quarantined, now)?
        })
    }

    fn edge(&self, from: &[HostState], to: HostState, now: Timestamp) -> Option<Self> {
        from.contains(&self.state).then(|| Self {
            state: to,
            since: now,
            ..self.clone()
        })
    }

    /// Why an instance with this owner tag cannot be what this record says, if it cannot.
    pub fn owner_conflict(&self, tag: Option<&str>) -> Option<String> {
        match (tag?, &self.sandbox) {
            (tag, Some(sandbox)) if tag == sandbox.as_str() => None,
            (tag, Some(sandbox)) => Some(format!(
                "the ledger gives it to {sandbox}, but its owner tag says {tag:?}"
            )),
            (tag, None) => Some(format!(
                "the ledger has it as blank, but its owner tag says {tag:?}"
            )),
        }
    }
}
