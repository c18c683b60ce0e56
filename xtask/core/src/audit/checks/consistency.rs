//! `evidence-consistent`. Only facts that no race and no difference between clocks can set at odds are compared.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::audit::{Evidence, HostEvidence, Judgement, Note};
use crate::model::checks::Check;

/// Twice the most by which AWS lets a caller's clock differ from its own.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// A note for each contradiction in evidence that was read from a file.
pub(crate) fn notes(evidence: &Evidence) -> Vec<Note> {
    if evidence.provenance.is_none() {
        return Vec::new();
    }
    let all = [
        subject_mismatches(evidence),
        dates(evidence),
        missing_hosts(evidence),
    ]
    .concat();
    let note = |it| {
        let doubt = Judgement::unknown(format!("the file contradicts itself: {it}"));
        Note::new(Check::EvidenceConsistent, evidence.subject.name(), doubt)
    };
    all.into_iter().map(note).collect()
}

fn subject_mismatches(evidence: &Evidence) -> Vec<String> {
    let (subject, mut found) = (&evidence.subject, Vec::new());
    let instances = || evidence.hosts.iter().filter_map(HostEvidence::listed);
    if let Some(config) = &evidence.config
        && (Some(&config.name), Some(&config.region))
            != (subject.fleet.as_ref(), subject.region.as_ref())
    {
        found.push(format!(
            "its configuration is of the fleet {} in {}",
            config.name, config.region
        ));
    }
    let principals = evidence
        .survey
        .directory
        .get()
        .into_iter()
        .flat_map(|it| &it.principals);
    let arns =
        (principals.map(|it| &it.arn)).chain(instances().filter_map(|it| it.profile.as_ref()));
    let configured = evidence
        .config
        .iter()
        .filter_map(|it| Some(it.account.as_ref()?.as_str()));
    let mut accounts = arns.filter_map(|it| it.split(':').nth(4)).chain(configured);
    if let Some(other) = accounts.find(|it| Some(*it) != subject.account.as_deref()) {
        found.push(format!(
            "its roles or its configuration are of the account {other}"
        ));
    }
    let is_elsewhere = |zone: &&String| {
        subject
            .region
            .iter()
            .any(|it| !zone.starts_with(it.as_str()))
    };
    if let Some(zone) = instances()
        .filter_map(|it| it.zone.as_ref())
        .find(is_elsewhere)
    {
        found.push(format!("it has a host in {zone}"));
    }
    found
}

fn dates(evidence: &Evidence) -> Vec<String> {
    let (from, to) = (evidence.started_at, evidence.finished_at);
    let seen = (evidence.hosts.iter().filter_map(|it| it.seen_at))
        .chain(evidence.health.as_ref().map(|it| it.lease_read_at))
        .chain([from]);
    let launches = evidence
        .hosts
        .iter()
        .filter_map(|it| it.listed()?.launched_at);
    let too_early = seen
        .clone()
        .find(|at| from.duration_since(*at) > CLOCK_MARGIN);
    let too_late = seen
        .chain(launches)
        .find(|at| at.duration_since(to) > CLOCK_MARGIN);
    let dated = |at| format!("it is dated from {from:.0} to {to:.0}, and has a fact from {at:.0}");
    Vec::from_iter(too_early.or(too_late).map(dated))
}

/// Disks are listed by the ids of the hosts, so each is attached to one of them.
fn missing_hosts(evidence: &Evidence) -> Vec<String> {
    let hosts = BTreeSet::from_iter(evidence.hosts.iter().filter_map(|it| it.id.as_ref()));
    let volumes = evidence.survey.volumes.get().into_iter().flatten();
    (volumes.filter(|it| !it.instances.iter().any(|id| hosts.contains(id))))
        .filter_map(|it| {
            Some(format!(
                "it has the disk of {}, and not that host",
                it.instances.first()?
            ))
        })
        .collect()
}
