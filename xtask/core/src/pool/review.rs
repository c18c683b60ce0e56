//! What the pool makes of its review: an audit of all that AWS says about the fleet, with no command sent.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::verdict::truncate;
use crate::audit::blast::Radius;
use crate::audit::{self, Evidence, Finding, HostEvidence, Seen, Status};
use crate::model::checks::Check;
use crate::model::ids::InstanceId;
use crate::model::ledger::{
    Episode, EpisodeKind, FleetFailure, Host, HostState, Objection, RadiusSummary, Review, Trace,
};

/// A host that fails one of these is not handed out, and gets no work. The pool's own steps deal with the ledger's.
const OF_A_HOST: [Check; 10] = [
    Check::NoLeftovers,
    Check::Imdsv2,
    Check::NoPublicAddress,
    Check::SecurityGroups,
    Check::EncryptedDisks,
    Check::NothingShared,
    Check::NoPromotion,
    Check::UserData,
    Check::RolePolicies,
    Check::NoForeignAccess,
];
/// A failure of one of these in what all hosts share stops claims. They are the critical checks, and the network's.
const OF_THE_FLEET: [Check; 10] = [
    Check::NoPublicAddress,
    Check::SecurityGroups,
    Check::Routes,
    Check::Endpoints,
    Check::EgressProxy,
    Check::NothingShared,
    Check::PrivateStores,
    Check::Documents,
    Check::RolePolicies,
    Check::NoForeignAccess,
];
/// So does any failure of these, since a path has two ends.
const OF_REACH: [Check; 3] = [
    Check::NoNeighbours,
    Check::NothingToTake,
    Check::BlastRadius,
];

/// How much of each list the review's item keeps, so that it stays small.
const MAX_FAILURES: usize = 5;
const MAX_DOCUMENTS: usize = 60;
/// How many hosts have their user data read without a reason, which in a small pool is all.
const USER_DATA_SAMPLE: usize = 25;
/// How far before the last review a new one begins to look, for clocks that differ and listings that lag.
pub const REVIEW_OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// What a review concludes.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusions {
    pub review: Review,
    pub hosts: BTreeMap<InstanceId, HostConclusion>,
    /// The fleet's failures, and every failure that a waiver accepts, for its history.
    pub episodes: Vec<Episode>,
    /// It is given only if some host is waiting to be admitted.
    pub blast_radius: Option<RadiusSummary>,
}

/// What a review concludes of one host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostConclusion {
    objection: Option<Objection>,
    /// Why it cannot be said to pass, although it fails nothing.
    pub doubt: Option<String>,
    /// The checks that it passes, or whose failures are waived.
    cleared: BTreeSet<Check>,
    traces: Vec<Trace>,
}

impl HostConclusion {
    /// The host's record with this written into it. An objection goes only when its own check has passed in a review
    /// that began later, at `began`.
    pub fn applied_to(&self, host: &Host, began: Option<Timestamp>) -> Host {
        let is_lifted = |it: &Objection| self.cleared.contains(&it.check) && began > Some(it.at);
        let standing = host.objection.clone().filter(|it| !is_lifted(it));
        let is_in_service = !matches!(host.state, HostState::Retiring | HostState::Quarantined);
        let objection = standing.or_else(|| self.objection.clone().filter(|_| is_in_service));
        let mut history = host.history.clone();
        if let Some((lifted, at)) = host
            .objection
            .as_ref()
            .filter(|it| is_lifted(it))
            .zip(began)
        {
            history.end_failures(|check| check == Some(lifted.check), at);
        }
        for it in (objection.iter()).chain(self.objection.iter().filter(|_| is_in_service)) {
            history.failed(it.check, &it.message, it.at);
        }
        Host {
            objection,
            history,
            traces: Trace::merged(&host.traces, &self.traces),
            ..host.clone()
        }
    }

