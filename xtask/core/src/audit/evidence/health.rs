//! What `onehost check` collects beyond an audit: drift, the manager's lease and the pool's alarms.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::audit::Seen;
use crate::model::ids::{OwnerName, SandboxId};
use crate::model::ledger::Lease;
use crate::provision::plan::{Action, Cause, Change, Plan};

/// A fleet's drift and its manager's lease. It is part of the evidence, so that a saved check is judged the same again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetHealth {
    pub drift: Seen<DriftSummary>,
    pub lease: Seen<Lease>,
    pub lease_read_at: Timestamp,
    /// What holds the pool back until a person acts, each with its remedy.
    #[serde(default)]
    pub alarms: Seen<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub long_stopped: Vec<StoppedSandbox>,
}

/// A sandbox that has long been stopped. That is no failure, but its disk is paid for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoppedSandbox {
    pub sandbox: SandboxId,
    pub owner: Option<OwnerName>,
    pub since: Timestamp,
    pub monthly_usd: f64,
}

/// How the account differs from the configuration, and what could not be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftSummary {
    pub differences: Vec<Difference>,
    pub gaps: Vec<String>,
    /// What AWS's services have added, and is harmless.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recognised: Vec<String>,
}

/// One way in which a resource differs from the configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub resource: String,
    pub what: String,
    /// By one of `drift.waivers`.
    pub waived: bool,
}

impl From<&Plan> for DriftSummary {
    fn from(plan: &Plan) -> Self {
        let changes = plan.changes.iter().chain(&plan.foreign).flat_map(|change| {
            let difference = |what| Difference {
                resource: change.resource.clone(),
                what,
                waived: false,
            };
            in_words(change).into_iter().map(difference)
        });
        let waived = plan.waived.iter().map(|it| Difference {
            resource: it.resource.clone(),
            what: format!(
                "{} differs, which drift.waivers accepts: {}",
                it.field, it.reason
            ),
            waived: true,
        });
        Self {
            differences: changes.chain(waived).collect(),
            recognised: (plan.recognised.iter())
                .map(|it| format!("{}'s {}", it.service, it.resource))
                .collect(),
            gaps: (plan.gaps.iter())
                .map(|gap| format!("{}: {}", gap.what, gap.fault))
                .collect(),
        }
    }
}

fn in_words(change: &Change) -> Vec<String> {
    let about = change.about.as_deref().unwrap_or_default();
    let fields = change
        .fields
        .iter()
        .map(|it| match (it.from.as_deref(), it.to.as_deref()) {
            (Some(from), Some(to)) => format!("{} is {from} and should be {to}", it.field),
            (None, _) => format!("{} is missing", it.field),
            (Some(_), None) => format!("{} should not be there", it.field),
        });
    let lines = match change.action {
        Action::Create => vec!["it is missing".into()],
        Action::Delete => vec![format!("it should not be there: {about}")],
        Action::Foreign => return vec![format!("it is not the fleet's: {about}")],
        Action::Update | Action::Replace if change.fields.is_empty() => {
            vec!["it differs from the configuration".into()]
        }
        Action::Update | Action::Replace => fields.collect(),
    };
    let cause = match change.cause {
        Cause::ChangedInAws => " (changed in AWS)",
        Cause::NotYetApplied => " (not yet applied)",
        Cause::Undetermined => "",
    };
    lines.into_iter().map(|line| line + cause).collect()
}
