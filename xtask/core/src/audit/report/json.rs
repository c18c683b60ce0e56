//! JSON that is written as it is made.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::escape::PrintableJson;

/// The format of onehost's own JSON results.
pub const SCHEMA: u32 = 1;

pub(super) fn result(report: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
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

pub(super) fn line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(PrintableJson(&mut *out), value)?;
    writeln!(out)
}

/// A list whose items exist one at a time.
pub(super) struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}
