//! The resources of a blueprint.

use async_trait::async_trait;
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::resource::{Detail, Edit, Kind, Spec};

use super::{Page, Reply};

/// Which resources of a kind to list. Follows the kind's [`Lookup`](onehost_core::provision::resource::Lookup).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// The resources that have all of these tags.
    Tags(Tags),
    /// The resources with exactly this name.
    Name(String),
    /// The one with exactly this name, if this account owns it.
    Owned { name: String, account: String },
    /// The default of this VPC.
    Vpc(String),
}

/// A resource with one more page of one detail filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    pub found: Found,
    pub next: Option<String>,
    /// Details that this one revealed.
    pub further: Vec<Detail>,
}

/// One listing of what is in or attached to a VPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupantKind {
    Subnets,
    RouteTables,
    SecurityGroups,
    NetworkAcls,
    Endpoints,
    Interfaces,
    InternetGateways,
    NatGateways,
    VpnGateways,
    TransitAttachments,
    RequestedPeerings,
    AcceptedPeerings,
    ExtraRanges,
    DnsAssociations,
    /// The flow logs of any VPC. Asked for only before a log group is deleted.
    FlowLogs,
}

impl OccupantKind {
    pub(crate) const OF_VPCS: [Self; 14] = [
        Self::Subnets,
        Self::RouteTables,
        Self::SecurityGroups,
        Self::NetworkAcls,
        Self::Endpoints,
        Self::Interfaces,
        Self::InternetGateways,
        Self::NatGateways,
        Self::VpnGateways,
        Self::TransitAttachments,
        Self::RequestedPeerings,
        Self::AcceptedPeerings,
        Self::ExtraRanges,
        Self::DnsAssociations,
    ];
}

/// Lists, creates, edits and deletes the kinds of resource that a blueprint has.
#[async_trait]
pub trait Provisioner: Send + Sync {
    /// Asks STS who the caller is.
    async fn identity(&self) -> Reply<Identity>;
    /// The region's ordinary availability zones.
    async fn zones(&self) -> Reply<Vec<String>>;
    /// Pairs of an instance type and a zone that offers it.
    async fn offerings(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<(String, String)>>;

    /// One page of the resources of `kind` that match. A name that does not exist gives an empty page.
    async fn list(
        &self,
        kind: Kind,
        selector: &Selector,
        page: Option<String>,
    ) -> Reply<Page<Found>>;
    /// Reads one page of one detail into `found`.
    async fn describe(
        &self,
        found: Found,
        detail: &Detail,
        page: Option<String>,
    ) -> Reply<Described>;
    /// One page of what is in `vpcs`. `vpcs` is never empty. Those of other VPCs may be listed too.
    async fn occupants(
        &self,
        kind: OccupantKind,
        vpcs: &[String],
        page: Option<String>,
    ) -> Reply<Page<Occupant>>;

    /// Creates it with its tags and as much of its spec as one request takes, and returns its id.
    /// `token` is used where AWS has an idempotency token.
    async fn create(&self, spec: &Spec, tags: &Tags, token: &str) -> Reply<String>;
    /// Makes one change to a resource.
    async fn edit(&self, found: &Found, edit: &Edit, token: &str) -> Reply<()>;
    /// Deletes a resource, or begins to.
    async fn delete(&self, found: &Found) -> Reply<()>;
    /// Deletes an endpoint or a security group that is not the fleet's, or begins to.
    async fn delete_occupant(&self, kind: OccupantKind, id: &str) -> Reply<()>;
}
