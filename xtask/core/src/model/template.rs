//! Handlebars in strict mode, with the escaping that each kind of output needs.

use handlebars::Handlebars;
use serde::Serialize;

use crate::model::assets;

/// What a template produces, which decides how `{{value}}` is escaped.
#[derive(Clone, Copy, Debug)]
pub enum Escaping {
    /// Each value becomes exactly one shell word.
    Shell,
    /// Each value becomes one double-quoted YAML scalar.
    Yaml,
    /// Each value stays inside one line and one table cell.
    Markdown,
    /// Each value becomes one word of a systemd unit, with no specifier or variable in it.
    Systemd,
}

/// Renders a file of `templates/`. `{{{value}}}` is unescaped, so use it for compiled-in text only.
///
/// # Panics
/// If the template is malformed or names a missing value, neither of which depends on input.
pub fn render(path: &str, target: Escaping, values: &impl Serialize) -> String {
    let mut handlebars = Handlebars::new();
    handlebars.set_strict_mode(true);
    handlebars.register_escape_fn(move |value| escape(target, value));
    handlebars
        .render_template(&assets::template(path), values)
        .unwrap_or_else(|error| panic!("templates/{path}: {error}"))
}

fn escape(target: Escaping, value: &str) -> String {
    match target {
        Escaping::Shell => format!("'{}'", value.replace('\'', r"'\''")),
        Escaping::Yaml => serde_json::Value::from(value).to_string(),
        Escaping::Systemd => (value.bytes())
            .map(|byte| match byte {
                b'%' => "%%".into(),
                b'$' => "$$".into(),
                _ if byte.is_ascii_alphanumeric() || b"-./_".contains(&byte) => {
                    char::from(byte).into()
                }
                _ => format!(r"\x{byte:02x}"),
            })
            .collect(),
        Escaping::Markdown => {
            // A code span shows an entity as it is, and has no markup to escape. Every other part is in one.
            let is_balanced = value.matches('`').count().is_multiple_of(2)
                && !value.contains("``")
                && !value.contains('\\');
            let parts = value
                .split('`')
                .enumerate()
                .map(|(index, part)| match index % 2 {
                    1 if is_balanced => part.to_owned(),
                    _ => part.replace('<', "&lt;"),
                });
            (Vec::from_iter(parts).join("`"))
                .replace('|', r"\|")
                .replace(['\r', '\n'], " ")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_value_stays_one_word() {
        for value in ["", "a b", "it's", "$(reboot)", "`id`\n; rm -rf /", "'\\''"] {
            let words = shlex::split(&escape(Escaping::Shell, value));
            assert_eq!(words, Some(vec![value.to_owned()]));
        }
    }
}
