//! The facts that differ between two pieces of evidence. It goes by their JSON, so a new fact needs nothing here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;
use serde_json::{Value, json};

use super::escape::cut;
use crate::audit::Evidence;

/// Fields that change even when nothing happens to a fleet. Each audit adds to the history of commands.
const VOLATILE_KEYS: &[&str] = &[
    "collected",
    "seen_at",
    "audited",
    "renewed_at",
    "lease_read_at",
    "history",
];
/// What the members of a list may be known by, in order of preference.
const NAMES: &[&str] = &["id", "arn", "name", "resource"];
/// The wrappers of a value that was read, which a path leaves out.
const WRAPPERS: &[&str] = &["value", "ok", "items"];

/// One value that differs between two pieces of evidence.
#[derive(Debug, PartialEq, Serialize)]
pub struct FactChange {
    pub resource: String,
    /// Such as `instance.metadata.hop_limit`.
    pub path: String,
    /// JSON, shortened. `None` if it was absent.
    pub before: Option<String>,
    pub after: Option<String>,
}

impl fmt::Display for FactChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: ", self.resource, self.path)?;
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => write!(f, "{before} -> {after}"),
            (Some(before), None) => write!(f, "- {before}"),
            (None, after) => write!(f, "+ {}", after.as_deref().unwrap_or_default()),
        }
    }
}

/// The changes in everything but the hosts.
pub(super) fn outside_hosts(before: &Evidence, after: &Evidence) -> Vec<FactChange> {
    let [old, new] = [before, after].map(|it| {
        json!({
            "config": it.config,
            "waivers": it.waivers,
            "resources": it.resources,
            "survey": it.survey,
            "upkeep": it.health.as_ref().filter(|_| before.health.is_some() == after.health.is_some()),
            "listing_gaps": it.listing_gaps,
        })
    });
    between(&after.subject.name(), &old, &new)
}

pub(super) fn between(resource: &str, old: &Value, new: &Value) -> Vec<FactChange> {
    let mut changes = Vec::new();
    walk("", Some(old), Some(new), &mut |path, before, after| {
        let shown = |value: &Value| cut(&value.to_string(), 200);
        changes.push(FactChange {
            resource: resource.into(),
            path: path.trim_start_matches('.').into(),
            before: before.map(shown),
            after: after.map(shown),
        });
    });
    changes
}

type Found<'a> = dyn FnMut(&str, Option<&Value>, Option<&Value>) + 'a;

fn walk(path: &str, old: Option<&Value>, new: Option<&Value>, found: &mut Found) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            // A user's tag may have any name.
            let is_ours = !path.ends_with(".tags");
            for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                let is_in = |keys: &[&str]| is_ours && keys.contains(&key.as_str());
                let path = if is_in(WRAPPERS) {
                    path.to_owned()
                } else {
                    format!("{path}.{key}")
                };
                if !is_in(VOLATILE_KEYS) {
                    walk(&path, old.get(key), new.get(key), found);
                }
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => lists(path, old, new, found),
        _ => found(path, old, new),
    }
}

fn lists(path: &str, old: &[Value], new: &[Value], found: &mut Found) {
    if let Some((old, new)) = NAMES
        .iter()
        .find_map(|key| named(old, key).zip(named(new, key)))
    {
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let path = format!("{path}[{}]", cut(name, 80));
            walk(&path, old.get(name).copied(), new.get(name).copied(), found);
        }
        return;
    }
    let (removed, added) = (lacking(old, new), lacking(new, old));
    match (removed.as_slice(), added.as_slice()) {
        ([old], [new]) => walk(&format!("{path}[]"), Some(old), Some(new), found),
        _ => {
            removed
                .into_iter()
                .for_each(|it| found(path, Some(it), None));
            added.into_iter().for_each(|it| found(path, None, Some(it)));
        }
    }
}

/// `None` unless `key` tells all of them apart.
fn named<'a>(items: &'a [Value], key: &str) -> Option<BTreeMap<&'a str, &'a Value>> {
    let named = items.iter().map(|item| Some((item[key].as_str()?, item)));
    named
        .collect::<Option<BTreeMap<_, _>>>()
        .filter(|it| it.len() == items.len())
}

/// The items of `these` that `those` lacks, in whatever order.
fn lacking<'a>(these: &'a [Value], those: &[Value]) -> Vec<&'a Value> {
    let mut left: BTreeMap<String, isize> = BTreeMap::new();
    those
        .iter()
        .for_each(|it| *left.entry(it.to_string()).or_default() += 1);
    let is_lacking = |it: &&Value| {
        let count = left.entry(it.to_string()).or_default();
        *count -= 1;
        *count < 0
    };
    these.iter().filter(is_lacking).collect()
}
