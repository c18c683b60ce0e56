//! One resource against what it should be, field by field, whatever its kind.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::waivers::Tolerance;
use crate::model::tags::Tags;
use crate::provision::account::Found;
use crate::provision::blueprint::spec::{Json, Rule, Spec};
use crate::provision::blueprint::{Address, Kind};

const TAGS: &str = "tags";
const SHOWN_CHARACTERS: usize = 240;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// Such as `cidr`, `tags[team]` or `rules[tcp/22 from 0.0.0.0/0]`.
    pub field: String,
    /// `None` if it is absent; empty for the member of a set, which `field` says all of.
    pub from: Option<String>,
    pub to: Option<String>,
    /// Whether this change needs the resource replaced.
    pub replaces: bool,
}

/// What a resource should become, once tolerated differences are let stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub spec: Spec,
    pub tags: Tags,
    pub changes: Vec<FieldChange>,
    /// With the waiver's reason.
    pub waived: Vec<(FieldChange, String)>,
}

impl Target {
    pub fn needs_replacement(&self) -> bool {
        self.changes.iter().any(|change| change.replaces)
    }
}

/// Compares `spec` and `tags` with what was found, or with nothing.
pub fn compare(
    address: &Address,
    spec: Spec,
    tags: &Tags,
    found: Option<&Found>,
    tolerance: &Tolerance,
) -> Target {
    let mut tree = tree_of(&spec, tags);
    let wanted = flatten(&tree);
    let actual = found
        .map(|found| flatten(&tree_of(&found.spec, &found.tags)))
        .unwrap_or_default();
    let applied = tolerance
        .applied
        .get(address)
        .map(|(spec, tags)| flatten(&tree_of(spec, tags)));
    let (mut changes, mut waived) = (Vec::new(), Vec::new());
    for field in wanted.keys().chain(actual.keys()).collect::<BTreeSet<_>>() {
        let (from, to) = (actual.get(field), wanted.get(field));
        if from.map(Leaf::canonical) == to.map(Leaf::canonical) {
            continue;
        }
        let change = FieldChange {
            field: field.label(),
            from: from.map(|leaf| leaf.shown(to)),
            to: to.map(|leaf| leaf.shown(from)),
            replaces: found.is_some() && address.kind.replaced_for(&field.name),
        };
        let others_tag = field.name == TAGS
            && to.is_none()
            && field
                .key
                .as_deref()
                .is_some_and(|key| tolerance.ignores_tag(key));
        let by_others = match &applied {
            Some(applied) => applied.get(field).map(Leaf::canonical) == to.map(Leaf::canonical),
            // It may be half made: then what it lacks, and the rules that AWS gave it, are nobody's doing.
            None => to.is_none() && field.name != "rules",
        };
        let waivable = found.is_some() && by_others && !change.replaces;
        let waiver = tolerance
            .waiver(&address.to_string(), &change.field)
            .filter(|_| waivable);
        if others_tag || waiver.is_some() {
            keep(&mut tree, field, from);
            waived.extend(
                waiver
                    .filter(|_| !others_tag)
                    .map(|reason| (change, reason.to_owned())),
            );
        } else {
            changes.push(change);
        }
    }
    let (spec, tags) = from_tree(address.kind, tree);
    Target {
        spec,
        tags,
        changes,
        waived,
    }
}

fn tree_of(spec: &Spec, tags: &Tags) -> Value {
    let mut fields = serde_json::json!(spec)["fields"].take();
    fields[TAGS] = serde_json::json!(tags);
    fields
}

fn from_tree(kind: Kind, mut tree: Value) -> (Spec, Tags) {
    let tags = serde_json::from_value(tree[TAGS].take());
    let spec = serde_json::from_value(serde_json::json!({ "kind": kind, "fields": tree }));
    spec.and_then(|spec| Ok((spec, tags?)))
        .expect("a field of one spec fits another of the same kind")
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    name: String,
    /// The key in a map, or the label of a member of a set.
    key: Option<String>,
}

impl Field {
    fn label(&self) -> String {
        match &self.key {
            Some(key) => format!("{}[{key}]", self.name),
            None => self.name.clone(),
        }
    }
}

struct Leaf {
    value: Value,
    in_set: bool,
}

impl Leaf {
    fn canonical(&self) -> Value {
        match Json::deserialize(&self.value) {
            _ if self.in_set => Value::from(""),
            Ok(json) => json.canonical(),
            Err(_) => self.value.clone(),
        }
    }

    /// For people: without what it shares with `other`, and not too long.
    fn shown(&self, other: Option<&Self>) -> String {
        let text = match without(
            self.canonical(),
            &other.map(Self::canonical).unwrap_or_default(),
        ) {
            Value::String(text) => text,
            value => value.to_string(),
        };
        match text.char_indices().nth(SHOWN_CHARACTERS) {
            Some((cut, _)) => format!("{}… ({} bytes)", &text[..cut], text.len()),
            None => text,
        }
    }
}

fn without(value: Value, other: &Value) -> Value {
    match (value, other) {
        (Value::Object(map), Value::Object(other)) => {
            let differing = map
                .into_iter()
                .filter(|(key, value)| other.get(key) != Some(value));
            let pruned = differing.map(|(key, value)| {
                let value = without(value, other.get(&key).unwrap_or(&Value::Null));
                (key, value)
            });
            pruned.collect::<Map<_, _>>().into()
        }
        (Value::Array(mut items), Value::Array(other)) => match other.as_slice() {
            [other] if items.len() == 1 => vec![without(items.remove(0), other)].into(),
            _ => items
                .into_iter()
                .filter(|item| !other.contains(item))
                .collect(),
        },
        (value, _) => value,
    }
}

fn flatten(tree: &Value) -> BTreeMap<Field, Leaf> {
    let mut leaves = BTreeMap::new();
    for (name, value) in tree.as_object().into_iter().flatten() {
        let mut add = |key: Option<String>, value: &Value, in_set: bool| {
            if !value.is_null() {
                leaves.insert(
                    Field {
                        name: name.clone(),
                        key,
                    },
                    Leaf {
                        value: value.clone(),
                        in_set,
                    },
                );
            }
        };
        match value {
            Value::Array(members) => members
                .iter()
                .for_each(|member| add(Some(label(member)), member, true)),
            Value::Object(map) if name == TAGS || Json::deserialize(value).is_err() => {
                map.iter()
                    .for_each(|(key, value)| add(Some(key.clone()), value, false));
            }
            _ => add(None, value, false),
        }
    }
    leaves
}

fn label(member: &Value) -> String {
    match (member, Rule::deserialize(member)) {
        (_, Ok(rule)) => rule.label(),
        (Value::Object(fields), _) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| format!("{key}={}", label(value)))
                .collect::<Vec<_>>()
                .join(" ")
        }
        (Value::String(text), _) => text.clone(),
        _ => member.to_string(),
    }
}

/// Makes `tree` say for `field` what was found.
fn keep(tree: &mut Value, field: &Field, found: Option<&Leaf>) {
    let found = found.map(|leaf| leaf.value.clone());
    match (&mut tree[&field.name], &field.key) {
        (Value::Array(members), Some(key)) => {
            members.retain(|member| label(member) != *key);
            members.extend(found);
        }
        (Value::Object(map), Some(key)) => {
            map.remove(key);
            map.extend(found.map(|value| (key.clone(), value)));
        }
        (value, _) => *value = found.unwrap_or_default(),
    }
}
