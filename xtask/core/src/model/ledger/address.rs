//! Which sandbox had a private address when. The egress proxy knows a sandbox only by its address, and EC2 gives that
//! to another instance once the host is terminated.

use std::net::Ipv4Addr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Host, HostState, Key, Record};
use crate::model::ids::SandboxId;
use crate::model::instance::Instance;

/// A host's private address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostAddress {
    pub ip: Ipv4Addr,
    /// When the host last started before its claim. That is after the address's last holder ended and before this
    /// sandbox began, and it is by AWS's clock, as the proxy's records are.
    pub since: Timestamp,
}

impl HostAddress {
    /// The address of a running instance.
    pub fn of(instance: &Instance) -> Option<Self> {
        Some(Self {
            ip: instance.address?,
            since: instance.launched_at?,
        })
    }
}

/// The record that a sandbox was given a host with this address. It ends the time of the sandbox before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AddressUse {
    #[serde(flatten)]
    pub address: HostAddress,
    pub sandbox: SandboxId,
}

impl AddressUse {
    /// The partition that holds every use of `ip`.
    pub fn partition(ip: Ipv4Addr) -> String {
        format!("address#{ip}")
    }
}

impl Record for AddressUse {
    fn key(&self) -> Key {
        let sort = format!("{:.0}#{}", self.address.since, self.sandbox);
        Key::new(Self::partition(self.address.ip), sort)
    }
}

/// The record that a sandbox's host was found to be gone. From then its address is not the sandbox's, even if the ledger
/// lacks the next [`AddressUse`], as it may after a restore.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostEnd {
    pub sandbox: SandboxId,
    pub at: Timestamp,
    /// Whether the ledger lost its real end, so that `at` is only the last time at which it is known to have been there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_lower_bound: bool,
}

impl HostEnd {
    /// The end of the sandbox on `host`, whose instance is gone `now`. If nothing has seen the host since the ledger's
    /// `last_loss`, it may have ended in the lost time, and another sandbox may have had its address since.
    pub fn of(host: &Host, last_loss: Option<Timestamp>, now: Timestamp) -> Option<Self> {
        let retired = (host.state == HostState::Retiring).then_some(host.since);
        let seen = [
            host.audited.as_ref().map(|it| it.at),
            host.history.claim.as_ref().map(|it| it.at),
            retired.filter(|at| Some(*at) < last_loss),
        ];
        let seen = seen
            .into_iter()
            .flatten()
            .fold(host.launch.at, Timestamp::max);
        let is_lower_bound = Some(seen) < last_loss;
        Some(Self {
            sandbox: host.sandbox.clone()?,
            at: if is_lower_bound { seen } else { now },
            is_lower_bound,
        })
    }

    /// The partition that holds those of one sandbox. It has several only if a slot was set back.
    pub fn partition(sandbox: &SandboxId) -> String {
        format!("ended#{sandbox}")
    }
}

impl Record for HostEnd {
    fn key(&self) -> Key {
        Key::new(Self::partition(&self.sandbox), self.at.to_string())
    }
}
