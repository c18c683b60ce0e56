//! Data to stdout; progress, questions and errors to stderr. Text from hosts and accounts stays text.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use comfy_table::{Table, presets};
use console::style;
pub use onehost_core::audit::report::escape::plain;
use onehost_core::audit::report::escape::plain_but;
use tokio::signal::unix::{SignalKind, signal};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::exit::Failure;

pub fn out(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    stream(|out| out.write_all(bytes.as_ref()))
}

static READER_HAS_GONE: AtomicBool = AtomicBool::new(false);

/// For commands that would otherwise go on writing for ever.
pub fn reader_has_gone() -> bool {
    READER_HAS_GONE.load(Ordering::Relaxed)
}

/// A reader that has gone away, as `head` does, is not a failure. A full disk is.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write the result: {error}")))
        }
        written => {
            READER_HAS_GONE.fetch_or(written.is_err(), Ordering::Relaxed);
            Ok(())
        }
    }
}

pub fn say(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Passes on another program's output: byte for byte to a file or a pipe, and escaped to a terminal.
pub fn relay(stdout: &[u8], stderr: &[u8]) -> Result<(), Failure> {
    let fit = |bytes: &[u8], is_terminal: bool| match is_terminal {
        true => plain_but(&String::from_utf8_lossy(bytes), &['\n', '\t']).into_bytes(),
        false => bytes.to_vec(),
    };
    let _ = io::stderr().write_all(&fit(stderr, io::stderr().is_terminal()));
    out(fit(stdout, io::stdout().is_terminal()))
}

/// Aligned columns. An empty `header` gives none.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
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
pub fn details(rows: impl IntoIterator<Item = (&'static str, Option<String>)>) -> String {
    table(
        &[],
        rows.into_iter()
            .filter_map(|(name, value)| Some(vec![name.to_owned(), value?])),
    )
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

/// Parses an operator's reason, which the ledger keeps.
pub fn note(text: &str) -> Result<String, String> {
    let text = text.trim();
    (1..=300)
        .contains(&text.chars().count())
        .then(|| text.to_owned())
        .ok_or_else(|| "give 1 to 300 characters".into())
}

/// Asks before changing an account, unless `yes`.
pub fn confirm(question: &str, yes: bool) -> Result<(), Failure> {
    if yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(
            Failure::usage("nothing was changed, because there is no terminal to ask on")
                .hint("pass --yes"),
        );
    }
    let _ = write!(io::stderr(), "{question} Type yes to go on: ");
    let mut answer = String::new();
    let _ = io::stdin().read_line(&mut answer);
    if answer.trim().eq_ignore_ascii_case("yes") {
        Ok(())
    } else {
        Err(Failure::failed("nothing was changed"))
    }
}

/// Completes on Ctrl-C, SIGTERM or, unless under `nohup`, SIGHUP. From this call on, those no longer end the process.
pub fn interruption() -> impl Future<Output = ()> {
    let hangup = (!ignores_hangups()).then(SignalKind::hangup);
    let kinds = [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup);
    let mut signals: Vec<_> = kinds
        .map(|kind| signal(kind).expect("these signals can be caught"))
        .collect();
    async move {
        futures::future::select_all(signals.iter_mut().map(|it| Box::pin(it.recv()))).await;
    }
}

/// Only Linux tells this without unsafe code.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    // Its lowest bit stands for signal 1.
    mask.is_some_and(|mask| u64::from_str_radix(mask.trim(), 16).is_ok_and(|it| it & 1 == 1))
}

/// `ONEHOST_LOG=debug` shows retries and why a host is not ready yet.
pub fn start_logging(as_json: bool) {
    let level = std::env::var("ONEHOST_LOG").unwrap_or_else(|_| "info".into());
    // Only onehost's own crates: the SDK's debug output would show whole requests.
    let filter = EnvFilter::new(format!("off,onehost={level}"));
    let lines = match as_json {
        true => tracing_subscriber::fmt::layer()
            .json()
            .flatten_event(true)
            .with_target(false)
            .with_writer(io::stderr)
            .boxed(),
        false => Progress.boxed(),
    };
    tracing_subscriber::registry()
        .with(lines.with_filter(filter))
        .init();
}

struct Progress;

impl<S: Subscriber> Layer<S> for Progress {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = Message(String::new());
        event.record(&mut message);
        let time = style(jiff::ZonedDateTime::now().strftime("%H:%M:%S").to_string())
            .for_stderr()
            .dim();
        let warning = style(match *event.metadata().level() {
            Level::ERROR => "alert: ",
            Level::WARN => "warning: ",
            _ => "",
        })
        .for_stderr()
        .yellow();
        say(format!("{time} {warning}{}", plain(&message.0)));
    }
}

struct Message(String);

/// The other fields repeat the message, for machines.
impl Visit for Message {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "hint" && !value.is_empty() {
            self.0.push_str(&format!(" ({value})"));
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        if field.name() == "message" {
            self.0.insert_str(0, &format!("{value:?}"));
        }
    }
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
