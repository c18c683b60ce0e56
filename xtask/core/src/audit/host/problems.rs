//! What a check is given, and what it concludes.

use std::fmt::Display;

use super::facts::Listing;
use crate::audit::{Judgement, Seen};

/// A host chooses how much there is to say about it, so a check says no more than this.
const MAX_MESSAGES: usize = 200;
const MAX_MESSAGE_BYTES: usize = 1000;

/// Gathers a check's findings. Reading evidence through it records every gap, so that none ends in a pass.
#[derive(Default)]
pub(crate) struct Problems {
    failures: Vec<String>,
    gaps: Vec<String>,
}

/// A message starts with its subject and ends with its point, so it is the middle that goes.
pub(crate) fn abridged(message: String) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message;
    }
    let head = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
    let tail = message.ceil_char_boundary(message.len() + 3 - MAX_MESSAGE_BYTES / 2);
    format!("{}…{}", &message[..head], &message[tail..])
}

fn note(messages: &mut Vec<String>, message: String) {
    match messages.len() {
        ..MAX_MESSAGES => messages.push(abridged(message)),
        MAX_MESSAGES => messages.push(format!(
            "there is more than these {MAX_MESSAGES} findings say"
        )),
        _ => {}
    }
}

impl Problems {
    pub fn fail(&mut self, message: String) {
        note(&mut self.failures, message);
    }

    pub fn unknown(&mut self, message: String) {
        note(&mut self.gaps, message);
    }

    pub fn first_gap(&self) -> Result<(), String> {
        self.gaps.first().cloned().map_or(Ok(()), Err)
    }

    pub fn read<'a, T>(&mut self, what: impl Display, part: &'a Seen<T>) -> Option<&'a T> {
        part.get()
            .inspect_err(|cause| self.unknown(format!("could not read {what}: {cause}")))
            .ok()
    }

    /// What there is of a list. Enough to find a fault in, but not to conclude that something is absent.
    pub fn list<'a, T>(
        &mut self,
        what: impl Display,
        part: &'a Seen<Listing<T>>,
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
    pub fn conclude(self, pass: String) -> Vec<Judgement> {
        if self.failures.is_empty() && self.gaps.is_empty() {
            return vec![Judgement::pass(abridged(pass))];
        }
        let failures = self.failures.into_iter().map(Judgement::fail);
        failures
            .chain(self.gaps.into_iter().map(Judgement::unknown))
            .collect()
    }
}
