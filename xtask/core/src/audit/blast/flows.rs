//! What one address can send to another. TCP counts only if a reply can return; other protocols need none.

use std::net::IpAddr;

use super::cells::{is_public, nets};
use super::vpc_rules::{Allowance, Hop, RemoteEnd, TargetKind, VpcRules};
use super::{Certainty, Traffic};
use crate::audit::host::ranges::parse_range;
use crate::audit::survey::{Endpoint, Interface};
use crate::model::checks::PathKind;
use crate::provision::resource::Direction::{self, Egress, Ingress};

/// One address of an interface, which stands for all addresses that the network treats alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Location {
    pub vpc: String,
    pub subnet: String,
    pub groups: Vec<String>,
    pub address: IpAddr,
    /// What the internet knows it as.
    pub public: Vec<IpAddr>,
    /// Whether it may send from addresses that are not its own.
    pub any_source: bool,
}

/// Traffic that gets through, with the rules and routes that let it.
#[derive(Clone)]
pub(super) struct Flow {
    pub traffic: Traffic,
    pub certainty: Certainty,
    pub opened_by: Vec<String>,
    /// The one rule or route without which there would be no flow.
    pub key: String,
}

/// A destination beyond the surveyed VPCs.
#[derive(Clone)]
pub(super) enum External<'a> {
    Network(PathKind, String),
    Endpoint(&'a Endpoint),
}

impl Flow {
    fn along(hop: Option<&Hop<'_>>) -> Self {
        let route = hop.filter(|it| it.kind != TargetKind::Local);
        Self {
            traffic: Traffic::all(),
            certainty: hop.map_or(Certainty::Certain, |it| it.certainty),
            opened_by: route.iter().map(|it| it.by.clone()).collect(),
            key: route.map(|it| it.by.clone()).unwrap_or_default(),
        }
    }

    fn at_most(self, certainty: Certainty) -> Self {
        Self {
            certainty: self.certainty.max(certainty),
            ..self
        }
    }

    fn one_way(self) -> Self {
        Self {
            traffic: self.traffic.without(&Traffic::tcp()),
            ..self
        }
    }

    fn through(&self, allowances: &[Allowance]) -> Vec<Self> {
        let each = allowances.iter().map(|allowance| Self {
            traffic: self.traffic.and(&allowance.traffic),
            certainty: self.certainty.max(allowance.certainty),
            opened_by: [
                self.opened_by.as_slice(),
                std::slice::from_ref(&allowance.by),
            ]
            .concat(),
            key: self.key.clone(),
        });
        each.filter(|it| !it.traffic.is_empty()).collect()
    }
}

