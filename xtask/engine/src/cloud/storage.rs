//! Objects in S3, and streams in CloudWatch Logs.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use onehost_core::provision::resource::Bucket;
use onehost_core::provision::service::journal::JournalEntry;

use super::{Page, Reply};

/// One version of an object, with the time at which S3 took it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredObject {
    pub stored_at: Timestamp,
    pub key: String,
    pub version: String,
    pub bytes: u64,
}

/// Objects in S3. Bucket names are global, so each request names the account that must own the bucket.
#[async_trait]
pub trait Objects: Send + Sync {
    /// Writes an object from memory.
    async fn put(&self, bucket: &Bucket, key: &str, contents: Arc<[u8]>) -> Reply<()>;
    /// A URL that lets its holder read the object. It is signed here, with no request.
    async fn link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String>;
    /// A URL that lets its holder write the object.
    async fn upload_link(&self, bucket: &Bucket, key: &str, lifetime: Duration) -> Reply<String>;
    /// Writes an object from a file.
    async fn upload(&self, bucket: &Bucket, key: &str, file: &Path) -> Reply<()>;
    /// Writes the object to `file`, and stops early once that is longer than `limit`.
    async fn download(&self, bucket: &Bucket, key: &str, file: &Path, limit: u64) -> Reply<()>;
    /// Deletes an object. It is no error if there is none.
    async fn delete(&self, bucket: &Bucket, key: &str) -> Reply<()>;

    /// One page of every version under `prefix`, those that a delete marker hides included.
    async fn versions(
        &self,
        bucket: &Bucket,
        prefix: &str,
        page: Option<String>,
    ) -> Reply<Page<StoredObject>>;

    /// Reads one version into memory.
    async fn read_version(&self, bucket: &Bucket, object: &StoredObject) -> Reply<Vec<u8>>;
}

/// The lines of a log group that are JSON with a value in a field, and were written in a period.
#[derive(Clone, Debug)]
pub struct LogSearch {
    pub group: String,
    /// Its path, with a dot between the names.
    pub field: &'static str,
    /// An id or an address, so it has no quotation mark or asterisk.
    pub value: String,
    pub from: Timestamp,
    pub to: Timestamp,
}

/// Streams in CloudWatch Logs.
#[async_trait]
pub trait Logs: Send + Sync {
    /// Creates a stream in a log group. It fails if the stream exists.
    async fn create_stream(&self, group: &str, stream: &str) -> Reply<()>;
    /// Appends to a stream. `batch` is one of [`batches`](onehost_core::provision::service::journal::batches).
    async fn append(&self, group: &str, stream: &str, batch: &[JournalEntry]) -> Reply<()>;
    /// One page of the lines that `search` finds, oldest first. A page may be empty and still have a next.
    async fn search(&self, search: &LogSearch, token: Option<String>) -> Reply<Page<String>>;
}
