//! The configuration as `apply` last finished it, kept in the account. It lets `--fleet NAME` work
//! without the file, and lets `drift` tell a change in AWS from a change in the file.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::spec::{Json, Parameter, Spec};
use super::{Blueprint, Kind, Resource, check_limits};
use crate::model::config::{self, Config};
use crate::model::ids::FleetName;

const SCHEMA: u64 = 1;
const TOOL: &str = env!("CARGO_PKG_VERSION");

pub fn config_parameter(fleet: &FleetName) -> String {
    format!("/onehost/{fleet}/config")
}

/// Where `image build --promote` records the image that new hosts boot. No blueprint lists it.
pub fn image_parameter(fleet: &FleetName) -> String {
    format!("/onehost/{fleet}/image")
}

#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    pub config: Config,
    /// The version of onehost that applied it.
    pub tool: String,
    digest: String,
}

/// Why the parameter gives no configuration.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format {0}, and this onehost reads format {SCHEMA}; upgrade onehost")]
    Newer(u64),
    #[error("{0}")]
    Invalid(String),
}

impl Published {
    pub fn parse(value: &Value) -> Result<Self, Unreadable> {
        match value["schema"].as_u64() {
            Some(SCHEMA) => {}
            Some(newer) if newer > SCHEMA => return Err(Unreadable::Newer(newer)),
            _ => {
                let problem = "it is not what `onehost apply` writes";
                return Err(Unreadable::Invalid(problem.into()));
            }
        }
        let text = |key: &str| value[key].as_str().unwrap_or_default().to_owned();
        let tool = text("tool");
        let config =
            config::from_value(value["config"].clone(), check_limits).map_err(|problem| {
                // It may have a key that came after this version.
                let whose = match tool.as_str() {
                    "" | TOOL => String::new(),
                    other => format!("onehost {other} applied it, and this is {TOOL}: "),
                };
                Unreadable::Invalid(format!("{whose}{problem}; {}", problem.hint))
            })?;
        Ok(Self {
            config,
            tool,
            digest: text("blueprint"),
        })
    }

    /// The blueprint that was applied, unless it came from a build of onehost that draws another.
    pub fn blueprint(&self) -> Option<Blueprint> {
        let blueprint = Blueprint::new(&self.config);
        (digest(&blueprint.resources) == self.digest).then_some(blueprint)
    }

    pub(crate) fn size_of(config: &Config) -> usize {
        parameter(config, &[]).text().len()
    }
}

pub(super) fn add(blueprint: &mut Blueprint) {
    let parameter = parameter(&blueprint.config, &blueprint.resources);
    blueprint.add("config", Spec::Parameter(parameter));
}

fn parameter(config: &Config, resources: &[Resource]) -> Parameter {
    Parameter {
        name: config_parameter(&config.name),
        value: Json::Plain(json!({
            "schema": SCHEMA,
            "tool": TOOL,
            "blueprint": digest(resources),
            "config": config,
        })),
    }
}

fn digest(resources: &[Resource]) -> String {
    let others: Vec<_> = resources
        .iter()
        .filter(|resource| resource.address.kind != Kind::Parameter)
        .collect();
    hex::encode(&Sha256::digest(json!(others).to_string())[..8])
}
