//! The ledger's table in DynamoDB.

use async_trait::async_trait;
use onehost_core::model::ledger::{Item, Key, Put};

use super::{Page, Reply};

/// The reply to [`Ledger::get`]: the items that exist, and the keys that DynamoDB left unprocessed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BatchGetReply {
    pub items: Vec<Item>,
    pub unread: Vec<Key>,
}

/// The ledger's table. Every read is strongly consistent.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Reads at most 100 items, whose keys are all different.
    async fn get(&self, table: &str, keys: &[Key]) -> Reply<BatchGetReply>;
    /// One page of a partition's items.
    async fn query(&self, table: &str, partition: &str, page: Option<String>) -> Reply<Page<Item>>;
    /// The id that DynamoDB gave the table. A restore makes a new table, with a new id.
    async fn id(&self, table: &str) -> Reply<String>;
    /// Writes all of `puts` or none. The same token makes a repeated transaction harmless.
    async fn write(&self, table: &str, puts: &[Put], token: &str) -> Reply<()>;
}