impl<'a> VpcRules<'a> {
    /// Flows to the private address of `to`.
    pub(super) fn directly(&self, from: &Location, to: &Location) -> Vec<Flow> {
        if from.address.is_ipv4() != to.address.is_ipv4() {
            return Vec::new();
        }
        let out = self.group_rules(
            &from.groups,
            Egress,
            RemoteEnd::Known(to.address, &to.groups),
        );
        if out.is_empty() {
            return Vec::new();
        }
        let known = RemoteEnd::Known(from.address, &from.groups);
        // Replies go to the address's real holder.
        let forged = |flow: Flow| {
            let mut flow = flow.one_way();
            flow.opened_by
                .push("a source/destination check that is off".into());
            self.deliver(&flow, &out, to, RemoteEnd::Anybody)
        };
        if from.subnet == to.subnet {
            let mut flows = self.deliver(&Flow::along(None), &out, to, known);
            if from.any_source {
                flows.extend(forged(Flow::along(None)));
            }
            return flows;
        }
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, to.address) {
            let flow = Flow::along(Some(&hop));
            match (hop.kind, self.leads(&hop, from, to)) {
                (_, None) => {}
                (TargetKind::Nat | TargetKind::Appliance | TargetKind::Unread, _) => {
                    let flow = self.past_acls(flow, &[(&from.subnet, Egress, to.address)]);
                    flows.extend(self.deliver(&flow, &out, to, RemoteEnd::Anybody));
                }
                (_, Some(certainty)) => {
                    let gates = [
                        (&*from.subnet, Egress, to.address),
                        (&*to.subnet, Ingress, from.address),
                    ];
                    let flow = flow.at_most(certainty);
                    if from.any_source {
                        flows.extend(forged(self.past_acls(flow.clone(), &gates[..1])));
                    }
                    let flow = self.past_acls(flow, &gates);
                    let back = self.hops(&to.subnet, from.address);
                    let replies = back.iter().any(|it| self.leads(it, to, from).is_some());
                    let flow = if replies { flow } else { flow.one_way() };
                    flows.extend(self.deliver(&flow, &out, to, known));
                }
            }
        }
        flows
    }

    /// Flows out to the internet and back in at `public`, one of the public addresses of `to`.
    pub(super) fn via_internet(&self, from: &Location, to: &Location, public: IpAddr) -> Vec<Flow> {
        if from.address.is_ipv4() != public.is_ipv4() {
            return Vec::new();
        }
        let out = self.group_rules(&from.groups, Egress, RemoteEnd::Known(public, &[]));
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, public) {
            let flow = self.past_acls(Flow::along(Some(&hop)), &[(&from.subnet, Egress, public)]);
            for source in self.public_sources(from, &hop, public) {
                let Some(source) = source else {
                    flows.extend(self.deliver(&flow, &out, to, RemoteEnd::Anybody));
                    continue;
                };
                let flow = self.past_acls(flow.clone(), &[(&to.subnet, Ingress, source)]);
                let back = self.hops(&to.subnet, source);
                let replies = back.iter().any(|it| {
                    matches!(
                        it.kind,
                        TargetKind::Internet | TargetKind::Appliance | TargetKind::Unread
                    )
                });
                let flow = if replies { flow } else { flow.one_way() };
                flows.extend(self.deliver(&flow, &out, to, RemoteEnd::Known(source, &[])));
            }
        }
        flows
    }

    /// Flows to an address beyond the VPC.
    pub(super) fn outward(&self, from: &Location, address: IpAddr) -> Vec<(External<'a>, Flow)> {
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, address) {
            let flow = self.past_acls(Flow::along(Some(&hop)), &[(&from.subnet, Egress, address)]);
            for (external, certainty) in self.beyond(from, &hop, address) {
                let remote = match hop.kind {
                    TargetKind::Peering | TargetKind::Transit => RemoteEnd::Foreign(address),
                    _ => RemoteEnd::Known(address, &[]),
                };
                let out = self.group_rules(&from.groups, Egress, remote);
                let passing = flow.clone().at_most(certainty).through(&out);
                flows.extend(passing.into_iter().map(|it| (external.clone(), it)));
            }
        }
        flows
    }

    fn beyond(
        &self,
        from: &Location,
        hop: &Hop<'a>,
        address: IpAddr,
    ) -> Vec<(External<'a>, Certainty)> {
        let internet = External::Network(PathKind::Internet, "the internet".into());
        let private = |name: String| External::Network(PathKind::PrivateNetwork, name);
        let mut endpoints = self.survey.endpoints.get().into_iter().flatten();
        if let Some(endpoint) = endpoints.find(|it| it.id == hop.target && it.kind == "gateway") {
            return vec![(External::Endpoint(endpoint), Certainty::Certain)];
        }
        let mut found = Vec::new();
        match hop.kind {
            TargetKind::Local => {}
            TargetKind::Internet | TargetKind::Outbound | TargetKind::Nat => {
                if !self.public_sources(from, hop, address).is_empty() {
                    found.push((internet, Certainty::Certain));
                }
                let gateways = self
                    .nat_gateways(from)
                    .filter(|_| hop.kind == TargetKind::Nat);
                for next in gateways.flat_map(|it| self.hops(&it.subnet, address)) {
                    if !matches!(
                        next.kind,
                        TargetKind::Internet | TargetKind::Outbound | TargetKind::Nat
                    ) {
                        found.extend(self.beyond(from, &next, address));
                    }
                }
            }
            // A service's VPC was surveyed too, and what is in it is reached `directly` or not at all.
            TargetKind::Peering
                if self.survey.service_links().any(|link| {
                    let mut peerings = self.survey.peerings.get().into_iter().flatten();
                    link.peering == hop.target
                        && peerings.any(|it| it.id == link.peering && it.peer == link.vpc)
                }) => {}
            // The far side's groups and routes are its own affair.
            TargetKind::Peering => match self.survey.peerings.get() {
                Ok(all) => {
                    let peering = all
                        .iter()
                        .find(|it| it.id == hop.target && it.vpc == from.vpc);
                    let holds = |ranges: &[String]| {
                        ranges.is_empty() || nets(ranges).iter().any(|it| it.contains(&address))
                    };
                    found.extend(peering.filter(|it| holds(&it.peer_ranges)).map(|it| {
                        let name = format!("the peered {} of account {}", it.peer, it.peer_account);
                        (private(name), Certainty::Undecided)
                    }));
                }
                Err(_) => found.push((
                    private(format!("the VPC behind {}", hop.target)),
                    Certainty::Unseen,
                )),
            },
            TargetKind::Appliance | TargetKind::Transit | TargetKind::Unread => {
                let name = match hop.kind {
                    TargetKind::Unread => "private networks".into(),
                    _ => format!("the networks behind {}", hop.target),
                };
                found.push((
                    if is_public(address) {
                        internet
                    } else {
                        private(name)
                    },
                    Certainty::Undecided,
                ));
            }
        }
        found
    }

    /// The addresses that the internet may see `from` as, if `hop` gets there. `None` is one that is not known.
    fn public_sources(
        &self,
        from: &Location,
        hop: &Hop<'_>,
        address: IpAddr,
    ) -> Vec<Option<IpAddr>> {
        match hop.kind {
            _ if !is_public(address) => Vec::new(),
            TargetKind::Internet | TargetKind::Outbound => {
                from.public.iter().copied().map(Some).collect()
            }
            TargetKind::Nat if self.nat_gateways(from).next().is_none() => vec![None],
            TargetKind::Nat => {
                // IPv6 leaves a NAT gateway as IPv4, by a route that this address does not pick.
                let leaves = |it: &&Interface| {
                    let hops = self.hops(&it.subnet, address);
                    address.is_ipv6()
                        || hops.iter().any(|it| {
                            it.kind != TargetKind::Peering && it.kind != TargetKind::Local
                        })
                };
                let public = |it: &Interface| match it.public_addresses.as_slice() {
                    [] => vec![None],
                    all => all
                        .iter()
                        .map(|it| parse_range(it).map(|it| it.addr()))
                        .collect(),
                };
                self.nat_gateways(from)
                    .filter(leaves)
                    .flat_map(public)
                    .collect()
            }
            TargetKind::Appliance | TargetKind::Transit | TargetKind::Unread => {
                let mut endpoints = self.survey.endpoints.get().into_iter().flatten();
                let gateway = endpoints.any(|it| it.id == hop.target && it.kind == "gateway");
                Vec::from_iter((!gateway).then_some(None))
            }
            TargetKind::Local | TargetKind::Peering => Vec::new(),
        }
    }

    /// The survey does not say which gateway a route names, so all of the VPC's are tried.
    fn nat_gateways(&self, from: &Location) -> impl Iterator<Item = &'a Interface> {
        self.nat.iter().copied().filter(|it| it.vpc == from.vpc)
    }

    /// Whether a route may lead from one VPC to the other, by private addresses.
    fn leads(&self, hop: &Hop<'_>, from: &Location, to: &Location) -> Option<Certainty> {
        match (hop.kind, self.survey.peerings.get()) {
            (TargetKind::Local, _) => (from.vpc == to.vpc).then_some(Certainty::Certain),
            (TargetKind::Peering, Ok(all)) => (all.iter())
                .any(|it| it.id == hop.target && it.vpc == from.vpc && it.peer == to.vpc)
                .then_some(Certainty::Certain),
            (TargetKind::Peering, Err(_)) | (TargetKind::Unread, _) => Some(Certainty::Unseen),
            (TargetKind::Internet | TargetKind::Outbound, _) => None,
            (TargetKind::Appliance | TargetKind::Transit, _) => Some(Certainty::Undecided),
            (TargetKind::Nat, _) => {
                let mut onward = self
                    .nat_gateways(from)
                    .flat_map(|it| self.hops(&it.subnet, to.address));
                let leads = onward
                    .any(|it| it.kind != TargetKind::Nat && self.leads(&it, from, to).is_some());
                let unlocated = self.nat_gateways(from).next().is_none();
                (leads || unlocated).then_some(Certainty::Undecided)
            }
        }
    }

    /// Each gate is a subnet, the direction in which the packet crosses its border, and the far address. A reply passes them the other way,
    /// to a port of the sender's choosing.
    fn past_acls(&self, mut flow: Flow, gates: &[(&str, Direction, IpAddr)]) -> Flow {
        let mut reply = Traffic::tcp();
        for &(subnet, direction, remote) in gates {
            let (allowed, certainty) = self.acl(subnet, direction, remote);
            flow.traffic = flow.traffic.and(&allowed);
            flow = flow.at_most(certainty);
            let back = if direction == Egress { Ingress } else { Egress };
            reply = reply.and(&self.acl(subnet, back, remote).0);
        }
        if reply.is_empty() {
            flow.one_way()
        } else {
            flow
        }
    }

    fn deliver(
        &self,
        flow: &Flow,
        out: &[Allowance],
        to: &Location,
        source: RemoteEnd<'_>,
    ) -> Vec<Flow> {
        let mut flows = Vec::new();
        let sent = flow.through(out);
        // Interfaces of some kinds, such as older load balancers', have no group and accept everything.
        if to.groups.is_empty() {
            let keyed = |it: Flow| Flow {
                key: it.opened_by.last().cloned().unwrap_or_default(),
                ..it
            };
            return sent.into_iter().map(keyed).collect();
        }
        for allowance in self.group_rules(&to.groups, Ingress, source) {
            let admitted = sent
                .iter()
                .flat_map(|it| it.through(std::slice::from_ref(&allowance)));
            flows.extend(admitted.map(|it| Flow {
                key: allowance.by.clone(),
                ..it
            }));
        }
        flows
    }
}
