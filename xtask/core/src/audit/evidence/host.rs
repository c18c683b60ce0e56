//! The evidence about one host.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::subject::LOCAL;
use crate::audit::Seen;
use crate::audit::host::Facts;
use crate::audit::survey::Fingerprint;
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;
use crate::model::ledger::{Assignment, Host};

/// What EC2, the ledger and the probe each say about one host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostEvidence {
    /// `None` for a launch that has no instance yet, and in a local audit.
    pub id: Option<InstanceId>,
    pub instance: Seen<Option<Instance>>,
    /// Every slot of the ledger that holds it. More than one is damage.
    pub records: Seen<Vec<Host>>,
    pub assignment: Seen<Option<Assignment>>,
    pub probe: Seen<Facts>,
    /// Set if `probe` is what a manager stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub collected: Option<Collected>,
    #[serde(default)]
    pub user_data: Seen<Fingerprint>,
    /// When EC2 listed it. Its deadlines are judged as of then, however long the rest of the audit took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_at: Option<Timestamp>,
}

impl HostEvidence {
    /// The resource that findings about this host name.
    pub fn name(&self) -> String {
        match (&self.id, self.record()) {
            (Some(id), _) => id.to_string(),
            (None, Some(host)) => format!("launch/{}", host.launch.token),
            (None, None) => LOCAL.into(),
        }
    }

    /// The ledger's record of the host, if there is exactly one.
    pub fn record(&self) -> Option<&Host> {
        match self.records.get().ok()?.as_slice() {
            [host] => Some(host),
            _ => None,
        }
    }

    /// The id and version of the launch template that it came from, by the ledger or else by EC2's own tags.
    pub fn template(&self) -> Option<(&str, &str)> {
        if let Some(Host { launch, .. }) = self.record() {
            // A record that `pool recover` rebuilt names none.
            return Some((launch.template.as_str(), launch.template_version.as_str()))
                .filter(|(id, _)| !id.is_empty());
        }
        let tag = |name| {
            self.listed()?
                .tags
                .get(&format!("aws:ec2launchtemplate:{name}"))
        };
        Some((tag("id")?, tag("version")?))
    }

    /// The instance, if EC2 listed it.
    pub fn listed(&self) -> Option<&Instance> {
        self.instance.get().ok()?.as_ref()
    }
}

/// Who probed a host and when, if the audit did not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collected {
    pub by: String,
    pub at: Timestamp,
}
