//! EC2's instances. Their images are in [`crate::images`].

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use async_trait::async_trait;
use onehost_core::audit::survey::Volume;
use onehost_core::model::ids::{FleetName, ImageId, InstanceId};
use onehost_core::model::instance::InstanceState::{
    self, Pending, Running, ShuttingDown, Stopped, Stopping, Terminated,
};
use onehost_core::model::instance::{Image, Instance, Metadata};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::resource::{Kind, LaunchTemplate};
use onehost_engine::cloud::{Compute, ImageFilter, InstanceFilter, Page, PowerAction, Reply};

use crate::Request;
use crate::account::FIRST_PAGE;
use crate::faults::{denied, refusal, unknown_id};
use crate::{ACCOUNT_ID, Account, Connection, Event, Guest, images};

const RUN: &str = "ec2:RunInstances";
const NOT_FOUND: &str = "InvalidInstanceID.NotFound";
/// The most that DescribeInstances returns at once.
const PAGE_SIZE: usize = 1000;
/// How long EC2 waits for a shutdown that hangs before it cuts the power.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(240);
/// Addresses count up from here. The preview proxy really connects to them, so they are on loopback.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 80, 0, 10);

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
    timeline: Vec<(Duration, InstanceState)>,
    /// When each tag that came after the launch was set, for listings that lag.
    tagged_at: BTreeMap<String, Duration>,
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
    fn change(&mut self, now: Duration, [first, last]: [InstanceState; 2], length: Duration) {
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

fn action_of(power: PowerAction) -> &'static str {
    match power {
        PowerAction::Start => "ec2:StartInstances",
        PowerAction::Stop => "ec2:StopInstances",
        PowerAction::Terminate => "ec2:TerminateInstances",
    }
}

