//! EC2's instances. Their images are in [`crate::images`].

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::model::ids::{FleetName, InstanceId};
use onehost_core::model::instance::Instance;
use onehost_core::model::instance::InstanceState::{
    self, Pending, Running, ShuttingDown, Stopped, Stopping, Terminated,
};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::{InstanceFilter, Page, PowerAction, Reply};

use crate::account::FIRST_PAGE;
use crate::faults::{denied, refusal, unknown_id};
use crate::{Account, Event, Guest};

pub(crate) const NOT_FOUND: &str = "InvalidInstanceID.NotFound";
/// How many instances the AWS adapter asks for at once.
const PAGE_SIZE: usize = 700;
/// How long EC2 waits for a shutdown that hangs before it cuts the power.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(240);

/// An instance and what runs on it.
#[derive(Clone)]
pub struct Machine {
    /// What EC2 says of it while it exists. Its `state` is not kept here: see [`Account::instance`].
    pub description: Instance,
    pub user_data: String,
    pub guest: Guest,
    /// Whether it has termination protection.
    pub protected: bool,
    /// Each state and when it began or will begin, in order.
    pub(crate) timeline: Vec<(Duration, InstanceState)>,
    /// When each tag that came after the launch was set, for listings that lag.
    pub(crate) tagged_at: BTreeMap<String, Duration>,
}

impl Machine {
    /// The state at `time`, and when it began. `None` before its launch.
    pub(crate) fn at(&self, time: Duration) -> Option<(Duration, InstanceState)> {
        let mut newest_first = self.timeline.iter().rev();
        newest_first.find(|(from, _)| *from <= time).copied()
    }

    /// How long it has been starting or running by `now`, and how long it has existed.
    pub fn time_used(&self, now: Duration) -> [Duration; 2] {
        let ends = self
            .timeline
            .iter()
            .skip(1)
            .map(|(from, _)| *from)
            .chain([now]);
        let periods = Vec::from_iter(
            self.timeline
                .iter()
                .zip(ends)
                .map(|((from, state), to)| (*state, to.min(now).saturating_sub(*from))),
        );
        let total = |states: &[InstanceState]| {
            periods
                .iter()
                .filter(|it| states.contains(&it.0))
                .map(|it| it.1)
                .sum()
        };
        [
            total(&[Pending, Running]),
            total(&[Pending, Running, Stopping, Stopped]),
        ]
    }

    /// Replaces whatever was to come: it is `first` from now on, and `last` after `length`.
    pub(crate) fn change(
        &mut self,
        now: Duration,
        [first, last]: [InstanceState; 2],
        length: Duration,
    ) {
        self.timeline.retain(|(from, _)| *from <= now);
        self.timeline.extend([(now, first), (now + length, last)]);
    }

    /// What EC2 said of it at `time`.
    fn describe(&self, time: Duration) -> Option<Instance> {
        let mut instance = self.description.clone();
        instance.state = self.at(time)?.1;
        for (key, _) in self.tagged_at.iter().filter(|(_, at)| **at > time) {
            instance.tags.remove(key);
        }
        if instance.state == Terminated {
            (instance.vpc, instance.subnet, instance.address) = (None, None, None);
            instance.security_groups.clear();
            instance.interfaces.clear();
            instance.volumes.clear();
            instance.kept_devices.clear();
        }
        Some(instance)
    }
}

pub(crate) fn action_of(power: PowerAction) -> &'static str {
    match power {
        PowerAction::Start => "ec2:StartInstances",
        PowerAction::Stop => "ec2:StopInstances",
        PowerAction::Terminate => "ec2:TerminateInstances",
    }
}

pub(crate) fn selects(filter: &InstanceFilter, it: &Instance) -> bool {
    match filter {
        InstanceFilter::Fleet(name) => has_fleet_tag(&it.tags, name),
        InstanceFilter::Vpcs(vpcs) => it.vpc.as_ref().is_some_and(|vpc| vpcs.contains(vpc)),
        InstanceFilter::Tagged(selectors) => selectors.iter().all(|tag| tag.matches(it)),
        InstanceFilter::Ids(ids) => ids.contains(&it.id),
        InstanceFilter::Profile(arn) => it.profile.as_ref() == Some(arn),
        InstanceFilter::Token(token) => it.client_token.as_ref() == Some(token),
    }
}

