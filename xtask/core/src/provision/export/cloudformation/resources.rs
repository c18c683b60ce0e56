//! Each kind of resource in CloudFormation's terms, and what those terms cannot say.

use serde_json::{Value, json};

use crate::model::instance::Metadata;
use crate::model::tags::Tags;
use crate::provision::blueprint::spec::{
    Bucket, Direction, Disk, DnsAssociation, DnsDomainList, DnsRule, DnsRuleGroup, Document,
    ElasticIp, Endpoint, Expiry, FlowLog, InstanceProfile, InternetGateway, LaunchTemplate,
    LogGroup, NatGateway, Peering, Role, RouteTable, Rule, SecurityGroup, Spec, Subnet, Table, Vpc,
};
use crate::provision::blueprint::{Kind, Ref, Resource, Text};
use crate::provision::export::{
    PARAMETER_TIER, Piece, block_response, is_id_of, redirection, target_key,
};

/// A group that lists no outbound rule gets one that allows everything. This leads nowhere.
const NOWHERE: &str = "127.0.0.1/32";

pub fn left_to_apply(resource: &Resource) -> Option<String> {
    Some(match &resource.spec {
        Spec::DefaultSecurityGroup(_) => "Remove its rules and tag it.".into(),
        Spec::InstanceProfile(_) => "Tag it.".into(),
        Spec::SecurityGroup(group) if !has_egress(&group.rules) => {
            format!("Remove the rule to {NOWHERE}, which stands in for no outbound rule at all.")
        }
        Spec::LaunchTemplate(_) => {
            "After an update: make the new version the default, and update the tags.".into()
        }
        // CloudFormation has a resource for the setting, but not in every region.
        Spec::DnsAssociation(_) => {
            "Check that DNS Firewall fails closed, which is AWS's default.".into()
        }
        _ if expressible_tags(resource) != resource.tags => {
            "Add the tags that CloudFormation cannot give it.".into()
        }
        _ => return None,
    })
}

