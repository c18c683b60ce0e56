//! Evidence inside an item: base64 of gzip.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;

use crate::model::compression::gzip;

/// Stops a decompression bomb, at several times what a host's reply may expand to.
const MAX_BYTES: u64 = 16 * 1024 * 1024;
/// A DynamoDB item holds 400 KB, which leaves room for the record's other fields.
const LARGEST: usize = 300 * 1024;

/// `None` if it would not fit in an item.
pub(super) fn pack(text: &str) -> Option<String> {
    let packed = gzip(text.as_bytes(), Compression::default());
    Some(BASE64_STANDARD.encode(packed)).filter(|it| it.len() <= LARGEST)
}

pub(super) fn unpack(packed: &str) -> Result<Vec<u8>, String> {
    let packed = BASE64_STANDARD
        .decode(packed)
        .map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    let read = GzDecoder::new(packed.as_slice())
        .take(MAX_BYTES)
        .read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|error| error.to_string())
}
