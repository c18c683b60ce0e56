//! JSON that is written as it is made.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::escape::PrintableJson;
use crate::audit::{Status, worst_verdict};

/// The format of onehost's own JSON results.
pub const SCHEMA: u32 = 1;

pub(crate) fn result(report: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        report: T,
    }
    let schema = SCHEMA;
    serde_json::to_writer_pretty(PrintableJson(&mut *out), &Versioned { schema, report })?;
    writeln!(out)
}

/// The results of several fleets, under the worst of their verdicts.
pub(crate) fn fleets<T: Serialize>(
    fleets: &[T],
    verdict: impl Fn(&T) -> Status,
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Combined<'a, T> {
        verdict: Status,
        fleets: &'a [T],
    }
    let verdict = worst_verdict(fleets.iter().map(verdict));
    result(&Combined { verdict, fleets }, out)
}

pub(super) fn line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(PrintableJson(&mut *out), value)?;
    writeln!(out)
}

/// A list whose items exist one at a time.
pub(crate) struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}
