//! VPC peering connections.

use super::*;

/// A peering between two VPCs of one account and region.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peering<T = String> {
    /// The requester.
    pub vpc: T,
    pub peer_vpc: T,
    pub accepted: bool,
}

/// A change to a peering.
#[derive(Clone, Debug, PartialEq)]
pub enum PeeringEdit {
    Accept,
}

impl ResourceKind for Peering {
    type Planned = Peering<Text>;
    type Detail = Infallible;
    type Edit = PeeringEdit;

    const TERRAFORM_FILE: &str = "network.tf";
    const FAILURE_LINGERS: bool = false;

    fields! { replaced_for: [vpc, peer_vpc], edited: [accepted] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        vec![&self.vpc, &self.peer_vpc]
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<PeeringEdit> {
        Vec::from_iter((self.accepted && !found.accepted).then_some(PeeringEdit::Accept))
    }

    /// CloudFormation accepts a peering within one account by itself.
    fn cloudformation(peering: &Peering<Text>, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let ends = json!({ "VpcId": peering.vpc, "PeerVpcId": peering.peer_vpc });
        let peering = Declaration::tagged("AWS::EC2::VPCPeeringConnection", tags, ends);
        vec![peering]
    }

    fn terraform(peering: &Peering<Text>, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "vpc_id": peering.vpc,
            "peer_vpc_id": peering.peer_vpc,
            "auto_accept": peering.accepted,
        });
        vec![Declaration::main("aws_vpc_peering_connection", properties)]
    }
}
