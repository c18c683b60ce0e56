//! A stretch of time in which something was wrong with a host or with the fleet.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::checks::Check;

/// A message may quote a host, and is kept in an item that has to stay small.
const MAX_MESSAGE_CHARACTERS: usize = 300;

/// What was the matter during an [`Episode`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EpisodeKind {
    /// A check failed.
    Failure,
    Quarantine,
    /// A check failed, and a waiver accepted that.
    Waiver,
    /// No audit was made in time, or it could not tell.
    Unchecked,
}

/// A failure, a quarantine, a waived failure or a stretch with no audit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Episode {
    pub kind: EpisodeKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// What it is about. It is empty in a host's own history.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub resource: String,
    pub message: String,
    /// When it was first seen, which may be later than its cause.
    pub from: Timestamp,
    /// `None` while it lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Timestamp>,
}

impl Episode {
    /// One that begins at `from`.
    pub fn new(kind: EpisodeKind, check: Option<Check>, message: &str, from: Timestamp) -> Self {
        Self {
            kind,
            check,
            resource: String::new(),
            message: shortened(message),
            from,
            to: None,
        }
    }

    /// The same, about `resource`.
    pub fn about(self, resource: &str) -> Self {
        let resource = shortened(resource);
        Self { resource, ..self }
    }

    /// The same, ended at `at` unless it has ended already. Clocks differ, so it never ends before it began.
    pub fn ended(mut self, at: Timestamp) -> Self {
        self.to.get_or_insert(at.max(self.from));
        self
    }

    /// Whether both are the same trouble with the same thing, whenever they were.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.check, &self.resource) == (other.kind, other.check, &other.resource)
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARACTERS).collect()
}
