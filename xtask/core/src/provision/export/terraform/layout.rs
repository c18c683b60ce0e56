//! Indents and aligns as `terraform fmt` does, so that a team's formatter and `generate --check` agree.

use regex_lite::Regex;

struct Line<'a> {
    depth: usize,
    /// The key, if this is an assignment that ends on its line. `rest` is then its value.
    key: Option<&'a str>,
    rest: &'a str,
}

/// No string spans lines in what hcl-rs writes, so a line's ends say whether it opens or closes.
pub fn tidy(source: &str) -> String {
    let assignment = Regex::new(r#"^([\w-]+|"[^"]*") = (.*[^\[{])$"#).expect("this is a pattern");
    let mut depth = 0;
    let lines: Vec<Line> = (source.lines().map(str::trim))
        .map(|text| {
            depth -= usize::from(text.starts_with(['}', ']']));
            let parts = assignment.captures(text).map(|found| found.extract().1);
            let line = Line {
                depth: if text.is_empty() { 0 } else { depth },
                key: parts.map(|[key, _]| key),
                rest: parts.map_or(text, |[_, value]| value),
            };
            depth += usize::from(text.ends_with(['{', '[']));
            line
        })
        .collect();

    let mut tidied = String::new();
    for run in lines.chunk_by(|a, b| a.key.is_some() && b.key.is_some()) {
        let widths = run
            .iter()
            .filter_map(|line| Some(line.key?.chars().count()));
        let width = widths.max().unwrap_or_default();
        for Line { depth, key, rest } in run {
            let key = key.map_or_else(String::new, |key| format!("{key:width$} = "));
            tidied += &format!("{}{key}{rest}\n", "  ".repeat(*depth));
        }
    }
    tidied
}
