//! The state of an account: what exists, whatever any reply said.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use onehost_core::audit::survey::Volume;
use onehost_core::model::ids::{ImageId, InstanceId};
use onehost_core::model::ledger::{Item, Key, Launch, Put};
use onehost_core::provision::service::journal::JournalEntry;
use onehost_engine::cloud::{Page, PowerAction, StoredObject};

use crate::commands::LateCommand;
use crate::faults::Effects;
use crate::rate_limits::RateLimits;
use crate::scaling::GroupState;
use crate::{
    Call, FaultRates, Machine, Program, Resources, Rule, SentCommand, Startup, StoredImage,
    StoredSnapshot, Timing, TrailEvent, images,
};

/// The id of every fake account.
pub const ACCOUNT_ID: &str = "123456789012";

/// The token of an empty first page. It sorts before every key, and an empty one would end the listing.
pub(crate) const FIRST_PAGE: &str = " ";

/// A change that a request makes.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// These items are about to be written.
    LedgerWrite(&'a [Put]),
    /// These instances were just launched.
    Launched(&'a Launch, &'a [InstanceId]),
    /// An instance is about to be started, stopped or terminated.
    Power(PowerAction, &'a InstanceId),
    /// An instance is about to get this owner tag.
    Tag(&'a InstanceId, &'a str),
    /// The exec document is about to reach an instance, on behalf of this sandbox.
    Exec(&'a InstanceId, &'a str),
}

/// Is told of each [`Event`], with the account as it is at that moment.
pub type Observer = Arc<dyn Fn(&Account, Event<'_>) + Send + Sync>;

/// One AWS account and region. A test may change any of it behind onehost's back.
#[derive(Clone)]
pub struct Account {
    /// The date at which the account's clock began.
    pub epoch: Timestamp,
    pub(crate) elapsed: Duration,
    /// The source of all chance.
    pub rng: fastrand::Rng,
    pub timing: Timing,
    ids_issued: u64,

    /// What `apply` makes, and parameters.
    pub resources: Resources,
    /// Every instance that was ever launched.
    pub machines: BTreeMap<InstanceId, Machine>,
    /// The instances of each client token, in each subnet.
    pub(crate) launches: BTreeMap<(String, String), Vec<InstanceId>>,
    /// How many more instances each subnet has capacity for. No entry is no limit.
    pub capacity: BTreeMap<String, u32>,
    /// The quota of on-demand vCPUs. Without one, there is a large quota that is not enforced.
    pub vcpu_quota: Option<u32>,
    /// Whether it may launch only the types that the Free plan allows.
    pub free_plan: bool,
    /// When hosts have been told to power off. Some of these have been moved since.
    pub(crate) power_offs: BTreeSet<(Duration, InstanceId)>,
    /// How often a request to switch an instance that EC2 does not know is denied, and not answered
    /// with NotFound. That is what a caller gets whose policy goes by tags.
    pub denies_unknown_instances: f64,
    pub volumes: BTreeMap<String, Volume>,
    /// The ids of deleted volumes, if a retention rule keeps them.
    pub recycle_bin: Option<Vec<String>>,
    /// The account's own images, and the vendors'.
    pub images: BTreeMap<ImageId, StoredImage>,
    /// When each new image becomes available, oldest first.
    pub(crate) pending_images: VecDeque<(Duration, ImageId)>,
    pub snapshots: BTreeMap<String, StoredSnapshot>,

    /// What Run Command accepted, oldest first, with one entry for each instance of a command.
    pub commands: Vec<SentCommand>,
    pub(crate) late_commands: Vec<LateCommand>,
    /// Commands that every sandbox knows besides its built-in ones, by their words joined with spaces.
    pub programs: BTreeMap<String, Program>,
    /// The certificate that every host's agent says it has, in DER.
    pub agent_certificate: Vec<u8>,
    /// What becomes of a manager that is launched from now on, once it has fetched its release.
    pub startup: Startup,
    /// By the name of an Auto Scaling group.
    pub(crate) groups: BTreeMap<String, GroupState>,

    /// The items of the first table that was used. A clone is a backup.
    pub ledger: BTreeMap<Key, Item>,
    /// That table's name.
    pub(crate) ledger_table: Option<String>,
    /// The items of any further fleet's table, by its name.
    pub(crate) other_ledgers: BTreeMap<String, BTreeMap<Key, Item>>,
    /// How many tables have had each name before the present one.
    pub(crate) earlier_tables: BTreeMap<String, u32>,
    /// A hash of each transaction, by its token.
    pub(crate) transactions: BTreeMap<String, u64>,
    /// Takes the conditions off a claim's writes, to show that the simulation then fails.
    pub unconditional_claims: bool,
    /// By bucket and key.
    pub objects: BTreeMap<(String, String), Arc<[u8]>>,
    /// What buckets that have Object Lock hold: each version's bucket, description and contents.
    pub locked_objects: Vec<(String, StoredObject, Arc<[u8]>)>,
    /// What CloudTrail has recorded, oldest first.
    pub trail: Vec<TrailEvent>,
    /// The ARN behind the request that is being performed. A test's own changes have none.
    pub(crate) caller: Option<Arc<str>>,
    /// By log group and stream.
    pub log_streams: BTreeMap<(String, String), Vec<JournalEntry>>,

    pub rules: Vec<Rule>,
    pub fault_rates: FaultRates,
    pub(crate) rate_limits: RateLimits,
    /// What the rules do to the request that is being performed.
    pub(crate) effects: Effects,
    /// By id: its NotFound code, and how many more requests about it lag.
    pub(crate) lagging: BTreeMap<String, (&'static str, u32)>,

    /// Every request so far, oldest first.
    pub calls: Vec<Call>,
    /// How many of them AWS's rate limits refused.
    pub throttled: u64,
    pub observer: Option<Observer>,
}

impl Account {
    /// An account with nothing of its own.
    pub fn new(seed: u64) -> Self {
        Self {
            epoch: Timestamp::constant(1_780_000_000, 0),
            elapsed: Duration::ZERO,
            rng: fastrand::Rng::with_seed(seed),
            timing: Timing::default(),
            ids_issued: 0,
            resources: Resources::default(),
            machines: BTreeMap::new(),
            launches: BTreeMap::new(),
            capacity: BTreeMap::new(),
            vcpu_quota: None,
            free_plan: false,
            power_offs: BTreeSet::new(),
            denies_unknown_instances: 0.0,
            volumes: BTreeMap::new(),
            recycle_bin: None,
            images: images::of_vendors(),
            pending_images: VecDeque::new(),
            snapshots: BTreeMap::new(),
            commands: Vec::new(),
            late_commands: Vec::new(),
            programs: BTreeMap::new(),
            agent_certificate: Vec::new(),
            startup: Startup::default(),
            groups: BTreeMap::new(),
            ledger: BTreeMap::new(),
            ledger_table: None,
            other_ledgers: BTreeMap::new(),
            earlier_tables: BTreeMap::new(),
            transactions: BTreeMap::new(),
            unconditional_claims: false,
            objects: BTreeMap::new(),
            locked_objects: Vec::new(),
            trail: Vec::new(),
            caller: None,
            log_streams: BTreeMap::new(),
            rules: Vec::new(),
            fault_rates: FaultRates::default(),
            rate_limits: RateLimits::default(),
            effects: Effects::default(),
            lagging: BTreeMap::new(),
            calls: Vec::new(),
            throttled: 0,
            observer: None,
        }
    }

    /// For how long the account has been served, over all the runtimes that it was cloned into.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The true time, which a process's clock need not show.
    pub fn now(&self) -> Timestamp {
        self.epoch + self.elapsed
    }

    /// How many requests for `action` have arrived.
    pub fn count(&self, action: &str) -> usize {
        self.calls.iter().filter(|it| it.action == action).count()
    }

    /// A new id such as `vpc-0000000000000002a`. Later ones sort after earlier ones.
    pub fn new_id(&mut self, prefix: &str) -> String {
        self.ids_issued += 1;
        format!("{prefix}-{:017x}", self.ids_issued)
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.f64() < probability
    }

    pub(crate) fn announce(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer(self, event);
        }
    }

    /// The size that a rule or chance imposes on this request's page.
    pub(crate) fn page_size(&mut self) -> Option<usize> {
        let most = self.fault_rates.page_size;
        (self.effects.page_size).or_else(|| (most > 0).then(|| self.rng.usize(0..=most)))
    }

    /// The page of `items` that `token` asks for, in the order of their keys. A token is the last
    /// key served, so changes between pages skip nothing.
    pub(crate) fn page<T>(
        &mut self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
        token: Option<String>,
    ) -> Page<T> {
        if let Some(after) = &token {
            items.retain(|item| key(item) > *after);
        }
        items.sort_by_cached_key(&key);
        let size = self.page_size().filter(|size| *size < items.len());
        let next = size.map(|size| {
            items.truncate(size);
            items
                .last()
                .map(&key)
                .or(token)
                .unwrap_or(FIRST_PAGE.into())
        });
        Page { items, next }
    }

    /// Pages items that have no id to go by.
    pub(crate) fn page_in_order<T>(&mut self, items: Vec<T>, token: Option<String>) -> Page<T> {
        let numbered = items.into_iter().enumerate().collect();
        let page = self.page(
            numbered,
            |(index, _): &(usize, T)| format!("{index:08}"),
            token,
        );
        Page {
            items: page.items.into_iter().map(|(_, item)| item).collect(),
            next: page.next,
        }
    }
}
