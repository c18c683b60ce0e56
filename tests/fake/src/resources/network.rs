//! The network as a survey shows it, with the parts that AWS adds by itself.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use onehost_core::audit::survey::{
    Endpoint, FlowLog, Group, GroupRule, Interface, NetworkAcl, Peering, Route, RouteTable, Subnet,
    Vpc,
};
use onehost_core::provision::account::Found;
use onehost_core::provision::description::AclEntry;
use onehost_core::provision::resource::{DefaultSecurityGroup, Kind, SecurityGroup, Spec};

use super::edit::{kind_of_target, rule_id};
use super::{Resources, create, part_id};
use crate::{ACCOUNT_ID, Account};

/// The id of the prefix list that gateway endpoints are routed by, and its range.
pub(super) const GATEWAY_PREFIX_LIST: (&str, &str) = ("pl-63a5400a", "52.216.0.0/15");

/// AWS keeps the first four addresses of a subnet.
const RESERVED_ADDRESSES: u32 = 4;

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}

fn route(destination: &str, target: &str) -> Route {
    Route {
        destination: destination.into(),
        target: target.into(),
        blackhole: false,
    }
}

impl Resources {
    pub(super) fn survey_vpcs(&self, vpcs: &[String]) -> Vec<Vpc> {
        let survey = |id: &String| {
            let ranges = self.vpc(id)?.ranges();
            Some(Vpc {
                id: id.clone(),
                owner: Some(
                    self.extras
                        .vpc_owners
                        .get(id)
                        .map_or(ACCOUNT_ID, String::as_str)
                        .into(),
                ),
                dhcp_options: Some(part_id("dopt", id)),
                ranges,
            })
        };
        vpcs.iter().filter_map(survey).collect()
    }

    pub(super) fn survey_subnets(&self, vpcs: &[String]) -> Vec<Subnet> {
        let survey = |found: &Found| {
            let subnet = self.subnet(&found.id)?;
            Some(Subnet {
                id: found.id.clone(),
                vpc: subnet.vpc.clone(),
                ranges: vec![subnet.cidr.clone()],
                public_addresses: subnet.public_addresses,
                assigns_ipv6: false,
            })
        };
        self.in_vpcs(Kind::Subnet, vpcs)
            .filter_map(survey)
            .collect()
    }

    /// A table with only the routes that AWS adds: the local ones, and those of gateway endpoints.
    fn bare_table(&self, id: String, vpc: &str) -> RouteTable {
        let subnets = self.of_kind(Kind::Subnet).filter(|found| {
            let subnet = found.spec.try_as_subnet_ref();
            subnet.is_some_and(|it| it.route_table.as_ref() == Some(&id))
        });
        let ranges = self.vpc(vpc).into_iter().flat_map(|it| it.ranges());
        let local = ranges.map(|range| route(&range, "local"));
        let to_endpoints = (self.gateway_endpoints.iter())
            .filter(|it| it.route_tables.contains(&id))
            .map(|it| route(GATEWAY_PREFIX_LIST.0, &it.id));
        RouteTable {
            vpc: vpc.into(),
            main: false,
            subnets: subnets.map(|it| it.id.clone()).collect(),
            routes: local.chain(to_endpoints).collect(),
            id: id.clone(),
        }
    }

    /// Each VPC has a main table.
    pub(super) fn survey_route_tables(&self, vpcs: &[String]) -> Vec<RouteTable> {
        let mut tables = Vec::new();
        for vpc in self.survey_vpcs(vpcs) {
            tables.push(RouteTable {
                main: true,
                ..self.bare_table(part_id("rtb", &vpc.id), &vpc.id)
            });
        }
        for found in self.in_vpcs(Kind::RouteTable, vpcs) {
            if let Spec::RouteTable(spec) = &found.spec {
                let mut table = self.bare_table(found.id.clone(), &spec.vpc);
                (table.routes).extend(spec.routes.iter().map(|(destination, target)| Route {
                    blackhole: self.get(kind_of_target(target), target).is_none()
                        && !self.is_attached_to(&spec.vpc, target),
                    ..route(destination, target)
                }));
                tables.push(table);
            }
        }
        tables
    }

