//! Tokens of the HTTP API. The ledger holds only their hashes, so reading it gives none.

use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Key, Record};
use crate::model::ids::{OwnerName, TokenId};

/// The partition that holds every [`Token`].
pub const TOKENS: &str = "tokens";
/// Lets a scanner of secrets recognise one.
const PREFIX: &str = "onehost_";

/// A token as its holder presents it. It has no `Debug` or `Display`, so that no log can show it.
#[derive(Clone)]
pub struct Bearer {
    pub id: TokenId,
    secret: String,
}

impl Bearer {
    /// A new token, from three unpredictable numbers.
    pub fn from_random([id, high, low]: [u128; 3]) -> Self {
        Self {
            id: TokenId::from_random(id),
            secret: format!("{high:032x}{low:032x}"),
        }
    }

    /// The whole token, secret included, to show to its holder once.
    pub fn reveal(&self) -> String {
        format!("{PREFIX}{}_{}", self.id, self.secret)
    }

    /// The SHA-256 that the ledger keeps. The secret is 256 random bits, so a slow or salted hash
    /// would add nothing.
    pub fn hash(&self) -> String {
        hex::encode(Sha256::digest(self.reveal()))
    }
}

impl FromStr for Bearer {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (id, secret) = (text
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once('_')))
        .filter(|(_, secret)| secret.len() == 64 && hex::decode(secret).is_ok())
        .ok_or(())?;
        Ok(Self {
            id: id.parse().map_err(drop)?,
            secret: secret.into(),
        })
    }
}

/// The ledger's record of an API token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub id: TokenId,
    pub owner: OwnerName,
    pub hash: String,
    pub note: Option<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
    /// Whether its revocation is among the [`Revocations`](super::Revocations).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counted: bool,
}

impl Token {
    /// The key of a token's record.
    pub fn key_of(id: &TokenId) -> Key {
        Key::new(TOKENS, id.as_str())
    }

    /// Why it no longer works, if it does not.
    pub fn why_invalid(&self, now: Timestamp) -> Option<&'static str> {
        match (self.revoked_at, self.expires_at) {
            (Some(_), _) => Some("revoked"),
            (None, Some(end)) if now >= end => Some("expired"),
            _ => None,
        }
    }

    /// Whether `bearer` is this token, and it still works. The comparison's timing could reveal
    /// only the hash, which is no credential.
    pub fn admits(&self, bearer: &Bearer, now: Timestamp) -> bool {
        self.hash == bearer.hash() && self.why_invalid(now).is_none()
    }
}

impl Record for Token {
    fn key(&self) -> Key {
        Self::key_of(&self.id)
    }
}
