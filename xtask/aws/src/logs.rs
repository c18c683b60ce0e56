//! The installed manager's log stream.

use async_trait::async_trait;
use aws_sdk_cloudwatchlogs::types::InputLogEvent;
use onehost_core::provision::manager::journal::JournalEntry;
use onehost_engine::cloud::{Logs, Reply};

use crate::Aws;
use crate::faults::built;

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

    async fn append(&self, group: &str, stream: &str, batch: &[JournalEntry]) -> Reply<()> {
        let event = |entry: &JournalEntry| {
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
