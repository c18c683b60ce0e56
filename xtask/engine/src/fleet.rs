//! One fleet in one account: what every action starts from.

use std::sync::Arc;

use jiff::Timestamp;
use onehost_core::audit::Subject;
use onehost_core::model::config::{Config, SandboxClass};
use onehost_core::model::fault::Class;
use onehost_core::model::ids::{ClassName, FleetName, OwnerName};
use onehost_core::model::ledger::Sandbox;
use onehost_core::provision::account::Identity;
use onehost_core::provision::blueprint::{
    Blueprint, PublishedConfig, PublishedConfigError, config_parameter,
};
use onehost_core::provision::resource::{Address, Bucket, Kind, Spec};

use crate::cloud::{Cloud, Reply, World};
use crate::direct::Direct;
use crate::pool::Term;
use crate::provision::lock::Guard;
use crate::read_ahead::ReadAhead;
use crate::retry::retry;
use crate::sandbox::MemoryBudget;
use crate::shared::Shared;
use crate::{Error, Result};

/// A fleet's configuration, with the cloud that it is in. Clones share their caches and their rate limits.
#[derive(Clone)]
pub struct Fleet {
    pub(crate) cloud: Cloud,
    pub blueprint: Arc<Blueprint>,
    pub identity: Identity,
    pub(crate) shared: Arc<Shared>,
    /// The class that images are built and hosts launched for.
    pub(crate) class: Arc<SandboxClass>,
    /// Set for the manager that holds the lease, whose writes all depend on it.
    pub(crate) term: Option<Arc<Term>>,
    /// Set for a run that deletes resources. It says what keeps other such runs away.
    pub(crate) guard: Option<Guard>,
    /// Set for a caller of the HTTP API, for whom no other owner's sandbox exists.
    pub(crate) owner: Option<OwnerName>,
    pub(crate) memory_budget: Option<Arc<dyn MemoryBudget>>,
    /// Set for a manager that serves the API.
    pub(crate) direct: Option<Arc<Direct>>,
    pub(crate) read_ahead: Option<Arc<ReadAhead>>,
}

impl Fleet {
    /// Finds out whose credentials these are, and refuses those of the wrong account.
    pub async fn connect(cloud: Cloud, config: &Config) -> Result<Self> {
        Self::of_blueprint(cloud, Arc::new(Blueprint::new(config))).await
    }

