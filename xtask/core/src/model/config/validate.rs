//! What a well-formed configuration must also satisfy: ranges, and agreement between keys.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Config, Problem, json_schema};
use crate::model::tags;

/// The periods that CloudWatch Logs offers.
const RETENTION_DAYS: [u32; 22] = [
    1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922,
    3288, 3653,
];
/// AWS allows 50, and onehost and the user's organisation need some.
const MAX_TAGS: usize = 30;

pub(crate) type Checked = Result<(), Problem>;

pub(crate) fn require(
    holds: bool,
    path: &[&str],
    cause: impl Into<String>,
    hint: impl Into<String>,
) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(Problem::new(cause, hint).at(path))
    }
}

pub(super) fn in_range(path: &[&str], value: usize, least: usize, most: usize) -> Checked {
    require(
        (least..=most).contains(&value),
        path,
        format!("{value} is out of range"),
        format!("use {least} to {most}"),
    )
}

pub(super) fn distinct<T: Ord + std::fmt::Display>(path: &[&str], items: &[T]) -> Checked {
    let mut seen = BTreeSet::new();
    items.iter().try_for_each(|item| {
        require(
            seen.insert(item),
            path,
            format!("{item} is listed twice"),
            "remove one of the two",
        )
    })
}

/// Requires an ARN to be of the fleet's region. `why` is the reason that it has to be.
pub(super) fn in_region(config: &Config, path: &[&str], arn: &str, why: &str) -> Checked {
    let region = config.region.as_str();
    let is_there = arn.split(':').nth(3) == Some(region);
    require(is_there, path, format!("this is not in {region}"), why)
}

pub(super) fn validate(config: &Config) -> Checked {
    ranges(config)?;
    user_tags(config)?;
    super::network::validate(config)?;
    super::proxy::validate(config)?;
    super::host::validate(config)?;
    super::image::validate(config, &config.default_class(), &["image"])?;
    super::pool::validate(config)?;
    super::classes::validate(config)?;
    super::api::validate(config)?;
    super::audit::validate(config)?;
    super::manager::validate(config)?;
    super::previews::validate(config)?;
    super::endpoint::validate(config)?;
    super::drift::validate(config)?;
    super::access::validate(config)
}

/// Holds each number of a section to the `range` that its field declares for the schema.
fn ranges(config: &Config) -> Checked {
    static SCHEMA: LazyLock<Value> = LazyLock::new(json_schema);
    let number = |value: &Value| value.as_u64().map(|it| it as usize);
    for (section, values) in json!(config).as_object().into_iter().flatten() {
        for (key, value) in values.as_object().into_iter().flatten() {
            let field = &SCHEMA["properties"][section]["properties"][key];
            if let [Some(value), Some(least), Some(most)] =
                [value, &field["minimum"], &field["maximum"]].map(number)
            {
                in_range(&[section, key], value, least, most)?;
            }
        }
    }
    Ok(())
}

/// The characters that IAM, SSM and DynamoDB all accept in a tag. None means anything to a shell's
/// quotes, a policy or an export.
fn is_tag_text(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
}

fn user_tags(config: &Config) -> Checked {
    let count = config.tags.len();
    require(
        count <= MAX_TAGS,
        &["tags"],
        format!("there are {count} tags"),
        format!("use at most {MAX_TAGS}"),
    )?;
    let mut seen = BTreeSet::new();
    for (key, value) in &config.tags {
        let path = ["tags", key];
        let folded = key.to_lowercase();
        require(
            !folded.starts_with("aws:") && !folded.starts_with(tags::PREFIX),
            &path,
            "keys that start with aws: or onehost: are reserved",
            "choose another key",
        )?;
        require(
            is_tag_text(key) && is_tag_text(value) && key.trim() == key && value.trim() == value,
            &path,
            "this tag holds a character that AWS refuses, or starts or ends with a space",
            "use letters, digits, spaces and _ . : / = + - @",
        )?;
        require(
            (1..=127).contains(&key.chars().count()) && value.chars().count() <= 255,
            &path,
            "this tag is too long, or has no key",
            "use 1 to 127 characters for a key and up to 255 for a value",
        )?;
        require(
            (folded != "name" || key == "Name") && seen.insert(folded),
            &path,
            "this key differs from another only in letter case, and IAM takes the two for one",
            "keep one of them (onehost itself sets `Name`)",
        )?;
    }
    Ok(())
}

pub(super) fn retention(path: &[&str], days: u32) -> Checked {
    require(
        RETENTION_DAYS.contains(&days),
        path,
        format!("CloudWatch Logs cannot keep logs for {days} days"),
        format!("use one of {RETENTION_DAYS:?}"),
    )
}
