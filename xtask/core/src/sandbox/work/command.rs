//! A command, before it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::wire::to_base64;
use super::{
    BadRequest, MAX_COMMAND_BYTES, MAX_INLINE_INPUT_BYTES, MAX_TIMEOUT_SECONDS, WORKSPACE, absolute,
};

/// A program and its arguments. No shell interprets them, unless the program is one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    /// Added to the image's own.
    pub env: BTreeMap<String, String>,
    pub timeout_seconds: Option<u32>,
    // What is not set is left out, so that a repeat is known whichever release started the command.
    /// Root, unless this is set. See [`check_user`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Its input, or with `open_stdin` the start of that.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "to_base64")]
    pub stdin: Vec<u8>,
    /// Whether more input is to come.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub open_stdin: bool,
    /// With a terminal, all its output is stdout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<TerminalSize>,
}

/// The size of a terminal, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

impl TerminalSize {
    /// Refuses one that has no room for a character.
    pub fn check(self) -> Result<Self, BadRequest> {
        (self.rows > 0 && self.columns > 0)
            .then_some(self)
            .ok_or(BadRequest::TerminalSize)
    }
}

/// Checks that a user is written as Docker takes one: `NAME` or `UID`, and then perhaps `:GROUP` or `:GID`.
pub fn check_user(user: Option<&str>) -> Result<(), BadRequest> {
    let is_sound = |user: &str| {
        let parts = Vec::from_iter(user.split(':'));
        user.len() <= 100 && !user.contains('\0') && parts.len() <= 2 && !parts.contains(&"")
    };
    user.is_none_or(is_sound)
        .then_some(())
        .ok_or(BadRequest::User)
}

impl Command {
    /// A command with these arguments and nothing else set.
    pub fn of(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Checks it, and gives the bytes that the host reads. The same command always gives the same
    /// bytes, by which a host recognises a repeat.
    pub fn encode(&self) -> Result<Vec<u8>, BadRequest> {
        if self.argv.first().is_none_or(String::is_empty) {
            return Err(BadRequest::NoCommand);
        }
        if self.argv.iter().any(|word| word.contains('\0')) {
            return Err(BadRequest::Nul("an argument"));
        }
        for (name, value) in &self.env {
            if name.is_empty() || name.contains('=') {
                return Err(BadRequest::VariableName);
            }
            if name.contains('\0') || value.contains('\0') {
                return Err(BadRequest::Nul("an environment variable"));
            }
        }
        if let Some(seconds) = self.timeout_seconds
            && !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds)
        {
            return Err(BadRequest::Timeout(seconds));
        }
        check_user(self.user.as_deref())?;
        self.terminal.map(TerminalSize::check).transpose()?;
        if self.stdin.len() > MAX_INLINE_INPUT_BYTES {
            return Err(BadRequest::InlineInput);
        }
        // Linux counts each string with the NUL that ends it, and the pointer to it.
        let variables = self
            .env
            .iter()
            .map(|(name, value)| name.len() + 1 + value.len());
        let lengths = self.argv.iter().map(String::len).chain(variables);
        let length: usize = lengths.map(|length| length + 9).sum();
        if length > MAX_COMMAND_BYTES {
            return Err(BadRequest::CommandTooLarge(length));
        }
        let whole = Self {
            cwd: Some(absolute(self.cwd.as_deref().unwrap_or(WORKSPACE))?),
            ..self.clone()
        };
        Ok(serde_json::to_vec(&whole).expect("a command is JSON"))
    }
}

/// A signal for a job. It goes to the command and to every process that the command started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Signal {
    Hup,
    Int,
    Term,
    #[default]
    Kill,
}
