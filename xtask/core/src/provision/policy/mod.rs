//! IAM policies, made from the statements in `policies/`.

mod operator;
mod source;

use serde_json::{Value, json};

pub(crate) use self::source::Placeholders;
use crate::provision::resource::resolve_json;

/// The version of IAM's policy language.
pub(crate) const VERSION: &str = "2012-10-17";

fn of_statements(statements: Vec<Value>) -> Value {
    json!({ "Version": VERSION, "Statement": statements })
}

/// The characters that a blueprint's policy takes at most, in any account and partition.
pub(crate) fn longest_size(policy: &Value) -> usize {
    let mut policy = policy.clone();
    resolve_json(&mut policy, &mut |_| "0".repeat(12));
    policy.to_string().len()
}