pub fn pieces(resource: &Resource) -> Vec<Piece> {
    let this = Text::from(Ref::Id(resource.address.clone()));
    let tags: Vec<Value> = (expressible_tags(resource).iter())
        .map(|(key, value)| json!({ "Key": key, "Value": value }))
        .collect();
    let tagged = |type_name, mut properties: Value| {
        properties["Tags"] = json!(tags);
        vec![Piece::main(type_name, properties)]
    };
    let with = |mut main: Vec<Piece>, extras: Vec<Piece>| {
        main.extend(extras);
        main
    };

    match &resource.spec {
        Spec::Table(Table {
            name,
            partition_key,
            sort_key,
            point_in_time_recovery,
            deletion_protection,
        }) => tagged(
            "AWS::DynamoDB::Table",
            json!({
                "TableName": name,
                "BillingMode": "PAY_PER_REQUEST",
                "AttributeDefinitions": [
                    { "AttributeName": partition_key, "AttributeType": "S" },
                    { "AttributeName": sort_key, "AttributeType": "S" },
                ],
                "KeySchema": [
                    { "AttributeName": partition_key, "KeyType": "HASH" },
                    { "AttributeName": sort_key, "KeyType": "RANGE" },
                ],
                "PointInTimeRecoverySpecification": {
                    "PointInTimeRecoveryEnabled": point_in_time_recovery,
                },
                "DeletionProtectionEnabled": deletion_protection,
            }),
        ),
        Spec::Parameter(parameter) => {
            let properties = json!({
                "Name": parameter.name,
                "Type": "String",
                "Tier": PARAMETER_TIER,
                "Value": parameter.text(),
                "Tags": expressible_tags(resource),
            });
            vec![Piece::main("AWS::SSM::Parameter", properties)]
        }
        Spec::LogGroup(LogGroup {
            name,
            retention_days,
        }) => tagged(
            "AWS::Logs::LogGroup",
            json!({ "LogGroupName": name, "RetentionInDays": retention_days }),
        ),
        Spec::Bucket(Bucket {
            name,
            owner: _,
            public_access_blocked: blocked,
            policy,
            expiry,
            other_lifecycle_rules: _,
        }) => {
            let properties = json!({
                "BucketName": name,
                "PublicAccessBlockConfiguration": {
                    "BlockPublicAcls": blocked,
                    "BlockPublicPolicy": blocked,
                    "IgnorePublicAcls": blocked,
                    "RestrictPublicBuckets": blocked,
                },
                "LifecycleConfiguration": { "Rules": expiry.iter().map(lifecycle_rule).collect::<Value>() },
            });
            let policy = policy.iter().map(|policy| {
                let properties = json!({ "Bucket": this, "PolicyDocument": policy.value() });
                Piece::extra("AWS::S3::BucketPolicy", "policy", properties)
            });
            with(tagged("AWS::S3::Bucket", properties), policy.collect())
        }
        Spec::Role(Role {
            name,
            trust,
            inline_policies,
            attached_policies: _,
            boundary,
        }) => {
            let policies: Value = (inline_policies.iter())
                .map(|(name, policy)| json!({ "PolicyName": name, "PolicyDocument": policy.value() }))
                .collect();
            tagged(
                "AWS::IAM::Role",
                json!({
                    "RoleName": name,
                    "AssumeRolePolicyDocument": trust.value(),
                    "Policies": policies,
                    "PermissionsBoundary": boundary,
                }),
            )
        }
        Spec::InstanceProfile(InstanceProfile { name, role }) => vec![Piece::main(
            "AWS::IAM::InstanceProfile",
            json!({ "InstanceProfileName": name, "Roles": role.as_slice() }),
        )],
        Spec::Document(Document {
            name,
            content,
            unreleased_version: _,
            shared_with: _,
        }) => tagged(
            "AWS::SSM::Document",
            json!({
                "Name": name,
                "DocumentType": "Command",
                "DocumentFormat": "JSON",
                // As text, which reaches SSM as it is; CloudFormation reads an object first.
                "Content": content.value().to_string(),
                // A resource that has a name of its own cannot be replaced.
                "UpdateMethod": "NewVersion",
            }),
        ),
        Spec::Vpc(Vpc {
            cidr,
            dns_support,
            dns_hostnames,
        }) => tagged(
            "AWS::EC2::VPC",
            json!({
                "CidrBlock": cidr,
                "EnableDnsSupport": dns_support,
                "EnableDnsHostnames": dns_hostnames,
            }),
        ),
        // CloudFormation accepts a peering within one account by itself.
        Spec::Peering(Peering {
            vpc,
            peer_vpc,
            accepted: _,
        }) => tagged(
            "AWS::EC2::VPCPeeringConnection",
            json!({ "VpcId": vpc, "PeerVpcId": peer_vpc }),
        ),
        Spec::DefaultSecurityGroup(_) => Vec::new(),
        Spec::InternetGateway(InternetGateway { vpc }) => {
            let attachment = vpc.iter().map(|vpc| {
                let properties = json!({ "InternetGatewayId": this, "VpcId": vpc });
                Piece::extra("AWS::EC2::VPCGatewayAttachment", "attachment", properties)
            });
            with(
                tagged("AWS::EC2::InternetGateway", json!({})),
                attachment.collect(),
            )
        }
        Spec::ElasticIp(ElasticIp {}) => tagged("AWS::EC2::EIP", json!({ "Domain": "vpc" })),
        Spec::RouteTable(RouteTable { vpc, routes }) => {
            let routes = routes.iter().map(|(destination, target)| {
                let key = target_key(
                    target,
                    ["NatGatewayId", "VpcPeeringConnectionId", "GatewayId"],
                );
                let properties = json!({
                    "RouteTableId": this,
                    "DestinationCidrBlock": destination,
                    key: target,
                });
                Piece::extra("AWS::EC2::Route", format!("to {destination}"), properties)
            });
            with(
                tagged("AWS::EC2::RouteTable", json!({ "VpcId": vpc })),
                routes.collect(),
            )
        }
        Spec::Subnet(Subnet {
            vpc,
            cidr,
            zone,
            public_addresses,
            route_table,
        }) => {
            let properties = json!({
                "VpcId": vpc,
                "CidrBlock": cidr,
                "AvailabilityZone": zone,
                "MapPublicIpOnLaunch": public_addresses,
            });
            let association = route_table.iter().map(|table| {
                let properties = json!({ "SubnetId": this, "RouteTableId": table });
                Piece::extra(
                    "AWS::EC2::SubnetRouteTableAssociation",
                    "routing",
                    properties,
                )
            });
            with(
                tagged("AWS::EC2::Subnet", properties),
                association.collect(),
            )
        }
        Spec::NatGateway(NatGateway { subnet, elastic_ip }) => tagged(
            "AWS::EC2::NatGateway",
            json!({ "SubnetId": subnet, "AllocationId": elastic_ip }),
        ),
        Spec::SecurityGroup(group) => tagged("AWS::EC2::SecurityGroup", security_group(group)),
        Spec::Endpoint(
            endpoint @ Endpoint {
                vpc,
                service,
                subnets,
                security_groups,
                private_dns,
                policy,
            },
        ) => tagged(
            "AWS::EC2::VPCEndpoint",
            json!({
                "VpcEndpointType": "Interface",
                "VpcId": vpc,
                "ServiceName": service,
                "SubnetIds": subnets,
                "SecurityGroupIds": security_groups,
                "PrivateDnsEnabled": private_dns,
                "DnsOptions": endpoint.needs_dns_options().then(|| json!({
                    "PrivateDnsOnlyForInboundResolverEndpoint": "AllResolvers",
                })),
                "PolicyDocument": policy.value(),
            }),
        ),
        Spec::FlowLog(FlowLog {
            vpc,
            traffic,
            log_group,
            role,
        }) => tagged(
            "AWS::EC2::FlowLog",
            json!({
                "ResourceType": "VPC",
                "ResourceId": vpc,
                "TrafficType": traffic,
                "LogDestinationType": "cloud-watch-logs",
                "LogGroupName": log_group,
                "DeliverLogsPermissionArn": role,
            }),
        ),
        Spec::DnsDomainList(DnsDomainList { name, domains }) => tagged(
            "AWS::Route53Resolver::FirewallDomainList",
            json!({ "Name": name, "Domains": domains }),
        ),
        Spec::DnsRuleGroup(DnsRuleGroup { name, rules }) => tagged(
            "AWS::Route53Resolver::FirewallRuleGroup",
            json!({ "Name": name, "FirewallRules": rules.iter().map(dns_rule).collect::<Value>() }),
        ),
        Spec::DnsAssociation(DnsAssociation {
            name,
            vpc,
            rule_group,
            priority,
            fail_open: _,
        }) => tagged(
            "AWS::Route53Resolver::FirewallRuleGroupAssociation",
            json!({
                "Name": name,
                "VpcId": vpc,
                "FirewallRuleGroupId": rule_group,
                "Priority": priority,
            }),
        ),
        Spec::LaunchTemplate(template) => {
            let mut properties = launch_template(template);
            properties["TagSpecifications"] =
                json!([{ "ResourceType": "launch-template", "Tags": tags }]);
            vec![Piece::main("AWS::EC2::LaunchTemplate", properties)]
        }
    }
}

