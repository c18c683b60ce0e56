//! What an audit is about.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::audit::Mode;
use crate::model::ids::{FleetName, Region};

/// The name of the one host of a local audit.
pub(super) const LOCAL: &str = "local";

/// What was audited: a fleet, a selection of instances, or one machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub fleet: Option<FleetName>,
    /// Each as it was given to `--select`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selection: Vec<String>,
    /// The name of the machine that `--local` ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    pub account: Option<String>,
    pub region: Option<Region>,
}

impl Subject {
    /// One fleet, where it is.
    pub fn of_fleet(name: &FleetName, account: &str, region: &Region) -> Self {
        Self {
            fleet: Some(name.clone()),
            account: Some(account.into()),
            region: Some(region.clone()),
            ..Self::default()
        }
    }

    /// Which of the three it is.
    pub fn mode(&self) -> Mode {
        match (&self.fleet, &self.machine) {
            (Some(_), _) => Mode::Fleet,
            (None, Some(_)) => Mode::Local,
            (None, None) => Mode::Selection,
        }
    }

    /// The resource that a finding about the whole subject names.
    pub fn name(&self) -> String {
        match (&self.fleet, &self.machine) {
            (Some(fleet), _) => format!("fleet/{fleet}"),
            (None, Some(_)) => LOCAL.into(),
            (None, None) => "selection".into(),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.fleet, &self.machine) {
            (Some(fleet), _) => write!(f, "the fleet {fleet}")?,
            (None, Some(machine)) => write!(f, "the machine {machine}")?,
            (None, None) => write!(f, "the instances with {}", self.selection.join(" and "))?,
        }
        match self.account.as_ref().zip(self.region.as_ref()) {
            Some((account, region)) => write!(f, " in account {account}, region {region}"),
            None => Ok(()),
        }
    }
}
