//! What a sandbox's first command found out, so that later ones need not ask again.

use serde::{Deserialize, Serialize};

use super::{Key, Record};
use crate::model::ids::SandboxId;
use crate::model::jwe::PublicKey;

/// The host's key and the exec document's version, as a sandbox's first command found them. It
/// holds no secret, and if it is lost the next command writes it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExecChannel {
    pub sandbox: SandboxId,
    /// Whoever can write the ledger could put their own here, so it is never used on the ledger's word.
    pub host_key: PublicKey,
    /// The command in whose reply the host gave that key. Nobody can edit Run Command's history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_source: Option<SentCommand>,
    /// The SHA-256 of the text that this version of the exec document was found to have.
    pub document_text: String,
    pub document_version: String,
    /// SSM's own, which it checks before each command.
    pub document_hash: String,
}

/// A command that was sent through Run Command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentCommand {
    /// Run Command's id for it.
    pub command: String,
    /// What its reply must repeat.
    pub nonce: String,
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
