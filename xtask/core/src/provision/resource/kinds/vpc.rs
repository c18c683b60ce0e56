//! VPCs.

use super::*;

/// A VPC with one IPv4 range.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vpc {
    pub cidr: String,
    pub dns_support: bool,
    pub dns_hostnames: bool,
}

/// An attribute of a VPC, which EC2 gives one at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VpcDetail {
    DnsSupport,
    DnsHostnames,
}

/// A change to a VPC.
#[derive(Clone, Debug, PartialEq)]
pub enum VpcEdit {
    SetDnsSupport(bool),
    SetDnsHostnames(bool),
}

impl ResourceKind for Vpc {
    type Planned = Self;
    type Detail = VpcDetail;
    type Edit = VpcEdit;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [cidr], edited: [dns_support, dns_hostnames] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn details() -> Vec<VpcDetail> {
        vec![VpcDetail::DnsSupport, VpcDetail::DnsHostnames]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<VpcEdit> {
        let support = changed(&self.dns_support, &found.dns_support);
        let hostnames = changed(&self.dns_hostnames, &found.dns_hostnames);
        let mut edits = Vec::from_iter(support.map(VpcEdit::SetDnsSupport));
        edits.extend(hostnames.map(VpcEdit::SetDnsHostnames));
        edits
    }

    fn dry_run(&self, _: Option<String>) -> Option<DryRun> {
        let cidr = self.cidr.clone();
        Some(DryRun::CreateVpc { cidr })
    }

    fn cloudformation(vpc: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({
            "CidrBlock": vpc.cidr,
            "EnableDnsSupport": vpc.dns_support,
            "EnableDnsHostnames": vpc.dns_hostnames,
        });
        vec![Declaration::tagged("AWS::EC2::VPC", tags, properties)]
    }

    fn terraform(vpc: &Self, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "cidr_block": vpc.cidr,
            "enable_dns_support": vpc.dns_support,
            "enable_dns_hostnames": vpc.dns_hostnames,
        });
        vec![Declaration::main("aws_vpc", properties)]
    }
}
