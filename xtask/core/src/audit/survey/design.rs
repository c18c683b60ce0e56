//! The survey that `apply` would leave behind. Ids are the blueprint's addresses, in angle brackets.

use std::collections::BTreeMap;

use super::*;
use crate::model::config::{Config, egress};
use crate::model::tags;
use crate::provision::blueprint::spec::Spec;
use crate::provision::blueprint::{Address, Kind};

/// Where a private range of `network.allow_cidrs` leads is the user's affair.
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
        let (mut vpcs, mut subnets, mut tables, mut acls) = (vec![], vec![], vec![], vec![]);
        let (mut groups, mut rules, mut endpoints, mut principals) =
            (vec![], vec![], vec![], vec![]);
        let mut resolvers = BTreeMap::new();
        let (mut peerings, mut manager_link) = (vec![], None);
        for (id, spec) in &specs {
            let id = id.clone();
            match spec {
                Spec::Vpc(vpc) => {
                    resolvers.insert(
                        id.clone(),
                        Seen::Value(resolver(&specs, &id, vpc.dns_support)),
                    );
                    vpcs.push(Vpc {
                        id,
                        ranges: vec![vpc.cidr.clone()],
                    });
                }
                Spec::Subnet(subnet) => {
                    acls.push(default_acl(&subnet.vpc, &id));
                    let (vpc, ranges) = (subnet.vpc.clone(), vec![subnet.cidr.clone()]);
                    subnets.push(Subnet {
                        id,
                        vpc,
                        ranges,
                        public_addresses: subnet.public_addresses,
                        assigns_ipv6: false,
                    });
                }
                Spec::Peering(peering) => {
                    peerings.extend(both_ways(&specs, &id, peering, account));
                    manager_link = Some(Seen::Value(ManagerLink {
                        peering: id,
                        vpc: peering.vpc.clone(),
                        group: Some(format!("<{}>", Kind::SecurityGroup.named(tags::MANAGER))),
                        members: Vec::new(),
                    }));
                }
                Spec::RouteTable(table) => tables.push(route_table(config, &specs, id, table)),
                Spec::SecurityGroup(group) => {
                    let own = group.rules.iter().cloned();
                    rules.extend(own.map(|rule| GroupRule {
                        id: "the rule".into(),
                        group: id.clone(),
                        rule,
                    }));
                    groups.push(Group {
                        id,
                        vpc: group.vpc.clone(),
                        name: group.name.clone(),
                    });
                }
                Spec::Endpoint(endpoint) => endpoints.push(Endpoint {
                    id,
                    vpc: endpoint.vpc.clone(),
                    service: endpoint.service.clone(),
                    kind: "interface".into(),
                    subnets: endpoint.subnets.clone(),
                    groups: endpoint.security_groups.clone(),
                    policy: Some(endpoint.policy.value().clone()),
                    ..Endpoint::default()
                }),
                Spec::Role(role) => {
                    let holds = |spec: &Spec| matches!(spec, Spec::InstanceProfile(it) if it.role.as_ref() == Some(&id));
                    principals.push(Principal {
                        name: role.name.clone(),
                        arn: format!("arn:{partition}:iam::{account}:role/{}", role.name),
                        trust: Some(role.trust.value().clone()),
                        inline: (role.inline_policies.iter())
                            .map(|(name, it)| (name.clone(), it.value().clone()))
                            .collect(),
                        attached: role.attached_policies.clone(),
                        profiles: specs
                            .iter()
                            .filter(|(_, it)| holds(it))
                            .map(|(id, _)| id.clone())
                            .collect(),
                        ..Principal::default()
                    });
                }
                _ => {}
            }
        }
        Self {
            designed: true,
            partition: partition.into(),
            vpcs: Seen::Value(vpcs),
            subnets: Seen::Value(subnets),
            route_tables: Seen::Value(tables),
            network_acls: Seen::Value(acls),
            groups: Seen::Value(groups),
            rules: Seen::Value(rules),
            interfaces: Seen::Value(Vec::new()),
            endpoints: Seen::Value(endpoints),
            peerings: Seen::Value(peerings),
            manager_link,
            resolvers,
            volumes: Seen::Value(Vec::new()),
            directory: Seen::Value(Directory {
                principals,
                ..Directory::default()
            }),
            default_host_role: Seen::Value(None),
            ..Self::default()
        }
    }
}

type Specs<'a> = BTreeMap<String, &'a Spec>;

fn route_table(
    config: &Config,
    specs: &Specs<'_>,
    id: String,
    table: &crate::provision::blueprint::spec::RouteTable,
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
        routes.push(route(vpc.cidr.clone(), "local"));
    }
    let private = config
        .network
        .allow_cidrs
        .iter()
        .filter(|it| egress::is_private(**it));
    routes.extend(private.map(|range| route(range.to_string(), SUPPLIED)));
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
    peering: &crate::provision::blueprint::spec::Peering,
    account: &str,
) -> [Peering; 2] {
    let (one, other) = (&peering.vpc, &peering.peer_vpc);
    [(one, other), (other, one)].map(|(vpc, peer)| Peering {
        id: id.into(),
        vpc: vpc.clone(),
        peer: peer.clone(),
        peer_account: account.into(),
        peer_ranges: match specs.get(peer) {
            Some(Spec::Vpc(peer)) => vec![peer.cidr.clone()],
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
