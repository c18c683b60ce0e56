//! The failures and gaps that one check finds on one host.

use std::fmt::Display;

use super::facts::Listing;
use crate::audit::{Judgement, Seen};

/// A host chooses how much there is to say about it, so a check gives no more failures than this, nor more gaps.
const MAX_MESSAGES: usize = 200;
/// A host chooses the names and paths in a message too. This leaves room for several ordinary ones.
const MAX_MESSAGE_BYTES: usize = 1000;

/// Gathers a check's failures and gaps. Reading the facts through it records every gap, so that none ends in a pass.
#[derive(Default)]
pub(crate) struct Problems {
    failures: Vec<String>,
    gaps: Vec<String>,
}

/// Cuts out a long message's middle, since it starts with its subject and ends with its point.
fn abridged(message: String) -> String {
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
    pub(crate) fn fail(&mut self, message: String) {
        note(&mut self.failures, message);
    }

    pub(crate) fn unknown(&mut self, message: String) {
        note(&mut self.gaps, message);
    }

    pub(crate) fn first_gap(&self) -> Result<(), String> {
        self.gaps.first().cloned().map_or(Ok(()), Err)
    }

    pub(crate) fn read<'a, T>(&mut self, what: impl Display, part: &'a Seen<T>) -> Option<&'a T> {
        part.get()
            .inspect_err(|cause| self.unknown(format!("could not read {what}: {cause}")))
            .ok()
    }

    /// Reads a list, and records a gap if it was cut: a part of a list can show a fault, but not that there is none.
    pub(crate) fn list<'a, T>(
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
    pub(crate) fn conclude(self, pass: String) -> Vec<Judgement> {
        if self.failures.is_empty() && self.gaps.is_empty() {
            return vec![Judgement::pass(abridged(pass))];
        }
        let failures = self.failures.into_iter().map(Judgement::fail);
        failures
            .chain(self.gaps.into_iter().map(Judgement::unknown))
            .collect()
    }
}
