//! Paths in a sandbox, and what a folder lists.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{BadRequest, MAX_PATH_BYTES, WORKSPACE};

/// One item of a folder's listing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// The sandbox chose it. Bytes that are not UTF-8 are shown as U+FFFD.
    pub name: String,
    pub kind: EntryKind,
    pub bytes: u64,
    pub mode: u32,
    pub modified_at: Timestamp,
    /// Where a link leads.
    pub target: Option<String>,
}

/// The type of a folder's item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    File,
    Folder,
    Link,
    Other,
}

/// Checks a path, and puts a relative one under [`WORKSPACE`]. `..` is left as it is: only the
/// host's kernel can tell where it leads past a link.
pub fn absolute(path: &str) -> Result<String, BadRequest> {
    if path.contains('\0') {
        Err(BadRequest::Nul("a path"))
    } else if !(1..=MAX_PATH_BYTES).contains(&path.len()) {
        Err(BadRequest::PathLength)
    } else if path.starts_with('/') {
        Ok(path.into())
    } else {
        Ok(format!("{WORKSPACE}/{path}"))
    }
}
