//! Run Command's history does not say who sent a command. So onehost signs its own in their comments, with a key that
//! only the ledger holds.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::{Key, Record};

/// The key that the commands for one sandbox are signed with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandKey(String);

impl CommandKey {
    /// A key made of 128 random bits.
    pub fn from_random(random: u128) -> Self {
        Self(format!("{random:032x}"))
    }

    /// The comment of the command with this nonce. With a nonce of 32 characters it is within SSM's limit of 100.
    pub fn comment(&self, nonce: &str) -> String {
        format!("onehost {nonce} {}", self.sign(nonce))
    }

    fn sign(&self, text: &str) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("any key fits");
        mac.update(text.as_bytes());
        hex::encode(&mac.finalize().into_bytes()[..16])
    }

    /// Whether this key made `comment`.
    pub fn has_signed(&self, comment: &str) -> bool {
        (comment.split(' ').nth(1)).is_some_and(|nonce| self.comment(nonce) == comment)
    }
}

/// The fleet's key for the `agent` document, which also goes to hosts that have no sandbox yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentKey {
    pub secret: CommandKey,
    pub made_at: Timestamp,
}

impl AgentKey {
    /// The key of its one record.
    pub fn key() -> Key {
        Key::new("keys", "agent")
    }

    /// The key for one instance, so that a comment cannot be copied from another's history.
    pub fn of_host(&self, instance: &str) -> CommandKey {
        CommandKey(self.secret.sign(instance))
    }
}

impl Record for AgentKey {
    fn key(&self) -> Key {
        Self::key()
    }
}
