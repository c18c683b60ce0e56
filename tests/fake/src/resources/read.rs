//! Listings, which leave details out as AWS's do, and the requests that fill those in.

use onehost_core::model::instance::Metadata;
use onehost_core::provision::account::Found;
use onehost_core::provision::resource::{
    BucketDetail, DefaultSecurityGroup, Detail, DnsAssociationDetail, DnsDomainListDetail,
    DnsRuleGroupDetail, Document, DocumentDetail, Handles, Json, Kind, LaunchTemplate,
    LaunchTemplateDetail, LoadBalancerDetail, ObjectVersion, Parameter, Role, RoleDetail,
    SecurityGroup, SecurityGroupDetail, Spec, SubnetDetail, TableDetail, TargetGroupDetail,
    VpcDetail,
};
use onehost_engine::cloud::{Described, Page, Reply, Selector};
use serde_json::Value;

use super::edit::rule_id;
use super::edit_services::listener_arn;
use super::{Resources, actions, create, part_id};
use crate::Account;

/// What a listing shows of a spec.
fn summary(spec: &Spec) -> Spec {
    // The large kinds are not cloned only to be emptied.
    let mut spec = match spec {
        Spec::Role(it) => Spec::Role(Role {
            name: it.name.clone(),
            trust: it.trust.clone(),
            inline_policies: Default::default(),
            attached_policies: Vec::new(),
            boundary: it.boundary.clone(),
        }),
        Spec::Document(it) => Spec::Document(Document {
            name: it.name.clone(),
            content: Json::Plain(Value::Null),
            unreleased_version: it.unreleased_version,
            shared_with: Vec::new(),
        }),
        Spec::LaunchTemplate(it) => Spec::LaunchTemplate(Box::new(LaunchTemplate {
            name: it.name.clone(),
            image: None,
            instance_type: None,
            launch_tags: Default::default(),
            instance_profile: None,
            security_groups: Vec::new(),
            public_address: None,
            metadata: Metadata::default(),
            disks: Vec::new(),
            user_data: String::new(),
            on_shutdown: None,
            other_settings: Vec::new(),
            unreleased_version: false,
        })),
        other => other.clone(),
    };
    match &mut spec {
        Spec::Table(it) => it.point_in_time_recovery = false,
        Spec::Bucket(it) => {
            (it.public_access_blocked, it.policy) = (false, None);
            (it.expiry, it.other_lifecycle_rules) = (Vec::new(), Vec::new());
            it.lock_days = None;
        }
        Spec::Vpc(it) => (it.dns_support, it.dns_hostnames) = (false, false),
        Spec::Subnet(it) => it.route_table = None,
        Spec::TargetGroup(it) => it.attributes.clear(),
        Spec::LoadBalancer(it) => (it.cross_zone, it.listeners) = (false, Vec::new()),
        Spec::SecurityGroup(it) => it.rules.clear(),
        Spec::DefaultSecurityGroup(it) => it.rules.clear(),
        Spec::DnsDomainList(it) => it.domains.clear(),
        Spec::DnsRuleGroup(it) => it.rules.clear(),
        Spec::DnsAssociation(it) => it.fail_open = true,
        Spec::QueryLog(it) => (it.vpcs, it.failing_vpcs) = Default::default(),
        _ => {}
    }
    spec
}

/// Only Auto Scaling, EC2 and IAM list a resource with its tags.
fn listed(whole: &Found) -> Found {
    let kind = whole.kind();
    let has_tags = matches!(
        actions::of(kind).list.split_once(':'),
        Some(("autoscaling" | "ec2" | "iam", _))
    );
    let tags = if has_tags {
        whole.tags.clone()
    } else {
        Default::default()
    };
    let mut found = Found::new(&whole.id, summary(&whole.spec), tags);
    found.phase = whole.phase.clone();
    match kind {
        Kind::LaunchTemplate => {}
        _ => found.handles = whole.handles.clone(),
    }
    found
}

