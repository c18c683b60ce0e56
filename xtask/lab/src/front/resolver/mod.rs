//! Route 53 Resolver: which part serves a request, and the replies that the parts share.

mod firewall;
mod query_logs;
mod store;

use serde_json::{Value, json};

use super::Context;
use super::paging::json_page;
use super::query::{Query, Tags};
use super::wire::{Answer, Call, Refusal, Reply, ensure, text};

const INVALID: &str = "ValidationException";

/// What Resolver would know of a region, and moto does not.
#[derive(Default)]
pub struct Memory {
    firewall: firewall::Firewall,
    query_logs: query_logs::QueryLogs,
}

impl Memory {
    /// The tags of the resource with this id.
    pub fn tags_of(&self, id: &str) -> Option<&Tags> {
        (self.firewall.resources.tags_of(id)).or_else(|| self.query_logs.configs.tags_of(id))
    }
}

/// Answers a request to Route 53 Resolver.
pub async fn serve(context: Context<'_>, memory: &mut Memory, call: &Call) -> Answer<Reply> {
    let (action, params) = (call.action.as_str(), &call.params);
    let arn = text(params, "ResourceArn");
    let is_firewall = action.contains("Firewall") || arn.contains(":firewall-");
    if !is_firewall && !action.contains("QueryLog") && !arn.contains(":resolver-query-log-config/")
    {
        return context.moto.forward(call).await;
    }
    ensure(params.is_object(), INVALID, "The body is not a JSON object")?;
    let body = match is_firewall {
        true => memory.firewall.serve(context, action, params).await?,
        false => memory.query_logs.serve(context, action, params).await?,
    };
    Ok(Reply::from_json(call, &body))
}

async fn require_vpc(context: Context<'_>, vpc: &str) -> Answer<()> {
    let query = Query::of(&[("Action", "DescribeVpcs"), ("VpcId.1", vpc)]);
    let described = context.moto.ec2(context.region, &query).await;
    described.map(drop).map_err(|_| not_found(vpc))
}

/// The page of `items` that the request asks for, as the list `name`.
fn paged(context: Context<'_>, params: &Value, name: &str, items: Vec<Value>) -> Answer<Value> {
    // An id stays the same between two pages, where the other fields may not.
    let key = |item: &Value| item.get("Id").unwrap_or(item).to_string();
    let items = items.into_iter().map(|item| (key(&item), item)).collect();
    json_page(context, params, name, 100, items)
}

/// The reply to a change, which shows the resource on its way. The next read finds it there.
fn reply(kind: &str, mut fields: Value, status: &str) -> Value {
    fields["Status"] = status.into();
    json!({ kind: fields })
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}{:016x}", uuid::Uuid::new_v4().as_u64_pair().1)
}

fn not_found(id: &str) -> Refusal {
    Refusal::new("ResourceNotFoundException", format!("{id} does not exist"))
}

fn not_served(action: &str) -> Refusal {
    let message = format!("The lab does not serve {action}");
    Refusal::new("NotImplemented", message).with_status(501)
}
