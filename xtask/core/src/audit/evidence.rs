//! Everything that an audit is judged from, with its gaps, and the file that it is saved in.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::account::{Account, Bindings, Identity};
use crate::blueprint::spec::Spec;
use crate::blueprint::{Address, Blueprint};
use crate::config::Config;
use crate::host::Facts;
use crate::ids::{FleetName, InstanceId, Region};
use crate::instance::Instance;
use crate::ledger::{Assignment, Host};

/// The newest format of an evidence file that this build reads.
const SCHEMA: u64 = 1;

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

impl<T, E: ToString> From<Result<T, E>> for Seen<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(|error| Self::Gap(error.to_string()), Self::Value)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub fleet: FleetName,
    pub account: String,
    pub region: Region,
    /// What the collector's environment says about where the evidence comes from.
    pub notice: Option<String>,
    pub started_at: Timestamp,
    pub finished_at: Timestamp,
    /// How long a starting host is deferred.
    pub admission_seconds: u32,
    /// Whether guests were left out on purpose.
    pub cloud_only: bool,
    pub resources: Seen<BTreeMap<Address, Spec>>,
    /// Why `hosts` may not be all of them.
    pub listing_gaps: Vec<String>,
    pub hosts: Vec<HostEvidence>,
    pub not_examined: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostEvidence {
    /// `None` for a launch that has no instance yet.
    pub id: Option<InstanceId>,
    pub instance: Seen<Option<Instance>>,
    /// Every slot of the ledger that holds it. More than one is damage.
    pub records: Seen<Vec<Host>>,
    pub assignment: Seen<Option<Assignment>>,
    pub probe: Seen<Facts>,
}

impl HostEvidence {
    pub fn name(&self) -> String {
        match (&self.id, self.record()) {
            (Some(id), _) => id.to_string(),
            (None, Some(host)) => format!("launch/{}", host.launch.token),
            (None, None) => "launch".into(),
        }
    }

    /// The ledger's one record of it.
    pub fn record(&self) -> Option<&Host> {
        match self.records.get().ok()?.as_slice() {
            [host] => Some(host),
            _ => None,
        }
    }

    pub fn listed(&self) -> Option<&Instance> {
        self.instance.get().ok()?.as_ref()
    }
}

impl Evidence {
    /// With nothing collected yet.
    pub fn new(config: &Config, account: &str, now: Timestamp) -> Self {
        Self {
            fleet: config.name.clone(),
            account: account.into(),
            region: config.region.clone(),
            notice: None,
            started_at: now,
            finished_at: now,
            admission_seconds: config.pool.admission_seconds,
            cloud_only: false,
            resources: Seen::Gap("they were not read".into()),
            listing_gaps: Vec::new(),
            hosts: Vec::new(),
            not_examined: Vec::new(),
        }
    }

    /// The fleet as it would be just after `apply`, so that every check can judge a blueprint.
    pub fn of_design(blueprint: &Blueprint, identity: &Identity, now: Timestamp) -> Self {
        let bindings = Bindings::new(&Account::empty(identity.clone()), &blueprint.config);
        let resources = blueprint
            .resources
            .iter()
            .map(|resource| (resource.address.clone(), bindings.resolve(resource)));
        Self {
            resources: Seen::Value(resources.collect()),
            ..Self::new(&blueprint.config, &identity.account, now)
        }
    }

    /// The text of an evidence file. Its digest shows damage, not forgery.
    pub fn save(&self) -> String {
        let evidence = json!(self);
        format!(
            "{}\n",
            json!({ "schema": SCHEMA, "sha256": digest(&evidence), "evidence": evidence })
        )
    }

    pub fn load(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let file: Value = serde_json::from_slice(bytes)
            .map_err(|error| format!("it is not whole JSON: {error}"))?;
        match file["schema"].as_u64() {
            Some(SCHEMA) if file["evidence"].is_object() => {}
            Some(newer) if newer > SCHEMA => {
                return Err(format!(
                    "it has format {newer}, and this onehost reads format {SCHEMA}; upgrade onehost"
                ));
            }
            _ => return Err("it was not written by `audit --save-evidence`".into()),
        }
        if file["sha256"] != digest(&file["evidence"]) {
            return Err("its contents do not match its digest".into());
        }
        Self::deserialize(&file["evidence"]).map_err(|error| format!("it is damaged: {error}"))
    }
}

fn digest(evidence: &Value) -> String {
    hex::encode(Sha256::digest(evidence.to_string()))
}
