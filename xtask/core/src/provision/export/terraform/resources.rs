//! Each kind of resource in the AWS provider's terms.

use serde_json::{Value, json};

use super::syntax::{call, map};
use crate::model::instance::Metadata;
use crate::provision::blueprint::spec::{
    Bucket, DefaultSecurityGroup, Direction, Disk, DnsAssociation, DnsDomainList, DnsRule,
    DnsRuleGroup, Document, ElasticIp, Endpoint, Expiry, FlowLog, InstanceProfile, InternetGateway,
    Json, LaunchTemplate, LogGroup, NatGateway, Peering, Role, RouteTable, Rule, SecurityGroup,
    Spec, Subnet, Table, Vpc,
};
use crate::provision::blueprint::{Kind, Ref, Resource, Text};
use crate::provision::export::{
    PARAMETER_TIER, Piece, block_response, is_id_of, redirection, target_key,
};

pub fn pieces(resource: &Resource) -> Vec<Piece> {
    let this = Text::from(Ref::Id(resource.address.clone()));
    let mut pieces = Vec::new();
    let (type_name, mut properties) = match &resource.spec {
        Spec::Table(Table {
            name,
            partition_key,
            sort_key,
            point_in_time_recovery,
            deletion_protection,
        }) => (
            "aws_dynamodb_table",
            json!({
                "name": name,
                "billing_mode": "PAY_PER_REQUEST",
                "hash_key": partition_key,
                "range_key": sort_key,
                "attribute": [
                    { "name": partition_key, "type": "S" },
                    { "name": sort_key, "type": "S" },
                ],
                "point_in_time_recovery": { "enabled": point_in_time_recovery },
                "deletion_protection_enabled": deletion_protection,
            }),
        ),
        Spec::Parameter(parameter) => (
            "aws_ssm_parameter",
            json!({
                "name": parameter.name,
                "type": "String",
                "tier": PARAMETER_TIER,
                // It holds no secret, and `value` would be hidden from a plan.
                "insecure_value": parameter.text(),
            }),
        ),
        Spec::LogGroup(LogGroup {
            name,
            retention_days,
        }) => (
            "aws_cloudwatch_log_group",
            json!({ "name": name, "retention_in_days": retention_days }),
        ),
        Spec::Bucket(Bucket {
            name,
            owner: _,
            public_access_blocked: blocked,
            policy,
            expiry,
            other_lifecycle_rules: _,
        }) => {
            let block = json!({
                "bucket": this,
                "block_public_acls": blocked,
                "block_public_policy": blocked,
                "ignore_public_acls": blocked,
                "restrict_public_buckets": blocked,
            });
            pieces.push(Piece::extra(
                "aws_s3_bucket_public_access_block",
                "private",
                block,
            ));
            pieces.extend(policy.iter().map(|policy| {
                let properties = json!({ "bucket": this, "policy": encoded(policy) });
                Piece::extra("aws_s3_bucket_policy", "policy", properties)
            }));
            let rules: Value = expiry.iter().map(lifecycle_rule).collect();
            pieces.push(Piece::extra(
                "aws_s3_bucket_lifecycle_configuration",
                "expiry",
                json!({ "bucket": this, "rule": rules }),
            ));
            ("aws_s3_bucket", json!({ "bucket": name }))
        }
        Spec::Role(Role {
            name,
            trust,
            inline_policies,
            attached_policies: _,
            boundary,
        }) => {
            pieces.extend(inline_policies.iter().map(|(name, policy)| {
                let properties = json!({ "role": this, "name": name, "policy": encoded(policy) });
                Piece::extra("aws_iam_role_policy", name, properties)
            }));
            (
                "aws_iam_role",
                json!({
                    "name": name,
                    "assume_role_policy": encoded(trust),
                    "permissions_boundary": boundary,
                }),
            )
        }
        Spec::InstanceProfile(InstanceProfile { name, role }) => (
            "aws_iam_instance_profile",
            json!({ "name": name, "role": role }),
        ),
        Spec::Document(Document {
            name,
            content,
            unreleased_version: _,
            shared_with: _,
        }) => (
            "aws_ssm_document",
            json!({
                "name": name,
                "document_type": "Command",
                "document_format": "JSON",
                "content": encoded(content),
            }),
        ),
        Spec::Vpc(Vpc {
            cidr,
            dns_support,
            dns_hostnames,
        }) => (
            "aws_vpc",
            json!({
                "cidr_block": cidr,
                "enable_dns_support": dns_support,
                "enable_dns_hostnames": dns_hostnames,
            }),
        ),
        Spec::Peering(Peering {
            vpc,
            peer_vpc,
            accepted,
        }) => (
            "aws_vpc_peering_connection",
            json!({ "vpc_id": vpc, "peer_vpc_id": peer_vpc, "auto_accept": accepted }),
        ),
        Spec::DefaultSecurityGroup(DefaultSecurityGroup { vpc, rules }) => (
            "aws_default_security_group",
            with_rules(json!({ "vpc_id": vpc }), rules),
        ),
        Spec::InternetGateway(InternetGateway { vpc }) => {
            ("aws_internet_gateway", json!({ "vpc_id": vpc }))
        }
        Spec::ElasticIp(ElasticIp {}) => ("aws_eip", json!({ "domain": "vpc" })),
        Spec::RouteTable(RouteTable { vpc, routes }) => {
            // Not inline, which would delete the route that a user supplies for a private range.
            pieces.extend(routes.iter().map(|(destination, target)| {
                let mut route =
                    json!({ "route_table_id": this, "destination_cidr_block": destination });
                let keys = ["nat_gateway_id", "vpc_peering_connection_id", "gateway_id"];
                route[target_key(target, keys)] = json!(target);
                Piece::extra("aws_route", format!("to {destination}"), route)
            }));
            ("aws_route_table", json!({ "vpc_id": vpc }))
        }
        Spec::Subnet(Subnet {
            vpc,
            cidr,
            zone,
            public_addresses,
            route_table,
        }) => {
            pieces.extend(route_table.iter().map(|table| {
                let properties = json!({ "subnet_id": this, "route_table_id": table });
                Piece::extra("aws_route_table_association", "routing", properties)
            }));
            let properties = json!({
                "vpc_id": vpc,
                "cidr_block": cidr,
                "availability_zone": zone,
                "map_public_ip_on_launch": public_addresses,
            });
            ("aws_subnet", properties)
        }
        Spec::NatGateway(NatGateway { subnet, elastic_ip }) => (
            "aws_nat_gateway",
            json!({ "subnet_id": subnet, "allocation_id": elastic_ip }),
        ),
        Spec::SecurityGroup(SecurityGroup {
            vpc,
            name,
            description,
            rules,
        }) => {
            let group = json!({ "vpc_id": vpc, "name": name, "description": description });
            ("aws_security_group", with_rules(group, rules))
        }
        Spec::Endpoint(
            endpoint @ Endpoint {
                vpc,
                service,
                subnets,
                security_groups,
                private_dns,
                policy,
            },
        ) => (
            "aws_vpc_endpoint",
            json!({
                "vpc_endpoint_type": "Interface",
                "vpc_id": vpc,
                "service_name": service,
                "subnet_ids": subnets,
                "security_group_ids": security_groups,
                "private_dns_enabled": private_dns,
                // The provider would drop a block that held nothing but `false`.
                "dns_options": endpoint.needs_dns_options().then(|| json!({
                    "dns_record_ip_type": "ipv4",
                    "private_dns_only_for_inbound_resolver_endpoint": false,
                })),
                "policy": encoded(policy),
            }),
        ),
        Spec::FlowLog(FlowLog {
            vpc,
            traffic,
            log_group,
            role,
        }) => {
            // The provider takes a log group only by its ARN.
            let by_arn = (log_group.as_id()).map(|group| Text::from(Ref::Arn(group.clone())));
            let properties = json!({
                "vpc_id": vpc,
                "traffic_type": traffic,
                "log_destination_type": "cloud-watch-logs",
                "log_destination": by_arn,
                "iam_role_arn": role,
            });
            ("aws_flow_log", properties)
        }
        Spec::DnsDomainList(DnsDomainList { name, domains }) => (
            "aws_route53_resolver_firewall_domain_list",
            json!({ "name": name, "domains": domains }),
        ),
        Spec::DnsRuleGroup(DnsRuleGroup { name, rules }) => {
            pieces.extend(rules.iter().map(|rule| dns_rule(&this, rule)));
            (
                "aws_route53_resolver_firewall_rule_group",
                json!({ "name": name }),
            )
        }
        Spec::DnsAssociation(DnsAssociation {
            name,
            vpc,
            rule_group,
            priority,
            fail_open,
        }) => {
            let fail_open = if *fail_open { "ENABLED" } else { "DISABLED" };
            pieces.push(Piece::extra(
                "aws_route53_resolver_firewall_config",
                "failure",
                json!({ "resource_id": vpc, "firewall_fail_open": fail_open }),
            ));
            let properties = json!({
                "name": name,
                "vpc_id": vpc,
                "firewall_rule_group_id": rule_group,
                "priority": priority,
            });
            (
                "aws_route53_resolver_firewall_rule_group_association",
                properties,
            )
        }
        Spec::LaunchTemplate(template) => ("aws_launch_template", launch_template(template)),
    };
    properties["tags"] = map(&resource.tags);
    pieces.insert(0, Piece::main(type_name, properties));
    pieces
}

