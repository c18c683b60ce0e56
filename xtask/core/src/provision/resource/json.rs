//! The JSON documents in specs, and how policies are compared however AWS rewrote them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Text;
use super::declaration::hcl_call;
use super::field::{Resolve, Resolver, Scalar};

/// A JSON document that is compared whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Json {
    /// An IAM policy, which AWS may hand back rewritten. In a blueprint, its strings may be serialised [`Text`].
    #[serde(rename = "$policy")]
    Policy(Value),
    #[serde(rename = "$json")]
    Plain(Value),
}

impl Json {
    /// The document itself.
    pub fn value(&self) -> &Value {
        let (Self::Policy(value) | Self::Plain(value)) = self;
        value
    }

    /// The document as compact text.
    pub fn text(&self) -> String {
        self.value().to_string()
    }

    /// A form that is equal for two documents that mean the same.
    pub fn canonical(&self) -> Value {
        match self {
            Self::Policy(value) => normalise(value),
            Self::Plain(value) => value.clone(),
        }
    }

    /// The document as a Terraform expression.
    pub(super) fn jsonencode(&self) -> Value {
        hcl_call("jsonencode", self.value())
    }
}

impl Scalar for Json {
    fn comparable(&self) -> Option<Value> {
        Some(self.canonical())
    }

    fn plain(&self) -> Value {
        self.value().clone()
    }
}

impl Resolve for Json {
    type Resolved = Self;

    fn resolve(&self, resolver: Resolver<'_>) -> Self {
        let mut resolved = self.clone();
        if let Self::Policy(policy) = &mut resolved {
            resolve_json(policy, resolver);
        }
        resolved
    }
}

/// Replaces every [`Text`] in a blueprint's policy with a plain string.
pub(crate) fn resolve_json(node: &mut Value, resolver: Resolver<'_>) {
    if let Some(text) = Text::in_json(node) {
        *node = text.resolve(resolver).into();
    } else if let Value::Array(items) = node {
        items.iter_mut().for_each(|it| resolve_json(it, resolver));
    } else if let Value::Object(map) = node {
        map.values_mut().for_each(|it| resolve_json(it, resolver));
    }
}

/// A policy's element as a list, since one value may stand for a list of one.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice)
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
