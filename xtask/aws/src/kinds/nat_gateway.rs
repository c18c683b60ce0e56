//! NAT gateways.

use super::*;

impl KindApi for NatGateway {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let gateways = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(gateways, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.ec2.create_nat_gateway().subnet_id(&self.subnet))
            .allocation_id(&self.elastic_ip)
            .client_token(token)
            .tag_specifications(tagged(ResourceType::Natgateway, tags));
        let reply = send!("ec2:CreateNatGateway", request)?;
        Ok(reply.nat_gateway.and_then(|gateway| gateway.nat_gateway_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, _: &Aws, _: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match *edit {}
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.ec2.delete_nat_gateway().nat_gateway_id(id);
        send!("ec2:DeleteNatGateway", request).map(drop)
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::NatGateway>> {
    let request = aws.ec2.describe_nat_gateways().set_filter(query.filters);
    let reply = send_query!("ec2:DescribeNatGateways", request, query)?;
    let gateways = reply.nat_gateways().iter().map(|it| {
        let primary = (it.nat_gateway_addresses().iter()).find(|it| it.is_primary() != Some(false));
        let (message, code) = (text(it.failure_message()), text(it.failure_code()));
        description::NatGateway {
            id: text(it.nat_gateway_id()),
            vpc: text(it.vpc_id()),
            subnet: text(it.subnet_id()),
            elastic_ip: text(primary.and_then(|address| address.allocation_id())),
            state: state(it.state()),
            failure: format!("{message} ({code})"),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(gateways, reply.next_token()))
}
