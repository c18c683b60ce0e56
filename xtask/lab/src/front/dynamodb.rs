//! DynamoDB. Writes are atomic because moto gets one request at a time; tokens are added here.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Context;
use super::paging::impose_limit;
use super::wire::{Answer, Call, Reply, ensure};
use crate::cache::short_hash;

const TOKEN_LIFE: Duration = Duration::from_secs(600);

/// The transactions that succeeded, by their client's token.
#[derive(Default)]
pub struct Transactions(HashMap<String, (Instant, Value, Reply)>);

pub async fn serve(context: Context<'_>, done: &mut Transactions, call: &Call) -> Answer<Reply> {
    let token = call.params["ClientRequestToken"].as_str();
    match (call.action.as_str(), token, context.effects.page_size) {
        ("TransactWriteItems", Some(token), _) => transact(context, done, call, token).await,
        ("Query" | "Scan" | "ListTables", _, Some(size)) if call.params.is_object() => {
            let mut params = call.params.clone();
            impose_limit(&mut params["Limit"], size);
            let body = params.to_string().into();
            context.moto.forward_as(call, body).await
        }
        // moto has no such destinations, so no table has one.
        ("DescribeKinesisStreamingDestination", ..) => {
            let table = &call.params["TableName"];
            let none = json!({ "TableName": table, "KinesisDataStreamDestinations": [] });
            Ok(Reply::from_json(call, &none))
        }
        ("DescribeTable", ..) => Ok(with_table_id(call, context.moto.forward(call).await?)),
        _ => context.moto.forward(call).await,
    }
}

/// moto gives a table no id. On AWS one that is made again, or restored, has a new id, as it has a new date.
fn with_table_id(call: &Call, reply: Reply) -> Reply {
    let mut body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let Some(table) = body.get_mut("Table") else {
        return reply;
    };
    table["TableId"] = short_hash(&[&table["TableName"], &table["CreationDateTime"]]).into();
    Reply::from_json(call, &body)
}

async fn transact(
    context: Context<'_>,
    done: &mut Transactions,
    call: &Call,
    token: &str,
) -> Answer<Reply> {
    ensure(
        (1..=36).contains(&token.len()),
        "ValidationException",
        "ClientRequestToken must have from 1 to 36 characters",
    )?;
    done.0.retain(|_, (at, ..)| at.elapsed() < TOKEN_LIFE);
    if let Some((_, params, reply)) = done.0.get(token) {
        ensure(
            *params == call.params,
            "IdempotentParameterMismatchException",
            "The token was used for a request with other parameters",
        )?;
        return Ok(reply.clone());
    }
    let reply = context.moto.forward(call).await?;
    if reply.status.is_success() {
        let entry = (Instant::now(), call.params.clone(), reply.clone());
        done.0.insert(token.to_owned(), entry);
    }
    Ok(reply)
}
