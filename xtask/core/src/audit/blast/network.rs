//! Paths over the network. Interfaces that the network treats alike share a [`Place`], and each pair of places is
//! worked out once, however many hosts stand in them.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::{Span, everywhere, is_public, net, nets};
use super::fabric::Fabric;
use super::flows::{Flow, Outside, Place};
use super::path::Paths;
use super::sites::{Firewall, Site, anywhere_in};
use super::{Area, Gap, Path, channels};
use crate::audit::survey::{Endpoint, Interface};
use crate::model::checks::PathKind;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Site(usize),
    /// Its place in the survey.
    Endpoint(usize),
    /// What it is, and its id.
    Other(String, String),
}

/// Somebody at a place, with the addresses that they really have.
struct Resident {
    owner: Owner,
    private: Span,
    public: Vec<Span>,
}

pub(super) struct Network<'a> {
    pub fabric: Fabric<'a>,
    account: &'a str,
    places: BTreeMap<Place, Vec<Resident>>,
    endpoints: &'a [Endpoint],
}

impl<'a> Network<'a> {
    pub fn new(
        fabric: Fabric<'a>,
        account: &'a str,
        sites: &[Site<'_>],
        gaps: &mut Vec<Gap>,
    ) -> Self {
        let survey = fabric.survey;
        let endpoints = survey.endpoints.get().map_or(&[][..], Vec::as_slice);
        let mut network = Self {
            fabric,
            account,
            places: BTreeMap::new(),
            endpoints,
        };
        for (index, site) in sites.iter().enumerate() {
            for interface in &site.interfaces {
                network.settle(interface, Owner::Site(index), gaps);
            }
        }
        let hosts: BTreeSet<_> = sites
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
            network.settle(&interface, owner, gaps);
        }
        for (index, endpoint) in endpoints
            .iter()
            .enumerate()
            .filter(|(it, _)| !located.contains(it))
        {
            for subnet in &endpoint.subnets {
                let interface = anywhere_in(survey, subnet, &endpoint.groups, Some(false));
                network.settle(&interface, Owner::Endpoint(index), gaps);
            }
        }
        network
    }

    fn settle(&mut self, interface: &Interface, owner: Owner, gaps: &mut Vec<Gap>) {
        let mut omissions = self.fabric.omissions(&interface.subnet, &interface.groups);
        let all = interface
            .addresses
            .iter()
            .chain(&interface.public_addresses);
        if interface.addresses.is_empty() || all.into_iter().any(|it| net(it).is_none()) {
            omissions.push(format!(
                "the addresses of {} cannot be understood",
                interface.id
            ));
        }
        gaps.extend(
            omissions
                .into_iter()
                .map(|why| Gap::new(Area::Network, why)),
        );
        for (place, private, public) in self.places_of(interface) {
            let owner = owner.clone();
            self.places.entry(place).or_default().push(Resident {
                owner,
                private,
                public,
            });
        }
    }

    pub fn places_of(&self, interface: &Interface) -> Vec<(Place, Span, Vec<Span>)> {
        let cells = &self.fabric.cells;
        let groups: BTreeSet<_> = interface.groups.iter().cloned().collect();
        let spans = nets(&interface.addresses)
            .into_iter()
            .flat_map(|it| cells.split(Span::of(it)));
        let place = |span: Span| {
            let public: Vec<_> = match span.0.is_ipv4() {
                true => nets(&interface.public_addresses)
                    .into_iter()
                    .map(Span::of)
                    .collect(),
                false => Vec::from_iter(is_public(span.0).then_some(span)),
            };
            let place = Place {
                vpc: interface.vpc.clone(),
                subnet: interface.subnet.clone(),
                groups: groups.iter().cloned().collect(),
                address: cells.first_of(span.0),
                public: public.iter().map(|it| cells.first_of(it.0)).collect(),
                any_source: interface.any_source,
            };
            (place, span, public)
        };
        spans.map(place).collect()
    }

