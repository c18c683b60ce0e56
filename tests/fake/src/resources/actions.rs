//! What AWS calls each request, and each kind's ids and errors.

use onehost_core::model::fault::Fault;
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::Direction;
use onehost_core::provision::plan::Edit;
use onehost_engine::cloud::Detail;

use crate::faults::refusal;

/// How AWS speaks of one kind of resource.
pub(super) struct Api {
    pub list: &'static str,
    pub create: &'static str,
    pub delete: &'static str,
    /// The actions that read, set and remove tags.
    tagging: [&'static str; 3],
    /// `None` if its name is its id.
    pub id_prefix: Option<&'static str>,
    /// The service and the path of its ARN, if a listing gives one.
    pub arn: Option<(&'static str, &'static str)>,
    /// Whether its create takes an idempotency token.
    pub idempotent: bool,
    pub not_found: &'static str,
    /// The error for a second one of the same name. `None` if there may be several.
    pub duplicate: Option<&'static str>,
    pub in_use: &'static str,
}

/// The rest of an [`Api`], from its service, and the actions that list, create and delete.
macro_rules! api {
    ($service:literal, [$list:literal, $create:literal, $delete:literal], [$($tagging:literal),*], $not_found:literal, $in_use:literal) => {
        Api {
            list: concat!($service, ":", $list),
            create: concat!($service, ":", $create),
            delete: concat!($service, ":", $delete),
            tagging: [$(concat!($service, ":", $tagging)),*],
            id_prefix: None,
            arn: None,
            idempotent: false,
            not_found: $not_found,
            duplicate: None,
            in_use: $in_use,
        }
    };
}

macro_rules! ec2 {
    ($prefix:literal, $actions:tt, $not_found:literal) => {
        Api {
            id_prefix: Some($prefix),
            ..api!(
                "ec2",
                $actions,
                ["DescribeTags", "CreateTags", "DeleteTags"],
                $not_found,
                "DependencyViolation"
            )
        }
    };
}

macro_rules! ssm {
    ($actions:tt, $not_found:literal, $duplicate:literal) => {
        Api {
            duplicate: Some($duplicate),
            ..api!(
                "ssm",
                $actions,
                [
                    "ListTagsForResource",
                    "AddTagsToResource",
                    "RemoveTagsFromResource"
                ],
                $not_found,
                "InvalidDocumentOperation"
            )
        }
    };
}

macro_rules! iam {
    ($path:literal, $actions:tt, $tagging:tt) => {
        Api {
            arn: Some(("iam", $path)),
            duplicate: Some("EntityAlreadyExists"),
            ..api!("iam", $actions, $tagging, "NoSuchEntity", "DeleteConflict")
        }
    };
}

macro_rules! resolver {
    ($prefix:literal, $path:literal, $actions:tt) => {
        Api {
            id_prefix: Some($prefix),
            arn: Some(("route53resolver", $path)),
            idempotent: true,
            ..api!(
                "route53resolver",
                $actions,
                ["ListTagsForResource", "TagResource", "UntagResource"],
                "ResourceNotFoundException",
                "ConflictException"
            )
        }
    };
}

#[rustfmt::skip]
pub(super) fn of(kind: Kind) -> Api {
    let idempotent = |api| Api { idempotent: true, ..api };
    let unique = |code, api| Api { duplicate: Some(code), ..api };
    match kind {
        Kind::Table => Api {
            arn: Some(("dynamodb", "table/")),
            duplicate: Some("ResourceInUseException"),
            ..api!("dynamodb", ["DescribeTable", "CreateTable", "DeleteTable"], ["ListTagsOfResource", "TagResource", "UntagResource"], "ResourceNotFoundException", "ValidationException")
        },
        Kind::LogGroup => Api {
            arn: Some(("logs", "log-group:")),
            duplicate: Some("ResourceAlreadyExistsException"),
            ..api!("logs", ["DescribeLogGroups", "CreateLogGroup", "DeleteLogGroup"], ["ListTagsForResource", "TagResource", "UntagResource"], "ResourceNotFoundException", "OperationAbortedException")
        },
        Kind::Bucket => unique("BucketAlreadyOwnedByYou", api!("s3", ["ListAllMyBuckets", "CreateBucket", "DeleteBucket"], ["GetBucketTagging", "PutBucketTagging", "PutBucketTagging"], "NoSuchBucket", "BucketNotEmpty")),
        Kind::Parameter => ssm!(["GetParameter", "PutParameter", "DeleteParameter"], "ParameterNotFound", "ParameterAlreadyExists"),
        Kind::Document => ssm!(["DescribeDocument", "CreateDocument", "DeleteDocument"], "InvalidDocument", "DocumentAlreadyExists"),
        Kind::Role => iam!("role/", ["GetRole", "CreateRole", "DeleteRole"], ["ListRoleTags", "TagRole", "UntagRole"]),
        Kind::InstanceProfile => iam!("instance-profile/", ["GetInstanceProfile", "CreateInstanceProfile", "DeleteInstanceProfile"], ["ListInstanceProfileTags", "TagInstanceProfile", "UntagInstanceProfile"]),
        Kind::Vpc => ec2!("vpc", ["DescribeVpcs", "CreateVpc", "DeleteVpc"], "InvalidVpcID.NotFound"),
        Kind::Peering => ec2!("pcx", ["DescribeVpcPeeringConnections", "CreateVpcPeeringConnection", "DeleteVpcPeeringConnection"], "InvalidVpcPeeringConnectionID.NotFound"),
        Kind::InternetGateway => ec2!("igw", ["DescribeInternetGateways", "CreateInternetGateway", "DeleteInternetGateway"], "InvalidInternetGatewayID.NotFound"),
        Kind::ElasticIp => Api {
            in_use: "InvalidIPAddress.InUse",
            ..ec2!("eipalloc", ["DescribeAddresses", "AllocateAddress", "ReleaseAddress"], "InvalidAllocationID.NotFound")
        },
        Kind::RouteTable => idempotent(ec2!("rtb", ["DescribeRouteTables", "CreateRouteTable", "DeleteRouteTable"], "InvalidRouteTableID.NotFound")),
        Kind::Subnet => ec2!("subnet", ["DescribeSubnets", "CreateSubnet", "DeleteSubnet"], "InvalidSubnetID.NotFound"),
        Kind::NatGateway => idempotent(ec2!("nat", ["DescribeNatGateways", "CreateNatGateway", "DeleteNatGateway"], "NatGatewayNotFound")),
        Kind::SecurityGroup | Kind::DefaultSecurityGroup => unique("InvalidGroup.Duplicate", ec2!("sg", ["DescribeSecurityGroups", "CreateSecurityGroup", "DeleteSecurityGroup"], "InvalidGroup.NotFound")),
        Kind::Endpoint => idempotent(ec2!("vpce", ["DescribeVpcEndpoints", "CreateVpcEndpoint", "DeleteVpcEndpoints"], "InvalidVpcEndpointId.NotFound")),
        Kind::FlowLog => idempotent(ec2!("fl", ["DescribeFlowLogs", "CreateFlowLogs", "DeleteFlowLogs"], "InvalidFlowLogId.NotFound")),
        Kind::LaunchTemplate => unique("InvalidLaunchTemplateName.AlreadyExistsException", idempotent(ec2!("lt", ["DescribeLaunchTemplates", "CreateLaunchTemplate", "DeleteLaunchTemplate"], "InvalidLaunchTemplateId.NotFound"))),
        Kind::DnsDomainList => resolver!("rslvr-fdl", "firewall-domain-list/", ["ListFirewallDomainLists", "CreateFirewallDomainList", "DeleteFirewallDomainList"]),
        Kind::DnsRuleGroup => resolver!("rslvr-frg", "firewall-rule-group/", ["ListFirewallRuleGroups", "CreateFirewallRuleGroup", "DeleteFirewallRuleGroup"]),
        Kind::DnsAssociation => resolver!("rslvr-frgassoc", "firewall-rule-group-association/", ["ListFirewallRuleGroupAssociations", "AssociateFirewallRuleGroup", "DisassociateFirewallRuleGroup"]),
    }
}

/// The error for a request that names a resource which does not exist.
pub(super) fn not_found(action: &str, kind: Kind, id: &str) -> Fault {
    let message = format!("The {kind} '{id}' does not exist");
    refusal(action, 400, of(kind).not_found, &message)
}

pub(super) fn of_detail(kind: Kind, detail: &Detail) -> &'static str {
    match detail {
        Detail::Tags => of(kind).tagging[0],
        Detail::Recovery => "dynamodb:DescribeContinuousBackups",
        Detail::PublicAccess => "s3:GetBucketPublicAccessBlock",
        Detail::BucketPolicy => "s3:GetBucketPolicy",
        Detail::Lifecycle => "s3:GetLifecycleConfiguration",
        Detail::Objects => "s3:ListBucketVersions",
        Detail::InlinePolicyNames => "iam:ListRolePolicies",
        Detail::InlinePolicy(_) => "iam:GetRolePolicy",
        Detail::AttachedPolicies => "iam:ListAttachedRolePolicies",
        Detail::Profiles => "iam:ListInstanceProfilesForRole",
        Detail::Content => "ssm:GetDocument",
        Detail::Sharing => "ssm:DescribeDocumentPermission",
        Detail::DnsSupport | Detail::DnsHostnames => "ec2:DescribeVpcAttribute",
        Detail::RouteTable => "ec2:DescribeRouteTables",
        Detail::Rules => "ec2:DescribeSecurityGroupRules",
        Detail::Domains => "route53resolver:ListFirewallDomains",
        Detail::DnsRules => "route53resolver:ListFirewallRules",
        Detail::FailOpen => "route53resolver:GetFirewallConfig",
        Detail::Versions => "ec2:DescribeLaunchTemplateVersions",
    }
}

