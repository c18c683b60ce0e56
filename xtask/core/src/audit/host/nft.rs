//! The loaded firewall, as `nft` lists it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Far more than any rule needs, and little enough that an evidence file stays within serde_json's 128 levels.
const MAX_DEPTH: usize = 24;

/// The objects of `nft --json list ruleset`, by kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ListedRuleset {
    pub chains: Vec<Chain>,
    pub sets: Vec<Set>,
    pub rules: Vec<Rule>,
    /// The family and name of each table that is switched off.
    pub dormant: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Chain {
    pub family: String,
    pub table: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Set {
    pub family: String,
    pub table: String,
    pub name: String,
    #[serde(default)]
    pub flags: JsonList,
    #[serde(default)]
    pub elem: JsonList,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rule {
    pub family: String,
    pub table: String,
    pub chain: String,
    pub expr: JsonList,
}

/// A list, kept as its JSON. As trees, the rules of a large fleet would take hundreds of megabytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Vec<Value>")]
pub(crate) struct JsonList(Box<str>);

impl JsonList {
    pub(crate) fn items(&self) -> Vec<Value> {
        // Only the default is not JSON.
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

impl From<JsonList> for Vec<Value> {
    fn from(list: JsonList) -> Self {
        list.items()
    }
}

impl TryFrom<Value> for JsonList {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        // Some versions of nft print a list of one as its item.
        let list = match value {
            Value::Array(_) => value,
            item => Value::Array(vec![item]),
        };
        match depth(&list) {
            ..=MAX_DEPTH => Ok(Self(list.to_string().into())),
            _ => Err("a firewall rule is nested too deeply"),
        }
    }
}

fn depth(value: &Value) -> usize {
    let below = match value {
        Value::Array(items) => items.iter().map(depth).max(),
        Value::Object(fields) => fields.values().map(depth).max(),
        _ => None,
    };
    1 + below.unwrap_or(0)
}
