//! One file of a release, on its way to the fleet's bucket.

use flate2::Compression;
use sha2::{Digest, Sha256};

use crate::model::compression::gzip;

/// A file's contents, with the hash by which a release pins it.
pub struct ReleaseFile {
    bytes: Vec<u8>,
    pub sha256: String,
}

impl ReleaseFile {
    /// The file with these contents.
    pub fn new(bytes: Vec<u8>) -> Self {
        let sha256 = hex::encode(Sha256::digest(&bytes));
        Self { bytes, sha256 }
    }

    /// A file for systemd's `EnvironmentFile` that sets one variable, whose value must have no line break.
    pub fn environment(name: &str, value: &str) -> Self {
        let mut quoted = String::new();
        for character in value.chars() {
            quoted.extend(r#"\"`$"#.contains(character).then_some('\\'));
            quoted.push(character);
        }
        Self::new(format!("{name}=\"{quoted}\"\n").into_bytes())
    }

    /// The file, compressed for upload.
    pub fn gzip(&self) -> Vec<u8> {
        gzip(&self.bytes, Compression::fast())
    }
}
