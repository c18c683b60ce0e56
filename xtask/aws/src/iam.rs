//! What IAM's roles and instance profiles share.

use aws_sdk_iam::types::Tag;
use onehost_core::model::tags::Tags;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::decode::json_or_text;
use crate::faults::built;

/// IAM returns policies percent-encoded, and the SDK leaves them so.
pub(crate) fn policy(encoded: Option<&str>) -> Value {
    json_or_text(&percent_decode_str(encoded.unwrap_or_default()).decode_utf8_lossy())
}

pub(crate) fn read_tags(tags: &[Tag]) -> Tags {
    (tags.iter().map(|tag| (tag.key.clone(), tag.value.clone()))).collect()
}

pub(crate) fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| built(Tag::builder().key(key).value(value).build());
    Some(tags.iter().map(tag).collect())
}
