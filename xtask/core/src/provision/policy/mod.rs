//! IAM policies: made from the statements in `policies/`, and compared however AWS rewrote them.

pub(crate) mod bootstrap;
mod operator;
mod source;

use serde_json::{Value, json};

pub(crate) use self::source::Values;
use crate::provision::blueprint::resolve_json;

const VERSION: &str = "2012-10-17";

fn of_statements(statements: Vec<Value>) -> Value {
    json!({ "Version": VERSION, "Statement": statements })
}

fn one_or_many(value: &Value) -> &[Value] {
    (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The characters that a blueprint's policy takes at most, in any account and partition.
pub(crate) fn longest_size(policy: &Value) -> usize {
    let mut policy = policy.clone();
    resolve_json(&mut policy, &mut |_| "0".repeat(12));
    policy.to_string().len()
}

/// One spelling for all the ways of writing the same policy: order, a value for a list of one, the
/// letter case of actions and condition keys, and statement ids.
pub fn normalise(policy: &Value) -> Value {
    let Some(mut policy) = policy.as_object().cloned() else {
        return policy.clone();
    };
    policy.remove("Id");
    if let Some(statements) = policy.get_mut("Statement") {
        *statements = set(statements, statement);
    }
    policy.into()
}

fn statement(statement: &Value) -> Value {
    let Some(fields) = statement.as_object() else {
        return statement.clone();
    };
    let fields = fields
        .iter()
        .filter(|(key, _)| *key != "Sid")
        .map(|(key, value)| {
            let value = match key.as_str() {
                "Action" | "NotAction" => set(value, |action| text(action).to_lowercase().into()),
                "Resource" | "NotResource" => set(value, Value::clone),
                "Principal" | "NotPrincipal" if value == "*" => json!({ "AWS": ["*"] }),
                "Principal" | "NotPrincipal" => {
                    map(value, |kind, names| (kind.into(), set(names, Value::clone)))
                }
                "Condition" => map(value, |operator, keys| {
                    let keys = map(keys, |key, values| {
                        (key.to_lowercase(), set(values, |value| text(value).into()))
                    });
                    (operator.into(), keys)
                }),
                _ => value.clone(),
            };
            (key.clone(), value)
        });
    Value::Object(fields.collect())
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn set(items: &Value, each: impl Fn(&Value) -> Value) -> Value {
    let mut items: Vec<Value> = one_or_many(items).iter().map(each).collect();
    items.sort_by_cached_key(Value::to_string);
    items.dedup();
    items.into()
}

fn map(value: &Value, each: impl Fn(&str, &Value) -> (String, Value)) -> Value {
    match value.as_object() {
        Some(entries) => Value::Object(
            entries
                .iter()
                .map(|(key, value)| each(key, value))
                .collect(),
        ),
        None => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(statement: Value) -> Value {
        normalise(&json!({ "Version": "2012-10-17", "Statement": statement }))
    }

    #[test]
    fn rewriting_makes_no_difference() {
        let written = policy(json!([{
            "Sid": "A", "Effect": "Allow", "Principal": "*", "Action": ["s3:Put", "s3:Get"], "Resource": ["*"],
            "Condition": { "Bool": { "aws:SecureTransport": [true] } },
        }]));
        let returned = policy(json!({
            "Effect": "Allow", "Principal": { "AWS": "*" }, "Action": ["S3:GET", "s3:put"], "Resource": "*",
            "Condition": { "Bool": { "aws:securetransport": "true" } },
        }));
        assert_eq!(written, returned);
    }

    #[test]
    fn a_change_of_meaning_does() {
        let base = json!({ "Effect": "Allow", "Action": "s3:Get", "Resource": "arn:aws:s3:::a" });
        for changed in [
            json!({ "Effect": "Deny", "Action": "s3:Get", "Resource": "arn:aws:s3:::a" }),
            json!({ "Effect": "Allow", "NotAction": "s3:Get", "Resource": "arn:aws:s3:::a" }),
            json!({ "Effect": "Allow", "Action": "s3:Get", "Resource": "arn:aws:s3:::A" }),
            json!([base, { "Effect": "Allow", "Action": "*", "Resource": "*" }]),
        ] {
            assert_ne!(policy(base.clone()), policy(changed));
        }
    }
}
