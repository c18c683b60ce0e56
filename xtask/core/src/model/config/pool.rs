//! The `pool` section.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::validate::{Checked, require};

/// The `pool` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Pool {
    /// How many blank hosts are kept running, ready to be claimed.
    pub warm: u32,
    /// How many more are kept stopped. They cost only their disks, and reserve no capacity.
    pub standby: u32,
    /// The most hosts that may exist at once, in any state: 1 to 2,400, Systems Manager's default quota.
    #[schemars(range(min = 1, max = 2400))]
    pub max: u32,
    /// How long a host has to boot and pass the audit: 10 to 3,600 seconds.
    #[schemars(range(min = 10, max = 3600))]
    pub admission_seconds: u32,
    /// The greatest age of a blank host, from its launch: 2 to 2,160 hours.
    #[schemars(range(min = 2, max = 2160))]
    pub max_age_hours: u32,
    /// How often each running host is audited again: 1 to 1,440 minutes.
    #[schemars(range(min = 1, max = 1440))]
    pub audit_minutes: u32,
    /// What happens to a sandbox's host that fails an audit: quarantine it and `stop` it, quarantine it and `keep-running`, or `terminate` it.
    pub on_failed_audit: OnFailedAudit,
    /// How long an instance with the fleet's tags may be unknown to the ledger before it is terminated: 1 to 10,080 minutes.
    #[schemars(range(min = 1, max = 10080))]
    pub stray_minutes: u32,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            warm: 2,
            standby: 0,
            max: 50,
            admission_seconds: 600,
            max_age_hours: 168,
            audit_minutes: 60,
            on_failed_audit: OnFailedAudit::Stop,
            stray_minutes: 15,
        }
    }
}

impl Pool {
    /// For how many minutes what a manager saw still counts: two rounds of audits, and a margin.
    pub fn evidence_minutes(&self) -> i64 {
        i64::from(self.audit_minutes) * 2 + 10
    }

    /// How long a host has to boot and pass the audit.
    pub fn admission(&self) -> SignedDuration {
        SignedDuration::from_secs(self.admission_seconds.into())
    }

    /// The greatest age of a blank host.
    pub fn max_age(&self) -> SignedDuration {
        SignedDuration::from_hours(self.max_age_hours.into())
    }
}

/// What happens to a sandbox's host that fails an audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(description = "")]
pub enum OnFailedAudit {
    Stop,
    KeepRunning,
    Terminate,
}

pub(super) fn validate(config: &Config) -> Checked {
    let pool = &config.pool;
    require(
        pool.warm <= pool.max,
        &["pool", "warm"],
        format!(
            "{} warm hosts are more than pool.max, {}",
            pool.warm, pool.max
        ),
        "lower pool.warm or raise pool.max",
    )?;
    require(
        pool.standby <= pool.max - pool.warm,
        &["pool", "standby"],
        format!(
            "{} warm and {} standby hosts are more than pool.max, {}",
            pool.warm, pool.standby, pool.max
        ),
        "lower pool.standby or raise pool.max",
    )?;
    // AWS keeps five addresses of each subnet, and the two endpoints that every fleet has take one each. S3's, which
    // only some have, is not counted: that would refuse stored files, such as a /24 with the default `pool.max`.
    let per_zone = (1 << (32 - 3 - config.network.cidr.prefix_len())) - 7;
    let room = per_zone * config.network.zones.count();
    require(
        pool.max as usize <= room,
        &["pool", "max"],
        format!(
            "{} hosts do not fit in the {room} addresses of the fleet's subnets",
            pool.max
        ),
        "lower pool.max, widen network.cidr or add a zone",
    )
}
