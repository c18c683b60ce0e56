//! One `--select`.

use std::fmt;
use std::str::FromStr;

use crate::model::instance::Instance;

/// Selects the instances that have a tag with exactly this value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagSelector {
    pub key: String,
    pub value: String,
}

impl TagSelector {
    /// Whether the instance has the tag.
    pub fn matches(&self, instance: &Instance) -> bool {
        instance.tags.get(&self.key) == Some(&self.value)
    }

    /// The value for EC2's filter, in which `*`, `?` and `\` are special. It may match more than the value.
    pub fn pattern(&self) -> String {
        self.value.replace(['?', '\\'], "*")
    }
}

impl FromStr for TagSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .strip_prefix("tag:")
            .and_then(|tag| tag.split_once('='));
        match parts {
            Some((key, value))
                if (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256 =>
            {
                Ok(Self {
                    key: key.into(),
                    value: value.into(),
                })
            }
            Some(_) => Err("a tag's key has 1 to 128 characters, and its value at most 256".into()),
            None => Err("write it as tag:KEY=VALUE".into()),
        }
    }
}

impl fmt::Display for TagSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tag:{}={}", self.key, self.value)
    }
}
