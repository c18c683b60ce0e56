//! The bound on output in a manager's memory.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http_body_util::BodyExt;
use serde_json::json;
use tokio::time::timeout;

use crate::harness::{Client, Site, text};

/// Of each stream. Two answers then fit in an owner's 64 MiB, and three do not.
const BYTES: usize = 11 << 20;

#[test]
fn a_third_large_answer_waits_for_a_reader() {
    let site = Site::filled("pool: {warm: 1, max: 1}");
    let manager = site.manager("api");
    let red = Client::holding(&site, &manager, &site.token_of("red"));
    let sandbox = red.create();
    let script = format!("head -c {BYTES} /dev/zero; head -c {BYTES} /dev/zero >&2");
    let command = json!({ "argv": ["sh", "-c", script] });
    let job = red.post(&format!("{sandbox}/jobs"), command).is(201).json();
    let logs = format!("GET {sandbox}/jobs/{}/logs", text(&job["id"]));

    let mut heads: FuturesUnordered<_> = (0..3).map(|_| red.begin(&logs, "")).collect();
    let [first, second] = [(); 2].map(|()| site.block_on(heads.next()).unwrap().unwrap());
    // Less than the minute after which a client that reads nothing is given up.
    let early = site.block_on(async { timeout(Duration::from_secs(30), heads.next()).await });
    assert!(early.is_err(), "three answers were in memory at once");
    assert_eq!(site.account().objects.len(), 1, "it has not left the host");
    let small = json!({ "argv": ["true"] });
    red.post(&format!("{sandbox}/exec"), small).is(200);

    assert_eq!([first.status(), second.status()], [200; 2]);
    let first = site.block_on(first.collect()).unwrap().to_bytes();
    let third = site.block_on(heads.next()).unwrap().unwrap();
    let third = site.block_on(third.collect()).unwrap().to_bytes();
    let stderr = format!(r#""stderr":"{}"}}"#, BASE64_STANDARD.encode(vec![0; BYTES]));
    assert!(third == first && third.ends_with(stderr.as_bytes()));
    assert!(site.block_on(second.collect()).unwrap().to_bytes() == first);
}
