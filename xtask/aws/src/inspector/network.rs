//! What is in a VPC.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self, RouteState, RuleAction};
use onehost_core::audit::survey::{
    AclEntry, Endpoint, FlowLog, Group, GroupRule, Interface, NetworkAcl, Peering, Route,
    RouteTable, Subnet, Vpc,
};

use super::{Answers, answers, given};
use crate::ec2::{filter, groups, routes, state};
use crate::{json_or_text, text};

/// A listing of what is in some VPCs, in pages of the most that the action takes.
macro_rules! in_vpcs {
    ($action:literal, $request:expr, $vpcs:expr, $size:literal, $token:expr) => {
        send!(
            $action,
            $request
                .filters(filter("vpc-id", $vpcs))
                .max_results($size)
                .set_next_token($token)
        )?
    };
}

/// Whether a range is, or is about to be, part of its VPC or subnet.
fn is_associated(association: Option<&impl AsRef<str>>) -> bool {
    !["disassociated", "failed"].contains(&state(association).as_str())
}

fn distinct<'a>(ranges: impl IntoIterator<Item = Option<&'a str>>) -> Vec<String> {
    let mut ranges: Vec<String> = ranges.into_iter().filter_map(given).collect();
    ranges.sort();
    ranges.dedup();
    ranges
}

pub async fn vpcs(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!("ec2:DescribeVpcs", ec2.describe_vpcs(), vpcs, 1000, token);
    let vpcs = reply.vpcs().iter().map(|vpc| {
        let v4 = (vpc.cidr_block_association_set().iter())
            .filter(|it| is_associated(it.cidr_block_state().and_then(|it| it.state())))
            .map(|it| it.cidr_block());
        let v6 = (vpc.ipv6_cidr_block_association_set().iter())
            .filter(|it| is_associated(it.ipv6_cidr_block_state().and_then(|it| it.state())))
            .map(|it| it.ipv6_cidr_block());
        Vpc {
            id: text(vpc.vpc_id()),
            ranges: distinct(v4.chain(v6).chain([vpc.cidr_block()])),
        }
    });
    answers(vpcs, reply.next_token())
}

pub async fn subnets(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeSubnets",
        ec2.describe_subnets(),
        vpcs,
        1000,
        token
    );
    let subnets = reply.subnets().iter().map(|subnet| {
        let v6 = (subnet.ipv6_cidr_block_association_set().iter())
            .filter(|it| is_associated(it.ipv6_cidr_block_state().and_then(|it| it.state())))
            .map(|it| it.ipv6_cidr_block());
        Subnet {
            id: text(subnet.subnet_id()),
            vpc: text(subnet.vpc_id()),
            ranges: distinct(v6.chain([subnet.cidr_block()])),
            public_addresses: subnet.map_public_ip_on_launch() == Some(true),
            assigns_ipv6: subnet.assign_ipv6_address_on_creation() == Some(true),
        }
    });
    answers(subnets, reply.next_token())
}

pub async fn route_tables(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeRouteTables",
        ec2.describe_route_tables(),
        vpcs,
        100,
        token
    );
    let route = |route: &types::Route| Route {
        destination: text(
            (route.destination_cidr_block())
                .or(route.destination_ipv6_cidr_block())
                .or(route.destination_prefix_list_id()),
        ),
        target: routes::target(route).into(),
        blackhole: route.state() == Some(&RouteState::Blackhole),
    };
    let tables = reply.route_tables().iter().map(|table| {
        let associations = (table.associations().iter())
            .filter(|it| is_associated(it.association_state().and_then(|it| it.state())));
        RouteTable {
            id: text(table.route_table_id()),
            vpc: text(table.vpc_id()),
            main: associations.clone().any(|it| it.main() == Some(true)),
            subnets: distinct(associations.map(|it| it.subnet_id())),
            routes: table.routes().iter().map(route).collect(),
        }
    });
    answers(tables, reply.next_token())
}

pub async fn acls(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeNetworkAcls",
        ec2.describe_network_acls(),
        vpcs,
        1000,
        token
    );
    let entry = |entry: &types::NetworkAclEntry| AclEntry {
        number: entry.rule_number().unwrap_or_default(),
        egress: entry.egress() == Some(true),
        allow: entry.rule_action() != Some(&RuleAction::Deny),
        protocol: text(entry.protocol()),
        ports: match entry.protocol() {
            Some("1" | "58") => entry
                .icmp_type_code()
                .and_then(|it| it.r#type().zip(it.code())),
            _ => entry.port_range().and_then(|it| it.from().zip(it.to())),
        },
        range: text(entry.cidr_block().or(entry.ipv6_cidr_block())),
    };
    let acls = reply.network_acls().iter().map(|acl| NetworkAcl {
        id: text(acl.network_acl_id()),
        vpc: text(acl.vpc_id()),
        subnets: distinct(acl.associations().iter().map(|it| it.subnet_id())),
        entries: acl.entries().iter().map(entry).collect(),
    });
    answers(acls, reply.next_token())
}

pub async fn groups(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeSecurityGroups",
        ec2.describe_security_groups(),
        vpcs,
        1000,
        token
    );
    let groups = reply.security_groups().iter().map(|group| Group {
        id: text(group.group_id()),
        vpc: text(group.vpc_id()),
        name: text(group.group_name()),
    });
    answers(groups, reply.next_token())
}

pub async fn rules(ec2: &Client, ids: &[String], token: Option<String>) -> Answers {
    let request = ec2
        .describe_security_group_rules()
        .filters(filter("group-id", ids));
    let reply = send!(
        "ec2:DescribeSecurityGroupRules",
        request.max_results(1000).set_next_token(token)
    )?;
    let rules = reply.security_group_rules().iter().map(|rule| GroupRule {
        id: text(rule.security_group_rule_id()),
        group: text(rule.group_id()),
        rule: groups::rule(rule),
    });
    answers(rules, reply.next_token())
}

