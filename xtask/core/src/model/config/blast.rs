//! The `blast_radius` section.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::scalars::{choice, count};
use crate::model::checks::PathKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Budget {
    /// How many other sandboxes a compromise of one may reach, from its container or as root on its host.
    #[serde(deserialize_with = "count")]
    pub max_sandboxes: u32,
    /// Kinds of path that neither may have, such as `internet`, `private-network` or `open-resolver`.
    #[serde(deserialize_with = "kinds")]
    pub forbid: Vec<PathKind>,
}

fn kinds<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathKind>, D::Error> {
    #[derive(Deserialize)]
    struct Named(#[serde(deserialize_with = "choice")] PathKind);

    let named = Vec::<Named>::deserialize(input)?;
    Ok(named.into_iter().map(|it| it.0).collect())
}
