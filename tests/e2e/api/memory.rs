//! The bound on output in a manager's memory. It needs a guest, since a recorded host cannot use the bucket.

use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Client;
use crate::harness::{Site, eventually, text};

/// Of each stream. Two answers then fit in an owner's 64 MiB, and three do not.
const BYTES: usize = 11 << 20;

pub fn a_third_large_answer_waits_for_a_reader(site: &Site, sandbox: &str) {
    site.edit_ledger(&format!("sandbox#{sandbox}"), |record| {
        if record.get("slot").is_some() {
            record["owner"] = "red".into();
        }
    });
    let manager = site.manager("api");
    let red = Client::holding(site, &manager, &site.token_of("red"));
    let sandbox = format!("/v1/sandboxes/{sandbox}");
    let script = format!("head -c {BYTES} /dev/zero; head -c {BYTES} /dev/zero >&2");
    let command = json!({ "argv": ["sh", "-c", script] });
    let job = red.post(&format!("{sandbox}/jobs"), command).is(201).json();
    let job = format!("{sandbox}/jobs/{}", text(&job["id"]));
    eventually("the job has ended", || {
        red.get(&format!("{job}?wait_seconds=20")).json()["state"] == "exited"
    });

    let (heads, arrived) = mpsc::channel();
    let ask = || (site.runtime).block_on(red.begin(&format!("GET {job}/logs"), ""));
    std::thread::scope(|scope| {
        for heads in [(); 3].map(|()| heads.clone()) {
            scope.spawn(move || drop(heads.send(ask())));
        }
        drop(heads);
        // Owned here, so that a failure lets go of every answer, and the threads can end.
        let arrived = arrived;
        let unread = [(); 2].map(|()| arrived.recv().unwrap());
        let mut early = None;
        eventually("the third answer has left the host", || {
            early = arrived.try_recv().ok();
            early.is_some() || !site.objects().is_empty()
        });
        let small = json!({ "argv": ["true"] });
        red.post(&format!("{sandbox}/exec"), small).is(200);
        let early = early.or(arrived.try_recv().ok());

        // On a slow machine the manager may have given up on a reader by now, and that makes room too.
        let read = |answer: reqwest::Response| {
            assert_eq!(answer.status(), 200);
            site.runtime.block_on(answer.json::<Value>())
        };
        let were_held = unread.map(|answer| read(answer).is_ok());
        assert!(
            early.is_none() || were_held.contains(&false),
            "three answers were in memory at once"
        );
        let third = read(early.unwrap_or_else(|| arrived.recv().unwrap())).unwrap();
        assert!(third["stderr"] == BASE64_STANDARD.encode(vec![0; BYTES]));
    });
}
