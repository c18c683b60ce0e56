//! `fleet.yaml`. The comments on these fields become the JSON Schema and the reference.

mod access;
mod api;
mod audit;
mod blast;
mod classes;
mod drift;
pub mod egress;
mod endpoint;
mod fleets;
mod host;
mod image;
mod load;
mod manager;
mod manager_subnets;
mod network;
mod pool;
mod previews;
mod problem;
pub mod proxy;
mod reference;
mod sandbox;
mod scalars;
mod typed;
mod validate;
mod waivers;
mod yaml;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::access::{Access, HostCredentials, OidcGrant, PrincipalGrant, Provider};
pub use self::api::Api;
pub use self::audit::Audit;
pub use self::blast::Budget;
pub use self::classes::{ClassImage, ClassSettings, SandboxClass, UnknownClass, of_class};
pub use self::drift::{Drift, DriftWaiver};
pub use self::endpoint::{ENDPOINT_PORT, ManagerEndpoint};
pub use self::fleets::{FleetTarget, parse_fleets};
pub use self::host::Host;
pub use self::image::{Base, Image};
pub use self::load::{MAX_BYTES, decode};
pub(crate) use self::load::{from_value, parse_with};
pub use self::manager::{AGENT_PORT, Manager};
pub use self::manager_subnets::{ManagerSubnets, manager_range};
pub use self::network::{Egress, Network, Zones};
pub use self::pool::{OnFailedAudit, Pool};
pub use self::previews::{PreviewIngress, Previews};
pub use self::problem::Problem;
pub use self::proxy::Proxy;
pub use self::reference::{json_schema, reference, starter};
pub use self::sandbox::Sandboxes;
pub(crate) use self::validate::{Checked, require};
pub use self::waivers::{AuditWaiver, check_named, parse_waivers};
pub(crate) use self::yaml::trusted;
use crate::model::ids::{AccountId, ClassName, FleetName, Region};
use crate::model::tags::{self, Tags};

/// The newest format of `fleet.yaml` that this build reads.
pub const VERSION: u32 = 1;

/// A section with its default value is left out of the published configuration, so that a new section is no drift.
fn is_default<T: Default + PartialEq>(section: &T) -> bool {
    *section == T::default()
}

/// A onehost fleet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The format of this file: 1.
    #[schemars(range(min = 1, max = 1))]
    pub version: u32,
    /// Names and tags every resource. Another name is another fleet.
    pub name: FleetName,
    /// The AWS region.
    pub region: Region,
    /// If set, every command refuses credentials of any other account.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<AccountId>,
    /// Your own tags, put on every resource, host, disk and image.
    #[serde(default)]
    pub tags: Tags,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub host: Host,
    #[serde(default)]
    pub image: Image,
    #[serde(default)]
    pub pool: Pool,
    /// Further kinds of sandbox, by name. They share the network, the ledger, the tokens and `pool.max`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, ClassSettings>")]
    pub classes: BTreeMap<ClassName, ClassSettings>,
    #[serde(default)]
    pub sandbox: Sandboxes,
    #[serde(default, skip_serializing_if = "is_default")]
    pub api: Api,
    #[serde(default)]
    pub manager: Manager,
    #[serde(default, skip_serializing_if = "is_default")]
    pub previews: Previews,
    #[serde(default, skip_serializing_if = "is_default")]
    pub proxy: Proxy,
    #[serde(default)]
    pub drift: Drift,
    #[serde(default)]
    pub audit: Audit,
    #[serde(default)]
    pub blast_radius: Budget,
    #[serde(default)]
    pub access: Access,
}

impl Config {
    /// The user's tags and onehost's, for the resource called `name`.
    pub fn tags_for(&self, name: &str) -> Tags {
        let mut tags = self.tags.clone();
        tags.entry("Name".into())
            .or_insert_with(|| format!("onehost-{}-{name}", self.name));
        tags.insert(tags::FLEET.into(), self.name.to_string());
        tags.insert(tags::NAME.into(), name.into());
        tags
    }

    /// The same for a host or an image of `class`.
    pub fn tags_in_class(&self, name: &str, class: &ClassName) -> Tags {
        let mut tags = self.tags_for(name);
        tags.extend((!class.is_default()).then(|| (tags::CLASS.into(), class.to_string())));
        tags
    }
}
