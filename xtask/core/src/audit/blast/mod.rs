//! The blast radius: what a compromise of one sandbox reaches, worked out from configuration alone.

mod analysis;
mod budget;
mod cells;
mod channels;
mod credentials;
mod exposure;
mod flows;
mod inbound;
mod network;
mod nodes;
mod on_host;
mod path;
mod proxy;
mod traffic;
mod vpc_rules;
mod widening;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

pub use self::exposure::Exposure;
pub use self::path::{Area, Certainty, Path, first_few};
pub use self::traffic::Traffic;
pub use self::widening::{Widening, widening};
use crate::audit::{Evidence, Status, Subject};
use crate::model::checks::PathKind;
use crate::model::config::{Budget, Config};
use crate::model::ledger::RadiusSummary;
use crate::provision::account::Identity;
use crate::provision::blueprint::Blueprint;

/// The count of other sandboxes rests on this.
const ASSUMPTION: &str = "Systems Manager ties a channel to the instance that opened it. This is untested. Hosts share a role, so if it does not, root on one host could receive another's commands.";

const LIMITS: [&str; 9] = [
    "the hypervisor, and side channels in shared hardware",
    "resource policies, in this account or others, that grant to the hosts' role or to everybody",
    "meeting places on the internet, in an allowed range or under an allowed name",
    "a second step, from something that was reached and then broken into",
    "TCP segments to which no reply can return",
    "whatever a load balancer, a proxy or a private link passes on to other hosts",
    "ways to other hosts through permissions that are shown but not on onehost's list of such ways",
    "a container with an interface of its own on the network, which the hop limit does not stop",
    "the inside of a fleet's stopped or starting hosts, which is taken to be as designed",
];

/// What a compromise of one sandbox reaches, and whether that is within the budget.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Radius {
    /// `fail` above the budget, or else `unknown` if there is a gap.
    pub verdict: Status,
    #[serde(flatten)]
    pub subject: Subject,
    /// Whether it is of a configuration, and not of an account.
    pub design: bool,
    /// Whether the inside of hosts was left out.
    pub cloud_only: bool,
    pub notice: Option<String>,
    pub hosts: usize,
    pub container: Reach,
    pub host_root: Reach,
    /// What somebody who had broken into an egress proxy would reach. It is left out if the fleet has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub compromised_proxy: Vec<Path>,
    pub budget: Budget,
    /// How the budget is exceeded.
    pub excesses: Vec<String>,
    pub gaps: Vec<AnalysisGap>,
    pub assumption: &'static str,
    /// What the analysis does not see.
    pub limits: Vec<String>,
    #[serde(skip)]
    pub exposures: Vec<Exposure>,
}

/// Where the attacker's code runs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Container,
    HostRoot,
}

/// What is reached from one position, the container or root, on the worst host.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Reach {
    /// Other sandboxes, by paths of any certainty.
    pub sandboxes: usize,
    /// The same, without the sandboxes that count only because something could not be read.
    pub sandboxes_seen: usize,
    /// The paths of all hosts together.
    pub paths: Vec<Path>,
}

/// Something that the analysis needed and could not read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct AnalysisGap {
    pub why: String,
    /// Where it may hide a path.
    pub area: Area,
}

impl AnalysisGap {
    fn new(area: Area, why: String) -> Self {
        Self { area, why }
    }

    fn everywhere(why: String) -> [Self; 2] {
        [Area::Network, Area::Credentials].map(|area| Self::new(area, why.clone()))
    }
}

impl Radius {
    /// Works out the radius, against the fleet's budget or else the default one.
    pub fn of(evidence: &Evidence) -> Self {
        let budget = evidence.config.as_ref().map(|it| it.blast_radius.clone());
        Self::within(evidence, budget.unwrap_or_default())
    }

    /// What a host's history keeps of it.
    pub fn summary(&self) -> RadiusSummary {
        let kinds = |reach: &Reach| reach.paths.iter().map(|it| it.kind).collect();
        RadiusSummary {
            other_sandboxes: self.host_root.sandboxes,
            container: kinds(&self.container),
            host_root: kinds(&self.host_root),
            is_complete: !self.is_incomplete(),
        }
    }

