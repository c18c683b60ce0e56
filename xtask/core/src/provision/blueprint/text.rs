//! Values that are known only late: each consumer of the blueprint resolves them in its own way.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::Address;

const JOIN: &str = "$join";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ref {
    Account,
    Partition,
    /// The partition's domain, such as `amazonaws.com`.
    DnsSuffix,
    /// The name of the fleet's n-th availability zone, from 0.
    Zone(usize),
    /// A resource's id or, for kinds that AWS knows by name, its name.
    Id(Address),
    Arn(Address),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Literal(String),
    Ref(Ref),
}

/// A string that may hold references. Literal parts are never searched for any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(pub Vec<Part>);

impl Text {
    /// The text that a node of a serialised spec stands for, if it stands for one.
    pub fn in_json(node: &Value) -> Option<Self> {
        match node {
            Value::String(literal) => Some(literal.as_str().into()),
            _ => Vec::deserialize(node.get(JOIN)?).ok().map(Self),
        }
    }

    pub fn resolve(&self, mut lookup: impl FnMut(&Ref) -> String) -> String {
        self.0
            .iter()
            .map(|part| match part {
                Part::Literal(literal) => literal.clone(),
                Part::Ref(reference) => lookup(reference),
            })
            .collect()
    }

    /// The resource that this is the id of, if it is nothing else.
    pub fn as_id(&self) -> Option<&Address> {
        match self.0.as_slice() {
            [Part::Ref(Ref::Id(address))] => Some(address),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Part::Literal(literal)] => Some(literal),
            _ => None,
        }
    }
}

/// Replaces every [`Text`] in a serialised spec with a plain string.
pub(crate) fn resolve_json(node: &mut Value, lookup: &mut dyn FnMut(&Ref) -> String) {
    if let Some(text) = Text::in_json(node) {
        *node = text.resolve(lookup).into();
    } else if let Value::Array(items) = node {
        items.iter_mut().for_each(|item| resolve_json(item, lookup));
    } else if let Value::Object(map) = node {
        map.values_mut()
            .for_each(|value| resolve_json(value, lookup));
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self.as_literal() {
            Some(literal) => literal.serialize(output),
            None => json!({ JOIN: self.0 }).serialize(output),
        }
    }
}

impl From<&str> for Text {
    fn from(literal: &str) -> Self {
        literal.to_owned().into()
    }
}

impl From<String> for Text {
    fn from(literal: String) -> Self {
        Self(vec![Part::Literal(literal)])
    }
}

impl From<Ref> for Text {
    fn from(reference: Ref) -> Self {
        Self(vec![Part::Ref(reference)])
    }
}
