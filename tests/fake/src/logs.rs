//! The streams of CloudWatch Logs.

use async_trait::async_trait;
use onehost_core::provision::manager::journal::JournalEntry;
use onehost_core::provision::resource::Kind;
use onehost_engine::cloud::{Logs, Reply};

use crate::Connection;
use crate::Request;
use crate::faults::refusal;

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
}
