//! Checks that rest on the guest's word, given what the control plane expects of the host.

use super::{HostEvidence, Judged, Mode, Standing, Status};
use crate::audit::host::{self, Expected, Judge, Outcome};
use crate::model::checks::Check;
use crate::model::config::PreviewIngress;

/// Judges the host's facts, or says why there are none. A check that does not ask the guest gives nothing.
/// A host may have the opening that it was launched with, or the `configured` one if it has no record.
pub(super) fn check(
    check: Check,
    host: &HostEvidence,
    standing: &Standing,
    mode: Mode,
    configured: Option<&PreviewIngress>,
) -> Vec<Judged> {
    let judge = check.of_facts();
    if judge.is_none() && check != Check::NeverReused {
        return Vec::new();
    }
    match (standing, host.probe.get()) {
        (Standing::Gone, _) => Vec::new(),
        (Standing::InMotion(why), _) => vec![(Status::Deferred, why.clone())],
        (Standing::Unexplained(why), _) => vec![(Status::Unknown, why.clone())],
        (Standing::Up, Err(gap)) => {
            vec![(Status::Unknown, format!("it could not be probed: {gap}"))]
        }
        (Standing::Up, Ok(facts)) => {
            let Some(judge) = judge else {
                return super::reuse::by_guest(host, facts);
            };
            let outcomes = judge(facts, &expected(host, mode, configured)).into_iter();
            let is_unrecorded = mode == Mode::Fleet && host.record().is_none();
            outcomes
                .map(|outcome| match outcome {
                    Outcome::Pass(_) if check == Check::OneContainer && is_unrecorded => {
                        (Status::Unknown, "it has one container, but without its record in the ledger nothing says which is expected".into())
                    }
                    outcome => judged(outcome),
                })
                .collect()
        }
    }
}

impl Check {
    /// What judges it, if a host's facts are all that it needs.
    pub fn of_facts(self) -> Option<Judge> {
        Some(match self {
            Self::OneContainer => host::one_container,
            Self::NoWritableHostMounts => host::no_writable_host_mounts,
            Self::ContainerPrivileges => host::container_privileges,
            Self::ContainerCapabilities => host::container_capabilities,
            Self::ContainerNamespaces => host::container_namespaces,
            Self::ContainerSeccomp => host::container_seccomp,
            Self::ContainerLimits => host::container_limits,
            Self::UserRemapping => host::user_remapping,
            Self::ContainerImage => host::container_image,
            Self::HostFirewall => host::host_firewall,
            Self::ListeningPorts => host::listening_ports,
            _ => return None,
        })
    }
}

fn expected(host: &HostEvidence, mode: Mode, configured: Option<&PreviewIngress>) -> Expected {
    let record = host.record();
    Expected {
        container: record.and_then(|record| record.container.clone()),
        image: record.map(|record| record.sandbox_image.clone()),
        built_by_onehost: mode == Mode::Fleet,
        previews: record
            .map_or(configured, |it| it.launch.previews.as_ref())
            .cloned(),
    }
}

fn judged(outcome: Outcome) -> Judged {
    match outcome {
        Outcome::Pass(message) => (Status::Pass, message),
        Outcome::Fail(message) => (Status::Fail, message),
        Outcome::Unknown(message) => (Status::Unknown, message),
    }
}