    /// Why the host may not go into service, if it may not.
    pub fn obstacle(&self) -> Option<String> {
        let is_read = self.cleared.contains(&Check::UserData);
        (self.objection.as_ref().map(ToString::to_string))
            .or_else(|| self.doubt.clone())
            .or_else(|| (!is_read).then(|| "its user data has yet to be read".into()))
    }
}

/// The hosts whose user data a review reads. That takes a request each, and it can be changed only while a host is
/// stopped. So it is read for those that are `awaiting` service, after any other start, and once in each round of audits.
pub fn needing_user_data<'a>(
    hosts: impl IntoIterator<Item = &'a mut HostEvidence>,
    awaiting: &BTreeSet<InstanceId>,
    last_review: Option<Timestamp>,
) -> Vec<&'a mut HostEvidence> {
    let has_reason = |host: &&mut HostEvidence| {
        let Some((id, record)) = host.id.as_ref().zip(host.record()) else {
            return false;
        };
        let audited = record.audited.as_ref().map(|it| it.at);
        let started = host.listed().and_then(|it| it.launched_at);
        let was_restarted = !record.is_booting()
            && started > last_review.map(|at| at - REVIEW_OVERLAP)
            && started > record.switched_at.or(record.admitted_at);
        awaiting.contains(id)
            || record.objection.is_some()
            || audited > last_review.max(record.admitted_at)
            || was_restarted
    };
    let (mut wanted, mut others): (Vec<_>, Vec<_>) = hosts.into_iter().partition(has_reason);
    others.sort_by_key(|it| it.record().is_none_or(|it| it.state != HostState::Ready));
    wanted.extend(others.into_iter().take(USER_DATA_SAMPLE));
    wanted
}

/// Judges a review's evidence. It is an error if some part of the account could not be read.
pub fn conclude(mut evidence: Evidence) -> Result<Conclusions, String> {
    if let Some(gap) = first_gap(&evidence) {
        return Err(gap.into());
    }
    // A stranger is never handed out, and where it stands says nothing of the hosts' network.
    evidence.hosts.retain(|it| it.record().is_some());
    let mut review = next_review(&evidence);
    let mut traces = audit::foreign_traces(&evidence);
    let mut hosts: BTreeMap<InstanceId, HostConclusion> = BTreeMap::new();
    for id in evidence.hosts.iter().filter_map(|it| it.id.clone()) {
        let traces = traces.remove(id.as_str()).unwrap_or_default();
        hosts.entry(id).or_default().traces = traces;
    }
    for id in &evidence.services {
        let kept = review.traces.entry(id.clone()).or_default();
        *kept = Trace::merged(kept, &traces.remove(id.as_str()).unwrap_or_default());
    }
    (review.traces).retain(|id, kept| !kept.is_empty() && evidence.services.contains(id));

    evidence.only = Some([&OF_A_HOST[..], &OF_THE_FLEET].concat());
    let is_about_single_resource = is_about_single_resource(&evidence);
    let (mut failures, mut episodes) = (Vec::new(), Vec::new());
    // Passes first, so that anything worse of the same check takes it out of `cleared` again.
    for finding in audit::judge(&evidence).findings.into_iter().rev() {
        let id = finding.resource.parse::<InstanceId>().ok();
        if finding.status == Status::Waived {
            episodes.extend(finding.episode(evidence.started_at));
        }
        match id.and_then(|id| hosts.get_mut(&id)) {
            // No later review could settle it, so holding the sandbox back would only keep its owner from its files.
            Some(_) if is_unverifiable_use(&evidence, &finding) => {}
            Some(host) if OF_A_HOST.contains(&finding.check) => {
                note(host, finding, evidence.started_at)
            }
            Some(_) => {}
            None if OF_THE_FLEET.contains(&finding.check)
                && !is_about_single_resource(&finding) =>
            {
                failures.push(finding);
            }
            None => {}
        }
    }
    // What only a failed host reaches, or is reached by, goes when that host does.
    set_aside_failed(&mut evidence, &hosts);
    evidence.only = Some(OF_REACH.into());
    let radius = Radius::of(&evidence);
    let of_reach = audit::judge_with(&evidence, Some(&radius)).findings;
    failures.extend(
        of_reach
            .into_iter()
            .filter(|it| OF_REACH.contains(&it.check)),
    );
    let is_admitting = |it: &Host| it.state == HostState::Admitting;
    let blast_radius = (evidence.hosts.iter().filter_map(HostEvidence::record))
        .any(is_admitting)
        .then(|| radius.summary());

    // What it cannot tell of one host is that host's doubt, which keeps it out of service.
    let of_fleet = failures
        .iter()
        .filter_map(|it| it.episode(evidence.started_at));
    episodes.extend(of_fleet.filter(|it| {
        it.kind != EpisodeKind::Unchecked || it.resource.parse::<InstanceId>().is_err()
    }));
    failures.retain(|it| it.status == Status::Fail);
    failures.sort_by_key(|it| {
        (
            it.severity,
            it.check,
            it.resource.parse::<InstanceId>().is_ok(),
        )
    });
    failures.dedup_by_key(|it| it.check);
    review.failures =
        Vec::from_iter(
            failures
                .into_iter()
                .take(MAX_FAILURES)
                .map(|it| FleetFailure {
                    check: it.check,
                    resource: it.resource,
                    message: truncate(&it.message),
                }),
        );
    Ok(Conclusions {
        review,
        hosts,
        episodes,
        blast_radius,
    })
}

