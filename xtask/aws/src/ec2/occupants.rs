//! Whatever is in or attached to a VPC, described in a few words.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{NetworkAcl, NetworkInterface, RuleAction, Tag, Vpc};
use onehost_core::model::tags;
use onehost_core::provision::account::Occupant;
use onehost_engine::cloud::{OccupantKind, Page, Reply};

use super::{filter, read_tags, routes, state};
use crate::{Aws, page, resolver, text};

fn occupant(
    kind: &'static str,
    id: Option<&str>,
    vpc: Option<&str>,
    about: impl Into<String>,
) -> Occupant {
    Occupant {
        kind,
        id: text(id),
        vpc: Some(text(vpc)),
        about: about.into(),
        holds: vec![text(vpc)],
    }
}

/// For what is a part of the VPC, and goes with it.
fn part(occupant: Occupant) -> Occupant {
    Occupant {
        holds: Vec::new(),
        ..occupant
    }
}

fn called(what: &str, tags: &[Tag]) -> String {
    read_tags(tags)
        .get("Name")
        .map_or_else(|| what.to_owned(), |name| format!("{what} called {name}"))
}

fn is_gone(state: &str) -> bool {
    [
        "deleted",
        "detached",
        "disassociated",
        "expired",
        "failed",
        "rejected",
    ]
    .contains(&state)
}

