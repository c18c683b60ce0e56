//! The request that creates a resource: how much of the spec it takes, and when it is refused.

use ipnet::Ipv4Net;
use onehost_core::model::tags::Tags;
use onehost_core::provision::resource::{DefaultSecurityGroup, Direction, Kind, Rule, Spec};
use onehost_engine::cloud::Reply;

use super::{Acceptance, Resources, actions, delete};
use crate::Account;
use crate::faults::refusal;

/// The name that AWS knows a resource by, for kinds that have one.
pub(super) fn name(spec: &Spec) -> Option<&str> {
    Some(match spec {
        Spec::Table(it) => &it.name,
        Spec::Parameter(it) => &it.name,
        Spec::LogGroup(it) => &it.name,
        Spec::Bucket(it) => &it.name,
        Spec::SigningKey(it) => &it.name,
        Spec::Role(it) => &it.name,
        Spec::InstanceProfile(it) => &it.name,
        Spec::Document(it) => &it.name,
        Spec::SecurityGroup(it) => &it.name,
        Spec::DefaultSecurityGroup(_) => "default",
        Spec::DnsDomainList(it) => &it.name,
        Spec::DnsRuleGroup(it) => &it.name,
        Spec::DnsAssociation(it) => &it.name,
        Spec::QueryLog(it) => &it.name,
        Spec::LaunchTemplate(it) => &it.name,
        Spec::TargetGroup(it) => &it.name,
        Spec::LoadBalancer(it) => &it.name,
        Spec::ScalingGroup(it) => &it.name,
        Spec::Alarm(it) => &it.name,
        _ => return None,
    })
}

fn all_traffic(direction: Direction, peer: &str) -> Rule {
    Rule {
        direction,
        protocol: "-1".into(),
        ports: None,
        peer: peer.into(),
        why: String::new(),
    }
}

/// What one request makes of `spec`. The rest has AWS's defaults until it is edited.
fn as_created(mut spec: Spec) -> Spec {
    match &mut spec {
        Spec::Table(it) => it.point_in_time_recovery = false,
        Spec::LogGroup(it) => it.retention_days = None,
        Spec::Bucket(it) => {
            (it.public_access_blocked, it.policy) = (false, None);
            it.expiry.clear();
            it.lock_days = None;
        }
        Spec::SigningKey(it) => it.has_alias = false,
        Spec::Role(it) => {
            it.inline_policies.clear();
            it.attached_policies.clear();
        }
        Spec::InstanceProfile(it) => it.role = None,
        Spec::Document(it) => it.shared_with.clear(),
        Spec::Vpc(it) => (it.further_cidr, it.dns_support, it.dns_hostnames) = (None, true, false),
        Spec::TargetGroup(it) => it.attributes.clear(),
        Spec::LoadBalancer(it) => (it.cross_zone, it.listeners) = (false, Vec::new()),
        Spec::Peering(it) => it.accepted = false,
        Spec::InternetGateway(it) => it.vpc = None,
        Spec::RouteTable(it) => it.routes.clear(),
        Spec::Subnet(it) => (it.public_addresses, it.route_table) = (false, None),
        Spec::SecurityGroup(it) => it.rules = vec![all_traffic(Direction::Egress, "0.0.0.0/0")],
        Spec::DnsDomainList(it) => it.domains.clear(),
        Spec::DnsRuleGroup(it) => it.rules.clear(),
        Spec::DnsAssociation(it) => it.fail_open = false,
        Spec::QueryLog(it) => it.vpcs.clear(),
        Spec::DefaultSecurityGroup(_) => panic!("AWS makes a VPC's default group"),
        Spec::Parameter(_)
        | Spec::ElasticIp(_)
        | Spec::NatGateway(_)
        | Spec::TransitAttachment(_)
        | Spec::Endpoint(_)
        | Spec::FlowLog(_)
        | Spec::ScalingGroup(_)
        | Spec::Alarm(_)
        | Spec::LaunchTemplate(_) => {}
    }
    spec
}

fn overlap(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| it.parse::<Ipv4Net>().expect("it is a range"));
    one.contains(&other) || other.contains(&one)
}

impl Resources {
    /// It lets its members reach each other, and anything else.
    pub(super) fn add_default_group(&mut self, vpc: &str) {
        let (vpc, rules) = (vpc.to_owned(), Vec::new());
        let spec = Spec::DefaultSecurityGroup(DefaultSecurityGroup { vpc, rules });
        let id = self.insert(spec, Tags::new());
        *self.rules_mut(&id) = vec![
            all_traffic(Direction::Ingress, &id),
            all_traffic(Direction::Egress, "0.0.0.0/0"),
        ];
    }

    /// The active peering between two VPCs, whichever asked for it.
    pub(super) fn peering_between(&self, one: &str, other: &str) -> Option<&str> {
        let joins = |spec: &Spec| {
            matches!(spec, Spec::Peering(it) if it.accepted
                && [[one, other], [other, one]].contains(&[it.vpc.as_str(), it.peer_vpc.as_str()]))
        };
        Some(&self.of_kind(Kind::Peering).find(|it| joins(&it.spec))?.id)
    }