pub(crate) fn has_fleet_tag(tags: &Tags, fleet: &FleetName) -> bool {
    tags.get(tags::FLEET).map(String::as_str) == Some(fleet.as_str())
}

/// What a test sees of instances, and does to them behind onehost's back.
impl Account {
    /// Panics if there never was such an instance.
    #[track_caller]
    pub fn machine(&mut self, id: &InstanceId) -> &mut Machine {
        self.machines.get_mut(id).expect("the instance exists")
    }

    /// What an up-to-date listing says of an instance.
    pub fn instance(&self, id: &InstanceId) -> Option<Instance> {
        self.machines.get(id)?.describe(self.elapsed)
    }

    /// `None` if there never was such an instance.
    pub fn state(&self, id: &InstanceId) -> Option<InstanceState> {
        Some(self.machines.get(id)?.at(self.elapsed)?.1)
    }

    /// Whether it is neither terminated nor on its way there.
    pub fn is_alive(&self, id: &InstanceId) -> bool {
        !matches!(self.state(id), None | Some(ShuttingDown | Terminated))
    }

    /// The instances that [are alive](Self::is_alive), oldest first.
    pub fn alive(&self) -> Vec<InstanceId> {
        let alive = self.machines.keys().filter(|id| self.is_alive(id));
        alive.cloned().collect()
    }

    /// The instances that are running or about to, oldest first.
    pub fn running(&self) -> Vec<InstanceId> {
        let is_up = |id: &&InstanceId| matches!(self.state(id), Some(Pending | Running));
        self.machines.keys().filter(is_up).cloned().collect()
    }

    /// The instances that a client token launched in a subnet, by launch index.
    pub fn launched_by(&self, launch: &Launch) -> &[InstanceId] {
        let key = (launch.token.clone(), launch.subnet.clone());
        self.launches.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Sets or overwrites a tag.
    pub fn set_tag(&mut self, id: &InstanceId, key: &str, value: &str) {
        self.record_tag(id, key, value);
        let now = self.elapsed;
        let machine = self.machine(id);
        let before = machine.description.tags.insert(key.into(), value.into());
        if before.as_deref() != Some(value) {
            machine.tagged_at.insert(key.into(), now);
        }
    }

    /// Detaches a volume from whatever has it, and attaches it to `to`. Like any that is attached after a launch, it
    /// will outlive that instance.
    pub fn move_volume(&mut self, id: &str, to: Option<&InstanceId>) {
        for machine in self.machines.values_mut() {
            machine.description.volumes.retain(|it| it != id);
        }
        let volume = self.volumes.get_mut(id).expect("the volume exists");
        volume.instances = Vec::from_iter(to.cloned());
        if let Some(instance) = to {
            let description = &mut self.machine(instance).description;
            description.volumes.push(id.into());
            description.kept_devices.push(id.into());
        }
    }

    /// Starts, stops or terminates an instance, if its state allows that.
    pub fn force(&mut self, power: PowerAction, id: &InstanceId) {
        if power == PowerAction::Terminate {
            self.record_termination(id);
        }
        let (now, date, state, timing) = (self.elapsed, self.now(), self.state(id), self.timing);
        let machine = self.machine(id);
        match (power, state) {
            (PowerAction::Start, Some(Stopped)) => {
                machine.description.launched_at = Some(date);
                machine.description.state_reason = None;
                machine.change(now, [Pending, Running], timing.pending);
            }
            (PowerAction::Stop, Some(Running)) => {
                machine.guest.shut_down(now);
                let length = match machine.guest.hangs_at_shutdown {
                    true => SHUTDOWN_LIMIT,
                    false => timing.stopping,
                };
                machine.change(now, [Stopping, Stopped], length);
            }
            (PowerAction::Terminate, Some(Pending | Running | Stopping | Stopped)) => {
                machine.guest.shut_down(now);
                machine.change(now, [ShuttingDown, Terminated], timing.shutting_down);
                let Instance {
                    volumes,
                    kept_devices,
                    ..
                } = machine.description.clone();
                if let Some(bin) = &mut self.recycle_bin {
                    bin.extend(
                        volumes
                            .iter()
                            .filter(|id| !kept_devices.contains(id))
                            .cloned(),
                    );
                }
                self.volumes.retain(|id, volume| {
                    volume.instances.retain(|_| !volumes.contains(id));
                    !volumes.contains(id) || kept_devices.contains(id)
                });
            }
            _ => {}
        }
    }
}

impl Account {
    /// Stops the hosts whose deadline has come.
    pub(crate) fn power_off_expired(&mut self) {
        while self
            .power_offs
            .first()
            .is_some_and(|(at, _)| *at <= self.elapsed)
        {
            let (at, id) = self.power_offs.pop_first().expect("there is a first");
            let stopping = self.timing.stopping;
            let machine = self.machine(&id);
            if machine.guest.powers_off_at() == Some(at) {
                // Nothing cuts the power of a host that shuts itself down.
                machine.guest.sync();
                machine.guest.shut_down(at);
                machine.change(at, [Stopping, Stopped], stopping);
                machine.description.state_reason =
                    Some("Client.InstanceInitiatedShutdown: Instance initiated shutdown".into());
            }
        }
    }

