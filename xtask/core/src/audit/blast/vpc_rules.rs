//! The three things that a packet must pass: security groups, network ACLs and routes. One that could not be read
//! lets everything pass, as `Unseen`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::cells::{Cells, nets};
use super::{Certainty, Traffic};
use crate::audit::host::ranges::parse_range;
use crate::audit::survey::{Interface, Route, Survey};
use crate::provision::resource::Direction;

/// The traffic that one rule of a security group lets pass.
#[derive(Clone)]
pub(super) struct Allowance {
    pub traffic: Traffic,
    /// The rule.
    pub by: String,
    pub certainty: Certainty,
}

/// A rule's peer, or a route's destination.
enum Peer<'a> {
    Ranges(Vec<IpNet>),
    Group(&'a str),
    Unread,
}

/// The other end of a packet, as a group's rules see it.
#[derive(Clone, Copy)]
pub(super) enum RemoteEnd<'a> {
    Known(IpAddr, &'a [String]),
    /// In a network that was not surveyed, so it may be in any group of that network.
    Foreign(IpAddr),
    /// Something on the way may rewrite the address.
    Anybody,
}

/// What a route leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TargetKind {
    Local,
    Internet,
    /// An egress-only internet gateway.
    Outbound,
    Nat,
    Peering,
    /// An instance, an interface or an endpoint.
    Appliance,
    /// A transit, VPN or other gateway.
    Transit,
    Unread,
}

/// A route that a packet may take.
#[derive(Clone)]
pub(super) struct Hop<'a> {
    pub kind: TargetKind,
    pub target: &'a str,
    /// The route.
    pub by: String,
    pub certainty: Certainty,
}

struct AclRule {
    egress: bool,
    allow: bool,
    range: Option<IpNet>,
    traffic: Option<Traffic>,
}

/// Each with its destination.
type Routes<'a> = Vec<(Peer<'a>, &'a Route)>;

/// The survey's security groups, network ACLs and routes, indexed.
pub(super) struct VpcRules<'a> {
    pub survey: &'a Survey,
    pub cells: Cells,
    /// Prefix lists, and anything else that stands where a range should.
    pub unread: BTreeSet<&'a str>,
    pub nat: Vec<&'a Interface>,
    rules: BTreeMap<&'a str, Vec<(Direction, Peer<'a>, Allowance)>>,
    group_names: BTreeMap<&'a str, &'a str>,
    /// By subnet, in order.
    acls: BTreeMap<&'a str, Vec<AclRule>>,
    /// By subnet, with the table's id.
    routes: BTreeMap<&'a str, (&'a str, Routes<'a>)>,
}

