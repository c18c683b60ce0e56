//! Escaping for each kind of output, so that a host's or a stranger's text stays text.

use std::io::{self, Write};

/// Whether it would move a cursor, recolour a screen, reorder a line, or is illegal in XML or HTML.
fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_no_character = matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe;
    c.is_control() || reorders || is_no_character
}

/// The text as one line, with every unprintable character spelt as its escape.
pub fn plain(text: &str) -> String {
    plain_except(text, &[])
}

/// The same as [`plain`], but it leaves the characters in `keep`.
pub fn plain_except(text: &str, keep: &[char]) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) && !keep.contains(&c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// JSON that means the same, with none of the characters that a string may hold and that steer a terminal.
pub fn json(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        // JSON's own writer has escaped those below, unless they are its layout.
        if c >= '\u{7f}' && is_unprintable(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                safe.push_str(&format!("\\u{unit:04x}"));
            }
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Passes JSON on through [`json`]. Each write must hold whole characters, as serde_json's do.
pub struct PrintableJson<W>(pub W);

impl<W: Write> Write for PrintableJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes.iter().all(|byte| *byte < 0x7f) {
            true => self.0.write_all(bytes)?,
            false => {
                let text = str::from_utf8(bytes).map_err(io::Error::other)?;
                self.0.write_all(json(text).as_bytes())?
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Escapes text for an element or a double-quoted attribute of HTML, SVG or XML.
pub(crate) fn markup(text: &str) -> String {
    entities(&plain(text)).replace('"', "&quot;")
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A spreadsheet runs a cell that starts like a formula. Where lists are separated by semicolons it
/// also starts a cell at each of those, whatever the quotes say.
pub(crate) fn cell(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        match start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            true => format!("'{part}"),
            false => part.to_owned(),
        }
    };
    let parts: Vec<String> = plain(text).split(';').map(defuse).collect();
    parts.join(";")
}

/// Even in SARIF's plain text, `{0}` is a placeholder and `[a](b)` a link.
pub(super) fn sarif(text: &str) -> String {
    plain(text)
        .replace('{', "{{")
        .replace('}', "}}")
        .replace("](", "] (")
}

/// A code span that mentions nobody and links nowhere, in Slack and in Markdown.
pub(crate) fn chat(text: &str) -> String {
    let inert = (entities(&plain(text)).replace('`', "'"))
        .replace('@', "(at)")
        .replace("](", "] (")
        .replace("://", "[:]//");
    format!("`{inert}`")
}

/// At most `bytes` long, with a mark where it was cut.
pub(super) fn cut(text: &str, bytes: usize) -> String {
    match text.len() <= bytes {
        true => text.to_owned(),
        false => format!(
            "{}…",
            &text[..text.floor_char_boundary(bytes - '…'.len_utf8())]
        ),
    }
}