    /// The time as of which a request is answered.
    fn as_of(&mut self) -> Duration {
        let lag = match self.chance(self.fault_rates.stale) {
            true => self.fault_rates.lag.mul_f64(self.rng.f64()),
            false => Duration::ZERO,
        };
        self.elapsed.saturating_sub(lag)
    }

    /// Whether EC2 knew of the machine at `time`, and had not forgotten it yet.
    fn remembers(&self, machine: &Machine, time: Duration) -> bool {
        machine.at(time).is_some_and(|(from, state)| {
            state != Terminated || time - from < self.timing.listed_after_termination
        })
    }

    pub(crate) fn require_instance(&mut self, action: &str, id: &InstanceId) -> Reply<()> {
        self.require_known(action, id.as_str())?;
        match self.machines.get(id) {
            Some(machine) if self.remembers(machine, self.elapsed) => Ok(()),
            _ => Err(unknown_id(action, NOT_FOUND, id.as_str())),
        }
    }

    pub(crate) fn list_instances(
        &mut self,
        wanted: impl Fn(&Instance) -> bool,
        token: Option<String>,
    ) -> Page<Instance> {
        let (time, most) = (self.as_of(), self.page_size().unwrap_or(PAGE_SIZE));
        let after = token.unwrap_or(FIRST_PAGE.into());
        let mut items: Vec<Instance> = (self.machines.iter())
            .filter(|(id, _)| !self.fault_rates.blank_listings && id.as_str() > after.as_str())
            .filter(|(_, it)| wanted(&it.description) && self.remembers(it, time))
            // A terminated instance has left its VPC, so it may no longer be wanted.
            .filter_map(|(_, it)| it.describe(time).filter(&wanted))
            .take(most + 1)
            .collect();
        let next = (items.len() > most).then(|| {
            items.pop();
            items.last().map_or(after, |it| it.id.to_string())
        });
        items.retain(|it| self.is_listed(it.id.as_str()) && !self.chance(self.fault_rates.partial));
        Page { items, next }
    }

    pub(crate) fn switch_power(&mut self, power: PowerAction, ids: &[InstanceId]) -> Reply<()> {
        let (action, time) = (action_of(power), self.as_of());
        for id in ids {
            self.require_known(action, id.as_str())?;
            let is_known =
                |it: &&Machine| it.at(time).is_some() && self.remembers(it, self.elapsed);
            let Some(machine) = self.machines.get(id).filter(is_known) else {
                return Err(match self.chance(self.denies_unknown_instances) {
                    true => denied(action),
                    false => unknown_id(action, NOT_FOUND, id.as_str()),
                });
            };
            match (power, self.state(id)) {
                (PowerAction::Terminate, _) if machine.protected => {
                    let message = format!("The instance '{id}' may not be terminated");
                    return Err(refusal(action, 400, "OperationNotPermitted", &message));
                }
                (PowerAction::Start, Some(Stopped)) => {
                    let subnet = machine.description.subnet.clone().unwrap_or_default();
                    self.take_capacity(action, &subnet, 1)?;
                }
                (PowerAction::Start, Some(state @ (Stopping | ShuttingDown | Terminated)))
                | (PowerAction::Stop, Some(state @ (Pending | ShuttingDown | Terminated))) => {
                    let message = format!("The instance '{id}' is {state}");
                    return Err(refusal(action, 400, "IncorrectInstanceState", &message));
                }
                _ => {}
            }
        }
        for id in ids {
            self.announce(Event::Power(power, id));
            self.force(power, id);
        }
        Ok(())
    }
}