fn selects(filter: &InstanceFilter, it: &Instance) -> bool {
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

#[async_trait]
impl Compute for Connection {
    async fn instances(
        &self,
        filter: &InstanceFilter,
        page: Option<String>,
    ) -> Reply<Page<Instance>> {
        let filter = filter.clone();
        self.call("ec2:DescribeInstances", move |account| {
            Ok(account.list_instances(|it| selects(&filter, it), page))
        })
        .await
    }

    async fn launch(&self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>> {
        let request = (Request::new(RUN).about(&launch.instance_type)).for_instances(launch.size());
        let (launch, tags) = (launch.clone(), tags.clone());
        self.call(request, move |account| {
            account.run_instances(&launch, &tags)
        })
        .await
    }

    /// It overwrites, as EC2 does. IAM would refuse that, but the pool must not need it to.
    async fn tag_instance(&self, instance: &InstanceId, tags: &Tags) -> Reply<()> {
        const ACTION: &str = "ec2:CreateTags";
        let (id, tags) = (instance.clone(), tags.clone());
        self.call(Request::new(ACTION).about(instance), move |account| {
            account.require_instance(ACTION, &id)?;
            if let Some(owner) = tags.get(tags::SANDBOX) {
                account.announce(Event::Tag(&id, owner));
            }
            tags.iter()
                .for_each(|(key, value)| account.set_tag(&id, key, value));
            Ok(())
        })
        .await
    }

    async fn console(&self, instance: &InstanceId) -> Reply<String> {
        const ACTION: &str = "ec2:GetConsoleOutput";
        let id = instance.clone();
        self.call(Request::new(ACTION).about(instance), move |account| {
            account.require_instance(ACTION, &id)?;
            Ok(account.machine(&id).guest.console().into())
        })
        .await
    }

    async fn switch(&self, power: PowerAction, instances: &[InstanceId]) -> Reply<()> {
        let names: Vec<&str> = instances.iter().map(InstanceId::as_str).collect();
        let request = Request::new(action_of(power)).about(names.join(" "));
        let ids = instances.to_vec();
        self.call(request.for_instances(ids.len() as u32), move |account| {
            account.switch_power(power, &ids)
        })
        .await
    }

    async fn images(&self, filter: &ImageFilter, page: Option<String>) -> Reply<Page<Image>> {
        let filter = filter.clone();
        self.call(images::DESCRIBE, move |account| {
            account.list_images(&filter, page)
        })
        .await
    }

    async fn create_image(&self, instance: &InstanceId, name: &str, tags: &Tags) -> Reply<ImageId> {
        let (id, name, tags) = (instance.clone(), name.to_owned(), tags.clone());
        self.call(
            Request::new(images::CREATE).about(instance),
            move |account| account.create_image(&id, name, tags),
        )
        .await
    }

    async fn require_imdsv2(&self, image: &ImageId) -> Reply<()> {
        let id = image.clone();
        self.call(Request::new(images::MODIFY).about(image), move |account| {
            account.require_imdsv2(&id)
        })
        .await
    }

    async fn deregister(&self, image: &ImageId) -> Reply<()> {
        const ACTION: &str = "ec2:DeregisterImage";
        let id = image.clone();
        self.call(Request::new(ACTION).about(image), move |account| {
            account.own_image(ACTION, &id)?;
            account.images.remove(&id);
            Ok(())
        })
        .await
    }

    async fn snapshots(
        &self,
        fleet: &FleetName,
        page: Option<String>,
    ) -> Reply<Page<(String, Tags)>> {
        let fleet = fleet.clone();
        self.call("ec2:DescribeSnapshots", move |account| {
            let tagged = (account.snapshots.iter())
                .filter(|(_, snapshot)| has_fleet_tag(&snapshot.tags, &fleet))
                .map(|(id, snapshot)| (id.clone(), snapshot.tags.clone()))
                .collect();
            Ok(account.page(tagged, |it: &(String, Tags)| it.0.clone(), page))
        })
        .await
    }

    async fn delete_snapshot(&self, snapshot: &str) -> Reply<()> {
        let id = snapshot.to_owned();
        let request = Request::new(images::DELETE_SNAPSHOT).about(snapshot);
        self.call(request, move |account| account.delete_snapshot(&id))
            .await
    }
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

    /// Somebody else launches an instance with EC2's defaults: a vendor's image, no profile and an
    /// unencrypted disk. It is running at once.
    pub fn launch_stranger(&mut self, subnet: &str, tags: Tags) -> InstanceId {
        let id = self.add_machine(subnet, tags);
        self.attach_volume(&id, false, None);
        self.record_launch("", subnet, std::slice::from_ref(&id));
        let now = self.elapsed;
        self.machine(&id).timeline = vec![(now, Running)];
        id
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

    fn take_capacity(&mut self, action: &str, subnet: &str, wanted: u32) -> Reply<u32> {
        let Some(left) = self.capacity.get_mut(subnet) else {
            return Ok(wanted);
        };
        let taken = wanted.min(*left);
        *left -= taken;
        let none = || refusal(action, 500, "InsufficientInstanceCapacity", "None is left");
        Some(taken).filter(|taken| *taken > 0).ok_or_else(none)
    }

    pub(crate) fn run_instances(
        &mut self,
        launch: &Launch,
        tags: &Tags,
    ) -> Reply<Vec<(u32, InstanceId)>> {
        if let Some(first) = self.launched_by(launch).first() {
            let first = &self.machines[first].description;
            if first.image.as_ref() != Some(&launch.image)
                || first.instance_type.as_ref() != Some(&launch.instance_type)
            {
                let message = "The client token was used with other parameters";
                return Err(refusal(RUN, 400, "IdempotentParameterMismatch", message));
            }
        } else {
            let template = self.check_launch(launch)?;
            self.check_plan(&launch.instance_type)?;
            self.check_vcpus(&launch.instance_type, launch.size())?;
            let count = self.take_capacity(RUN, &launch.subnet, launch.size())?;
            let ids: Vec<_> = (0..count)
                .map(|index| self.launch_one(launch, index, &template, tags))
                .collect();
            self.announce(Event::Launched(launch, &ids));
            let key = (launch.token.clone(), launch.subnet.clone());
            self.launches.insert(key, ids);
        }
        let ids = self.launched_by(launch).to_vec();
        self.record_launch(&launch.token, &launch.subnet, &ids);
        Ok((0..).zip(ids).collect())
    }

    /// Refuses a launch that names something which is not there, and returns its template.
    fn check_launch(&mut self, launch: &Launch) -> Reply<LaunchTemplate> {
        self.available_image(RUN, &launch.image)?;
        let groups = launch.security_groups.iter();
        let groups = groups.map(|id| (Kind::SecurityGroup, id, "InvalidGroup.NotFound"));
        let subnet = (Kind::Subnet, &launch.subnet, "InvalidSubnetID.NotFound");
        for (kind, id, code) in groups.chain([subnet]) {
            self.require_known(RUN, id)?;
            (self.resources.get(kind, id)).ok_or_else(|| unknown_id(RUN, code, id))?;
        }
        self.require_known(RUN, &launch.template)?;
        let template = (self.resources).template(&launch.template, &launch.template_version);
        let template = template
            .ok_or_else(|| unknown_id(RUN, "InvalidLaunchTemplateId.NotFound", &launch.template))?;
        Ok(template.clone())
    }

    fn launch_one(
        &mut self,
        launch: &Launch,
        index: u32,
        template: &LaunchTemplate,
        tags: &Tags,
    ) -> InstanceId {
        let id = self.add_machine(&launch.subnet, tags.clone());
        self.created(id.as_str(), NOT_FOUND);
        for disk in &template.disks {
            self.attach_volume(&id, disk.encrypted, disk.kms_key.clone());
        }
        let guest = Guest::booted_from(&self.images[&launch.image]);
        let machine = self.machine(&id);
        (machine.guest, machine.user_data) = (guest, template.user_data.clone());
        let it = &mut machine.description;
        (it.client_token, it.launch_index) = (Some(launch.token.clone()), index);
        it.image = Some(launch.image.clone());
        for (name, value) in [
            ("id", &launch.template),
            ("version", &launch.template_version),
        ] {
            (it.tags).insert(format!("aws:ec2launchtemplate:{name}"), value.clone());
        }
        it.instance_type = Some(launch.instance_type.clone());
        it.security_groups = launch.security_groups.clone();
        it.profile = (template.instance_profile.as_ref())
            .map(|name| format!("arn:aws:iam::{ACCOUNT_ID}:instance-profile/{name}"));
        let (asked, default) = (template.metadata.clone(), it.metadata.clone());
        it.metadata = Metadata {
            endpoint: asked.endpoint.or(default.endpoint),
            tokens: asked.tokens.or(default.tokens),
            hop_limit: asked.hop_limit.or(default.hop_limit),
            ipv6: asked.ipv6.or(default.ipv6),
            tags: asked.tags.or(default.tags),
        };
        id
    }

    /// An instance with EC2's defaults and no disk.
    fn add_machine(&mut self, subnet: &str, tags: Tags) -> InstanceId {
        let id: InstanceId = self.new_id("i").parse().expect("that is an instance id");
        let settings = self.resources.subnet(subnet).expect("the subnet exists");
        let (vpc, zone) = (settings.vpc.clone(), settings.zone.clone());
        let security_groups = Vec::from_iter(self.resources.default_group(&vpc).map(String::from));
        let description = Instance {
            id: id.clone(),
            state: Pending,
            state_reason: None,
            client_token: None,
            launch_index: 0,
            launched_at: Some(self.now()),
            image: images::DEBIAN.parse().ok(),
            instance_type: "t3.micro".parse().ok(),
            zone: Some(zone),
            vpc: Some(vpc),
            subnet: Some(subnet.into()),
            security_groups,
            address: Some((FIRST_ADDRESS.to_bits() + self.machines.len() as u32).into()),
            metadata: Metadata {
                endpoint: Some("enabled".into()),
                tokens: Some("optional".into()),
                hop_limit: Some(1),
                ipv6: Some("disabled".into()),
                tags: Some("disabled".into()),
            },
            metadata_pending: false,
            profile: None,
            volumes: Vec::new(),
            kept_devices: Vec::new(),
            interfaces: vec![self.new_id("eni")],
            tags,
        };
        let mut machine = Machine {
            description,
            user_data: String::new(),
            guest: Guest::default(),
            protected: false,
            timeline: Vec::new(),
            tagged_at: BTreeMap::new(),
        };
        machine.change(self.elapsed, [Pending, Running], self.timing.pending);
        self.machines.insert(id.clone(), machine);
        id
    }

    fn attach_volume(&mut self, instance: &InstanceId, encrypted: bool, kms_key: Option<String>) {
        let id = self.new_id("vol");
        let description = &mut self.machine(instance).description;
        description.volumes.push(id.clone());
        let volume = Volume {
            id: id.clone(),
            encrypted,
            kms_key,
            multi_attach: false,
            instances: vec![instance.clone()],
            source: None,
            fleet: description.tags.get(tags::FLEET).cloned(),
        };
        self.volumes.insert(id, volume);
    }

    fn switch_power(&mut self, power: PowerAction, ids: &[InstanceId]) -> Reply<()> {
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
