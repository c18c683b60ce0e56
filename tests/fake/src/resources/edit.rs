//! The requests that change a resource.

use onehost_core::provision::resource::{
    BucketEdit, DefaultSecurityGroup, DnsAssociationEdit, DnsDomainListEdit, DnsRuleGroupEdit,
    DocumentEdit, Edit, Endpoint, EndpointEdit, InstanceProfileEdit, InternetGatewayEdit, Kind,
    LaunchTemplateEdit, LogGroupEdit, ParameterEdit, PeeringEdit, RoleEdit, RouteTableEdit, Rule,
    SecurityGroup, SecurityGroupEdit, SigningKeyEdit, Spec, SubnetEdit, TableEdit, VpcEdit,
};
use onehost_engine::cloud::Reply;

use super::{Resources, actions, part_id};
use crate::Account;
use crate::faults::refusal;

/// The code of the error with which AWS refuses an edit.
type Refusal = &'static str;

fn ensure(holds: bool, otherwise: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// Removes the items that match. It is an error if none does.
fn remove<T>(
    items: &mut Vec<T>,
    matches: impl Fn(&T) -> bool,
    otherwise: Refusal,
) -> Result<(), Refusal> {
    ensure(items.iter().any(&matches), otherwise)?;
    items.retain(|item| !matches(item));
    Ok(())
}

pub(super) fn rule_id(group: &str, rule: &Rule) -> String {
    part_id("sgr", &format!("{group} {}", rule.label()))
}

/// The kind of resource that a route's target is.
pub(super) fn kind_of_target(target: &str) -> Kind {
    match target.split('-').next() {
        Some("nat") => Kind::NatGateway,
        Some("pcx") => Kind::Peering,
        _ => Kind::InternetGateway,
    }
}

/// The other resources that an edit names.
fn named_by(edit: &Edit) -> Vec<(Kind, &str)> {
    match edit {
        Edit::InstanceProfile(InstanceProfileEdit::AddRole(role)) => vec![(Kind::Role, role)],
        Edit::InternetGateway(InternetGatewayEdit::Attach { vpc }) => vec![(Kind::Vpc, vpc)],
        Edit::TransitAttachment(edit) => edit
            .add_subnets
            .iter()
            .map(|id| (Kind::Subnet, id.as_str()))
            .collect(),
        Edit::RouteTable(RouteTableEdit::CreateRoute { target, .. })
            if !target.starts_with("tgw-") =>
        {
            vec![(kind_of_target(target), target)]
        }
        Edit::Subnet(SubnetEdit::Associate { route_table })
        | Edit::Subnet(SubnetEdit::Reassociate { route_table, .. }) => {
            vec![(Kind::RouteTable, route_table)]
        }
        Edit::DnsRuleGroup(DnsRuleGroupEdit::CreateRule(rule)) => {
            vec![(Kind::DnsDomainList, &rule.domain_list)]
        }
        Edit::SecurityGroup(SecurityGroupEdit::Authorize(_, rules))
        | Edit::DefaultSecurityGroup(SecurityGroupEdit::Authorize(_, rules)) => {
            (rules.iter().map(|rule| rule.peer.as_str()))
                .filter(|peer| peer.starts_with("sg-"))
                .map(|group| (Kind::SecurityGroup, group))
                .collect()
        }
        _ => Vec::new(),
    }
}

fn modify_endpoint(endpoint: &mut Endpoint, edit: EndpointEdit) {
    (endpoint.subnets).retain(|it| !edit.remove_subnets.contains(it));
    endpoint.subnets.extend(edit.add_subnets);
    (endpoint.security_groups).retain(|it| !edit.remove_groups.contains(it));
    endpoint.security_groups.extend(edit.add_groups);
    endpoint.private_dns = edit.private_dns.unwrap_or(endpoint.private_dns);
    if let Some(policy) = edit.policy {
        endpoint.policy = policy;
    }
}

/// An edit of what is in the spec.
fn apply(id: &str, spec: &mut Spec, edit: Edit) -> Result<(), Refusal> {
    match (spec, edit) {
        (Spec::Table(it), Edit::Table(TableEdit::SetRecovery(on))) => {
            it.point_in_time_recovery = on
        }
        (Spec::Table(it), Edit::Table(TableEdit::SetDeletionProtection(on))) => {
            it.deletion_protection = on
        }
        (Spec::LogGroup(it), Edit::LogGroup(LogGroupEdit::SetRetention(days))) => {
            it.retention_days = Some(days)
        }
        (Spec::Bucket(it), Edit::Bucket(BucketEdit::BlockPublicAccess)) => {
            it.public_access_blocked = true
        }
        (Spec::Bucket(it), Edit::Bucket(BucketEdit::SetPolicy(policy))) => it.policy = Some(policy),
        (Spec::Bucket(it), Edit::Bucket(BucketEdit::SetLifecycle(rules))) => {
            (it.expiry, it.other_lifecycle_rules) = (rules, Vec::new());
        }
        (Spec::Bucket(it), Edit::Bucket(BucketEdit::SetLock(days))) => it.lock_days = Some(days),
        (Spec::SigningKey(it), Edit::SigningKey(edit)) => match edit {
            SigningKeyEdit::CreateAlias => it.has_alias = true,
            SigningKeyEdit::DeleteAlias => it.has_alias = false,
            SigningKeyEdit::CancelDeletion => it.is_to_be_deleted = false,
            SigningKeyEdit::Enable => it.enabled = true,
        },
        (Spec::Role(it), Edit::Role(RoleEdit::SetBoundary(arn))) => it.boundary = Some(arn),
        (Spec::Role(it), Edit::Role(RoleEdit::SetTrust(policy))) => it.trust = policy,
        (Spec::Role(it), Edit::Role(RoleEdit::PutPolicy(name, policy))) => {
            it.inline_policies.insert(name, policy);
        }
        (Spec::Role(it), Edit::Role(RoleEdit::DeletePolicy(name))) => {
            it.inline_policies.remove(&name).ok_or("NoSuchEntity")?;
        }
        (Spec::Role(it), Edit::Role(RoleEdit::DetachPolicy(arn))) => {
            remove(&mut it.attached_policies, |it| *it == arn, "NoSuchEntity")?;
        }
        (Spec::InstanceProfile(it), Edit::InstanceProfile(InstanceProfileEdit::AddRole(role))) => {
            ensure(it.role.is_none(), "EntityAlreadyExists")?;
            it.role = Some(role);
        }
        (
            Spec::InstanceProfile(it),
            Edit::InstanceProfile(InstanceProfileEdit::RemoveRole(role)),
        ) => {
            it.role.take_if(|it| *it == role).ok_or("NoSuchEntity")?;
        }
        (Spec::Document(it), Edit::Document(DocumentEdit::Unshare(account))) => {
            it.shared_with.retain(|it| *it != account)
        }
        (Spec::Vpc(it), Edit::Vpc(VpcEdit::SetDnsSupport(on))) => it.dns_support = on,
        (Spec::Vpc(it), Edit::Vpc(VpcEdit::SetDnsHostnames(on))) => it.dns_hostnames = on,
        (Spec::Vpc(it), Edit::Vpc(VpcEdit::AddRange(range))) => {
            ensure(it.further_cidr.is_none(), "CidrConflict")?;
            it.further_cidr = Some(range);
        }
        (Spec::TransitAttachment(it), Edit::TransitAttachment(edit)) => {
            it.subnets.retain(|id| !edit.remove_subnets.contains(id));
            it.subnets.extend(edit.add_subnets);
        }
        (Spec::Peering(it), Edit::Peering(PeeringEdit::Accept)) => it.accepted = true,
        (Spec::InternetGateway(it), Edit::InternetGateway(InternetGatewayEdit::Attach { vpc })) => {
            ensure(it.vpc.is_none(), "Resource.AlreadyAssociated")?;
            it.vpc = Some(vpc);
        }
        (Spec::InternetGateway(it), Edit::InternetGateway(InternetGatewayEdit::Detach { vpc })) => {
            (it.vpc.take_if(|it| *it == vpc)).ok_or("Gateway.NotAttached")?;
        }
        (
            Spec::RouteTable(it),
            Edit::RouteTable(RouteTableEdit::CreateRoute {
                destination,
                target,
            }),
        ) => {
            ensure(!it.routes.contains_key(&destination), "RouteAlreadyExists")?;
            it.routes.insert(destination, target);
        }
        (Spec::RouteTable(it), Edit::RouteTable(RouteTableEdit::DeleteRoute { destination })) => {
            (it.routes.remove(&destination)).ok_or("InvalidRoute.NotFound")?;
        }
        (Spec::Subnet(it), Edit::Subnet(SubnetEdit::SetPublicAddresses(on))) => {
            it.public_addresses = on
        }
        (Spec::Subnet(it), Edit::Subnet(SubnetEdit::Associate { route_table })) => {
            ensure(it.route_table.is_none(), "Resource.AlreadyAssociated")?;
            it.route_table = Some(route_table);
        }
        (Spec::Subnet(it), Edit::Subnet(SubnetEdit::Reassociate { route_table, .. })) => {
            ensure(it.route_table.is_some(), "InvalidAssociationID.NotFound")?;
            it.route_table = Some(route_table);
        }
        (
            Spec::SecurityGroup(SecurityGroup { rules, .. })
            | Spec::DefaultSecurityGroup(DefaultSecurityGroup { rules, .. }),
            Edit::SecurityGroup(edit) | Edit::DefaultSecurityGroup(edit),
        ) => edit_rules(id, rules, edit)?,
        (Spec::Endpoint(it), Edit::Endpoint(edit)) => modify_endpoint(it, edit),
        (
            Spec::DnsDomainList(it),
            Edit::DnsDomainList(DnsDomainListEdit::ReplaceDomains(domains)),
        ) => it.domains = domains,
        (Spec::DnsRuleGroup(it), Edit::DnsRuleGroup(DnsRuleGroupEdit::CreateRule(rule))) => {
            let is_free = it.rules.iter().all(|it| it.priority != rule.priority);
            ensure(is_free, "ResourceExistsException")?;
            it.rules.push(rule);
        }
        (Spec::DnsRuleGroup(it), Edit::DnsRuleGroup(DnsRuleGroupEdit::DeleteRule(rule))) => {
            remove(&mut it.rules, |it| *it == rule, "ResourceNotFoundException")?;
        }
        (
            Spec::DnsAssociation(it),
            Edit::DnsAssociation(DnsAssociationEdit::SetPriority(priority)),
        ) => it.priority = priority,
        (
            Spec::DnsAssociation(it),
            Edit::DnsAssociation(DnsAssociationEdit::SetFailOpen { open, .. }),
        ) => it.fail_open = open,
        (spec, edit) => super::edit_services::apply(id, spec, edit)?,
    }
    Ok(())
}

fn edit_rules(group: &str, rules: &mut Vec<Rule>, edit: SecurityGroupEdit) -> Result<(), Refusal> {
    match edit {
        SecurityGroupEdit::Authorize(_, added) => {
            let is_new = |new: &Rule| rules.iter().all(|it| it.label() != new.label());
            ensure(added.iter().all(is_new), "InvalidPermission.Duplicate")?;
            rules.extend(added);
            Ok(())
        }
        SecurityGroupEdit::Revoke(direction, ids) => remove(
            rules,
            |it| it.direction == direction && ids.contains(&rule_id(group, it)),
            "InvalidSecurityGroupRuleId.NotFound",
        ),
    }
}

impl Resources {
    /// What the resource's state, or the rest of the network, has against an edit.
    fn admit(&self, kind: Kind, id: &str, edit: &Edit) -> Result<(), Refusal> {
        let vpc_of_group = |id: &str| self.vpc_of(&self.group(id)?.spec);
        match (edit, self.get(kind, id).map(|it| &it.spec)) {
            (
                Edit::SecurityGroup(SecurityGroupEdit::Authorize(..))
                | Edit::DefaultSecurityGroup(SecurityGroupEdit::Authorize(..)),
                _,
            ) => {
                let mut others = named_by(edit).into_iter();
                let is_reachable = others.all(|(_, other)| {
                    (vpc_of_group(id).zip(vpc_of_group(other))).is_some_and(|(own, other)| {
                        own == other || self.peering_between(own, other).is_some()
                    })
                });
                ensure(is_reachable, "InvalidGroup.NotFound")
            }
            (
                Edit::RouteTable(RouteTableEdit::CreateRoute { target, .. }),
                Some(Spec::RouteTable(it)),
            ) if target.starts_with("tgw-") => ensure(
                self.is_attached_to(&it.vpc, target),
                "InvalidTransitGatewayID.NotFound",
            ),
            (Edit::Peering(PeeringEdit::Accept), Some(Spec::Peering(it))) => ensure(
                self.peering_between(&it.vpc, &it.peer_vpc).is_none(),
                "InvalidStateTransition",
            ),
            (Edit::InternetGateway(InternetGatewayEdit::Attach { vpc }), _) => ensure(
                (self.in_vpcs(kind, std::slice::from_ref(vpc)).next()).is_none(),
                "Resource.AlreadyAssociated",
            ),
            // A NAT gateway has a public address.
            (Edit::InternetGateway(InternetGatewayEdit::Detach { vpc }), _) => ensure(
                (self.in_vpcs(Kind::NatGateway, std::slice::from_ref(vpc))).count() == 0,
                "DependencyViolation",
            ),
            (
                Edit::Tag(_)
                | Edit::Untag(_)
                | Edit::SigningKey(SigningKeyEdit::Enable | SigningKeyEdit::CreateAlias),
                Some(Spec::SigningKey(it)),
            ) => ensure(!it.is_to_be_deleted, "KMSInvalidStateException"),
            _ => Ok(()),
        }
    }

    /// The resource must exist.
    fn perform(&mut self, kind: Kind, id: &str, edit: Edit, token: &str) -> Result<(), Refusal> {
        self.admit(kind, id, &edit)?;
        match edit {
            Edit::Tag(tags) => self.tags_mut(kind, id).extend(tags),
            Edit::Untag(keys) => self.tags_mut(kind, id).retain(|key, _| !keys.contains(key)),
            Edit::Parameter(ParameterEdit::SetValue(parameter)) => {
                self.put_parameter(id, &parameter.text())
            }
            Edit::LaunchTemplate(LaunchTemplateEdit::NewVersion(template)) => {
                if self.tokens.insert(token.into(), id.into()).is_none() {
                    self.add_version(id, Spec::LaunchTemplate(template));
                }
            }
            Edit::LaunchTemplate(LaunchTemplateEdit::SetDefaultVersion(version)) => {
                let exists = self.template(id, &version).is_some();
                ensure(exists, "InvalidLaunchTemplateId.VersionNotFound")?;
                self.set_default_version(kind, id, &version);
            }
            edit => apply(id, self.spec_mut(kind, id), edit)?,
        }
        Ok(())
    }
}

impl Account {
    pub(super) fn edit_resource(
        &mut self,
        kind: Kind,
        id: &str,
        edit: Edit,
        token: &str,
    ) -> Reply<()> {
        let action = actions::of_edit(kind, &edit);
        if edit.kind().is_some_and(|suited| suited != kind) {
            let message = format!("{edit:?} does not apply to a {kind}");
            return Err(refusal(action, 400, "BadRequest", &message));
        }
        self.require_resources(action, [(kind, id)].into_iter().chain(named_by(&edit)))?;
        if let Edit::Bucket(BucketEdit::DeleteObject(object)) = edit {
            self.objects.remove(&(id.to_owned(), object.key));
            return Ok(());
        }
        self.resources
            .perform(kind, id, edit, token)
            .map_err(|code| {
                let message = format!("The {kind} '{id}' cannot be changed in that way");
                refusal(action, 400, code, &message)
            })
    }
}
