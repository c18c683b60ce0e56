//! The hosts to analyse. A fleet also has the one that it would launch next, so that a fleet with one host or none
//! is not found closed for want of neighbours.

use std::collections::BTreeMap;
use std::net::IpAddr;

use super::cells::{AddressRange, Cells};
use super::{AnalysisGap, Area, Traffic};
use crate::audit::host::ranges::parse_range;
use crate::audit::host::{Confinement, DroppedRange};
use crate::audit::survey::{Interface, Survey};
use crate::audit::{Evidence, HostEvidence, HostPhase};
use crate::model::config::{Config, manager_range, of_class};
use crate::model::instance::{Instance, Metadata};
use crate::provision::blueprint::host_ranges;
use crate::provision::resource::LaunchTemplate;

/// A host in the analysis.
pub(super) struct Node<'a> {
    /// `None` for the next host.
    pub instance: Option<&'a Instance>,
    pub interfaces: Vec<Interface>,
    pub settings: HostSettings,
}

/// All that tells two hosts apart, other than their place in the network.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct HostSettings {
    /// An ARN or a name.
    pub profile: Option<String>,
    pub metadata: Metadata,
    pub guest: GuestState,
}

/// What is known of the inside of a host.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum GuestState {
    Seen(ContainerSummary),
    /// Left out on purpose.
    Unexamined,
    Unread(String),
}

/// What the analysis needs to know of a host's containers, taken together.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ContainerSummary {
    pub containers: usize,
    pub running: usize,
    pub host_network: bool,
    /// Whether a container is as good as root on the host already.
    pub unconfined: bool,
    /// What holds for all of its containers.
    pub dropped: Result<Vec<DroppedRange>, String>,
}

impl Node<'_> {
    /// A host counts even while it is blank or stopped, since it will hold a sandbox.
    pub(super) fn sandboxes(&self) -> usize {
        match &self.settings.guest {
            GuestState::Seen(summary) => summary.containers.max(1),
            _ => 1,
        }
    }
}

impl HostSettings {
    /// Equal for hosts that have the same paths. Why a host could not be probed does not matter.
    pub(super) fn cohort_key(&self) -> String {
        let guest = match &self.guest {
            GuestState::Unread(_) => None,
            guest => Some(guest),
        };
        format!("{:?}", (&self.profile, &self.metadata, guest))
    }
}

impl GuestState {
    fn of(confinement: Confinement) -> Self {
        let all = &confinement.containers;
        let filtered = all.iter().all(|it| it.filtered && !it.host_network);
        Self::Seen(ContainerSummary {
            containers: all.len(),
            running: all.iter().filter(|it| it.running).count(),
            host_network: all.iter().any(|it| it.host_network),
            unconfined: all.iter().any(|it| it.unconfined),
            dropped: if filtered {
                confinement.dropped
            } else {
                Ok(Vec::new())
            },
        })
    }

    pub(super) fn firewall(&self) -> Firewall<'_> {
        let dropped = match self {
            Self::Seen(ContainerSummary {
                dropped: Ok(dropped),
                ..
            }) => dropped.as_slice(),
            _ => &[],
        };
        let exceptions = dropped
            .iter()
            .flat_map(|it| &it.exceptions)
            .map(|it| it.destination);
        let cells = Cells::new(dropped.iter().map(|it| it.destination).chain(exceptions));
        Firewall { dropped, cells }
    }
}

/// What a host's own firewall drops of its containers' traffic.
pub(super) struct Firewall<'a> {
    dropped: &'a [DroppedRange],
    cells: Cells,
}

impl Firewall<'_> {
    pub(super) fn passes(&self, address: IpAddr) -> Traffic {
        let covering = self
            .dropped
            .iter()
            .filter(|it| it.destination.contains(&address));
        covering.fold(Traffic::all(), |passing, dropped| {
            let open = (dropped
                .exceptions
                .iter()
                .filter(|it| it.destination.contains(&address)))
            .map(|it| it.port.map_or_else(Traffic::all, Traffic::port));
            passing.and(&open.fold(Traffic::default(), |all, it| all.or(&it)))
        })
    }

    /// The parts of `span` that some of `traffic` gets to.
    pub(super) fn filter(
        &self,
        span: AddressRange,
        traffic: &Traffic,
    ) -> Vec<(AddressRange, Traffic)> {
        let parts = self.cells.split(span).into_iter();
        let parts = parts.map(|part| (part, traffic.and(&self.passes(part.0))));
        parts.filter(|(_, traffic)| !traffic.is_empty()).collect()
    }
}

