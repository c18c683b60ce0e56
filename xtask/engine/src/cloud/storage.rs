//! Objects in S3, and streams in CloudWatch Logs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use onehost_core::provision::blueprint::spec::Bucket;
use onehost_core::provision::manager::journal::Entry;

use super::Reply;

/// Bucket names are global, so each request names the account that must own the bucket.
#[async_trait]
pub trait Objects: Send + Sync {
    async fn put(&self, bucket: &Bucket, key: &str, contents: Arc<[u8]>) -> Reply<()>;
    /// A URL that lets its holder read the object. It is signed here, with no request.
    async fn link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String>;
    /// The same, to write the object.
    async fn upload_link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String>;
    async fn upload(&self, bucket: &Bucket, key: &str, file: &Path) -> Reply<()>;
    /// Writes the object to `file`, and stops early once that is longer than `limit`.
    async fn download(&self, bucket: &Bucket, key: &str, file: &Path, limit: u64) -> Reply<()>;
    async fn delete(&self, bucket: &Bucket, key: &str) -> Reply<()>;
}

#[async_trait]
pub trait Logs: Send + Sync {
    async fn create_stream(&self, group: &str, stream: &str) -> Reply<()>;
    /// `batch` is one of [`batches`](onehost_core::provision::manager::journal::batches).
    async fn append(&self, group: &str, stream: &str, batch: &[Entry]) -> Reply<()>;
}
