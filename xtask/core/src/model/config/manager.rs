//! The `manager` section.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::validate::{Checked, retention};
use super::{Base, Config};
use crate::model::ids::InstanceType;

/// The `manager` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Manager {
    /// Whether `apply` makes the network and log group that `pool install` needs. Turning it off again removes them, with the installed manager and its logs.
    pub enabled: bool,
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

pub(super) fn validate(config: &Config) -> Checked {
    retention(&["manager", "log_days"], config.manager.log_days)
}
