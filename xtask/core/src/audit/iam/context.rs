//! What is known of a request's condition keys, and the policy variables that read them.

use std::collections::{BTreeMap, BTreeSet};

use super::glob::Glob;

/// A request's condition keys. A key that was not set is unknown, unless the context is [`complete`](Self::complete).
#[derive(Clone, Debug, Default)]
pub struct Context {
    keys: BTreeMap<String, Vec<String>>,
    complete: bool,
    rules_out: Option<RulesOut>,
    present: BTreeSet<String>,
}

/// Given an unknown key in lower case and a pattern, whether no value of the key can match the pattern.
pub type RulesOut = fn(&str, &str) -> bool;

impl Context {
    /// A context in which every key that is not set is absent.
    pub fn complete() -> Self {
        Self {
            complete: true,
            ..Self::default()
        }
    }

    /// Sets a key to one value.
    pub fn with(self, key: &str, value: &str) -> Self {
        self.with_all(key, vec![value.to_owned()])
    }

    /// Sets a tag of the resource that `action` is about. EC2 and Systems Manager each have a key of their own for it
    /// too.
    pub fn with_resource_tag(self, action: &str, key: &str, value: &str) -> Self {
        let context = self.with(&format!("aws:ResourceTag/{key}"), value);
        match action.split([':', '-']).next() {
            Some(service @ ("ec2" | "ssm")) => {
                context.with(&format!("{service}:ResourceTag/{key}"), value)
            }
            _ => context,
        }
    }

    /// Marks a key as known to be absent.
    pub fn without(self, key: &str) -> Self {
        self.with_all(key, Vec::new())
    }

    /// Sets a key to a list of values.
    pub fn with_all(mut self, key: &str, values: Vec<String>) -> Self {
        self.keys.insert(key.to_lowercase(), values);
        self
    }

    /// Says what unknown keys cannot be, as one can for a stranger's account or subject.
    pub fn ruling_out(mut self, rules_out: RulesOut) -> Self {
        self.rules_out = Some(rules_out);
        self
    }

    /// Marks an unknown key as one that the request is sure to have.
    pub fn with_present(mut self, key: &str) -> Self {
        self.present.insert(key.to_lowercase());
        self
    }

    pub(super) fn rules_out(&self, key: &str, patterns: &[String]) -> bool {
        let key = key.to_lowercase();
        (self.rules_out).is_some_and(|test| patterns.iter().all(|it| test(&key, it)))
    }

    pub(super) fn is_present(&self, key: &str) -> bool {
        self.present.contains(&key.to_lowercase())
    }

    /// `None` if it is unknown, and empty if it is absent.
    pub(super) fn get(&self, key: &str) -> Option<&[String]> {
        let values = self.keys.get(&key.to_lowercase()).map(Vec::as_slice);
        values.or(self.complete.then_some(&[]))
    }

    /// `text` with its variables filled in. `read` says what the text around them means. Policies older than
    /// 2012-10-17 have no variables; theirs are left open, which covers either reading.
    pub(super) fn expand(&self, text: &str, variables: bool, read: fn(&str) -> Glob) -> Expanded {
        let (mut glob, mut exact, mut rest) = (Glob::default(), true, text);
        while let Some((before, after)) = rest.split_once("${")
            && let Some((variable, after)) = after.split_once('}')
        {
            glob.push(read(before));
            rest = after;
            let (key, default) = match variable.split_once(',') {
                Some((key, default)) => (key.trim(), Some(default.trim().trim_matches('\''))),
                None => (variable.trim(), None),
            };
            let value = match (key, self.get(key), default) {
                _ if !variables => None,
                ("*" | "?" | "$", ..) => Some(key),
                (_, Some([value]), _) => Some(value.as_str()),
                (_, Some([]), Some(default)) => Some(default),
                (_, Some([]), None) => return Expanded::Nothing,
                _ => None,
            };
            exact &= value.is_some();
            glob.push(value.map_or_else(|| Glob::new("*"), Glob::literal));
        }
        glob.push(read(rest));
        if exact {
            Expanded::Exactly(glob)
        } else {
            Expanded::AtMost(glob)
        }
    }
}

/// A pattern with its policy variables filled in.
pub(super) enum Expanded {
    Exactly(Glob),
    /// A variable's value is unknown, and stands as a wildcard.
    AtMost(Glob),
    /// A variable has no value.
    Nothing,
}