fn lifecycle_rule(expiry @ Expiry { prefix, days }: &Expiry) -> Value {
    json!({
        "id": expiry.id(),
        "status": "Enabled",
        "filter": { "prefix": prefix },
        "expiration": { "days": days },
        "noncurrent_version_expiration": { "noncurrent_days": days },
        "abort_incomplete_multipart_upload": { "days_after_initiation": days },
    })
}

fn encoded(document: &Json) -> Value {
    call("jsonencode", document.value())
}

/// Inline, and an empty list where there are none, so that these are the group's only rules.
fn with_rules(mut group: Value, rules: &[Rule<Text>]) -> Value {
    for (key, direction) in [
        ("ingress", Direction::Ingress),
        ("egress", Direction::Egress),
    ] {
        let rules: Vec<_> = rules
            .iter()
            .filter(|rule| rule.direction == direction)
            .collect();
        // The provider reads rules that differ only in their peers back as one block.
        let alike =
            rules.chunk_by(|a, b| (&a.protocol, a.ports, &a.why) == (&b.protocol, b.ports, &b.why));
        group[key] = alike.map(rule_block).collect();
    }
    group
}

fn rule_block(alike: &[&Rule<Text>]) -> Value {
    let Rule {
        direction: _,
        protocol,
        ports,
        peer: _,
        why,
    } = alike[0];
    let (from, to) = ports.unwrap_or_default();
    let (groups, ranges): (Vec<&Text>, Vec<&Text>) =
        (alike.iter().map(|rule| &rule.peer)).partition(|peer| is_id_of(peer, Kind::SecurityGroup));
    json!({
        "protocol": protocol,
        "from_port": from,
        "to_port": to,
        "security_groups": (!groups.is_empty()).then_some(groups),
        "cidr_blocks": (!ranges.is_empty()).then_some(ranges),
        "description": why,
    })
}

