//! Everything that an audit is judged from, with its gaps.

mod file;
mod health;
mod host;
mod intent;
mod phase;
mod subject;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::file::{EvidenceText, Provenance};
pub use self::health::{Difference, DriftSummary, FleetHealth, StoppedSandbox};
pub use self::host::{Collected, HostEvidence};
pub use self::intent::Intended;
pub use self::phase::HostPhase;
pub use self::subject::Subject;
use crate::audit::survey::Survey;
use crate::audit::{Mode, Seen};
use crate::model::checks::Check;
use crate::model::config::{AuditWaiver, Config};
use crate::model::ids::{ClassName, InstanceId};
use crate::model::ledger::{Review, day_of};
use crate::model::tags;
use crate::provision::account::{Account, Identity};
use crate::provision::bindings::Bindings;
use crate::provision::blueprint::Blueprint;
use crate::provision::blueprint::template_address;
use crate::provision::resource::{Address, LaunchTemplate, Spec};

/// All that one audit collected.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub subject: Subject,
    /// Only a fleet has this and `intended`.
    pub config: Option<Config>,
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
    /// The image builders, managers and egress proxies. Only commands and sessions on them are examined.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<InstanceId>,
    /// The pool's last review of the account.
    #[serde(default)]
    pub review: Seen<Review>,
    /// The checks that it was collected for, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<Vec<Check>>,
    pub not_examined: Vec<String>,
    /// The waivers from `--waivers`. A fleet's own are in `config`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<AuditWaiver>,
    /// Only `onehost check` collects it.
    #[serde(rename = "upkeep", skip_serializing_if = "Option::is_none")]
    pub health: Option<FleetHealth>,
    /// `None` unless it was read from a file.
    #[serde(skip)]
    pub provenance: Option<Provenance>,
}

impl Evidence {
    /// The launch template of each class of a fleet's hosts, or why it is not known.
    pub fn host_templates(&self) -> Vec<(ClassName, Result<&LaunchTemplate, &str>)> {
        let classes = self.config.iter().flat_map(Config::all_classes);
        let template = |class: &ClassName| {
            let found = self
                .resources
                .get()?
                .get(&template_address(tags::HOST, class));
            let template = found.and_then(Spec::try_as_launch_template_ref);
            (template.map(AsRef::as_ref))
                .ok_or("the fleet has no launch template; has `onehost apply` run?")
        };
        classes
            .map(|it| (it.name.clone(), template(&it.name)))
            .collect()
    }

    /// Evidence about a fleet, with nothing collected yet.
    pub fn new(config: &Config, account: &str, now: Timestamp) -> Self {
        let subject = Subject::of_fleet(&config.name, account, &config.region);
        Self {
            config: Some(config.clone()),
            admission_seconds: config.pool.admission_seconds,
            ..Self::of(subject, now)
        }
    }

    /// Evidence about any subject, with nothing collected yet.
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
            services: Vec::new(),
            review: Seen::default(),
            only: None,
            not_examined: Vec::new(),
            waivers: Vec::new(),
            health: None,
            provenance: None,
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

    /// Whether it was collected for this check.
    pub fn covers(&self, check: Check) -> bool {
        let only = self.only.as_ref();
        let has_proxy = self.config.iter().any(|it| it.network.has_proxy());
        (check != Check::EgressProxy || has_proxy)
            && check.applies_to(self.subject.mode())
            && only.is_none_or(|it| it.contains(&check))
    }

    /// Each host, with its phase.
    pub fn phases(&self) -> impl Iterator<Item = (&HostEvidence, HostPhase)> {
        self.hosts.iter().map(|host| (host, self.phase(host)))
    }

    /// The waivers of the configuration and of `--waivers`, each with whether it held when the audit ended.
    pub(super) fn all_waivers(&self) -> impl Iterator<Item = (&AuditWaiver, bool)> {
        let today = day_of(self.finished_at);
        let configured = self.config.iter().flat_map(|it| &it.audit.waivers);
        (configured.chain(&self.waivers)).map(move |waiver| (waiver, today <= waiver.expires))
    }

    /// The time as of which the host's deadlines are judged.
    pub fn seen_at(&self, host: &HostEvidence) -> Timestamp {
        host.seen_at.unwrap_or(self.finished_at)
    }

    /// Whether the host can be judged.
    pub fn phase(&self, host: &HostEvidence) -> HostPhase {
        match self.subject.mode() {
            Mode::Local => HostPhase::Running,
            Mode::Selection => phase::without_ledger(host),
            Mode::Fleet => phase::in_fleet(host, self.admission_seconds, self.seen_at(host)),
        }
    }
}
