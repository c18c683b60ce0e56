//! JSON that is written as it is made.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::escape::is_unprintable;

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
    serde_json::to_writer_pretty(Printable(out), &Versioned { schema, report })?;
    writeln!(out)
}

pub(super) fn line(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(Printable(out), value)?;
    writeln!(out)
}

/// A list whose items exist one at a time.
pub(super) struct Lazy<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// JSON lets a string hold some characters that steer a terminal. serde_json writes whole characters.
struct Printable<'a>(&'a mut dyn Write);

impl Write for Printable<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < 0x7f) {
            return self.0.write_all(bytes).map(|()| bytes.len());
        }
        for c in str::from_utf8(bytes).map_err(io::Error::other)?.chars() {
            if is_unprintable(c) {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    write!(self.0, "\\u{unit:04x}")?;
                }
            } else {
                write!(self.0, "{c}")?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
