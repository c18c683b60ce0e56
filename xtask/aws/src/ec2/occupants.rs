//! The listings of whatever is in or attached to a VPC.

use onehost_core::provision::account::Occupant;
use onehost_core::provision::description::{PeeringSide, called, is_gone};
use onehost_engine::cloud::{OccupantKind, Page, Reply};

use super::{LARGEST_PAGE, Query, filter, network, read_tags};
use crate::Aws;
use crate::decode::{derived, page, state, text};
use crate::kinds::{
    dns_association, endpoint, flow_log, internet_gateway, nat_gateway, peering, route_table,
    security_group, subnet, transit_attachment, vpc,
};

pub(crate) async fn list(
    aws: &Aws,
    kind: OccupantKind,
    vpcs: &[String],
    token: Option<String>,
) -> Reply<Page<Occupant>> {
    use OccupantKind::*;
    let query = Query::by("vpc-id", vpcs, token.clone());
    Ok(match kind {
        Subnets => derived(subnet::fetch(aws, query).await?, |it| it.occupant()),
        RouteTables => derived(route_table::fetch(aws, query).await?, |it| it.occupant()),
        SecurityGroups => derived(security_group::fetch(aws, query).await?, |it| it.occupant()),
        NetworkAcls => derived(network::acls(aws, query).await?, |it| it.occupant()),
        Endpoints => derived(endpoint::fetch(aws, query).await?, |it| it.occupant()),
        NatGateways => derived(nat_gateway::fetch(aws, query).await?, |it| it.occupant()),
        ExtraRanges => derived(vpc::fetch(aws, query).await?, |it| it.further_ranges()),
        Interfaces => {
            let query = query.in_pages_of(LARGEST_PAGE);
            derived(network::interfaces(aws, query).await?, |it| it.occupant())
        }
        InternetGateways => {
            let query = Query::by("attachment.vpc-id", vpcs, token);
            derived(internet_gateway::fetch(aws, query).await?, |it| {
                it.occupants()
            })
        }
        FlowLogs => {
            let query = Query::filtered(Vec::new(), token).in_pages_of(LARGEST_PAGE);
            derived(flow_log::fetch(aws, query).await?, |it| it.occupant())
        }
        DnsAssociations => {
            let associations = dns_association::fetch(aws, None, token).await?;
            derived(associations, |it| it.occupant())
        }
        RequestedPeerings => peerings(aws, PeeringSide::Requester, vpcs, token).await?,
        AcceptedPeerings => peerings(aws, PeeringSide::Accepter, vpcs, token).await?,
        VpnGateways => vpn_gateways(aws, vpcs).await?,
        TransitAttachments => derived(transit_attachment::fetch(aws, query).await?, |it| {
            it.occupant()
        }),
    })
}

async fn peerings(
    aws: &Aws,
    side: PeeringSide,
    vpcs: &[String],
    token: Option<String>,
) -> Reply<Page<Occupant>> {
    let peerings = peering::fetch(aws, peering::at(side, vpcs, token)).await?;
    Ok(derived(peerings, |it| it.occupant(side)))
}

async fn vpn_gateways(aws: &Aws, vpcs: &[String]) -> Reply<Page<Occupant>> {
    let request = (aws.ec2.describe_vpn_gateways()).filters(filter("attachment.vpc-id", vpcs));
    let reply = send!("ec2:DescribeVpnGateways", request)?;
    let gateways = reply.vpn_gateways().iter().flat_map(|it| {
        let live = (it.vpc_attachments().iter()).filter(|to| !is_gone(&state(to.state())));
        live.map(move |to| {
            let (id, vpc) = (text(it.vpn_gateway_id()), text(to.vpc_id()));
            let about = called("a VPN gateway", &read_tags(it.tags()));
            Occupant::in_vpc("vpn-gateway", id, vpc, about)
        })
    });
    Ok(page(gateways, None))
}
