//! Paths over the network. Interfaces that the network treats alike share a [`Location`], and each pair of locations is
//! worked out once, however many hosts stand in them.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::{AddressRange, is_public, nets};
use super::flows::{External, Flow, Location};
use super::nodes::{Firewall, Node, anywhere_in};
use super::path::Paths;
use super::vpc_rules::VpcRules;
use super::{AnalysisGap, Area, Path, channels, proxy};
use crate::audit::host::ranges::{ALL_IPV4, ALL_IPV6, parse_range};
use crate::audit::survey::{Endpoint, Interface};
use crate::model::checks::PathKind;

/// The owner of an IP address.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Node(usize),
    /// Its index in the survey.
    Endpoint(usize),
    /// The managers' load balancer.
    Balancer,
    /// The egress proxies' load balancer.
    Proxy,
    /// What it is, and its id.
    Other(String, String),
}

/// An interface at a location, with the addresses that it really has.
struct Occupant {
    owner: Owner,
    private: AddressRange,
    public: Vec<AddressRange>,
}

/// Every interface of the survey, by location.
pub(super) struct Network<'a> {
    pub vpc_rules: VpcRules<'a>,
    account: &'a str,
    locations: BTreeMap<Location, Vec<Occupant>>,
    endpoints: &'a [Endpoint],
}

impl<'a> Network<'a> {
    pub(super) fn new(
        vpc_rules: VpcRules<'a>,
        account: &'a str,
        nodes: &[Node<'_>],
        gaps: &mut Vec<AnalysisGap>,
    ) -> Self {
        let survey = vpc_rules.survey;
        let endpoints = survey.endpoints.get().map_or(&[][..], Vec::as_slice);
        let mut network = Self {
            vpc_rules,
            account,
            locations: BTreeMap::new(),
            endpoints,
        };
        for (index, node) in nodes.iter().enumerate() {
            for interface in &node.interfaces {
                network.add_interface(interface, Owner::Node(index), gaps);
            }
        }
        let hosts: BTreeSet<_> = nodes
            .iter()
            .filter_map(|it| Some(&it.instance?.id))
            .collect();
        let mut located = BTreeSet::new();
        for interface in survey.interfaces.get().into_iter().flatten() {
            let endpoint = endpoints
                .iter()
                .position(|it| it.interfaces.contains(&interface.id));
            let owner = match (endpoint, &interface.instance) {
                (Some(index), _) => Owner::Endpoint(index),
                (_, Some(id)) if hosts.contains(id) => continue,
                (_, Some(id)) => {
                    Owner::Other("instances that are not hosts".into(), id.to_string())
                }
                _ if interface.is_nat_gateway() => continue,
                _ if interface.kind == Interface::LOAD_BALANCER
                    && survey
                        .manager_link()
                        .is_some_and(|it| it.vpc == interface.vpc) =>
                {
                    Owner::Balancer
                }
                _ if interface.kind == Interface::LOAD_BALANCER
                    && survey
                        .proxy_link()
                        .is_some_and(|it| it.vpc == interface.vpc) =>
                {
                    Owner::Proxy
                }
                _ => Owner::Other(
                    format!("interfaces of type {}", interface.kind),
                    interface.id.clone(),
                ),
            };
            located.extend(endpoint);
            // An endpoint's groups are read with the endpoint too.
            let mut interface = interface.clone();
            interface
                .groups
                .extend(endpoint.iter().flat_map(|it| endpoints[*it].groups.clone()));
            network.add_interface(&interface, owner, gaps);
        }
        for (index, endpoint) in endpoints
            .iter()
            .enumerate()
            .filter(|(it, _)| !located.contains(it))
        {
            for subnet in &endpoint.subnets {
                let interface = anywhere_in(survey, subnet, &endpoint.groups, Some(false));
                network.add_interface(&interface, Owner::Endpoint(index), gaps);
            }
        }
        network
    }

    fn add_interface(&mut self, interface: &Interface, owner: Owner, gaps: &mut Vec<AnalysisGap>) {
        let mut omissions = self
            .vpc_rules
            .omissions(&interface.subnet, &interface.groups);
        let all = interface
            .addresses
            .iter()
            .chain(&interface.public_addresses);
        if interface.addresses.is_empty() || all.into_iter().any(|it| parse_range(it).is_none()) {
            omissions.push(format!(
                "the addresses of {} cannot be understood",
                interface.id
            ));
        }
        gaps.extend(
            omissions
                .into_iter()
                .map(|why| AnalysisGap::new(Area::Network, why)),
        );
        for (location, private, public) in self.locations_of(interface) {
            let owner = owner.clone();
            self.locations.entry(location).or_default().push(Occupant {
                owner,
                private,
                public,
            });
        }
    }

    pub(super) fn locations_of(
        &self,
        interface: &Interface,
    ) -> Vec<(Location, AddressRange, Vec<AddressRange>)> {
        let cells = &self.vpc_rules.cells;
        let groups: BTreeSet<_> = interface.groups.iter().cloned().collect();
        let spans = nets(&interface.addresses)
            .into_iter()
            .flat_map(|it| cells.split(AddressRange::of(it)));
        let location = |span: AddressRange| {
            let public: Vec<_> = match span.0.is_ipv4() {
                true => nets(&interface.public_addresses)
                    .into_iter()
                    .map(AddressRange::of)
                    .collect(),
                false => Vec::from_iter(is_public(span.0).then_some(span)),
            };
            let location = Location {
                vpc: interface.vpc.clone(),
                subnet: interface.subnet.clone(),
                groups: groups.iter().cloned().collect(),
                address: cells.first_of(span.0),
                public: public.iter().map(|it| cells.first_of(it.0)).collect(),
                any_source: interface.any_source,
            };
            (location, span, public)
        };
        spans.map(location).collect()
    }

    /// Everything that leaves `from`, before the host's own firewall has its say.
    pub(super) fn deliveries(&self, from: &Location) -> Vec<Delivery<'_>> {
        let mut deliveries = Vec::new();
        for (to, occupants) in &self.locations {
            let direct = self.vpc_rules.directly(from, to).into_iter();
            deliveries
                .extend(direct.map(|flow| Delivery(Destination::Location(occupants, None), flow)));
            for (index, public) in to.public.iter().enumerate() {
                let round = self.vpc_rules.via_internet(from, to, *public).into_iter();
                deliveries.extend(
                    round.map(|flow| Delivery(Destination::Location(occupants, Some(index)), flow)),
                );
            }
        }
        let vpcs = self.vpc_rules.survey.vpcs.get().into_iter().flatten();
        let own: Vec<_> = vpcs
            .filter(|it| it.id == from.vpc)
            .flat_map(|it| nets(&it.ranges))
            .collect();
        let family = if from.address.is_ipv6() {
            ALL_IPV6
        } else {
            ALL_IPV4
        };
        for span in self.vpc_rules.cells.split(AddressRange::of(family)) {
            if !own.iter().any(|it| it.contains(&span.0)) {
                let outward = self.vpc_rules.outward(from, span.0).into_iter();
                deliveries.extend(
                    outward.map(|(to, flow)| Delivery(Destination::External(to, span), flow)),
                );
            }
        }
        deliveries
    }