impl<'a> VpcRules<'a> {
    pub(super) fn new(survey: &'a Survey) -> Self {
        let (mut cuts, mut unread) = (Vec::new(), BTreeSet::new());
        let mut peer = |text: &'a str| {
            let list = survey.prefix_lists.get(text).and_then(|it| it.get().ok());
            let ranges = match (parse_range(text), list) {
                (Some(range), _) => vec![range],
                (_, Some(list)) if nets(list).len() == list.len() => nets(list),
                _ if text.starts_with("sg-") || text.starts_with("<security-group/") => {
                    return Peer::Group(text);
                }
                _ => {
                    unread.insert(text);
                    return Peer::Unread;
                }
            };
            cuts.extend(ranges.iter().copied());
            Peer::Ranges(ranges)
        };
        let groups = survey.groups.get().into_iter().flatten();
        let group_names: BTreeMap<_, _> = groups.map(|it| (&*it.id, &*it.name)).collect();
        let mut rules = BTreeMap::<_, Vec<_>>::new();
        for it in survey.rules.get().into_iter().flatten() {
            let name = group_names.get(&*it.group).map(|name| format!(" ({name})"));
            let (label, name) = (it.rule.label(), name.unwrap_or_default());
            let allowance = Allowance {
                traffic: Traffic::of_rule(&it.rule.protocol, it.rule.ports)
                    .unwrap_or_else(Traffic::all),
                by: format!("{} \"{label}\" of {}{name}", it.id, it.group),
                certainty: Certainty::Certain,
            };
            let rule = (it.rule.direction, peer(&it.rule.peer), allowance);
            rules.entry(&*it.group).or_default().push(rule);
        }
        let mut routes = BTreeMap::new();
        for subnet in survey.subnets.get().into_iter().flatten() {
            if let Ok(table) = survey.route_table(subnet) {
                let all = table.routes.iter().map(|it| (peer(&it.destination), it));
                routes.insert(&*subnet.id, (&*table.id, all.collect()));
            }
        }
        let mut acls = BTreeMap::new();
        for acl in survey.network_acls.get().into_iter().flatten() {
            let mut entries: Vec<_> = acl.entries.iter().collect();
            entries.sort_by_key(|it| it.number);
            cuts.extend(entries.iter().filter_map(|it| parse_range(&it.range)));
            for subnet in &acl.subnets {
                let entries = entries.iter().map(|it| AclRule {
                    egress: it.egress,
                    allow: it.allow,
                    range: parse_range(&it.range),
                    traffic: Traffic::of_rule(&it.protocol, it.ports),
                });
                acls.insert(&**subnet, entries.collect());
            }
        }
        cuts.extend(
            survey
                .vpcs
                .get()
                .into_iter()
                .flatten()
                .flat_map(|it| nets(&it.ranges)),
        );
        cuts.extend(
            survey
                .peerings
                .get()
                .into_iter()
                .flatten()
                .flat_map(|it| nets(&it.peer_ranges)),
        );
        let interfaces = survey.interfaces.get().into_iter().flatten();
        let nat = interfaces.filter(|it| it.is_nat_gateway()).collect();
        Self {
            survey,
            cells: Cells::new(cuts),
            unread,
            nat,
            rules,
            group_names,
            acls,
            routes,
        }
    }

    /// What the survey should say of an interface's subnet and groups, and does not.
    pub(super) fn omissions(&self, subnet: &str, groups: &[String]) -> Vec<String> {
        let survey = self.survey;
        let mut missing = Vec::new();
        if survey.network_acls.get().is_ok() && !self.acls.contains_key(subnet) {
            missing.push(format!("EC2 did not list the network ACL of {subnet}"));
        }
        if survey.route_tables.get().is_ok() && !self.routes.contains_key(subnet) {
            missing.push(format!("EC2 did not list the route table of {subnet}"));
        }
        let unlisted = |id: &&String| {
            survey.groups.get().is_ok() && !self.group_names.contains_key(id.as_str())
        };
        missing.extend(
            groups
                .iter()
                .filter(unlisted)
                .map(|id| format!("EC2 did not list the group {id}")),
        );
        missing
    }

    pub(super) fn group_rules(
        &self,
        groups: &[String],
        direction: Direction,
        remote: RemoteEnd<'_>,
    ) -> Vec<Allowance> {
        let mut allowances = Vec::new();
        for group in groups {
            let listed =
                self.group_names.contains_key(&**group) || self.rules.contains_key(&**group);
            if self.survey.rules.get().is_err() || !listed {
                allowances.push(Allowance {
                    traffic: Traffic::all(),
                    by: format!("any rule of {group}, whose rules were not read"),
                    certainty: Certainty::Unseen,
                });
            }
            let rules = self.rules.get(&**group).into_iter().flatten();
            for (_, peer, allowance) in rules.filter(|(way, ..)| *way == direction) {
                let (matches, certainty) = match (peer, remote) {
                    (Peer::Unread, _) => (true, Certainty::Unseen),
                    (_, RemoteEnd::Anybody) => (true, Certainty::Undecided),
                    (
                        Peer::Ranges(ranges),
                        RemoteEnd::Known(address, _) | RemoteEnd::Foreign(address),
                    ) => (
                        ranges.iter().any(|it| it.contains(&address)),
                        Certainty::Certain,
                    ),
                    (Peer::Group(id), RemoteEnd::Known(_, groups)) => {
                        (groups.iter().any(|it| it == id), Certainty::Certain)
                    }
                    (Peer::Group(id), RemoteEnd::Foreign(_)) => {
                        (!self.group_names.contains_key(id), Certainty::Undecided)
                    }
                };
                if matches {
                    allowances.push(Allowance {
                        certainty,
                        ..allowance.clone()
                    });
                }
            }
        }
        allowances
    }

    /// What a subnet's ACL lets out to an address, or in from it.
    pub(super) fn acl(
        &self,
        subnet: &str,
        direction: Direction,
        address: IpAddr,
    ) -> (Traffic, Certainty) {
        let Some(entries) = self.acls.get(subnet) else {
            return (Traffic::all(), Certainty::Unseen);
        };
        let (mut allowed, mut denied) = (Traffic::default(), Traffic::default());
        let egress = direction == Direction::Egress;
        for entry in entries.iter().filter(|it| it.egress == egress) {
            // An entry that cannot be understood allows all, and denies nothing.
            if entry.range.map_or(entry.allow, |it| it.contains(&address)) {
                match (&entry.traffic, entry.allow) {
                    (Some(traffic), true) => allowed = allowed.or(&traffic.without(&denied)),
                    (None, true) => allowed = allowed.or(&Traffic::all().without(&denied)),
                    (Some(traffic), false) => denied = denied.or(traffic),
                    (None, false) => {}
                }
            }
        }
        (allowed, Certainty::Certain)
    }

    /// Where a subnet may send an address. There are several answers only if a prefix list is unread, or routes tie.
    pub(super) fn hops(&self, subnet: &str, address: IpAddr) -> Vec<Hop<'a>> {
        let Some((table, routes)) = self.routes.get(subnet) else {
            let by = format!("any route of {subnet}, whose routes were not read");
            return vec![Hop {
                kind: TargetKind::Unread,
                target: "",
                by,
                certainty: Certainty::Unseen,
            }];
        };
        // Of two routes of one length, a range goes before a prefix list.
        let rank = |(peer, route): &(Peer<'_>, &Route)| match peer {
            Peer::Ranges(ranges) => (ranges.iter().filter(|it| it.contains(&address)))
                .map(|it| (it.prefix_len(), !route.destination.starts_with("pl-")))
                .max(),
            _ => None,
        };
        let best = routes.iter().filter_map(rank).max();
        let hop = |candidate: &(Peer<'a>, &'a Route)| {
            let (peer, route) = candidate;
            let certainty = match peer {
                Peer::Ranges(_) => {
                    (best.is_some() && rank(candidate) == best).then_some(Certainty::Certain)?
                }
                _ => Certainty::Unseen,
            };
            (!route.blackhole).then(|| Hop {
                kind: TargetKind::of(&route.target),
                target: &route.target,
                by: format!("route {} to {} of {table}", route.destination, route.target),
                certainty,
            })
        };
        routes.iter().filter_map(hop).collect()
    }
}

impl TargetKind {
    /// A design names its gateways by their addresses, in angle brackets.
    fn of(target: &str) -> Self {
        match target.trim_start_matches('<').split(['-', '/']).next() {
            Some("local") => Self::Local,
            Some("igw" | "cagw" | "internet") => Self::Internet,
            Some("eigw") => Self::Outbound,
            Some("nat") => Self::Nat,
            Some("pcx" | "peering") => Self::Peering,
            Some("eni" | "i" | "vpce") => Self::Appliance,
            _ => Self::Transit,
        }
    }
}
