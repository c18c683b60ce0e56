//! The envelope that every document's reply comes in:
//!
//! ```text
//! onehost-reply 1 <nonce> <instance id> <SHA-256 of the second line>
//! <base64 of gzip of JSON>
//! ```

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::bufread::GzDecoder;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Run Command returns no more of a script's output.
const MAX_CHARACTERS: usize = 24_000;
/// Stops a decompression bomb. `ami/scripts/reply.py` keeps to the same limit.
const MAX_JSON_BYTES: u64 = 2 * 1024 * 1024;

/// Why a reply cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplyError {
    #[error("the reply is longer than {MAX_CHARACTERS} characters")]
    Oversized,
    #[error("the host's output is not a onehost reply")]
    NotAReply,
    #[error("the reply is in format {0}, which this version of onehost cannot read")]
    UnknownFormat(u32),
    #[error("the reply answers another call: its nonce differs")]
    Replayed,
    #[error("the reply comes from another instance")]
    OtherHost,
    #[error("the reply was cut short or altered: its checksum differs")]
    Damaged,
    #[error("the reply expands to more than {MAX_JSON_BYTES} bytes")]
    ExpandsTooFar,
    #[error("the reply is malformed: {0}")]
    Malformed(String),
}

/// Checks that `stdout` is this host's whole answer to this call, and parses what it holds.
pub fn open_reply<T: DeserializeOwned>(
    stdout: &str,
    nonce: &str,
    instance_id: &str,
) -> Result<T, ReplyError> {
    if stdout.len() > MAX_CHARACTERS {
        return Err(ReplyError::Oversized);
    }
    let (header, body) = stdout.split_once('\n').unwrap_or((stdout, ""));
    let body = body.strip_suffix('\n').unwrap_or(body);
    let words: Vec<_> = header.split(' ').collect();
    let (its_nonce, its_instance, checksum) = match words[..] {
        ["onehost-reply", "1", nonce, instance, checksum] => (nonce, instance, checksum),
        ["onehost-reply", format, ..] if format != "1" => {
            return Err(format
                .parse()
                .map_or(ReplyError::NotAReply, ReplyError::UnknownFormat));
        }
        _ => return Err(ReplyError::NotAReply),
    };
    if its_nonce != nonce {
        return Err(ReplyError::Replayed);
    }
    if its_instance != instance_id {
        return Err(ReplyError::OtherHost);
    }
    if checksum != hex::encode(Sha256::digest(body)) {
        return Err(ReplyError::Damaged);
    }

    let compressed = BASE64_STANDARD.decode(body).map_err(malformed)?;
    let mut unread = compressed.as_slice();
    let mut json = Vec::new();
    let length = GzDecoder::new(&mut unread)
        .take(MAX_JSON_BYTES + 1)
        .read_to_end(&mut json)
        .map_err(malformed)?;
    if length as u64 > MAX_JSON_BYTES {
        return Err(ReplyError::ExpandsTooFar);
    }
    if !unread.is_empty() {
        return Err(malformed("something follows the compressed data"));
    }
    serde_json::from_slice(&json).map_err(malformed)
}

/// A parser's message can quote its input, which the host chose.
fn malformed(cause: impl ToString) -> ReplyError {
    ReplyError::Malformed(cause.to_string().chars().take(200).collect())
}
