//! The ledger's items.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{self, AttributeValue, KeysAndAttributes, TransactWriteItem};
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ledger::{Item, Key, PARTITION_KEY, Put, SORT_KEY};
use onehost_engine::cloud::{BatchGetReply, Ledger, Page, Reply};

use crate::Aws;
use crate::decode::page;
use crate::faults::{built, fault, watched};

type Attributes = HashMap<String, AttributeValue>;

#[async_trait]
impl Ledger for Aws {
    async fn get(&self, table: &str, keys: &[Key]) -> Reply<BatchGetReply> {
        let keys = KeysAndAttributes::builder()
            .set_keys(Some(keys.iter().map(write_key).collect()))
            .consistent_read(true);
        let reply = send!(
            "dynamodb:BatchGetItem",
            self.dynamodb
                .batch_get_item()
                .request_items(table, built(keys.build()))
        )?;
        let items = reply
            .responses()
            .into_iter()
            .flat_map(HashMap::values)
            .flatten();
        let unread = reply
            .unprocessed_keys()
            .into_iter()
            .flat_map(HashMap::values)
            .flat_map(KeysAndAttributes::keys);
        Ok(BatchGetReply {
            items: items.map(read_item).collect(),
            unread: unread.map(read_key).collect(),
        })
    }

    async fn id(&self, table: &str) -> Reply<String> {
        let request = self.dynamodb.describe_table().table_name(table);
        let table = send!("dynamodb:DescribeTable", request)?.table;
        (table.and_then(|it| it.table_id))
            .ok_or_else(|| Fault::malformed("dynamodb:DescribeTable", "id"))
    }

    async fn query(
        &self,
        table: &str,
        partition: &str,
        after: Option<String>,
    ) -> Reply<Page<Item>> {
        let request = (self
            .dynamodb
            .query()
            .table_name(table)
            .consistent_read(true))
        .key_condition_expression(format!("{PARTITION_KEY} = :partition"))
        .expression_attribute_values(":partition", AttributeValue::S(partition.into()))
        .set_exclusive_start_key(after.map(|sort| {
            write_key(&Key {
                partition: partition.into(),
                sort,
            })
        }));
        let reply = send!("dynamodb:Query", request)?;
        let next = reply.last_evaluated_key().map(|key| read_key(key).sort);
        Ok(page(reply.items().iter().map(read_item), next.as_deref()))
    }

    async fn write(&self, table: &str, puts: &[Put], token: &str) -> Reply<()> {
        let mut puts: Vec<types::Put> = puts.iter().map(|put| conditional(table, put)).collect();
        // A transaction costs twice as much.
        if puts.len() == 1
            && let Some(put) = puts.pop()
        {
            let request = (self
                .dynamodb
                .put_item()
                .table_name(table)
                .set_item(Some(put.item)))
            .set_condition_expression(put.condition_expression)
            .set_expression_attribute_names(put.expression_attribute_names)
            .set_expression_attribute_values(put.expression_attribute_values);
            return send!("dynamodb:PutItem", request).map(drop);
        }
        let items = puts
            .into_iter()
            .map(|put| TransactWriteItem::builder().put(put).build())
            .collect();
        let request = self
            .dynamodb
            .transact_write_items()
            .set_transact_items(Some(items))
            .client_request_token(token);
        let (action, sent) = ("dynamodb:TransactWriteItems", Box::pin(request.send()));
        let reply = watched(action, Duration::ZERO, sent, |action, error| {
            let fault = fault(action, error);
            match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) => {
                    let reasons: Vec<&str> = cancelled
                        .cancellation_reasons()
                        .iter()
                        .filter_map(|reason| reason.code())
                        .collect();
                    Fault {
                        class: cancellation(&reasons),
                        ..fault
                    }
                }
                _ => fault,
            }
        });
        reply.await.map(drop)
    }
}

/// A collision with another transaction is not a failed condition: the same write may yet succeed.
fn cancellation(reasons: &[&str]) -> Class {
    let passing = [
        "TransactionConflict",
        "ThrottlingError",
        "ProvisionedThroughputExceeded",
    ];
    if reasons.contains(&"ConditionalCheckFailed") {
        Class::ConditionFailed
    } else if reasons.iter().any(|reason| passing.contains(reason)) {
        Class::Throttled
    } else {
        Class::Refused
    }
}

fn conditional(table: &str, Put(item): &Put) -> types::Put {
    let mut attributes = write_key(&item.key);
    attributes.insert("schema".into(), AttributeValue::N(item.schema.to_string()));
    attributes.insert(
        "revision".into(),
        AttributeValue::N(item.revision.to_string()),
    );
    attributes.insert("data".into(), AttributeValue::S(item.data.clone()));
    let put = types::Put::builder()
        .table_name(table)
        .set_item(Some(attributes));
    let put = match item.revision {
        1 => put.condition_expression(format!("attribute_not_exists({PARTITION_KEY})")),
        revision => (put.condition_expression("#revision = :before"))
            .expression_attribute_names("#revision", "revision")
            .expression_attribute_values(
                ":before",
                AttributeValue::N(revision.saturating_sub(1).to_string()),
            ),
    };
    built(put.build())
}

fn write_key(key: &Key) -> Attributes {
    [(PARTITION_KEY, &key.partition), (SORT_KEY, &key.sort)]
        .map(|(name, value)| (name.into(), AttributeValue::S(value.clone())))
        .into()
}

fn string(attributes: &Attributes, name: &str) -> String {
    attributes
        .get(name)
        .and_then(|value| value.as_s().ok())
        .cloned()
        .unwrap_or_default()
}

fn number<T: std::str::FromStr + Default>(attributes: &Attributes, name: &str) -> T {
    attributes
        .get(name)
        .and_then(|value| value.as_n().ok()?.parse().ok())
        .unwrap_or_default()
}

fn read_key(attributes: &Attributes) -> Key {
    Key {
        partition: string(attributes, PARTITION_KEY),
        sort: string(attributes, SORT_KEY),
    }
}

/// A missing attribute reads as empty or 0, which `Stored::read` reports as damage.
fn read_item(attributes: &Attributes) -> Item {
    Item {
        key: read_key(attributes),
        schema: number(attributes, "schema"),
        revision: number(attributes, "revision"),
        data: string(attributes, "data"),
    }
}
