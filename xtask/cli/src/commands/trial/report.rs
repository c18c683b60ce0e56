//! The file that a trial leaves when it does not pass: enough for a bug report, and safe to publish.

use std::fmt::Write;

use onehost_core::audit::report::escape::plain_except;
use onehost_core::model::config::Config;
use regex_lite::Regex;
use serde_json::{Value, json};

use crate::commands::tour::Entry;

/// How much of each command's output is kept. A failure is at the end, and a builder's log is the longest.
const LAST_LINES: usize = 300;

/// What is replaced wherever it appears, and by what.
const MASKS: [(&str, &str); 6] = [
    // A signed link is a credential, and so is a password in a URL.
    (r"(https?://[^\s?]*)\?\S+", "$1?…"),
    (r"://[^\s/@]+@", "://…@"),
    (r"\b(AKIA|ASIA)[A-Z0-9]{16}\b", "KEY-ID"),
    // A session or a user is often named after a person.
    (
        r"(:assumed-role/[^/\s]+/|:user/|:federated-user/)[\w+=,.@/-]+",
        "${1}NAME",
    ),
    (
        r"Encoded authorization failure message: \S+",
        "Encoded authorization failure message: …",
    ),
    (r"\b\d{12}\b", "ACCOUNT"),
];

/// The text of the file. `summary` is the table of steps.
pub(super) fn text(config: &Config, caller: &str, summary: &str, transcript: &[Entry]) -> String {
    let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
    let mut text = format!(
        "onehost {} on {arch} {os}, as {caller}\n\n{summary}\nSettings: {}\n",
        env!("CARGO_PKG_VERSION"),
        settings(config)
    );
    // A fleet's own steps may hold a secret, and print it.
    let has_own_steps =
        !(config.image.host_steps.is_empty() && config.image.sandbox_steps.is_empty());
    for entry in transcript {
        let code = entry
            .code
            .map_or("a signal".into(), |code| code.to_string());
        let _ = writeln!(text, "\n$ onehost {}  # ended with {code}", entry.line);
        let mut lines = Vec::from_iter(entry.stdout.lines().chain(entry.stderr.lines()));
        if has_own_steps {
            lines.retain(|line| !line.contains("builder | ") && !line.starts_with("    | "));
        }
        for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
            let _ = writeln!(text, "{line}");
        }
    }
    for value in config.tags.values().filter(|it| it.len() >= 4) {
        text = text.replace(value, "…");
    }
    for (pattern, replacement) in MASKS {
        let pattern = Regex::new(pattern).expect("the patterns are constants");
        text = pattern.replace_all(&text, replacement).into_owned();
    }
    plain_except(&text, &['\n'])
}

/// The configuration, with a count in place of each list of the user's own text.
fn settings(config: &Config) -> Value {
    let mut settings = json!(config);
    settings["tags"] = config.tags.len().into();
    settings["image"]["host_steps"] = config.image.host_steps.len().into();
    settings["image"]["sandbox_steps"] = config.image.sandbox_steps.len().into();
    settings
}
