//! The security group that AWS makes with each VPC, and deletes with it.

use super::security_group::{revoke_group_peers, rule_blocks, rule_edits};
use super::*;

/// A VPC's default security group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DefaultSecurityGroup<T = String> {
    pub vpc: T,
    pub rules: Vec<Rule<T>>,
}

impl ResourceKind for DefaultSecurityGroup {
    type Planned = DefaultSecurityGroup<Text>;
    type Detail = SecurityGroupDetail;
    type Edit = SecurityGroupEdit;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [], edited: [vpc, rules] }

    fn lookup() -> Lookup {
        Lookup::VpcDefault
    }

    fn details() -> Vec<Self::Detail> {
        SecurityGroup::details()
    }

    fn references(&self) -> Vec<&String> {
        Vec::from_iter(self.rules.iter().map(|it| &it.peer).chain([&self.vpc]))
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<Self::Edit> {
        rule_edits(&self.rules, &found.rules, handles)
    }

    fn before_deletion(&self, handles: &Handles) -> Vec<Self::Edit> {
        revoke_group_peers(&self.rules, handles)
    }

    fn cloudformation(_: &Self::Planned, _: &Text, _: &Tags) -> Vec<Declaration> {
        Vec::new()
    }

    fn left_to_apply(_: &Self::Planned) -> Option<String> {
        Some("Remove its rules and tag it.".into())
    }

    fn terraform(group: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "vpc_id": group.vpc,
            "ingress": rule_blocks(&group.rules, Direction::Ingress),
            "egress": rule_blocks(&group.rules, Direction::Egress),
        });
        vec![Declaration::main("aws_default_security_group", properties)]
    }
}
