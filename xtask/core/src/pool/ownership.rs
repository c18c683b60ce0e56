//! Whether an instance that no slot explains has had an owner.

use crate::model::ids::SandboxId;
use crate::model::instance::Instance;
use crate::model::ledger::{Disposition, Sandbox, Stored};

/// What the ledger's history says of an instance that may have had an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership {
    /// The tag names a sandbox, and the ledger has heard of neither.
    Lost,
    /// Its sandbox was deleted.
    Ended,
    Doubtful,
}

/// The ledger's permanent records of an instance.
#[derive(Clone, Debug)]
pub struct InstanceHistory {
    pub disposition: Option<Disposition>,
    /// The one that its tag names, or else its assignment.
    pub sandbox: Option<Stored<Sandbox>>,
}

impl InstanceHistory {
    /// What these records and the owner tag say of `instance`. `None` if it never had an owner.
    pub fn ownership(&self, instance: &Instance) -> Option<Ownership> {
        let sandbox = self.sandbox.as_ref().map(|stored| &stored.record);
        Some(match (instance.owner(), &self.disposition, sandbox) {
            (None, None | Some(Disposition::Condemned { .. }), _) => return None,
            (Some(tag), None, None) if tag.parse::<SandboxId>().is_ok() => Ownership::Lost,
            (_, Some(Disposition::Assigned(assignment)), Some(sandbox))
                if assignment.sandbox == sandbox.id
                    && sandbox.instance == instance.id
                    && sandbox.deleted_at.is_some() =>
            {
                Ownership::Ended
            }
            _ => Ownership::Doubtful,
        })
    }
}