fn expressible_tags(resource: &Resource) -> Tags {
    let mut tags = resource.tags.clone();
    tags.retain(|key, value| match resource.address.kind {
        // Its tags are an object, in which these keys would be calls of functions.
        Kind::Parameter => key != "Ref" && !key.starts_with("Fn::"),
        // Its schema refuses an empty value, although SSM does not.
        Kind::Document => !value.is_empty(),
        _ => true,
    });
    tags
}

fn lifecycle_rule(expiry @ Expiry { prefix, days }: &Expiry) -> Value {
    json!({
        "Id": expiry.id(),
        "Status": "Enabled",
        "Prefix": prefix,
        "ExpirationInDays": days,
        "NoncurrentVersionExpiration": { "NoncurrentDays": days },
        "AbortIncompleteMultipartUpload": { "DaysAfterInitiation": days },
    })
}

fn has_egress(rules: &[Rule<Text>]) -> bool {
    rules.iter().any(|rule| rule.direction == Direction::Egress)
}

fn security_group(group: &SecurityGroup<Text>) -> Value {
    let SecurityGroup {
        vpc,
        name,
        description,
        rules,
    } = group;
    let (mut ingress, mut egress) = (Vec::new(), Vec::new());
    for Rule {
        direction,
        protocol,
        ports,
        peer,
        why,
    } in rules
    {
        let (list, group_key) = match direction {
            Direction::Ingress => (&mut ingress, "SourceSecurityGroupId"),
            Direction::Egress => (&mut egress, "DestinationSecurityGroupId"),
        };
        let peer_key = if is_id_of(peer, Kind::SecurityGroup) {
            group_key
        } else {
            "CidrIp"
        };
        list.push(json!({
            "IpProtocol": protocol,
            "FromPort": ports.map(|(from, _)| from),
            "ToPort": ports.map(|(_, to)| to),
            peer_key: peer,
            "Description": why,
        }));
    }
    if !has_egress(rules) {
        egress.push(json!({
            "IpProtocol": "-1",
            "CidrIp": NOWHERE,
            "Description": "Displaces the default rule. onehost apply removes it",
        }));
    }
    json!({
        "VpcId": vpc,
        "GroupName": name,
        "GroupDescription": description,
        "SecurityGroupIngress": ingress,
        "SecurityGroupEgress": egress,
    })
}

