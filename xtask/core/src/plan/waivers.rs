//! The differences that a configuration accepts.

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::config::{Config, Waiver};

#[derive(Clone, Debug, Default)]
pub struct Tolerance {
    tag_prefixes: Vec<String>,
    waivers: Vec<Waiver>,
    pub expired: Vec<Waiver>,
}

impl Tolerance {
    pub fn new(config: &Config, now: Timestamp) -> Self {
        let today = Offset::UTC.to_datetime(now).date();
        let (waivers, expired) = config
            .drift
            .waivers
            .iter()
            .cloned()
            .partition(|waiver| today <= waiver.expires);
        Self {
            tag_prefixes: config.drift.ignore_tag_prefixes.clone(),
            waivers,
            expired,
        }
    }

    pub fn without_waivers(self) -> Self {
        Self {
            waivers: Vec::new(),
            ..self
        }
    }

    pub fn ignores_tag(&self, key: &str) -> bool {
        key.starts_with("aws:")
            || self
                .tag_prefixes
                .iter()
                .any(|prefix| key.starts_with(prefix))
    }

    /// The reason of a waiver in force that covers this.
    pub fn waiver(&self, resource: &str, field: &str) -> Option<&str> {
        let covers = |waiver: &&Waiver| {
            matches(&waiver.resource, resource)
                && waiver
                    .field
                    .as_ref()
                    .is_none_or(|pattern| matches(pattern, field))
        };
        self.waivers
            .iter()
            .find(covers)
            .map(|waiver| waiver.reason.as_str())
    }
}

/// `*` is the only wildcard: field names are full of brackets and dots.
fn matches(pattern: &str, text: &str) -> bool {
    let pieces: Vec<String> = pattern.split('*').map(regex_lite::escape).collect();
    regex_lite::Regex::new(&format!("(?s)^{}$", pieces.join(".*")))
        .is_ok_and(|regex| regex.is_match(text))
}
