//! The differences that a configuration accepts.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::config::{Config, DriftWaiver};
use crate::model::ledger::day_of;
use crate::model::tags::Tags;
use crate::model::text::wildcard;
use crate::provision::account::Account;
use crate::provision::bindings::Bindings;
use crate::provision::blueprint::Blueprint;
use crate::provision::resource::{Address, Spec};

/// The differences that are let stand: waived ones, and ignored tags.
#[derive(Clone, Debug, Default)]
pub struct DriftTolerance {
    tag_prefixes: Vec<String>,
    waivers: Vec<DriftWaiver>,
    pub expired: Vec<DriftWaiver>,
    /// Each resource as it was last applied.
    pub(super) applied: BTreeMap<Address, (Spec, Tags)>,
}

impl DriftTolerance {
    /// What `config` tolerates at `now`.
    pub fn new(config: &Config, now: Timestamp) -> Self {
        let today = day_of(now);
        let (waivers, expired) = config
            .drift
            .waivers
            .iter()
            .cloned()
            .partition(|waiver| today <= waiver.expires);
        Self {
            tag_prefixes: config.drift.ignore_tag_prefixes.clone(),
            waivers,
            expired,
            applied: BTreeMap::new(),
        }
    }

    /// Takes in what was last applied to `account`, so that a waiver excuses only what others did
    /// since, and never holds back a change of the configuration.
    pub fn with_applied(mut self, account: &Account) -> Self {
        if let Some(Ok(published)) = account.published().filter(|_| !self.waivers.is_empty()) {
            let blueprint = Blueprint::new(&published.config);
            let bindings = Bindings::to_existing(account, &blueprint);
            let resources = blueprint.resources.iter();
            self.applied = resources
                .map(|it| (it.address.clone(), (bindings.resolve(it), it.tags.clone())))
                .collect();
        }
        self
    }

    /// The same, for a resource that is being created, to which nothing has been applied.
    pub fn for_new_resource(&self) -> Self {
        Self {
            applied: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// Whether a tag that somebody else added is left alone.
    pub fn ignores_tag(&self, key: &str) -> bool {
        key.starts_with("aws:")
            || self
                .tag_prefixes
                .iter()
                .any(|prefix| key.starts_with(prefix))
    }

    /// The reason of a waiver in force that covers this.
    pub fn waiver(&self, resource: &str, field: &str) -> Option<&str> {
        let covers = |waiver: &&DriftWaiver| {
            wildcard(&waiver.resource)(resource)
                && waiver
                    .field
                    .as_ref()
                    .is_none_or(|pattern| wildcard(pattern)(field))
        };
        self.waivers
            .iter()
            .find(covers)
            .map(|waiver| waiver.reason.as_str())
    }
}
