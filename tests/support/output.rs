//! What a command printed, and assertions on it.

use serde_json::Value;

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub line: String,
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// The command line and all that it wrote, for the message of a failed assertion.
    pub fn transcript(&self) -> String {
        format!(
            "\n$ {}\n{}{}[exit {:?}]",
            self.line, self.stderr, self.stdout, self.code
        )
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.code == Some(code),
            "expected exit {code}:{}",
            self.transcript()
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "expected {text:?} on stdout:{}",
            self.transcript()
        );
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "expected {text:?} on stderr:{}",
            self.transcript()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value = serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("expected JSON:{}", self.transcript()));
        assert_eq!(json["schema"], 1);
        json
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .to_owned()
}

#[track_caller]
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is not a list"))
        .iter()
}

/// The findings of an audit's report with this check and status.
pub fn findings<'a>(report: &'a Value, check: &str, status: &str) -> Vec<&'a Value> {
    items(&report["findings"])
        .filter(|finding| finding["check"] == check && finding["status"] == status)
        .collect()
}

/// Asserts that an audit has these failures. Each is a check, a resource and a part of the message.
#[track_caller]
pub fn assert_failures(report: &Value, expected: &[(&str, &str, &str)]) {
    let failures = || items(&report["findings"]).filter(|it| it["status"] == "fail");
    let missing: Vec<_> = (expected.iter())
        .filter(|(check, resource, words)| {
            !failures().any(|it| {
                it["check"] == *check
                    && it["resource"] == *resource
                    && text(&it["message"]).contains(words)
            })
        })
        .collect();
    let found: Vec<_> = failures()
        .map(|it| format!("{} {} {}", it["check"], it["resource"], it["message"]))
        .collect();
    assert!(missing.is_empty(), "missing {missing:#?} from {found:#?}");
}
