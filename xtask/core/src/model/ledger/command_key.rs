//! Run Command's history does not say who sent a command. So onehost signs its own in their comments, with a key that
//! only the ledger holds.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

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
        let mut mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes()).expect("any key fits");
        mac.update(nonce.as_bytes());
        let signature = hex::encode(&mac.finalize().into_bytes()[..16]);
        format!("onehost {nonce} {signature}")
    }

    /// Whether this key made `comment`.
    pub fn has_signed(&self, comment: &str) -> bool {
        (comment.split(' ').nth(1)).is_some_and(|nonce| self.comment(nonce) == comment)
    }
}