impl Resources {
    fn listed_parameter(&self, name: &str) -> Option<Found> {
        let (text, _) = self.parameters.get(name)?;
        let value = serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into());
        let parameter = Parameter {
            name: name.into(),
            value: Json::Plain(value),
        };
        Some(Found::new(
            name,
            Spec::Parameter(parameter),
            Default::default(),
        ))
    }

    fn select(&self, kind: Kind, selector: &Selector) -> Vec<Found> {
        if let (Kind::Parameter, Selector::Name(name)) = (kind, selector) {
            return Vec::from_iter(self.listed_parameter(name));
        }
        let selected = self.of_kind(kind).filter(|it| match selector {
            Selector::Tags(tags) => {
                (tags.iter()).all(|(key, value)| it.tags.get(key) == Some(value))
            }
            Selector::Name(name) | Selector::Owned { name, .. } => {
                create::name(&it.spec) == Some(name)
            }
            Selector::Vpc(vpc) => self.vpc_of(&it.spec) == Some(vpc),
        });
        selected
            .map(|it| self.with_acceptance(listed(it)))
            .collect()
    }

    /// An attachment stays pending until the owner of its gateway accepts it.
    fn with_acceptance(&self, found: Found) -> Found {
        match found.spec.clone() {
            Spec::TransitAttachment(it) if !self.is_attached_to(&it.vpc, &it.gateway) => {
                let pending = onehost_core::provision::description::TransitAttachment {
                    id: found.id,
                    gateway: it.gateway,
                    vpc: it.vpc,
                    subnets: it.subnets,
                    state: "pendingacceptance".into(),
                    tags: found.tags,
                };
                pending.found().expect("it is not deleted")
            }
            _ => found,
        }
    }

    /// The instance profiles that hold a role.
    pub(super) fn profiles_of<'a>(&'a self, role: &'a str) -> impl Iterator<Item = &'a Found> {
        self.of_kind(Kind::InstanceProfile).filter(
            move |it| matches!(&it.spec, Spec::InstanceProfile(it) if it.role.as_deref() == Some(role)),
        )
    }
}

impl Account {
    pub(super) fn list_resources(
        &mut self,
        kind: Kind,
        selector: &Selector,
        token: Option<String>,
    ) -> Page<Found> {
        let mut items = self.resources.select(kind, selector);
        items.retain(|it| self.is_listed(&it.id));
        self.page(items, |it| it.id.clone(), token)
    }

    /// Adds one page of `all` to `seen`, and returns the next page's token.
    fn read_on<T>(
        &mut self,
        seen: &mut Vec<T>,
        all: impl IntoIterator<Item = T>,
        token: Option<String>,
    ) -> Option<String> {
        let page = self.page_in_order(all.into_iter().collect(), token);
        seen.extend(page.items);
        page.next
    }

    pub(super) fn describe_resource(
        &mut self,
        mut found: Found,
        detail: &Detail,
        token: Option<String>,
    ) -> Reply<Described> {
        let (kind, id) = (found.kind(), found.id.clone());
        let action = actions::of_detail(kind, detail);
        self.require_resources(action, [(kind, id.as_str())])?;
        let mut further = Vec::new();
        let next = match detail {
            Detail::Tags => {
                found.tags = self.resources.tags(kind, &id).clone();
                None
            }
            _ => {
                let record = self.resources.records[&kind][&id].clone();
                self.fill_in(&mut found, &record.found, detail, &mut further, token)?
            }
        };
        Ok(Described {
            found,
            next,
            further,
        })
    }

