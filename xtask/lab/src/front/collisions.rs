//! DynamoDB cancels a write that overlaps a transaction on one of its items. Here a write is in
//! progress from its arrival until its reply, so the queue before moto makes overlaps likelier than on AWS.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::wire::{Call, Reply, list};

/// The lab knows items by these attributes, which are the ledger's keys. Others never collide.
const KEY: [&str; 2] = ["pk", "sk"];

/// The items of the transactions in progress.
#[derive(Default)]
pub struct Writes(Mutex<HashSet<String>>);

pub struct Writing<'a> {
    writes: &'a Writes,
    items: Vec<String>,
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        let mut busy = self.writes.busy();
        for item in &self.items {
            busy.remove(item);
        }
    }
}

impl Writes {
    fn busy(&self) -> MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The error is the reply to a write that collides.
    pub fn begin(&self, call: &Call) -> Result<Writing<'_>, Box<Reply>> {
        let is_transaction = call.action == "TransactWriteItems";
        let parts: Vec<&Value> = match (call.service.as_str(), call.action.as_str()) {
            ("dynamodb", "PutItem" | "UpdateItem" | "DeleteItem") => vec![&call.params],
            ("dynamodb", _) if is_transaction => list(&call.params, "TransactItems")
                .iter()
                .filter_map(|part| part.as_object()?.values().next())
                .collect(),
            _ => Vec::new(),
        };
        let items: Vec<Option<String>> = parts
            .into_iter()
            .map(|part| item(&call.region, part))
            .collect();
        let mut busy = self.busy();
        let collides =
            |item: &Option<String>| item.as_ref().is_some_and(|item| busy.contains(item));
        if items.iter().any(collides) {
            let code = |item| json!({ "Code": if collides(item) { "TransactionConflict" } else { "None" } });
            let reasons: Vec<Value> = items.iter().map(code).collect();
            let name = if is_transaction {
                "TransactionCanceledException"
            } else {
                "TransactionConflictException"
            };
            let error = json!({
                "__type": format!("com.amazonaws.dynamodb.v20120810#{name}"),
                "Message": "Another transaction is in progress on the item",
                "CancellationReasons": reasons,
            });
            return Err(Box::new(Reply {
                status: StatusCode::BAD_REQUEST,
                ..Reply::from_json(call, &error)
            }));
        }
        let items: Vec<String> = items
            .into_iter()
            .flatten()
            .filter(|_| is_transaction)
            .collect();
        busy.extend(items.iter().cloned());
        Ok(Writing {
            writes: self,
            items,
        })
    }
}

fn item(region: &str, part: &Value) -> Option<String> {
    let attributes = part.get("Item").or(part.get("Key"))?;
    Some(
        json!([
            region,
            part["TableName"],
            attributes.get(KEY[0])?,
            attributes.get(KEY[1])
        ])
        .to_string(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(action: &str, keys: &[&str]) -> Call {
        let put = |key: &str| json!({ "TableName": "ledger", "Item": { "pk": { "S": key } } });
        let parts: Vec<Value> = keys.iter().map(|key| json!({ "Put": put(key) })).collect();
        Call {
            service: "dynamodb".into(),
            region: "us-east-1".into(),
            action: action.into(),
            params: if action == "PutItem" {
                put(keys[0])
            } else {
                json!({ "TransactItems": parts })
            },
            head: axum::http::Request::new(()).into_parts().0,
            body: Default::default(),
            arrived: std::time::Instant::now(),
        }
    }

    #[test]
    fn a_write_collides_only_with_a_transaction_in_progress_on_one_of_its_items() {
        let writes = Writes::default();
        let refusal = |action, keys: &[&str]| writes.begin(&call(action, keys)).err()?.json().ok();
        let first = writes.begin(&call("TransactWriteItems", &["a", "b"]));
        let reasons = json!([{ "Code": "None" }, { "Code": "TransactionConflict" }]);
        assert_eq!(
            refusal("TransactWriteItems", &["c", "b"]).unwrap()["CancellationReasons"],
            reasons
        );
        assert!(
            refusal("PutItem", &["a"]).is_some()
                && refusal("TransactWriteItems", &["c", "d"]).is_none()
        );
        drop(first);
        assert_eq!(refusal("TransactWriteItems", &["c", "b"]), None);
    }
}
