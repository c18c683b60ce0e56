//! What a check is given, and what it concludes.

use std::fmt::Display;

use super::facts::{Listing, Part};

/// What the control plane knows about a host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expected {
    /// The container's id at admission.
    pub container: Option<String>,
    /// The sandbox image's id.
    pub image: Option<String>,
    /// Such a host has no excuse for the three files that Docker binds writable by default.
    pub built_by_onehost: bool,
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

impl Findings {
    pub fn fail(&mut self, message: String) {
        self.failures.push(message);
    }

    pub fn unknown(&mut self, message: String) {
        self.gaps.push(message);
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
            return vec![Outcome::Pass(pass)];
        }
        let failures = self.failures.into_iter().map(Outcome::Fail);
        failures
            .chain(self.gaps.into_iter().map(Outcome::Unknown))
            .collect()
    }
}
