//! What was seen in an account, together with what could not be seen.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::model::config::Config;
use crate::model::fault::Fault;
use crate::model::tags::{self, Tags};
use crate::provision::blueprint::spec::{LaunchTemplate, Spec};
use crate::provision::blueprint::{
    Address, Blueprint, Kind, Lookup, Published, Ref, Resource, TRANSFER_PREFIX, Unreadable,
};

/// Whose credentials are in use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Identity {
    pub account: String,
    pub arn: String,
}

impl Identity {
    pub fn partition(&self) -> &str {
        self.arn.split(':').nth(1).unwrap_or("aws")
    }
}

/// The domain of each partition's endpoints.
fn dns_suffix(partition: &str) -> &'static str {
    match partition {
        "aws-cn" => "amazonaws.com.cn",
        "aws-eusc" => "amazonaws.eu",
        "aws-iso" => "c2s.ic.gov",
        "aws-iso-b" => "sc2s.sgov.gov",
        _ => "amazonaws.com",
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
    pub fn new(id: impl Into<String>, spec: Spec, tags: Tags) -> Self {
        Self {
            id: id.into(),
            spec,
            tags,
            phase: Phase::Ready,
            handles: Handles::default(),
        }
    }

    pub fn kind(&self) -> Kind {
        self.spec.kind()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Ready,
    Deleting,
    Failed(String),
}

/// What is needed to change or use a resource, but is no part of what it should be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Handles {
    pub arn: Option<String>,
    /// A security group's rule ids, by the rule's label.
    pub rule_ids: BTreeMap<String, String>,
    /// A subnet's association with its route table.
    pub association: Option<String>,
    /// The default version of a document or a launch template.
    pub version: Option<String>,
    /// The hash that SSM computed for that version of a document.
    pub hash: Option<String>,
    /// A launch template's newest version, if that is not the default.
    pub newest: Option<(String, LaunchTemplate)>,
    /// A role's permissions boundary, if the configuration names none.
    pub boundary: Option<String>,
    /// The instance profiles that hold a role.
    pub profiles: Vec<String>,
    /// What a bucket holds.
    pub objects: Vec<ObjectVersion>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectVersion {
    pub key: String,
    /// `null` in a bucket that has never kept versions.
    pub version: String,
}

impl ObjectVersion {
    /// Anything else in the fleet's bucket is reported, and never deleted.
    pub fn is_ours(&self) -> bool {
        [crate::provision::manager::KEY_PREFIX, TRANSFER_PREFIX]
            .iter()
            .any(|prefix| self.key.starts_with(prefix))
    }
}

/// A resource of the fleet.
#[derive(Clone, Debug, PartialEq)]
pub struct Owned {
    pub address: Address,
    pub found: Found,
}

/// Anything that is in one of the fleet's VPCs or uses one of its resources, whoever made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occupant {
    pub kind: &'static str,
    pub id: String,
    pub vpc: Option<String>,
    pub about: String,
    /// The ids of what it uses, which cannot be deleted without breaking it.
    pub holds: Vec<String>,
}

impl Occupant {
    pub fn describe(&self) -> String {
        self.vpc.as_ref().map_or_else(
            || self.about.clone(),
            |vpc| format!("{} in {vpc}", self.about),
        )
    }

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

#[derive(Clone, Debug, PartialEq)]
pub struct Account {
    pub identity: Identity,
    pub owned: Vec<Owned>,
    /// Resources that have the name of one of the fleet's but not its tags. They are never touched.
    pub namesakes: Vec<Owned>,
    pub occupants: Vec<Occupant>,
    /// Zones for new subnets, best first. Read only when a subnet is missing.
    pub zones: Vec<String>,
    pub gaps: Vec<Gap>,
    /// Kinds of which `owned` may lack some.
    pub unseen: BTreeSet<Kind>,
}

impl Account {
    pub fn empty(identity: Identity) -> Self {
        Self {
            identity,
            owned: Vec::new(),
            namesakes: Vec::new(),
            occupants: Vec::new(),
            zones: Vec::new(),
            gaps: Vec::new(),
            unseen: BTreeSet::new(),
        }
    }

    /// Files a resource that was looked for by `name`, or by the fleet's tag. This alone decides
    /// what counts as the fleet's own.
    pub fn admit(&mut self, config: &Config, name: Option<&str>, mut found: Found) {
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
            self.namesakes.push(Owned { address, found });
        }
        if matches!(kind, Kind::Role | Kind::InstanceProfile) {
            self.disown_profiles_of_namesakes(config);
        }
    }

