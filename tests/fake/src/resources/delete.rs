//! The request that deletes a resource, and what keeps it from being deleted.

use onehost_core::provision::resource::{Kind, Rule, Spec};
use onehost_engine::cloud::Reply;

use super::{Resources, actions};
use crate::Account;
use crate::faults::refusal;

fn each(kind: Kind, ids: &[String]) -> impl Iterator<Item = (Kind, &str)> {
    ids.iter().map(move |id| (kind, id.as_str()))
}

fn groups_named_by(rules: &[Rule]) -> impl Iterator<Item = (Kind, &str)> {
    let peers = rules.iter().map(|rule| rule.peer.as_str());
    (peers.filter(|peer| peer.starts_with("sg-"))).map(|id| (Kind::SecurityGroup, id))
}

/// What AWS does not delete while `spec` exists. It lets the target of a route go, and a flow
/// log's group, and whatever a launch template or an Auto Scaling group names.
pub(super) fn needs(spec: &Spec) -> Vec<(Kind, &str)> {
    let one = |kind, id| each(kind, std::slice::from_ref(id));
    let vpc = |id| one(Kind::Vpc, id);
    match spec {
        Spec::InstanceProfile(it) => each(Kind::Role, it.role.as_slice()).collect(),
        Spec::Peering(it) => vpc(&it.vpc).chain(vpc(&it.peer_vpc)).collect(),
        Spec::InternetGateway(it) => each(Kind::Vpc, it.vpc.as_slice()).collect(),
        Spec::RouteTable(it) => vpc(&it.vpc).collect(),
        Spec::Subnet(it) => (vpc(&it.vpc))
            .chain(each(Kind::RouteTable, it.route_table.as_slice()))
            .collect(),
        Spec::NatGateway(it) => one(Kind::Subnet, &it.subnet)
            .chain(one(Kind::ElasticIp, &it.elastic_ip))
            .collect(),
        Spec::TransitAttachment(it) => vpc(&it.vpc)
            .chain(each(Kind::Subnet, &it.subnets))
            .collect(),
        Spec::SecurityGroup(it) => vpc(&it.vpc).chain(groups_named_by(&it.rules)).collect(),
        Spec::DefaultSecurityGroup(it) => groups_named_by(&it.rules).collect(),
        Spec::Endpoint(it) => (vpc(&it.vpc))
            .chain(each(Kind::Subnet, &it.subnets))
            .chain(each(Kind::SecurityGroup, &it.security_groups))
            .collect(),
        Spec::DnsRuleGroup(it) => (it.rules.iter())
            .flat_map(|rule| one(Kind::DnsDomainList, &rule.domain_list))
            .collect(),
        Spec::DnsAssociation(it) => (vpc(&it.vpc))
            .chain(one(Kind::DnsRuleGroup, &it.rule_group))
            .collect(),
        Spec::QueryLog(it) => it.vpcs.iter().flat_map(vpc).collect(),
        Spec::LoadBalancer(it) => each(Kind::Subnet, &it.subnets)
            .chain(each(Kind::SecurityGroup, &it.security_groups))
            .chain(
                it.listeners
                    .iter()
                    .flat_map(|it| one(Kind::TargetGroup, &it.target_group)),
            )
            .collect(),
        Spec::TargetGroup(_)
        | Spec::ScalingGroup(_)
        | Spec::Alarm(_)
        | Spec::Table(_)
        | Spec::Parameter(_)
        | Spec::LogGroup(_)
        | Spec::Bucket(_)
        | Spec::SigningKey(_)
        | Spec::Role(_)
        | Spec::Document(_)
        | Spec::Vpc(_)
        | Spec::ElasticIp(_)
        | Spec::FlowLog(_)
        | Spec::DnsDomainList(_)
        | Spec::LaunchTemplate(_) => Vec::new(),
    }
}

impl Resources {
    /// Takes a resource out of the account, with no check. A VPC takes its default group and its flow logs along.
    pub fn remove(&mut self, kind: Kind, id: &str) {
        if kind == Kind::Parameter {
            self.parameters.remove(id);
        }
        if kind == Kind::Vpc {
            for part in [Kind::DefaultSecurityGroup, Kind::FlowLog] {
                let vpc = [id.to_owned()];
                let ids: Vec<_> = self.in_vpcs(part, &vpc).map(|it| it.id.clone()).collect();
                ids.iter().for_each(|id| self.remove(part, id));
            }
        }
        self.records.entry(kind).or_default().remove(id);
    }
}

impl Account {
    /// Whether something of the resource's own has to be undone first.
    fn is_attached(&self, spec: &Spec) -> bool {
        match spec {
            Spec::Table(it) => it.deletion_protection,
            Spec::Bucket(it) => {
                self.objects.keys().any(|(bucket, _)| *bucket == it.name)
                    || self
                        .locked_objects
                        .iter()
                        .any(|(bucket, ..)| *bucket == it.name)
            }
            Spec::Role(it) => !it.inline_policies.is_empty() || !it.attached_policies.is_empty(),
            Spec::InstanceProfile(it) => it.role.is_some(),
            Spec::Document(it) => !it.shared_with.is_empty(),
            Spec::InternetGateway(it) => it.vpc.is_some(),
            _ => false,
        }
    }

    fn is_used(&self, kind: Kind, id: &str) -> bool {
        let mut others =
            (self.resources.all()).filter(|it| (it.kind(), it.id.as_str()) != (kind, id));
        others.any(|it| needs(&it.spec).contains(&(kind, id)))
            || (self.interfaces().iter())
                .any(|it| it.subnet == id || it.groups.iter().any(|group| group == id))
            || (self.resources.gateway_endpoints.iter()).any(|it| it.vpc == id)
    }

    pub(super) fn delete_resource(&mut self, kind: Kind, id: &str) -> Reply<()> {
        assert_ne!(kind, Kind::DefaultSecurityGroup, "it goes with its VPC");
        let api = actions::of(kind);
        self.require_resources(api.delete, [(kind, id)])?;
        let found = self.resources.get(kind, id);
        if found.is_some_and(|it| self.is_attached(&it.spec)) || self.is_used(kind, id) {
            let message = format!("The {kind} '{id}' has dependencies and cannot be deleted");
            return Err(refusal(api.delete, 400, api.in_use, &message));
        }
        match kind {
            Kind::Table => self.drop_table(id),
            Kind::ScalingGroup => self.empty_group(id),
            Kind::LogGroup => self.log_streams.retain(|(group, _), _| group != id),
            _ => {}
        }
        self.resources.remove(kind, id);
        Ok(())
    }
}