    /// Each VPC's default list, which allows everything.
    pub(super) fn survey_acls(&self, vpcs: &[String]) -> Vec<NetworkAcl> {
        let entry = |(number, allow, egress)| AclEntry {
            number,
            egress,
            allow,
            protocol: "-1".into(),
            ports: None,
            range: "0.0.0.0/0".into(),
        };
        let entries = [
            (100, true, true),
            (32767, false, true),
            (100, true, false),
            (32767, false, false),
        ];
        let survey = |Vpc { id, .. }| NetworkAcl {
            id: part_id("acl", &id),
            subnets: (self.in_vpcs(Kind::Subnet, std::slice::from_ref(&id)))
                .map(|it| it.id.clone())
                .collect(),
            entries: entries.map(entry).into(),
            vpc: id.clone(),
        };
        self.survey_vpcs(vpcs).into_iter().map(survey).collect()
    }

    pub(super) fn survey_groups(&self, vpcs: &[String]) -> Vec<Group> {
        let survey = |found: &Found| {
            Some(Group {
                id: found.id.clone(),
                vpc: self.vpc_of(&found.spec)?.into(),
                name: create::name(&found.spec)?.into(),
            })
        };
        (self.in_vpcs(Kind::SecurityGroup, vpcs))
            .chain(self.in_vpcs(Kind::DefaultSecurityGroup, vpcs))
            .filter_map(survey)
            .collect()
    }

    pub(super) fn survey_rules(&self, groups: &[String]) -> Vec<GroupRule> {
        let mut all = Vec::new();
        for found in groups.iter().filter_map(|id| self.group(id)) {
            if let Spec::SecurityGroup(SecurityGroup { rules, .. })
            | Spec::DefaultSecurityGroup(DefaultSecurityGroup { rules, .. }) = &found.spec
            {
                all.extend(rules.iter().map(|rule| GroupRule {
                    id: rule_id(&found.id, rule),
                    group: found.id.clone(),
                    rule: rule.clone(),
                }));
            }
        }
        all
    }

    pub(super) fn survey_endpoints(&self, vpcs: &[String]) -> Vec<Endpoint> {
        let survey = |found: &Found| {
            let Spec::Endpoint(endpoint) = &found.spec else {
                return None;
            };
            Some(Endpoint {
                id: found.id.clone(),
                vpc: endpoint.vpc.clone(),
                service: endpoint.service.clone(),
                kind: "interface".into(),
                subnets: endpoint.subnets.clone(),
                interfaces: (endpoint.subnets.iter())
                    .map(|subnet| interface_id(&found.id, subnet))
                    .collect(),
                groups: sorted(endpoint.security_groups.clone()),
                route_tables: Vec::new(),
                policy: Some(endpoint.policy.value().clone()),
            })
        };
        let gateways = self.gateway_endpoints.iter();
        (self.in_vpcs(Kind::Endpoint, vpcs).filter_map(survey))
            .chain(gateways.filter(|it| vpcs.contains(&it.vpc)).cloned())
            .collect()
    }

