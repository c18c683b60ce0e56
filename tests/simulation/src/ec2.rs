//! EC2's instances.

use std::time::Duration;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::InstanceState::{
    Pending, Running, ShuttingDown, Stopped, Stopping, Terminated,
};
use onehost_core::model::instance::{Image, Instance};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::Metadata;
use onehost_engine::cloud::{InstanceFilter, Page, PowerAction, Reply};

use crate::account::{Account, Ailment, Machine};
use crate::guests;
use crate::resources::id_of;
use crate::weather::fault;

pub(crate) const PENDING: u64 = 10;
const STOPPING: u64 = 15;
/// After this long EC2 cuts the power.
const HANGING: u64 = 240;
const SHUTTING_DOWN: u64 = 20;
/// AWS says about an hour. A shorter time brings what happens after it within a run.
const LISTED_AFTER_TERMINATION: Duration = Duration::from_secs(240);

pub(crate) fn action(switch: PowerAction) -> &'static str {
    match switch {
        PowerAction::Start => "ec2:StartInstances",
        PowerAction::Stop => "ec2:StopInstances",
        PowerAction::Terminate => "ec2:TerminateInstances",
    }
}

impl Account {
    /// The time as of which a request is answered.
    fn as_of(&mut self) -> Duration {
        let lag = if self.chance(self.weather.stale) {
            self.weather.lag.mul_f64(self.rng.f64())
        } else {
            Duration::ZERO
        };
        self.elapsed().saturating_sub(lag)
    }

    pub(crate) fn describe(
        &mut self,
        filter: &InstanceFilter,
        after: Option<String>,
    ) -> Page<Instance> {
        let time = self.as_of();
        let most = match self.weather.page_size {
            0 => 1000,
            size => self.rng.usize(0..=size),
        };
        let (mut items, mut last) = (Vec::new(), after.unwrap_or_else(|| "i-".into()));
        for machine in self.machines.values() {
            let it = &machine.description;
            let wanted = !self.weather.blank_listings
                && it.id.as_str() > last.as_str()
                && match filter {
                    InstanceFilter::Fleet(name) => it
                        .tags
                        .get(tags::FLEET)
                        .is_some_and(|tag| tag == name.as_str()),
                    InstanceFilter::Vpcs(vpcs) => {
                        it.vpc.as_ref().is_some_and(|vpc| vpcs.contains(vpc))
                    }
                    InstanceFilter::Tagged(_) => crate::absent::absent(),
                    InstanceFilter::Ids(ids) => ids.contains(&it.id),
                    InstanceFilter::Profile(arn) => it.profile.as_ref() == Some(arn),
                    InstanceFilter::Token(token) => it.client_token.as_ref() == Some(token),
                };
            let listed = machine.at(time).filter(|&(from, state)| {
                wanted && (state != Terminated || time - from < LISTED_AFTER_TERMINATION)
            });
            let Some((_, state)) = listed else { continue };
            if items.len() == most {
                return Page {
                    items,
                    next: Some(last),
                };
            }
            last = it.id.to_string();
            if self.weather.partial == 0.0 || self.rng.f64() >= self.weather.partial {
                let mut instance = Instance {
                    state,
                    ..it.clone()
                };
                let tag = machine.tagged.as_ref().filter(|(at, _)| *at <= time);
                instance
                    .tags
                    .extend(tag.map(|(_, owner)| (tags::SANDBOX.to_owned(), owner.clone())));
                items.push(instance);
            }
        }
        Page { items, next: None }
    }

    fn take_capacity(&mut self, subnet: &str, wanted: u32) -> u32 {
        self.capacity.get_mut(subnet).map_or(wanted, |left| {
            let taken = wanted.min(*left);
            *left -= taken;
            taken
        })
    }

