//! The IAM roles that run onehost's commands.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// An IAM role that a person or a job assumes to run onehost's commands.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schemars(description = "")]
pub enum Operator {
    Reader,
    Auditor,
    Runner,
    Manager,
    Imager,
    Applier,
}

impl Operator {
    /// The roles that `apply` makes. The applier exists before that, from the bootstrap stack.
    pub const OF_FLEET: [Self; 5] = [
        Self::Reader,
        Self::Auditor,
        Self::Runner,
        Self::Manager,
        Self::Imager,
    ];

    /// Its name in `fleet.yaml`, which also ends its name in IAM.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Every role, with the applier last.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }
}

impl FromStr for Operator {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::all().find(|it| it.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            format!("{text:?} is not a role; use one of {}", names.join(", "))
        })
    }
}
