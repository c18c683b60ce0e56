//! The `blast_radius` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::checks::PathKind;

/// The `blast_radius` section: the most that a compromised sandbox may reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Budget {
    /// How many other sandboxes a compromise of one may reach, from its container or as root on its host.
    pub max_sandboxes: u32,
    /// Kinds of path that neither may have, such as `internet`, `private-network` or `open-resolver`.
    pub forbid: Vec<PathKind>,
    /// Kinds of path that the account may have although the fleet's design has none. Any other such kind fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<PathKind>,
}