    pub(crate) fn launch(&mut self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>> {
        let key = (launch.token.clone(), launch.subnet.clone());
        if !self.launches.contains_key(&key) {
            let count = self.take_capacity(&launch.subnet, launch.size());
            if count == 0 {
                return Err(fault(
                    "ec2:RunInstances",
                    500,
                    "InsufficientInstanceCapacity",
                ));
            }
            let ids = (0..count).map(|position| {
                let id = self.add_machine(&launch.subnet, tags.clone());
                let broken = self.images.get(&launch.image) == Some(&true);
                let machine = self.machine(&id);
                machine.ailment = broken.then_some(Ailment::BrokenImage);
                let it = &mut machine.description;
                (it.client_token, it.launch_index) = (Some(launch.token.clone()), position);
                (it.image, it.instance_type) = (
                    Some(launch.image.clone()),
                    Some(launch.instance_type.clone()),
                );
                id
            });
            let ids: Vec<_> = ids.collect();
            self.check_launch(launch, &ids);
            self.launches.insert(key.clone(), ids);
        }
        Ok((0..).zip(self.launches[&key].iter().cloned()).collect())
    }

    fn add_machine(&mut self, subnet: &str, tags: Tags) -> InstanceId {
        let id: InstanceId = format!("i-{:08x}", self.machines.len() + 1)
            .parse()
            .expect("that is an instance id");
        let description = Instance {
            id: id.clone(),
            state: Pending,
            state_reason: None,
            client_token: None,
            launch_index: 0,
            launched_at: Some(self.now()),
            image: None,
            instance_type: None,
            zone: None,
            vpc: None,
            subnet: Some(subnet.into()),
            security_groups: Vec::new(),
            address: None,
            metadata: Metadata {
                tokens: Some("required".into()),
                hop_limit: Some(1),
                ..Metadata::default()
            },
            metadata_pending: false,
            profile: None,
            volumes: Vec::new(),
            interfaces: Vec::new(),
            tags,
        };
        let mut machine = Machine {
            description,
            timeline: Vec::new(),
            tagged: None,
            ailment: None,
            vouched: None,
            user: None,
            on_disk: Default::default(),
            in_cache: Default::default(),
            hangs: false,
        };
        machine.go(self.elapsed(), &[(0, Pending), (PENDING, Running)]);
        self.machines.insert(id.clone(), machine);
        id
    }

    /// Somebody else launches an instance with the fleet's tags, as `name`, into the fleet's subnet `subnet`.
    pub fn plant(&mut self, name: &str, subnet: &str) -> InstanceId {
        let tags = tags::for_resource(self.config(), name);
        let id = self.add_machine(&id_of(&Kind::Subnet.named(subnet)), tags);
        self.book.beyond_the_cap.insert(id.clone());
        if !subnet.starts_with(tags::HOST) {
            self.book.not_ours.insert(id.clone());
        }
        id
    }

    /// Each of the hosts' subnets has room for `count` more, or for any number.
    pub fn limit_capacity(&mut self, count: Option<u32>) {
        let subnets = ["hosts-1", "hosts-2"].map(|name| id_of(&Kind::Subnet.named(name)));
        self.capacity = subnets
            .into_iter()
            .filter_map(|subnet| Some((subnet, count?)))
            .collect();
    }

    pub(crate) fn switch(&mut self, switch: PowerAction, ids: &[InstanceId]) -> Reply<()> {
        let (time, refuse) = (self.as_of(), |status, code| {
            Err(fault(action(switch), status, code))
        });
        // The second is what a caller gets whose policy goes by tags.
        let unknown =
            ["InvalidInstanceID.NotFound", "UnauthorizedOperation"][usize::from(self.chance(0.7))];
        for id in ids {
            let Some(machine) = self
                .machines
                .get(id)
                .filter(|machine| machine.at(time).is_some())
            else {
                return refuse(400, unknown);
            };
            let subnet = machine.description.subnet.clone().unwrap_or_default();
            match (switch, machine.at(self.elapsed())) {
                (_, Some((from, Terminated)))
                    if self.elapsed() - from >= LISTED_AFTER_TERMINATION =>
                {
                    return refuse(400, unknown);
                }
                (PowerAction::Start, Some((_, Stopped))) if self.take_capacity(&subnet, 1) == 0 => {
                    return refuse(500, "InsufficientInstanceCapacity");
                }
                (PowerAction::Start, Some((_, Stopping | ShuttingDown | Terminated)))
                | (PowerAction::Stop, Some((_, Pending | ShuttingDown | Terminated))) => {
                    return refuse(400, "IncorrectInstanceState");
                }
                _ => {}
            }
        }
        for id in ids {
            match switch {
                PowerAction::Terminate => self.check_termination(id),
                _ => self.check_switch(switch, id),
            }
            self.force(switch, id);
        }
        Ok(())
    }

    /// Also for what happens to an instance with no request of onehost's.
    pub fn force(&mut self, switch: PowerAction, id: &InstanceId) {
        let (now, state) = (self.elapsed(), self.state(id));
        let machine = self.machine(id);
        match (switch, state) {
            (PowerAction::Start, Some(Stopped)) => {
                machine.go(now, &[(0, Pending), (PENDING, Running)])
            }
            (PowerAction::Stop, Some(Running)) => {
                let cached = std::mem::take(&mut machine.in_cache);
                machine
                    .on_disk
                    .extend(cached.into_iter().filter(|_| !machine.hangs));
                machine.go(
                    now,
                    &[
                        (0, Stopping),
                        (if machine.hangs { HANGING } else { STOPPING }, Stopped),
                    ],
                );
            }
            (PowerAction::Terminate, Some(Pending | Running | Stopping | Stopped)) => {
                machine.go(now, &[(0, ShuttingDown), (SHUTTING_DOWN, Terminated)])
            }
            _ => {}
        }
    }

    /// It overwrites, as EC2 does. IAM would refuse that, but the pool must not need it to.
    pub(crate) fn tag(&mut self, id: &InstanceId, owner: &str) {
        self.check_tag(id, owner);
        let now = self.elapsed();
        let machine = self.machine(id);
        if machine.tagged.as_ref().is_none_or(|(_, tag)| tag != owner) {
            machine.tagged = Some((now, owner.into()));
        }
    }

    pub(crate) fn list_images(&self) -> Vec<Image> {
        let mut tags = tags::for_resource(self.config(), tags::IMAGE);
        tags.insert(tags::SANDBOX_IMAGE.into(), guests::sandbox_image());
        let images = self.images.keys().map(|id| Image {
            id: id.clone(),
            state: "available".into(),
            architecture: "x86_64".into(),
            root_device: None,
            imdsv2_only: true,
            created_at: id.to_string(),
            snapshots: Vec::new(),
            tags: tags.clone(),
        });
        images.collect()
    }
}