fn dns_rule(rule: &DnsRule<Text>) -> Value {
    let DnsRule {
        priority,
        action,
        domain_list,
        query_type,
        trusts_aliases,
    } = rule;
    json!({
        "Priority": priority,
        "Action": action,
        "BlockResponse": block_response(action),
        "FirewallDomainListId": domain_list,
        "Qtype": query_type,
        "FirewallDomainRedirectionAction": redirection(*trusts_aliases),
    })
}

fn launch_template(template: &LaunchTemplate<Text>) -> Value {
    let LaunchTemplate {
        name,
        instance_profile,
        security_groups,
        public_address,
        metadata,
        disks,
        user_data,
        on_shutdown,
        other_settings: _,
        unreleased_version: _,
    } = template;
    let Metadata {
        endpoint,
        tokens,
        hop_limit,
        ipv6,
        tags,
    } = metadata;
    json!({
        "LaunchTemplateName": name,
        "LaunchTemplateData": {
            "IamInstanceProfile": instance_profile.as_ref().map(|name| json!({ "Name": name })),
            "NetworkInterfaces": [{
                "DeviceIndex": 0,
                "Groups": security_groups,
                "AssociatePublicIpAddress": public_address,
                "DeleteOnTermination": true,
            }],
            "MetadataOptions": {
                "HttpEndpoint": endpoint,
                "HttpTokens": tokens,
                "HttpPutResponseHopLimit": hop_limit,
                "HttpProtocolIpv6": ipv6,
                "InstanceMetadataTags": tags,
            },
            "BlockDeviceMappings": disks.iter().map(disk).collect::<Value>(),
            "UserData": { "Fn::Base64": user_data },
            "InstanceInitiatedShutdownBehavior": on_shutdown,
        },
    })
}

fn disk(disk: &Disk) -> Value {
    let Disk {
        device,
        gib,
        volume_type,
        encrypted,
        kms_key,
        deleted_with_host,
    } = disk;
    json!({
        "DeviceName": device,
        "Ebs": {
            "VolumeSize": gib,
            "VolumeType": volume_type,
            "Encrypted": encrypted,
            "KmsKeyId": kms_key,
            "DeleteOnTermination": deleted_with_host,
        },
    })
}