    pub(super) fn paths<'b>(
        &self,
        deliveries: impl Iterator<Item = &'b Delivery<'b>>,
        firewall: &Firewall<'_>,
    ) -> Vec<Path> {
        let mut paths = Paths::default();
        for Delivery(at, flow) in deliveries {
            match at {
                Destination::Location(occupants, public) => {
                    self.at_location(occupants, *public, flow, firewall, &mut paths)
                }
                Destination::External(external, span) => {
                    for (span, traffic) in firewall.filter(*span, &flow.traffic) {
                        let flow = Flow {
                            traffic,
                            ..flow.clone()
                        };
                        match external {
                            External::Endpoint(endpoint) => {
                                self.at_endpoint(endpoint, &flow, &mut paths)
                            }
                            External::Network(kind, name) => {
                                let closed = format!(
                                    "remove {}, or the outbound rules that use it",
                                    flow.key
                                );
                                paths
                                    .add(path(*kind, name, &flow).closed(closed))
                                    .ranges
                                    .extend(span.nets());
                            }
                        }
                    }
                }
            }
        }
        paths.list()
    }

    fn at_location(
        &self,
        occupants: &[Occupant],
        public: Option<usize>,
        flow: &Flow,
        firewall: &Firewall<'_>,
        paths: &mut Paths,
    ) {
        let suffix = if public.is_some() {
            ", at their public addresses"
        } else {
            ""
        };
        for occupant in occupants {
            let span = public.map_or(occupant.private, |index| occupant.public[index]);
            for (_, traffic) in firewall.filter(span, &flow.traffic) {
                let flow = Flow {
                    traffic,
                    ..flow.clone()
                };
                let to = |kind, name: &str| {
                    path(kind, &format!("{name}{suffix}"), &flow)
                        .closed(format!("revoke {}", flow.key))
                };
                match &occupant.owner {
                    Owner::Endpoint(index) => {
                        self.at_endpoint(&self.endpoints[*index], &flow, paths)
                    }
                    Owner::Node(index) => {
                        let known = paths.add(to(PathKind::Neighbour, "other hosts"));
                        known.nodes.insert(*index);
                    }
                    // A way there from inside the fleet is no part of any design.
                    Owner::Balancer if public.is_none() => {
                        paths.add(to(PathKind::Instance, "the managers' load balancer"));
                    }
                    Owner::Balancer => {
                        let to = "the managers' API and previews, over the internet, with a token or a preview URL";
                        let closed = "leave the NAT gateway's address out of manager.endpoint.allow_cidrs, or make the endpoint internal";
                        paths.add(path(PathKind::ManagerEndpoint, to, &flow).closed(closed));
                    }
                    Owner::Proxy => {
                        let way = path(PathKind::Proxy, "", &flow);
                        paths.extend(proxy::through(self.vpc_rules.survey, &way));
                    }
                    Owner::Other(name, id) => {
                        paths
                            .add(to(PathKind::Instance, name))
                            .members
                            .insert(id.clone());
                    }
                }
            }
        }
    }

    fn at_endpoint(&self, endpoint: &Endpoint, flow: &Flow, paths: &mut Paths) {
        let name = format!("the endpoint {} ({})", endpoint.id, endpoint.service);
        if let Some(mut channel) = channels::through_endpoint(endpoint, self.account) {
            channel.certainty = channel.certainty.max(flow.certainty);
            channel.opened_by.extend(flow.opened_by.clone());
            paths.add(channel);
        }
        paths.add(
            path(PathKind::Endpoint, &name, flow)
                .closed("revoke the outbound rule that leads there, or delete the endpoint"),
        );
    }
}

