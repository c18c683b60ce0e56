//! What one address can send to another. TCP counts only if a reply can return; other protocols need none.

use std::net::IpAddr;

use super::cells::{is_public, net, nets};
use super::fabric::{Fabric, Far, Hop, Opening, Via};
use super::{Certainty, Traffic};
use crate::audit::survey::{Endpoint, Interface};
use crate::model::checks::PathKind;
use crate::provision::blueprint::spec::Direction::{Egress, Ingress};

/// One address of an interface. It stands for all that the network treats alike.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub vpc: String,
    pub subnet: String,
    pub groups: Vec<String>,
    pub address: IpAddr,
    /// What the internet knows it as.
    pub public: Vec<IpAddr>,
    /// Whether it may send from addresses that are not its own.
    pub any_source: bool,
}

#[derive(Clone)]
pub(super) struct Flow {
    pub traffic: Traffic,
    pub certainty: Certainty,
    pub opened_by: Vec<String>,
    /// The one rule or route without which there would be no flow.
    pub key: String,
}

#[derive(Clone)]
pub(super) enum Outside<'a> {
    Network(PathKind, String),
    Endpoint(&'a Endpoint),
}

impl Flow {
    fn along(hop: Option<&Hop<'_>>) -> Self {
        let route = hop.filter(|it| it.via != Via::Local);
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

    fn through(&self, openings: &[Opening]) -> Vec<Self> {
        let each = openings.iter().map(|opening| Self {
            traffic: self.traffic.and(&opening.traffic),
            certainty: self.certainty.max(opening.certainty),
            opened_by: [self.opened_by.as_slice(), std::slice::from_ref(&opening.by)].concat(),
            key: self.key.clone(),
        });
        each.filter(|it| !it.traffic.is_empty()).collect()
    }
}

impl<'a> Fabric<'a> {
    /// To the address that `to` has in its VPC.
    pub fn directly(&self, from: &Place, to: &Place) -> Vec<Flow> {
        if from.address.is_ipv4() != to.address.is_ipv4() {
            return Vec::new();
        }
        let out = self.group_rules(&from.groups, Egress, Far::Known(to.address, &to.groups));
        if out.is_empty() {
            return Vec::new();
        }
        let known = Far::Known(from.address, &from.groups);
        // Replies go to the address's real holder.
        let forged = |flow: Flow| {
            let mut flow = flow.one_way();
            flow.opened_by
                .push("a source/destination check that is off".into());
            self.arrive(&flow, &out, to, Far::Anybody)
        };
        if from.subnet == to.subnet {
            let mut flows = self.arrive(&Flow::along(None), &out, to, known);
            if from.any_source {
                flows.extend(forged(Flow::along(None)));
            }
            return flows;
        }
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, to.address) {
            let flow = Flow::along(Some(&hop));
            match (hop.via, self.leads(&hop, from, to)) {
                (_, None) => {}
                (Via::Nat | Via::Appliance | Via::Unread, _) => {
                    let flow = self.past_acls(flow, &[(&from.subnet, true, to.address)]);
                    flows.extend(self.arrive(&flow, &out, to, Far::Anybody));
                }
                (_, Some(certainty)) => {
                    let gates = [
                        (&*from.subnet, true, to.address),
                        (&*to.subnet, false, from.address),
                    ];
                    let flow = flow.at_most(certainty);
                    if from.any_source {
                        flows.extend(forged(self.past_acls(flow.clone(), &gates[..1])));
                    }
                    let flow = self.past_acls(flow, &gates);
                    let back = self.hops(&to.subnet, from.address);
                    let replies = back.iter().any(|it| self.leads(it, to, from).is_some());
                    let flow = if replies { flow } else { flow.one_way() };
                    flows.extend(self.arrive(&flow, &out, to, known));
                }
            }
        }
        flows
    }

