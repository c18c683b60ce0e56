//! Peerings and transit attachments, and what needs one that is active.

use xmltree::Element;

use super::Ec2;
use super::teardown::TRANSIT_ATTACHMENTS;
use crate::front::query::Query;
use crate::front::wire::{Answer, ensure};
use crate::front::xml::{Xml, leaf, node};

const LIST: &str = "vpcPeeringConnectionSet";

impl Ec2<'_> {
    /// moto ignores every filter here, and gives only a VPC's first range.
    pub(super) async fn describe_peerings(&self, mut query: Query) -> Answer<Element> {
        let filters = query
            .take_filters(|name| name.ends_with("-vpc-info.vpc-id") || name.starts_with("tag:"));
        let mut reply = self.pass(&query).await?;
        reply.retain_items(LIST, |peering| {
            let tags = peering.tags();
            filters.accept(|name| match name.strip_prefix("tag:") {
                Some(key) => tags.get(key).copied().into_iter().collect(),
                None => vec![peering.text(&name.replace("-vpc-info.vpc-id", "VpcInfo/vpcId"))],
            })
        });
        for peering in reply.items_mut(LIST) {
            for end in ["requesterVpcInfo", "accepterVpcInfo"] {
                let Some(end) = peering.at_mut(end) else {
                    continue;
                };
                let ranges = self.ranges(end.text("vpcId")).await?.into_iter();
                let ranges = ranges.map(|it| node("item", [leaf("cidrBlock", it)]));
                end.put(node("cidrBlockSet", ranges));
            }
        }
        Ok(reply)
    }

    /// EC2 answers with the peering that two VPCs have already.
    pub(super) async fn create_peering(&self, query: Query) -> Answer<Element> {
        let Some(mut existing) = self
            .joining(query.text("VpcId"), query.text("PeerVpcId"))
            .await?
        else {
            return self.pass(&query).await;
        };
        existing.name = "vpcPeeringConnection".into();
        Ok(node("CreateVpcPeeringConnectionResponse", [existing]))
    }

    /// moto lets a rule name a group of any VPC.
    pub(super) async fn authorize(&self, query: Query) -> Answer<Element> {
        let permissions = query.list("IpPermissions");
        let peers: Vec<Query> = permissions
            .iter()
            .flat_map(|it| it.list("Groups"))
            .collect();
        if peers.is_empty() {
            return self.pass(&query).await;
        }
        let groups = self.ask("DescribeSecurityGroups", &[]).await?;
        let vpc_of = |naming: &Query| {
            let mut all = groups.items("securityGroupInfo").into_iter();
            let group = all.find(|it| it.text("groupId") == naming.text("GroupId"));
            group.map(|it| it.text("vpcId"))
        };
        for peer in &peers {
            if let Some((own, other)) = vpc_of(&query).zip(vpc_of(peer)) {
                ensure(
                    own == other || self.joining(own, other).await?.is_some(),
                    "InvalidGroup.NotFound",
                    "You have specified two resources that belong to different networks.",
                )?;
            }
        }
        self.pass(&query).await
    }

    /// moto drops the tags.
    pub(super) async fn create_transit_attachment(&self, mut query: Query) -> Answer<Element> {
        let reply = self.pass(&query).await?;
        // This action spells it in the plural.
        query.set_member("TagSpecification", &query.member("TagSpecifications"));
        let tags = query.tags_for("transit-gateway-attachment");
        let id = reply.text("transitGatewayVpcAttachment/transitGatewayAttachmentId");
        self.tag(id, &tags).await?;
        Ok(reply)
    }

    /// moto takes a route to a transit gateway that the table's VPC is not attached to.
    pub(super) async fn create_route(&self, query: Query) -> Answer<Element> {
        let gateway = query.text("TransitGatewayId");
        if !gateway.is_empty() {
            let tables = self
                .filtered(
                    "DescribeRouteTables",
                    "route-table-id",
                    query.text("RouteTableId"),
                )
                .await?;
            let vpc = tables.text("routeTableSet/item/vpcId");
            let joins =
                |it: &Element| it.text("transitGatewayId") == gateway && it.text("vpcId") == vpc;
            ensure(
                self.any(TRANSIT_ATTACHMENTS, joins).await?,
                "InvalidTransitGatewayID.NotFound",
                format!("The transitGateway ID '{gateway}' does not exist."),
            )?;
        }
        self.pass(&query).await
    }

    /// The VPC at the other end of a peering from `own`, if that peering is active.
    pub(super) async fn peer_of(&self, own: &str, peering: &str) -> Answer<Option<String>> {
        let all = self.active_peerings().await?;
        let found = all
            .iter()
            .find(|it| it.text("vpcPeeringConnectionId") == peering);
        Ok(match found.map(ends) {
            Some([one, other] | [other, one]) if one == own => Some(other.to_owned()),
            _ => None,
        })
    }

    /// The active peering between two VPCs, whichever asked for it.
    async fn joining(&self, one: &str, other: &str) -> Answer<Option<Element>> {
        let mut all = self.active_peerings().await?.into_iter();
        Ok(all.find(|it| ends(it) == [one, other] || ends(it) == [other, one]))
    }

    async fn active_peerings(&self) -> Answer<Vec<Element>> {
        let mut reply = self.ask("DescribeVpcPeeringConnections", &[]).await?;
        reply.retain_items(LIST, |it| it.text("status/code") == "active");
        Ok(reply.take_items(LIST))
    }
}

/// The ids of a peering's two VPCs.
fn ends(peering: &Element) -> [&str; 2] {
    ["requesterVpcInfo/vpcId", "accepterVpcInfo/vpcId"].map(|end| peering.text(end))
}
