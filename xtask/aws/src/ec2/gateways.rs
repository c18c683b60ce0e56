//! Internet gateways, NAT gateways and their addresses.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{DomainType, Filter, ResourceType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{ElasticIp, InternetGateway, NatGateway, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, state, tagged};
use crate::provisioner::Created;
use crate::{page, text};

pub async fn list_internet(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let request = ec2
        .describe_internet_gateways()
        .set_filters(filters)
        .set_next_token(token);
    let reply = send!("ec2:DescribeInternetGateways", request)?;
    let found = reply.internet_gateways().iter().map(|gateway| {
        let attached = gateway
            .attachments()
            .iter()
            .find(|attachment| state(attachment.state()) != "detached");
        let spec = InternetGateway {
            vpc: attached.and_then(|attachment| attachment.vpc_id.clone()),
        };
        Found::new(
            text(gateway.internet_gateway_id()),
            Spec::InternetGateway(spec),
            read_tags(gateway.tags()),
        )
    });
    Ok(page(found, reply.next_token()))
}

pub async fn create_internet(ec2: &Client, tags: &Tags) -> Created {
    let request = ec2
        .create_internet_gateway()
        .tag_specifications(tagged(ResourceType::InternetGateway, tags));
    Ok(send!("ec2:CreateInternetGateway", request)?
        .internet_gateway
        .and_then(|gateway| gateway.internet_gateway_id))
}

pub async fn attach(ec2: &Client, id: &str, vpc: &str) -> Reply<()> {
    send!(
        "ec2:AttachInternetGateway",
        ec2.attach_internet_gateway()
            .internet_gateway_id(id)
            .vpc_id(vpc)
    )
    .map(drop)
}

pub async fn detach(ec2: &Client, id: &str, vpc: &str) -> Reply<()> {
    send!(
        "ec2:DetachInternetGateway",
        ec2.detach_internet_gateway()
            .internet_gateway_id(id)
            .vpc_id(vpc)
    )
    .map(drop)
}

pub async fn list_addresses(ec2: &Client, filters: Option<Vec<Filter>>) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeAddresses",
        ec2.describe_addresses().set_filters(filters)
    )?;
    let found = (reply.addresses().iter()).map(|address| {
        Found::new(
            text(address.allocation_id()),
            Spec::ElasticIp(ElasticIp {}),
            read_tags(address.tags()),
        )
    });
    Ok(page(found, None))
}

pub async fn allocate(ec2: &Client, tags: &Tags) -> Created {
    let request = ec2
        .allocate_address()
        .domain(DomainType::Vpc)
        .tag_specifications(tagged(ResourceType::ElasticIp, tags));
    Ok(send!("ec2:AllocateAddress", request)?.allocation_id)
}

/// Deleted and failed gateways stay listed for about an hour.
pub async fn list_nat(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeNatGateways",
        ec2.describe_nat_gateways()
            .set_filter(filters)
            .set_next_token(token)
    )?;
    let found = reply.nat_gateways().iter().filter_map(|gateway| {
        let phase = match state(gateway.state()).as_str() {
            "available" => Phase::Ready,
            "deleting" => Phase::Deleting,
            "deleted" => return None,
            "failed" => Phase::Failed(format!(
                "{} ({})",
                text(gateway.failure_message()),
                text(gateway.failure_code())
            )),
            _ => Phase::Pending,
        };
        let primary = gateway
            .nat_gateway_addresses()
            .iter()
            .find(|address| address.is_primary() != Some(false));
        let spec = NatGateway {
            subnet: text(gateway.subnet_id()),
            elastic_ip: text(primary.and_then(|address| address.allocation_id())),
        };
        Some(Found {
            phase,
            ..Found::new(
                text(gateway.nat_gateway_id()),
                Spec::NatGateway(spec),
                read_tags(gateway.tags()),
            )
        })
    });
    Ok(page(found, reply.next_token()))
}

pub async fn create_nat(ec2: &Client, spec: &NatGateway, tags: &Tags, token: &str) -> Created {
    let request = ec2
        .create_nat_gateway()
        .subnet_id(&spec.subnet)
        .allocation_id(&spec.elastic_ip)
        .client_token(token);
    let reply = send!(
        "ec2:CreateNatGateway",
        request.tag_specifications(tagged(ResourceType::Natgateway, tags))
    )?;
    Ok(reply.nat_gateway.and_then(|gateway| gateway.nat_gateway_id))
}
