//! A command, before it runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{BadRequest, MAX_COMMAND_BYTES, MAX_TIMEOUT_SECONDS, WORKSPACE, absolute};

/// A program and its arguments. No shell interprets them, unless the program is one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: Option<String>,
    /// Added to the image's own.
    pub env: BTreeMap<String, String>,
    pub timeout_seconds: Option<u32>,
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
        let whole = Self {
            cwd: Some(absolute(self.cwd.as_deref().unwrap_or(WORKSPACE))?),
            ..self.clone()
        };
        let bytes = serde_json::to_vec(&whole).expect("a command is JSON");
        match bytes.len() {
            ..=MAX_COMMAND_BYTES => Ok(bytes),
            length => Err(BadRequest::CommandTooLarge(length)),
        }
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
