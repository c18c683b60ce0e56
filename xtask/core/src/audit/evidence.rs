//! Everything that an audit is judged from, with its gaps.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::standing::without_ledger;
use super::{Collected, Intended, Mode, Standing, standing};
use crate::audit::host::Facts;
use crate::audit::survey::{Fingerprint, Survey};
use crate::model::config::Config;
use crate::model::ids::{FleetName, InstanceId, Region};
use crate::model::instance::Instance;
use crate::model::ledger::{Assignment, Host};
use crate::provision::account::{Account, Bindings, Identity};
use crate::provision::blueprint::spec::Spec;
use crate::provision::blueprint::{Address, Blueprint};

/// Something that was read, or why it was not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seen<T> {
    Value(T),
    Gap(String),
}

impl<T> Seen<T> {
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
    pub fn mode(&self) -> Mode {
        match (&self.fleet, &self.machine) {
            (Some(_), _) => Mode::Fleet,
            (None, Some(_)) => Mode::Local,
            (None, None) => Mode::Selection,
        }
    }

    /// The resource of a finding that is about all of it.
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

/// The one host of a local audit.
const LOCAL: &str = "local";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub subject: Subject,
    /// A fleet's.
    #[serde(default)]
    pub config: Option<Config>,
    #[serde(default)]
    pub intended: Option<Intended>,
    /// What the collector's environment says about where the evidence comes from.
    pub notice: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    /// How long a starting host is deferred.
    pub admission_seconds: u32,
    /// Whether guests were left out on purpose.
    pub cloud_only: bool,
    pub resources: Seen<BTreeMap<Address, Spec>>,
    #[serde(default)]
    pub survey: Survey,
    /// Why `hosts` may not be all of them.
    pub listing_gaps: Vec<String>,
    pub hosts: Vec<HostEvidence>,
    pub not_examined: Vec<String>,
    /// Those of `--waivers`. A fleet's own are in `config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<crate::model::config::AuditWaiver>,
    /// What only `onehost check` collects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upkeep: Option<super::Upkeep>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostEvidence {
    /// `None` for a launch that has no instance yet, and in a local audit.
    pub id: Option<InstanceId>,
    pub instance: Seen<Option<Instance>>,
    /// Every slot of the ledger that holds it. More than one is damage.
    pub records: Seen<Vec<Host>>,
    pub assignment: Seen<Option<Assignment>>,
    pub probe: Seen<Facts>,
    /// Set if `probe` is what a manager stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collected: Option<Collected>,
    #[serde(default)]
    pub user_data: Seen<Fingerprint>,
    /// When EC2 listed it. Its deadlines are judged as of then, however long the rest of the audit took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<Timestamp>,
}

impl HostEvidence {
    pub fn name(&self) -> String {
        match (&self.id, self.record()) {
            (Some(id), _) => id.to_string(),
            (None, Some(host)) => format!("launch/{}", host.launch.token),
            (None, None) => LOCAL.into(),
        }
    }

    /// The ledger's one record of it.
    pub fn record(&self) -> Option<&Host> {
        match self.records.get().ok()?.as_slice() {
            [host] => Some(host),
            _ => None,
        }
    }

    /// The id and version of the launch template that it came from, by the ledger or else by EC2's own tags.
    pub fn template(&self) -> Option<(&str, &str)> {
        if let Some(Host { launch, .. }) = self.record() {
            // A record that `pool recover` rebuilt names none.
            return Some((launch.template.as_str(), launch.template_version.as_str()))
                .filter(|(id, _)| !id.is_empty());
        }
        let tag = |name| {
            self.listed()?
                .tags
                .get(&format!("aws:ec2launchtemplate:{name}"))
        };
        Some((tag("id")?, tag("version")?))
    }

    pub fn listed(&self) -> Option<&Instance> {
        self.instance.get().ok()?.as_ref()
    }
}

impl Evidence {
    /// With nothing collected yet.
    pub fn new(config: &Config, account: &str, now: Timestamp) -> Self {
        let subject = Subject {
            fleet: Some(config.name.clone()),
            account: Some(account.into()),
            region: Some(config.region.clone()),
            ..Subject::default()
        };
        Self {
            config: Some(config.clone()),
            admission_seconds: config.pool.admission_seconds,
            ..Self::of(subject, now)
        }
    }

    /// The same, for any subject.
    pub fn of(subject: Subject, now: Timestamp) -> Self {
        Self {
            subject,
            config: None,
            intended: None,
            survey: Survey::default(),
            notice: None,
            started_at: now,
            finished_at: now,
            admission_seconds: 0,
            cloud_only: false,
            resources: Seen::Gap("they were not read".into()),
            listing_gaps: Vec::new(),
            hosts: Vec::new(),
            not_examined: Vec::new(),
            waivers: Vec::new(),
            upkeep: None,
        }
    }

    /// The fleet as it would be just after `apply`, so that every check can judge a blueprint.
    pub fn of_design(blueprint: &Blueprint, identity: &Identity, now: Timestamp) -> Self {
        let bindings = Bindings::new(&Account::empty(identity.clone()), &blueprint.config);
        let resources = blueprint
            .resources
            .iter()
            .map(|resource| (resource.address.clone(), bindings.resolve(resource)));
        let resources = resources.collect();
        Self {
            survey: Survey::of_design(
                &blueprint.config,
                &resources,
                identity.partition(),
                &identity.account,
            ),
            resources: Seen::Value(resources),
            ..Self::new(&blueprint.config, &identity.account, now)
        }
    }

    /// Each host, and whether it can be judged.
    pub fn standings(&self) -> impl Iterator<Item = (&HostEvidence, Standing)> {
        self.hosts.iter().map(|host| (host, self.standing(host)))
    }

    pub fn seen_at(&self, host: &HostEvidence) -> Timestamp {
        host.seen_at.unwrap_or(self.finished_at)
    }

    pub fn standing(&self, host: &HostEvidence) -> Standing {
        match self.subject.mode() {
            Mode::Local => Standing::Up,
            Mode::Selection => without_ledger(host),
            Mode::Fleet => standing(host, self.admission_seconds, self.seen_at(host)),
        }
    }
}
