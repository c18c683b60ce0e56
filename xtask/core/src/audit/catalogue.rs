//! The checks. What is said about each is data, in `policies/checks.yaml`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::{assets, config};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    OneContainer,
    NoWritableHostMounts,
    NeverReused,
    Imdsv2,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub why: String,
    pub fix: String,
}

impl Check {
    pub const ALL: [Self; 4] = [
        Self::OneContainer,
        Self::NoWritableHostMounts,
        Self::NeverReused,
        Self::Imdsv2,
    ];

    /// Whether it can only be judged from inside a host.
    pub fn needs_guest(self) -> bool {
        matches!(self, Self::OneContainer | Self::NoWritableHostMounts)
    }

    pub fn entry(self) -> &'static Entry {
        static CATALOGUE: LazyLock<BTreeMap<Check, Entry>> =
            LazyLock::new(|| config::trusted(&assets::policy("checks.yaml")));
        &CATALOGUE[&self]
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::json!(self).as_str().unwrap_or_default())
    }
}
