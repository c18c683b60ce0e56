//! A reply is hostile input.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use onehost_core::audit::host::{Facts, ReplyError, open_reply};
use onehost_core::provision::documents::BakeResult;
use proptest::prelude::*;
use proptest::sample::Index;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{recorded, seeded};

const NONCE: &str = "0123456789abcdef0123456789abcdef";
const INSTANCE: &str = "i-0123456789abcdef0";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn envelope(packed: &[u8]) -> String {
    let body = BASE64_STANDARD.encode(packed);
    let checksum = hex::encode(Sha256::digest(&body));
    format!("onehost-reply 1 {NONCE} {INSTANCE} {checksum}\n{body}\n")
}

pub fn reply(value: &Value) -> String {
    envelope(&gzip(value.to_string().as_bytes()))
}

pub fn open<T: DeserializeOwned>(stdout: &str) -> Result<T, ReplyError> {
    open_reply(stdout, NONCE, INSTANCE)
}

#[test]
fn a_reply_opens_with_or_without_its_last_newline() {
    let stdout = reply(&recorded("blank"));
    for stdout in [&stdout, stdout.trim_end()] {
        assert!(open::<Facts>(stdout).unwrap().sole_container().is_some());
    }
}

#[test]
fn each_kind_of_bad_reply_is_named() {
    let good = reply(&json!({}));
    for (stdout, wanted) in [
        (String::new(), ReplyError::NotAReply),
        (format!("Welcome!\n{good}"), ReplyError::NotAReply),
        (
            good.replace("reply 1", "reply 2 more"),
            ReplyError::UnknownFormat(2),
        ),
        (good.replace(NONCE, &"f".repeat(32)), ReplyError::Replayed),
        (good.replace(INSTANCE, "i-1"), ReplyError::OtherHost),
        (good.repeat(2), ReplyError::Damaged),
        (envelope(&[0; 18_000]), ReplyError::Oversized),
        (
            envelope(&gzip(&vec![b' '; 3 << 20])),
            ReplyError::ExpandsTooFar,
        ),
    ] {
        assert_eq!(open::<Value>(&stdout), Err(wanted));
    }
}

#[test]
fn a_sound_envelope_does_not_vouch_for_its_content() {
    let whole = gzip(b"{}");
    for packed in [
        b"not gzip".to_vec(),
        whole[..whole.len() - 4].to_vec(),
        whole.repeat(2),
        gzip(b"{} {}"),
        gzip(&[b'['; 100_000]),
    ] {
        let error = open::<Value>(&envelope(&packed)).unwrap_err();
        assert!(matches!(error, ReplyError::Malformed(_)), "{error}");
    }
}

#[test]
fn an_error_quotes_little_of_what_the_host_sent() {
    let error = open::<Facts>(&reply(&json!("x".repeat(100_000)))).unwrap_err();
    assert!(error.to_string().len() < 300);
}

#[test]
fn a_baked_image_is_a_digest() {
    let baked = |id: &str| open::<BakeResult>(&reply(&json!({ "sandbox_image": id })));
    let id = format!("sha256:{}", "a".repeat(64));
    assert_eq!(baked(&id).unwrap().sandbox_image, id);
    for bad in ["latest", &id[7..], &id[..70], &id.replace("aa", "AA")] {
        assert!(baked(bad).is_err(), "{bad}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_arrives_whole_or_not_at_all(text: String, place: Index, other: char) {
        let stdout = reply(&json!(text));
        prop_assert_eq!(open(&stdout), Ok(text));

        let at = place.index(stdout.len() - 1);
        prop_assert!(open::<Value>(&stdout[..at]).is_err());
        let altered = format!("{}{other}{}", &stdout[..at], &stdout[at + 1..]);
        prop_assert_eq!(open::<Value>(&altered).is_ok(), altered == stdout);
    }

    #[test]
    fn noise_is_refused_at_every_layer(text: String, bytes: Vec<u8>) {
        for stdout in [text, envelope(&bytes), envelope(&gzip(&bytes))] {
            prop_assert!(open::<Facts>(&stdout).is_err());
        }
    }
}
