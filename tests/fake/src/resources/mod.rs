//! What `apply` makes, and whatever else stands in the account's network and its IAM.

mod actions;
mod behind;
mod create;
mod delete;
mod edit;
mod edit_services;
mod inspector;
mod network;
mod occupants;
mod parameters;
mod preflight;
mod provisioner;
mod read;
mod sts;
mod surveyed;

use std::collections::BTreeMap;
use std::sync::Arc;

use onehost_core::audit::survey::{self, Fingerprint};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::doctor::Certificate;
use onehost_core::provision::resource::{Kind, LaunchTemplate, Spec, Subnet, Vpc};
use serde_json::Value;

pub(crate) use self::sts::administrator;
use crate::ACCOUNT_ID;

/// The one region that the fake has.
const REGION: &str = "us-east-1";

/// A transit gateway that every account can attach to.
pub const TRANSIT_GATEWAY: &str = "tgw-0123456789abcdef0";

/// A certificate that every account has, for `api.example.com` and `*.previews.example.net`.
pub const CERTIFICATE: &str =
    "arn:aws:acm:us-east-1:123456789012:certificate/01234567-89ab-cdef-0123-456789abcdef";

/// Whether the owner of a transit gateway has accepted this account's attachments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acceptance {
    Given,
    Awaited,
}

/// The account's resources, whoever made them.
#[derive(Clone)]
pub struct Resources {
    /// Shared, since fixtures are cloned far more often than they are changed.
    records: BTreeMap<Kind, BTreeMap<String, Arc<Record>>>,
    /// What each idempotency token has made.
    tokens: BTreeMap<String, String>,
    /// How many ids have been given out.
    serial: u64,
    /// The value and the tags of each parameter, by name.
    pub parameters: BTreeMap<String, (String, Tags)>,
    /// IAM's managed policies, by ARN.
    pub policies: BTreeMap<String, Value>,
    /// The role that Default Host Management gives to instances.
    pub default_host_role: Option<String>,
    /// Network interfaces other than the one that each instance, endpoint and NAT gateway comes with.
    pub interfaces: Vec<survey::Interface>,
    /// Endpoints of the type that onehost never makes.
    pub gateway_endpoints: Vec<survey::Endpoint>,
    /// Session Manager's sessions that have not ended.
    pub open_sessions: Vec<survey::SsmSession>,
    pub ended_sessions: Vec<survey::SsmSession>,
    /// Commands that were sent by somebody other than onehost.
    pub foreign_commands: Vec<survey::CommandRun>,
    /// The transit gateways that other accounts share with this one, by id.
    pub transit_gateways: BTreeMap<String, Acceptance>,
    /// ACM's certificates, by ARN.
    pub certificates: BTreeMap<String, Certificate>,
    /// What onehost only ever reads.
    pub extras: Extras,
}

/// Settings that onehost never makes. A table's or a bucket's apply to every one.
#[derive(Clone, Default)]
pub struct Extras {
    /// By VPC. One without an entry has AWS's defaults.
    pub dhcp_options: BTreeMap<String, Vec<survey::DhcpOption>>,
    /// By VPC.
    pub resolver_rules: BTreeMap<String, Vec<survey::ResolverRuleAssociation>>,
    /// The account of each VPC that is shared with this one.
    pub vpc_owners: BTreeMap<String, String>,
    pub mirror_sessions: Vec<survey::MirrorSession>,
    pub table_policy: Option<Value>,
    pub table_copies: Vec<String>,
    pub table_destinations: Vec<String>,
    pub table_expiry: Option<String>,
    pub bucket_grantees: Vec<String>,
    pub bucket_replicas: Vec<String>,
    pub default_disk_key: Option<String>,
    pub management_account: Option<String>,
    /// The documents that State Manager runs on every instance.
    pub associated_documents: Vec<String>,
    /// Users, and roles that have a path.
    pub principals: Vec<survey::Principal>,
}

/// One resource, with every detail filled in.
#[derive(Clone)]
struct Record {
    found: Found,
    /// Every version of a document or a launch template. `found` shows the default one.
    versions: Vec<Spec>,
}