pub async fn list(
    aws: &Aws,
    kind: OccupantKind,
    vpcs: &[String],
    token: Option<String>,
) -> Reply<Page<Occupant>> {
    let ec2 = &aws.ec2;
    let in_vpcs = filter("vpc-id", vpcs);
    let attached = filter("attachment.vpc-id", vpcs);
    // Each is one paged listing: its IAM action, its request, its items, and the occupants of each item.
    macro_rules! listing {
        ($action:literal, $request:expr, $items:ident, $each:expr) => {{
            let reply = send!($action, $request.set_next_token(token))?;
            page(reply.$items().iter().flat_map($each), reply.next_token())
        }};
    }
    Ok(match kind {
        OccupantKind::Subnets => listing!(
            "ec2:DescribeSubnets",
            ec2.describe_subnets().filters(in_vpcs),
            subnets,
            |it| {
                [occupant(
                    "subnet",
                    it.subnet_id(),
                    it.vpc_id(),
                    format!("the subnet {}", text(it.cidr_block())),
                )]
            }
        ),
        OccupantKind::FlowLogs => listing!(
            "ec2:DescribeFlowLogs",
            ec2.describe_flow_logs().max_results(1000),
            flow_logs,
            |it| {
                // A group may be given by its name or by its ARN, which may end in `:*`.
                let by_arn = it
                    .log_destination()
                    .and_then(|arn| arn.split(":log-group:").nth(1));
                let group = it
                    .log_group_name()
                    .or(by_arn.map(|it| it.trim_end_matches(":*")));
                [Occupant {
                    kind: "flow-log",
                    id: text(it.flow_log_id()),
                    vpc: None,
                    about: format!("a flow log of {}", text(it.resource_id())),
                    holds: vec![text(group)],
                }]
            }
        ),
        OccupantKind::RouteTables => listing!(
            "ec2:DescribeRouteTables",
            ec2.describe_route_tables().filters(in_vpcs),
            route_tables,
            |it| {
                let table =
                    |about| occupant("route-table", it.route_table_id(), it.vpc_id(), about);
                let added: Vec<String> = routes::routes(it).into_keys().collect();
                if it
                    .associations()
                    .iter()
                    .any(|association| association.main() == Some(true))
                {
                    (!added.is_empty()).then(|| {
                        part(table(format!(
                            "the main route table, with routes to {}",
                            added.join(", ")
                        )))
                    })
                } else {
                    Some(table(called("a route table", it.tags())))
                }
            }
        ),
        OccupantKind::SecurityGroups => {
            listing!(
                "ec2:DescribeSecurityGroups",
                ec2.describe_security_groups().filters(in_vpcs),
                security_groups,
                |it| {
                    [occupant(
                        "security-group",
                        it.group_id(),
                        it.vpc_id(),
                        format!("the security group {}", text(it.group_name())),
                    )]
                }
            )
        }
        OccupantKind::NetworkAcls => {
            listing!(
                "ec2:DescribeNetworkAcls",
                ec2.describe_network_acls().filters(in_vpcs),
                network_acls,
                network_acl
            )
        }
        OccupantKind::Endpoints => listing!(
            "ec2:DescribeVpcEndpoints",
            ec2.describe_vpc_endpoints().filters(in_vpcs),
            vpc_endpoints,
            |it| {
                let about = format!("an endpoint for {}", text(it.service_name()));
                (state(it.state()) != "deleted").then(|| {
                    occupant("endpoint", it.vpc_endpoint_id(), it.vpc_id(), about)
                        .also_holding(it.subnet_ids())
                        .also_holding(it.route_table_ids())
                        .also_holding(it.groups().iter().filter_map(|group| group.group_id()))
                })
            }
        ),
        OccupantKind::Interfaces => {
            let request = ec2
                .describe_network_interfaces()
                .include_managed_resources(true)
                .filters(in_vpcs)
                .max_results(1000);
            listing!(
                "ec2:DescribeNetworkInterfaces",
                request,
                network_interfaces,
                interface
            )
        }
        OccupantKind::InternetGateways => {
            listing!(
                "ec2:DescribeInternetGateways",
                ec2.describe_internet_gateways().filters(attached),
                internet_gateways,
                |it| {
                    let about = called("an internet gateway", it.tags());
                    it.attachments().iter().map(move |to| {
                        occupant(
                            "internet-gateway",
                            it.internet_gateway_id(),
                            to.vpc_id(),
                            &about,
                        )
                    })
                }
            )
        }
        OccupantKind::NatGateways => listing!(
            "ec2:DescribeNatGateways",
            ec2.describe_nat_gateways().filter(in_vpcs),
            nat_gateways,
            |it| {
                let about = called("a NAT gateway", it.tags());
                (!is_gone(&state(it.state()))).then(|| {
                    occupant("nat-gateway", it.nat_gateway_id(), it.vpc_id(), about)
                        .also_holding(it.subnet_id())
                })
            }
        ),
        OccupantKind::VpnGateways => {
            let reply = send!(
                "ec2:DescribeVpnGateways",
                ec2.describe_vpn_gateways().filters(attached)
            )?;
            let gateways = reply.vpn_gateways().iter().flat_map(|it| {
                let live = it
                    .vpc_attachments()
                    .iter()
                    .filter(|to| !is_gone(&state(to.state())));
                live.map(|to| {
                    occupant(
                        "vpn-gateway",
                        it.vpn_gateway_id(),
                        to.vpc_id(),
                        called("a VPN gateway", it.tags()),
                    )
                })
            });
            page(gateways, None)
        }
        OccupantKind::TransitAttachments => {
            let request = ec2
                .describe_transit_gateway_vpc_attachments()
                .filters(in_vpcs);
            listing!(
                "ec2:DescribeTransitGatewayVpcAttachments",
                request,
                transit_gateway_vpc_attachments,
                |it| {
                    let about = format!("an attachment to {}", text(it.transit_gateway_id()));
                    (!is_gone(&state(it.state()))).then(|| {
                        occupant(
                            "transit-attachment",
                            it.transit_gateway_attachment_id(),
                            it.vpc_id(),
                            about,
                        )
                        .also_holding(it.subnet_ids())
                    })
                }
            )
        }
        OccupantKind::RequestedPeerings => peerings(ec2, true, vpcs, token).await?,
        OccupantKind::AcceptedPeerings => peerings(ec2, false, vpcs, token).await?,
        OccupantKind::ExtraRanges => listing!(
            "ec2:DescribeVpcs",
            ec2.describe_vpcs().filters(in_vpcs),
            vpcs,
            extra_ranges
        ),
        OccupantKind::DnsAssociations => resolver::occupants(&aws.resolver, token).await?,
    })
}

