//! The associations that put a rule group of DNS Firewall in force in a VPC.

use super::*;

/// A rule group's association with a VPC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsAssociation<T = String> {
    pub name: String,
    pub vpc: T,
    pub rule_group: T,
    pub priority: i32,
    /// The VPC's setting: whether queries pass while the firewall is impaired.
    pub fail_open: bool,
}

/// What the listing of associations leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DnsAssociationDetail {
    FailOpen,
}

/// A change to an association, or to its VPC's firewall.
#[derive(Clone, Debug, PartialEq)]
pub enum DnsAssociationEdit {
    SetPriority(i32),
    SetFailOpen { vpc: String, open: bool },
}

impl ResourceKind for DnsAssociation {
    type Planned = DnsAssociation<Text>;
    type Detail = DnsAssociationDetail;
    type Edit = DnsAssociationEdit;

    const TERRAFORM_FILE: &str = "dns.tf";
    const LISTED_WITH_TAGS: bool = false;

    fields! { replaced_for: [vpc, rule_group], edited: [name, priority, fail_open] }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["resolver"])
    }

    fn details() -> Vec<Self::Detail> {
        vec![DnsAssociationDetail::FailOpen]
    }

    fn references(&self) -> Vec<&String> {
        vec![&self.vpc, &self.rule_group]
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<Self::Edit> {
        let priority = changed(&self.priority, &found.priority);
        let mut edits = Vec::from_iter(priority.map(DnsAssociationEdit::SetPriority));
        if let Some(open) = changed(&self.fail_open, &found.fail_open) {
            let vpc = self.vpc.clone();
            edits.push(DnsAssociationEdit::SetFailOpen { vpc, open });
        }
        edits
    }

    fn cloudformation(association: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let type_name = "AWS::Route53Resolver::FirewallRuleGroupAssociation";
        let properties = json!({
            "Name": association.name,
            "VpcId": association.vpc,
            "FirewallRuleGroupId": association.rule_group,
            "Priority": association.priority,
        });
        vec![Declaration::tagged(type_name, tags, properties)]
    }

    /// CloudFormation has a resource for `fail_open`, but not in every region.
    fn left_to_apply(_: &Self::Planned) -> Option<String> {
        Some("Check that DNS Firewall fails closed, which is AWS's default.".into())
    }

    fn terraform(association: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let config = json!({
            "resource_id": association.vpc,
            "firewall_fail_open": if association.fail_open { "ENABLED" } else { "DISABLED" },
        });
        let config = Declaration::extra("aws_route53_resolver_firewall_config", "failure", config);
        let type_name = "aws_route53_resolver_firewall_rule_group_association";
        let properties = json!({
            "name": association.name,
            "vpc_id": association.vpc,
            "firewall_rule_group_id": association.rule_group,
            "priority": association.priority,
        });
        vec![Declaration::main(type_name, properties), config]
    }
}
