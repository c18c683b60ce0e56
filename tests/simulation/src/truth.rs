//! The account of a run together with its history, and what a run does to them behind the pool's back.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;

use onehost_core::audit::survey::CommandRun;
use onehost_core::model::config::Config;
use onehost_core::model::ids::{ClassName, ImageId, InstanceId};
use onehost_core::model::ledger::{Control, Host, Item, Key, Power, Review, Slot, Stored};
use onehost_core::model::tags;
use onehost_core::provision::image::{PromotionHistory, history_name, is_for, pointer_name};
use onehost_core::provision::resource::{Direction, Kind, Rule};
use onehost_fake::{Account, Defect};

use crate::History;

/// What really is and was, whatever any reply said. It holds a lock, and dereferences to the account.
pub struct Truth<'a> {
    pub(crate) account: MutexGuard<'a, Account>,
    pub history: MutexGuard<'a, History>,
    pub(crate) config: &'a Config,
}

impl Deref for Truth<'_> {
    type Target = Account;

    fn deref(&self) -> &Account {
        &self.account
    }
}

impl DerefMut for Truth<'_> {
    fn deref_mut(&mut self) -> &mut Account {
        &mut self.account
    }
}

impl Truth<'_> {
    pub(crate) fn config(&self) -> &Config {
        self.config
    }

    /// Records a violation unless the promise `holds`.
    pub(crate) fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        self.history.elapsed = self.account.elapsed();
        self.history.require(holds, violation);
    }

    /// The ledger's hosts.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.history.slots.values()
    }

    /// The instances of the hosts with this label, such as `ready` or `standby`.
    pub fn labelled(&self, label: &str) -> Vec<InstanceId> {
        self.hosts()
            .filter(|host| host.label() == label)
            .filter_map(|host| host.instance.clone())
            .collect()
    }

    /// The pool's own record.
    pub fn control(&self) -> Control {
        self.record(&Control::key()).unwrap_or_default()
    }

    /// The pool's last review.
    pub fn review(&self) -> Review {
        self.record(&Review::key()).unwrap_or_default()
    }

    /// How many writes to the ledger had this [subject](onehost_fake::Call::subject).
    pub fn ledger_writes(&self, subject: &str) -> usize {
        self.calls.iter().filter(|it| it.subject == subject).count()
    }

    /// Makes the ledger exactly `backup`.
    pub fn restore(&mut self, backup: BTreeMap<Key, Item>) {
        let slots = (backup.values()).filter_map(|item| Stored::<Slot>::read(item).ok());
        self.history.slots = slots
            .filter_map(|slot| Some((slot.record.index, slot.host()?.clone())))
            .collect();
        self.history.restored = true;
        self.ledger = backup;
    }

    /// Promotes a new image of the default class, all of whose hosts have `defect`.
    pub fn promote(&mut self, defect: Option<Defect>) -> ImageId {
        self.promote_for(&ClassName::default(), defect)
    }

    /// The same for a class that has its own image.
    pub fn promote_for(&mut self, class: &ClassName, defect: Option<Defect>) -> ImageId {
        let tags = self.config.tags_in_class(tags::IMAGE, class);
        let id = self.add_baked_image(tags);
        self.image(&id).defect = defect;
        self.set_promoted(&id);
        id
    }

    fn parameter(&self, name: &str) -> String {
        Kind::Parameter.named(name).aws_name(self.config)
    }

    /// Makes new hosts of its class boot `image`. One that does not exist is for the default class.
    pub fn set_promoted(&mut self, image: &ImageId) {
        let known = self.images.get(image);
        let class = (known.and_then(|it| tags::class_in(&it.description.tags))).unwrap_or_default();
        let [name, history] =
            [pointer_name(&class), history_name(&class)].map(|it| self.parameter(&it));
        let tags = self.config.tags_for(tags::IMAGE);
        let parameters = &mut self.resources.parameters;
        let value = |name| parameters.get(name).map(|it| it.0.as_str());
        let earlier = value(&history).and_then(|it| PromotionHistory::parse(it).ok());
        let promoted = earlier.unwrap_or_default().promoting(value(&name), image);
        parameters.insert(history, (promoted.text(), tags.clone()));
        parameters.insert(name, (image.to_string(), tags));
    }

    pub(crate) fn promoted(&self, class: &ClassName) -> &str {
        &self.resources.parameters[&self.parameter(&pointer_name(class))].0
    }

    /// The images of a class whose hosts pass the audit, oldest first.
    pub(crate) fn working_images(&self, class: &ClassName) -> impl Iterator<Item = &ImageId> {
        let working = (self.images.iter()).filter(move |(_, it)| {
            it.baked && it.defect.is_none() && is_for(&it.description, class)
        });
        working.map(|(id, _)| id)
    }

    /// What shows that an instance is not a host of `class`, by EC2's own record of it.
    pub fn class_mismatch(&self, id: &InstanceId, class: &ClassName) -> Option<String> {
        let (class, found) = (
            self.config.class(class).ok()?,
            &self.machines[id].description,
        );
        let image = found.image.as_ref().and_then(|it| self.images.get(it));
        let is_right = tags::class_in(&found.tags).as_ref() == Some(&class.name)
            && (found.instance_type.iter()).all(|it| class.host.instance_types.contains(it))
            && image.is_none_or(|it| is_for(&it.description, &class.image_class));
        (!is_right).then(|| format!("a claim of the class {} got {found:?}", class.name))
    }

    /// Somebody else launches an instance with the fleet's tags, as `name`, into the fleet's subnet `subnet`.
    pub fn plant(&mut self, name: &str, subnet: &str) -> InstanceId {
        let tags = self.config.tags_for(name);
        let subnet_id = self.resources.id(&format!("subnet/{subnet}"));
        let id = self.launch_stranger(&subnet_id, tags);
        self.history.beyond_the_cap.insert(id.clone());
        if !subnet.starts_with(tags::HOST) {
            self.history.not_ours.insert(id.clone());
        } else {
            let now = self.now();
            self.history.happened.planted.insert(id.to_string(), now);
        }
        id
    }

    /// Somebody else sends a command to an instance, or changes its user data.
    pub fn tamper(&mut self, id: &InstanceId, by_command: bool) {
        if by_command {
            let run = CommandRun {
                id: self.new_id("command"),
                instance: id.to_string(),
                document: "AWS-RunShellScript".into(),
                at: Some(self.now()),
                ..CommandRun::default()
            };
            self.record_command(&run.document, "", std::slice::from_ref(id));
            self.history.happened.commanded.insert(id.to_string());
            self.resources.foreign_commands.push(run);
        } else {
            self.machine(id).user_data += "id\n";
        }
        self.history.tampered.insert(id.clone());
        let is_off = self
            .history
            .host(id)
            .is_some_and(|it| it.power == Power::Off);
        if is_off || self.machines[id].guest.last_clean_probe.is_none() {
            self.history.barred.insert(id.clone());
        }
    }

    /// Lets hosts reach each other, or stops that again.
    pub fn expose_hosts(&mut self, open: bool) {
        if open == self.history.exposed.is_some() {
            return;
        }
        self.history.happened.was_exposed |= open;
        self.history.exposed = open.then(Default::default);
        let group = self.resources.id("security-group/hosts");
        let rules = self.resources.rules_mut(&group);
        rules.retain(|it| it.peer != group);
        let directions = [Direction::Ingress, Direction::Egress].into_iter();
        rules.extend(directions.filter(|_| open).map(|direction| Rule {
            direction,
            protocol: "-1".into(),
            ports: None,
            peer: group.clone(),
            why: String::new(),
        }));
    }

    /// Each of the hosts' subnets has room for `count` more, or for any number.
    pub fn limit_capacity(&mut self, count: Option<u32>) {
        let subnets = ["subnet/hosts-1", "subnet/hosts-2"].map(|it| self.resources.id(it));
        self.capacity = (subnets.into_iter())
            .filter_map(|subnet| Some((subnet, count?)))
            .collect();
    }
}
