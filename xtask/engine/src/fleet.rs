//! One fleet in one account: what every action starts from.

use jiff::Timestamp;
use onehost_core::account::Identity;
use onehost_core::blueprint::{Blueprint, Published, config_parameter};
use onehost_core::config::Config;
use onehost_core::ids::FleetName;

use crate::cloud::{Cloud, World};
use crate::patience::retry;
use crate::{Error, Result};

pub struct Fleet {
    pub(crate) cloud: Cloud,
    pub blueprint: Blueprint,
    pub identity: Identity,
}

impl Fleet {
    /// Finds out whose credentials these are, and refuses those of the wrong account.
    pub async fn connect(cloud: Cloud, config: &Config) -> Result<Self> {
        let identity = retry(&*cloud.world, || cloud.provisioner.identity()).await?;
        if let Some(account) = config
            .account
            .as_ref()
            .filter(|account| account.as_str() != identity.account)
        {
            return Err(Error::usage(
                format!(
                    "fleet {} belongs in account {account}, but these credentials are for {}",
                    config.name, identity.account
                ),
                "choose another profile with --profile",
            ));
        }
        Ok(Self {
            cloud,
            blueprint: Blueprint::new(config),
            identity,
        })
    }

    /// The configuration that `apply` published for the fleet called `name`.
    pub async fn published(cloud: &Cloud, name: &FleetName) -> Result<Config> {
        let parameter = config_parameter(name);
        let Some(text) = retry(&*cloud.world, || cloud.parameters.get(&parameter)).await? else {
            return Err(Error::usage(
                format!("no fleet called {name} has been applied in this account and region"),
                "check --fleet, --profile and --region, or give --config",
            ));
        };
        let unreadable = |problem: String| {
            Error::failed(
                format!("the parameter {parameter} cannot be used: {problem}"),
                "give the fleet's file with --config",
            )
        };
        let published = Published::parse(&serde_json::from_str(&text).unwrap_or_default())
            .map_err(unreadable)?;
        if published.config.name != *name {
            return Err(unreadable(format!(
                "it describes the fleet {}",
                published.config.name
            )));
        }
        Ok(published.config)
    }

    pub fn config(&self) -> &Config {
        &self.blueprint.config
    }

    pub fn now(&self) -> Timestamp {
        self.cloud.world.now()
    }

    pub(crate) fn world(&self) -> &dyn World {
        &*self.cloud.world
    }

    /// 32 hex digits that nobody can guess, for a nonce or an idempotency token.
    pub(crate) fn token(&self) -> String {
        format!("{:032x}", self.cloud.world.random())
    }
}
