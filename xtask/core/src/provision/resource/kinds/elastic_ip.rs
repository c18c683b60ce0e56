//! Elastic IP addresses.

use super::*;

/// An Elastic IP address. AWS chooses all that there is to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ElasticIp {}

impl ElasticIp {
    /// An instance's public address is billed alike.
    pub(crate) const CHARGE: Charge = Charge {
        what: "public IPv4 address",
        price: "public_address",
    };
}

impl ResourceKind for ElasticIp {
    type Planned = Self;
    type Detail = Infallible;
    type Edit = Infallible;

    const TERRAFORM_FILE: &str = "network.tf";
    const CLOUDFORMATION_ID: Option<&str> = Some("AllocationId");

    fields! { replaced_for: [], edited: [] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn dry_run(&self, _: Option<String>) -> Option<DryRun> {
        Some(DryRun::AllocateAddress)
    }

    fn charge(_: &Self) -> Option<(Charge, u32)> {
        Some((Self::CHARGE, 1))
    }

    fn cloudformation(_: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({ "Domain": "vpc" });
        vec![Declaration::tagged("AWS::EC2::EIP", tags, properties)]
    }

    fn terraform(_: &Self, _: &Text) -> Vec<Declaration> {
        vec![Declaration::main("aws_eip", json!({ "domain": "vpc" }))]
    }

    /// A gateway cannot be detached while an address is mapped behind it.
    fn exported_after(other: Kind) -> bool {
        other == Kind::InternetGateway
    }
}