    /// Works out the radius, against this budget.
    pub fn within(evidence: &Evidence, budget: Budget) -> Self {
        let mut gaps = Vec::new();
        let nodes = nodes::nodes(evidence, &mut gaps);
        let (cohorts, compromised_proxy) = analysis::cohorts(evidence, &nodes, &mut gaps);
        let design = evidence.survey.designed;
        let full = evidence
            .config
            .as_ref()
            .filter(|_| design)
            .map(|it| it.pool.max as usize);
        let room = full.unwrap_or(0).saturating_sub(1).max(1);
        let exposures: Vec<_> = cohorts
            .iter()
            .flat_map(|it| exposure::exposures(it, &nodes))
            .collect();
        let [container, host_root] = [Position::Container, Position::HostRoot].map(|position| {
            let most = |within| {
                let each = cohorts
                    .iter()
                    .flat_map(|it| it.reached(position).counts(&it.nodes, &nodes, room, within));
                each.max().unwrap_or(0)
            };
            Reach {
                sandboxes: most(Certainty::Unseen),
                sandboxes_seen: most(Certainty::Undecided),
                paths: exposure::merged(&exposures, position),
            }
        });
        let designed = evidence.config.as_ref().filter(|_| !design).map(|config| {
            let kept = evidence.intended.as_ref().and_then(|it| it.paths.clone());
            kept.unwrap_or_else(|| path_kinds(&self::design(config)))
        });
        let (for_container, for_root) = designed
            .as_ref()
            .map(|[container, root]| (container, root))
            .unzip();
        let mut excesses = [
            budget::excesses(
                &budget,
                Position::Container,
                &container,
                for_container,
                &gaps,
            ),
            budget::excesses(&budget, Position::HostRoot, &host_root, for_root, &gaps),
        ]
        .concat();
        excesses.extend(proxy::excesses(&compromised_proxy).filter(|_| gaps.is_empty()));
        let gaps = Vec::from_iter(BTreeSet::from_iter(gaps));
        Self {
            verdict: match (
                excesses.is_empty(),
                is_incomplete(&gaps, [&container, &host_root]),
            ) {
                (false, _) => Status::Fail,
                (_, true) => Status::Unknown,
                _ => Status::Pass,
            },
            subject: evidence.subject.clone(),
            design,
            cloud_only: evidence.cloud_only,
            notice: evidence.notice.clone(),
            hosts: nodes.iter().filter(|it| it.instance.is_some()).count(),
            container,
            host_root,
            compromised_proxy,
            budget,
            excesses,
            gaps,
            assumption: ASSUMPTION,
            limits: limits(evidence),
            exposures,
        }
    }

    /// The reason for each gap, without repeats.
    pub fn unread(&self) -> Vec<&str> {
        let mut whys: Vec<_> = self.gaps.iter().map(|it| it.why.as_str()).collect();
        if whys.is_empty() {
            let paths = self.container.paths.iter().chain(&self.host_root.paths);
            let unseen = paths.filter(|it| it.certainty == Certainty::Unseen);
            whys.extend(unseen.flat_map(|it| &it.opened_by).map(String::as_str));
        }
        whys.dedup();
        whys
    }

    /// Whether something was not seen, whatever the verdict.
    pub fn is_incomplete(&self) -> bool {
        is_incomplete(&self.gaps, [&self.container, &self.host_root])
    }
}

fn is_incomplete(gaps: &[AnalysisGap], positions: [&Reach; 2]) -> bool {
    let mut paths = positions.into_iter().flat_map(|it| &it.paths);
    !gaps.is_empty() || paths.any(|it| it.certainty == Certainty::Unseen)
}

/// The kinds of path that there are from a container, and as root on a host.
pub fn path_kinds(evidence: &Evidence) -> [BTreeSet<PathKind>; 2] {
    let summary = Radius::of(evidence).summary();
    [summary.container, summary.host_root]
}

/// The evidence of a configuration alone, which needs no account.
pub fn design(config: &Config) -> Evidence {
    let account = config
        .account
        .as_ref()
        .map_or("ACCOUNT".into(), ToString::to_string);
    let identity = Identity {
        arn: format!("arn:aws:iam::{account}:root"),
        account,
    };
    Evidence::of_design(&Blueprint::new(config), &identity, Timestamp::UNIX_EPOCH)
}

/// A count in words, such as `1 other sandbox`.
pub fn sandboxes(count: usize) -> String {
    format!(
        "{count} other sandbox{}",
        if count == 1 { "" } else { "es" }
    )
}

fn limits(evidence: &Evidence) -> Vec<String> {
    let own = match (evidence.survey.designed, evidence.cloud_only) {
        (true, _) => {
            "the account, with its Default Host Management and other roles, and the hosts as they really are"
        }
        (_, true) => {
            "the inside of hosts (--cloud-only): each is taken to hold one container, off the host's network"
        }
        _ => "a host that lies about its containers or its firewall, as root on it can",
    };
    [own].into_iter().chain(LIMITS).map(str::to_owned).collect()
}
