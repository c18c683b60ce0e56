//! The `drift` section.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Config;
use super::scalars::date;
use super::validate::{Checked, require};

/// The `drift` section.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Drift {
    /// Tags that others add and onehost leaves alone, by the start of their key. `aws:` tags are always left alone.
    pub ignore_tag_prefixes: Vec<String>,
    /// Differences that `drift` accepts and `apply` leaves in place, each until a date.
    pub waivers: Vec<DriftWaiver>,
}

/// A difference from the blueprint that is accepted until a date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct DriftWaiver {
    /// The resource as `drift` names it. `*` stands for any text.
    pub resource: String,
    /// The field as `drift` names it, or the description of a foreign resource. `*` stands for any text. Without it, every field is waived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Why the difference is acceptable.
    pub reason: String,
    /// The last day on which the waiver holds, in UTC, as YYYY-MM-DD.
    #[serde(deserialize_with = "date")]
    #[schemars(with = "String")]
    pub expires: Date,
}

pub(super) fn validate(config: &Config) -> Checked {
    for prefix in &config.drift.ignore_tag_prefixes {
        require(
            !prefix.is_empty(),
            &["drift", "ignore_tag_prefixes"],
            "an empty prefix would ignore every tag",
            "give the start of the keys to ignore",
        )?;
    }
    for (index, waiver) in config.drift.waivers.iter().enumerate() {
        let index = index.to_string();
        require(
            waiver.resource.contains('/'),
            &["drift", "waivers", &index, "resource"],
            format!("{:?} does not name a resource", waiver.resource),
            "copy the name that `drift` shows, such as role/host",
        )?;
        require(
            !waiver.reason.trim().is_empty(),
            &["drift", "waivers", &index, "reason"],
            "the reason is empty",
            "say why the difference is acceptable",
        )?;
    }
    Ok(())
}