    /// IAM's console also makes an untagged profile around a role, and gives it the role's name.
    fn disown_profiles_of_namesakes(&mut self, config: &Config) {
        let theirs = self.owned.extract_if(.., |Owned { address, found }| {
            let role = Kind::Role.named(&address.name);
            address.kind == Kind::InstanceProfile
                && tags::name_in(&found.tags, &config.name) != Some(&address.name)
                && self.namesakes.iter().any(|it| it.address == role)
        });
        let theirs: Vec<Owned> = theirs.collect();
        self.namesakes.extend(theirs);
    }

    /// Those of the fleet's resources that have not failed and are not on their way out.
    pub fn live(&self) -> impl Iterator<Item = &Owned> {
        self.owned
            .iter()
            .filter(|owned| matches!(owned.found.phase, Phase::Pending | Phase::Ready))
    }

    /// Those that failed, and stay in the way until they are deleted. NAT gateways and peerings go by themselves.
    pub fn failed(&self) -> impl Iterator<Item = &Owned> {
        let lingers =
            |owned: &&Owned| !matches!(owned.address.kind, Kind::NatGateway | Kind::Peering);
        self.owned
            .iter()
            .filter(|owned| matches!(owned.found.phase, Phase::Failed(_)))
            .filter(lingers)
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
        let specs: Vec<String> = referrers
            .map(|owned| serde_json::json!(owned.found.spec).to_string())
            .collect();
        let rank = |found: &Found| {
            let quoted = format!("\"{}\"", found.id);
            let in_chosen_vpc = address.kind == Kind::Vpc
                || found.spec.vpc().is_some_and(|vpc| self.is_chosen_vpc(&vpc));
            // Two VPCs take only one peering, so a second could never be accepted.
            let in_force = matches!(&found.spec, Spec::Peering(it) if it.accepted);
            (
                in_chosen_vpc,
                in_force,
                specs.iter().filter(|spec| spec.contains(&quoted)).count(),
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

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Owned> {
        self.live().filter(move |owned| owned.address.kind == kind)
    }

    pub fn vpc_ids(&self) -> Vec<String> {
        self.of_kind(Kind::Vpc)
            .map(|owned| owned.found.id.clone())
            .collect()
    }

    /// What `apply` last published, if anything.
    pub fn published(&self) -> Option<Result<Published, Unreadable>> {
        match &self.get(&Kind::Parameter.named("config"))?.spec {
            Spec::Parameter(parameter) => Some(Published::parse(parameter.value.value())),
            _ => None,
        }
    }

    /// The zone of the fleet's n-th subnet, if it exists.
    pub fn zone_in_use(&self, index: usize) -> Option<&str> {
        match &self
            .get(&Kind::Subnet.named(format!("hosts-{}", index + 1)))?
            .spec
        {
            Spec::Subnet(subnet) => Some(&subnet.zone),
            _ => None,
        }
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
        && (address.name != tags::MANAGER || config.manager.enabled)
}

/// What a blueprint's references stand for in one account.
#[derive(Clone, Debug)]
pub struct Bindings {
    identity: Identity,
    zones: Vec<String>,
    resources: BTreeMap<Address, (String, Option<String>)>,
}

impl Bindings {
    pub fn new(account: &Account, config: &Config) -> Self {
        let zones = account.choose_zones(config.network.zones.count());
        Self {
            identity: account.identity.clone(),
            zones,
            resources: BTreeMap::new(),
        }
    }

    /// With every resource of `blueprint` that exists bound.
    pub fn to_existing(account: &Account, blueprint: &Blueprint) -> Self {
        let mut bindings = Self::new(account, &blueprint.config);
        for Resource { address, .. } in &blueprint.resources {
            if let Some(found) = account.get(address) {
                bindings.bind(address, found);
            }
        }
        bindings
    }

    pub fn bind(&mut self, address: &Address, found: &Found) {
        self.resources.insert(
            address.clone(),
            (found.id.clone(), found.handles.arn.clone()),
        );
    }

    /// A resource that is not bound stands as its address in angle brackets.
    pub fn resolve(&self, resource: &Resource) -> Spec {
        resource.resolve(|reference| match reference {
            Ref::Account => self.identity.account.clone(),
            Ref::Partition => self.identity.partition().to_owned(),
            Ref::DnsSuffix => dns_suffix(self.identity.partition()).to_owned(),
            Ref::Zone(index) => self
                .zones
                .get(*index)
                .cloned()
                .unwrap_or_else(|| format!("<zone {}>", index + 1)),
            Ref::Id(address) | Ref::Arn(address) => {
                match (self.resources.get(address), reference) {
                    (Some((id, _)), Ref::Id(_)) | (Some((_, Some(id))), _) => id.clone(),
                    _ => format!("<{address}>"),
                }
            }
        })
    }
}
