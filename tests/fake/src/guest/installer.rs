//! The document that installs the manager: `templates/manager/install.py`. No manager runs.

use std::io::Read;

use flate2::read::GzDecoder;
use onehost_core::model::ids::InstanceId;
use serde_json::json;

use super::{Step, sha256};
use crate::Account;

/// What the manager's installer does once it has fetched a binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Installer {
    #[default]
    Succeeds,
    /// The new manager exits, so the instance keeps what it ran before.
    Fails,
    /// It never ends.
    Hangs,
}

impl Account {
    pub(super) fn install(&mut self, id: &InstanceId, wanted: &str, source: &str) -> Step {
        let outcome = if self.machine(id).guest.manager.as_deref() == Some(wanted) {
            "unchanged"
        } else if source == "none" {
            "needs-binary"
        } else {
            let (packed, mut binary) = match self.fetch(source) {
                Ok(packed) => (packed, Vec::new()),
                Err(fault) => return Step::Fails(format!("the download failed: {}", fault.code)),
            };
            let unpacked = GzDecoder::new(&*packed).read_to_end(&mut binary);
            if unpacked.is_err() || sha256(&binary) != wanted {
                return Step::Fails("the download is not the binary that was asked for".into());
            }
            match self.installer {
                Installer::Succeeds => {}
                Installer::Fails => return Step::Fails("the manager exited".into()),
                Installer::Hangs => return Step::Hangs,
            }
            let earlier = self.machine(id).guest.manager.replace(wanted.into());
            earlier.map_or("installed", |_| "upgraded")
        };
        let report = json!({ "outcome": outcome, "version": "onehost", "logs_shipped": true });
        Step::Replies(report.to_string())
    }
}
