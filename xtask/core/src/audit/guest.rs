//! Checks that rest on the guest's word, given what the control plane expects of the host.

use super::{Check, HostEvidence, Judged, Mode, Standing, Status};
use crate::host::{self, Expected, Facts, Outcome};

type Judge = fn(&HostEvidence, &Facts, &Expected) -> Vec<Judged>;

/// Judges the host's facts, or says why there are none. A check that does not ask the guest gives nothing.
pub(super) fn check(
    check: Check,
    host: &HostEvidence,
    standing: &Standing,
    mode: Mode,
) -> Vec<Judged> {
    let judge: Judge = match check {
        Check::OneContainer => one_container,
        Check::NoWritableHostMounts => no_writable_host_mounts,
        Check::NeverReused => |host, facts, _| super::reuse::by_guest(host, facts),
        _ => return Vec::new(),
    };
    match (standing, host.probe.get()) {
        (Standing::Gone, _) => Vec::new(),
        (Standing::InMotion(why), _) => vec![(Status::Deferred, why.clone())],
        (Standing::Unexplained(why), _) => vec![(Status::Unknown, why.clone())],
        (Standing::Up, Err(gap)) => {
            vec![(Status::Unknown, format!("it could not be probed: {gap}"))]
        }
        (Standing::Up, Ok(facts)) => judge(host, facts, &expected(host, mode)),
    }
}

fn one_container(host: &HostEvidence, facts: &Facts, expected: &Expected) -> Vec<Judged> {
    let outcomes = host::one_container(facts, expected).into_iter();
    outcomes
        .map(|outcome| match outcome {
            Outcome::Pass(_) if expected.built_by_onehost && host.record().is_none() => {
                (Status::Unknown, "it has one container, but without its record in the ledger nothing says which is expected".into())
            }
            outcome => judged(outcome),
        })
        .collect()
}

fn no_writable_host_mounts(_: &HostEvidence, facts: &Facts, expected: &Expected) -> Vec<Judged> {
    host::no_writable_host_mounts(facts, expected)
        .into_iter()
        .map(judged)
        .collect()
}

fn expected(host: &HostEvidence, mode: Mode) -> Expected {
    let record = host.record();
    Expected {
        container: record.and_then(|record| record.container.clone()),
        image: record.map(|record| record.sandbox_image.clone()),
        built_by_onehost: mode == Mode::Fleet,
    }
}

fn judged(outcome: Outcome) -> Judged {
    match outcome {
        Outcome::Pass(message) => (Status::Pass, message),
        Outcome::Fail(message) => (Status::Fail, message),
        Outcome::Unknown(message) => (Status::Unknown, message),
    }
}
