//! The survey that `apply` would leave behind. Ids are the blueprint's addresses, in angle brackets.

#![warn(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeMap;

use super::*;
use crate::model::config::{Config, egress};
use crate::model::tags;
use crate::provision::blueprint::manager_peering;
use crate::provision::description::AclEntry;
use crate::provision::resource::{Address, Kind, Spec};

/// Without a transit gateway, where a private range of `network.allow_cidrs` leads is the user's affair.
const SUPPLIED: &str = "<the gateway that you supply>";

impl Survey {
    /// A blueprint's network and roles, in an account that holds nothing else. A boundary only takes away, and is left
    /// out.
    pub fn of_design(
        config: &Config,
        resources: &BTreeMap<Address, Spec>,
        partition: &str,
        account: &str,
    ) -> Self {
        let specs: BTreeMap<_, _> = resources
            .iter()
            .map(|(address, spec)| (format!("<{address}>"), spec))
            .collect();
        let (mut vpcs, mut resolvers) = (vec![], BTreeMap::new());
        for (id, vpc) in of_kind(&specs, Spec::try_as_vpc_ref) {
            let resolver = resolver(&specs, &id, vpc.dns_support);
            resolvers.insert(id.clone(), Seen::Value(resolver));
            let ranges = vpc.ranges();
            vpcs.push(Vpc {
                id,
                ranges,
                ..Vpc::default()
            });
        }
        let (mut subnets, mut acls) = (vec![], vec![]);
        for (id, subnet) in of_kind(&specs, Spec::try_as_subnet_ref) {
            acls.push(default_acl(&subnet.vpc, &id));
            subnets.push(Subnet {
                id,
                vpc: subnet.vpc.clone(),
                ranges: vec![subnet.cidr.clone()],
                public_addresses: subnet.public_addresses,
                assigns_ipv6: false,
            });
        }
        let peerings = of_kind(&specs, Spec::try_as_peering_ref)
            .flat_map(|(id, peering)| both_ways(&specs, &id, peering, account))
            .collect();
        let link = |peering: Address, service: &str| {
            Some(Seen::Value(ServiceLink {
                vpc: resources.get(&peering)?.try_as_peering_ref()?.vpc.clone(),
                peering: format!("<{peering}>"),
                group: Some(format!("<{}>", Kind::SecurityGroup.named(service))),
                members: Vec::new(),
            }))
        };
        let (mut groups, mut rules) = (vec![], vec![]);
        for (id, group) in of_kind(&specs, Spec::try_as_security_group_ref) {
            rules.extend(group.rules.iter().map(|rule| GroupRule {
                id: "the rule".into(),
                group: id.clone(),
                rule: rule.clone(),
            }));
            let (vpc, name) = (group.vpc.clone(), group.name.clone());
            groups.push(Group { id, vpc, name });
        }
        let tables = of_kind(&specs, Spec::try_as_route_table_ref)
            .map(|(id, table)| route_table(config, &specs, id, table))
            .collect();
        let endpoints = of_kind(&specs, Spec::try_as_endpoint_ref).map(|(id, endpoint)| Endpoint {
            id,
            vpc: endpoint.vpc.clone(),
            service: endpoint.service.clone(),
            kind: "interface".into(),
            subnets: endpoint.subnets.clone(),
            groups: endpoint.security_groups.clone(),
            policy: Some(endpoint.policy.value().clone()),
            ..Endpoint::default()
        });
        let principals = of_kind(&specs, Spec::try_as_role_ref).map(|(id, role)| Principal {
            name: role.name.clone(),
            arn: format!("arn:{partition}:iam::{account}:role/{}", role.name),
            trust: Some(role.trust.value().clone()),
            inline: (role.inline_policies.iter())
                .map(|(name, it)| (name.clone(), it.value().clone()))
                .collect(),
            attached: role.attached_policies.clone(),
            profiles: of_kind(&specs, Spec::try_as_instance_profile_ref)
                .filter(|(_, profile)| profile.role.as_ref() == Some(&id))
                .map(|(id, _)| id)
                .collect(),
            ..Principal::default()
        });
        Self {
            designed: true,
            partition: partition.into(),
            vpcs: Seen::Value(vpcs),
            subnets: Seen::Value(subnets),
            route_tables: Seen::Value(tables),
            network_acls: Seen::Value(acls),
            groups: Seen::Value(groups),
            rules: Seen::Value(rules),
            interfaces: Seen::Value(balancer_interfaces(&specs)),
            endpoints: Seen::Value(endpoints.collect()),
            peerings: Seen::Value(peerings),
            manager_link: link(manager_peering(), tags::MANAGER),
            proxy_link: link(Kind::Peering.named(tags::PROXY), tags::PROXY),
            proxy_rules: Rules::of(config).map(Seen::Value),
            resolvers,
            volumes: Seen::Value(Vec::new()),
            directory: Seen::Value(Directory {
                principals: principals.collect(),
                ..Directory::default()
            }),
            default_host_role: Seen::Value(None),
            ..Self::default()
        }
    }
}