/// A flow, with where it ends.
pub(super) struct Delivery<'a>(Destination<'a>, Flow);

enum Destination<'a> {
    /// With which of their public addresses, if it came that way.
    Location(&'a [Occupant], Option<usize>),
    External(External<'a>, AddressRange),
}

fn path(kind: PathKind, to: &str, flow: &Flow) -> Path {
    Path {
        traffic: flow.traffic.clone(),
        opened_by: flow.opened_by.clone(),
        ..Path::new(kind, to, flow.certainty)
    }
}

/// The parts of the survey that the network's paths rest on and that could not be read.
pub(super) fn gaps(vpc_rules: &VpcRules<'_>) -> Vec<AnalysisGap> {
    let survey = vpc_rules.survey;
    let parts = [
        ("VPCs", survey.vpcs.get().err()),
        ("subnets", survey.subnets.get().err()),
        ("route tables", survey.route_tables.get().err()),
        ("network ACLs", survey.network_acls.get().err()),
        ("security groups", survey.groups.get().err()),
        ("security group rules", survey.rules.get().err()),
        ("network interfaces", survey.interfaces.get().err()),
        ("endpoints", survey.endpoints.get().err()),
        ("peerings", survey.peerings.get().err()),
        (
            "the way from the manager",
            survey.manager_link.as_ref().and_then(|it| it.get().err()),
        ),
        (
            "the way to the egress proxy",
            survey.proxy_link.as_ref().and_then(|it| it.get().err()),
        ),
        (
            "the proxy's rules",
            survey.proxy_rules.as_ref().and_then(|it| it.get().err()),
        ),
    ];
    let lists = vpc_rules.unread.iter().map(|id| {
        let why = survey.prefix_lists.get(*id).and_then(|it| it.get().err());
        (*id, why.or(Some("it was not collected, or is no range")))
    });
    let gap = |(what, why): (&str, Option<&str>)| {
        Some(AnalysisGap::new(
            Area::Network,
            format!("{what} could not be read: {}", why?),
        ))
    };
    parts.into_iter().chain(lists).filter_map(gap).collect()
}

/// What may stand behind a listing that could not be read.
pub(super) fn unlisted(vpc_rules: &VpcRules<'_>) -> Vec<Path> {
    let survey = vpc_rules.survey;
    let parts = [
        (
            PathKind::Instance,
            "other interfaces in the VPC",
            survey.interfaces.get().is_err(),
        ),
        (
            PathKind::OpenEndpoint,
            "other accounts, through any endpoint",
            survey.endpoints.get().is_err(),
        ),
    ];
    let unseen = parts.into_iter().filter(|(.., unread)| *unread);
    unseen
        .map(|(kind, to, _)| Path::unseen(kind, to, "a listing that could not be read"))
        .collect()
}
