//! Attachments of a VPC to a transit gateway.

use super::*;

impl KindApi for TransitAttachment {
    /// EC2 documents no filter by tag for this listing, so the tags are compared here.
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let Selector::Tags(wanted) = selector else {
            return Err(unsuited("a transit attachment", selector));
        };
        let mut all = fetch(aws, Query::filtered(Vec::new(), token)).await?;
        all.items.retain(|it| {
            wanted
                .iter()
                .all(|(key, value)| it.tags.get(key) == Some(value))
        });
        Ok(derived(all, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    /// It takes no token, but EC2 refuses a second attachment of one VPC to one gateway.
    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ec2.create_transit_gateway_vpc_attachment())
            .transit_gateway_id(&self.gateway)
            .vpc_id(&self.vpc)
            .set_subnet_ids(Some(self.subnets.clone()))
            .tag_specifications(tagged(ResourceType::TransitGatewayAttachment, tags));
        let reply = send!("ec2:CreateTransitGatewayVpcAttachment", request)?;
        Ok((reply.transit_gateway_vpc_attachment).and_then(|it| it.transit_gateway_attachment_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let some = |ids: &Vec<String>| (!ids.is_empty()).then(|| ids.clone());
        let request = (aws.ec2.modify_transit_gateway_vpc_attachment())
            .transit_gateway_attachment_id(&found.id)
            .set_add_subnet_ids(some(&edit.add_subnets))
            .set_remove_subnet_ids(some(&edit.remove_subnets));
        send!("ec2:ModifyTransitGatewayVpcAttachment", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request =
            (aws.ec2.delete_transit_gateway_vpc_attachment()).transit_gateway_attachment_id(id);
        send!("ec2:DeleteTransitGatewayVpcAttachment", request).map(drop)
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::TransitAttachment>> {
    let request = (aws.ec2.describe_transit_gateway_vpc_attachments()).set_filters(query.filters);
    let reply = send_query!("ec2:DescribeTransitGatewayVpcAttachments", request, query)?;
    let all = reply.transit_gateway_vpc_attachments().iter();
    let all = all.map(|it| description::TransitAttachment {
        id: text(it.transit_gateway_attachment_id()),
        gateway: text(it.transit_gateway_id()),
        vpc: text(it.vpc_id()),
        subnets: it.subnet_ids().to_vec(),
        state: state(it.state()),
        tags: ec2::read_tags(it.tags()),
    });
    Ok(page(all, reply.next_token()))
}