pub(super) fn of_edit(kind: Kind, edit: &Edit) -> &'static str {
    match edit {
        Edit::Tag(_) => of(kind).tagging[1],
        Edit::Untag(_) => of(kind).tagging[2],
        Edit::SetRecovery(_) => "dynamodb:UpdateContinuousBackups",
        Edit::SetDeletionProtection(_) => "dynamodb:UpdateTable",
        Edit::SetValue(_) => "ssm:PutParameter",
        Edit::SetRetention(_) => "logs:PutRetentionPolicy",
        Edit::BlockPublicAccess => "s3:PutBucketPublicAccessBlock",
        Edit::SetBucketPolicy(_) => "s3:PutBucketPolicy",
        Edit::SetLifecycle(_) => "s3:PutLifecycleConfiguration",
        Edit::DeleteObject(_) => "s3:DeleteObjectVersion",
        Edit::SetBoundary(_) => "iam:PutRolePermissionsBoundary",
        Edit::SetTrust(_) => "iam:UpdateAssumeRolePolicy",
        Edit::PutPolicy(..) => "iam:PutRolePolicy",
        Edit::DeletePolicy(_) => "iam:DeleteRolePolicy",
        Edit::DetachPolicy(_) => "iam:DetachRolePolicy",
        Edit::AddRole(_) => "iam:AddRoleToInstanceProfile",
        Edit::RemoveRole(_) => "iam:RemoveRoleFromInstanceProfile",
        Edit::Unshare(_) => "ssm:ModifyDocumentPermission",
        Edit::SetDnsSupport(_) | Edit::SetDnsHostnames(_) => "ec2:ModifyVpcAttribute",
        Edit::AcceptPeering => "ec2:AcceptVpcPeeringConnection",
        Edit::Attach { .. } => "ec2:AttachInternetGateway",
        Edit::Detach { .. } => "ec2:DetachInternetGateway",
        Edit::CreateRoute { .. } => "ec2:CreateRoute",
        Edit::DeleteRoute { .. } => "ec2:DeleteRoute",
        Edit::SetPublicAddresses(_) => "ec2:ModifySubnetAttribute",
        Edit::Associate { .. } => "ec2:AssociateRouteTable",
        Edit::Reassociate { .. } => "ec2:ReplaceRouteTableAssociation",
        Edit::Authorize(Direction::Ingress, _) => "ec2:AuthorizeSecurityGroupIngress",
        Edit::Authorize(Direction::Egress, _) => "ec2:AuthorizeSecurityGroupEgress",
        Edit::Revoke(Direction::Ingress, _) => "ec2:RevokeSecurityGroupIngress",
        Edit::Revoke(Direction::Egress, _) => "ec2:RevokeSecurityGroupEgress",
        Edit::ModifyEndpoint(_) => "ec2:ModifyVpcEndpoint",
        Edit::ReplaceDomains(_) => "route53resolver:UpdateFirewallDomains",
        Edit::CreateDnsRule(_) => "route53resolver:CreateFirewallRule",
        Edit::DeleteDnsRule(_) => "route53resolver:DeleteFirewallRule",
        Edit::SetPriority(_) => "route53resolver:UpdateFirewallRuleGroupAssociation",
        Edit::SetFailOpen { .. } => "route53resolver:UpdateFirewallConfig",
        Edit::NewVersion(_) => "ec2:CreateLaunchTemplateVersion",
        Edit::SetDefaultVersion(_) => "ec2:ModifyLaunchTemplate",
    }
}
