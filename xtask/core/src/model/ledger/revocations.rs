//! The latest revocations of tokens. A parameter keeps a copy, which a restore of the ledger does not set back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Key, Record, Token};
use crate::model::ids::TokenId;

/// The format of the parameter's value.
const SCHEMA: u64 = 1;
/// This many ids fit in the 4 KB that a parameter holds for free.
const LISTED: usize = 150;

/// How many tokens have been revoked, and which were the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revocations {
    pub count: u64,
    /// Oldest first.
    latest: Vec<TokenId>,
    /// When the newest of all the revoked tokens was made.
    newest_token: Option<Timestamp>,
}

impl Revocations {
    /// The last part of the name of the parameter.
    pub const NAME: &str = "revocations";

    /// The key of the ledger's own record.
    pub fn key() -> Key {
        Key::new("revocations", "latest")
    }

    /// Reads the parameter's value.
    pub fn parse(text: &str) -> Result<Self, String> {
        let value: Value = serde_json::from_str(text).unwrap_or_default();
        match value["schema"].as_u64() {
            Some(newer) if newer > SCHEMA => Err(format!(
                "it has format {newer}, and this onehost reads format {SCHEMA}; upgrade onehost"
            )),
            schema => (serde_json::from_value(value).ok())
                .filter(|_| schema == Some(SCHEMA))
                .ok_or_else(|| "it is not what `onehost token revoke` writes".into()),
        }
    }

    /// The parameter's value.
    pub fn text(&self) -> String {
        let mut value = json!(self);
        value["schema"] = SCHEMA.into();
        value.to_string()
    }

    /// With one more revocation.
    pub fn with(mut self, token: &Token) -> Self {
        if self.latest.contains(&token.id) {
            return self;
        }
        self.count += 1;
        self.latest.push(token.id.clone());
        self.latest
            .drain(..self.latest.len().saturating_sub(LISTED));
        self.newest_token = self.newest_token.max(Some(token.created_at));
        self
    }

    /// Whether `token` may have been revoked, although a ledger that holds `in_ledger` does not say so. If that has
    /// lost more revocations than are listed here, any token that is old enough may be one of them.
    pub fn may_include(&self, token: &Token, in_ledger: &Self) -> bool {
        let lost = self.count.saturating_sub(in_ledger.count);
        self.latest.contains(&token.id)
            || (lost > self.latest.len() as u64 && Some(token.created_at) <= self.newest_token)
    }
}

impl Record for Revocations {
    fn key(&self) -> Key {
        Self::key()
    }
}
