//! Data to stdout; progress, questions and errors to stderr. Text from hosts and accounts stays text.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;

use comfy_table::{Table, presets};
pub(crate) use onehost_core::audit::report::escape::plain;
use onehost_core::audit::report::escape::plain_except;

use crate::exit::{Exit, Failure};
use crate::system::{Stream, System};

/// Erases the screen, and moves to its top.
const CLEAR_SCREEN: &str = "\r\x1b[2J\r\x1b[H";

/// A command's standard streams.
pub(crate) struct Terminal {
    system: Arc<dyn System>,
    reader_has_gone: Cell<bool>,
}

impl Terminal {
    pub(crate) fn new(system: Arc<dyn System>) -> Self {
        Self {
            system,
            reader_has_gone: Cell::new(false),
        }
    }

    /// Writes a result to stdout.
    pub(crate) fn out(&self, bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
        self.stream(|out| out.write_all(bytes.as_ref()))
    }

    /// A reader that has gone away, as `head` does, is not a failure. A full disk is.
    pub(crate) fn stream(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut stdout = io::BufWriter::new(self.system.stdout());
        match write(&mut stdout).and_then(|()| stdout.flush()) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.reader_has_gone.set(true)
            }
            Err(error) => return Err(Failure::failed(format!("cannot write the result: {error}"))),
        }
        Ok(())
    }

    /// Whether stdout was found closed. It is for commands that would otherwise write for ever.
    pub(crate) fn reader_has_gone(&self) -> bool {
        self.reader_has_gone.get()
    }

    /// Replaces what a terminal shows, and appends anywhere else.
    pub(crate) fn redraw(&self, text: &str) -> io::Result<()> {
        let mut stdout = self.system.stdout();
        if self.system.is_terminal(Stream::Stdout) {
            stdout.write_all(CLEAR_SCREEN.as_bytes())?;
        }
        stdout.write_all(text.as_bytes())?;
        stdout.flush()
    }

    /// Writes a line to stderr.
    pub(crate) fn say(&self, line: impl Display) {
        let _ = writeln!(self.system.stderr(), "{line}");
    }

    /// Passes on another program's output: byte for byte to a file or a pipe, and escaped to a terminal.
    pub(crate) fn relay(&self, stdout: &[u8], stderr: &[u8]) -> Result<(), Failure> {
        let fit = |bytes: &[u8], stream| match self.system.is_terminal(stream) {
            true => plain_except(&String::from_utf8_lossy(bytes), &['\n', '\t']).into_bytes(),
            false => bytes.to_vec(),
        };
        let written = self.system.stderr().write_all(&fit(stderr, Stream::Stderr));
        self.out(fit(stdout, Stream::Stdout))?;
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::failed(format!("cannot write to stderr: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Passes on a part of such output. A character that is cut off at its end stays in the buffer, for the next part.
    pub(crate) fn relay_part(
        &self,
        stdout: &mut Vec<u8>,
        stderr: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let take = |bytes: &mut Vec<u8>, stream| {
            let end = bytes
                .utf8_chunks()
                .last()
                .map_or(&[][..], |it| it.invalid());
            let is_cut = str::from_utf8(end).is_err_and(|it| it.error_len().is_none());
            let held = if is_cut && self.system.is_terminal(stream) {
                end.len()
            } else {
                0
            };
            let rest = bytes.split_off(bytes.len() - held);
            std::mem::replace(bytes, rest)
        };
        self.relay(&take(stdout, Stream::Stdout), &take(stderr, Stream::Stderr))
    }

    /// Prints the help or the mistake that parsing ended with.
    pub(crate) fn show_usage(&self, error: &clap::Error) -> Exit {
        let (mut out, has_colour, exit) = match error.use_stderr() {
            true => (
                self.system.stderr(),
                console::colors_enabled_stderr(),
                Exit::USAGE,
            ),
            false => (
                self.system.stdout(),
                console::colors_enabled(),
                Exit::SUCCESS,
            ),
        };
        let _ = match has_colour {
            true => write!(out, "{}", error.render().ansi()),
            false => write!(out, "{}", error.render()),
        };
        exit
    }

    /// Asks before changing an account, unless `yes`.
    pub(crate) fn confirm(&self, question: &str, yes: bool) -> Result<(), Failure> {
        if yes {
            return Ok(());
        }
        if !self.system.is_terminal(Stream::Stdin) {
            return Err(Failure::usage(
                "nothing was changed, because there is no terminal to ask on",
            )
            .hint("pass --yes"));
        }
        let _ = write!(self.system.stderr(), "{question} Type yes to go on: ");
        let mut answer = String::new();
        let _ = BufReader::new(self.system.stdin()).read_line(&mut answer);
        if answer.trim().eq_ignore_ascii_case("yes") {
            Ok(())
        } else {
            Err(Failure::failed("nothing was changed"))
        }
    }
}

/// Aligned columns. An empty `header` gives none.
pub(crate) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    if !header.is_empty() {
        table.set_header(header);
    }
    table.add_rows(
        rows.into_iter()
            .map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()),
    );
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    format!("{}\n", table.trim_fmt())
}

/// A name and its value on each line. Those with no value are left out.
pub(crate) fn details(rows: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    table(
        &[],
        rows.into_iter()
            .filter_map(|(name, value)| Some(vec![name.to_owned(), value?])),
    )
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Parses an operator's reason. It is kept short, since the ledger stores it and tables show it.
pub(crate) fn note(text: &str) -> Result<String, String> {
    let text = text.trim();
    (1..=300)
        .contains(&text.chars().count())
        .then(|| text.to_owned())
        .ok_or_else(|| "give 1 to 300 characters".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_cannot_steer_the_terminal() {
        assert_eq!(
            plain("a\u{1b}[2J\r\nPASS\u{202e}\u{9b}é"),
            r"a\u{1b}[2J\r\nPASS\u{202e}\u{9b}é"
        );
        assert_eq!(table(&["A"], [vec!["x\ny".to_owned()]]), "A\nx\\ny\n");
    }
}
