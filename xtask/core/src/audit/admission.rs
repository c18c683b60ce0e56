//! `blank-until-assigned`: a new host, or a builder about to be imaged, must pass every check.

use jiff::Timestamp;

use super::{Basis, HostEvidence, Mode, Note, Standing, Status, judge_host};
use crate::model::checks::Check;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    /// With the id of its container.
    Admit(String),
    /// This is also how a host looks while it boots.
    NotYet(String),
    /// Waiting will not help.
    Reject(String),
}

/// The findings about a running host that are no pass, worst first.
pub fn objections(host: &HostEvidence, now: Timestamp) -> Vec<Note> {
    let mut findings = judge_host(host, &Standing::Up, Mode::Fleet, None, false, now);
    findings.retain(|finding| finding.status != Status::Pass);
    findings.sort_by_key(|finding| finding.status);
    findings
}

pub fn admission(host: &HostEvidence, now: Timestamp) -> Admission {
    let findings = objections(host, now);
    let container_is_up = findings
        .iter()
        .all(|finding| finding.check != Check::OneContainer);
    let is_final = |finding: &&Note| {
        let independent_of_boot =
            finding.basis == Basis::ControlPlane || finding.check == Check::NeverReused;
        finding.status == Status::Fail && (independent_of_boot || container_is_up)
    };
    let describe = |finding: &Note| format!("{}: {}", finding.check, finding.message);
    let container = host
        .probe
        .get()
        .ok()
        .and_then(|facts| facts.sole_container());
    match (findings.iter().find(is_final), findings.first(), container) {
        (Some(finding), ..) => Admission::Reject(describe(finding)),
        (None, Some(finding), _) => Admission::NotYet(describe(finding)),
        (None, None, Some(container)) => Admission::Admit(container.id),
        (None, None, None) => Admission::NotYet("its container has no usable id".into()),
    }
}