    fn fill_in(
        &mut self,
        found: &mut Found,
        whole: &Found,
        detail: &Detail,
        further: &mut Vec<Detail>,
        token: Option<String>,
    ) -> Reply<Option<String>> {
        let (id, handles) = (whole.id.as_str(), &mut found.handles);
        match (detail, &mut found.spec, &whole.spec) {
            (Detail::Table(TableDetail::Recovery), Spec::Table(seen), Spec::Table(it)) => {
                seen.point_in_time_recovery = it.point_in_time_recovery;
            }
            (Detail::Bucket(BucketDetail::PublicAccess), Spec::Bucket(seen), Spec::Bucket(it)) => {
                seen.public_access_blocked = it.public_access_blocked;
            }
            (Detail::Bucket(BucketDetail::Policy), Spec::Bucket(seen), Spec::Bucket(it)) => {
                seen.policy = it.policy.clone();
                further.extend(
                    it.keeps_evidence()
                        .then_some(Detail::Bucket(BucketDetail::Lock)),
                );
            }
            (Detail::Bucket(BucketDetail::Lock), Spec::Bucket(seen), Spec::Bucket(it)) => {
                seen.lock_days = it.lock_days;
            }
            (Detail::Bucket(BucketDetail::Lifecycle), Spec::Bucket(seen), Spec::Bucket(it)) => {
                seen.expiry = it.expiry.clone();
                seen.other_lifecycle_rules = it.other_lifecycle_rules.clone();
            }
            (Detail::Bucket(BucketDetail::Objects), ..) => {
                let locked = self
                    .locked_objects
                    .iter()
                    .map(|(bucket, it, _)| (bucket, &it.key));
                let held = self
                    .objects
                    .keys()
                    .map(|(bucket, key)| (bucket, key))
                    .chain(locked);
                let objects =
                    Vec::from_iter(held.filter(|(bucket, _)| *bucket == id).map(|(_, key)| {
                        ObjectVersion {
                            key: key.clone(),
                            version: "null".into(),
                        }
                    }));
                return Ok(self.read_on(&mut handles.objects, objects, token));
            }
            (Detail::Role(RoleDetail::InlinePolicyNames), _, Spec::Role(it)) => {
                let names = it.inline_policies.keys().cloned();
                return Ok(self.read_on(
                    further,
                    names.map(RoleDetail::InlinePolicy).map(Detail::Role),
                    token,
                ));
            }
            (Detail::Role(RoleDetail::InlinePolicy(name)), Spec::Role(seen), Spec::Role(it)) => {
                let gone = || actions::not_found("iam:GetRolePolicy", Kind::Role, name);
                let policy = it.inline_policies.get(name).ok_or_else(gone)?;
                seen.inline_policies.insert(name.clone(), policy.clone());
            }
            (Detail::Role(RoleDetail::AttachedPolicies), Spec::Role(seen), Spec::Role(it)) => {
                let all = it.attached_policies.clone();
                return Ok(self.read_on(&mut seen.attached_policies, all, token));
            }
            (Detail::Role(RoleDetail::Profiles), ..) => {
                let all = Vec::from_iter(self.resources.profiles_of(id).map(|it| it.id.clone()));
                return Ok(self.read_on(&mut handles.profiles, all, token));
            }
            (
                Detail::Document(DocumentDetail::Content),
                Spec::Document(seen),
                Spec::Document(it),
            ) => {
                seen.content = it.content.clone();
            }
            (
                Detail::Document(DocumentDetail::Sharing),
                Spec::Document(seen),
                Spec::Document(it),
            ) => {
                return Ok(self.read_on(&mut seen.shared_with, it.shared_with.clone(), token));
            }
            (Detail::Vpc(VpcDetail::DnsSupport), Spec::Vpc(seen), Spec::Vpc(it)) => {
                seen.dns_support = it.dns_support;
            }
            (Detail::Vpc(VpcDetail::DnsHostnames), Spec::Vpc(seen), Spec::Vpc(it)) => {
                seen.dns_hostnames = it.dns_hostnames;
            }
            (Detail::Subnet(SubnetDetail::RouteTable), Spec::Subnet(seen), Spec::Subnet(it)) => {
                seen.route_table = it.route_table.clone();
                handles.association = it.route_table.as_ref().map(|_| part_id("rtbassoc", id));
            }
            (
                Detail::SecurityGroup(SecurityGroupDetail::Rules)
                | Detail::DefaultSecurityGroup(SecurityGroupDetail::Rules),
                Spec::SecurityGroup(SecurityGroup { rules: seen, .. })
                | Spec::DefaultSecurityGroup(DefaultSecurityGroup { rules: seen, .. }),
                Spec::SecurityGroup(SecurityGroup { rules, .. })
                | Spec::DefaultSecurityGroup(DefaultSecurityGroup { rules, .. }),
            ) => {
                let next = self.read_on(seen, rules.clone(), token);
                handles.rule_ids = (seen.iter().map(|it| (it.label(), rule_id(id, it)))).collect();
                return Ok(next);
            }
            (
                Detail::DnsDomainList(DnsDomainListDetail::Domains),
                Spec::DnsDomainList(seen),
                Spec::DnsDomainList(it),
            ) => {
                return Ok(self.read_on(&mut seen.domains, it.domains.clone(), token));
            }
            (
                Detail::DnsRuleGroup(DnsRuleGroupDetail::Rules),
                Spec::DnsRuleGroup(seen),
                Spec::DnsRuleGroup(it),
            ) => {
                return Ok(self.read_on(&mut seen.rules, it.rules.clone(), token));
            }
            (
                Detail::DnsAssociation(DnsAssociationDetail::FailOpen),
                Spec::DnsAssociation(seen),
                Spec::DnsAssociation(it),
            ) => {
                seen.fail_open = it.fail_open;
            }
            (
                Detail::TargetGroup(TargetGroupDetail::Attributes),
                Spec::TargetGroup(seen),
                Spec::TargetGroup(it),
            ) => {
                seen.attributes = it.attributes.clone();
            }
            (Detail::QueryLog(_), Spec::QueryLog(seen), Spec::QueryLog(it)) => seen.clone_from(it),
            (Detail::LoadBalancer(detail), Spec::LoadBalancer(seen), Spec::LoadBalancer(it)) => {
                if *detail == LoadBalancerDetail::Attributes {
                    seen.cross_zone = it.cross_zone;
                    return Ok(None);
                }
                let next = self.read_on(&mut seen.listeners, it.listeners.clone(), token);
                let ports = seen.listeners.iter().map(|it| it.port);
                handles.listeners = ports.map(|port| (port, listener_arn(id, port))).collect();
                return Ok(next);
            }
            (Detail::LaunchTemplate(LaunchTemplateDetail::Versions), seen, template) => {
                *seen = template.clone();
                Handles::clone_from(handles, &whole.handles);
            }
            _ => panic!("a {} has no {detail:?}", whole.kind()),
        }
        Ok(None)
    }
}
