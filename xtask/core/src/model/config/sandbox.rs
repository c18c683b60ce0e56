//! The `sandbox` section.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::lifetime::{Lifetime, OnExpiry};

/// The `sandbox` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Sandboxes {
    /// How long a sandbox lives unless its claim says otherwise, or it is extended: 1 to 527,040 minutes (366 days).
    #[schemars(range(min = 1, max = Lifetime::LONGEST.as_mins()))]
    pub lifetime_minutes: u32,
    /// What happens then: `stop` keeps its files and its place under pool.max, and `delete` does not.
    pub on_expiry: OnExpiry,
    /// If set, a manager stops a sandbox that has had no command, job or preview for this long: 5 to 527,040 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 5, max = Lifetime::LONGEST.as_mins()))]
    pub idle_minutes: Option<u32>,
}

impl Default for Sandboxes {
    fn default() -> Self {
        Self {
            lifetime_minutes: 1440,
            on_expiry: OnExpiry::Stop,
            idle_minutes: None,
        }
    }
}

impl Sandboxes {
    /// How long a sandbox lives unless its claim says otherwise.
    pub fn lifetime(&self) -> SignedDuration {
        SignedDuration::from_mins(self.lifetime_minutes.into())
    }

    /// How long a sandbox may go unused before it is stopped.
    pub fn idle_limit(&self) -> Option<SignedDuration> {
        self.idle_minutes
            .map(|it| SignedDuration::from_mins(it.into()))
    }
}
