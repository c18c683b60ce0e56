//! The configuration as `apply` last finished it, kept in the account. It lets `--fleet NAME` work
//! without the file, and lets `drift` tell a change in AWS from a change in the file.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Blueprint, Resource, check_limits};
use crate::model::config::{self, Config};
use crate::model::ids::FleetName;
use crate::provision::resource::{Address, Json, Kind, Parameter, Spec};

/// The format of the parameter's value.
const SCHEMA: u64 = 1;
const TOOL: &str = env!("CARGO_PKG_VERSION");

/// The address of the parameter that holds the published configuration.
pub fn config_address() -> Address {
    Kind::Parameter.named("config")
}

/// The name of the parameter that holds the published configuration.
pub fn config_parameter(fleet: &FleetName) -> String {
    format!("/onehost/{fleet}/config")
}

/// The configuration that `apply` last finished.
#[derive(Clone, Debug, PartialEq)]
pub struct PublishedConfig {
    pub config: Config,
    digest: String,
}

/// Why the parameter gives no configuration.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PublishedConfigError {
    #[error("it has format {0}, and this onehost reads format {SCHEMA}; upgrade onehost")]
    Newer(u64),
    #[error("{0}")]
    Invalid(String),
}

impl PublishedConfig {
    /// Reads the parameter's value.
    pub fn parse(value: &Value) -> Result<Self, PublishedConfigError> {
        match value["schema"].as_u64() {
            Some(SCHEMA) => {}
            Some(newer) if newer > SCHEMA => return Err(PublishedConfigError::Newer(newer)),
            _ => {
                let problem = "it is not what `onehost apply` writes";
                return Err(PublishedConfigError::Invalid(problem.into()));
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
                PublishedConfigError::Invalid(format!("{whose}{problem}; {}", problem.hint))
            })?;
        Ok(Self {
            config,
            digest: text("blueprint"),
        })
    }

    /// The blueprint that was applied, unless this build of onehost makes a different one of the configuration.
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
    blueprint.add(&config_address().name, Spec::Parameter(parameter));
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
