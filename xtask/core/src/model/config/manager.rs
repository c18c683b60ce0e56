//! The `manager` section.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validate::{Checked, require, retention};
use super::{Base, Config};
use crate::model::ids::InstanceType;

/// Where a host's agent takes managers' connections. It equals `PORT` in `direct.py`.
pub const AGENT_PORT: u16 = 9467;

/// The `manager` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Manager {
    /// Whether `apply` makes the network and log group that `pool install` needs. Turning it off again removes them, with the installed manager and its logs.
    pub enabled: bool,
    /// Whether the installed manager may connect to each host's agent, on TCP port 9467 with mutual TLS. Commands then take milliseconds, and otherwise go through Run Command. Unless it is set, it is on wherever `previews.ports` and `network.allow_cidrs` leave room for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direct: Option<bool>,
    /// The installed manager's instance type. Its architecture must be the binary's, and need not be the hosts'.
    pub instance_type: InstanceType,
    /// The vendor's image that the installed manager boots: `amazon-linux-2023` (glibc 2.34) or `debian-12` (glibc 2.36).
    pub base: Base,
    /// How many days the installed manager's logs are kept: one of the periods that CloudWatch Logs offers.
    pub log_days: u32,
}

impl Default for Manager {
    fn default() -> Self {
        Self {
            enabled: false,
            direct: None,
            instance_type: "t3.small".parse().expect("this is an instance type"),
            base: Base::default(),
            log_days: 365,
        }
    }
}

/// The address range of the installed manager's VPC. It never overlaps the hosts', so the two can be peered.
pub fn manager_range(config: &Config) -> Ipv4Net {
    let start = match config.network.cidr.addr().octets()[0] {
        10 => [192, 168, 255, 0],
        _ => [10, 255, 254, 0],
    };
    Ipv4Net::new_assert(start.into(), 28)
}

/// What keeps a fleet from having direct connections, if anything does.
fn obstacle(config: &Config) -> Option<&'static str> {
    let (ports, manager) = (&config.previews.ports, manager_range(config));
    if !config.manager.enabled {
        Some("this fleet has no installed manager")
    } else if ports.contains(&AGENT_PORT) {
        Some("previews.ports has the agent's port, 9467")
    } else if ports.len() >= super::previews::MAX_PORTS {
        Some("previews.ports leaves no room in the manager's security group")
    } else if (config.network.allow_cidrs.iter()).any(|it| manager.contains(it)) {
        Some("network.allow_cidrs has a part of the manager's range")
    } else {
        None
    }
}

impl Config {
    /// The range from which a host that is launched now takes connections to its agent. `None` if it takes none.
    pub fn agent_source(&self) -> Option<Ipv4Net> {
        let is_on = self.manager.direct != Some(false) && obstacle(self).is_none();
        is_on.then(|| manager_range(self))
    }

    /// The ports of a host that the installed manager may connect to. With any, the two VPCs are peered.
    pub fn ports_for_manager(&self) -> Vec<u16> {
        let agent = self.agent_source().map(|_| AGENT_PORT);
        self.previews.ports.iter().copied().chain(agent).collect()
    }
}

pub(super) fn validate(config: &Config) -> Checked {
    let obstacle = obstacle(config).filter(|_| config.manager.direct == Some(true));
    require(
        obstacle.is_none(),
        &["manager", "direct"],
        obstacle.unwrap_or_default(),
        "change that, or remove manager.direct",
    )?;
    retention(&["manager", "log_days"], config.manager.log_days)
}
