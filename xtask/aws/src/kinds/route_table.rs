//! Route tables and their routes.

use aws_sdk_ec2::types::{self, RouteOrigin, RouteState};
use onehost_core::provision::description::{Route, RouteTableAssociation};

use super::*;

impl KindApi for RouteTable {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let tables = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(tables, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.ec2.create_route_table().vpc_id(&self.vpc))
            .client_token(token)
            .tag_specifications(tagged(ResourceType::RouteTable, tags));
        let reply = send!("ec2:CreateRouteTable", request)?;
        Ok(reply.route_table.and_then(|table| table.route_table_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match edit {
            // A blueprint routes only IPv4, and only to a peering or a NAT, transit or internet gateway.
            RouteTableEdit::CreateRoute {
                destination,
                target,
            } => {
                let request = (aws.ec2.create_route().route_table_id(&found.id))
                    .destination_cidr_block(destination);
                let request = match target {
                    nat if nat.starts_with("nat-") => request.nat_gateway_id(nat),
                    pcx if pcx.starts_with("pcx-") => request.vpc_peering_connection_id(pcx),
                    tgw if tgw.starts_with("tgw-") => request.transit_gateway_id(tgw),
                    gateway => request.gateway_id(gateway),
                };
                send!("ec2:CreateRoute", request).map(drop)
            }
            RouteTableEdit::DeleteRoute { destination } => {
                let request = aws.ec2.delete_route().route_table_id(&found.id);
                let request = match destination {
                    list if list.starts_with("pl-") => request.destination_prefix_list_id(list),
                    ipv6 if ipv6.contains(':') => request.destination_ipv6_cidr_block(ipv6),
                    ipv4 => request.destination_cidr_block(ipv4),
                };
                send!("ec2:DeleteRoute", request).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.ec2.delete_route_table().route_table_id(id);
        send!("ec2:DeleteRouteTable", request).map(drop)
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::RouteTable>> {
    let request = aws.ec2.describe_route_tables().set_filters(query.filters);
    let reply = send_query!("ec2:DescribeRouteTables", request, query)?;
    let tables = reply.route_tables().iter().map(|it| {
        let associations = it.associations().iter().map(|it| RouteTableAssociation {
            id: it.route_table_association_id.clone(),
            subnet: it.subnet_id.clone(),
            main: it.main() == Some(true),
            state: state(it.association_state().and_then(|it| it.state())),
        });
        description::RouteTable {
            id: text(it.route_table_id()),
            vpc: text(it.vpc_id()),
            associations: associations.collect(),
            routes: it.routes().iter().map(route).collect(),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(tables, reply.next_token()))
}

fn route(it: &types::Route) -> Route {
    let targets = [
        it.nat_gateway_id(),
        it.vpc_peering_connection_id(),
        it.transit_gateway_id(),
        it.network_interface_id(),
        it.instance_id(),
        it.egress_only_internet_gateway_id(),
        it.local_gateway_id(),
        it.carrier_gateway_id(),
        it.core_network_arn(),
        it.gateway_id(),
    ];
    let target = targets.into_iter().find_map(given);
    let target = target.unwrap_or_else(|| "an unknown target".into());
    let range = (it.destination_cidr_block()).or(it.destination_ipv6_cidr_block());
    Route {
        destination: text(range.or(it.destination_prefix_list_id())),
        blackhole: it.state() == Some(&RouteState::Blackhole),
        maintained: it.origin() == Some(&RouteOrigin::EnableVgwRoutePropagation)
            || (range.is_none() && target.starts_with("vpce-")),
        target,
    }
}
