//! The request to run a command in a sandbox, and its reply.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, de};
use serde_json::json;

/// A program and its arguments. No shell interprets them, unless the program is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecRequest {
    pub argv: Vec<String>,
    pub timeout_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExecRequestError {
    #[error("the command is empty")]
    Empty,
    #[error("the command holds a NUL character, which no program can be given")]
    Nul,
    #[error(
        "the command is too large: {0} characters once encoded, and at most {max} can be sent",
        max = ExecRequest::MAX_CHARACTERS
    )]
    TooLarge(usize),
    #[error(
        "the time limit must be from 1 to {max} seconds, not {0}",
        max = ExecRequest::MAX_TIMEOUT_SECONDS
    )]
    Timeout(u32),
}

impl ExecRequest {
    pub const MAX_TIMEOUT_SECONDS: u32 = 3600;
    /// SSM allows 64 KB for a document and its parameters together.
    pub const MAX_CHARACTERS: usize = 32_768;

    /// The value of the exec document's `request` parameter.
    pub fn parameter(&self) -> Result<String, ExecRequestError> {
        if self.argv.first().is_none_or(String::is_empty) {
            return Err(ExecRequestError::Empty);
        }
        if self.argv.iter().any(|word| word.contains('\0')) {
            return Err(ExecRequestError::Nul);
        }
        if !(1..=Self::MAX_TIMEOUT_SECONDS).contains(&self.timeout_seconds) {
            return Err(ExecRequestError::Timeout(self.timeout_seconds));
        }
        // In alphabetical order, so that the bytes are the same whether or not serde_json sorts keys.
        let request =
            json!({ "argv": self.argv, "format": 1, "timeout_seconds": self.timeout_seconds });
        let encoded = BASE64_STANDARD.encode(request.to_string());
        if encoded.len() > Self::MAX_CHARACTERS {
            return Err(ExecRequestError::TooLarge(encoded.len()));
        }
        Ok(encoded)
    }
}

/// The reply to the exec document.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExecReply {
    Ran(ExecOutput),
    /// The command was not started.
    Refused {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ExecOutput {
    /// 127 if the program was not found, 126 if it could not start, 137 if it was killed.
    pub exit_code: i32,
    #[serde(deserialize_with = "bytes")]
    pub stdout: Vec<u8>,
    #[serde(deserialize_with = "bytes")]
    pub stderr: Vec<u8>,
    /// The end of either stream was dropped to fit the reply.
    pub truncated: bool,
    pub timed_out: bool,
}

fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD
        .decode(String::deserialize(deserializer)?)
        .map_err(de::Error::custom)
}
