//! Parameters in Systems Manager.

use async_trait::async_trait;
use onehost_core::model::tags::Tags;

use super::Reply;

/// Parameter Store.
#[async_trait]
pub trait Parameters: Send + Sync {
    /// A parameter's value, if it exists.
    async fn get(&self, name: &str) -> Reply<Option<String>>;
    /// Creates a parameter with its tags. It fails if the parameter exists.
    async fn create(&self, name: &str, value: &str, tags: &Tags) -> Reply<()>;
    /// Sets a parameter's value, and keeps its tags.
    async fn overwrite(&self, name: &str, value: &str) -> Reply<()>;
}
