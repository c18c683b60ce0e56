//! What the pool's audits of the account have found, kept for as long as its cause lasts.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{CONTROL, FleetHistory, Key, Record};
use crate::model::checks::{Check, Origin};
use crate::model::config::Pool;
use crate::model::ids::InstanceId;

/// How often the leader reviews the account, unless `pool.audit_minutes` is shorter.
const PERIOD_MINUTES: u32 = 5;
/// How soon a review that stopped claims is repeated, so that they start again soon after the repair.
const PERIOD_AFTER_FAILURE: SignedDuration = SignedDuration::from_mins(1);
/// How many traces are kept of one instance, so that its item stays small.
const MAX_TRACES: usize = 16;

/// The pool's last review: its audit of all that AWS says about the fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// When it began. `None` if there has been none.
    pub at: Option<Timestamp>,
    /// The failures of the fleet as a whole that no waiver accepts. While there is one, no host is handed out.
    pub failures: Vec<FleetFailure>,
    /// The reviews have read all of Run Command's history from this time until `at`.
    pub history_from: Option<Timestamp>,
    /// What others did on the installed manager, and on the builders of the fleet's images. A host's are in its slot.
    pub traces: BTreeMap<InstanceId, Vec<Trace>>,
    /// The SHA-256 of each document that was onehost's own at some review, oldest first.
    pub documents: Vec<String>,
    /// `None` until the first review that stores a history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<FleetHistory>,
}

/// A failure that every new sandbox would share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FleetFailure {
    pub check: Check,
    pub resource: String,
    pub message: String,
}

/// A command or a session that was not onehost's. Systems Manager forgets it, and the ledger does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// `None` stands for all those that there was no room for.
    pub origin: Option<Origin>,
    pub what: String,
    /// Whether it may have been onehost's after all, and nothing can show which.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unverifiable: bool,
    /// For a run of one of the fleet's documents whose content was not onehost's, the SHA-256 of that content. It is empty
    /// if the document was missing. The trace stops counting if this turns out to be a newer onehost's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

impl Trace {
    /// Whether both have one origin, and are equally certain.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.origin, self.unverifiable, &self.content)
            == (&other.origin, other.unverifiable, &other.content)
    }

    /// `kept`, with the first of `found` for each origin that it lacks.
    pub fn merged(kept: &[Self], found: &[Self]) -> Vec<Self> {
        let mut all = kept.to_vec();
        for trace in found {
            if all.len() > MAX_TRACES || all.iter().any(|it| it.is_like(trace)) {
                continue;
            }
            all.push(match all.len() {
                MAX_TRACES => Self {
                    origin: None,
                    what: format!("there is more than is recorded, such as: {}", trace.what),
                    unverifiable: false,
                    content: None,
                },
                _ => trace.clone(),
            });
        }
        all
    }
}

impl Review {
    /// The key of the fleet's one review.
    pub fn key() -> Key {
        Key::new(CONTROL, "review")
    }

    /// A date far in the future counts as old, so that a wrong clock cannot keep it fresh.
    fn age(&self, now: Timestamp) -> SignedDuration {
        (self.at).map_or(SignedDuration::MAX, |at| now.duration_since(at).abs())
    }

    /// Whether it is time for the next one.
    pub fn is_due(&self, pool: &Pool, now: Timestamp) -> bool {
        let period = match self.failures.is_empty() {
            true => SignedDuration::from_mins(pool.audit_minutes.min(PERIOD_MINUTES).into()),
            false => PERIOD_AFTER_FAILURE,
        };
        self.age(now) >= period
    }

    /// Whether claims and audits may still rely on it.
    pub fn is_current(&self, pool: &Pool, now: Timestamp) -> bool {
        self.age(now).as_mins() <= pool.evidence_minutes()
    }
}

impl Record for Review {
    fn key(&self) -> Key {
        Self::key()
    }
}