async fn peerings(
    ec2: &Client,
    requested: bool,
    vpcs: &[String],
    token: Option<String>,
) -> Reply<Page<Occupant>> {
    let side = if requested {
        "requester-vpc-info.vpc-id"
    } else {
        "accepter-vpc-info.vpc-id"
    };
    let request = ec2
        .describe_vpc_peering_connections()
        .filters(filter(side, vpcs))
        .set_next_token(token);
    let reply = send!("ec2:DescribeVpcPeeringConnections", request)?;
    let live = reply
        .vpc_peering_connections()
        .iter()
        .filter(|it| !is_gone(&state(it.status().and_then(|status| status.code()))));
    let peerings = live.map(|it| {
        let ends = [it.requester_vpc_info(), it.accepter_vpc_info()]
            .map(|end| end.and_then(|end| end.vpc_id()));
        let [ours, theirs] = if requested { ends } else { [ends[1], ends[0]] };
        occupant(
            "peering",
            it.vpc_peering_connection_id(),
            ours,
            format!("a peering with {}", text(theirs)),
        )
    });
    Ok(page(peerings, reply.next_token()))
}

/// The default list is reported once it is no longer the one that allows everything.
fn network_acl(acl: &NetworkAcl) -> Option<Occupant> {
    let found = |about| occupant("network-acl", acl.network_acl_id(), acl.vpc_id(), about);
    if acl.is_default() != Some(true) {
        return Some(found(called("a network ACL", acl.tags())));
    }
    // Numbers from 32767 are the closing denials, which cannot be changed.
    let rules: Vec<_> = acl
        .entries()
        .iter()
        .filter(|entry| entry.rule_number() < Some(32767) && entry.cidr_block().is_some())
        .collect();
    let open = |entry: &&aws_sdk_ec2::types::NetworkAclEntry| {
        (entry.rule_action(), entry.protocol(), entry.cidr_block())
            == (Some(&RuleAction::Allow), Some("-1"), Some("0.0.0.0/0"))
    };
    (rules.len() != 2 || !rules.iter().all(open))
        .then(|| part(found("the default network ACL, with changed rules".into())))
}

/// Interfaces of instances, endpoints and NAT gateways are accounted for by those. A second
/// interface on an instance is not: onehost never attaches one.
fn interface(it: &NetworkInterface) -> Option<Occupant> {
    let kind = state(it.interface_type()).replace('_', "");
    let primary = it
        .attachment()
        .is_some_and(|to| to.instance_id().is_some() && to.device_index() == Some(0));
    // A terminated host's interface is detached a moment before it is deleted.
    let leaving = it.attachment().is_none() && read_tags(it.tag_set()).contains_key(tags::FLEET);
    let about = format!(
        "a network interface ({})",
        it.description()
            .filter(|text| !text.is_empty())
            .unwrap_or("no description")
    );
    (!(primary || leaving || kind == "vpcendpoint" || kind == "natgateway")).then(|| {
        occupant(
            "network-interface",
            it.network_interface_id(),
            it.vpc_id(),
            about,
        )
        .also_holding(it.subnet_id())
        .also_holding(it.groups().iter().filter_map(|group| group.group_id()))
    })
}

fn extra_ranges(vpc: &Vpc) -> Vec<Occupant> {
    let ipv4 = vpc
        .cidr_block_association_set()
        .iter()
        .filter(|range| range.cidr_block() != vpc.cidr_block());
    let ipv4 = ipv4.map(|range| {
        (
            range.association_id(),
            range.cidr_block(),
            range.cidr_block_state(),
        )
    });
    let ipv6 = (vpc.ipv6_cidr_block_association_set().iter()).map(|range| {
        (
            range.association_id(),
            range.ipv6_cidr_block(),
            range.ipv6_cidr_block_state(),
        )
    });
    (ipv4.chain(ipv6))
        .filter(|(.., status)| !is_gone(&state(status.and_then(|status| status.state()))))
        .map(|(id, range, _)| {
            part(occupant(
                "address-range",
                id,
                vpc.vpc_id(),
                format!("the further range {}", text(range)),
            ))
        })
        .collect()
}
