//! Checks that rest on the guest's word, given what the control plane expects of the host.

use super::{HostEvidence, Judged, Standing, Status};
use crate::host::{self, Expected, Facts, Outcome};

/// Runs `judge` on the host's facts, or says why there are none.
pub(super) fn check(
    host: &HostEvidence,
    standing: &Standing,
    judge: fn(&HostEvidence, &Facts) -> Vec<Judged>,
) -> Vec<Judged> {
    match (standing, host.probe.get()) {
        (Standing::Gone, _) => Vec::new(),
        (Standing::InMotion(why), _) => vec![(Status::Deferred, why.clone())],
        (Standing::Unexplained(why), _) => vec![(Status::Unknown, why.clone())],
        (Standing::Up, Err(gap)) => {
            vec![(Status::Unknown, format!("it could not be probed: {gap}"))]
        }
        (Standing::Up, Ok(facts)) => judge(host, facts),
    }
}

pub(super) fn one_container(host: &HostEvidence, facts: &Facts) -> Vec<Judged> {
    let outcomes = host::one_container(facts, &expected(host)).into_iter();
    outcomes
        .map(|outcome| match outcome {
            Outcome::Pass(_) if host.record().is_none() => {
                (Status::Unknown, "it has one container, but without its record in the ledger nothing says which is expected".into())
            }
            outcome => judged(outcome),
        })
        .collect()
}

pub(super) fn no_writable_host_mounts(host: &HostEvidence, facts: &Facts) -> Vec<Judged> {
    host::no_writable_host_mounts(facts, &expected(host))
        .into_iter()
        .map(judged)
        .collect()
}

fn expected(host: &HostEvidence) -> Expected {
    let record = host.record();
    Expected {
        container: record.and_then(|record| record.container.clone()),
        image: record.map(|record| record.sandbox_image.clone()),
        built_by_onehost: true,
    }
}

fn judged(outcome: Outcome) -> Judged {
    match outcome {
        Outcome::Pass(message) => (Status::Pass, message),
        Outcome::Fail(message) => (Status::Fail, message),
        Outcome::Unknown(message) => (Status::Unknown, message),
    }
}
