//! The `api` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::validate::{Checked, in_range};
use crate::model::ids::OwnerName;

/// As many as a pool can hold.
const LARGEST_QUOTA: usize = 2400;

/// The `api` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Api {
    /// How many sandboxes an owner may have at once, stopped ones included, from 0 to 2,400.
    #[schemars(range(max = LARGEST_QUOTA))]
    pub quota: u32,
    /// Quotas that differ from that, by the owner's name.
    pub quotas: BTreeMap<OwnerName, u32>,
    /// How many requests one manager takes from an owner in a minute. All may come at once.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub requests_per_minute: u32,
    /// How many requests without a good token or preview URL one manager takes from an address in a minute.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub failures_per_minute: u32,
    /// How many of an owner's requests one manager works on at once. Signals, input and terminal sizes are counted apart, with the same limit, so that no number of commands can hold them up.
    #[schemars(range(min = 1, max = 1000))]
    pub concurrent_requests: u32,
    /// How many files and folders one manager holds on its disk at once. An owner gets half of them, rounded up.
    #[schemars(range(min = 1, max = 1000))]
    pub concurrent_transfers: u32,
    /// The largest file or archive that may be uploaded, from 1 to 1,024 MiB.
    #[schemars(range(min = 1, max = 1024))]
    pub upload_mib: u32,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            quota: 10,
            quotas: BTreeMap::new(),
            requests_per_minute: 6000,
            failures_per_minute: 60,
            concurrent_requests: 200,
            concurrent_transfers: 4,
            upload_mib: 1024,
        }
    }
}

impl Api {
    /// How many sandboxes `owner` may have at once.
    pub fn quota_of(&self, owner: &OwnerName) -> u32 {
        self.quotas.get(owner).copied().unwrap_or(self.quota)
    }
}

pub(super) fn validate(config: &Config) -> Checked {
    config.api.quotas.iter().try_for_each(|(owner, quota)| {
        in_range(
            &["api", "quotas", owner.as_str()],
            *quota as usize,
            0,
            LARGEST_QUOTA,
        )
    })
}
