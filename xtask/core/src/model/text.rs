//! Users' text: from the bytes of a file, and as patterns.

use std::borrow::Cow;

/// Bytes that are not text in the encoding that they were read in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the file is not {encoding} text")]
pub struct NotText {
    encoding: &'static str,
    /// Where the first bad byte is.
    pub line: usize,
}

impl NotText {
    /// What to do about it.
    pub const HINT: &str = "save it as UTF-8, or as UTF-16 with a byte order mark";
}

/// Reads UTF-8, or the encoding that a byte order mark names. Nothing is guessed or replaced.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark can be valid UTF-8, but is full of NULs.
    let replaced = malformed.then(|| text.find(char::REPLACEMENT_CHARACTER));
    match text.find('\0').or(replaced.flatten()) {
        None => Ok(text),
        Some(at) => Err(NotText {
            encoding: encoding.name(),
            line: text[..at].matches('\n').count() + 1,
        }),
    }
}

/// The same, with a replacement for each bad byte. It is for formats such as PEM, whose content is
/// ASCII and whose comments are skipped.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A test for the texts that `pattern` matches. `*` is the only wildcard: names are full of brackets and dots.
pub fn wildcard(pattern: &str) -> impl Fn(&str) -> bool + use<'_> {
    move |text| {
        let mut pieces = pattern.split('*');
        let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
        let middle = text.strip_prefix(first).and_then(|rest| match last {
            Some(last) => rest.strip_suffix(last),
            None => rest.is_empty().then_some(rest),
        });
        let after = |rest: &str, piece: &str| Some(rest.find(piece)? + piece.len());
        middle.is_some_and(|middle| {
            let end = pieces.try_fold(0, |at, piece| Some(at + after(&middle[at..], piece)?));
            end.is_some()
        })
    }
}
