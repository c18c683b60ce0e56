//! `fleet.yaml`. The comments on these fields become the JSON Schema and the reference.

mod access;
mod api;
mod audit;
mod blast;
mod classes;
pub mod egress;
mod endpoint;
mod fleets;
mod image;
mod load;
mod manager;
mod pool;
mod previews;
mod problem;
pub mod proxy;
mod reference;
mod scalars;
mod typed;
mod validate;
mod waivers;
mod yaml;

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::access::{Access, HostCredentials, OidcGrant, PrincipalGrant, Provider};
pub use self::api::Api;
pub use self::audit::Audit;
pub use self::blast::Budget;
pub use self::classes::{ClassImage, ClassSettings, SandboxClass, UnknownClass, of_class};
pub use self::endpoint::{ENDPOINT_PORT, ManagerEndpoint};
pub use self::fleets::{FleetTarget, parse_fleets};
pub use self::image::{Base, Image};
pub use self::load::{MAX_BYTES, decode};
pub(crate) use self::load::{from_value, parse_with};
pub use self::manager::{AGENT_PORT, Manager, ManagerSubnets, manager_range};
pub use self::pool::{OnFailedAudit, Pool, Sandboxes};
pub use self::previews::{PreviewIngress, Previews};
pub use self::problem::Problem;
pub use self::proxy::Proxy;
pub use self::reference::{json_schema, reference, starter};
use self::scalars::{cidr, cidrs, date, zones};
pub(crate) use self::validate::{Checked, require};
pub use self::waivers::{AuditWaiver, check_named, parse_waivers};
pub(crate) use self::yaml::trusted;
use crate::model::domain::DomainPattern;
use crate::model::ids::{
    AccountId, Architecture, ClassName, FleetName, InstanceType, KmsKeyArn, Region,
    TransitGatewayId, ZoneName,
};
use crate::model::tags::{self, Tags};

/// The newest format of `fleet.yaml` that this build reads.
pub const VERSION: u32 = 1;

/// Sections that came after the first release are published only when they are used. To add them would show as drift in
/// every fleet that has been applied.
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

/// The `network` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Network {
    /// The VPC's addresses: a private range from /16 to /24. Each zone gets an eighth of it.
    #[serde(deserialize_with = "cidr")]
    #[schemars(with = "String")]
    pub cidr: Ipv4Net,
    /// How many availability zones to use (1 to 6), or a list of their names.
    #[serde(deserialize_with = "zones")]
    pub zones: Zones,
    /// What hosts can reach: `none`, or the public `internet` through a NAT gateway.
    pub egress: Egress,
    /// The names that sandboxes may reach on ports 80 and 443, through the fleet's egress proxy. `*.example.com` stands for every name below that one. It needs `egress: none`. With an empty list the proxy runs, and refuses and records every name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_domains: Option<Vec<DomainPattern>>,
    /// Further IPv4 ranges that hosts may reach. A public one brings a NAT gateway with it; a private one is routed to `transit_gateway`, or else by you.
    #[serde(deserialize_with = "cidrs")]
    #[schemars(with = "Vec<String>")]
    pub allow_cidrs: Vec<Ipv4Net>,
    /// A transit gateway of your company's, to which the fleet is attached. The private ranges of `allow_cidrs` are routed to it, and so are those that may reach an internal `manager.endpoint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transit_gateway: Option<TransitGatewayId>,
    /// How many days flow logs, and the logs of the egress proxy and the resolver, are kept: one of the periods that CloudWatch Logs offers.
    pub flow_log_days: u32,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cidr: Ipv4Net::new_assert([10, 80, 0, 0].into(), 16),
            zones: Zones::Count(2),
            egress: Egress::None,
            allow_domains: None,
            allow_cidrs: Vec::new(),
            transit_gateway: None,
            flow_log_days: 365,
        }
    }
}

impl Network {
    /// Whether the fleet has an egress proxy.
    pub fn has_proxy(&self) -> bool {
        self.allow_domains.is_some()
    }

    /// The VPC's range in eight parts, so that adding a zone moves no subnet. The first six are for hosts, the seventh
    /// for the attachment to a transit gateway, and the last for the NAT gateway.
    pub fn eighths(&self) -> Vec<Ipv4Net> {
        let parts = self.cidr.subnets(self.cidr.prefix_len() + 3);
        parts.into_iter().flatten().collect()
    }

    /// The ranges for an attachment's subnets: one of EC2's smallest for each zone, as far as they fit.
    pub fn transit_ranges(&self) -> Vec<Ipv4Net> {
        let parts = self.eighths()[6].subnets(28).into_iter().flatten();
        parts.take(self.zones.count()).collect()
    }
}

/// The availability zones to use: a number of them, or their names.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(description = "")]
pub enum Zones {
    Count(#[schemars(range(min = 1, max = 6))] u32),
    Named(Vec<ZoneName>),
}

impl Zones {
    /// How many zones there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count as usize,
            Self::Named(names) => names.len(),
        }
    }
}

/// What hosts can reach beyond the fleet's endpoints and `allow_cidrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum Egress {
    None,
    Internet,
}

/// The `host` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Host {
    /// Instance types in order of preference, all x86_64 or all arm64. The first also builds the image. The
    /// default's last is one that an account on the Free plan may launch.
    #[schemars(length(min = 1, max = 20))]
    pub instance_types: Vec<InstanceType>,
    /// The size of each host's encrypted gp3 disk, from 8 to 16,384 GiB.
    #[schemars(range(min = 8, max = 16384))]
    pub disk_gib: u32,
    /// The ARN of a KMS key for disks and images. Without it, the account's default EBS key is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms_key: Option<KmsKeyArn>,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            instance_types: ["m7i.large", "m6i.large", "m7i-flex.large"]
                .map(|name| name.parse().expect("these are instance types"))
                .into(),
            disk_gib: 30,
            kms_key: None,
        }
    }
}

impl Host {
    /// The first of the instance types. A validated configuration has at least one.
    pub fn preferred_type(&self) -> &InstanceType {
        &self.instance_types[0]
    }

    /// The architecture that all the instance types share.
    pub fn architecture(&self) -> Architecture {
        self.preferred_type().architecture()
    }
}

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
