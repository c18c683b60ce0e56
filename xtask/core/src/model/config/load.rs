//! From text to a [`Config`], or to a [`Problem`] with its line, its cause and a hint.

use std::fmt;

use serde_json::{Value, json};
use serde_path_to_error::Segment;

use super::{Checked, Config, VERSION, scalars, validate, yaml};
use crate::model::ids::{FleetName, Region};
use crate::model::template::{self, Target};

/// Keys that hold a map or a list, and so may be left empty. An empty `account:` is a mistake
/// that would switch its guard off.
const COLLECTIONS: &[&str] = &[
    "access",
    "allow_cidrs",
    "audit",
    "drift",
    "host",
    "ignore_tag_prefixes",
    "image",
    "network",
    "oidc",
    "pool",
    "principals",
    "tags",
    "waivers",
];

/// A mistake in a configuration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub line: Option<usize>,
    /// Keys and list positions, from the top of the file.
    pub path: Vec<String>,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub(super) fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            line: None,
            path: Vec::new(),
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    pub(super) fn at_line(self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }

    pub(super) fn at(self, path: &[&str]) -> Self {
        Self {
            path: path.iter().map(|&step| step.to_owned()).collect(),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path.join("."))?;
        }
        f.write_str(&self.cause)
    }
}

/// The file that `init` writes.
pub fn starter(name: &FleetName, region: &Region) -> String {
    template::render(
        "fleet.yaml.hbs",
        Target::Yaml,
        &json!({ "name": name, "region": region }),
    )
}

/// Parses and checks the text of a `fleet.yaml`. `limits` adds the checks that need a higher layer.
pub(crate) fn parse_with(text: &str, limits: fn(&Config) -> Checked) -> Result<Config, Problem> {
    from_value(yaml::read(text)?, limits).map_err(|problem| Problem {
        line: yaml::line_of(text, &problem.path).or(Some(1)),
        ..problem
    })
}

/// To be called first, since a newer file's unknown keys are not mistakes.
pub(super) fn require_version(version: Option<&Value>) -> Result<(), Problem> {
    if let Some(version) = version.and_then(|v| scalars::whole_number(v).ok())
        && version != VERSION
    {
        let hint = if version > VERSION {
            "upgrade onehost"
        } else {
            "write `version: 1`"
        };
        let cause = format!("this is format {version}, and this onehost reads format {VERSION}");
        return Err(Problem::new(cause, hint).at(&["version"]));
    }
    Ok(())
}

/// Checks a configuration that is already a tree, such as the one published in an account.
pub(crate) fn from_value(
    mut value: Value,
    limits: fn(&Config) -> Checked,
) -> Result<Config, Problem> {
    let Some(top) = value.as_object_mut() else {
        let cause = if value.is_null() {
            "the file is empty"
        } else {
            "the file is not a map of keys to values"
        };
        return Err(Problem::new(
            cause,
            "`onehost init` writes one to start from",
        ));
    };
    // A place for anchors, as in Compose files.
    top.retain(|key, _| !key.starts_with("x-"));
    require_version(top.get("version"))?;

    settle_nulls(&mut value, false);
    refuse_lists_for_maps(&value)?;
    let config = serde_path_to_error::deserialize(value).map_err(|error| explain(&error))?;
    validate::validate(&config)?;
    limits(&config)?;
    Ok(config)
}

pub(super) fn settle_nulls(value: &mut Value, in_tags: bool) {
    match value {
        Value::Null => *value = Value::from(""),
        Value::Array(items) => items.iter_mut().for_each(|item| settle_nulls(item, false)),
        Value::Object(map) => {
            map.retain(|key, value| {
                in_tags || !(value.is_null() && COLLECTIONS.contains(&key.as_str()))
            });
            map.iter_mut()
                .for_each(|(key, value)| settle_nulls(value, key == "tags"));
        }
        _ => {}
    }
}

/// serde would take a list for a struct, and fill in its fields by position.
fn refuse_lists_for_maps(value: &Value) -> Result<(), Problem> {
    let sections = [
        "access", "audit", "network", "host", "image", "pool", "drift",
    ];
    if let Some(section) = sections.iter().find(|section| value[**section].is_array()) {
        return Err(not_a_map().at(&[section]));
    }
    for (section, list) in [
        ("access", "oidc"),
        ("access", "principals"),
        ("audit", "waivers"),
        ("drift", "waivers"),
    ] {
        let mut entries = value[section][list].as_array().into_iter().flatten();
        if let Some(index) = entries.position(Value::is_array) {
            return Err(not_a_map().at(&[section, list, &index.to_string()]));
        }
    }
    Ok(())
}

pub(super) fn not_a_map() -> Problem {
    Problem::new(
        "this must be a map",
        "put `key: value` lines beneath it, indented, with no dashes",
    )
}

/// Puts serde's words into a user's.
pub(super) fn explain(error: &serde_path_to_error::Error<serde_json::Error>) -> Problem {
    let message = error.inner().to_string();
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let problem = match quoted.split_first() {
        Some((key, known)) if message.starts_with("unknown field") => {
            let hint = match (nearest(key, known), super::reference::home_of(key)) {
                (_, Some(home)) => format!("it belongs {home}; check the indentation"),
                (Some(nearest), None) => format!("did you mean `{nearest}`?"),
                (None, None) => format!("the keys here are {}", known.join(", ")),
            };
            Problem::new(format!("unknown key `{key}`"), hint)
        }
        Some((value, known)) if message.starts_with("unknown variant") => {
            let guess = nearest(value, known).map(|nearest| format!("did you mean `{nearest}`? "));
            let hint = format!(
                "{}the choices are {}",
                guess.unwrap_or_default(),
                known.join(", ")
            );
            Problem::new(format!("`{value}` is not one of the choices"), hint)
        }
        Some((key, _)) if message.starts_with("missing field") => Problem::new(
            format!("the key `{key}` is missing"),
            format!("add a line `{key}: …`"),
        ),
        _ if message.starts_with("invalid type") || message.starts_with("invalid length") => {
            match message
                .rsplit_once("expected ")
                .map(|(_, expected)| expected)
            {
                Some("a sequence") => {
                    Problem::new("this must be a list", "write it as [first, second]")
                }
                Some("a string") => Problem::new(
                    "this must be a single value",
                    "remove the list or the keys beneath it",
                ),
                _ => not_a_map(),
            }
        }
        _ => {
            let (cause, hint) = message
                .rsplit_once("; ")
                .unwrap_or((&message, "see docs/reference/config.md"));
            Problem::new(cause, hint)
        }
    };
    let path = error.path().iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } => Some(key.clone()),
        Segment::Enum { .. } | Segment::Unknown => None,
    });
    Problem {
        path: path.collect(),
        ..problem
    }
}

pub(super) fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    known
        .iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), *candidate))
        .filter(|(similarity, _)| *similarity > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
