//! What a builder is asked to do, and what it answers.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::document::DocumentKind;
use super::user_data::ssm_agent_user_data;
use crate::model::config::Image;
use crate::model::ids::is_image_id;

/// A request to [`DocumentKind::Bake`]. A fleet's own part of the recipe travels here, so that the
/// document is the same for every fleet.
#[derive(Clone, Copy, Debug)]
pub enum BakeTask<'a> {
    /// Answered by [`BakeResult`].
    Build(&'a Image),
    /// Answered by [`BakeLog`], even while the recipe runs.
    Log,
    /// Answered by [`PackagePage`].
    Packages { skip: usize },
}

impl BakeTask<'_> {
    /// Room for a whole configuration, of which the steps are a part.
    pub const MAX_CHARACTERS: usize = 12_000;

    /// The value of the document's `request` parameter.
    pub fn parameter(self) -> String {
        // In alphabetical order, so that the bytes are the same whether or not serde_json sorts keys.
        let request = match self {
            Self::Build(image) => json!({
                "host_steps": image.host_steps,
                "sandbox": image.sandbox,
                "sandbox_steps": image.sandbox_steps,
                "task": "build",
            }),
            Self::Log => json!({ "task": "log" }),
            Self::Packages { skip } => json!({ "skip": skip, "task": "packages" }),
        };
        BASE64_STANDARD.encode(request.to_string())
    }
}

/// Identifies all that shapes an image but its base. The probe and the agent travel in their own
/// documents instead.
pub fn recipe_hash(image: &Image) -> String {
    let recipe = json!([
        ssm_agent_user_data(""),
        DocumentKind::Bake.script(),
        DocumentKind::Seal.script(),
        BakeTask::Build(image).parameter(),
        image.disk_gib,
    ]);
    hex::encode(Sha256::digest(recipe.to_string()))
}

/// A builder's reply once the recipe has run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BakeResult {
    #[serde(deserialize_with = "image_id")]
    pub sandbox_image: String,
}

/// As much of the log's end as fits in a reply.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct BakeLog {
    pub log: String,
}

/// As many lines of the package list as fit in a reply.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PackagePage {
    pub lines: Vec<String>,
    pub total: usize,
}

fn image_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Some(String::deserialize(deserializer)?)
        .filter(|id| is_image_id(id))
        .ok_or_else(|| de::Error::custom("an image id is `sha256:` and 64 hex digits"))
}
