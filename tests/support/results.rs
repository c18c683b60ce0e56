//! Holds each command's JSON result to the fields that format 1 promised.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;

const RESULTS: &str = include_str!("../fixtures/formats/results-1.json");

/// Adds each field's path, alone and with its type. A null says nothing of the type.
fn fields(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    found.insert(path.into());
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                fields(&format!("{path}[]"), item, found);
            }
            "array"
        }
        Value::Object(members) => {
            for (key, member) in members {
                // Which zones have hosts is left to chance.
                let key = if path.ends_with(".zones") { "*" } else { key };
                fields(&format!("{path}.{key}"), member, found);
            }
            "object"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

/// Requires that `today` has every field of the fixture's result of `command`.
#[track_caller]
pub fn assert_keeps_format_1(command: &str, today: &Value) {
    // What the fixture of a later format is copied from.
    let copies = Path::new(env!("CARGO_TARGET_TMPDIR")).join("results");
    fs::create_dir_all(&copies).unwrap();
    fs::write(
        copies.join(format!("{command}.json")),
        format!("{today:#}\n"),
    )
    .unwrap();
    let fixture: Value = serde_json::from_str(RESULTS).unwrap();
    let [mut promised, mut given] = [BTreeSet::new(), BTreeSet::new()];
    fields("", &fixture[command], &mut promised);
    fields("", today, &mut given);
    assert!(
        promised.contains(".schema: number"),
        "the fixture lacks {command}"
    );
    let lost: Vec<_> = promised.difference(&given).collect();
    assert!(
        lost.is_empty(),
        "the result of {command} has lost {lost:#?}"
    );
}
