//! CloudTrail's history of the requests that change hosts.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::InstanceId;
use onehost_core::period::Span;
use onehost_engine::cloud::{Page, Reply, Trail};
use serde_json::{Value, json};

use crate::faults::refusal;
use crate::{Account, Connection, Request};

/// The caller behind whatever a test does to the account by itself.
pub const STRANGER: &str = "arn:aws:iam::123456789012:user/stranger";

const ACTION: &str = "cloudtrail:LookupEvents";
const PAGE_SIZE: usize = 50;
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How long an event takes to appear, as AWS says it does on average.
const DELAY: SignedDuration = SignedDuration::from_mins(5);

/// One request that was performed.
#[derive(Clone, Debug)]
pub struct TrailEvent {
    pub name: &'static str,
    /// In whole seconds.
    pub at: Timestamp,
    pub by: Arc<str>,
    pub request: Arc<Value>,
    pub response: Arc<Value>,
}

impl TrailEvent {
    /// It as CloudTrail writes it.
    pub fn record(&self) -> String {
        let service = if ["SendCommand", "StartSession"].contains(&self.name) {
            "ssm"
        } else {
            "ec2"
        };
        let record = json!({
            "eventName": self.name,
            "eventSource": format!("{service}.amazonaws.com"),
            "eventTime": self.at,
            "userIdentity": { "arn": *self.by },
            "requestParameters": *self.request,
            "responseElements": *self.response,
        });
        record.to_string()
    }
}

fn instances_set(ids: &[InstanceId], subnet: Option<&str>) -> Value {
    let items = ids
        .iter()
        .map(|id| json!({ "instanceId": id, "subnetId": subnet }));
    json!({ "instancesSet": { "items": Value::from_iter(items) } })
}

impl Account {
    /// Records an event as of now.
    pub fn record_event(&mut self, name: &'static str, request: Value, response: Value) {
        self.trail.push(TrailEvent {
            name,
            at: Timestamp::from_second(self.now().as_second()).expect("it is in range"),
            by: self.caller.clone().unwrap_or_else(|| STRANGER.into()),
            request: request.into(),
            response: response.into(),
        });
    }

    pub(crate) fn record_launch(&mut self, token: &str, subnet: &str, ids: &[InstanceId]) {
        let request = json!({ "clientToken": token, "networkInterfaceSet": { "items": [{ "subnetId": subnet }] } });
        self.record_event("RunInstances", request, instances_set(ids, Some(subnet)));
    }

    pub(crate) fn record_termination(&mut self, id: &InstanceId) {
        let set = instances_set(std::slice::from_ref(id), None);
        self.record_event("TerminateInstances", set.clone(), set);
    }

    pub(crate) fn record_tag(&mut self, id: &InstanceId, key: &str, value: &str) {
        let request = json!({
            "resourcesSet": { "items": [{ "resourceId": id }] },
            "tagSet": { "items": [{ "key": key, "value": value }] },
        });
        self.record_event("CreateTags", request, json!({ "_return": true }));
    }

    /// Records a command, and does no more.
    pub fn record_command(&mut self, document: &str, comment: &str, instances: &[InstanceId]) {
        let request =
            json!({ "documentName": document, "comment": comment, "instanceIds": instances });
        self.record_event("SendCommand", request, json!({}));
    }
}

#[async_trait]
impl Trail for Connection {
    /// A token is the number of events before the last one served.
    async fn events(&self, name: &str, span: Span, page: Option<String>) -> Reply<Page<String>> {
        let name = name.to_owned();
        self.call(Request::new(ACTION).about(&name), move |account| {
            if span.from > span.to {
                return Err(refusal(
                    ACTION,
                    400,
                    "InvalidTimeRangeException",
                    "The start is after the end",
                ));
            }
            let from = span.from.max(account.now() - RETENTION);
            let to = span.to.min(account.now() - DELAY);
            let end = page.map_or_else(
                || account.trail.partition_point(|it| it.at <= to),
                |it| it.parse().expect("it is one of ours"),
            );
            let size = account
                .page_size()
                .map_or(PAGE_SIZE, |it| it.clamp(1, PAGE_SIZE));
            let earlier = account.trail[..end]
                .iter()
                .enumerate()
                .rev()
                .take_while(|(_, it)| it.at >= from);
            let found = Vec::from_iter(earlier.filter(|(_, it)| it.name == name).take(size));
            Ok(Page {
                next: found.get(size - 1).map(|(index, _)| index.to_string()),
                items: found.iter().map(|(_, it)| it.record()).collect(),
            })
        })
        .await
    }
}
