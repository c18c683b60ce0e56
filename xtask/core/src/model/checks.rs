//! The names of what the audit looks for, which the configuration and the ledger use too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

/// One of the audit's checks, in the order in which reports show them. `policies/checks/` describes each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    // guest.yaml
    OneContainer,
    NoWritableHostMounts,
    ContainerPrivileges,
    ContainerCapabilities,
    ContainerNamespaces,
    ContainerSeccomp,
    ContainerLimits,
    UserRemapping,
    ContainerImage,
    HostFirewall,
    ListeningPorts,

    // ledger.yaml
    NeverReused,
    LedgerComplete,
    TagsAgree,
    HostsEndOnTime,
    NoLeftovers,

    // reach.yaml
    NoNeighbours,
    NothingToTake,
    BlastRadius,

    // account.yaml
    Imdsv2,
    NoPublicAddress,
    SecurityGroups,
    DefaultSecurityGroup,
    Routes,
    Endpoints,
    EgressProxy,
    FlowLogs,
    NoInterception,
    EncryptedDisks,
    NothingShared,
    PrivateStores,
    NoPromotion,
    ImageAge,
    UserData,
    Documents,
    RolePolicies,
    DefaultHostManagement,
    WhoCanGetIn,
    NoForeignAccess,

    // schedule.yaml
    NoDrift,
    ManagerAlive,
    PoolHealthy,
    NoExpiredWaivers,
    // collection.yaml
    FleetReached,
    EvidenceConsistent,
}

impl Check {
    /// Every check, in order.
    pub const ALL: &[Self] = Self::VARIANTS;
}

/// What a failure is due to, where a waiver can name that apart from the resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The name of a Run Command document.
    Document(String),
    /// The ARN of a user or a role.
    Principal(String),
}

/// A kind of path that leads out of a sandbox, in the order in which the blast radius shows them.
// Doc comments on the variants would turn the schema's list into alternatives.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schemars(inline, description = "")]
pub enum PathKind {
    SameKernel,
    Neighbour,
    Command,
    Instance,
    PrivateNetwork,
    Internet,
    Domain,
    Endpoint,
    Dns,
    Metadata,
    Agent,
    SignedLink,
    Permission,
    Role,
    OpenEndpoint,
    OpenResolver,
    SharedStore,
    Preview,
    Manager,
    ManagerEndpoint,
    Proxy,
}
