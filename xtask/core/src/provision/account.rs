//! What was seen in an account, together with what could not be seen.

#![warn(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeSet;

use serde::Serialize;

use crate::model::config::Config;
use crate::model::fault::Fault;
use crate::model::tags::{self, Tags};
use crate::provision::blueprint::{PublishedConfig, PublishedConfigError, config_address};
use crate::provision::resource::{Address, Handles, Kind, Lookup, Spec};
use crate::provision::service::StandingService;

/// The caller's account and ARN, from STS.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Identity {
    pub account: String,
    pub arn: String,
}

impl Identity {
    /// The partition of the caller's ARN, such as `aws`.
    pub fn partition(&self) -> &str {
        self.arn.split(':').nth(1).unwrap_or("aws")
    }
}

/// A resource as AWS describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// Its id or, for kinds that AWS knows by name, its name.
    pub id: String,
    pub spec: Spec,
    pub tags: Tags,
    pub phase: Phase,
    pub handles: Handles,
}

impl Found {
    /// One that is ready, with no handles.
    pub fn new(id: impl Into<String>, spec: Spec, tags: Tags) -> Self {
        Self {
            id: id.into(),
            spec,
            tags,
            phase: Phase::Ready,
            handles: Handles::default(),
        }
    }

    /// The same, in this phase.
    pub fn in_phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    /// The same, with its ARN.
    pub fn with_arn(mut self, arn: Option<String>) -> Self {
        self.handles.arn = arn;
        self
    }

    /// The kind of its spec.
    pub fn kind(&self) -> Kind {
        self.spec.kind()
    }
}

/// Where a resource is in its life, whatever its service calls that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Ready,
    Deleting,
    Failed(String),
}

/// A resource of the fleet.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned {
    pub address: Address,
    pub found: Found,
}

/// Anything that is in one of the fleet's VPCs or uses one of its resources, whoever made it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Occupant {
    pub kind: &'static str,
    pub id: String,
    pub vpc: Option<String>,
    pub about: String,
    /// The ids of what it uses, which cannot be deleted without breaking it.
    pub holds: Vec<String>,
    /// A security group's name, an endpoint's service, or the name of an interface's load balancer.
    pub name: String,
    /// Only an endpoint's and a security group's are kept.
    pub tags: Tags,
    /// The service that manages it, where AWS itself says so.
    pub manager: Option<&'static str>,
}

impl Occupant {
    /// Something that keeps `vpc` from being deleted.
    pub fn in_vpc(
        kind: &'static str,
        id: impl Into<String>,
        vpc: impl Into<String>,
        about: String,
    ) -> Self {
        let vpc = vpc.into();
        Self {
            kind,
            id: id.into(),
            vpc: Some(vpc.clone()),
            about,
            holds: vec![vpc],
            ..Self::default()
        }
    }

    /// The same, with its name and its tags.
    pub fn named(self, name: impl Into<String>, tags: Tags) -> Self {
        let name = name.into();
        Self { name, tags, ..self }
    }

    /// The same, as a part of its VPC that is deleted along with it.
    pub fn going_with_vpc(mut self) -> Self {
        self.holds.clear();
        self
    }

    /// What it is and, if it is in a VPC, which.
    pub fn describe(&self) -> String {
        self.vpc.as_ref().map_or_else(
            || self.about.clone(),
            |vpc| format!("{} in {vpc}", self.about),
        )
    }

    /// The same, using these resources too.
    pub fn also_holding(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.holds.extend(ids.into_iter().map(Into::into));
        self
    }
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub what: String,
    pub fault: Fault,
}

/// One observation of an account: the fleet's resources, what else stands among them, and the gaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub identity: Identity,
    pub owned: Vec<Owned>,
    /// Resources that have the name of one of the fleet's but not its tags. They are never touched.
    pub name_conflicts: Vec<Owned>,
    pub occupants: Vec<Occupant>,
    /// Zones for new subnets, best first. Read only when a subnet is missing.
    pub zones: Vec<String>,
    pub gaps: Vec<Gap>,
    /// Kinds of which `owned` may lack some.
    pub unseen: BTreeSet<Kind>,
}

impl Account {
    /// An account in which nothing has been seen.
    pub fn empty(identity: Identity) -> Self {
        Self {
            identity,
            owned: Vec::new(),
            name_conflicts: Vec::new(),
            occupants: Vec::new(),
            zones: Vec::new(),
            gaps: Vec::new(),
            unseen: BTreeSet::new(),
        }
    }

    /// Records a resource that was looked for by `name`, or by the fleet's tag, as the fleet's own or
    /// as a name conflict. This alone decides what counts as the fleet's own.
    pub fn classify(&mut self, config: &Config, name: Option<&str>, mut found: Found) {
        if let (Spec::Role(role), None) = (&mut found.spec, &config.access.permissions_boundary) {
            found.handles.boundary = role.boundary.take();
        }
        let kind = found.kind();
        let tagged = tags::name_in(&found.tags, &config.name);
        let Some(address) = name.or(tagged).map(|name| kind.named(name)) else {
            return;
        };
        // AWS makes the default group itself.
        let untaggable =
            kind.lookup() == Lookup::VpcDefault || is_a_stacks_profile(config, &address, &found);
        if untaggable || tagged == Some(&address.name) {
            self.owned.push(Owned { address, found });
        } else {
            self.name_conflicts.push(Owned { address, found });
        }
        if matches!(kind, Kind::Role | Kind::InstanceProfile) {
            self.disown_profiles_of_foreign_roles(config);
        }
    }