pub(super) fn nodes<'a>(evidence: &'a Evidence, gaps: &mut Vec<AnalysisGap>) -> Vec<Node<'a>> {
    let survey = &evidence.survey;
    let mut attached = BTreeMap::<_, Vec<_>>::new();
    for interface in survey.interfaces.get().into_iter().flatten() {
        attached
            .entry(interface.instance.as_ref())
            .or_default()
            .push(interface.clone());
    }
    let mut nodes = Vec::new();
    for (host, phase) in evidence.phases() {
        let Some(instance) = host.listed().filter(|it| it.is_alive()) else {
            if let (HostPhase::Unexplained(why), None) = (phase, host.listed()) {
                gaps.extend(AnalysisGap::everywhere(format!("{}: {why}", host.name())));
            }
            continue;
        };
        // Instances and interfaces are listed at different moments.
        let interfaces = attached.remove(&Some(&instance.id)).unwrap_or_else(|| {
            let guess =
                |subnet: &String| anywhere_in(survey, subnet, &instance.security_groups, None);
            instance.subnet.iter().map(guess).collect()
        });
        if interfaces.is_empty() && !matches!(phase, HostPhase::Deferred(_)) {
            gaps.push(AnalysisGap::new(
                Area::Network,
                format!("EC2 gave no subnet for {}", instance.id),
            ));
        }
        let is_listed = |id: &&String| interfaces.iter().any(|it| it.id == **id);
        // One interface alone is in the instance's own subnet, and has been guessed at if it was not listed.
        if let Some(id) = instance
            .interfaces
            .iter()
            .find(|id| !is_listed(id))
            .filter(|_| instance.interfaces.len() > 1)
        {
            gaps.push(AnalysisGap::new(
                Area::Network,
                format!(
                    "{id} of {} was not listed; it may be in another VPC",
                    instance.id
                ),
            ));
        }
        if instance.metadata_pending && phase == HostPhase::Running {
            let why = format!(
                "the metadata options of {} have not taken effect yet",
                instance.id
            );
            gaps.push(AnalysisGap::new(Area::Credentials, why));
        }
        let settings = HostSettings {
            profile: instance.profile.clone(),
            metadata: instance.metadata.clone(),
            guest: guest(evidence, host, phase),
        };
        nodes.push(Node {
            instance: Some(instance),
            interfaces,
            settings,
        });
    }
    if evidence.config.is_none() && nodes.is_empty() {
        gaps.extend(AnalysisGap::everywhere(
            "there is no host to analyse".into(),
        ));
    }
    for (config, (class, template)) in evidence
        .config
        .iter()
        .cycle()
        .zip(evidence.host_templates())
    {
        let is_like = |a: &Node, b: &Node| {
            a.instance.is_none() && a.interfaces == b.interfaces && a.settings == b.settings
        };
        match template
            .map_err(str::to_owned)
            .and_then(|it| next(survey, config, it))
        {
            Ok(next) if nodes.iter().any(|it| is_like(it, &next)) => {}
            Ok(next) => nodes.push(next),
            Err(why) => gaps.extend(AnalysisGap::everywhere(format!(
                "the next host{} is unknown: {why}",
                of_class(&class)
            ))),
        }
    }
    nodes
}

fn guest(evidence: &Evidence, host: &HostEvidence, phase: HostPhase) -> GuestState {
    match (phase, host.probe.get()) {
        _ if evidence.cloud_only => GuestState::Unexamined,
        // No work reaches it before it has passed the audit.
        (HostPhase::Deferred(_), _) => evidence
            .config
            .as_ref()
            .map_or(GuestState::Unexamined, as_designed),
        (HostPhase::Unexplained(why), _) => GuestState::Unread(why),
        (_, Ok(facts)) => facts
            .confinement()
            .map_or_else(GuestState::Unread, GuestState::of),
        (_, Err(gap)) => GuestState::Unread(gap.to_owned()),
    }
}

fn as_designed(config: &Config) -> GuestState {
    let manager = (!config.ports_for_manager().is_empty()).then(|| manager_range(config));
    GuestState::of(Confinement::of_design(config.network.cidr).with_manager(manager))
}

fn next<'a>(
    survey: &Survey,
    config: &Config,
    template: &LaunchTemplate,
) -> Result<Node<'a>, String> {
    let groups = &template.security_groups;
    let group = survey
        .groups
        .get()?
        .iter()
        .find(|it| groups.contains(&it.id));
    let vpc = &group
        .ok_or("the launch template names no group of the fleet's VPC")?
        .vpc;
    let ranges: Vec<_> = host_ranges(&config.network)
        .into_iter()
        .map(|it| Some(it.into()))
        .collect();
    let interfaces: Vec<_> = (survey.subnets.get()?.iter())
        .filter(|it| it.vpc == *vpc && it.ranges.iter().any(|it| ranges.contains(&parse_range(it))))
        .map(|it| anywhere_in(survey, &it.id, groups, template.public_address))
        .collect();
    if interfaces.is_empty() {
        return Err("the fleet's VPC has none of the hosts' subnets".into());
    }
    let settings = HostSettings {
        profile: template.instance_profile.clone(),
        metadata: template.metadata.clone(),
        guest: as_designed(config),
    };
    Ok(Node {
        instance: None,
        interfaces,
        settings,
    })
}

/// An interface whose address is not known, and so may be any of its subnet's.
pub(super) fn anywhere_in(
    survey: &Survey,
    subnet: &str,
    groups: &[String],
    public: Option<bool>,
) -> Interface {
    let found = survey
        .subnets
        .get()
        .into_iter()
        .flatten()
        .find(|it| it.id == subnet);
    let public = public.unwrap_or(found.is_none_or(|it| it.public_addresses));
    Interface {
        vpc: found.map(|it| it.vpc.clone()).unwrap_or_default(),
        subnet: subnet.to_owned(),
        groups: groups.to_vec(),
        addresses: found.map_or_else(|| vec!["0.0.0.0/0".into()], |it| it.ranges.clone()),
        public_addresses: Vec::from_iter(public.then(|| Interface::SOME_PUBLIC_ADDRESS.into())),
        ..Interface::default()
    }
}
