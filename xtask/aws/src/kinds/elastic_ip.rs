//! Elastic IP addresses.

use aws_sdk_ec2::types::DomainType;

use super::*;

impl KindApi for ElasticIp {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let filters = Query::selected(selector, None)?.filters;
        let request = aws.ec2.describe_addresses().set_filters(filters);
        let reply = send!("ec2:DescribeAddresses", request)?;
        let found = reply.addresses().iter().map(|it| {
            let spec = Spec::ElasticIp(ElasticIp {});
            Found::new(text(it.allocation_id()), spec, ec2::read_tags(it.tags()))
        });
        Ok(page(found, None))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ec2.allocate_address().domain(DomainType::Vpc))
            .tag_specifications(tagged(ResourceType::ElasticIp, tags));
        Ok(send!("ec2:AllocateAddress", request)?.allocation_id)
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, _: &Aws, _: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match *edit {}
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.ec2.release_address().allocation_id(id);
        send!("ec2:ReleaseAddress", request).map(drop)
    }
}
