//! What a check concludes.

use serde::Serialize;
use strum::Display;

use crate::model::checks::{Check, Origin};

/// The result of a check, worst first.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Fail,
    Unknown,
    /// A failure that a waiver in force accepts.
    Waived,
    /// Not judged, because EC2 and the ledger agree that the host is stopped, starting or retiring.
    Deferred,
    Pass,
}

/// The source of a finding: AWS's API, or the host itself, where root could forge it.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Basis {
    ControlPlane,
    Guest,
}

/// A status with its reason. The message can hold text that a host chose, so escape it wherever it is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub status: Status,
    pub message: String,
}

impl Judgement {
    /// A judgement with any status.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { status, message }
    }

    pub(crate) fn pass(message: impl Into<String>) -> Self {
        Self::new(Status::Pass, message)
    }

    pub(crate) fn fail(message: impl Into<String>) -> Self {
        Self::new(Status::Fail, message)
    }

    pub(crate) fn unknown(message: impl Into<String>) -> Self {
        Self::new(Status::Unknown, message)
    }

    pub(crate) fn deferred(message: impl Into<String>) -> Self {
        Self::new(Status::Deferred, message)
    }
}

/// One check's judgement of one resource. A report merges notes into findings.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub check: Check,
    pub resource: String,
    pub status: Status,
    pub basis: Basis,
    /// Notes with different origins stay apart, so that a waiver of one hides no other.
    pub origin: Option<Origin>,
    pub message: String,
}

impl Note {
    /// A note whose basis is the control plane.
    pub fn new(check: Check, resource: impl Into<String>, judgement: Judgement) -> Self {
        Self {
            check,
            resource: resource.into(),
            status: judgement.status,
            basis: Basis::ControlPlane,
            origin: None,
            message: judgement.message,
        }
    }
}
