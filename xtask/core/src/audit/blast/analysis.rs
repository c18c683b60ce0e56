//! Sorts hosts into cohorts that are alike in all that matters, and finds the paths of each cohort once.

use std::collections::{BTreeMap, BTreeSet};

use super::flows::Location;
use super::network::{self, Delivery, Network};
use super::nodes::{GuestState, Node};
use super::vpc_rules::VpcRules;
use super::{
    AnalysisGap, Area, Certainty, Path, Position, channels, credentials, inbound, on_host, proxy,
};
use crate::audit::Evidence;
use crate::model::checks::PathKind;

/// Hosts that are alike in all that matters, by their index among the nodes.
pub(super) struct Cohort {
    pub nodes: Vec<usize>,
    pub container: Reached,
    pub host_root: Reached,
}

impl Cohort {
    pub(super) fn reached(&self, position: Position) -> &Reached {
        match position {
            Position::Container => &self.container,
            Position::HostRoot => &self.host_root,
        }
    }
}

/// What is reached from a cohort's containers, or as root on its hosts.
pub(super) struct Reached {
    pub paths: Vec<Path>,
    /// How many other containers share the kernel.
    pub tenants: usize,
}

/// The cohorts, and what a compromised egress proxy reaches.
pub(super) fn cohorts(
    evidence: &Evidence,
    nodes: &[Node<'_>],
    gaps: &mut Vec<AnalysisGap>,
) -> (Vec<Cohort>, Vec<Path>) {
    let survey = &evidence.survey;
    let account = evidence.subject.account.as_deref().unwrap_or("*");
    let vpc_rules = VpcRules::new(survey);
    gaps.extend(network::gaps(&vpc_rules));
    gaps.extend(other_gaps(evidence, nodes));
    let unlisted = network::unlisted(&vpc_rules);
    let network = Network::new(vpc_rules, account, nodes, gaps);

    let links = inbound::signed_links(evidence);
    let disks = channels::shared_disks(survey, nodes);
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for (index, node) in nodes.iter().enumerate() {
        let locations = node
            .interfaces
            .iter()
            .flat_map(|it| network.locations_of(it));
        let locations: BTreeSet<Location> = locations.map(|(location, ..)| location).collect();
        alike
            .entry((locations, node.settings.cohort_key(), &disks[index]))
            .or_default()
            .push(index);
    }

    let mut deliveries = BTreeMap::<Location, Vec<Delivery<'_>>>::new();
    let mut by_profile = BTreeMap::new();
    let mut cohorts = Vec::new();
    for ((locations, _, disks), members) in alike {
        let settings = &nodes[members[0]].settings;
        for location in &locations {
            deliveries
                .entry(location.clone())
                .or_insert_with(|| network.deliveries(location));
        }
        let by_credentials: &Vec<Path> = (by_profile.entry(&settings.profile))
            .or_insert_with(|| credentials::paths(evidence, nodes, settings, gaps));
        let from_manager = inbound::from_manager(evidence, &network.vpc_rules, &locations);
        let reached = |as_root: bool| {
            let firewall = if as_root {
                GuestState::Unexamined.firewall()
            } else {
                settings.guest.firewall()
            };
            let mut paths =
                network.paths(locations.iter().flat_map(|it| &deliveries[it]), &firewall);
            let vpcs: BTreeSet<_> = locations.iter().map(|it| &it.vpc).collect();
            paths.extend(
                vpcs.iter()
                    .filter_map(|vpc| channels::through_resolver(survey, vpc, &firewall)),
            );
            let answers =
                (from_manager.iter()).filter(|it| as_root || it.kind != PathKind::Manager);
            paths.extend(unlisted.iter().chain(answers).cloned());
            let metadata = if as_root {
                paths.extend(links.iter().cloned());
                paths.extend(disks.iter().map(|it| channels::disk(it)));
                on_host::metadata_for_root(settings)
            } else {
                paths = paths
                    .into_iter()
                    .map(|it| on_host::past_firewall(&settings.guest, it))
                    .collect();
                on_host::metadata_for_container(settings)
            };
            if let Some(metadata) = metadata {
                paths.extend(by_credentials.iter().map(|path| Path {
                    certainty: path.certainty.max(metadata.certainty),
                    basis: metadata.basis,
                    ..path.clone()
                }));
                paths.push(metadata);
            }
            let (shared, tenants) = on_host::same_kernel(&settings.guest, as_root).unzip();
            paths.extend(shared);
            Reached {
                paths,
                tenants: tenants.unwrap_or(0),
            }
        };
        let is_unconfined =
            matches!(&settings.guest, GuestState::Seen(summary) if summary.unconfined);
        let as_root = true;
        cohorts.push(Cohort {
            nodes: members,
            container: reached(is_unconfined),
            host_root: reached(as_root),
        });
    }
    let mut from_proxy = proxy::if_compromised(survey, &network);
    if let Some(settings) = proxy::settings(evidence).filter(|_| !from_proxy.is_empty()) {
        from_proxy.extend(credentials::paths(evidence, nodes, &settings, gaps));
    }
    (cohorts, from_proxy)
}

fn other_gaps(evidence: &Evidence, nodes: &[Node<'_>]) -> Vec<AnalysisGap> {
    let survey = &evidence.survey;
    let mut gaps = Vec::new();
    for why in &evidence.listing_gaps {
        gaps.extend(AnalysisGap::everywhere(format!(
            "there may be other hosts: {why}"
        )));
    }
    if let Err(why) = survey.volumes.get() {
        gaps.push(AnalysisGap::new(
            Area::Channels,
            format!("volumes could not be read: {why}"),
        ));
    }
    let vpcs: BTreeSet<_> = nodes
        .iter()
        .flat_map(|it| &it.interfaces)
        .map(|it| &it.vpc)
        .collect();
    for vpc in vpcs.into_iter().filter(|it| !it.is_empty()) {
        if let Err(why) = survey
            .resolvers
            .get(vpc)
            .map_or(Err("it was not collected"), |it| it.get())
        {
            gaps.push(AnalysisGap::new(
                Area::Channels,
                format!("the resolver of {vpc} could not be read: {why}"),
            ));
        }
    }
    for node in nodes {
        if let (Some(instance), GuestState::Unread(why)) = (node.instance, &node.settings.guest) {
            gaps.push(AnalysisGap::new(
                Area::Sandboxes,
                format!("{} could not be probed: {why}", instance.id),
            ));
        }
    }
    gaps
}

impl Reached {
    /// The other sandboxes that each of `members` reaches by paths at least as certain as `within`. The next host
    /// stands for `room` sandboxes, where no existing one is reached.
    pub(super) fn counts(
        &self,
        members: &[usize],
        nodes: &[Node<'_>],
        room: usize,
        within: Certainty,
    ) -> Vec<usize> {
        let paths = self.paths.iter().filter(|it| it.certainty <= within);
        let reached: BTreeSet<usize> = paths
            .clone()
            .flat_map(|it| it.nodes.iter().copied())
            .collect();
        let weight = |index: &usize| {
            nodes[*index]
                .instance
                .map_or(0, |_| nodes[*index].sandboxes())
        };
        let total: usize = reached.iter().map(weight).sum();
        let existing: usize = (0..nodes.len()).map(|it| weight(&it)).sum();
        let future = if reached.iter().any(|it| weight(it) == 0) {
            room
        } else {
            0
        };
        let tenants = if paths.clone().any(|it| it.kind == PathKind::SameKernel) {
            self.tenants
        } else {
            0
        };
        let count = |member: &usize| match total - reached.get(member).map_or(0, weight) {
            0 => tenants + future,
            // So that a fleet of three is not said to reach three others.
            others if weight(member) == 0 => others.min(existing - 1).max(1),
            others => tenants + others,
        };
        members.iter().map(count).collect()
    }
}