    /// IAM's console also makes an untagged profile around a role, and gives it the role's name.
    fn disown_profiles_of_foreign_roles(&mut self, config: &Config) {
        let theirs = self.owned.extract_if(.., |Owned { address, found }| {
            let role = Kind::Role.named(&address.name);
            address.kind == Kind::InstanceProfile
                && tags::name_in(&found.tags, &config.name) != Some(&address.name)
                && self.name_conflicts.iter().any(|it| it.address == role)
        });
        let theirs: Vec<Owned> = theirs.collect();
        self.name_conflicts.extend(theirs);
    }

    /// The fleet's resources that have not failed and are not being deleted.
    pub fn live(&self) -> impl Iterator<Item = &Owned> {
        self.owned
            .iter()
            .filter(|owned| matches!(owned.found.phase, Phase::Pending | Phase::Ready))
    }

    /// The fleet's resources that failed, and stay in the way until they are deleted.
    pub fn failed(&self) -> impl Iterator<Item = &Owned> {
        self.owned.iter().filter(|owned| {
            matches!(owned.found.phase, Phase::Failed(_)) && owned.address.kind.failure_lingers()
        })
    }

    /// The resource at an address. Several kinds have no idempotency token, so there can be more
    /// than one: then it is the one that most others refer to.
    pub fn get(&self, address: &Address) -> Option<&Found> {
        let candidates: Vec<&Found> = self
            .live()
            .filter(|owned| owned.address == *address)
            .map(|owned| &owned.found)
            .collect();
        if candidates.len() < 2 {
            return candidates.first().copied();
        }
        // Every VPC has a default group, so that says nothing about which VPC is in use.
        let referrers = self
            .live()
            .filter(|owned| owned.address.kind != Kind::DefaultSecurityGroup);
        let references = Vec::from_iter(referrers.map(|owned| owned.found.spec.references()));
        let rank = |found: &Found| {
            let in_chosen_vpc = address.kind == Kind::Vpc
                || found.spec.vpc().is_some_and(|vpc| self.is_chosen_vpc(vpc));
            // Two VPCs take only one peering, so a second could never be accepted.
            let in_force = matches!(&found.spec, Spec::Peering(it) if it.accepted);
            (
                in_chosen_vpc,
                in_force,
                references
                    .iter()
                    .filter(|ids| ids.contains(&&found.id))
                    .count(),
            )
        };
        candidates
            .into_iter()
            .max_by_key(|found| (rank(found), std::cmp::Reverse(&found.id)))
    }

    fn is_chosen_vpc(&self, id: &str) -> bool {
        self.of_kind(Kind::Vpc)
            .any(|vpc| self.get(&vpc.address).is_some_and(|chosen| chosen.id == id))
    }

    /// The live resources of one kind.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Owned> {
        self.live().filter(move |owned| owned.address.kind == kind)
    }

    /// The ids of the fleet's live VPCs.
    pub fn vpc_ids(&self) -> Vec<String> {
        self.of_kind(Kind::Vpc)
            .map(|owned| owned.found.id.clone())
            .collect()
    }

    /// What `apply` last published, if anything.
    pub fn published(&self) -> Option<Result<PublishedConfig, PublishedConfigError>> {
        let found = self.get(&config_address())?;
        Some(PublishedConfig::parse(
            found.spec.try_as_parameter_ref()?.value.value(),
        ))
    }

    /// The zone of the fleet's n-th subnet, if it exists.
    pub fn zone_in_use(&self, index: usize) -> Option<&str> {
        let found = self.get(&Kind::Subnet.named(format!("{}-{}", tags::HOSTS, index + 1)))?;
        Some(&found.spec.try_as_subnet_ref()?.zone)
    }

    /// A zone for each of `count` subnets, as far as the region has them. Existing subnets stay where they are.
    pub fn choose_zones(&self, count: usize) -> Vec<String> {
        let kept: Vec<Option<&str>> = (0..count).map(|index| self.zone_in_use(index)).collect();
        let mut free = self
            .zones
            .iter()
            .map(String::as_str)
            .filter(|zone| !kept.contains(&Some(zone)));
        kept.iter()
            .map_while(|zone| zone.or_else(|| free.next()))
            .map(str::to_owned)
            .collect()
    }
}

/// CloudFormation cannot tag an instance profile, so one that is just what the fleet's stack makes is taken for that.
fn is_a_stacks_profile(config: &Config, address: &Address, found: &Found) -> bool {
    let role = Kind::Role.named(&address.name).aws_name(config);
    matches!(&found.spec, Spec::InstanceProfile(it) if it.role == Some(role))
        && (!StandingService::NAMES.contains(&address.name.as_str())
            || StandingService::named(config, &address.name).is_some())
}