    /// Those that `vpcs` have `requested`, or else were asked for, each with whether it is active.
    pub(super) fn peerings<'a>(
        &'a self,
        requested: bool,
        vpcs: &'a [String],
    ) -> impl Iterator<Item = (Peering, bool)> {
        self.of_kind(Kind::Peering).filter_map(move |found| {
            let Spec::Peering(it) = &found.spec else {
                return None;
            };
            let (vpc, peer) = match requested {
                true => (&it.vpc, &it.peer_vpc),
                false => (&it.peer_vpc, &it.vpc),
            };
            let peering = Peering {
                id: found.id.clone(),
                vpc: vpc.clone(),
                peer: peer.clone(),
                peer_account: ACCOUNT_ID.into(),
                peer_ranges: self.vpc(peer).map(|it| it.ranges()).unwrap_or_default(),
            };
            vpcs.contains(vpc).then_some((peering, it.accepted))
        })
    }

    pub(super) fn survey_flow_logs(&self, vpcs: &[String]) -> Vec<FlowLog> {
        let survey = |found: &Found| match &found.spec {
            Spec::FlowLog(log) => Some(FlowLog {
                id: found.id.clone(),
                resource: log.vpc.clone(),
                traffic: log.traffic.clone(),
                trouble: None,
            }),
            _ => None,
        };
        self.in_vpcs(Kind::FlowLog, vpcs)
            .filter_map(survey)
            .collect()
    }

    /// An interface that belongs to no instance. `place` counts addresses down from the subnet's
    /// last, away from those that instances get.
    pub(super) fn interface(&self, id: String, subnet: &str, place: usize) -> Option<Interface> {
        let spec = self.subnet(subnet)?;
        let last = spec.cidr.parse::<Ipv4Net>().ok()?.broadcast().to_bits();
        Some(Interface {
            id,
            vpc: spec.vpc.clone(),
            subnet: subnet.into(),
            kind: "interface".into(),
            addresses: vec![Ipv4Addr::from_bits(last - 1 - place as u32).to_string()],
            ..Interface::default()
        })
    }

    /// The interfaces of endpoints and NAT gateways.
    pub(super) fn service_interfaces(&self) -> Vec<Interface> {
        let mut all = Vec::new();
        let services = self
            .of_kind(Kind::Endpoint)
            .chain(self.of_kind(Kind::NatGateway))
            .chain(self.of_kind(Kind::TransitAttachment))
            .chain(self.of_kind(Kind::LoadBalancer));
        for (place, found) in services.enumerate() {
            let plain =
                |subnet: &String| self.interface(interface_id(&found.id, subnet), subnet, place);
            match &found.spec {
                Spec::Endpoint(it) => {
                    all.extend(it.subnets.iter().filter_map(plain).map(|plain| Interface {
                        kind: "vpc_endpoint".into(),
                        groups: sorted(it.security_groups.clone()),
                        ..plain
                    }));
                }
                Spec::NatGateway(it) => all.extend(plain(&it.subnet).map(|plain| Interface {
                    kind: "nat_gateway".into(),
                    public_addresses: vec![format!("203.0.113.{}", place + 1)],
                    ..plain
                })),
                Spec::TransitAttachment(it) => {
                    all.extend(it.subnets.iter().filter_map(plain).map(|plain| Interface {
                        kind: "transit_gateway".into(),
                        any_source: true,
                        ..plain
                    }));
                }
                Spec::LoadBalancer(it) => {
                    all.extend(it.subnets.iter().filter_map(plain).enumerate().map(
                        |(zone, plain)| {
                            Interface {
                                addresses: (it.addresses.get(zone))
                                    .map_or(plain.addresses.clone(), |it| vec![it.clone()]),
                                kind: Interface::LOAD_BALANCER.into(),
                                groups: sorted(it.security_groups.clone()),
                                public_addresses: Vec::from_iter(
                                    it.public.then(|| format!("203.0.113.{}", place + 1)),
                                ),
                                ..plain
                            }
                        },
                    ));
                }
                _ => {}
            }
        }
        all
    }
}

fn interface_id(owner: &str, subnet: &str) -> String {
    part_id("eni", &format!("{owner} {subnet}"))
}

impl Account {
    /// Every network interface in the region.
    pub(super) fn interfaces(&self) -> Vec<Interface> {
        let alive = self.machines.iter().filter(|(id, _)| self.is_alive(id));
        let mut taken = BTreeMap::new();
        let primary = alive.filter_map(|(id, machine)| {
            let instance = &machine.description;
            let subnet = instance.subnet.as_ref()?;
            // The instance's own address is on loopback, which no rule or route would match.
            let range: Ipv4Net = self.resources.subnet(subnet)?.cidr.parse().ok()?;
            let place = taken.entry(subnet).or_insert(RESERVED_ADDRESSES);
            let address = Ipv4Addr::from_bits(range.network().to_bits() + *place);
            *place += 1;
            Some(Interface {
                id: instance.interfaces.first()?.clone(),
                vpc: instance.vpc.clone()?,
                subnet: subnet.clone(),
                kind: "interface".into(),
                instance: Some(id.clone()),
                groups: sorted(instance.security_groups.clone()),
                addresses: vec![address.to_string()],
                ..Interface::default()
            })
        });
        (primary.chain(self.resources.service_interfaces()))
            .chain(self.resources.interfaces.iter().cloned())
            .collect()
    }
}
