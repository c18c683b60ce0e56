//! What has happened to hosts, as lines of the log and as counts.

use onehost_core::model::ledger::{Slot, Stored};

use crate::Fleet;
use crate::shared::lock;

/// Something that happened to a host. Its name is a field of the log and a label of the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    Launched,
    NoCapacity,
    Admitted,
    Rejected,
    Started,
    Stopped,
    Retired,
    Terminated,
    Lost,
    Reaped,
    AuditUnknown,
    /// Two audits in a row could not tell, so the sandbox gets no work.
    Suspended,
    AuditFailed,
    Quarantined,
}

impl Fleet {
    /// Logs and counts an event. `what` follows the host's id, as in "is terminated".
    pub(crate) fn emit(&self, event: Event, slot: &Stored<Slot>, what: &str) {
        let sandbox = slot.host().and_then(|host| host.sandbox.as_ref());
        let subject = slot.instance().map_or_else(
            || format!("slot {}", slot.record.index),
            ToString::to_string,
        );
        self.emit_for(event, &subject, sandbox.map(|id| id.as_str()), what);
    }

    pub(crate) fn emit_for(&self, event: Event, subject: &str, sandbox: Option<&str>, what: &str) {
        *lock(&self.shared.events).entry(event).or_default() += 1;
        let name = event.to_string();
        match event {
            Event::Suspended | Event::AuditFailed | Event::Quarantined => {
                tracing::error!(
                    event = name,
                    subject,
                    sandbox,
                    alert = true,
                    "{subject} {what}"
                );
            }
            Event::NoCapacity
            | Event::Rejected
            | Event::Lost
            | Event::Reaped
            | Event::AuditUnknown => {
                tracing::warn!(event = name, subject, sandbox, "{subject} {what}");
            }
            _ => tracing::info!(event = name, subject, sandbox, "{subject} {what}"),
        }
    }
}
