//! VPCs and their DNS attributes.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{AttributeBooleanValue, Filter, ResourceType, VpcAttributeName};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Spec, Vpc};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, state, tagged};
use crate::provisioner::{Created, Next};
use crate::{page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeVpcs",
        ec2.describe_vpcs()
            .set_filters(filters)
            .set_next_token(token)
    )?;
    let found = reply.vpcs().iter().map(|vpc| {
        let spec = Vpc {
            cidr: text(vpc.cidr_block()),
            dns_support: false,
            dns_hostnames: false,
        };
        let phase = if state(vpc.state()) == "pending" {
            Phase::Pending
        } else {
            Phase::Ready
        };
        Found {
            phase,
            ..Found::new(text(vpc.vpc_id()), Spec::Vpc(spec), read_tags(vpc.tags()))
        }
    });
    Ok(page(found, reply.next_token()))
}

pub async fn read_attribute(ec2: &Client, found: &mut Found, hostnames: bool) -> Next {
    let attribute = if hostnames {
        VpcAttributeName::EnableDnsHostnames
    } else {
        VpcAttributeName::EnableDnsSupport
    };
    let reply = send!(
        "ec2:DescribeVpcAttribute",
        ec2.describe_vpc_attribute()
            .vpc_id(&found.id)
            .attribute(attribute)
    )?;
    let on = |value: Option<&AttributeBooleanValue>| {
        value.and_then(AttributeBooleanValue::value) == Some(true)
    };
    match &mut found.spec {
        Spec::Vpc(vpc) if hostnames => vpc.dns_hostnames = on(reply.enable_dns_hostnames()),
        Spec::Vpc(vpc) => vpc.dns_support = on(reply.enable_dns_support()),
        _ => {}
    }
    Ok(None)
}

pub async fn create(ec2: &Client, spec: &Vpc, tags: &Tags) -> Created {
    let request = ec2
        .create_vpc()
        .cidr_block(&spec.cidr)
        .tag_specifications(tagged(ResourceType::Vpc, tags));
    Ok(send!("ec2:CreateVpc", request)?
        .vpc
        .and_then(|vpc| vpc.vpc_id))
}

/// EC2 takes one attribute at a time.
pub async fn set_attribute(
    ec2: &Client,
    id: &str,
    support: Option<bool>,
    hostnames: Option<bool>,
) -> Reply<()> {
    let request = ec2.modify_vpc_attribute().vpc_id(id);
    let request = request
        .set_enable_dns_support(support.map(boolean))
        .set_enable_dns_hostnames(hostnames.map(boolean));
    send!("ec2:ModifyVpcAttribute", request).map(drop)
}

pub fn boolean(value: bool) -> AttributeBooleanValue {
    AttributeBooleanValue::builder().value(value).build()
}
