//! The typed graph of a fleet's resources. Apply, drift, the exports and the audit all read it, so
//! they cannot disagree.

mod dns;
mod endpoint;
mod evidence;
mod hosts;
mod iam;
mod limits;
mod manager;
mod network;
mod peering;
mod proxy;
mod published;
mod service;
mod transfer;
mod vpc_parts;

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

pub use self::endpoint::BALANCER;
pub use self::evidence::{evidence_bucket_address, signing_key_address};
pub use self::hosts::{
    ROOT_DEVICE, base_image_parameter, template_address, vendor_image_parameter,
};
pub(crate) use self::limits::check_limits;
pub use self::network::host_ranges;
pub use self::peering::manager_peering;
pub use self::proxy::{PROXY_BALANCER, QUERY_LOG};
pub use self::published::{
    PublishedConfig, PublishedConfigError, config_address, config_parameter,
};
pub use self::transfer::bucket_address;
use crate::model::config::Config;
use crate::model::ledger;
use crate::model::tags::Tags;
use crate::provision::resource::{
    Address, Document, InstanceProfile, Json, Kind, LogGroup, Ref, Spec, Table, Text,
};

/// One resource that a fleet should have.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Resource {
    pub address: Address,
    #[serde(flatten)]
    pub spec: Spec<Text>,
    pub tags: Tags,
    /// What must exist first, although the spec does not name it.
    #[serde(skip)]
    pub after: BTreeSet<Address>,
}

impl Resource {
    /// The spec with every reference replaced by what `lookup` says.
    pub fn resolve(&self, mut lookup: impl FnMut(&Ref) -> String) -> Spec {
        self.spec.resolve(&mut lookup)
    }

    /// The resources that this one refers to, or comes after.
    pub fn dependencies(&self) -> BTreeSet<Address> {
        let mut dependencies = self.after.clone();
        self.resolve(|reference| {
            if let Ref::Id(address) | Ref::Arn(address) | Ref::Version(address) = reference {
                dependencies.insert(address.clone());
            }
            String::new()
        });
        dependencies
    }
}

/// Every resource that a configuration calls for.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    pub config: Config,
    /// Each comes after those it refers to. The last is the published configuration.
    pub resources: Vec<Resource>,
}

impl Blueprint {
    /// The blueprint of `config`.
    pub fn new(config: &Config) -> Self {
        let mut blueprint = Self {
            config: config.clone(),
            resources: Vec::new(),
        };
        blueprint.add_ledger();
        transfer::add(&mut blueprint);
        evidence::add(&mut blueprint);
        let roles = iam::add(&mut blueprint);
        let network = network::add(&mut blueprint, &roles);
        dns::add(&mut blueprint, &network.vpc);
        hosts::add(&mut blueprint, &roles, &network);
        manager::add(&mut blueprint, &network);
        proxy::add(&mut blueprint, &network);
        published::add(&mut blueprint);
        blueprint
    }

    /// The resource at an address.
    pub fn get(&self, address: &Address) -> Option<&Resource> {
        self.resources
            .iter()
            .find(|resource| resource.address == *address)
    }

    /// Adds a resource and returns a reference to its id.
    fn add(&mut self, name: &str, spec: Spec<Text>) -> Text {
        let address = spec.kind().named(name);
        let tags = self.config.tags_for(name);
        self.resources.push(Resource {
            address: address.clone(),
            spec,
            tags,
            after: BTreeSet::new(),
        });
        Ref::Id(address).into()
    }

    /// Has the resource that was added last wait for the one with this id.
    fn after(&mut self, id: &Text) {
        let last = self.resources.last_mut().expect("one was added");
        last.after.extend(id.as_id().cloned());
    }

    fn aws_name(&self, kind: Kind, name: &str) -> String {
        kind.named(name).aws_name(&self.config)
    }

    fn add_log_group(&mut self, name: &str, days: u32) -> Text {
        let group = LogGroup {
            name: self.aws_name(Kind::LogGroup, name),
            retention_days: Some(days),
        };
        self.add(name, Spec::LogGroup(group))
    }

    fn add_document(&mut self, name: &str, content: Value) {
        let document = Document {
            name: self.aws_name(Kind::Document, name),
            content: Json::Plain(content),
            unreleased_version: false,
            shared_with: Vec::new(),
        };
        self.add(name, Spec::Document(document));
    }

    fn add_profile(&mut self, name: &str, role: Text) -> Text {
        let profile = InstanceProfile {
            name: self.aws_name(Kind::InstanceProfile, name),
            role: Some(role),
        };
        self.add(name, Spec::InstanceProfile(profile))
    }

    fn add_ledger(&mut self) {
        let address = ledger_address();
        let table = Table {
            name: address.aws_name(&self.config),
            partition_key: ledger::PARTITION_KEY.into(),
            sort_key: ledger::SORT_KEY.into(),
            point_in_time_recovery: true,
            deletion_protection: true,
        };
        self.add(&address.name, Spec::Table(table));
    }
}

/// The address of the ledger's table.
pub fn ledger_address() -> Address {
    Kind::Table.named("ledger")
}
