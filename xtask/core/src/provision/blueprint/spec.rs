//! What each kind of resource is made of. `T` is [`Text`](super::Text) in a blueprint, and `String`
//! once resolved or observed, so that what is wanted and what exists have one shape.
//!
//! Every list here is a set: order means nothing. Fields that a blueprint always leaves empty are
//! there so that somebody else's addition shows as drift.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Kind;
use crate::model::instance::Metadata;

macro_rules! specs {
    ($($kind:ident($spec:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind", content = "fields", rename_all = "kebab-case")]
        pub enum Spec<T = String> {
            $($kind($spec),)*
        }

        impl<T> Spec<T> {
            pub fn kind(&self) -> Kind {
                match self {
                    $(Self::$kind(_) => Kind::$kind,)*
                }
            }
        }
    };
}

specs! {
    Table(Table),
    Parameter(Parameter),
    LogGroup(LogGroup),
    Bucket(Bucket<T>),
    Role(Role),
    InstanceProfile(InstanceProfile<T>),
    Document(Document),
    Vpc(Vpc),
    Peering(Peering<T>),
    DefaultSecurityGroup(DefaultSecurityGroup<T>),
    InternetGateway(InternetGateway<T>),
    ElasticIp(ElasticIp),
    RouteTable(RouteTable<T>),
    Subnet(Subnet<T>),
    NatGateway(NatGateway<T>),
    SecurityGroup(SecurityGroup<T>),
    Endpoint(Endpoint<T>),
    FlowLog(FlowLog<T>),
    DnsDomainList(DnsDomainList<T>),
    DnsRuleGroup(DnsRuleGroup<T>),
    DnsAssociation(DnsAssociation<T>),
    LaunchTemplate(Box<LaunchTemplate<T>>),
}

impl Spec {
    /// The VPC that the resource lives in, for kinds that say.
    pub fn vpc(&self) -> Option<String> {
        serde_json::json!(self)["fields"]["vpc"]
            .as_str()
            .map(str::to_owned)
    }
}

impl Kind {
    /// Whether a difference in `field` is mended by replacing the resource.
    pub fn replaced_for(self, field: &str) -> bool {
        let fixed: &[&str] = match self {
            Self::Table => &["partition_key", "sort_key"],
            // A document's versions cannot be edited, and a new one may not repeat an old one.
            Self::Document => &["content", "unreleased_version"],
            Self::Vpc => &["cidr"],
            Self::Peering => &["vpc", "peer_vpc"],
            Self::RouteTable => &["vpc"],
            Self::Subnet => &["vpc", "cidr", "zone"],
            Self::NatGateway => &["subnet", "elastic_ip"],
            Self::SecurityGroup => &["vpc", "name", "description"],
            Self::Endpoint => &["vpc", "service"],
            Self::FlowLog => &["vpc", "traffic", "log_group", "role"],
            Self::DnsAssociation => &["vpc", "rule_group"],
            Self::LaunchTemplate => &["name"],
            Self::Parameter
            | Self::LogGroup
            | Self::Bucket
            | Self::Role
            | Self::InstanceProfile
            | Self::DefaultSecurityGroup
            | Self::InternetGateway
            | Self::ElasticIp
            | Self::DnsDomainList
            | Self::DnsRuleGroup => &[],
        };
        fixed.contains(&field)
    }
}

/// A JSON document that is compared whole. In a blueprint, its strings may be serialised `Text`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Json {
    /// An IAM policy, which AWS may hand back rewritten.
    #[serde(rename = "$policy")]
    Policy(Value),
    #[serde(rename = "$json")]
    Plain(Value),
}

impl Json {
    pub fn value(&self) -> &Value {
        let (Self::Policy(value) | Self::Plain(value)) = self;
        value
    }

    /// Equal for two documents that mean the same.
    pub fn canonical(&self) -> Value {
        match self {
            Self::Policy(value) => crate::provision::policy::normalise(value),
            Self::Plain(value) => value.clone(),
        }
    }
}

/// A DynamoDB table with two string keys, billed on demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    pub partition_key: String,
    pub sort_key: String,
    pub point_in_time_recovery: bool,
    pub deletion_protection: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub value: Json,
}

impl Parameter {
    /// The value as it is stored. Parameter Store refuses `{{` and CloudFormation expands it; in
    /// compact JSON it can only occur inside a string, where an escape says the same.
    pub fn text(&self) -> String {
        self.value
            .value()
            .to_string()
            .replace("{{", r"\u007b\u007b")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogGroup {
    pub name: String,
    pub retention_days: Option<u32>,
}

/// An S3 bucket, with AWS's defaults: no ACLs, and objects encrypted under S3's own keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket<T = String> {
    pub name: T,
    /// The account that every request expects to own it.
    pub owner: T,
    /// Whether all four settings of Block Public Access are on.
    pub public_access_blocked: bool,
    pub policy: Option<Json>,
    #[serde(default)]
    pub expiry: Vec<Expiry>,
    /// The ids of rules that are disabled, or are anything but an [`Expiry`].
    #[serde(default)]
    pub other_lifecycle_rules: Vec<String>,
}

/// A lifecycle rule that removes all that is under a prefix: objects, old versions and unfinished uploads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    pub prefix: String,
    pub days: i32,
}

