//! Subnets and their associations with route tables.

use super::*;

/// A subnet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subnet<T = String> {
    pub vpc: T,
    pub cidr: String,
    pub zone: T,
    pub public_addresses: bool,
    pub route_table: Option<T>,
}

/// What the listing of subnets leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SubnetDetail {
    RouteTable,
}

/// A change to a subnet.
#[derive(Clone, Debug, PartialEq)]
pub enum SubnetEdit {
    SetPublicAddresses(bool),
    Associate {
        route_table: String,
    },
    Reassociate {
        association: String,
        route_table: String,
    },
}

impl ResourceKind for Subnet {
    type Planned = Subnet<Text>;
    type Detail = SubnetDetail;
    type Edit = SubnetEdit;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [vpc, cidr, zone], edited: [public_addresses, route_table] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn details() -> Vec<SubnetDetail> {
        vec![SubnetDetail::RouteTable]
    }

    fn references(&self) -> Vec<&String> {
        self.route_table.iter().chain([&self.vpc]).collect()
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<SubnetEdit> {
        let public = changed(&self.public_addresses, &found.public_addresses);
        let mut edits = Vec::from_iter(public.map(SubnetEdit::SetPublicAddresses));
        if let Some(route_table) = changed(&self.route_table, &found.route_table).flatten() {
            edits.push(match handles.association.clone() {
                Some(association) => SubnetEdit::Reassociate {
                    association,
                    route_table,
                },
                None => SubnetEdit::Associate { route_table },
            });
        }
        edits
    }

    fn dry_run(&self, vpc: Option<String>) -> Option<DryRun> {
        let cidr = self.cidr.clone();
        Some(DryRun::CreateSubnet { vpc: vpc?, cidr })
    }

    fn cloudformation(subnet: &Subnet<Text>, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({
            "VpcId": subnet.vpc,
            "CidrBlock": subnet.cidr,
            "AvailabilityZone": subnet.zone,
            "MapPublicIpOnLaunch": subnet.public_addresses,
        });
        let mut main = Declaration::tagged("AWS::EC2::Subnet", tags, properties);
        // The zone is hard-coded because the configuration names it.
        main.ignored_lint = subnet.zone.as_literal().map(|_| "W3010");
        main.and(subnet.route_table.iter().map(|table| {
            let ends = json!({ "SubnetId": this, "RouteTableId": table });
            Declaration::extra("AWS::EC2::SubnetRouteTableAssociation", "routing", ends)
        }))
    }

    fn terraform(subnet: &Subnet<Text>, this: &Text) -> Vec<Declaration> {
        let properties = json!({
            "vpc_id": subnet.vpc,
            "cidr_block": subnet.cidr,
            "availability_zone": subnet.zone,
            "map_public_ip_on_launch": subnet.public_addresses,
        });
        let mut main = Declaration::main("aws_subnet", properties);
        // A zone that the region gains must not move a subnet from under its hosts.
        main.ignored_change = (subnet.zone.as_literal().is_none()).then_some("availability_zone");
        main.and(subnet.route_table.iter().map(|table| {
            let ends = json!({ "subnet_id": this, "route_table_id": table });
            Declaration::extra("aws_route_table_association", "routing", ends)
        }))
    }
}
