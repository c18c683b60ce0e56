//! What a check is given, and what it concludes.

use std::fmt::Display;

use super::facts::{Listing, Part};
use crate::model::config::PreviewIngress;

/// A host chooses how much there is to say about it, so a check says no more than this.
const MOST_FINDINGS: usize = 200;
const MOST_BYTES: usize = 1000;

/// What the control plane knows about a host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expected {
    /// The container's id at admission.
    pub container: Option<String>,
    /// The sandbox image's id.
    pub image: Option<String>,
    /// Such a host has no excuse for the three files that Docker binds writable by default.
    pub built_by_onehost: bool,
    /// The most that its firewall may let in to the container.
    pub previews: Option<PreviewIngress>,
}

/// A message can hold text that the host chose, so escape it for wherever it is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass(String),
    Fail(String),
    Unknown(String),
}

/// Gathers a check's findings. Reading evidence through it records every gap, so that none ends in a pass.
#[derive(Default)]
pub(super) struct Findings {
    failures: Vec<String>,
    gaps: Vec<String>,
}

/// A message starts with its subject and ends with its point, so it is the middle that goes.
pub(super) fn abridged(message: String) -> String {
    if message.len() <= MOST_BYTES {
        return message;
    }
    let head = message.floor_char_boundary(MOST_BYTES / 2);
    let tail = message.ceil_char_boundary(message.len() + 3 - MOST_BYTES / 2);
    format!("{}…{}", &message[..head], &message[tail..])
}

fn note(messages: &mut Vec<String>, message: String) {
    match messages.len() {
        ..MOST_FINDINGS => messages.push(abridged(message)),
        MOST_FINDINGS => messages.push(format!(
            "there is more than these {MOST_FINDINGS} findings say"
        )),
        _ => {}
    }
}

impl Findings {
    pub fn fail(&mut self, message: String) {
        note(&mut self.failures, message);
    }

    pub fn unknown(&mut self, message: String) {
        note(&mut self.gaps, message);
    }

    pub fn first_gap(&self) -> Result<(), String> {
        self.gaps.first().cloned().map_or(Ok(()), Err)
    }

    pub fn read<'a, T>(&mut self, what: impl Display, part: &'a Part<T>) -> Option<&'a T> {
        part.get()
            .inspect_err(|cause| self.unknown(format!("could not read {what}: {cause}")))
            .ok()
    }

    /// What there is of a list. Enough to find a fault in, but not to conclude that something is absent.
    pub fn list<'a, T>(
        &mut self,
        what: impl Display,
        part: &'a Part<Listing<T>>,
    ) -> Option<&'a Listing<T>> {
        let listing = self.read(&what, part)?;
        if listing.omitted > 0 {
            let omitted = listing.omitted;
            self.unknown(format!(
                "{what} did not fit in the reply: {omitted} entries were not examined"
            ));
        }
        Some(listing)
    }

    /// Failures first, then gaps. The pass is given only if there is neither.
    pub fn conclude(self, pass: String) -> Vec<Outcome> {
        if self.failures.is_empty() && self.gaps.is_empty() {
            return vec![Outcome::Pass(abridged(pass))];
        }
        let failures = self.failures.into_iter().map(Outcome::Fail);
        failures
            .chain(self.gaps.into_iter().map(Outcome::Unknown))
            .collect()
    }
}
