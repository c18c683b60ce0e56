//! What AWS calls each request, and each kind's ids and errors.

use onehost_core::model::fault::Fault;
use onehost_core::provision::resource::{
    AlarmEdit, BucketDetail, BucketEdit, Detail, Direction, DnsAssociationDetail,
    DnsAssociationEdit, DnsDomainListDetail, DnsDomainListEdit, DnsRuleGroupDetail,
    DnsRuleGroupEdit, DocumentDetail, DocumentEdit, Edit, InstanceProfileEdit, InternetGatewayEdit,
    Kind, LaunchTemplateDetail, LaunchTemplateEdit, LoadBalancerDetail, LoadBalancerEdit,
    LogGroupEdit, ParameterEdit, PeeringEdit, QueryLogEdit, RoleDetail, RoleEdit, RouteTableEdit,
    ScalingGroupEdit, SecurityGroupDetail, SecurityGroupEdit, SigningKeyEdit, SubnetDetail,
    SubnetEdit, TableDetail, TableEdit, TargetGroupDetail, TargetGroupEdit, VpcDetail, VpcEdit,
};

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

/// The id of each is its ARN.
macro_rules! balancing {
    ($path:literal, $actions:tt, $not_found:literal, $duplicate:literal) => {
        Api {
            id_prefix: Some(concat!(
                "arn:aws:elasticloadbalancing:us-east-1:123456789012:",
                $path
            )),
            duplicate: Some($duplicate),
            ..api!(
                "elasticloadbalancing",
                $actions,
                ["DescribeTags", "AddTags", "RemoveTags"],
                $not_found,
                "ResourceInUse"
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
        Kind::SigningKey => Api {
            id_prefix: Some("key"),
            arn: Some(("kms", "key/")),
            ..api!("kms", ["DescribeKey", "CreateKey", "ScheduleKeyDeletion"], ["ListResourceTags", "TagResource", "UntagResource"], "NotFoundException", "KMSInvalidStateException")
        },
        Kind::Bucket => unique("BucketAlreadyOwnedByYou", api!("s3", ["ListAllMyBuckets", "CreateBucket", "DeleteBucket"], ["GetBucketTagging", "PutBucketTagging", "PutBucketTagging"], "NoSuchBucket", "BucketNotEmpty")),
        Kind::Parameter => ssm!(["GetParameter", "PutParameter", "DeleteParameter"], "ParameterNotFound", "ParameterAlreadyExists"),
        Kind::Document => ssm!(["DescribeDocument", "CreateDocument", "DeleteDocument"], "InvalidDocument", "DocumentAlreadyExists"),
        Kind::Role => iam!("role/", ["GetRole", "CreateRole", "DeleteRole"], ["ListRoleTags", "TagRole", "UntagRole"]),
        Kind::InstanceProfile => iam!("instance-profile/", ["GetInstanceProfile", "CreateInstanceProfile", "DeleteInstanceProfile"], ["ListInstanceProfileTags", "TagInstanceProfile", "UntagInstanceProfile"]),
        Kind::Vpc => ec2!("vpc", ["DescribeVpcs", "CreateVpc", "DeleteVpc"], "InvalidVpcID.NotFound"),
        Kind::Peering => ec2!("pcx", ["DescribeVpcPeeringConnections", "CreateVpcPeeringConnection", "DeleteVpcPeeringConnection"], "InvalidVpcPeeringConnectionID.NotFound"),
        Kind::TransitAttachment => ec2!("tgw-attach", ["DescribeTransitGatewayVpcAttachments", "CreateTransitGatewayVpcAttachment", "DeleteTransitGatewayVpcAttachment"], "InvalidTransitGatewayAttachmentID.NotFound"),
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
        Kind::TargetGroup => balancing!("targetgroup/tg", ["DescribeTargetGroups", "CreateTargetGroup", "DeleteTargetGroup"], "TargetGroupNotFound", "DuplicateTargetGroupName"),
        Kind::LoadBalancer => balancing!("loadbalancer/net/lb", ["DescribeLoadBalancers", "CreateLoadBalancer", "DeleteLoadBalancer"], "LoadBalancerNotFound", "DuplicateLoadBalancerName"),
        Kind::ScalingGroup => unique("AlreadyExists", api!("autoscaling", ["DescribeAutoScalingGroups", "CreateAutoScalingGroup", "DeleteAutoScalingGroup"], ["DescribeTags", "CreateOrUpdateTags", "DeleteTags"], "ValidationError", "ResourceInUse")),
        Kind::Alarm => Api {
            arn: Some(("cloudwatch", "alarm:")),
            ..api!("cloudwatch", ["DescribeAlarms", "PutMetricAlarm", "DeleteAlarms"], ["ListTagsForResource", "TagResource", "UntagResource"], "ResourceNotFound", "")
        },
        Kind::DnsDomainList => resolver!("rslvr-fdl", "firewall-domain-list/", ["ListFirewallDomainLists", "CreateFirewallDomainList", "DeleteFirewallDomainList"]),
        Kind::DnsRuleGroup => resolver!("rslvr-frg", "firewall-rule-group/", ["ListFirewallRuleGroups", "CreateFirewallRuleGroup", "DeleteFirewallRuleGroup"]),
        Kind::QueryLog => resolver!("rqlc", "resolver-query-log-config/", ["ListResolverQueryLogConfigs", "CreateResolverQueryLogConfig", "DeleteResolverQueryLogConfig"]),
        Kind::DnsAssociation => resolver!("rslvr-frgassoc", "firewall-rule-group-association/", ["ListFirewallRuleGroupAssociations", "AssociateFirewallRuleGroup", "DisassociateFirewallRuleGroup"]),
    }
}

/// The error for a request that names a resource which does not exist.
pub(super) fn not_found(action: &str, kind: Kind, id: &str) -> Fault {
    let message = match kind {
        Kind::ScalingGroup => format!("AutoScalingGroup name not found - {id}"),
        _ => format!("The {kind} '{id}' does not exist"),
    };
    refusal(action, 400, of(kind).not_found, &message)
}

pub(super) fn of_detail(kind: Kind, detail: &Detail) -> &'static str {
    match detail {
        Detail::Tags => of(kind).tagging[0],
        Detail::Parameter(none)
        | Detail::LogGroup(none)
        | Detail::SigningKey(none)
        | Detail::InstanceProfile(none)
        | Detail::Peering(none)
        | Detail::TransitAttachment(none)
        | Detail::InternetGateway(none)
        | Detail::ElasticIp(none)
        | Detail::RouteTable(none)
        | Detail::NatGateway(none)
        | Detail::Endpoint(none)
        | Detail::ScalingGroup(none)
        | Detail::Alarm(none)
        | Detail::FlowLog(none) => match *none {},
        Detail::TargetGroup(TargetGroupDetail::Attributes) => {
            "elasticloadbalancing:DescribeTargetGroupAttributes"
        }
        Detail::LoadBalancer(LoadBalancerDetail::Attributes) => {
            "elasticloadbalancing:DescribeLoadBalancerAttributes"
        }
        Detail::LoadBalancer(LoadBalancerDetail::Listeners) => {
            "elasticloadbalancing:DescribeListeners"
        }
        Detail::Table(TableDetail::Recovery) => "dynamodb:DescribeContinuousBackups",
        Detail::Bucket(BucketDetail::PublicAccess) => "s3:GetBucketPublicAccessBlock",
        Detail::Bucket(BucketDetail::Policy) => "s3:GetBucketPolicy",
        Detail::Bucket(BucketDetail::Lifecycle) => "s3:GetLifecycleConfiguration",
        Detail::Bucket(BucketDetail::Lock) => "s3:GetBucketObjectLockConfiguration",
        Detail::Bucket(BucketDetail::Objects) => "s3:ListBucketVersions",
        Detail::Role(RoleDetail::InlinePolicyNames) => "iam:ListRolePolicies",
        Detail::Role(RoleDetail::InlinePolicy(_)) => "iam:GetRolePolicy",
        Detail::Role(RoleDetail::AttachedPolicies) => "iam:ListAttachedRolePolicies",
        Detail::Role(RoleDetail::Profiles) => "iam:ListInstanceProfilesForRole",
        Detail::Document(DocumentDetail::Content) => "ssm:GetDocument",
        Detail::Document(DocumentDetail::Sharing) => "ssm:DescribeDocumentPermission",
        Detail::Vpc(VpcDetail::DnsSupport) | Detail::Vpc(VpcDetail::DnsHostnames) => {
            "ec2:DescribeVpcAttribute"
        }
        Detail::Subnet(SubnetDetail::RouteTable) => "ec2:DescribeRouteTables",
        Detail::SecurityGroup(SecurityGroupDetail::Rules)
        | Detail::DefaultSecurityGroup(SecurityGroupDetail::Rules) => {
            "ec2:DescribeSecurityGroupRules"
        }
        Detail::DnsDomainList(DnsDomainListDetail::Domains) => {
            "route53resolver:ListFirewallDomains"
        }
        Detail::DnsRuleGroup(DnsRuleGroupDetail::Rules) => "route53resolver:ListFirewallRules",
        Detail::QueryLog(_) => "route53resolver:ListResolverQueryLogConfigAssociations",
        Detail::DnsAssociation(DnsAssociationDetail::FailOpen) => {
            "route53resolver:GetFirewallConfig"
        }
        Detail::LaunchTemplate(LaunchTemplateDetail::Versions) => {
            "ec2:DescribeLaunchTemplateVersions"
        }
    }
}

pub(super) fn of_edit(kind: Kind, edit: &Edit) -> &'static str {
    match edit {
        Edit::Tag(_) => of(kind).tagging[1],
        Edit::Untag(_) => of(kind).tagging[2],
        Edit::Table(TableEdit::SetRecovery(_)) => "dynamodb:UpdateContinuousBackups",
        Edit::Table(TableEdit::SetDeletionProtection(_)) => "dynamodb:UpdateTable",
        Edit::Parameter(ParameterEdit::SetValue(_)) => "ssm:PutParameter",
        Edit::LogGroup(LogGroupEdit::SetRetention(_)) => "logs:PutRetentionPolicy",
        Edit::Bucket(BucketEdit::BlockPublicAccess) => "s3:PutBucketPublicAccessBlock",
        Edit::Bucket(BucketEdit::SetPolicy(_)) => "s3:PutBucketPolicy",
        Edit::Bucket(BucketEdit::SetLifecycle(_)) => "s3:PutLifecycleConfiguration",
        Edit::SigningKey(SigningKeyEdit::CreateAlias) => "kms:CreateAlias",
        Edit::SigningKey(SigningKeyEdit::DeleteAlias) => "kms:DeleteAlias",
        Edit::SigningKey(SigningKeyEdit::CancelDeletion) => "kms:CancelKeyDeletion",
        Edit::SigningKey(SigningKeyEdit::Enable) => "kms:EnableKey",
        Edit::Bucket(BucketEdit::SetLock(_)) => "s3:PutBucketObjectLockConfiguration",
        Edit::Bucket(BucketEdit::DeleteObject(_)) => "s3:DeleteObjectVersion",
        Edit::Role(RoleEdit::SetBoundary(_)) => "iam:PutRolePermissionsBoundary",
        Edit::Role(RoleEdit::SetTrust(_)) => "iam:UpdateAssumeRolePolicy",
        Edit::Role(RoleEdit::PutPolicy(..)) => "iam:PutRolePolicy",
        Edit::Role(RoleEdit::DeletePolicy(_)) => "iam:DeleteRolePolicy",
        Edit::Role(RoleEdit::DetachPolicy(_)) => "iam:DetachRolePolicy",
        Edit::InstanceProfile(InstanceProfileEdit::AddRole(_)) => "iam:AddRoleToInstanceProfile",
        Edit::InstanceProfile(InstanceProfileEdit::RemoveRole(_)) => {
            "iam:RemoveRoleFromInstanceProfile"
        }
        Edit::Document(DocumentEdit::Unshare(_)) => "ssm:ModifyDocumentPermission",
        Edit::Vpc(VpcEdit::SetDnsSupport(_)) | Edit::Vpc(VpcEdit::SetDnsHostnames(_)) => {
            "ec2:ModifyVpcAttribute"
        }
        Edit::Vpc(VpcEdit::AddRange(_)) => "ec2:AssociateVpcCidrBlock",
        Edit::TargetGroup(edit) => match edit {
            TargetGroupEdit::SetHealthCheck(_) => "elasticloadbalancing:ModifyTargetGroup",
            TargetGroupEdit::SetAttributes(_) => "elasticloadbalancing:ModifyTargetGroupAttributes",
        },
        Edit::LoadBalancer(edit) => match edit {
            LoadBalancerEdit::SetSubnets { .. } => "elasticloadbalancing:SetSubnets",
            LoadBalancerEdit::SetSecurityGroups(_) => "elasticloadbalancing:SetSecurityGroups",
            LoadBalancerEdit::SetCrossZone(_) => {
                "elasticloadbalancing:ModifyLoadBalancerAttributes"
            }
            LoadBalancerEdit::CreateListener(_) => "elasticloadbalancing:CreateListener",
            LoadBalancerEdit::ModifyListener(..) => "elasticloadbalancing:ModifyListener",
            LoadBalancerEdit::DeleteListener(_) => "elasticloadbalancing:DeleteListener",
        },
        Edit::ScalingGroup(edit) => match edit {
            ScalingGroupEdit::Update(_) => "autoscaling:UpdateAutoScalingGroup",
            ScalingGroupEdit::Attach(_) => "autoscaling:AttachLoadBalancerTargetGroups",
            ScalingGroupEdit::Detach(_) => "autoscaling:DetachLoadBalancerTargetGroups",
            ScalingGroupEdit::Resume(_) => "autoscaling:ResumeProcesses",
        },
        Edit::Alarm(AlarmEdit::Put(_)) => "cloudwatch:PutMetricAlarm",
        Edit::TransitAttachment(_) => "ec2:ModifyTransitGatewayVpcAttachment",
        Edit::Peering(PeeringEdit::Accept) => "ec2:AcceptVpcPeeringConnection",
        Edit::InternetGateway(InternetGatewayEdit::Attach { .. }) => "ec2:AttachInternetGateway",
        Edit::InternetGateway(InternetGatewayEdit::Detach { .. }) => "ec2:DetachInternetGateway",
        Edit::RouteTable(RouteTableEdit::CreateRoute { .. }) => "ec2:CreateRoute",
        Edit::RouteTable(RouteTableEdit::DeleteRoute { .. }) => "ec2:DeleteRoute",
        Edit::Subnet(SubnetEdit::SetPublicAddresses(_)) => "ec2:ModifySubnetAttribute",
        Edit::Subnet(SubnetEdit::Associate { .. }) => "ec2:AssociateRouteTable",
        Edit::Subnet(SubnetEdit::Reassociate { .. }) => "ec2:ReplaceRouteTableAssociation",
        Edit::SecurityGroup(edit) | Edit::DefaultSecurityGroup(edit) => match edit {
            SecurityGroupEdit::Authorize(Direction::Ingress, _) => {
                "ec2:AuthorizeSecurityGroupIngress"
            }
            SecurityGroupEdit::Authorize(Direction::Egress, _) => {
                "ec2:AuthorizeSecurityGroupEgress"
            }
            SecurityGroupEdit::Revoke(Direction::Ingress, _) => "ec2:RevokeSecurityGroupIngress",
            SecurityGroupEdit::Revoke(Direction::Egress, _) => "ec2:RevokeSecurityGroupEgress",
        },
        Edit::ElasticIp(none) | Edit::NatGateway(none) | Edit::FlowLog(none) => match *none {},
        Edit::Endpoint(_) => "ec2:ModifyVpcEndpoint",
        Edit::DnsDomainList(DnsDomainListEdit::ReplaceDomains(_)) => {
            "route53resolver:UpdateFirewallDomains"
        }
        Edit::DnsRuleGroup(DnsRuleGroupEdit::CreateRule(_)) => "route53resolver:CreateFirewallRule",
        Edit::DnsRuleGroup(DnsRuleGroupEdit::DeleteRule(_)) => "route53resolver:DeleteFirewallRule",
        Edit::QueryLog(QueryLogEdit::Associate(_)) => {
            "route53resolver:AssociateResolverQueryLogConfig"
        }
        Edit::QueryLog(QueryLogEdit::Disassociate(_)) => {
            "route53resolver:DisassociateResolverQueryLogConfig"
        }
        Edit::DnsAssociation(DnsAssociationEdit::SetPriority(_)) => {
            "route53resolver:UpdateFirewallRuleGroupAssociation"
        }
        Edit::DnsAssociation(DnsAssociationEdit::SetFailOpen { .. }) => {
            "route53resolver:UpdateFirewallConfig"
        }
        Edit::LaunchTemplate(LaunchTemplateEdit::NewVersion(_)) => {
            "ec2:CreateLaunchTemplateVersion"
        }
        Edit::LaunchTemplate(LaunchTemplateEdit::SetDefaultVersion(_)) => {
            "ec2:ModifyLaunchTemplate"
        }
    }
}
