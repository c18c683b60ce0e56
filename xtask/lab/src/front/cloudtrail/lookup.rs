//! LookupEvents: its filters, its pages and its rate limit.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::History;
use crate::front::Context;
use crate::front::wire::{Answer, Call, Refusal, Reply, ensure, list, text};

const LARGEST_PAGE: u64 = 50;
/// AWS allows an account two lookups a second in each region.
const INTERVAL: Duration = Duration::from_millis(500);
/// How many lookups may arrive together after a pause.
const BURST: u32 = 2;

/// The attributes that are fields of an event, under the same name.
const OF_EVENT: [&str; 6] = [
    "AccessKeyId",
    "EventId",
    "EventName",
    "EventSource",
    "ReadOnly",
    "Username",
];
/// The attributes that are fields of an event's resources.
const OF_RESOURCE: [&str; 2] = ["ResourceName", "ResourceType"];

/// A token bucket, kept as the time at which it will be full again.
#[derive(Default)]
pub struct RateLimiter(Option<Instant>);

impl RateLimiter {
    /// Takes a token, if there is one.
    fn admit(&mut self, now: Instant) -> bool {
        let full_at = self.0.map_or(now, |it| it.max(now)) + INTERVAL;
        let has_token = full_at <= now + INTERVAL * BURST;
        if has_token {
            self.0 = Some(full_at);
        }
        has_token
    }
}

/// Answers a request to CloudTrail.
pub async fn serve(context: Context<'_>, history: &mut History, call: &Call) -> Answer<Reply> {
    if call.action != "LookupEvents" {
        return context.moto.forward(call).await;
    }
    // Requests that a client has spaced out can wait behind a slow one, and then be served together.
    let is_admitted = history.limiter.admit(call.arrived);
    ensure(is_admitted, "ThrottlingException", "Rate exceeded")?;

    let params = &call.params;
    let filter = Filter::parse(params)?;
    let size = page_size(params)?.min(context.effects.page_size.unwrap_or(usize::MAX));
    let unread = match params["NextToken"].as_str() {
        Some(token) => read_token(params, token, &history.events)?,
        None => &history.events,
    };
    let newest_first = unread.iter().enumerate().rev();
    let mut matching = newest_first.filter(|(_, event)| filter.accepts(event));
    let events = matching.by_ref().take(size).map(|(_, event)| event);
    let mut page = json!({ "Events": Vec::from_iter(events) });
    if let Some((index, _)) = matching.next() {
        page["NextToken"] = format!("{}{}", token_prefix(params), index + 1).into();
    }
    Ok(Reply::from_json(call, &page))
}

fn page_size(params: &Value) -> Answer<usize> {
    let asked = params.get("MaxResults");
    let asked = asked.map_or(LARGEST_PAGE, |it| it.as_u64().unwrap_or(0));
    ensure(
        (1..=LARGEST_PAGE).contains(&asked),
        "InvalidMaxResultsException",
        format!("MaxResults must be from 1 to {LARGEST_PAGE}"),
    )?;
    Ok(asked as usize)
}

/// A token is valid only with the filter that it was given for, so it starts with a hash of that.
fn token_prefix(params: &Value) -> String {
    let filter = ["LookupAttributes", "StartTime", "EndTime"].map(|name| &params[name]);
    hex::encode(Sha256::digest(json!(filter).to_string()))
}

/// The events that earlier pages have not reached. A token ends in their number.
fn read_token<'a>(params: &Value, token: &str, events: &'a [Value]) -> Answer<&'a [Value]> {
    let count = token.strip_prefix(&token_prefix(params));
    let unread = count.and_then(|count| events.get(..count.parse().ok()?));
    let message = "The token is not valid, or was given for other parameters";
    unread.ok_or_else(|| Refusal::new("InvalidNextTokenException", message))
}

struct Filter<'a> {
    /// A key and its value.
    attribute: Option<(&'a str, &'a str)>,
    /// In seconds since 1970.
    times: std::ops::RangeInclusive<f64>,
}

impl<'a> Filter<'a> {
    fn parse(params: &'a Value) -> Answer<Self> {
        let (attributes, code) = (
            list(params, "LookupAttributes"),
            "InvalidLookupAttributesException",
        );
        ensure(attributes.len() <= 1, code, "Only one attribute is allowed")?;
        let attribute =
            (attributes.first()).map(|it| (text(it, "AttributeKey"), text(it, "AttributeValue")));
        if let Some((key, value)) = attribute {
            let is_known = OF_EVENT.contains(&key) || OF_RESOURCE.contains(&key);
            let message = "An attribute needs a known key and a value";
            ensure(is_known && !value.is_empty(), code, message)?;
        }
        let start = params["StartTime"].as_f64().unwrap_or(f64::MIN);
        let times = start..=params["EndTime"].as_f64().unwrap_or(f64::MAX);
        let message = "The start time is after the end time";
        ensure(!times.is_empty(), "InvalidTimeRangeException", message)?;
        Ok(Self { attribute, times })
    }

    fn accepts(&self, event: &Value) -> bool {
        let has = |(key, value): (&str, &str)| match OF_RESOURCE.contains(&key) {
            true => list(event, "Resources").iter().any(|it| it[key] == value),
            false => event[key] == value,
        };
        let time = event["EventTime"].as_f64();
        time.is_some_and(|it| self.times.contains(&it)) && self.attribute.is_none_or(has)
    }
}
