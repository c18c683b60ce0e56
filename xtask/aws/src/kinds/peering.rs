//! VPC peering connections.

use aws_sdk_ec2::types::{VpcPeeringConnection, VpcPeeringConnectionVpcInfo};
use onehost_core::model::fault::Class;
use onehost_core::provision::description::{PeeredVpc, PeeringSide};

use super::*;

impl KindApi for Peering {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let peerings = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(peerings, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ec2.create_vpc_peering_connection().vpc_id(&self.vpc))
            .peer_vpc_id(&self.peer_vpc)
            .tag_specifications(tagged(ResourceType::VpcPeeringConnection, tags));
        let reply = send!("ec2:CreateVpcPeeringConnection", request)?;
        match reply.vpc_peering_connection().map(decode) {
            // For two VPCs that are peered already, EC2 answers with that peering, whoever made it.
            Some(existing) if existing.state == "active" => Err(Fault::new(
                Class::AlreadyExists,
                "ec2:CreateVpcPeeringConnection",
                "VpcPeeringConnectionAlreadyExists",
                &format!("{} already joins these VPCs", existing.id),
            )),
            created => Ok(created.map(|it| it.id).filter(|id| !id.is_empty())),
        }
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let PeeringEdit::Accept = edit;
        let request =
            (aws.ec2.accept_vpc_peering_connection()).vpc_peering_connection_id(&found.id);
        send!("ec2:AcceptVpcPeeringConnection", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = (aws.ec2.delete_vpc_peering_connection()).vpc_peering_connection_id(id);
        send!("ec2:DeleteVpcPeeringConnection", request).map(drop)
    }
}

/// The peerings that have one of `vpcs` at `side`.
pub(crate) fn at(side: PeeringSide, vpcs: &[String], token: Option<String>) -> Query {
    Query::by(&format!("{side}-vpc-info.vpc-id"), vpcs, token)
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::Peering>> {
    let request = (aws.ec2.describe_vpc_peering_connections()).set_filters(query.filters);
    let reply = send_query!("ec2:DescribeVpcPeeringConnections", request, query)?;
    let peerings = reply.vpc_peering_connections().iter().map(decode);
    Ok(page(peerings, reply.next_token()))
}

fn decode(it: &VpcPeeringConnection) -> description::Peering {
    let end = |end: Option<&VpcPeeringConnectionVpcInfo>| {
        let ranges = end.into_iter().flat_map(|end| {
            let ipv4 = end.cidr_block_set().iter().map(|it| it.cidr_block());
            let ipv6 = (end.ipv6_cidr_block_set().iter()).map(|it| it.ipv6_cidr_block());
            ipv4.chain(ipv6).chain([end.cidr_block()])
        });
        PeeredVpc {
            id: text(end.and_then(|it| it.vpc_id())),
            account: text(end.and_then(|it| it.owner_id())),
            ranges: ranges.filter_map(given).collect(),
        }
    };
    description::Peering {
        id: text(it.vpc_peering_connection_id()),
        state: state(it.status().and_then(|status| status.code())),
        message: text(it.status().and_then(|status| status.message())),
        requester: end(it.requester_vpc_info()),
        accepter: end(it.accepter_vpc_info()),
        tags: ec2::read_tags(it.tags()),
    }
}
