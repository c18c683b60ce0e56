//! What the ledger knows of previews.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Key, Record};
use crate::model::ids::{OwnerName, SandboxId, TokenId};

/// The record of a preview URL that was given out. The key that made the signature is only in the
/// URL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewGrant {
    pub sandbox: SandboxId,
    pub owner: Option<OwnerName>,
    /// The API token that asked for it, with whose revocation it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<TokenId>,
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
    /// Whether previews under `domain` may be served this way. Without TLS, browsers say which page made a request only
    /// under `localhost`, so elsewhere one preview could load another's pages, and a URL would travel in the clear.
    pub fn suits(self, domain: &str) -> bool {
        self.https || domain.rsplit('.').next() == Some("localhost")
    }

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
