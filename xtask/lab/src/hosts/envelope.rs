//! The two lines in which onehost's documents reply, written here independently of the product.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

pub fn wrap(json: &str, nonce: &str, instance: &str) -> String {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    let compressed = gzip.write_all(json.as_bytes()).and_then(|()| gzip.finish());
    let payload = BASE64_STANDARD.encode(compressed.expect("memory takes any write"));
    format!("{}\n{payload}\n", header(&payload, nonce, instance))
}

/// The JSON in a sound reply. An unsound one must stay as it is, or replaying would repair it.
pub fn unwrap(stdout: &str, nonce: &str, instance: &str) -> Option<String> {
    let [first, payload] = stdout.lines().collect::<Vec<_>>()[..] else {
        return None;
    };
    if first != header(payload, nonce, instance) {
        return None;
    }
    let compressed = BASE64_STANDARD.decode(payload).ok()?;
    let mut json = String::new();
    let read = GzDecoder::new(&compressed[..]).read_to_string(&mut json);
    read.ok().map(|_| json)
}

fn header(payload: &str, nonce: &str, instance: &str) -> String {
    let checksum = hex::encode(Sha256::digest(payload));
    format!("onehost-reply 1 {nonce} {instance} {checksum}")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made with gzip, base64 and sha256sum.
    const REPLY: &str = "onehost-reply 1 n i-1 \
        352c430f41c9481890d202d008898f2602e97efc4ca89db18f76c991fd57a996\n\
        H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA==\n";

    #[test]
    fn only_a_sound_reply_to_this_call_is_opened() {
        assert_eq!(unwrap(REPLY, "n", "i-1").as_deref(), Some("{}"));
        assert_eq!(unwrap(REPLY, "other", "i-1"), None);
        assert_eq!(unwrap(&REPLY.replace("AAAAA", "AAAAB"), "n", "i-1"), None);
        assert_eq!(unwrap(&format!("{REPLY}more\n"), "n", "i-1"), None);
    }
}
