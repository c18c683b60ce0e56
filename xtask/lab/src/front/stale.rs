//! Eventual consistency in any service: under a `StaleReads` fault, a read may not show the latest writes yet.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::body::Bytes;

use super::wire::{Call, Reply};

/// The age of the oldest reply that is given again.
const MAX_AGE: Duration = Duration::from_secs(5);

/// The replies to recent reads.
#[derive(Default)]
pub struct Replies {
    /// By the request's action, URI and body.
    recent: HashMap<(String, String, Bytes), Remembered>,
    /// When each service was last written to.
    written: HashMap<String, Instant>,
}

struct Remembered {
    reply: Reply,
    at: Instant,
    repeats: u32,
}

fn key(call: &Call) -> (String, String, Bytes) {
    (
        call.action.clone(),
        call.head.uri.to_string(),
        call.body.clone(),
    )
}

/// DynamoDB's items are read with strong consistency, by actions that have none of these names.
fn is_read(call: &Call) -> bool {
    ["Describe", "Get", "List", "Lookup"]
        .iter()
        .any(|verb| call.action.starts_with(verb))
}

impl Replies {
    /// An earlier reply to the same read, if a write has come since and it has been repeated fewer than `most` times.
    pub fn stale(&mut self, call: &Call, most: u32) -> Option<Reply> {
        self.recent.retain(|_, it| it.at.elapsed() < MAX_AGE);
        let written = *self.written.get(&call.service)?;
        let earlier = self.recent.get_mut(&key(call));
        let earlier = earlier.filter(|it| it.at < written && it.repeats < most)?;
        earlier.repeats += 1;
        Some(earlier.reply.clone())
    }

    /// Takes note of a request that was served.
    pub fn note(&mut self, call: &Call, reply: &Reply) {
        let at = Instant::now();
        if is_read(call) {
            let (reply, repeats) = (reply.clone(), 0);
            self.recent
                .insert(key(call), Remembered { reply, at, repeats });
        } else if !["BatchGetItem", "Query", "Sign"].contains(&call.action.as_str()) {
            self.note_write(&call.service);
        }
    }

    /// Takes note that what a service would answer has changed.
    pub fn note_write(&mut self, service: &str) {
        self.written.insert(service.to_owned(), Instant::now());
    }
}
