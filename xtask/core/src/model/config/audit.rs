//! The `audit` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::validate::Checked;

/// A year under audit, and five weeks in which to audit it.
const LOCK_DAYS: u32 = 400;

fn is_default_lock(days: &u32) -> bool {
    *days == LOCK_DAYS
}

/// The `audit` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Audit {
    /// The greatest age of the image that hosts are launched from: 1 to 3,650 days.
    #[schemars(range(min = 1, max = 3650))]
    pub max_image_days: u32,
    /// How far back Systems Manager's history is searched for foreign commands and sessions: 1 to 720 hours, which is all that it keeps.
    #[schemars(range(min = 1, max = 720))]
    pub history_hours: u32,
    /// For how long nobody, the account's root user included, can change or delete a result that `check` has stored: 1 to 3,650 days.
    #[schemars(range(min = 1, max = 3650))]
    #[serde(skip_serializing_if = "is_default_lock")]
    #[schemars(extend("default" = LOCK_DAYS))]
    pub lock_days: u32,
    /// The ARNs of the users and roles that may be able to get at hosts or the ledger, besides the fleet's own and those that AWS links to its services. `*` stands for any text. If this is set, any other fails the audit. If not, only one that another account can assume does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_principals: Option<Vec<String>>,
    /// Failures that `audit` and `check` accept, each until a date. The pool accepts them too, but for `imdsv2`, `never-reused`, a host's own devices and the checks inside a host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<super::AuditWaiver>,
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            max_image_days: 30,
            history_hours: 48,
            lock_days: LOCK_DAYS,
            trusted_principals: None,
            waivers: Vec::new(),
        }
    }
}

pub(super) fn validate(config: &Config) -> Checked {
    super::waivers::validate(&config.audit.waivers, &["audit", "waivers"])
}
