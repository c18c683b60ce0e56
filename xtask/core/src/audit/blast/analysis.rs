//! Sorts hosts into cohorts that are alike in all that matters, and finds the paths of each cohort once.

use std::collections::{BTreeMap, BTreeSet};

use super::credentials::Credentials;
use super::fabric::Fabric;
use super::flows::Place;
use super::network::{self, Arrival, Network};
use super::path::Paths;
use super::sites::{Guest, Setup, Site};
use super::{Area, Certainty, Gap, Path, channels, inside, invited};
use crate::audit::Evidence;
use crate::audit::survey::{Principal, PrincipalKind};
use crate::model::checks::PathKind;

pub(super) struct Cohort {
    pub sites: Vec<usize>,
    /// From the container, and as root.
    pub positions: [Position; 2],
}

pub(super) struct Position {
    pub paths: Vec<Path>,
    /// How many other containers share the kernel.
    pub tenants: usize,
}

pub(super) fn cohorts(evidence: &Evidence, sites: &[Site<'_>], gaps: &mut Vec<Gap>) -> Vec<Cohort> {
    let survey = &evidence.survey;
    let account = evidence.subject.account.as_deref().unwrap_or("*");
    let fabric = Fabric::new(survey);
    gaps.extend(network::gaps(&fabric));
    gaps.extend(other_gaps(evidence, sites));
    let unlisted = network::unlisted(&fabric);
    let network = Network::new(fabric, account, sites, gaps);

    let links = invited::signed_links(evidence);
    let disks = channels::shared_disks(survey, sites);
    let mut alike = BTreeMap::<_, Vec<usize>>::new();
    for (index, site) in sites.iter().enumerate() {
        let places = site.interfaces.iter().flat_map(|it| network.places_of(it));
        let places: BTreeSet<Place> = places.map(|(place, ..)| place).collect();
        alike
            .entry((places, site.setup.likeness(), &disks[index]))
            .or_default()
            .push(index);
    }

    let mut arrivals = BTreeMap::<Place, Vec<Arrival<'_>>>::new();
    let mut by_profile = BTreeMap::new();
    let mut cohorts = Vec::new();
    for ((places, _, disks), members) in alike {
        let setup = &sites[members[0]].setup;
        for place in &places {
            arrivals
                .entry(place.clone())
                .or_insert_with(|| network.arrivals(place));
        }
        let held: &Vec<Path> = (by_profile.entry(&setup.profile))
            .or_insert_with(|| held(evidence, sites, setup, gaps));
        let previews = invited::previews(&network.fabric, &places);
        let position = |as_root: bool| {
            let firewall = if as_root {
                Guest::Unexamined.firewall()
            } else {
                setup.guest.firewall()
            };
            let mut paths = network.paths(places.iter().flat_map(|it| &arrivals[it]), &firewall);
            let vpcs: BTreeSet<_> = places.iter().map(|it| &it.vpc).collect();
            paths.extend(
                vpcs.iter()
                    .filter_map(|vpc| channels::through_resolver(survey, vpc, &firewall)),
            );
            paths.extend(unlisted.iter().chain(&previews).cloned());
            let metadata = if as_root {
                paths.extend(links.iter().cloned());
                paths.extend(disks.iter().map(|it| channels::disk(it)));
                inside::metadata_for_root(setup)
            } else {
                paths = paths
                    .into_iter()
                    .map(|it| inside::past_firewall(&setup.guest, it))
                    .collect();
                inside::metadata_for_container(setup)
            };
            if let Some(metadata) = metadata {
                paths.extend(held.iter().map(|path| Path {
                    certainty: path.certainty.max(metadata.certainty),
                    basis: metadata.basis,
                    ..path.clone()
                }));
                paths.push(metadata);
            }
            let (shared, tenants) = inside::same_kernel(&setup.guest, as_root).unzip();
            paths.extend(shared);
            Position {
                paths,
                tenants: tenants.unwrap_or(0),
            }
        };
        let is_unconfined = matches!(&setup.guest, Guest::Seen(inside) if inside.unconfined);
        cohorts.push(Cohort {
            sites: members,
            positions: [position(is_unconfined), position(true)],
        });
    }
    cohorts
}

/// What the credentials in a host's metadata lead to.
fn held(evidence: &Evidence, sites: &[Site<'_>], setup: &Setup, gaps: &mut Vec<Gap>) -> Vec<Path> {
    let (survey, subject) = (&evidence.survey, &evidence.subject);
    let account = subject.account.as_deref().unwrap_or("*");
    let region = subject.region.as_ref().map_or("*", |it| it.as_str());
    let directory = survey.directory.get();
    let mut roles = Vec::<Result<(&Principal, String), String>>::new();
    if let Some(profile) = &setup.profile {
        let given = format!(
            "the instance profile {}",
            profile
                .rsplit('/')
                .next()
                .unwrap_or(profile)
                .trim_end_matches('>')
        );
        let is_it = |arn: &String| arn == profile || arn.ends_with(&format!("/{profile}"));
        let role = directory.map(|all| {
            all.principals
                .iter()
                .find(|it| it.profiles.iter().any(is_it))
        });
        roles.push(match role {
            Ok(Some(role)) => Ok((role, given)),
            Ok(None) => Err(format!("IAM lists no role for {given}")),
            Err(why) => Err(format!("the role of {given} could not be read: {why}")),
        });
    }
    // The agent falls back on this role, so root can ask for it whatever the profile allows.
    match survey.default_host_role.get() {
        Ok(None) => {}
        Ok(Some(name)) => {
            let role = directory
                .ok()
                .and_then(|it| it.named(PrincipalKind::Role, name));
            let role = role.ok_or(format!(
                "{name}, the role of Default Host Management, could not be read"
            ));
            roles.push(role.map(|it| (it, "Default Host Management".into())));
        }
        Err(why) => roles.push(Err(format!(
            "Default Host Management could not be read: {why}"
        ))),
    }
    let mut paths = Paths::default();
    for role in roles {
        match (role, directory) {
            (Ok((role, given)), Ok(directory)) => {
                let instances =
                    format!("arn:{}:ec2:{region}:{account}:instance/", survey.partition);
                let credentials = Credentials {
                    directory,
                    sites,
                    instances,
                    account,
                };
                paths.extend(credentials.paths(role, &given, gaps));
            }
            (role, _) => {
                let why = role.err().unwrap_or_default();
                let mut anywhere =
                    Path::unseen(PathKind::Command, "other hosts, through AWS's API", &why);
                anywhere.sites.extend(0..sites.len());
                paths.extend([
                    anywhere,
                    Path::unseen(
                        PathKind::Permission,
                        "anything that a role can be allowed",
                        &why,
                    ),
                ]);
                gaps.push(Gap::new(Area::Credentials, why));
            }
        }
    }
    paths.list()
}

fn other_gaps(evidence: &Evidence, sites: &[Site<'_>]) -> Vec<Gap> {
    let survey = &evidence.survey;
    let mut gaps = Vec::new();
    for why in &evidence.listing_gaps {
        gaps.extend(Gap::everywhere(format!("there may be other hosts: {why}")));
    }
    if let Err(why) = survey.volumes.get() {
        gaps.push(Gap::new(
            Area::Channels,
            format!("volumes could not be read: {why}"),
        ));
    }
    let vpcs: BTreeSet<_> = sites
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
            gaps.push(Gap::new(
                Area::Channels,
                format!("the resolver of {vpc} could not be read: {why}"),
            ));
        }
    }
    for site in sites {
        if let (Some(instance), Guest::Unread(why)) = (site.instance, &site.setup.guest) {
            gaps.push(Gap::new(
                Area::Sandboxes,
                format!("{} could not be probed: {why}", instance.id),
            ));
        }
    }
    gaps
}

impl Position {
    /// The other sandboxes that each of `members` reaches by paths at least as certain as `within`. The next host
    /// stands for `room` sandboxes, where no existing one is reached.
    pub fn counts(
        &self,
        members: &[usize],
        sites: &[Site<'_>],
        room: usize,
        within: Certainty,
    ) -> Vec<usize> {
        let paths = self.paths.iter().filter(|it| it.certainty <= within);
        let reached: BTreeSet<usize> = paths
            .clone()
            .flat_map(|it| it.sites.iter().copied())
            .collect();
        let weight = |index: &usize| {
            sites[*index]
                .instance
                .map_or(0, |_| sites[*index].sandboxes())
        };
        let total: usize = reached.iter().map(weight).sum();
        let existing: usize = (0..sites.len()).map(|it| weight(&it)).sum();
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
