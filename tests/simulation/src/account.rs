//! The truth: what exists in the simulated account, whatever any reply said.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use onehost_core::model::config::Config;
use onehost_core::model::ids::{ImageId, InstanceId};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Control, Host, Item, Key, Record, Stored};
use tokio::time::Instant;

use crate::guests::Command;
use crate::promises::Book;
use crate::rates::Rates;
use crate::resources::Resources;
use crate::weather::{FaultRates, Rule};

const EPOCH: Timestamp = Timestamp::constant(1_780_000_000, 0);

/// What is wrong inside a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    /// A second container, which the audit must catch.
    Intruder,
    /// Its agent takes commands and never answers.
    Silent,
    /// A second container, with a name as long as a reply can hold.
    Verbose,
    /// Its container never starts.
    BrokenImage,
}

pub struct Machine {
    /// All but its state and its owner tag.
    pub(crate) description: Instance,
    /// Each state and when it began or will begin, in order.
    pub(crate) timeline: Vec<(Duration, InstanceState)>,
    pub(crate) tagged: Option<(Duration, String)>,
    pub ailment: Option<Ailment>,
    /// When it last answered a probe with nothing wrong.
    pub(crate) vouched: Option<Duration>,
    /// The sandbox whose commands it has run.
    pub user: Option<String>,
    pub on_disk: BTreeSet<String>,
    /// Written, and lost if the power is cut.
    pub in_cache: BTreeSet<String>,
    /// Its shutdown takes so long that EC2 cuts the power.
    pub hangs: bool,
}

impl Machine {
    pub fn id(&self) -> &InstanceId {
        &self.description.id
    }

    pub fn image(&self) -> Option<&ImageId> {
        self.description.image.as_ref()
    }

    /// The state at `time`, and when it began. `None` before its launch.
    pub(crate) fn at(&self, time: Duration) -> Option<(Duration, InstanceState)> {
        self.timeline
            .iter()
            .rev()
            .find(|(from, _)| *from <= time)
            .copied()
    }

    /// Replaces whatever was to come with these states, each after its delay in seconds.
    pub(crate) fn go(&mut self, now: Duration, states: &[(u64, InstanceState)]) {
        self.timeline.retain(|(from, _)| *from <= now);
        self.timeline.extend(
            states
                .iter()
                .map(|&(delay, state)| (now + Duration::from_secs(delay), state)),
        );
    }
}

pub struct Account {
    started: Instant,
    pub(crate) rng: fastrand::Rng,
    pub(crate) resources: Arc<Resources>,
    pub weather: FaultRates,
    pub rules: Vec<Rule>,
    pub(crate) rates: Rates,

    pub machines: BTreeMap<InstanceId, Machine>,
    /// The instances of each client token, in each subnet.
    pub(crate) launches: BTreeMap<(String, String), Vec<InstanceId>>,
    /// How many more instances each subnet has capacity for. No entry is no limit.
    pub capacity: BTreeMap<String, u32>,
    /// Whether each is broken.
    pub(crate) images: BTreeMap<ImageId, bool>,
    pub promoted: Option<ImageId>,
    pub(crate) commands: BTreeMap<String, Command>,

    pub(crate) items: BTreeMap<Key, Item>,
    pub(crate) transactions: BTreeMap<String, u64>,
    /// Takes the conditions off a claim's writes, to show that the simulation then fails.
    pub unconditional_claims: bool,

    pub book: Book,
    /// How many requests of each name were sent, and how many AWS's rates refused.
    pub requests: BTreeMap<&'static str, u64>,
    pub throttled: u64,
    trace: DefaultHasher,
}

impl Account {
    pub(crate) fn new(seed: u64, resources: Arc<Resources>) -> Self {
        Self {
            started: Instant::now(),
            rng: fastrand::Rng::with_seed(seed),
            resources,
            weather: FaultRates::default(),
            rules: Vec::new(),
            rates: Rates::default(),
            machines: BTreeMap::new(),
            launches: BTreeMap::new(),
            capacity: BTreeMap::new(),
            images: BTreeMap::new(),
            promoted: None,
            commands: BTreeMap::new(),
            items: BTreeMap::new(),
            transactions: BTreeMap::new(),
            unconditional_claims: false,
            book: Book::default(),
            requests: BTreeMap::new(),
            throttled: 0,
            trace: DefaultHasher::new(),
        }
    }

    pub fn config(&self) -> &Config {
        &self.resources.blueprint.config
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The true time, which no process's clock need show.
    pub fn now(&self) -> Timestamp {
        EPOCH + self.elapsed()
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.rng.f64() < probability
    }

    pub(crate) fn note(&mut self, process: &str, request: &'static str) {
        *self.requests.entry(request).or_default() += 1;
        (self.elapsed(), process, request).hash(&mut self.trace);
    }

    /// Of every request so far, with its time and its sender.
    pub fn digest(&self) -> u64 {
        self.trace.finish()
    }

    pub fn count(&self, request: &str) -> u64 {
        self.requests.get(request).copied().unwrap_or(0)
    }

    pub fn state(&self, id: &InstanceId) -> Option<InstanceState> {
        Some(self.machines.get(id)?.at(self.elapsed())?.1)
    }

    pub fn is_alive(&self, id: &InstanceId) -> bool {
        !matches!(
            self.state(id),
            None | Some(InstanceState::ShuttingDown | InstanceState::Terminated)
        )
    }

    pub fn alive(&self) -> Vec<InstanceId> {
        self.machines
            .keys()
            .filter(|id| self.is_alive(id))
            .cloned()
            .collect()
    }

    pub fn machine(&mut self, id: &InstanceId) -> &mut Machine {
        self.machines.get_mut(id).expect("the machine exists")
    }

    /// The ledger's hosts.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.book.slots.values()
    }

    pub fn host(&self, id: &InstanceId) -> Option<&Host> {
        self.hosts().find(|host| host.instance.as_ref() == Some(id))
    }

    /// The instances of the hosts with this label, such as `ready` or `standby`.
    pub fn labelled(&self, label: &str) -> Vec<InstanceId> {
        self.hosts()
            .filter(|host| host.label() == label)
            .filter_map(|host| host.instance.clone())
            .collect()
    }

    pub fn record<T: Record>(&self, key: &Key) -> Option<T> {
        Some(
            Stored::read(self.items.get(key)?)
                .expect("the item is whole")
                .record,
        )
    }

    pub fn control(&self) -> Control {
        self.record(&Control::key()).unwrap_or_default()
    }

    /// Makes a new image the promoted one.
    pub fn promote(&mut self, broken: bool) -> ImageId {
        let id: ImageId = format!("ami-{:08x}", self.images.len() + 1)
            .parse()
            .expect("that is an image id");
        self.images.insert(id.clone(), broken);
        self.promoted.insert(id).clone()
    }
}
