//! What the ledger knows of previews.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Key, Record};
use crate::model::ids::{OwnerName, SandboxId};

/// The record of a preview URL that was given out. The key that made the signature is only in the
/// URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewGrant {
    pub sandbox: SandboxId,
    pub owner: Option<OwnerName>,
    pub signature: String,
    pub port: u16,
    pub expires_at: Timestamp,
    /// The host's `switched_at` then. A stop changes that, and so ends the URL for good.
    pub switched_at: Option<Timestamp>,
}

impl PreviewGrant {
    /// The key of the grant with this signature.
    pub fn key_of(sandbox: &SandboxId, signature: &str) -> Key {
        Key::new(format!("sandbox#{sandbox}"), format!("preview#{signature}"))
    }
}

impl Record for PreviewGrant {
    fn key(&self) -> Key {
        Self::key_of(&self.sandbox, &self.signature)
    }
}

/// How browsers reach the manager that last began to serve previews.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewGateway {
    pub https: bool,
    pub port: u16,
}

impl PreviewGateway {
    /// The key of the fleet's one gateway record.
    pub fn key() -> Key {
        Key::new("pool", "previews")
    }
}

impl Record for PreviewGateway {
    fn key(&self) -> Key {
        Self::key()
    }
}