pub async fn prefix_list(ec2: &Client, id: &str, token: Option<String>) -> Answers {
    let request = ec2.get_managed_prefix_list_entries().prefix_list_id(id);
    let reply = send!(
        "ec2:GetManagedPrefixListEntries",
        request.max_results(100).set_next_token(token)
    )?;
    answers(
        reply.entries().iter().map(|it| text(it.cidr())),
        reply.next_token(),
    )
}

pub async fn interfaces(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeNetworkInterfaces",
        ec2.describe_network_interfaces()
            .include_managed_resources(true),
        vpcs,
        1000,
        token
    );
    let interfaces = reply.network_interfaces().iter().map(|it| {
        let private = it.private_ip_addresses().iter();
        let addresses = (private.clone().map(|it| it.private_ip_address()))
            .chain([it.private_ip_address()])
            .chain(it.ipv6_addresses().iter().map(|it| it.ipv6_address()))
            .chain(it.ipv4_prefixes().iter().map(|it| it.ipv4_prefix()))
            .chain(it.ipv6_prefixes().iter().map(|it| it.ipv6_prefix()));
        let associations = private
            .filter_map(|it| it.association())
            .chain(it.association());
        Interface {
            id: text(it.network_interface_id()),
            vpc: text(it.vpc_id()),
            subnet: text(it.subnet_id()),
            kind: text(it.interface_type().map(AsRef::as_ref)),
            instance: it
                .attachment()
                .and_then(|it| it.instance_id()?.parse().ok()),
            groups: distinct(it.groups().iter().map(|group| group.group_id())),
            addresses: distinct(addresses),
            public_addresses: distinct(
                associations.flat_map(|it| [it.public_ip(), it.carrier_ip()]),
            ),
            any_source: it.source_dest_check() == Some(false),
        }
    });
    answers(interfaces, reply.next_token())
}

pub async fn endpoints(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let reply = in_vpcs!(
        "ec2:DescribeVpcEndpoints",
        ec2.describe_vpc_endpoints(),
        vpcs,
        1000,
        token
    );
    let gone = ["deleted", "failed", "rejected", "expired"];
    let present =
        (reply.vpc_endpoints().iter()).filter(|it| !gone.contains(&state(it.state()).as_str()));
    let endpoints = present.map(|it| Endpoint {
        id: text(it.vpc_endpoint_id()),
        vpc: text(it.vpc_id()),
        service: text(it.service_name()),
        kind: state(it.vpc_endpoint_type()),
        subnets: it.subnet_ids().to_vec(),
        interfaces: it.network_interface_ids().to_vec(),
        groups: distinct(it.groups().iter().map(|group| group.group_id())),
        route_tables: it.route_table_ids().to_vec(),
        policy: given(it.policy_document()).map(|policy| json_or_text(&policy)),
    });
    answers(endpoints, reply.next_token())
}

pub async fn peerings(
    ec2: &Client,
    requested: bool,
    vpcs: &[String],
    token: Option<String>,
) -> Answers {
    let side = if requested { "requester" } else { "accepter" };
    let request = ec2
        .describe_vpc_peering_connections()
        .filters(filter(&format!("{side}-vpc-info.vpc-id"), vpcs));
    let reply = send!(
        "ec2:DescribeVpcPeeringConnections",
        request.max_results(1000).set_next_token(token)
    )?;
    let active = (reply.vpc_peering_connections().iter())
        .filter(|it| state(it.status().and_then(|status| status.code())) == "active");
    let peerings = active.map(|it| {
        let (mut own, mut peer) = (it.requester_vpc_info(), it.accepter_vpc_info());
        if !requested {
            (own, peer) = (peer, own);
        }
        let ranges = peer.into_iter().flat_map(|peer| {
            (peer.cidr_block_set().iter().map(|it| it.cidr_block()))
                .chain(
                    peer.ipv6_cidr_block_set()
                        .iter()
                        .map(|it| it.ipv6_cidr_block()),
                )
                .chain([peer.cidr_block()])
        });
        Peering {
            id: text(it.vpc_peering_connection_id()),
            vpc: text(own.and_then(|it| it.vpc_id())),
            peer: text(peer.and_then(|it| it.vpc_id())),
            peer_account: text(peer.and_then(|it| it.owner_id())),
            peer_ranges: distinct(ranges),
        }
    });
    answers(peerings, reply.next_token())
}

pub async fn flow_logs(ec2: &Client, vpcs: &[String], token: Option<String>) -> Answers {
    let request = ec2.describe_flow_logs().filter(filter("resource-id", vpcs));
    let reply = send!(
        "ec2:DescribeFlowLogs",
        request.max_results(1000).set_next_token(token)
    )?;
    let logs = reply.flow_logs().iter().map(|log| FlowLog {
        id: text(log.flow_log_id()),
        resource: text(log.resource_id()),
        traffic: text(log.traffic_type().map(AsRef::as_ref)),
        trouble: match (log.flow_log_status(), log.deliver_logs_status()) {
            (_, Some("FAILED")) => Some(
                log.deliver_logs_error_message()
                    .unwrap_or("delivery failed")
                    .into(),
            ),
            (Some("ACTIVE"), _) => (log.log_format())
                .filter(|it| {
                    !(it.is_empty() || (it.contains("srcaddr}") && it.contains("dstaddr}")))
                })
                .map(|_| "its format leaves out the addresses".into()),
            (status, _) => Some(format!("its status is {}", status.unwrap_or("not given"))),
        },
    });
    answers(logs, reply.next_token())
}
