//! Route tables and their routes.

use super::*;

/// A route table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RouteTable<T = String> {
    pub vpc: T,
    /// From destination to the id of a gateway or a peering, without the local route.
    pub routes: BTreeMap<String, T>,
}

/// A change to a route table.
#[derive(Clone, Debug, PartialEq)]
pub enum RouteTableEdit {
    CreateRoute { destination: String, target: String },
    DeleteRoute { destination: String },
}

impl ResourceKind for RouteTable {
    type Planned = RouteTable<Text>;
    type Detail = Infallible;
    type Edit = RouteTableEdit;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [vpc], edited: [routes] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        self.routes.values().chain([&self.vpc]).collect()
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<RouteTableEdit> {
        let extra = (differing(&found.routes, &self.routes).into_keys())
            .map(|destination| RouteTableEdit::DeleteRoute { destination });
        let missing = differing(&self.routes, &found.routes).into_iter();
        let missing = missing.map(|(destination, target)| RouteTableEdit::CreateRoute {
            destination,
            target,
        });
        extra.chain(missing).collect()
    }

    fn dry_run(&self, vpc: Option<String>) -> Option<DryRun> {
        Some(DryRun::CreateRouteTable { vpc: vpc? })
    }

    fn cloudformation(table: &Self::Planned, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let routes = table.routes.iter().map(|(destination, target)| {
            let mut route = json!({ "RouteTableId": this, "DestinationCidrBlock": destination });
            route[target_keys(target).0] = json!(target);
            Declaration::extra("AWS::EC2::Route", format!("to {destination}"), route)
        });
        Declaration::tagged("AWS::EC2::RouteTable", tags, json!({ "VpcId": table.vpc })).and(routes)
    }

    /// The routes are not inline, which would delete the one that a user supplies for a private range.
    fn terraform(table: &Self::Planned, this: &Text) -> Vec<Declaration> {
        let routes = table.routes.iter().map(|(range, target)| {
            let mut route = json!({ "route_table_id": this, "destination_cidr_block": range });
            route[target_keys(target).1] = json!(target);
            Declaration::extra("aws_route", format!("to {range}"), route)
        });
        Declaration::main("aws_route_table", json!({ "vpc_id": table.vpc })).and(routes)
    }
}

/// The property that takes a route's target: in CloudFormation, and in Terraform.
fn target_keys(target: &Text) -> (&'static str, &'static str) {
    if target.is_id_of(Kind::NatGateway) {
        ("NatGatewayId", "nat_gateway_id")
    } else if target.is_id_of(Kind::Peering) {
        ("VpcPeeringConnectionId", "vpc_peering_connection_id")
    } else if target.as_literal().is_some_and(|id| id.starts_with("tgw-")) {
        ("TransitGatewayId", "transit_gateway_id")
    } else {
        assert!(target.is_id_of(Kind::InternetGateway), "{target:?}");
        ("GatewayId", "gateway_id")
    }
}
