//! What a resource is called: inside a blueprint, and in AWS.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::config::Config;
use crate::model::ids::{FleetName, Region};
use crate::model::operator::Operator;
use crate::provision::documents::DocumentKind;

/// Stands for the account's id in a bucket's name.
pub const ACCOUNT: &str = "<account>";

macro_rules! kinds {
    ($($kind:ident = $name:literal,)*) => {
        /// A kind of resource. A kind may depend only on itself and on those before it, so
        /// resources are deleted in the reverse of this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Kind {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind,)*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Kind::$kind => $name,)*
                }
            }
        }
    };
}

kinds! {
    Table = "table",
    Parameter = "parameter",
    LogGroup = "log-group",
    Bucket = "bucket",
    Role = "role",
    InstanceProfile = "instance-profile",
    Document = "document",
    Vpc = "vpc",
    Peering = "peering",
    InternetGateway = "internet-gateway",
    ElasticIp = "elastic-ip",
    RouteTable = "route-table",
    Subnet = "subnet",
    NatGateway = "nat-gateway",
    SecurityGroup = "security-group",
    DefaultSecurityGroup = "default-security-group",
    Endpoint = "endpoint",
    FlowLog = "flow-log",
    DnsDomainList = "dns-domain-list",
    DnsRuleGroup = "dns-rule-group",
    DnsAssociation = "dns-association",
    LaunchTemplate = "launch-template",
}

/// How the resources of a kind are looked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// By the fleet's tag.
    Tag,
    /// By the exact AWS names of these, which are all that any configuration can make.
    Names(Vec<&'static str>),
    /// As the one that AWS made with each of the fleet's VPCs.
    VpcDefault,
}

impl Kind {
    pub fn named(self, name: impl Into<String>) -> Address {
        Address {
            kind: self,
            name: name.into(),
        }
    }

    pub fn lookup(self) -> Lookup {
        let names = |names: &[&'static str]| Lookup::Names(names.to_vec());
        match self {
            Self::Table => names(&["ledger"]),
            Self::Parameter => names(&["config"]),
            Self::LogGroup => names(&["flowlogs", "manager"]),
            Self::Bucket => names(&["transfer"]),
            Self::Role => {
                let operators = Operator::OF_FLEET.map(Operator::name);
                names(&[&["host", "builder", "flowlogs"], &operators[..]].concat())
            }
            Self::InstanceProfile => names(&["host", "builder", "manager"]),
            Self::Document => {
                let of_hosts = DocumentKind::ALL.iter().map(|kind| kind.name());
                Lookup::Names(
                    of_hosts
                        .chain([crate::provision::manager::DOCUMENT])
                        .collect(),
                )
            }
            Self::DnsDomainList => names(&["allowed", "blocked"]),
            Self::DnsRuleGroup | Self::DnsAssociation => names(&["resolver"]),
            Self::DefaultSecurityGroup => Lookup::VpcDefault,
            Self::Vpc
            | Self::Peering
            | Self::InternetGateway
            | Self::ElasticIp
            | Self::RouteTable
            | Self::Subnet
            | Self::NatGateway
            | Self::SecurityGroup
            | Self::Endpoint
            | Self::FlowLog
            | Self::LaunchTemplate => Lookup::Tag,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A resource's place in the blueprint, such as `subnet/hosts-1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub kind: Kind,
    /// Also the value of its `onehost:name` tag.
    pub name: String,
}

impl Address {
    /// The name that the resource has in AWS, for kinds that have one. The last part is one word,
    /// so that no name of fleet `a` is also a name of fleet `a-b`.
    pub fn aws_name(&self, config: &Config) -> String {
        self.aws_name_in(&config.name, &config.region)
    }

    /// The same, before there is a configuration to read.
    pub fn aws_name_in(&self, fleet: &FleetName, region: &Region) -> String {
        let name = &self.name;
        match self.kind {
            Kind::Parameter | Kind::LogGroup => format!("/onehost/{fleet}/{name}"),
            // All accounts share one space of names, with no room in 63 characters for the last part.
            Kind::Bucket => format!("onehost-{fleet}-{ACCOUNT}-{region}"),
            // IAM is global, and the same fleet name may be used in two regions.
            Kind::Role | Kind::InstanceProfile => {
                format!("onehost-{fleet}-{region}-{name}")
            }
            _ => format!("onehost-{fleet}-{name}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(kind, name)| {
                Some(Kind::ALL.iter().find(|k| k.as_str() == kind)?.named(name))
            })
            .ok_or_else(|| format!("{text:?} is not a kind and a name"))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}
