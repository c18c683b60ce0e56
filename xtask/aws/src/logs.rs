//! Log groups, and the installed manager's stream.

use async_trait::async_trait;
use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::types::InputLogEvent;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{LogGroup, Spec};
use onehost_core::provision::manager::journal::Entry;
use onehost_engine::cloud::{Logs, Page, Reply};

use crate::faults::built;
use crate::provisioner::{Created, Next, TagEdit};
use crate::{Aws, page};

pub async fn list(logs: &Client, name: &str, token: Option<String>) -> Reply<Page<Found>> {
    let reply = send!(
        "logs:DescribeLogGroups",
        logs.describe_log_groups()
            .log_group_name_prefix(name)
            .set_next_token(token)
    )?;
    let found = reply
        .log_groups()
        .iter()
        .filter(|group| group.log_group_name() == Some(name))
        .map(|group| {
            let retention_days = group
                .retention_in_days()
                .and_then(|days| days.try_into().ok());
            let mut found = Found::new(
                name,
                Spec::LogGroup(LogGroup {
                    name: name.into(),
                    retention_days,
                }),
                Tags::new(),
            );
            // The tagging requests want it without the wildcard for its streams.
            found.handles.arn = group.arn().map(|arn| arn.trim_end_matches(":*").to_owned());
            found
        });
    Ok(page(found, reply.next_token()))
}

pub async fn read_tags(logs: &Client, found: &mut Found) -> Next {
    let reply = send!(
        "logs:ListTagsForResource",
        logs.list_tags_for_resource()
            .set_resource_arn(found.handles.arn.clone())
    )?;
    found.tags.extend(reply.tags.unwrap_or_default());
    Ok(None)
}

pub async fn create(logs: &Client, spec: &LogGroup, tags: &Tags) -> Created {
    let request = logs
        .create_log_group()
        .log_group_name(&spec.name)
        .set_tags(Some(tags.clone().into_iter().collect()));
    send!("logs:CreateLogGroup", request).map(|_| Some(spec.name.clone()))
}

pub async fn set_retention(logs: &Client, name: &str, days: u32) -> Reply<()> {
    let request = logs
        .put_retention_policy()
        .log_group_name(name)
        .set_retention_in_days(days.try_into().ok());
    send!("logs:PutRetentionPolicy", request).map(drop)
}

pub async fn retag(logs: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let arn = found.handles.arn.clone();
    match edit {
        TagEdit::Set(tags) => {
            let request = logs
                .tag_resource()
                .set_resource_arn(arn)
                .set_tags(Some(tags.clone().into_iter().collect()));
            send!("logs:TagResource", request).map(drop)
        }
        TagEdit::Remove(keys) => send!(
            "logs:UntagResource",
            logs.untag_resource()
                .set_resource_arn(arn)
                .set_tag_keys(Some(keys.to_vec()))
        )
        .map(drop),
    }
}

#[async_trait]
impl Logs for Aws {
    async fn create_stream(&self, group: &str, stream: &str) -> Reply<()> {
        let request = self
            .logs
            .create_log_stream()
            .log_group_name(group)
            .log_stream_name(stream);
        send!("logs:CreateLogStream", request).map(drop)
    }

    async fn append(&self, group: &str, stream: &str, batch: &[Entry]) -> Reply<()> {
        let event = |entry: &Entry| {
            built(
                InputLogEvent::builder()
                    .timestamp(entry.milliseconds)
                    .message(&entry.message)
                    .build(),
            )
        };
        let request = self
            .logs
            .put_log_events()
            .log_group_name(group)
            .log_stream_name(stream)
            .set_log_events(Some(batch.iter().map(event).collect()));
        send!("logs:PutLogEvents", request).map(drop)
    }
}