/// Whether a finding is that nothing shows who sent a command to a host that has a sandbox. A review has no gap, so
/// this check is `unknown` for no other reason.
fn is_unverifiable_use(evidence: &Evidence, finding: &Finding) -> bool {
    let mut records = evidence.hosts.iter().filter_map(HostEvidence::record);
    (finding.check, finding.status) == (Check::NoForeignAccess, Status::Unknown)
        && records.any(|it| {
            it.sandbox.is_some()
                && (it.instance.as_ref()).is_some_and(|id| id.as_str() == finding.resource)
        })
}

fn note(host: &mut HostConclusion, finding: Finding, at: Timestamp) {
    let (check, message) = (finding.check, truncate(&finding.message));
    match finding.status {
        Status::Pass | Status::Waived => drop(host.cleared.insert(check)),
        Status::Deferred | Status::Unknown => {
            host.cleared.remove(&check);
            host.doubt = Some(format!("{check}: {message}"));
        }
        Status::Fail => {
            host.cleared.remove(&check);
            // A foreign disk decides what becomes of the host, so it outranks any other failure.
            if (host.objection.as_ref()).is_none_or(|it| it.check != Check::NothingShared) {
                host.objection = Some(Objection { check, message, at });
            }
        }
    }
}

/// A test for the findings that are about a former host, a copy of a host, or an image that is not in use.
fn is_about_single_resource(evidence: &Evidence) -> impl Fn(&Finding) -> bool + use<> {
    let survey = &evidence.survey;
    let current = (survey.current_images()).filter_map(|it| it.get().ok()?.as_deref());
    let blank = (evidence.hosts.iter().filter_map(HostEvidence::record))
        .filter(|it| it.state.is_blank())
        .map(|it| it.launch.image.as_str());
    let in_use = BTreeSet::from_iter(blank.chain(current));
    let images = Vec::from_iter(survey.images.get().into_iter().flatten());
    let mut shared = BTreeSet::new();
    for image in images.iter().filter(|it| in_use.contains(it.id.as_str())) {
        shared.extend(
            image
                .snapshots
                .iter()
                .chain(&image.source)
                .chain([&image.id])
                .cloned(),
        );
    }
    let is_builder = |id: &String| images.iter().any(|it| it.source.as_ref() == Some(id));
    let services = evidence.services.iter().map(ToString::to_string);
    shared.extend(services.filter(|id| !is_builder(id)));
    // A group that some host was given besides its own is that host's failure.
    let launched = evidence.hosts.iter().filter_map(HostEvidence::record);
    let own_groups = BTreeSet::from_iter(launched.flat_map(|it| &it.launch.security_groups));
    let instances = evidence.hosts.iter().filter_map(HostEvidence::listed);
    let mut added = Vec::from_iter(instances.flat_map(|it| it.security_groups.clone()));
    added.retain(|it| !own_groups.contains(it));
    move |finding| {
        let resource = &finding.resource;
        let is_single = ["i-", "ami-", "snap-", "vol-"]
            .iter()
            .any(|it| resource.starts_with(it));
        (is_single && !shared.contains(resource)) || added.contains(resource)
    }
}

