//! Interface endpoints.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{DnsOptionsSpecification, Filter, ResourceType, VpcEndpointType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Endpoint, Json, Spec};
use onehost_core::provision::plan::EndpointEdit;
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, require_successful, state, tagged};
use crate::provisioner::Created;
use crate::{json_or_text, page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeVpcEndpoints",
        ec2.describe_vpc_endpoints()
            .set_filters(filters)
            .set_next_token(token)
    )?;
    let found = reply.vpc_endpoints().iter().filter_map(|endpoint| {
        let phase = match state(endpoint.state()).as_str() {
            "available" => Phase::Ready,
            "pending" | "pendingacceptance" => Phase::Pending,
            "deleting" => Phase::Deleting,
            "deleted" => return None,
            other => Phase::Failed(
                endpoint
                    .last_error()
                    .and_then(|error| error.message())
                    .unwrap_or(other)
                    .to_owned(),
            ),
        };
        let inbound_only = endpoint
            .dns_options()
            .and_then(|it| it.private_dns_only_for_inbound_resolver_endpoint());
        let spec = Endpoint {
            vpc: text(endpoint.vpc_id()),
            service: text(endpoint.service_name()),
            subnets: endpoint.subnet_ids().to_vec(),
            security_groups: endpoint
                .groups()
                .iter()
                .map(|group| text(group.group_id()))
                .collect(),
            private_dns: endpoint.private_dns_enabled() == Some(true) && inbound_only != Some(true),
            policy: Json::Policy(json_or_text(endpoint.policy_document().unwrap_or_default())),
        };
        Some(Found {
            phase,
            ..Found::new(
                text(endpoint.vpc_endpoint_id()),
                Spec::Endpoint(spec),
                read_tags(endpoint.tags()),
            )
        })
    });
    Ok(page(found, reply.next_token()))
}

fn dns_options(endpoint: &Endpoint) -> Option<DnsOptionsSpecification> {
    let options =
        DnsOptionsSpecification::builder().private_dns_only_for_inbound_resolver_endpoint(false);
    endpoint.needs_dns_options().then(|| options.build())
}

pub async fn create(ec2: &Client, spec: &Endpoint, tags: &Tags, token: &str) -> Created {
    let request = (ec2.create_vpc_endpoint())
        .vpc_endpoint_type(VpcEndpointType::Interface)
        .vpc_id(&spec.vpc)
        .service_name(&spec.service)
        .set_subnet_ids(Some(spec.subnets.clone()))
        .set_security_group_ids(Some(spec.security_groups.clone()))
        .private_dns_enabled(spec.private_dns)
        .set_dns_options(dns_options(spec))
        .policy_document(spec.policy.value().to_string())
        .client_token(token)
        .tag_specifications(tagged(ResourceType::VpcEndpoint, tags));
    Ok(send!("ec2:CreateVpcEndpoint", request)?
        .vpc_endpoint
        .and_then(|endpoint| endpoint.vpc_endpoint_id))
}

pub async fn modify(ec2: &Client, found: &Found, edit: &EndpointEdit) -> Reply<()> {
    let options = match (&found.spec, edit.private_dns) {
        (Spec::Endpoint(endpoint), Some(true)) => dns_options(endpoint),
        _ => None,
    };
    let some = |ids: &Vec<String>| (!ids.is_empty()).then(|| ids.clone());
    let request = (ec2.modify_vpc_endpoint().vpc_endpoint_id(&found.id))
        .set_add_subnet_ids(some(&edit.add_subnets))
        .set_remove_subnet_ids(some(&edit.remove_subnets))
        .set_add_security_group_ids(some(&edit.add_groups))
        .set_remove_security_group_ids(some(&edit.remove_groups))
        .set_private_dns_enabled(edit.private_dns)
        .set_dns_options(options)
        .set_policy_document(
            edit.policy
                .as_ref()
                .map(|policy| policy.value().to_string()),
        );
    send!("ec2:ModifyVpcEndpoint", request).map(drop)
}

pub async fn delete(ec2: &Client, id: &str) -> Reply<()> {
    let reply = send!(
        "ec2:DeleteVpcEndpoints",
        ec2.delete_vpc_endpoints().vpc_endpoint_ids(id)
    )?;
    require_successful("ec2:DeleteVpcEndpoints", reply.unsuccessful())
}
