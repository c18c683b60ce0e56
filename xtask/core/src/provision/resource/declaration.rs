//! A resource as CloudFormation or Terraform declares it.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::tags::Tags;

/// The one key of a value that [`hcl_map`] made.
pub(crate) const MAP: &str = "$map";
/// The one key of a value that [`hcl_call`] made.
pub(crate) const CALL: &str = "$call";

/// One resource of a tool. One of the blueprint's may take several: a route table and its routes.
pub struct Declaration {
    pub(crate) type_name: &'static str,
    /// Tells it from the others of its resource. The main one, which references point to, has none.
    pub(crate) suffix: String,
    /// References are serialised [`Text`](super::Text). A null stands for a property that is left out.
    pub(crate) properties: Value,
    /// Whether the tool must never delete it.
    pub(crate) retained: bool,
    /// A check of cfn-lint that would take what a user configured for a mistake.
    pub(crate) ignored_lint: Option<&'static str>,
    /// A property whose later changes Terraform is to ignore.
    pub(crate) ignored_change: Option<&'static str>,
    /// Whether Terraform takes its tags as `tag` blocks, and not as a map.
    pub(crate) has_tag_blocks: bool,
}

impl Declaration {
    pub(super) fn main(type_name: &'static str, properties: Value) -> Self {
        Self::extra(type_name, "", properties)
    }

    /// A main declaration of CloudFormation, with its tags where most types take them.
    pub(super) fn tagged(type_name: &'static str, tags: &Tags, mut properties: Value) -> Self {
        properties["Tags"] = tag_list(tags);
        Self::main(type_name, properties)
    }

    pub(super) fn extra(
        type_name: &'static str,
        suffix: impl Into<String>,
        properties: Value,
    ) -> Self {
        Self {
            type_name,
            suffix: suffix.into(),
            properties,
            retained: false,
            ignored_lint: None,
            ignored_change: None,
            has_tag_blocks: false,
        }
    }

    /// The same, which the tool must never delete.
    pub(super) fn retained(self) -> Self {
        Self {
            retained: true,
            ..self
        }
    }

    /// This one, and then `extras`.
    pub(super) fn and(self, extras: impl IntoIterator<Item = Self>) -> Vec<Self> {
        [self].into_iter().chain(extras).collect()
    }

    pub(crate) fn is_main(&self) -> bool {
        self.suffix.is_empty()
    }
}

/// Tags as CloudFormation lists them.
pub(crate) fn tag_list(tags: &Tags) -> Value {
    (tags
        .iter()
        .map(|(key, value)| json!({ "Key": key, "Value": value })))
    .collect()
}

/// In Terraform, an object that is an attribute's value. Any other object is a nested block.
pub(crate) fn hcl_map(entries: impl Serialize) -> Value {
    json!({ MAP: entries })
}

/// A call of one of Terraform's functions.
pub(super) fn hcl_call(function: &'static str, argument: impl Serialize) -> Value {
    json!({ CALL: [function, argument] })
}