    /// Out to the internet, and back in at `public`, one of `to`'s addresses there.
    pub fn roundabout(&self, from: &Place, to: &Place, public: IpAddr) -> Vec<Flow> {
        if from.address.is_ipv4() != public.is_ipv4() {
            return Vec::new();
        }
        let out = self.group_rules(&from.groups, Egress, Far::Known(public, &[]));
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, public) {
            let flow = self.past_acls(Flow::along(Some(&hop)), &[(&from.subnet, true, public)]);
            for source in self.seen_as(from, &hop, public) {
                let Some(source) = source else {
                    flows.extend(self.arrive(&flow, &out, to, Far::Anybody));
                    continue;
                };
                let flow = self.past_acls(flow.clone(), &[(&to.subnet, false, source)]);
                let back = self.hops(&to.subnet, source);
                let replies = back
                    .iter()
                    .any(|it| matches!(it.via, Via::Internet | Via::Appliance | Via::Unread));
                let flow = if replies { flow } else { flow.one_way() };
                flows.extend(self.arrive(&flow, &out, to, Far::Known(source, &[])));
            }
        }
        flows
    }

    /// To an address beyond the VPC.
    pub fn outward(&self, from: &Place, address: IpAddr) -> Vec<(Outside<'a>, Flow)> {
        let mut flows = Vec::new();
        for hop in self.hops(&from.subnet, address) {
            let flow = self.past_acls(Flow::along(Some(&hop)), &[(&from.subnet, true, address)]);
            for (outside, certainty) in self.beyond(from, &hop, address) {
                let far = match hop.via {
                    Via::Peering | Via::Transit => Far::Foreign(address),
                    _ => Far::Known(address, &[]),
                };
                let out = self.group_rules(&from.groups, Egress, far);
                let passing = flow.clone().at_most(certainty).through(&out);
                flows.extend(passing.into_iter().map(|it| (outside.clone(), it)));
            }
        }
        flows
    }

    fn beyond(
        &self,
        from: &Place,
        hop: &Hop<'a>,
        address: IpAddr,
    ) -> Vec<(Outside<'a>, Certainty)> {
        let internet = Outside::Network(PathKind::Internet, "the internet".into());
        let private = |name: String| Outside::Network(PathKind::PrivateNetwork, name);
        let mut endpoints = self.survey.endpoints.get().into_iter().flatten();
        if let Some(endpoint) = endpoints.find(|it| it.id == hop.target && it.kind == "gateway") {
            return vec![(Outside::Endpoint(endpoint), Certainty::Certain)];
        }
        let mut found = Vec::new();
        match hop.via {
            Via::Local => {}
            Via::Internet | Via::Outbound | Via::Nat => {
                if !self.seen_as(from, hop, address).is_empty() {
                    found.push((internet, Certainty::Certain));
                }
                let gateways = self.nat_gateways(from).filter(|_| hop.via == Via::Nat);
                for next in gateways.flat_map(|it| self.hops(&it.subnet, address)) {
                    if !matches!(next.via, Via::Internet | Via::Outbound | Via::Nat) {
                        found.extend(self.beyond(from, &next, address));
                    }
                }
            }
            // The manager's VPC was surveyed too, and what is in it is reached `directly` or not at all.
            Via::Peering
                if self.survey.manager_link().is_some_and(|link| {
                    let mut peerings = self.survey.peerings.get().into_iter().flatten();
                    link.peering == hop.target
                        && peerings.any(|it| it.id == link.peering && it.peer == link.vpc)
                }) => {}
            // The far side's groups and routes are its own affair.
            Via::Peering => match self.survey.peerings.get() {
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
            Via::Appliance | Via::Transit | Via::Unread => {
                let name = match hop.via {
                    Via::Unread => "private networks".into(),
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
    fn seen_as(&self, from: &Place, hop: &Hop<'_>, address: IpAddr) -> Vec<Option<IpAddr>> {
        match hop.via {
            _ if !is_public(address) => Vec::new(),
            Via::Internet | Via::Outbound => from.public.iter().copied().map(Some).collect(),
            Via::Nat if self.nat_gateways(from).next().is_none() => vec![None],
            Via::Nat => {
                // IPv6 leaves a NAT gateway as IPv4, by a route that this address does not pick.
                let leaves = |it: &&Interface| {
                    let hops = self.hops(&it.subnet, address);
                    address.is_ipv6()
                        || hops
                            .iter()
                            .any(|it| it.via != Via::Peering && it.via != Via::Local)
                };
                let public = |it: &Interface| match it.public_addresses.as_slice() {
                    [] => vec![None],
                    all => all.iter().map(|it| net(it).map(|it| it.addr())).collect(),
                };
                self.nat_gateways(from)
                    .filter(leaves)
                    .flat_map(public)
                    .collect()
            }
            Via::Appliance | Via::Transit | Via::Unread => {
                let mut endpoints = self.survey.endpoints.get().into_iter().flatten();
                let gateway = endpoints.any(|it| it.id == hop.target && it.kind == "gateway");
                Vec::from_iter((!gateway).then_some(None))
            }
            Via::Local | Via::Peering => Vec::new(),
        }
    }

    /// The survey does not say which gateway a route names, so all of the VPC's are tried.
    fn nat_gateways(&self, from: &Place) -> impl Iterator<Item = &'a Interface> {
        self.nat.iter().copied().filter(|it| it.vpc == from.vpc)
    }

    /// Whether a route may lead from one VPC to the other, by private addresses.
    fn leads(&self, hop: &Hop<'_>, from: &Place, to: &Place) -> Option<Certainty> {
        match (hop.via, self.survey.peerings.get()) {
            (Via::Local, _) => (from.vpc == to.vpc).then_some(Certainty::Certain),
            (Via::Peering, Ok(all)) => (all.iter())
                .any(|it| it.id == hop.target && it.vpc == from.vpc && it.peer == to.vpc)
                .then_some(Certainty::Certain),
            (Via::Peering, Err(_)) | (Via::Unread, _) => Some(Certainty::Unseen),
            (Via::Internet | Via::Outbound, _) => None,
            (Via::Appliance | Via::Transit, _) => Some(Certainty::Undecided),
            (Via::Nat, _) => {
                let mut onward = self
                    .nat_gateways(from)
                    .flat_map(|it| self.hops(&it.subnet, to.address));
                let leads =
                    onward.any(|it| it.via != Via::Nat && self.leads(&it, from, to).is_some());
                let unlocated = self.nat_gateways(from).next().is_none();
                (leads || unlocated).then_some(Certainty::Undecided)
            }
        }
    }

    /// Each gate is a subnet, whether the packet leaves it, and the far address. A reply passes them the other way,
    /// to a port of the sender's choosing.
    fn past_acls(&self, mut flow: Flow, gates: &[(&str, bool, IpAddr)]) -> Flow {
        let mut reply = Traffic::tcp();
        for &(subnet, leaving, far) in gates {
            let (allowed, certainty) = self.acl(subnet, leaving, far);
            flow.traffic = flow.traffic.and(&allowed);
            flow = flow.at_most(certainty);
            reply = reply.and(&self.acl(subnet, !leaving, far).0);
        }
        if reply.is_empty() {
            flow.one_way()
        } else {
            flow
        }
    }

    fn arrive(&self, flow: &Flow, out: &[Opening], to: &Place, source: Far<'_>) -> Vec<Flow> {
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
        for opening in self.group_rules(&to.groups, Ingress, source) {
            let admitted = sent
                .iter()
                .flat_map(|it| it.through(std::slice::from_ref(&opening)));
            flows.extend(admitted.map(|it| Flow {
                key: opening.by.clone(),
                ..it
            }));
        }
        flows
    }
}
