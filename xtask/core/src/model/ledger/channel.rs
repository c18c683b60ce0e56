//! What a sandbox's first command found out, so that later ones need not ask again.

use serde::{Deserialize, Serialize};

use super::{Key, Record};
use crate::model::ids::SandboxId;
use crate::model::jwe::PublicKey;

/// The host's key and the exec document's version, as a sandbox's first command found them. It
/// holds no secret, and if it is lost or out of date the next command writes it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecChannel {
    pub sandbox: SandboxId,
    pub host_key: PublicKey,
    /// The SHA-256 of the text that this version of the exec document was found to have.
    pub document_text: String,
    pub document_version: String,
    /// SSM's own, which it checks before each command.
    pub document_hash: String,
}

impl ExecChannel {
    /// The key of a sandbox's channel.
    pub fn key_of(id: &SandboxId) -> Key {
        Key::new(format!("sandbox#{id}"), "channel")
    }
}

impl Record for ExecChannel {
    fn key(&self) -> Key {
        Self::key_of(&self.sandbox)
    }
}
