//! The `api` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::Config;
use super::scalars::{count, whole_number};
use super::validate::{Checked, in_range};
use crate::model::ids::OwnerName;

/// As many as a pool can hold.
const LARGEST_QUOTA: usize = 2400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Api {
    /// How many sandboxes an owner may have at once, stopped ones included, from 0 to 2,400.
    #[serde(deserialize_with = "count")]
    #[schemars(range(max = 2400))]
    pub quota: u32,
    /// Quotas that differ from that, by the owner's name.
    #[serde(deserialize_with = "quotas")]
    pub quotas: BTreeMap<OwnerName, u32>,
    /// How many requests one manager takes from an owner in a minute. All may come at once.
    #[serde(deserialize_with = "count")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub requests_per_minute: u32,
    /// How many requests without a good token or preview URL one manager takes from an address in a minute.
    #[serde(deserialize_with = "count")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub failures_per_minute: u32,
    /// How many of an owner's requests one manager works on at once.
    #[serde(deserialize_with = "count")]
    #[schemars(range(min = 1, max = 1000))]
    pub concurrent_requests: u32,
    /// How many files and folders one manager holds on its disk at once. An owner gets half of them, rounded up.
    #[serde(deserialize_with = "count")]
    #[schemars(range(min = 1, max = 1000))]
    pub concurrent_transfers: u32,
    /// The largest file or archive that may be uploaded, from 1 to 1,024 MiB.
    #[serde(deserialize_with = "count")]
    #[schemars(range(min = 1, max = 1024))]
    pub upload_mib: u32,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            quota: 10,
            quotas: BTreeMap::new(),
            requests_per_minute: 600,
            failures_per_minute: 60,
            concurrent_requests: 16,
            concurrent_transfers: 4,
            upload_mib: 1024,
        }
    }
}

impl Api {
    pub fn quota_of(&self, owner: &OwnerName) -> u32 {
        self.quotas.get(owner).copied().unwrap_or(self.quota)
    }
}

fn quotas<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<OwnerName, u32>, D::Error> {
    let read = |(owner, value)| match whole_number(&value) {
        Ok(quota) => Ok((owner, quota)),
        Err(problem) => Err(Error::custom(format!("for {owner}, {problem}"))),
    };
    BTreeMap::<OwnerName, Value>::deserialize(input)?
        .into_iter()
        .map(read)
        .collect()
}

pub(super) fn validate(config: &Config) -> Checked {
    let api = &config.api;
    for (key, value, least, most) in [
        ("quota", api.quota, 0, LARGEST_QUOTA),
        ("requests_per_minute", api.requests_per_minute, 1, 1_000_000),
        ("failures_per_minute", api.failures_per_minute, 1, 1_000_000),
        ("concurrent_requests", api.concurrent_requests, 1, 1000),
        ("concurrent_transfers", api.concurrent_transfers, 1, 1000),
        ("upload_mib", api.upload_mib, 1, 1024),
    ] {
        in_range(&["api", key], value as usize, least, most)?;
    }
    api.quotas.iter().try_for_each(|(owner, quota)| {
        in_range(
            &["api", "quotas", owner.as_str()],
            *quota as usize,
            0,
            LARGEST_QUOTA,
        )
    })
}
