//! Route tables and their routes.

use std::collections::BTreeMap;

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self, Filter, ResourceType, RouteOrigin};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{RouteTable, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, tagged};
use crate::provisioner::Created;
use crate::{page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeRouteTables",
        ec2.describe_route_tables()
            .set_filters(filters)
            .set_next_token(token)
    )?;
    let found = reply.route_tables().iter().map(|table| {
        let spec = RouteTable {
            vpc: text(table.vpc_id()),
            routes: routes(table),
        };
        Found::new(
            text(table.route_table_id()),
            Spec::RouteTable(spec),
            read_tags(table.tags()),
        )
    });
    Ok(page(found, reply.next_token()))
}

/// Without the local route, and without those that a gateway endpoint or a VPN gateway maintains:
/// they cannot be deleted as routes, and what made them is reported as foreign.
pub fn routes(table: &types::RouteTable) -> BTreeMap<String, String> {
    let entries = table.routes().iter().filter_map(|route| {
        let destination = route
            .destination_cidr_block()
            .or(route.destination_ipv6_cidr_block());

        let target = target(route);
        let maintained = route.origin() == Some(&RouteOrigin::EnableVgwRoutePropagation)
            || (destination.is_none() && target.starts_with("vpce-"));
        (target != "local" && !maintained).then(|| {
            (
                text(destination.or(route.destination_prefix_list_id())),
                target.to_owned(),
            )
        })
    });
    entries.collect()
}

pub async fn create(ec2: &Client, spec: &RouteTable, tags: &Tags, token: &str) -> Created {
    let request = ec2
        .create_route_table()
        .vpc_id(&spec.vpc)
        .client_token(token);
    let reply = send!(
        "ec2:CreateRouteTable",
        request.tag_specifications(tagged(ResourceType::RouteTable, tags))
    )?;
    Ok(reply.route_table.and_then(|table| table.route_table_id))
}

/// A blueprint routes only IPv4, and only to a NAT gateway, a peering or an internet gateway.
pub async fn add(ec2: &Client, table: &str, destination: &str, target: &str) -> Reply<()> {
    let request = ec2
        .create_route()
        .route_table_id(table)
        .destination_cidr_block(destination);
    let request = if target.starts_with("nat-") {
        request.nat_gateway_id(target)
    } else if target.starts_with("pcx-") {
        request.vpc_peering_connection_id(target)
    } else {
        request.gateway_id(target)
    };
    send!("ec2:CreateRoute", request).map(drop)
}

pub async fn remove(ec2: &Client, table: &str, destination: &str) -> Reply<()> {
    let request = ec2.delete_route().route_table_id(table);
    let request = match destination {
        list if list.starts_with("pl-") => request.destination_prefix_list_id(list),
        ipv6 if ipv6.contains(':') => request.destination_ipv6_cidr_block(ipv6),
        ipv4 => request.destination_cidr_block(ipv4),
    };
    send!("ec2:DeleteRoute", request).map(drop)
}

pub fn target(route: &types::Route) -> &str {
    let targets = [
        route.nat_gateway_id(),
        route.vpc_peering_connection_id(),
        route.transit_gateway_id(),
        route.network_interface_id(),
        route.instance_id(),
        route.egress_only_internet_gateway_id(),
        route.local_gateway_id(),
        route.carrier_gateway_id(),
        route.core_network_arn(),
        route.gateway_id(),
    ];
    targets
        .into_iter()
        .flatten()
        .find(|id| !id.is_empty())
        .unwrap_or("an unknown target")
}
