//! CloudWatch Logs: the order, the pages and the JSON patterns of FilterLogEvents.

use serde_json::Value;

use super::Context;
use super::paging::impose_limit;
use super::wire::{Answer, Call, Reply};

/// Answers a request to CloudWatch Logs.
pub async fn serve(context: Context<'_>, call: &Call) -> Answer<Reply> {
    if call.action != "FilterLogEvents" || !call.params.is_object() {
        return context.moto.forward(call).await;
    }
    let mut params = call.params.clone();
    // AWS always sorts the events of all streams by time, and moto only when it is asked to.
    params["interleaved"] = true.into();
    if let Some(size) = context.effects.page_size {
        impose_limit(&mut params["limit"], size);
    }
    let pattern = params["filterPattern"].as_str().unwrap_or_default();
    let wanted = equality(pattern);
    let body = params.to_string().into();
    let reply = context.moto.forward_as(call, body).await?;
    let Some((field, value)) = wanted.filter(|_| reply.refusal().is_none()) else {
        return Ok(reply);
    };
    // moto lets every event through such a pattern. AWS too may give a page that is short.
    let mut page = reply.json()?;
    if let Some(events) = page["events"].as_array_mut() {
        events.retain(|event| {
            let message = event["message"].as_str().unwrap_or_default();
            let line: Value = serde_json::from_str(message).unwrap_or_default();
            field.split('.').fold(&line, |it, name| &it[name]) == value
        });
    }
    Ok(Reply::from_json(call, &page))
}

/// The field and the value of a pattern such as `{ $.a.b = "text" }`.
fn equality(pattern: &str) -> Option<(&str, &str)> {
    let inside = pattern.strip_prefix('{')?.strip_suffix('}')?.trim();
    let (field, value) = inside.strip_prefix("$.")?.split_once('=')?;
    Some((field.trim(), value.trim().trim_matches('"')))
}
