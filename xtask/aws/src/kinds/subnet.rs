//! Subnets and their associations with route tables.

use onehost_core::provision::description::RangeAssociation;

use super::*;

impl KindApi for Subnet {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let subnets = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(subnets, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let SubnetDetail::RouteTable = detail;
        let query = Query::by("association.subnet-id", &[read.id], read.token);
        let tables = route_table::fetch(read.aws, query).await?;
        for table in &tables.items {
            if let Some(association) = table.association_with(read.id) {
                self.route_table = Some(table.id.clone());
                read.handles.association = association.id.clone();
            }
        }
        Ok(tables.next)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ec2.create_subnet().vpc_id(&self.vpc))
            .cidr_block(&self.cidr)
            .availability_zone(&self.zone)
            .tag_specifications(tagged(ResourceType::Subnet, tags));
        let reply = send!("ec2:CreateSubnet", request)?;
        Ok(reply.subnet.and_then(|subnet| subnet.subnet_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match edit {
            SubnetEdit::SetPublicAddresses(on) => {
                let request = (aws.ec2.modify_subnet_attribute().subnet_id(&found.id))
                    .map_public_ip_on_launch(ec2::boolean(*on));
                send!("ec2:ModifySubnetAttribute", request).map(drop)
            }
            SubnetEdit::Associate { route_table } => {
                let request = aws.ec2.associate_route_table().route_table_id(route_table);
                send!("ec2:AssociateRouteTable", request.subnet_id(&found.id)).map(drop)
            }
            SubnetEdit::Reassociate {
                association,
                route_table,
            } => {
                let request = (aws.ec2.replace_route_table_association())
                    .association_id(association)
                    .route_table_id(route_table);
                send!("ec2:ReplaceRouteTableAssociation", request).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        send!("ec2:DeleteSubnet", aws.ec2.delete_subnet().subnet_id(id)).map(drop)
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::Subnet>> {
    let request = aws.ec2.describe_subnets().set_filters(query.filters);
    let reply = send_query!("ec2:DescribeSubnets", request, query)?;
    let subnets = reply.subnets().iter().map(|it| {
        let ipv6 = (it.ipv6_cidr_block_association_set().iter()).map(|it| RangeAssociation {
            id: text(it.association_id()),
            range: text(it.ipv6_cidr_block()),
            state: state(it.ipv6_cidr_block_state().and_then(|it| it.state())),
        });
        description::Subnet {
            id: text(it.subnet_id()),
            vpc: text(it.vpc_id()),
            state: state(it.state()),
            cidr: text(it.cidr_block()),
            ipv6_ranges: ipv6.collect(),
            zone: text(it.availability_zone()),
            public_addresses: it.map_public_ip_on_launch(),
            assigns_ipv6: it.assign_ipv6_address_on_creation() == Some(true),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(subnets, reply.next_token()))
}
