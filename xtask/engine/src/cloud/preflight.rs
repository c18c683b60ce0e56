//! What only `doctor` asks.

use async_trait::async_trait;
use onehost_core::model::ids::InstanceType;
use onehost_core::model::tags::Tags;
use onehost_core::provision::blueprint::spec::LaunchTemplate;
use onehost_core::provision::doctor::{Quota, QuotaUsage, TypeFacts};

use super::{Page, Reply};

/// A request that EC2 authorises without performing it.
#[derive(Clone, Debug, PartialEq)]
pub enum DryRun {
    CreateVpc {
        cidr: String,
    },
    CreateInternetGateway,
    AllocateAddress,
    CreateLaunchTemplate(Box<LaunchTemplate>),
    CreateSubnet {
        vpc: String,
        cidr: String,
    },
    CreateRouteTable {
        vpc: String,
    },
    CreateSecurityGroup {
        vpc: String,
    },
    CreateEndpoint {
        vpc: String,
        service: String,
    },
    RunInstances {
        image: String,
        instance_type: InstanceType,
        subnet: String,
    },
}

impl DryRun {
    /// Whether it borrows somebody else's VPC, or launches without the fleet's template and image.
    pub fn stands_in(&self, own_vpcs: &[String]) -> bool {
        match self {
            Self::CreateSubnet { vpc, .. }
            | Self::CreateRouteTable { vpc }
            | Self::CreateSecurityGroup { vpc }
            | Self::CreateEndpoint { vpc, .. } => !own_vpcs.contains(vpc),
            Self::RunInstances { .. } => true,
            Self::CreateVpc { .. }
            | Self::CreateInternetGateway
            | Self::AllocateAddress
            | Self::CreateLaunchTemplate(_) => false,
        }
    }

    /// The IAM action that it tests.
    pub fn action(&self) -> &'static str {
        match self {
            Self::CreateVpc { .. } => "ec2:CreateVpc",
            Self::CreateInternetGateway => "ec2:CreateInternetGateway",
            Self::AllocateAddress => "ec2:AllocateAddress",
            Self::CreateLaunchTemplate(_) => "ec2:CreateLaunchTemplate",
            Self::CreateSubnet { .. } => "ec2:CreateSubnet",
            Self::CreateRouteTable { .. } => "ec2:CreateRouteTable",
            Self::CreateSecurityGroup { .. } => "ec2:CreateSecurityGroup",
            Self::CreateEndpoint { .. } => "ec2:CreateVpcEndpoint",
            Self::RunInstances { .. } => "ec2:RunInstances",
        }
    }
}

/// Everything of one sort that the account has in the region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QuotaResource {
    Vpcs,
    InternetGateways,
    ElasticIps,
    Subnets,
    OnDemandInstances,
}

/// The requests of `onehost doctor`. None changes anything.
#[async_trait]
pub trait Preflight: Send + Sync {
    /// Succeeds if the request would be allowed.
    async fn dry_run(&self, dry_run: &DryRun, tags: &Tags) -> Reply<()>;
    /// One page of the descriptions of `types`.
    async fn instance_types(
        &self,
        types: &[InstanceType],
        page: Option<String>,
    ) -> Reply<Page<TypeFacts>>;
    /// A quota's value: the account's own, or with `default`, AWS's. An account may have none of its own.
    async fn quota(&self, quota: &Quota, default: bool) -> Reply<u32>;
    /// One page of the resources that count against a quota.
    async fn stock(
        &self,
        stock: QuotaResource,
        account: &str,
        page: Option<String>,
    ) -> Reply<Page<QuotaUsage>>;
}
