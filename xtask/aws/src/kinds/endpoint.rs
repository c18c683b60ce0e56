//! VPC endpoints.

use aws_sdk_ec2::types::{DnsOptionsSpecification, VpcEndpointType};

use super::*;

impl KindApi for Endpoint {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let endpoints = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(endpoints, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.ec2.create_vpc_endpoint())
            .vpc_endpoint_type(VpcEndpointType::Interface)
            .vpc_id(&self.vpc)
            .service_name(&self.service)
            .set_subnet_ids(Some(self.subnets.clone()))
            .set_security_group_ids(Some(self.security_groups.clone()))
            .private_dns_enabled(self.private_dns)
            .set_dns_options(dns_options(self))
            .policy_document(self.policy.text())
            .client_token(token)
            .tag_specifications(tagged(ResourceType::VpcEndpoint, tags));
        let reply = send!("ec2:CreateVpcEndpoint", request)?;
        Ok(reply.vpc_endpoint.and_then(|it| it.vpc_endpoint_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let some = |ids: &Vec<String>| (!ids.is_empty()).then(|| ids.clone());
        let request = (aws.ec2.modify_vpc_endpoint().vpc_endpoint_id(&found.id))
            .set_add_subnet_ids(some(&edit.add_subnets))
            .set_remove_subnet_ids(some(&edit.remove_subnets))
            .set_add_security_group_ids(some(&edit.add_groups))
            .set_remove_security_group_ids(some(&edit.remove_groups))
            .set_private_dns_enabled(edit.private_dns)
            .set_dns_options(dns_options(self).filter(|_| edit.private_dns == Some(true)))
            .set_policy_document(edit.policy.as_ref().map(Json::text));
        send!("ec2:ModifyVpcEndpoint", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        delete(aws, id).await
    }
}

pub(crate) async fn delete(aws: &Aws, id: &str) -> Reply<()> {
    let request = aws.ec2.delete_vpc_endpoints().vpc_endpoint_ids(id);
    let reply = send!("ec2:DeleteVpcEndpoints", request)?;
    ec2::require_successful("ec2:DeleteVpcEndpoints", reply.unsuccessful())
}

fn dns_options(endpoint: &Endpoint) -> Option<DnsOptionsSpecification> {
    let options =
        DnsOptionsSpecification::builder().private_dns_only_for_inbound_resolver_endpoint(false);
    endpoint.needs_dns_options().then(|| options.build())
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::Endpoint>> {
    let request = aws.ec2.describe_vpc_endpoints().set_filters(query.filters);
    let reply = send_query!("ec2:DescribeVpcEndpoints", request, query)?;
    let endpoints = reply.vpc_endpoints().iter().map(|it| {
        let inbound_only =
            (it.dns_options()).and_then(|it| it.private_dns_only_for_inbound_resolver_endpoint());
        description::Endpoint {
            id: text(it.vpc_endpoint_id()),
            vpc: text(it.vpc_id()),
            service: text(it.service_name()),
            kind: state(it.vpc_endpoint_type()),
            state: state(it.state()),
            last_error: it.last_error().and_then(|error| error.message.clone()),
            subnets: it.subnet_ids().to_vec(),
            interfaces: it.network_interface_ids().to_vec(),
            groups: it.groups().iter().map(|it| text(it.group_id())).collect(),
            route_tables: it.route_table_ids().to_vec(),
            private_dns: it.private_dns_enabled() == Some(true) && inbound_only != Some(true),
            policy: given(it.policy_document()).map(|policy| json_or_text(&policy)),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(endpoints, reply.next_token()))
}
