//! From the bytes of a file, as editors and shells really save it, to text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Problem;

pub const MAX_BYTES: usize = 1024 * 1024;

/// Decodes UTF-8 or UTF-16, with or without a byte order mark, and ends every line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::new(
            "the file is larger than 1 MiB",
            "a fleet's configuration is a few dozen lines; check that this is the right file",
        ));
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [0, 1..=255, ..] => (UTF_16BE, 0),
        [1..=255, 0, ..] => (UTF_16LE, 0),
        _ => (UTF_8, 0),
    });
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let bad = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER));
    match bad {
        Some(at) => Err(Problem::new(
            format!("the file is not {} text", encoding.name()),
            "save it as UTF-8",
        )
        .at_line(text[..at].matches('\n').count() + 1)),
        None => Ok(text),
    }
}