impl Expiry {
    pub fn id(&self) -> String {
        format!("expire-{}", self.prefix.trim_end_matches('/'))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub name: String,
    pub trust: Json,
    pub inline_policies: BTreeMap<String, Json>,
    pub attached_policies: Vec<String>,
    /// The ARN of its permissions boundary. It is compared only if the configuration names one.
    #[serde(default)]
    pub boundary: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceProfile<T = String> {
    pub name: String,
    pub role: Option<T>,
}

/// A Run Command document. `content` is that of the default version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    pub content: Json,
    /// Whether a version newer than the default exists.
    pub unreleased_version: bool,
    pub shared_with: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vpc {
    pub cidr: String,
    pub dns_support: bool,
    pub dns_hostnames: bool,
}

/// Between two VPCs of one account and region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peering<T = String> {
    /// The one that asked.
    pub vpc: T,
    pub peer_vpc: T,
    pub accepted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultSecurityGroup<T = String> {
    pub vpc: T,
    pub rules: Vec<Rule<T>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InternetGateway<T = String> {
    pub vpc: Option<T>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ElasticIp {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RouteTable<T = String> {
    pub vpc: T,
    /// From destination to the id of a gateway or a peering, without the local route.
    pub routes: BTreeMap<String, T>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subnet<T = String> {
    pub vpc: T,
    pub cidr: String,
    pub zone: T,
    pub public_addresses: bool,
    pub route_table: Option<T>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NatGateway<T = String> {
    pub subnet: T,
    pub elastic_ip: T,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecurityGroup<T = String> {
    pub vpc: T,
    pub name: String,
    pub description: String,
    pub rules: Vec<Rule<T>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule<T = String> {
    pub direction: Direction,
    /// A protocol as EC2 names it: `tcp`, or `-1` for all.
    pub protocol: String,
    pub ports: Option<(i32, i32)>,
    /// An IPv4 or IPv6 range, or the id of a group or a prefix list.
    pub peer: T,
    /// The rule's description. It takes no part in comparisons.
    pub why: String,
}

impl Rule {
    /// What the rule does. Two rules with the same label are the same rule.
    pub fn label(&self) -> String {
        let traffic = match (self.protocol.as_str(), self.ports) {
            ("-1", _) => "all".to_owned(),
            (protocol, None) => protocol.to_owned(),
            (protocol, Some((from, to))) if from == to => format!("{protocol}/{from}"),
            (protocol, Some((from, to))) => format!("{protocol}/{from}-{to}"),
        };
        match self.direction {
            Direction::Ingress => format!("{traffic} from {}", self.peer),
            Direction::Egress => format!("{traffic} to {}", self.peer),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Ingress,
    Egress,
}

/// An interface endpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint<T = String> {
    pub vpc: T,
    pub service: String,
    pub subnets: Vec<T>,
    pub security_groups: Vec<T>,
    /// Whether the service's usual name leads to it from inside the VPC.
    pub private_dns: bool,
    pub policy: Json,
}

impl<T> Endpoint<T> {
    /// S3's private names serve only on-premises resolvers unless they are told otherwise, and EC2
    /// refuses that in a VPC with no gateway endpoint.
    pub fn needs_dns_options(&self) -> bool {
        self.service.ends_with(".s3")
    }
}

/// A VPC's flow log, delivered to CloudWatch Logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowLog<T = String> {
    pub vpc: T,
    pub traffic: String,
    pub log_group: T,
    /// An ARN.
    pub role: T,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsDomainList<T = String> {
    pub name: String,
    /// Each with its final dot, as the resolver returns them.
    pub domains: Vec<T>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsRuleGroup<T = String> {
    pub name: String,
    pub rules: Vec<DnsRule<T>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsRule<T = String> {
    /// The lowest matching priority decides.
    pub priority: i32,
    /// `ALLOW`, `ALERT`, or `BLOCK`, which answers NXDOMAIN.
    pub action: String,
    pub domain_list: T,
    /// The one type of query that the rule is limited to.
    pub query_type: Option<String>,
    /// Whether a listed name decides alone. Otherwise each name that it is an alias of is judged too.
    #[serde(default)]
    pub trusts_aliases: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsAssociation<T = String> {
    pub name: String,
    pub vpc: T,
    pub rule_group: T,
    pub priority: i32,
    /// The VPC's setting: whether queries pass while the firewall is impaired.
    pub fail_open: bool,
}

/// The default version of a launch template. It names no image, subnet or instance type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LaunchTemplate<T = String> {
    pub name: String,
    pub instance_profile: Option<T>,
    /// Those of its one network interface.
    pub security_groups: Vec<T>,
    pub public_address: Option<bool>,
    pub metadata: Metadata,
    pub disks: Vec<Disk>,
    /// Not encoded.
    pub user_data: String,
    /// `stop` or `terminate`.
    pub on_shutdown: Option<String>,
    /// Settings that onehost never makes, such as a key pair or a second interface.
    pub other_settings: Vec<String>,
    /// Whether a version newer than the default exists.
    pub unreleased_version: bool,
}

impl LaunchTemplate {
    /// One of `other_settings`.
    pub const IPV6: &str = "IPv6 addresses";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disk {
    pub device: String,
    pub gib: Option<i32>,
    pub volume_type: Option<String>,
    pub encrypted: bool,
    pub kms_key: Option<String>,
    pub deleted_with_host: bool,
}