    /// Everything that leaves `from`, before the host's own firewall has its say.
    pub fn arrivals(&self, from: &Place) -> Vec<Arrival<'_>> {
        let mut arrivals = Vec::new();
        for (to, residents) in &self.places {
            let direct = self.fabric.directly(from, to).into_iter();
            arrivals.extend(direct.map(|flow| Arrival(At::Place(residents, None), flow)));
            for (index, public) in to.public.iter().enumerate() {
                let round = self.fabric.roundabout(from, to, *public).into_iter();
                arrivals.extend(round.map(|flow| Arrival(At::Place(residents, Some(index)), flow)));
            }
        }
        let vpcs = self.fabric.survey.vpcs.get().into_iter().flatten();
        let own: Vec<_> = vpcs
            .filter(|it| it.id == from.vpc)
            .flat_map(|it| nets(&it.ranges))
            .collect();
        let family = everywhere()[usize::from(from.address.is_ipv6())];
        for span in self.fabric.cells.split(Span::of(family)) {
            if !own.iter().any(|it| it.contains(&span.0)) {
                let outward = self.fabric.outward(from, span.0).into_iter();
                arrivals.extend(outward.map(|(to, flow)| Arrival(At::Outside(to, span), flow)));
            }
        }
        arrivals
    }

    pub fn paths<'b>(
        &self,
        arrivals: impl Iterator<Item = &'b Arrival<'b>>,
        firewall: &Firewall<'_>,
    ) -> Vec<Path> {
        let mut paths = Paths::default();
        for Arrival(at, flow) in arrivals {
            match at {
                At::Place(residents, public) => {
                    self.at_place(residents, *public, flow, firewall, &mut paths)
                }
                At::Outside(outside, span) => {
                    for (span, traffic) in firewall.filter(*span, &flow.traffic) {
                        let flow = Flow {
                            traffic,
                            ..flow.clone()
                        };
                        match outside {
                            Outside::Endpoint(endpoint) => {
                                self.at_endpoint(endpoint, &flow, &mut paths)
                            }
                            Outside::Network(kind, name) => {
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

    fn at_place(
        &self,
        residents: &[Resident],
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
        for resident in residents {
            let span = public.map_or(resident.private, |index| resident.public[index]);
            for (_, traffic) in firewall.filter(span, &flow.traffic) {
                let flow = Flow {
                    traffic,
                    ..flow.clone()
                };
                let to = |kind, name: &str| {
                    path(kind, &format!("{name}{suffix}"), &flow)
                        .closed(format!("revoke {}", flow.key))
                };
                match &resident.owner {
                    Owner::Endpoint(index) => {
                        self.at_endpoint(&self.endpoints[*index], &flow, paths)
                    }
                    Owner::Site(index) => {
                        let known = paths.add(to(PathKind::Neighbour, "other hosts"));
                        known.sites.insert(*index);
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

pub(super) struct Arrival<'a>(At<'a>, Flow);

enum At<'a> {
    /// With which of their public addresses, if it came that way.
    Place(&'a [Resident], Option<usize>),
    Outside(Outside<'a>, Span),
}

fn path(kind: PathKind, to: &str, flow: &Flow) -> Path {
    Path {
        traffic: flow.traffic.clone(),
        opened_by: flow.opened_by.clone(),
        ..Path::new(kind, to, flow.certainty)
    }
}

/// The parts of the survey that the network's paths rest on and that could not be read.
pub(super) fn gaps(fabric: &Fabric<'_>) -> Vec<Gap> {
    let survey = fabric.survey;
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
    ];
    let lists = fabric.unread.iter().map(|id| {
        let why = survey.prefix_lists.get(*id).and_then(|it| it.get().err());
        (*id, why.or(Some("it was not collected, or is no range")))
    });
    let gap = |(what, why): (&str, Option<&str>)| {
        Some(Gap::new(
            Area::Network,
            format!("{what} could not be read: {}", why?),
        ))
    };
    parts.into_iter().chain(lists).filter_map(gap).collect()
}

/// What may stand behind a listing that could not be read.
pub(super) fn unlisted(fabric: &Fabric<'_>) -> Vec<Path> {
    let survey = fabric.survey;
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