impl Record {
    fn version(&self, number: &str) -> Option<&Spec> {
        self.versions
            .get(number.parse::<usize>().ok()?.checked_sub(1)?)
    }

    /// Makes an existing version the default.
    fn set_default(&mut self, number: &str) {
        let Found { spec, handles, .. } = &mut self.found;
        let index = number.parse::<usize>().expect("a version is a number") - 1;
        let newest = self.versions.len();
        let is_behind = index + 1 < newest;
        handles.version = Some(number.into());
        match (spec, &self.versions[index], &self.versions[newest - 1]) {
            (Spec::Document(shown), Spec::Document(default), _) => {
                shown.content = default.content.clone();
                shown.unreleased_version = is_behind;
                handles.hash = Some(Fingerprint::of_json(default.content.value()).sha256);
            }
            (
                Spec::LaunchTemplate(shown),
                Spec::LaunchTemplate(default),
                Spec::LaunchTemplate(last),
            ) => {
                shown.clone_from(default);
                shown.unreleased_version = is_behind;
                handles.newest = is_behind.then(|| (newest.to_string(), (**last).clone()));
            }
            (other, ..) => panic!("a {} has no such version", other.kind()),
        }
    }

    /// Returns its number. Only the first version becomes the default by itself.
    fn add_version(&mut self, spec: Spec) -> String {
        self.versions.push(spec);
        let default = self.found.handles.version.clone();
        self.set_default(default.as_deref().unwrap_or("1"));
        self.versions.len().to_string()
    }
}

impl Default for Resources {
    /// A new account, which has a default VPC and nothing else.
    fn default() -> Self {
        let certificate = Certificate {
            status: "issued".into(),
            names: ["api.example.com", "*.previews.example.net"]
                .map(String::from)
                .into(),
        };
        let mut resources = Self {
            records: BTreeMap::new(),
            tokens: BTreeMap::new(),
            serial: 0,
            parameters: BTreeMap::new(),
            policies: BTreeMap::new(),
            default_host_role: None,
            interfaces: Vec::new(),
            gateway_endpoints: Vec::new(),
            open_sessions: Vec::new(),
            ended_sessions: Vec::new(),
            foreign_commands: Vec::new(),
            transit_gateways: [(TRANSIT_GATEWAY.into(), Acceptance::Given)].into(),
            certificates: [(CERTIFICATE.into(), certificate)].into(),
            extras: Extras::default(),
        };
        let vpc = resources.add_vpc("172.31.0.0/16", Tags::new());
        resources.add_subnet(&vpc, "172.31.0.0/20");
        resources
    }
}

impl Resources {
    /// The resource with this id or, for kinds that AWS knows by name, this name. Parameters are in
    /// [`Self::parameters`].
    pub fn get(&self, kind: Kind, id: &str) -> Option<&Found> {
        Some(&self.record(kind, id)?.found)
    }

