//! IAM roles.

use super::*;
use crate::model::operator::Operator;
use crate::model::tags::{BUILDER, HOST, PROXY};

/// An IAM role with its policies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub name: String,
    pub trust: Json,
    pub inline_policies: BTreeMap<String, Json>,
    pub attached_policies: Vec<String>,
    /// The ARN of its permissions boundary. It is compared only if the configuration names one.
    pub boundary: Option<String>,
}

/// What a role's description leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RoleDetail {
    /// Reading it reveals an `InlinePolicy` for each name.
    InlinePolicyNames,
    InlinePolicy(String),
    AttachedPolicies,
    Profiles,
}

/// A change to a role.
#[derive(Clone, Debug, PartialEq)]
pub enum RoleEdit {
    SetBoundary(String),
    SetTrust(Json),
    PutPolicy(String, Json),
    DeletePolicy(String),
    DetachPolicy(String),
}

impl ResourceKind for Role {
    type Planned = Self;
    type Detail = RoleDetail;
    type Edit = RoleEdit;

    const TERRAFORM_FILE: &str = "iam.tf";
    const ARN_PREFIX: Option<&str> = Some("iam::<account>:role/");

    fields! {
        replaced_for: [],
        edited: [name, trust, inline_policies, attached_policies, boundary],
    }

    fn lookup() -> Lookup {
        let operators = Operator::OF_FLEET.map(Operator::name);
        Lookup::Names([&[HOST, BUILDER, "flowlogs", PROXY], &operators[..]].concat())
    }

    /// IAM is global, and the same fleet name may be used in two regions.
    fn aws_name(fleet: &FleetName, region: &Region, name: &str) -> String {
        format!("onehost-{fleet}-{region}-{name}")
    }

    fn details() -> Vec<RoleDetail> {
        use RoleDetail::*;
        vec![InlinePolicyNames, AttachedPolicies, Profiles]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<RoleEdit> {
        // First, since the applier may change only a role that has the boundary.
        let boundary = changed(&self.boundary, &found.boundary).flatten();
        let mut edits = Vec::from_iter(boundary.map(RoleEdit::SetBoundary));
        if self.trust.canonical() != found.trust.canonical() {
            edits.push(RoleEdit::SetTrust(self.trust.clone()));
        }
        let attached = minus(&found.attached_policies, &self.attached_policies);
        edits.extend(attached.map(RoleEdit::DetachPolicy));
        let (wanted, held) = (&self.inline_policies, &found.inline_policies);
        let extra = held.keys().filter(|name| !wanted.contains_key(*name));
        edits.extend(extra.cloned().map(RoleEdit::DeletePolicy));
        let missing = differing(wanted, held).into_iter();
        edits.extend(missing.map(|(name, policy)| RoleEdit::PutPolicy(name, policy)));
        edits
    }

    fn before_deletion(&self, _: &Handles) -> Vec<RoleEdit> {
        let inline = self.inline_policies.keys().cloned();
        let attached = self.attached_policies.iter().cloned();
        (inline.map(RoleEdit::DeletePolicy))
            .chain(attached.map(RoleEdit::DetachPolicy))
            .collect()
    }

    fn cloudformation(role: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let policies = (role.inline_policies.iter())
            .map(|(name, policy)| json!({ "PolicyName": name, "PolicyDocument": policy.value() }));
        let properties = json!({
            "RoleName": role.name,
            "AssumeRolePolicyDocument": role.trust.value(),
            "Policies": Value::from_iter(policies),
            "PermissionsBoundary": role.boundary,
        });
        vec![Declaration::tagged("AWS::IAM::Role", tags, properties)]
    }

    fn terraform(role: &Self, this: &Text) -> Vec<Declaration> {
        let policies = role.inline_policies.iter().map(|(name, policy)| {
            let properties = json!({ "role": this, "name": name, "policy": policy.jsonencode() });
            Declaration::extra("aws_iam_role_policy", name, properties)
        });
        let properties = json!({
            "name": role.name,
            "assume_role_policy": role.trust.jsonencode(),
            "permissions_boundary": role.boundary,
        });
        Declaration::main("aws_iam_role", properties).and(policies)
    }
}
