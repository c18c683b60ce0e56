//! When a sandbox expires, and what happens then.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What happens to a sandbox when its lifetime is over.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schemars(description = "")]
pub enum OnExpiry {
    Stop,
    Delete,
}

/// When a sandbox expires. It is stored in the host's slot, so that an extension and an expiry
/// write the same item and only the first can succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifetime {
    pub expires_at: Timestamp,
    pub on_expiry: OnExpiry,
}

impl Lifetime {
    /// The most time that a sandbox can have left: a year, be it a leap year.
    pub const LONGEST: SignedDuration = SignedDuration::from_hours(366 * 24);

    /// A lifetime of `length` from `now`, cut to [`Self::LONGEST`].
    pub fn starting(now: Timestamp, length: SignedDuration, on_expiry: OnExpiry) -> Self {
        Self {
            expires_at: now + length.clamp(SignedDuration::ZERO, Self::LONGEST),
            on_expiry,
        }
    }

    /// With at least `length` left. It is never shortened, so a repeat does no harm.
    pub fn extended(self, now: Timestamp, length: SignedDuration) -> Self {
        let wanted = Self::starting(now, length, self.on_expiry);
        if wanted.expires_at > self.expires_at {
            wanted
        } else {
            self
        }
    }

    /// Whether the sandbox has expired.
    pub fn is_over(self, now: Timestamp) -> bool {
        now >= self.expires_at
    }
}