fn dns_rule(group: &Text, rule: &DnsRule<Text>) -> Piece {
    let DnsRule {
        priority,
        action,
        domain_list,
        query_type,
        trusts_aliases,
    } = rule;
    let name = format!("{}-{priority}", action.to_lowercase());
    let properties = json!({
        "name": name,
        "firewall_rule_group_id": group,
        "firewall_domain_list_id": domain_list,
        "priority": priority,
        "action": action,
        "block_response": block_response(action),
        "q_type": query_type,
        "firewall_domain_redirection_action": redirection(*trusts_aliases),
    });
    Piece::extra("aws_route53_resolver_firewall_rule", name, properties)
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
        "name": name,
        "update_default_version": true,
        "iam_instance_profile": instance_profile.as_ref().map(|name| json!({ "name": name })),
        "network_interfaces": {
            "device_index": 0,
            "security_groups": security_groups,
            "associate_public_ip_address": public_address,
            "delete_on_termination": true,
        },
        "metadata_options": {
            "http_endpoint": endpoint,
            "http_tokens": tokens,
            "http_put_response_hop_limit": hop_limit,
            "http_protocol_ipv6": ipv6,
            "instance_metadata_tags": tags,
        },
        "block_device_mappings": disks.iter().map(disk).collect::<Value>(),
        "user_data": call("base64encode", user_data),
        "instance_initiated_shutdown_behavior": on_shutdown,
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
        "device_name": device,
        "ebs": {
            "volume_size": gib,
            "volume_type": volume_type,
            "encrypted": encrypted,
            "kms_key_id": kms_key,
            "delete_on_termination": deleted_with_host,
        },
    })
}
