//! What a resource is called: inside a blueprint, and in AWS.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Kind;
use crate::model::config::Config;
use crate::model::ids::{FleetName, Region};

/// Stands for the account's id in a name that is unique among all accounts.
pub const ACCOUNT: &str = "<account>";

impl Kind {
    /// Its name in an address, such as `route-table`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The address of the resource of this kind that is called `name`.
    pub fn named(self, name: impl Into<String>) -> Address {
        Address {
            kind: self,
            name: name.into(),
        }
    }
}

/// A resource's kind and its name in the blueprint, such as `subnet/hosts-1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Address {
    pub kind: Kind,
    /// Also the value of its `onehost:name` tag.
    pub name: String,
}

impl Address {
    /// The name that the resource has in AWS, for kinds that have one.
    pub fn aws_name(&self, config: &Config) -> String {
        self.aws_name_in(&config.name, &config.region)
    }

    /// Its name in AWS, for a caller that has no configuration yet.
    pub fn aws_name_in(&self, fleet: &FleetName, region: &Region) -> String {
        self.kind.aws_name(fleet, region, &self.name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split_once('/')
            .and_then(|(kind, name)| Some(kind.parse::<Kind>().ok()?.named(name)))
            .ok_or_else(|| format!("{text:?} is not a kind and a name"))
    }
}

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> Self {
        address.to_string()
    }
}
