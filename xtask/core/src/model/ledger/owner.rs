//! What counts against an owner's quota.

use serde::{Deserialize, Serialize};

use super::{Key, Record};
use crate::model::ids::{OwnerName, SandboxId};

/// The sandboxes that count against an owner's quota. Every claim for the owner rewrites this in
/// its transaction, so two claims cannot both take the last of the quota.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnedSandboxes {
    pub owner: OwnerName,
    /// All that are live, and some that have ended since. Ending one writes nothing here, so no
    /// way of ending can leak a place.
    pub sandboxes: Vec<SandboxId>,
}

impl OwnedSandboxes {
    /// The key of an owner's record.
    pub fn key_of(owner: &OwnerName) -> Key {
        Key::new(format!("owner#{owner}"), "holdings")
    }
}

impl Record for OwnedSandboxes {
    fn key(&self) -> Key {
        Self::key_of(&self.owner)
    }
}
