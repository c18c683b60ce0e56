//! IAM instance profiles.

use super::*;
use crate::model::tags::{BUILDER, HOST, MANAGER, PROXY};

/// An instance profile, which gives its one role to instances.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceProfile<T = String> {
    pub name: String,
    pub role: Option<T>,
}

/// A change to an instance profile.
#[derive(Clone, Debug, PartialEq)]
pub enum InstanceProfileEdit {
    AddRole(String),
    RemoveRole(String),
}

impl ResourceKind for InstanceProfile {
    type Planned = InstanceProfile<Text>;
    type Detail = Infallible;
    type Edit = InstanceProfileEdit;

    const TERRAFORM_FILE: &str = "iam.tf";
    const ARN_PREFIX: Option<&str> = Some("iam::<account>:instance-profile/");

    fields! { replaced_for: [], edited: [name, role] }

    fn lookup() -> Lookup {
        Lookup::Names(vec![HOST, BUILDER, MANAGER, PROXY])
    }

    fn aws_name(fleet: &FleetName, region: &Region, name: &str) -> String {
        Role::aws_name(fleet, region, name)
    }

    fn references(&self) -> Vec<&String> {
        self.role.iter().collect()
    }

    fn edits(&self, found: &Self, handles: &Handles) -> Vec<Self::Edit> {
        let mut edits = Vec::new();
        if self.role != found.role {
            edits = found.before_deletion(handles);
            edits.extend(self.role.clone().map(InstanceProfileEdit::AddRole));
        }
        edits
    }

    fn before_deletion(&self, _: &Handles) -> Vec<Self::Edit> {
        Vec::from_iter(self.role.clone().map(InstanceProfileEdit::RemoveRole))
    }

    fn cloudformation(profile: &Self::Planned, _: &Text, _: &Tags) -> Vec<Declaration> {
        let roles = profile.role.as_slice();
        let properties = json!({ "InstanceProfileName": profile.name, "Roles": roles });
        vec![Declaration::main("AWS::IAM::InstanceProfile", properties)]
    }

    fn left_to_apply(_: &Self::Planned) -> Option<String> {
        Some("Tag it.".into())
    }

    fn terraform(profile: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties = json!({ "name": profile.name, "role": profile.role });
        vec![Declaration::main("aws_iam_instance_profile", properties)]
    }
}
