//! The audit's waivers, in `fleet.yaml` or in a file of their own.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::load::{drop_extensions, require_version};
use super::problem::nearest;
use super::scalars::date;
use super::{Checked, Problem, require, typed, yaml};
use crate::model::checks::{Check, Origin};

/// The longest resource or reason: room for a paragraph, which every report repeats.
const MAX_TEXT: usize = 1000;

/// A failure of one check that is accepted until a date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(description = "")]
pub struct AuditWaiver {
    /// One check, as `onehost audit explain` lists it.
    #[serde(deserialize_with = "check")]
    #[schemars(with = "String")]
    pub check: Check,
    /// The resource as the report names it, or a sandbox's id for its host. `*` stands for any text.
    #[serde(deserialize_with = "words")]
    pub resource: String,
    /// With `no-foreign-access`, accept only commands that ran this document. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<String>,
    /// With `no-foreign-access`, accept only the sessions of this ARN; with `who-can-get-in`, only this user or role. `*` stands for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub principal: Option<String>,
    /// Why the failure is acceptable.
    #[serde(deserialize_with = "words")]
    pub reason: String,
    /// The last day on which the waiver holds, in UTC, as YYYY-MM-DD. From the next, it fails the audit.
    #[serde(deserialize_with = "date")]
    #[schemars(with = "String")]
    pub expires: Date,
}

impl AuditWaiver {
    /// The one origin that it is limited to, as a pattern.
    pub fn origin(&self) -> Option<Origin> {
        let pattern = |text: &Option<String>| Some(text.as_ref()?.trim().to_owned());
        (pattern(&self.document).map(Origin::Document))
            .or_else(|| pattern(&self.principal).map(Origin::Principal))
    }

    /// Its resource, with its document or principal if it has one.
    pub fn target(&self) -> String {
        match self.origin() {
            None => self.resource.clone(),
            Some(Origin::Document(it) | Origin::Principal(it)) => {
                format!("{} ({it})", self.resource)
            }
        }
    }
}

/// The check with this name, which may be in any letter case and have `_` for `-`.
pub fn check_named(name: &str) -> Result<Check, Problem> {
    let wanted = name
        .trim()
        .trim_end_matches('*')
        .to_lowercase()
        .replace('_', "-");
    let names: Vec<String> = Check::ALL.iter().map(Check::to_string).collect();
    let index = names.iter().position(|it| *it == wanted).ok_or_else(|| {
        let known: Vec<&str> = names.iter().map(String::as_str).collect();
        let within = known
            .iter()
            .copied()
            .find(|it| wanted.len() > 3 && it.contains(&wanted));
        let guess = within
            .or_else(|| nearest(&wanted, &known))
            .map(|it| format!("did you mean `{it}`? "));
        let hint = format!(
            "{}`onehost audit explain` lists the checks",
            guess.unwrap_or_default()
        );
        Problem::new(format!("there is no check called {name:?}"), hint)
    })?;
    Ok(Check::ALL[index])
}

fn check<'de, D: Deserializer<'de>>(input: D) -> Result<Check, D::Error> {
    check_named(&String::deserialize(input)?)
        .map_err(|it| Error::custom(format!("{}; {}", it.cause, it.hint)))
}

/// On one line, however it was wrapped.
fn words<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(Vec::from_iter(String::deserialize(input)?.split_whitespace()).join(" "))
}

/// Parses the file of `--waivers`: a list, alone or under `waivers`, or under `audit.waivers` as in `fleet.yaml`.
pub fn parse_waivers(text: &str) -> Result<Vec<AuditWaiver>, Problem> {
    yaml::read(text, from_value)
}

fn from_value(mut value: Value) -> Result<Vec<AuditWaiver>, Problem> {
    if let Some(version) = value.as_object_mut().and_then(|top| top.remove("version")) {
        require_version(&version)?;
        let (is_number, cause) = (
            typed::read::<u32>(&version).is_ok(),
            "the version is not a number",
        );
        require(is_number, &["version"], cause, "write `version: 1`")?;
    }
    let mut path = Vec::new();
    for key in ["audit", "waivers"] {
        drop_extensions(&mut value);
        let Some(map) = value.as_object_mut() else {
            break;
        };
        if let Some(inner) = map.remove(key) {
            if let Some(other) = map.keys().next() {
                let hint = "this file holds `waivers` alone; check the indentation";
                return Err(Problem::new(format!("unknown key `{other}`"), hint)
                    .at(&[other])
                    .at(&path));
            }
            path.push(key);
            value = inner;
        }
    }
    // Like any section, `audit` is a map or is empty.
    let is_list = value.is_null() || (value.is_array() && path != ["audit"]);
    let hint =
        "write `waivers:`, and beneath it a `- check:` with its resource, reason and expires";
    require(is_list, &path, "this is not a list of waivers", hint)?;
    let waivers: Vec<_> = typed::read(&value).map_err(|problem| problem.at(&path))?;
    validate(&waivers, &path).map(|()| waivers)
}

pub(super) fn validate(waivers: &[AuditWaiver], list: &[&str]) -> Checked {
    for (index, waiver) in waivers.iter().enumerate() {
        let place = index.to_string();
        let path = |key| [list, &[&place, key]].concat();
        require(
            waiver.check != Check::NoExpiredWaivers,
            &path("check"),
            "an expired waiver cannot be waived",
            "remove it, or give it a new date",
        )?;
        require(
            waiver.document.is_none() || waiver.principal.is_none(),
            &path("principal"),
            "a waiver names a document or a principal, and not both",
            "the history does not say who sent a command, so write one waiver for each",
        )?;
        let mut texts = vec![
            (
                "resource",
                &waiver.resource,
                "copy the name that the report shows",
            ),
            (
                "reason",
                &waiver.reason,
                "say why the failure is acceptable",
            ),
        ];
        for (key, text, checks) in [
            ("document", &waiver.document, &[Check::NoForeignAccess][..]),
            (
                "principal",
                &waiver.principal,
                &[Check::NoForeignAccess, Check::WhoCanGetIn],
            ),
        ] {
            require(
                text.is_none() || checks.contains(&waiver.check),
                &path(key),
                format!("no failure of {} names a {key}", waiver.check),
                "leave it out, and name the resource",
            )?;
            texts.extend(
                text.as_ref()
                    .map(|it| (key, it, "copy the name that the report shows")),
            );
        }
        for (key, text, hint) in texts {
            require(
                !text.trim().is_empty(),
                &path(key),
                format!("the {key} is empty"),
                hint,
            )?;
            let limit = format!("use at most {MAX_TEXT} characters");
            require(
                text.chars().count() <= MAX_TEXT,
                &path(key),
                format!("the {key} is too long"),
                limit,
            )?;
        }
        require(
            !waivers[..index]
                .iter()
                .any(|it| (it.check, it.target()) == (waiver.check, waiver.target())),
            &path("resource"),
            format!("{} is waived twice for {}", waiver.check, waiver.target()),
            "keep one of the two, with the date that should hold",
        )?;
    }
    Ok(())
}