    /// Like [`Self::connect`], for a blueprint that has been built already.
    pub async fn of_blueprint(cloud: Cloud, blueprint: Arc<Blueprint>) -> Result<Self> {
        let config = &blueprint.config;
        let identity = Self::caller(&cloud).await?;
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
            class: config.default_class().into(),
            blueprint,
            identity,
            shared: Arc::default(),
            term: None,
            guard: None,
            owner: None,
            memory_budget: None,
            direct: None,
            read_ahead: None,
        })
    }

    /// Whose credentials these are.
    pub async fn caller(cloud: &Cloud) -> Result<Identity> {
        Ok(retry(&*cloud.world, || cloud.provisioner.identity()).await?)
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
        let unreadable = |problem: PublishedConfigError| {
            Error::failed(
                format!("the parameter {parameter} cannot be used: {problem}"),
                match problem {
                    PublishedConfigError::Newer(_) => "",
                    PublishedConfigError::Invalid(_) => "give the fleet's file with --config",
                },
            )
        };
        let published = PublishedConfig::parse(&serde_json::from_str(&text).unwrap_or_default())
            .map_err(unreadable)?;
        if published.config.name != *name {
            return Err(unreadable(PublishedConfigError::Invalid(format!(
                "it describes the fleet {}",
                published.config.name
            ))));
        }
        Ok(published.config)
    }

    /// The fleet as `apply` has published it since, if that differs.
    pub async fn republished(&self) -> Result<Option<Self>> {
        let config = Self::published(&self.cloud, &self.config().name).await?;
        match config == *self.config() {
            true => Ok(None),
            false => Ok(Some(Self {
                direct: self.direct.clone(),
                ..Self::connect(self.cloud.clone(), &config).await?
            })),
        }
    }

    /// The fleet as `owner` sees it: it finds only that owner's sandboxes, and claims within that owner's quota.
    pub fn on_behalf_of(&self, owner: &OwnerName) -> Self {
        Self {
            owner: Some(owner.clone()),
            ..self.clone()
        }
    }

    /// The same fleet, whose images and launches are those of the class called `name`.
    pub fn for_class(&self, name: &ClassName) -> Result<Self> {
        let class = (self.config().class(name))
            .map_err(|unknown| Error::usage(unknown.to_string(), "choose one of those"))?;
        Ok(self.with_class(class))
    }

    pub(crate) fn with_class(&self, class: SandboxClass) -> Self {
        Self {
            class: class.into(),
            ..self.clone()
        }
    }

    /// The fleet once for each class that images are built for, the default one first.
    pub fn for_each_image_class(&self) -> Vec<Self> {
        let classes = self.config().image_classes().into_iter();
        classes.map(|it| self.with_class(it)).collect()
    }

    /// The class that it acts for, which is the default one unless [`Self::for_class`] has chosen another.
    pub fn class(&self) -> &SandboxClass {
        &self.class
    }

    /// The same fleet, which reserves from `budget` before it reads a host's large answer into memory.
    pub fn with_memory_budget(self, budget: Arc<dyn MemoryBudget>) -> Self {
        Self {
            memory_budget: Some(budget),
            ..self
        }
    }

    /// The same fleet, whose tasks go straight to the agents of hosts that take connections.
    pub fn with_dialer(self, dialer: Arc<dyn crate::direct::Dialer>) -> Self {
        Self {
            direct: Some(Arc::new(Direct::new(dialer))),
            ..self
        }
    }

    /// The owner that it acts for, if any.
    pub fn owner(&self) -> Option<&OwnerName> {
        self.owner.as_ref()
    }

    /// The same fleet, reached with other credentials of the same account.
    pub fn with_cloud(&self, cloud: Cloud) -> Self {
        Self {
            cloud,
            ..self.clone()
        }
    }

    /// Sets the fleet's parameter `name`.
    pub(crate) async fn put_parameter(&self, name: &str, value: &str) -> Reply<()> {
        let tags = self.config().tags_for(name);
        let name = Kind::Parameter.named(name).aws_name(self.config());
        let parameters = &self.cloud.parameters;
        // Parameter Store takes tags only when it creates.
        match retry(self.world(), || parameters.create(&name, value, &tags)).await {
            Err(fault) if fault.class == Class::AlreadyExists => {
                retry(self.world(), || parameters.overwrite(&name, value)).await
            }
            reply => reply,
        }
    }

    /// One of the fleet's buckets, as requests about its objects name it.
    pub(crate) fn bucket(&self, address: &Address) -> Bucket {
        // Its name holds no reference but the account, and its policy is not used here.
        match (self.blueprint.get(address)).map(|it| it.resolve(|_| self.identity.account.clone()))
        {
            Some(Spec::Bucket(bucket)) => bucket,
            _ => unreachable!("every blueprint has both buckets"),
        }
    }

    /// The fleet, as a report names it.
    pub fn subject(&self) -> Subject {
        Subject::of_fleet(
            &self.config().name,
            &self.identity.account,
            &self.config().region,
        )
    }

    pub(crate) fn sees(&self, sandbox: &Sandbox) -> bool {
        self.owner.is_none() || self.owner == sandbox.owner
    }

    /// The configuration that the blueprint was built from.
    pub fn config(&self) -> &Config {
        &self.blueprint.config
    }

    /// The date and time, by the [`World`]'s clock.
    pub fn now(&self) -> Timestamp {
        self.cloud.world.now()
    }

    /// The clock and the source of randomness.
    pub fn world(&self) -> &dyn World {
        &*self.cloud.world
    }

    /// 32 hex digits that nobody can guess, for a nonce or an idempotency token.
    pub(crate) fn random_token(&self) -> String {
        format!("{:032x}", self.cloud.world.random())
    }
}
