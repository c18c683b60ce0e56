//! Progress on stderr, as lines for people or as JSON.

use std::io::Write;
use std::sync::Arc;

use console::style;
use jiff::tz::TimeZone;
use onehost_core::audit::report::Format;
use onehost_core::audit::report::escape::PrintableJson;
use tracing::field::{Field, Visit};
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{EnvFilter, Layer};

use crate::system::System;
use crate::terminal::plain;

/// `ONEHOST_LOG=debug` shows retries and why a host is not ready yet.
pub(crate) fn logger(system: Arc<dyn System>, format: Format) -> Dispatch {
    let level = system
        .variable("ONEHOST_LOG")
        .unwrap_or_else(|| "info".into());
    // Only onehost's own crates: the SDK's debug output would show whole requests.
    let filter = EnvFilter::new(format!("off,onehost={level}"));
    let registry = tracing_subscriber::registry().with(filter);
    if format != Format::Json {
        return Dispatch::new(registry.with(Progress(system)));
    }
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_timer(Clock(system.clone()))
        .with_writer(move || PrintableJson(system.stderr()));
    Dispatch::new(registry.with(lines))
}

struct Clock(Arc<dyn System>);

impl FormatTime for Clock {
    fn format_time(&self, out: &mut Writer<'_>) -> std::fmt::Result {
        write!(out, "{:.6}", self.0.world().now())
    }
}

/// A line for each event, for people.
struct Progress(Arc<dyn System>);

impl<S: Subscriber> Layer<S> for Progress {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = Message(String::new());
        event.record(&mut message);
        let now = self.0.world().now().to_zoned_datetime(TimeZone::system());
        let time = style(now.strftime("%H:%M:%S").to_string())
            .for_stderr()
            .dim();
        let warning = style(match *event.metadata().level() {
            Level::ERROR => "alert: ",
            Level::WARN => "warning: ",
            _ => "",
        })
        .for_stderr()
        .yellow();
        let line = format!("{time} {warning}{}\n", plain(&message.0));
        let _ = self.0.stderr().write_all(line.as_bytes());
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
