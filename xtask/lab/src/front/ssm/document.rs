//! A command document: its checks on parameters, and the script that it comes to.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use crate::front::wire::{Answer, Refusal, ensure, list};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{\{\s*(\w+)\s*\}\}").expect("the pattern is valid"));
/// The agent's regular expressions are Go's, which repeat nothing more than 1,000 times.
static LONG_REPEAT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[{,](\d{4,})[,}]").expect("the pattern is valid"));

pub type Values = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    #[serde(default)]
    parameters: BTreeMap<String, Parameter>,
    #[serde(default)]
    main_steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameter {
    default: Option<Value>,
    allowed_pattern: Option<String>,
    allowed_values: Option<Vec<Value>>,
    min_chars: Option<usize>,
    max_chars: Option<usize>,
}

#[derive(Deserialize)]
struct Step {
    action: String,
    name: String,
    #[serde(default)]
    inputs: Value,
}

/// The one step of a document, with its parameters pasted in.
#[derive(Debug)]
pub struct Script {
    pub step: String,
    pub text: String,
    pub timeout: Duration,
}

/// One limit covers a document, and later the document and its parameters together.
pub fn check_size(bytes: usize) -> Answer<()> {
    let message = format!("{bytes} bytes exceed the limit of 64 KB");
    ensure(bytes <= 64 * 1024, "MaxDocumentSizeExceeded", message)
}

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new("InvalidDocumentContent", message)
}

impl Document {
    pub fn parse(content: &str) -> Answer<Self> {
        let document: Self =
            serde_json::from_str(content).map_err(|error| invalid(error.to_string()))?;
        for parameter in document.parameters.values() {
            parameter.pattern()?;
        }
        let shell_steps = document.main_steps.iter().filter(|it| it.is_shell());
        for inputs in shell_steps.map(|step| step.inputs.to_string()) {
            let mut names = PLACEHOLDER.captures_iter(&inputs);
            if let Some(name) = names.find(|it| !document.parameters.contains_key(&it[1])) {
                return Err(invalid(format!("Parameter {} is not declared", &name[1])));
            }
        }
        Ok(document)
    }

    /// Checks the parameters of a SendCommand, and adds the defaults.
    pub fn values(&self, given: &Value) -> Answer<Values> {
        let code = "InvalidParameters";
        for name in given.as_object().into_iter().flat_map(|it| it.keys()) {
            let unknown = format!("The document has no parameter {name}");
            ensure(self.parameters.contains_key(name), code, unknown)?;
        }
        let mut values = Values::new();
        for (name, parameter) in &self.parameters {
            let value = given.get(name).or(parameter.default.as_ref());
            let value = value.map(as_text);
            let value = value.ok_or_else(|| Refusal::new(code, format!("{name} is required")))?;
            let refused = format!("The document does not allow this value of {name}");
            ensure(parameter.allows(&value)?, code, refused)?;
            values.insert(name.clone(), value);
        }
        Ok(values)
    }

    pub fn script(&self, values: &Values) -> Answer<Script> {
        let step = match &self.main_steps[..] {
            [step] if step.is_shell() => step,
            _ => {
                let message = "The lab runs only documents with one aws:runShellScript step";
                return Err(Refusal::new("InvalidDocument", message));
            }
        };
        // As in the agent, a value is pasted in with no quoting.
        let paste = |text: &str| {
            let value = |found: &Captures| values.get(&found[1]).cloned().unwrap_or_default();
            PLACEHOLDER.replace_all(text, value).into_owned()
        };
        let lines = list(&step.inputs, "runCommand").iter();
        let seconds = paste(&as_text(&step.inputs["timeoutSeconds"])).parse().ok();
        let seconds = seconds.filter(|it| (5..=172_800).contains(it));
        Ok(Script {
            step: step.name.clone(),
            text: lines.map(|line| paste(&as_text(line)) + "\n").collect(),
            timeout: Duration::from_secs(seconds.unwrap_or(3600)),
        })
    }
}

impl Step {
    fn is_shell(&self) -> bool {
        self.action == "aws:runShellScript"
    }
}

impl Parameter {
    fn pattern(&self) -> Answer<Option<Regex>> {
        let Some(pattern) = &self.allowed_pattern else {
            return Ok(None);
        };
        if LONG_REPEAT
            .captures_iter(pattern)
            .any(|it| &it[1] != "1000")
        {
            return Err(invalid(format!("{pattern} repeats more than 1000 times")));
        }
        let whole = Regex::new(&format!("^(?:{pattern})$"));
        whole
            .map(Some)
            .map_err(|error| invalid(format!("{pattern}: {error}")))
    }

    fn allows(&self, value: &str) -> Answer<bool> {
        let length = self.min_chars.unwrap_or(0)..=self.max_chars.unwrap_or(usize::MAX);
        let listed = |allowed: &Vec<Value>| allowed.iter().any(|it| as_text(it) == value);
        Ok(length.contains(&value.chars().count())
            && self.allowed_values.as_ref().is_none_or(listed)
            && self.pattern()?.is_none_or(|it| it.is_match(value)))
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(lines) => lines.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn document(pattern: &str, line: &str) -> Answer<Document> {
        let content = json!({
            "parameters": {
                "word": {"allowedPattern": pattern, "maxChars": 12},
                "limit": {"default": "60"},
            },
            "mainSteps": [{
                "action": "aws:runShellScript",
                "name": "run",
                "inputs": {"timeoutSeconds": "{{ limit }}", "runCommand": ["set -e", line]},
            }],
        });
        Document::parse(&content.to_string())
    }

    fn script(given: Value) -> Answer<Script> {
        let document = document("[^!]+", "echo {{word}} {{ word }} '{{.Id}}'")?;
        document.script(&document.values(&given)?)
    }

    #[test]
    fn values_are_pasted_once_and_unquoted() {
        let script = script(json!({"word": ["$1;{{limit}}"]})).unwrap();
        let expected = "set -e\necho $1;{{limit}} $1;{{limit}} '{{.Id}}'\n";
        assert_eq!(script.text, expected);
    }

    #[test]
    fn a_timeout_out_of_range_becomes_an_hour() {
        let timeout = |limit| script(json!({"word": ["a"], "limit": [limit]})).map(|it| it.timeout);
        assert_eq!(timeout("5").unwrap().as_secs(), 5);
        assert_eq!(timeout("4").unwrap().as_secs(), 3600);
    }

    #[test]
    fn parameters_must_be_declared_present_and_allowed() {
        for given in [
            json!({}),
            json!({"word": ["a"], "other": ["b"]}),
            json!({"word": ["a!"]}),
            json!({"word": ["thirteen long"]}),
        ] {
            assert_eq!(script(given).unwrap_err().code, "InvalidParameters");
        }
    }

    #[test]
    fn a_document_that_the_agent_could_not_run_is_refused() {
        assert!(document("a{1,1000}", "true").is_ok());
        assert!(document("a{1,1001}", "true").is_err());
        assert!(document("a", "docker ps --format '{{end}}'").is_err());
    }
}
