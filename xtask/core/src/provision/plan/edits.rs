//! The single requests that bring an existing resource to its target, or ready it for deletion.
//!
//! Creating a resource is one request followed by these, so a run that was cut short anywhere is
//! finished by the same code that repairs drift.

use std::collections::BTreeMap;

use super::fields::Target;
use crate::model::tags::Tags;
use crate::provision::account::{Found, ObjectVersion};
use crate::provision::blueprint::spec::{
    Direction, DnsRule, Endpoint, Expiry, Json, LaunchTemplate, Parameter, Role, Rule, Spec,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Tag(Tags),
    /// Never empty: to EC2, no keys means all of them.
    Untag(Vec<String>),
    SetRecovery(bool),
    SetDeletionProtection(bool),
    SetValue(Parameter),
    SetRetention(u32),
    BlockPublicAccess,
    SetBucketPolicy(Json),
    /// Replaces every rule.
    SetLifecycle(Vec<Expiry>),
    DeleteObject(ObjectVersion),
    SetBoundary(String),
    SetTrust(Json),
    PutPolicy(String, Json),
    DeletePolicy(String),
    DetachPolicy(String),
    AddRole(String),
    RemoveRole(String),
    Unshare(String),
    SetDnsSupport(bool),
    SetDnsHostnames(bool),
    AcceptPeering,
    Attach {
        vpc: String,
    },
    Detach {
        vpc: String,
    },
    CreateRoute {
        destination: String,
        target: String,
    },
    DeleteRoute {
        destination: String,
    },
    SetPublicAddresses(bool),
    Associate {
        route_table: String,
    },
    Reassociate {
        association: String,
        route_table: String,
    },

    Authorize(Direction, Vec<Rule>),
    /// By id, since a revocation by content that matches nothing can still succeed.
    Revoke(Direction, Vec<String>),
    ModifyEndpoint(Box<EndpointEdit>),
    ReplaceDomains(Vec<String>),
    CreateDnsRule(DnsRule),
    DeleteDnsRule(DnsRule),
    SetPriority(i32),
    SetFailOpen {
        vpc: String,
        open: bool,
    },
    NewVersion(Box<LaunchTemplate>),
    SetDefaultVersion(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EndpointEdit {
    pub add_subnets: Vec<String>,
    pub remove_subnets: Vec<String>,
    pub add_groups: Vec<String>,
    pub remove_groups: Vec<String>,
    pub private_dns: Option<bool>,
    pub policy: Option<Json>,
}

/// What to send next. The caller looks again afterwards, until this is empty.
pub fn edits(target: &Target, found: &Found) -> Vec<Edit> {
    let mut edits = Vec::new();
    let stale: Vec<String> = found
        .tags
        .keys()
        .filter(|key| !target.tags.contains_key(*key))
        .cloned()
        .collect();
    edits.extend((!stale.is_empty()).then_some(Edit::Untag(stale)));
    let missing: Tags = differing(&target.tags, &found.tags, PartialEq::eq)
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect();
    edits.extend((!missing.is_empty()).then_some(Edit::Tag(missing)));

    macro_rules! found {
        ($kind:ident) => {
            match &found.spec {
                Spec::$kind(actual) => actual,
                other => unreachable!("{} was compared with {}", other.kind(), target.spec.kind()),
            }
        };
    }
    match &target.spec {
        Spec::Table(want) => {
            let have = found!(Table);
            edits.extend(
                changed(&want.point_in_time_recovery, &have.point_in_time_recovery)
                    .map(Edit::SetRecovery),
            );
            edits.extend(
                changed(&want.deletion_protection, &have.deletion_protection)
                    .map(Edit::SetDeletionProtection),
            );
        }
        Spec::Parameter(want) => edits.extend(changed(want, found!(Parameter)).map(Edit::SetValue)),
        Spec::LogGroup(want) => {
            edits.extend(
                changed(&want.retention_days, &found!(LogGroup).retention_days)
                    .flatten()
                    .map(Edit::SetRetention),
            );
        }
        Spec::Bucket(want) => {
            let have = found!(Bucket);
            let exposed = want.public_access_blocked && !have.public_access_blocked;
            edits.extend(exposed.then_some(Edit::BlockPublicAccess));
            let held = have.policy.as_ref().map(Json::canonical);
            let policy = want
                .policy
                .clone()
                .filter(|it| Some(it.canonical()) != held);
            edits.extend(policy.map(Edit::SetBucketPolicy));
            let same_rules = same_set(&want.expiry, &have.expiry)
                && same_set(&want.other_lifecycle_rules, &have.other_lifecycle_rules);
            edits.extend((!same_rules).then(|| Edit::SetLifecycle(want.expiry.clone())));
        }
        Spec::Role(want) => role(want, found!(Role), &mut edits),
        Spec::InstanceProfile(want) => {
            let have = found!(InstanceProfile);
            if want.role != have.role {
                edits.extend(have.role.clone().map(Edit::RemoveRole));
                edits.extend(want.role.clone().map(Edit::AddRole));
            }
        }
        Spec::Document(want) => {
            edits.extend(
                minus(&found!(Document).shared_with, &want.shared_with)
                    .into_iter()
                    .map(Edit::Unshare),
            );
        }
        Spec::Vpc(want) => {
            let have = found!(Vpc);
            edits.extend(changed(&want.dns_support, &have.dns_support).map(Edit::SetDnsSupport));
            edits.extend(
                changed(&want.dns_hostnames, &have.dns_hostnames).map(Edit::SetDnsHostnames),
            );
        }
        Spec::Peering(want) => {
            edits.extend(
                (want.accepted && !found!(Peering).accepted).then_some(Edit::AcceptPeering),
            );
        }
        Spec::DefaultSecurityGroup(want) => rules(
            &want.rules,
            &found!(DefaultSecurityGroup).rules,
            found,
            &mut edits,
        ),
        Spec::SecurityGroup(want) => {
            rules(&want.rules, &found!(SecurityGroup).rules, found, &mut edits)
        }
        Spec::InternetGateway(want) => {
            let have = found!(InternetGateway);
            if want.vpc != have.vpc {
                edits.extend(have.vpc.clone().map(|vpc| Edit::Detach { vpc }));
                edits.extend(want.vpc.clone().map(|vpc| Edit::Attach { vpc }));
            }
        }
        Spec::RouteTable(want) => {
            let have = found!(RouteTable);
            for (destination, _) in differing(&have.routes, &want.routes, PartialEq::eq) {
                edits.push(Edit::DeleteRoute {
                    destination: destination.clone(),
                });
            }
            for (destination, target) in differing(&want.routes, &have.routes, PartialEq::eq) {
                edits.push(Edit::CreateRoute {
                    destination: destination.clone(),
                    target: target.clone(),
                });
            }
        }
        Spec::Subnet(want) => {
            let have = found!(Subnet);
            edits.extend(
                changed(&want.public_addresses, &have.public_addresses)
                    .map(Edit::SetPublicAddresses),
            );
            if let Some(Some(route_table)) = changed(&want.route_table, &have.route_table) {
                edits.push(match found.handles.association.clone() {
                    Some(association) => Edit::Reassociate {
                        association,
                        route_table,
                    },
                    None => Edit::Associate { route_table },
                });
            }
        }
        Spec::Endpoint(want) => edits.extend(endpoint(want, found!(Endpoint))),
        Spec::DnsDomainList(want) => {
            if !same_set(&want.domains, &found!(DnsDomainList).domains) {
                edits.push(Edit::ReplaceDomains(want.domains.clone()));
            }
        }
        Spec::DnsRuleGroup(want) => {
            let have = found!(DnsRuleGroup);
            edits.extend(
                minus(&have.rules, &want.rules)
                    .into_iter()
                    .map(Edit::DeleteDnsRule),
            );
            edits.extend(
                minus(&want.rules, &have.rules)
                    .into_iter()
                    .map(Edit::CreateDnsRule),
            );
        }
        Spec::DnsAssociation(want) => {
            let have = found!(DnsAssociation);
            edits.extend(changed(&want.priority, &have.priority).map(Edit::SetPriority));
            let fail_open = changed(&want.fail_open, &have.fail_open);
            edits.extend(fail_open.map(|open| Edit::SetFailOpen {
                vpc: want.vpc.clone(),
                open,
            }));
        }
        Spec::LaunchTemplate(want) => {
            // A stray version is superseded and not deleted, so the history shows what happened.
            if target
                .changes
                .iter()
                .any(|change| !change.field.starts_with("tags["))
            {
                let want = LaunchTemplate {
                    unreleased_version: false,
                    // onehost cannot write these, so a new version lacks them even if they are waived.
                    other_settings: Vec::new(),
                    ..(**want).clone()
                };
                edits.push(match &found.handles.newest {
                    Some((version, newest)) if *newest == want => {
                        Edit::SetDefaultVersion(version.clone())
                    }
                    _ => Edit::NewVersion(want.into()),
                });
            }
        }
        Spec::ElasticIp(_) | Spec::NatGateway(_) | Spec::FlowLog(_) => {}
    }
    edits
}

/// What AWS wants undone before it deletes a resource. None of it touches anything but the resource itself.
pub fn before_deletion(found: &Found) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut drop_group_references = |have: &[Rule]| {
        let others: Vec<Rule> = have
            .iter()
            .filter(|rule| !rule.peer.starts_with("sg-"))
            .cloned()
            .collect();
        rules(&others, have, found, &mut edits);
    };
    match &found.spec {
        Spec::SecurityGroup(group) => drop_group_references(&group.rules),
        Spec::DefaultSecurityGroup(group) => drop_group_references(&group.rules),
        Spec::Table(table) => edits.extend(
            table
                .deletion_protection
                .then_some(Edit::SetDeletionProtection(false)),
        ),
        Spec::Bucket(_) => {
            let ours = found.handles.objects.iter().filter(|it| it.is_ours());
            edits.extend(ours.cloned().map(Edit::DeleteObject));
        }
        Spec::Role(role) => {
            edits.extend(role.inline_policies.keys().cloned().map(Edit::DeletePolicy));
            edits.extend(
                role.attached_policies
                    .iter()
                    .cloned()
                    .map(Edit::DetachPolicy),
            );
        }
        Spec::InstanceProfile(profile) => edits.extend(profile.role.clone().map(Edit::RemoveRole)),
        Spec::Document(document) => {
            edits.extend(document.shared_with.iter().cloned().map(Edit::Unshare))
        }
        Spec::InternetGateway(gateway) => {
            edits.extend(gateway.vpc.clone().map(|vpc| Edit::Detach { vpc }))
        }

        Spec::DnsRuleGroup(group) => {
            edits.extend(group.rules.iter().cloned().map(Edit::DeleteDnsRule))
        }
        Spec::Parameter(_)
        | Spec::LogGroup(_)
        | Spec::Vpc(_)
        | Spec::Peering(_)
        | Spec::ElasticIp(_)
        | Spec::RouteTable(_)
        | Spec::Subnet(_)
        | Spec::NatGateway(_)
        | Spec::Endpoint(_)
        | Spec::FlowLog(_)
        | Spec::DnsDomainList(_)
        | Spec::DnsAssociation(_)
        | Spec::LaunchTemplate(_) => {}
    }
    edits
}

fn role(want: &Role, have: &Role, edits: &mut Vec<Edit>) {
    let same = |a: &Json, b: &Json| a.canonical() == b.canonical();
    // First, since the applier may change only a role that has the boundary.
    edits.extend(
        changed(&want.boundary, &have.boundary)
            .flatten()
            .map(Edit::SetBoundary),
    );
    edits.extend((!same(&want.trust, &have.trust)).then(|| Edit::SetTrust(want.trust.clone())));
    edits.extend(
        minus(&have.attached_policies, &want.attached_policies)
            .into_iter()
            .map(Edit::DetachPolicy),
    );
    let extra = have
        .inline_policies
        .keys()
        .filter(|name| !want.inline_policies.contains_key(*name));
    edits.extend(extra.cloned().map(Edit::DeletePolicy));
    for (name, policy) in differing(&want.inline_policies, &have.inline_policies, same) {
        edits.push(Edit::PutPolicy(name.clone(), policy.clone()));
    }
}

/// Revokes before it authorizes, so that a group is never more open than either state.
fn rules(want: &[Rule], have: &[Rule], found: &Found, edits: &mut Vec<Edit>) {
    let lacking = |all: &[Rule], others: &[Rule], direction: Direction| -> Vec<Rule> {
        let others: Vec<String> = others.iter().map(Rule::label).collect();
        all.iter()
            .filter(|rule| rule.direction == direction && !others.contains(&rule.label()))
            .cloned()
            .collect()
    };
    for direction in [Direction::Ingress, Direction::Egress] {
        let extra = lacking(have, want, direction);
        let ids: Vec<String> = extra
            .iter()
            .filter_map(|rule| found.handles.rule_ids.get(&rule.label()))
            .cloned()
            .collect();
        edits.extend((!ids.is_empty()).then_some(Edit::Revoke(direction, ids)));
        let missing = lacking(want, have, direction);
        edits.extend((!missing.is_empty()).then_some(Edit::Authorize(direction, missing)));
    }
}

fn endpoint(want: &Endpoint, have: &Endpoint) -> Option<Edit> {
    let edit = EndpointEdit {
        add_subnets: minus(&want.subnets, &have.subnets),
        remove_subnets: minus(&have.subnets, &want.subnets),
        add_groups: minus(&want.security_groups, &have.security_groups),
        remove_groups: minus(&have.security_groups, &want.security_groups),
        private_dns: changed(&want.private_dns, &have.private_dns),
        policy: (want.policy.canonical() != have.policy.canonical()).then(|| want.policy.clone()),
    };
    (edit != EndpointEdit::default()).then(|| Edit::ModifyEndpoint(edit.into()))
}

fn changed<T: Clone + PartialEq>(want: &T, have: &T) -> Option<T> {
    (want != have).then(|| want.clone())
}

fn minus<T: Clone + PartialEq>(all: &[T], others: &[T]) -> Vec<T> {
    all.iter()
        .filter(|item| !others.contains(item))
        .cloned()
        .collect()
}

fn same_set<T: Clone + PartialEq>(a: &[T], b: &[T]) -> bool {
    minus(a, b).is_empty() && minus(b, a).is_empty()
}

/// The entries of `all` that `others` lacks or has differently.
fn differing<'a, V>(
    all: &'a BTreeMap<String, V>,
    others: &'a BTreeMap<String, V>,
    same: impl Fn(&V, &V) -> bool,
) -> impl Iterator<Item = (&'a String, &'a V)> {
    all.iter()
        .filter(move |(key, value)| !others.get(*key).is_some_and(|other| same(value, other)))
}
