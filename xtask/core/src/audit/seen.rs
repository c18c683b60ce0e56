//! An observation that carries its own gap.

use serde::{Deserialize, Serialize};

/// Something that was read, or why it was not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seen<T> {
    Value(T),
    Gap(String),
}

impl<T> Seen<T> {
    /// The value, or why there is none.
    pub fn get(&self) -> Result<&T, &str> {
        match self {
            Self::Value(value) => Ok(value),
            Self::Gap(why) => Err(why),
        }
    }
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self::Gap("it was not collected".into())
    }
}

impl<T, E: ToString> From<Result<T, E>> for Seen<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Gap(error.to_string()), Self::Value)
    }
}
