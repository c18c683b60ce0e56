//! Instances and the ledger, as a test sees and changes them behind onehost's back.

use std::collections::BTreeMap;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState::{Pending, ShuttingDown, Stopping};
use onehost_core::model::ledger::{Item, Key};
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::PowerAction;
use onehost_fake::{Defect, Machine};

use super::{Site, minutes};

/// The tags that onehost gives to what it calls `name`.
pub fn fleet_tags(name: &str) -> Tags {
    let tags = [(tags::FLEET, "demo"), (tags::NAME, name)];
    tags.map(|(key, value)| (key.into(), value.into())).into()
}

fn id(instance: &str) -> InstanceId {
    instance.parse().unwrap()
}

impl Site {
    /// Reads or changes an instance.
    pub fn machine<T>(&self, instance: &str, work: impl FnOnce(&mut Machine) -> T) -> T {
        work(self.account().machine(&id(instance)))
    }

    /// Lets time pass until the instance is running, stopped or terminated, and returns which.
    pub fn state_of(&self, instance: &str) -> String {
        let state = || self.account().state(&id(instance)).unwrap();
        self.eventually("it has settled", || {
            !matches!(state(), Pending | Stopping | ShuttingDown)
        });
        state().to_string()
    }

    /// Lets `count` minutes pass, in the last two of which the instance stops.
    #[track_caller]
    pub fn stops_after(&self, instance: &str, count: u64) {
        self.sleep(minutes(count - 1));
        assert_eq!(self.state_of(instance), "running");
        self.sleep(minutes(2));
        assert_eq!(self.state_of(instance), "stopped");
    }

    /// Those that are running or about to, oldest first.
    pub fn running_instances(&self) -> Vec<String> {
        let running = self.account().running();
        running.iter().map(ToString::to_string).collect()
    }

    /// Starts, stops or terminates an instance, and lets that take effect.
    pub fn force(&self, power: PowerAction, instance: &str) {
        self.account().force(power, &id(instance));
        self.state_of(instance);
    }

    /// Starts a second container on a host.
    pub fn intrude(&self, host: &str) {
        self.machine(host, |it| it.guest.defect = Some(Defect::Intruder));
    }

    pub fn set_owner_tag(&self, instance: &str, owner: &str) {
        self.account().set_tag(&id(instance), tags::SANDBOX, owner);
    }

    /// Somebody else launches an instance into the fleet's subnet called `subnet`, such as `hosts-1`.
    pub fn launch_stranger(&self, subnet: &str, tags: Tags) -> String {
        let mut account = self.account();
        let subnet = account.resources.id(&format!("subnet/{subnet}"));
        account.launch_stranger(&subnet, tags).to_string()
    }

    /// A backup of the ledger.
    pub fn ledger(&self) -> BTreeMap<Key, Item> {
        self.account().ledger.clone()
    }

    /// The keys of all that is in any bucket.
    pub fn objects(&self) -> Vec<String> {
        let account = self.account();
        account.objects.keys().map(|it| it.1.clone()).collect()
    }

    /// The ids of everything in the account, of every kind that onehost makes, whoever made it.
    pub fn inventory(&self) -> BTreeMap<String, Vec<String>> {
        fn names<T: ToString>(ids: impl IntoIterator<Item = T>) -> Vec<String> {
            ids.into_iter().map(|id| id.to_string()).collect()
        }
        let account = self.account();
        let resources = account.resources.inventory().into_iter();
        let resources = resources.map(|(kind, ids)| (kind.to_string(), ids));
        let others = [
            ("rule".into(), account.resources.rule_labels()),
            ("instance".into(), names(account.alive())),
            ("image".into(), names(account.images.keys())),
            ("snapshot".into(), names(account.snapshots.keys())),
        ];
        resources.chain(others).collect()
    }

    /// How many of each kind [`Self::inventory`] has.
    pub fn counts(&self) -> BTreeMap<String, usize> {
        let inventory = self.inventory().into_iter();
        inventory.map(|(kind, ids)| (kind, ids.len())).collect()
    }
}
