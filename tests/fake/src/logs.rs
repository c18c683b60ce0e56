//! The streams of CloudWatch Logs.

use async_trait::async_trait;
use onehost_core::provision::resource::Kind;
use onehost_core::provision::service::journal::JournalEntry;
use onehost_engine::cloud::{LogSearch, Logs, Page, Reply};
use serde_json::Value;

use crate::faults::refusal;
use crate::{Connection, Request};

/// Far fewer than AWS gives, so that a test needs few lines to get several pages.
const PAGE_SIZE: usize = 100;

#[async_trait]
impl Logs for Connection {
    async fn create_stream(&self, group: &str, stream: &str) -> Reply<()> {
        const ACTION: &str = "logs:CreateLogStream";
        let name = (group.to_owned(), stream.to_owned());
        self.call(Request::new(ACTION).about(stream), move |account| {
            let refuse = |code, message| Err(refusal(ACTION, 400, code, message));
            if account.resources.get(Kind::LogGroup, &name.0).is_none() {
                return refuse("ResourceNotFoundException", "The log group does not exist");
            }
            if account.log_streams.contains_key(&name) {
                return refuse("ResourceAlreadyExistsException", "The log stream exists");
            }
            account.log_streams.insert(name, Vec::new());
            Ok(())
        })
        .await
    }

    async fn append(&self, group: &str, stream: &str, batch: &[JournalEntry]) -> Reply<()> {
        const ACTION: &str = "logs:PutLogEvents";
        let (name, batch) = ((group.to_owned(), stream.to_owned()), batch.to_vec());
        self.call(Request::new(ACTION).about(stream), move |account| {
            let refuse = |code, message| Err(refusal(ACTION, 400, code, message));
            let Some(entries) = account.log_streams.get_mut(&name) else {
                return refuse("ResourceNotFoundException", "The log stream does not exist");
            };
            if !batch.is_sorted_by_key(|entry| entry.milliseconds) {
                return refuse("InvalidParameterException", "The events are out of order");
            }
            entries.extend(batch);
            Ok(())
        })
        .await
    }

    async fn search(&self, search: &LogSearch, token: Option<String>) -> Reply<Page<String>> {
        const ACTION: &str = "logs:FilterLogEvents";
        let search = search.clone();
        self.call(Request::new(ACTION).about(&search.value), move |account| {
            if account
                .resources
                .get(Kind::LogGroup, &search.group)
                .is_none()
            {
                return Err(refusal(
                    ACTION,
                    400,
                    "ResourceNotFoundException",
                    "The log group does not exist",
                ));
            }
            let period = search.from.as_millisecond()..=search.to.as_millisecond();
            let streams = account
                .log_streams
                .iter()
                .filter(|((group, _), _)| *group == search.group);
            let mut found = Vec::from_iter(streams.flat_map(|(_, entries)| entries));
            found.retain(|it| {
                let line: Value = serde_json::from_str(&it.message).unwrap_or_default();
                let value = search.field.split('.').fold(&line, |it, name| &it[name]);
                period.contains(&it.milliseconds) && *value == search.value
            });
            found.sort_by_key(|it| it.milliseconds);
            let start: usize = token.map_or(0, |it| it.parse().expect("the token is one of ours"));
            let end = found.len().min(start + PAGE_SIZE);
            Ok(Page {
                items: found[start..end]
                    .iter()
                    .map(|it| it.message.clone())
                    .collect(),
                next: (end < found.len()).then(|| end.to_string()),
            })
        })
        .await
    }
}
