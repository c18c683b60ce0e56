//! The requests with which `doctor` tries permissions.

use super::LaunchTemplate;
use crate::model::ids::InstanceType;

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

    /// The IAM action that it tries.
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