type Specs<'a> = BTreeMap<String, &'a Spec>;

/// The specs that `pick` takes, each with its id.
fn of_kind<'a, K: 'a>(
    specs: &'a Specs<'a>,
    pick: fn(&Spec) -> Option<&K>,
) -> impl Iterator<Item = (String, &'a K)> {
    (specs.iter()).filter_map(move |(id, spec)| Some((id.clone(), pick(spec)?)))
}

/// An address that AWS chooses for a load balancer may be any of its subnet's.
fn balancer_interfaces(specs: &Specs<'_>) -> Vec<Interface> {
    let mut interfaces = Vec::new();
    for (id, balancer) in of_kind(specs, Spec::try_as_load_balancer_ref) {
        let subnets = of_kind(specs, Spec::try_as_subnet_ref);
        for (subnet, spec) in subnets.filter(|(it, _)| balancer.subnets.contains(it)) {
            let zone = balancer.subnets.iter().position(|it| *it == subnet);
            let address = zone.and_then(|it| balancer.addresses.get(it));
            interfaces.push(Interface {
                id: id.clone(),
                vpc: spec.vpc.clone(),
                subnet,
                kind: Interface::LOAD_BALANCER.into(),
                groups: balancer.security_groups.clone(),
                addresses: vec![address.unwrap_or(&spec.cidr).clone()],
                public_addresses: Vec::from_iter(
                    balancer
                        .public
                        .then(|| Interface::SOME_PUBLIC_ADDRESS.into()),
                ),
                ..Interface::default()
            });
        }
    }
    interfaces
}

fn route_table(
    config: &Config,
    specs: &Specs<'_>,
    id: String,
    table: &crate::provision::resource::RouteTable,
) -> RouteTable {
    let route = |destination: String, target: &str| Route {
        destination,
        target: target.into(),
        blackhole: false,
    };
    let mut routes: Vec<_> = table
        .routes
        .iter()
        .map(|(to, target)| route(to.clone(), target))
        .collect();
    if let Some(Spec::Vpc(vpc)) = specs.get(&table.vpc) {
        routes.extend(vpc.ranges().into_iter().map(|it| route(it, "local")));
    }
    let private = config
        .network
        .allow_cidrs
        .iter()
        .filter(|it| egress::is_private(**it) && config.network.transit_gateway.is_none());
    if id == format!("<{}>", Kind::RouteTable.named(tags::HOSTS)) {
        routes.extend(private.map(|range| route(range.to_string(), SUPPLIED)));
    }
    let uses =
        |spec: &Spec| matches!(spec, Spec::Subnet(it) if it.route_table.as_ref() == Some(&id));
    let subnets = specs
        .iter()
        .filter(|(_, it)| uses(it))
        .map(|(id, _)| id.clone())
        .collect();
    RouteTable {
        id,
        vpc: table.vpc.clone(),
        main: false,
        subnets,
        routes,
    }
}

fn both_ways(
    specs: &Specs<'_>,
    id: &str,
    peering: &crate::provision::resource::Peering,
    account: &str,
) -> [Peering; 2] {
    let (one, other) = (&peering.vpc, &peering.peer_vpc);
    [(one, other), (other, one)].map(|(vpc, peer)| Peering {
        id: id.into(),
        vpc: vpc.clone(),
        peer: peer.clone(),
        peer_account: account.into(),
        peer_ranges: match specs.get(peer) {
            Some(Spec::Vpc(peer)) => peer.ranges(),
            _ => Vec::new(),
        },
    })
}

fn default_acl(vpc: &str, subnet: &str) -> NetworkAcl {
    let entry = |egress| AclEntry {
        number: 100,
        egress,
        allow: true,
        protocol: "-1".into(),
        ports: None,
        range: egress::EVERYWHERE.to_string(),
    };
    NetworkAcl {
        id: "<default network ACL>".into(),
        vpc: vpc.into(),
        subnets: vec![subnet.into()],
        entries: vec![entry(false), entry(true)],
    }
}

fn resolver(specs: &Specs<'_>, vpc: &str, enabled: bool) -> Resolver {
    let mut resolver = Resolver {
        enabled,
        ..Resolver::default()
    };
    for spec in specs.values() {
        if let Spec::DnsAssociation(association) = spec
            && association.vpc == vpc
            && let Some(Spec::DnsRuleGroup(group)) = specs.get(&association.rule_group)
        {
            resolver.fail_open = association.fail_open;
            resolver
                .rules
                .extend(group.rules.iter().map(|rule| ResolverRule {
                    group: association.rule_group.clone(),
                    priority: rule.priority,
                    action: rule.action.clone(),
                    query_type: rule.query_type.clone(),
                    domains: match specs.get(&rule.domain_list) {
                        Some(Spec::DnsDomainList(list)) => Some(list.domains.clone()),
                        _ => None,
                    },
                }));
        }
    }
    resolver.rules.sort_by_key(|rule| rule.priority);
    resolver
}
