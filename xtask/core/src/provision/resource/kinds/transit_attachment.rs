//! Attachments of a VPC to a transit gateway.

use super::*;

/// A VPC's attachment to a transit gateway, which is not the fleet's and may be another account's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TransitAttachment<T = String> {
    pub gateway: String,
    pub vpc: T,
    /// One for each zone whose hosts can reach the gateway.
    pub subnets: Vec<T>,
}

/// A change to an attachment's subnets, which EC2 takes in one request.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TransitAttachmentEdit {
    pub add_subnets: Vec<String>,
    pub remove_subnets: Vec<String>,
}

impl ResourceKind for TransitAttachment {
    type Planned = TransitAttachment<Text>;
    type Detail = Infallible;
    type Edit = TransitAttachmentEdit;

    const TERRAFORM_FILE: &str = "network.tf";
    const FAILURE_LINGERS: bool = false;
    const REPLACED_WITH_REFERENCES: bool = true;

    fields! { replaced_for: [gateway, vpc], edited: [subnets] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        self.subnets.iter().chain([&self.vpc]).collect()
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<Self::Edit> {
        let edit = TransitAttachmentEdit {
            add_subnets: minus(&self.subnets, &found.subnets).collect(),
            remove_subnets: minus(&found.subnets, &self.subnets).collect(),
        };
        Vec::from_iter(changed(&edit, &TransitAttachmentEdit::default()))
    }

    fn charge(_: &Self::Planned) -> Option<(Charge, u32)> {
        let (what, price) = ("transit gateway attachment", "transit_attachment");
        Some((Charge { what, price }, 1))
    }

    fn cloudformation(it: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties =
            json!({ "TransitGatewayId": it.gateway, "VpcId": it.vpc, "SubnetIds": it.subnets });
        vec![Declaration::tagged(
            "AWS::EC2::TransitGatewayAttachment",
            tags,
            properties,
        )]
    }

    fn terraform(it: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties =
            json!({ "transit_gateway_id": it.gateway, "vpc_id": it.vpc, "subnet_ids": it.subnets });
        vec![Declaration::main(
            "aws_ec2_transit_gateway_vpc_attachment",
            properties,
        )]
    }
}