    /// Every resource of a kind, in the order of their ids.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Found> {
        let records = self.records.get(&kind).into_iter().flatten();
        records.map(|(_, record)| &record.found)
    }

    /// One version of a launch template.
    pub fn template(&self, id: &str, version: &str) -> Option<&LaunchTemplate> {
        match self.record(Kind::LaunchTemplate, id)?.version(version)? {
            Spec::LaunchTemplate(template) => Some(template),
            _ => None,
        }
    }

    /// The content and the hash of a document, if `version` is its default one.
    pub(crate) fn document(&self, name: &str, version: &str) -> Option<(&Value, &str)> {
        let Found { spec, handles, .. } = self.get(Kind::Document, name)?;
        match spec {
            Spec::Document(document) if handles.version.as_deref() == Some(version) => {
                Some((document.content.value(), handles.hash.as_deref()?))
            }
            _ => None,
        }
    }

    /// The content of any version of a document.
    fn document_version(&self, name: &str, version: &str) -> Option<&Value> {
        let spec = self.record(Kind::Document, name)?.version(version)?;
        Some(spec.try_as_document_ref()?.content.value())
    }

    /// A subnet's settings.
    pub fn subnet(&self, id: &str) -> Option<&Subnet> {
        self.get(Kind::Subnet, id)?.spec.try_as_subnet_ref()
    }

    /// The id of the security group that came with a VPC.
    pub fn default_group(&self, vpc: &str) -> Option<&str> {
        let mut groups = self.of_kind(Kind::DefaultSecurityGroup);
        Some(&groups.find(|it| self.vpc_of(&it.spec) == Some(vpc))?.id)
    }

    fn vpc(&self, id: &str) -> Option<&Vpc> {
        self.get(Kind::Vpc, id)?.spec.try_as_vpc_ref()
    }

    /// A security group, whether or not it is a VPC's default.
    fn group(&self, id: &str) -> Option<&Found> {
        (self.get(Kind::SecurityGroup, id)).or_else(|| self.get(Kind::DefaultSecurityGroup, id))
    }

    /// The VPC that a resource is in or is attached to.
    fn vpc_of<'a>(&'a self, spec: &'a Spec) -> Option<&'a str> {
        if let Spec::NatGateway(gateway) = spec {
            return Some(&self.subnet(&gateway.subnet)?.vpc);
        }
        let mut needs = delete::needs(spec).into_iter();
        match spec {
            Spec::DefaultSecurityGroup(group) => Some(&group.vpc),
            Spec::FlowLog(log) => Some(&log.vpc),
            _ => Some(needs.find(|(kind, _)| *kind == Kind::Vpc)?.1),
        }
    }

    fn in_vpcs<'a>(&'a self, kind: Kind, vpcs: &'a [String]) -> impl Iterator<Item = &'a Found> {
        let is_inside = |vpc: &str| vpcs.iter().any(|it| it == vpc);
        self.of_kind(kind)
            .filter(move |it| self.vpc_of(&it.spec).is_some_and(is_inside))
    }

    fn all(&self) -> impl Iterator<Item = &Found> {
        let records = self.records.values().flat_map(BTreeMap::values);
        records.map(|record| &record.found)
    }

    fn record(&self, kind: Kind, id: &str) -> Option<&Record> {
        Some(self.records.get(&kind)?.get(id)?)
    }

    fn record_mut(&mut self, kind: Kind, id: &str) -> Option<&mut Record> {
        Some(Arc::make_mut(self.records.get_mut(&kind)?.get_mut(id)?))
    }

    /// Scrambled, so that listings are not in the order of creation.
    fn new_id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        let scrambled = self.serial.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        format!("{prefix}-0{scrambled:016x}")
    }

    /// Stores a resource just as `spec` says, with no check, and returns its id.
    fn insert(&mut self, spec: Spec, tags: Tags) -> String {
        if let Spec::Parameter(parameter) = &spec {
            let name = parameter.name.clone();
            self.parameters
                .insert(name.clone(), (parameter.text(), tags));
            return name;
        }
        let kind = spec.kind();
        let service = actions::of(kind);
        let id = match service.id_prefix {
            Some(prefix) => self.new_id(prefix),
            None => create::name(&spec).expect("it has no id").to_owned(),
        };
        let mut record = Record {
            found: Found::new(&id, spec.clone(), tags),
            versions: Vec::new(),
        };
        record.found.handles.arn = service.arn.map(|(service, path)| {
            let region = if service == "iam" { "" } else { REGION };
            format!("arn:aws:{service}:{region}:{ACCOUNT_ID}:{path}{id}")
        });
        match kind {
            Kind::Document | Kind::LaunchTemplate => drop(record.add_version(spec)),
            Kind::Vpc => self.add_default_group(&id),
            Kind::NatGateway => record.found.handles.vpc = self.vpc_of(&spec).map(str::to_owned),
            Kind::LoadBalancer => {
                record.found.handles.dns_name = Some(part_id("balancer", &id) + ".elb.example")
            }
            _ => {}
        }
        let records = self.records.entry(kind).or_default();
        records.insert(id.clone(), Arc::new(record));
        id
    }
}

/// An id for a part of `whole` that is not stored by itself, such as a VPC's main route table.
fn part_id(prefix: &str, whole: &str) -> String {
    format!("{prefix}-{}", &Fingerprint::of(whole).sha256[..17])
}
