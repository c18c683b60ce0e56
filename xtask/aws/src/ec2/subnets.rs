//! Subnets and their associations with route tables.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{Filter, ResourceType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Spec, Subnet};
use onehost_engine::cloud::{Page, Reply};

use super::{filter, read_tags, state, tagged, vpcs};
use crate::provisioner::{Created, Next};
use crate::{page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeSubnets",
        ec2.describe_subnets()
            .set_filters(filters)
            .set_next_token(token)
    )?;
    let found = reply.subnets().iter().map(|subnet| {
        let spec = Subnet {
            vpc: text(subnet.vpc_id()),
            cidr: text(subnet.cidr_block()),
            zone: text(subnet.availability_zone()),
            public_addresses: subnet.map_public_ip_on_launch() != Some(false),
            route_table: None,
        };
        let phase = if state(subnet.state()) == "pending" {
            Phase::Pending
        } else {
            Phase::Ready
        };
        Found {
            phase,
            ..Found::new(
                text(subnet.subnet_id()),
                Spec::Subnet(spec),
                read_tags(subnet.tags()),
            )
        }
    });
    Ok(page(found, reply.next_token()))
}

pub async fn read_route_table(ec2: &Client, found: &mut Found, token: Option<String>) -> Next {
    let request = ec2
        .describe_route_tables()
        .filters(filter("association.subnet-id", [&found.id]));
    let reply = send!("ec2:DescribeRouteTables", request.set_next_token(token))?;
    for table in reply.route_tables() {
        for association in table
            .associations()
            .iter()
            .filter(|association| association.subnet_id() == Some(&found.id))
        {
            let ended = state(
                association
                    .association_state()
                    .and_then(|state| state.state()),
            )
            .starts_with("disassociat");
            if let (Spec::Subnet(subnet), false) = (&mut found.spec, ended) {
                subnet.route_table = table.route_table_id.clone();
                found.handles.association = association.route_table_association_id.clone();
            }
        }
    }
    Ok(reply.next_token)
}

pub async fn create(ec2: &Client, spec: &Subnet, tags: &Tags) -> Created {
    let request = ec2
        .create_subnet()
        .vpc_id(&spec.vpc)
        .cidr_block(&spec.cidr)
        .availability_zone(&spec.zone);
    let reply = send!(
        "ec2:CreateSubnet",
        request.tag_specifications(tagged(ResourceType::Subnet, tags))
    )?;
    Ok(reply.subnet.and_then(|subnet| subnet.subnet_id))
}

pub async fn set_public_addresses(ec2: &Client, id: &str, on: bool) -> Reply<()> {
    let request = ec2
        .modify_subnet_attribute()
        .subnet_id(id)
        .map_public_ip_on_launch(vpcs::boolean(on));
    send!("ec2:ModifySubnetAttribute", request).map(drop)
}

pub async fn associate(ec2: &Client, id: &str, table: &str) -> Reply<()> {
    send!(
        "ec2:AssociateRouteTable",
        ec2.associate_route_table()
            .subnet_id(id)
            .route_table_id(table)
    )
    .map(drop)
}

pub async fn reassociate(ec2: &Client, association: &str, table: &str) -> Reply<()> {
    let request = ec2
        .replace_route_table_association()
        .association_id(association)
        .route_table_id(table);
    send!("ec2:ReplaceRouteTableAssociation", request).map(drop)
}
