//! From a file to a [`Config`], or to a [`Problem`] with its line, its cause and a hint.

use serde_json::Value;

use super::{Checked, Config, Problem, VERSION, require, typed, validate, yaml};
use crate::model::text::{self, NotText};

/// The largest file that is read: over a hundred times what can be published, to leave room for comments.
pub const MAX_BYTES: usize = 1024 * 1024;

/// The text of a configuration or of a file of waivers, with every line ended by `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let hint = "a fleet's configuration is a few dozen lines; check that this is the right file";
    require(
        bytes.len() <= MAX_BYTES,
        &[],
        "the file is larger than 1 MiB",
        hint,
    )?;
    let text = text::decode(bytes)
        .map_err(|error| Problem::new(error.to_string(), NotText::HINT).at_line(error.line))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Parses and checks the text of a `fleet.yaml`. `limits` adds the checks that need a higher layer.
pub(crate) fn parse_with(text: &str, limits: fn(&Config) -> Checked) -> Result<Config, Problem> {
    yaml::read(text, |value| from_value(value, limits))
}

/// The same for a configuration that is a tree already, such as the one published in an account.
pub(crate) fn from_value(
    mut value: Value,
    limits: fn(&Config) -> Checked,
) -> Result<Config, Problem> {
    let hint = "`onehost init` writes one to start from";
    require(!value.is_null(), &[], "the file is empty", hint)?;
    require(
        value.is_object(),
        &[],
        "the file is not a map of keys to values",
        hint,
    )?;
    drop_extensions(&mut value);
    require_version(&value["version"])?;
    let config = typed::read(&value)?;
    validate::validate(&config)?;
    limits(&config)?;
    Ok(config)
}

impl Config {
    /// Checks one that was not read by this module, such as the one in an evidence file.
    pub(crate) fn validate(&self) -> Checked {
        validate::validate(self)
    }
}

/// Keys that start with `x-` are a place for anchors, as in Compose files.
pub(super) fn drop_extensions(value: &mut Value) {
    if let Some(map) = value.as_object_mut() {
        map.retain(|key, _| !key.starts_with("x-"));
    }
}

/// Refuses the number of another format. It comes first, since a newer file's unknown keys are not mistakes.
pub(super) fn require_version(version: &Value) -> Checked {
    let version = typed::read(version).unwrap_or(VERSION);
    let cause = format!("this is format {version}, and this onehost reads format {VERSION}");
    require(version <= VERSION, &["version"], &cause, "upgrade onehost")?;
    require(
        version == VERSION,
        &["version"],
        cause,
        "write `version: 1`",
    )
}
