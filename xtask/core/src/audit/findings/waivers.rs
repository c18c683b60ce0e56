//! Failures that somebody has accepted until a date.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Serialize;

use crate::audit::{Evidence, Finding, Status};
use crate::model::checks::{Check, Origin};
use crate::model::config::AuditWaiver;
use crate::model::ids::SandboxId;
use crate::model::text::wildcard;

/// The waiver that names a finding. The finding is `waived` only until the waiver expires.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AppliedWaiver {
    pub reason: String,
    pub expires: Date,
}

impl AppliedWaiver {
    /// The failure's message, after the waiver's date and reason.
    pub fn explain(&self, failure: &str) -> String {
        format!("waived until {} ({}): {failure}", self.expires, self.reason)
    }
}

/// Whether a waiver accepted any failure in this audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaiverState {
    Used,
    Unused,
    Expired,
}

/// A waiver, with its effect on this audit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaiverUse {
    #[serde(flatten)]
    pub waiver: AuditWaiver,
    pub state: WaiverState,
    /// How many failures it accepts.
    pub findings: usize,
}

impl AuditWaiver {
    /// Whether it is about a failure of this resource with this origin, whatever its check and its date.
    pub fn names(
        &self,
        resource: &str,
        sandbox: Option<&SandboxId>,
        origin: Option<&Origin>,
    ) -> bool {
        let is_named = wildcard(&self.resource)(resource)
            || sandbox.is_some_and(|it| it.as_str() == self.resource);
        is_named
            && match (&self.origin(), origin) {
                (None, _) => true,
                (Some(Origin::Document(pattern)), Some(Origin::Document(name)))
                | (Some(Origin::Principal(pattern)), Some(Origin::Principal(name))) => {
                    wildcard(pattern)(name)
                }
                (Some(_), _) => false,
            }
    }
}

pub(super) fn apply(evidence: &Evidence, findings: &mut [Finding]) -> Vec<WaiverUse> {
    let mut failures: BTreeMap<Check, Vec<&mut Finding>> = BTreeMap::new();
    for finding in findings.iter_mut().filter(|it| it.status == Status::Fail) {
        failures.entry(finding.check).or_default().push(finding);
    }
    failures.remove(&Check::NoExpiredWaivers);
    let uses = evidence.all_waivers().map(|(waiver, holds)| {
        let mut accepted = 0;
        for finding in failures.get_mut(&waiver.check).into_iter().flatten() {
            let sandbox = finding.sandbox.as_ref();
            if finding.status == Status::Fail
                && waiver.names(&finding.resource, sandbox, finding.origin.as_ref())
            {
                finding.waiver = Some(AppliedWaiver {
                    reason: waiver.reason.clone(),
                    expires: waiver.expires,
                });
                if holds {
                    finding.status = Status::Waived;
                    accepted += 1;
                }
            }
        }
        let state = match (holds, accepted) {
            (false, _) => WaiverState::Expired,
            (true, 0) => WaiverState::Unused,
            (true, _) => WaiverState::Used,
        };
        WaiverUse {
            waiver: waiver.clone(),
            state,
            findings: accepted,
        }
    });
    uses.collect()
}
