//! NAT gateways.

use super::*;

/// A public NAT gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NatGateway<T = String> {
    pub subnet: T,
    pub elastic_ip: T,
}

impl ResourceKind for NatGateway {
    type Planned = NatGateway<Text>;
    type Detail = Infallible;
    type Edit = Infallible;

    const TERRAFORM_FILE: &str = "network.tf";
    const FAILURE_LINGERS: bool = false;

    fields! { replaced_for: [subnet, elastic_ip], edited: [] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        vec![&self.subnet, &self.elastic_ip]
    }

    fn charge(_: &Self::Planned) -> Option<(Charge, u32)> {
        let (what, price) = ("NAT gateway", "nat_gateway");
        Some((Charge { what, price }, 1))
    }

    fn cloudformation(gateway: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let gateway = json!({ "SubnetId": gateway.subnet, "AllocationId": gateway.elastic_ip });
        vec![Declaration::tagged("AWS::EC2::NatGateway", tags, gateway)]
    }

    fn terraform(gateway: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let gateway = json!({ "subnet_id": gateway.subnet, "allocation_id": gateway.elastic_ip });
        vec![Declaration::main("aws_nat_gateway", gateway)]
    }
}