    /// Whether a VPC has an attachment to a transit gateway that its owner has accepted.
    pub(super) fn is_attached_to(&self, vpc: &str, gateway: &str) -> bool {
        let joins = |spec: &Spec| matches!(spec, Spec::TransitAttachment(it) if it.vpc == vpc && it.gateway == gateway);
        self.transit_gateways.get(gateway) == Some(&Acceptance::Given)
            && self
                .of_kind(Kind::TransitAttachment)
                .any(|it| joins(&it.spec))
    }

    /// The code and the message with which AWS refuses `spec`, given what exists.
    fn conflict(&self, spec: &Spec) -> Option<(&'static str, String)> {
        let vpc = self.vpc_of(spec);
        let mut siblings =
            (self.of_kind(spec.kind()).map(|it| &it.spec)).filter(|it| self.vpc_of(it) == vpc);
        match spec {
            Spec::Subnet(new)
                if !(self.vpc(&new.vpc)?.ranges().iter()).any(|it| overlap(it, &new.cidr)) =>
            {
                Some((
                    "InvalidSubnet.Range",
                    format!("The CIDR '{}' is invalid", new.cidr),
                ))
            }
            Spec::Subnet(new) => siblings
                .any(|it| matches!(it, Spec::Subnet(it) if overlap(&it.cidr, &new.cidr)))
                .then(|| {
                    let message = format!("The CIDR '{}' conflicts with another subnet", new.cidr);
                    ("InvalidSubnet.Conflict", message)
                }),
            Spec::Peering(new) => self.peering_between(&new.vpc, &new.peer_vpc).map(|id| {
                let message = format!("{id} already joins these VPCs");
                ("VpcPeeringConnectionAlreadyExists", message)
            }),
            Spec::TransitAttachment(new) if !self.transit_gateways.contains_key(&new.gateway) => {
                Some((
                    "InvalidTransitGatewayID.NotFound",
                    format!("{} does not exist", new.gateway),
                ))
            }
            Spec::TransitAttachment(new) => siblings
                .any(|it| matches!(it, Spec::TransitAttachment(it) if it.gateway == new.gateway))
                .then(|| {
                    (
                        "DuplicateTransitGatewayAttachment",
                        format!("{} has this VPC", new.gateway),
                    )
                }),
            Spec::Endpoint(new) if new.private_dns => {
                let vpc = self.vpc(&new.vpc)?;
                let message = "Enabling private DNS requires both DNS attributes of the VPC";
                (!vpc.dns_support || !vpc.dns_hostnames)
                    .then(|| ("InvalidParameter", message.into()))
            }
            _ => {
                let (code, wanted) = (actions::of(spec.kind()).duplicate?, name(spec)?);
                let is_taken = match spec {
                    Spec::Parameter(_) => self.parameters.contains_key(wanted),
                    _ => siblings.any(|it| name(it) == Some(wanted)),
                };
                is_taken.then(|| (code, format!("{wanted} already exists")))
            }
        }
    }
}

impl Account {
    /// Fails unless each of `needed` exists, and has been there for long enough to be known.
    pub(super) fn require_resources<'a>(
        &mut self,
        action: &'static str,
        needed: impl IntoIterator<Item = (Kind, &'a str)>,
    ) -> Reply<()> {
        for (kind, id) in needed {
            let exists = match kind {
                Kind::Parameter => self.resources.parameters.contains_key(id),
                Kind::SecurityGroup => self.resources.group(id).is_some(),
                _ => self.resources.get(kind, id).is_some(),
            };
            if !exists {
                return Err(actions::not_found(action, kind, id));
            }
            self.require_known(action, id)?;
        }
        Ok(())
    }

    pub(super) fn create_resource(&mut self, spec: Spec, tags: Tags, token: &str) -> Reply<String> {
        let api = actions::of(spec.kind());
        if let Some(id) = self.resources.tokens.get(token).filter(|_| api.idempotent) {
            return Ok(id.clone());
        }
        let spec = as_created(spec);
        self.require_resources(api.create, delete::needs(&spec))?;
        if let Spec::FlowLog(log) = &spec {
            self.require_resources(api.create, [(Kind::Vpc, log.vpc.as_str())])?;
        }
        if let Spec::ScalingGroup(group) = &spec {
            let subnets = group.subnets.iter().map(|it| (Kind::Subnet, it.as_str()));
            let template = (Kind::LaunchTemplate, group.template.as_str());
            self.require_resources(api.create, subnets.chain([template]))?;
        }
        if let Some((code, message)) = self.resources.conflict(&spec) {
            return Err(refusal(api.create, 400, code, &message));
        }
        let id = self.resources.insert(spec, tags);
        if api.idempotent {
            self.resources.tokens.insert(token.into(), id.clone());
        }
        if api.create.starts_with("ec2:") {
            self.created(&id, api.not_found);
        }
        Ok(id)
    }
}