fn set_aside_failed(evidence: &mut Evidence, hosts: &BTreeMap<InstanceId, HostConclusion>) {
    let mut aside = BTreeSet::new();
    evidence.hosts.retain(|host| {
        let has_failed = (host.id.as_ref()).is_some_and(|id| hosts[id].objection.is_some());
        let is_in_service = (host.record())
            .is_some_and(|it| !matches!(it.state, HostState::Retiring | HostState::Quarantined));
        aside.extend(host.id.clone().filter(|_| has_failed || !is_in_service));
        is_in_service && !has_failed
    });
    if let Seen::Value(interfaces) = &mut evidence.survey.interfaces {
        interfaces.retain(|it| it.instance.as_ref().is_none_or(|id| !aside.contains(id)));
    }
}

/// The last review, brought up to date in all but its failures and traces.
fn next_review(evidence: &Evidence) -> Review {
    let mut review = evidence.review.get().cloned().unwrap_or_default();
    let since = evidence.survey.history.as_ref().map(|it| it.since);
    review.history_from = review.history_from.filter(|_| since <= review.at).or(since);
    review.at = Some(evidence.started_at);
    let intended = evidence
        .intended
        .iter()
        .flat_map(|it| it.documents.values());
    for document in intended {
        if !review.documents.contains(&document.sha256) {
            review.documents.push(document.sha256.clone());
        }
    }
    let surplus = review.documents.len().saturating_sub(MAX_DOCUMENTS);
    review.documents.drain(..surplus);
    review
}

fn first_gap(evidence: &Evidence) -> Option<&str> {
    let it = &evidence.survey;
    let history = it.history.as_ref();
    let parts = [
        evidence.resources.get().err(),
        evidence.review.get().err(),
        it.vpcs.get().err(),
        it.subnets.get().err(),
        it.route_tables.get().err(),
        it.network_acls.get().err(),
        it.groups.get().err(),
        it.rules.get().err(),
        it.interfaces.get().err(),
        it.endpoints.get().err(),
        it.peerings.get().err(),
        it.manager_link.as_ref().and_then(|it| it.get().err()),
        it.proxy_link.as_ref().and_then(|it| it.get().err()),
        it.proxy_rules.as_ref().and_then(|it| it.get().err()),
        it.store_attachments.get().err(),
        it.templates.get().err(),
        it.volumes.get().err(),
        it.images.get().err(),
        it.snapshots.get().err(),
        it.documents.get().err(),
        it.directory.get().err(),
        it.default_host_role.get().err(),
        history.and_then(|it| it.commands.get().err()),
        history.and_then(|it| it.sessions.get().err()),
    ];
    let policies = (it.directory.get().into_iter()).flat_map(|it| it.managed.values());
    (evidence.listing_gaps.iter().map(String::as_str))
        .chain(parts.into_iter().flatten())
        .chain(it.resolvers.values().filter_map(|it| it.get().err()))
        .chain(it.prefix_lists.values().filter_map(|it| it.get().err()))
        .chain(policies.filter_map(|it| it.get().err()))
        .next()
}
