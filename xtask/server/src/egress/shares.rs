//! Each sandbox's share of a proxy: its connections, requests, look-ups and bandwidth.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::lock;
use crate::rate_limit::KeyedRateLimiter;

/// Five times as many as the busiest package managers open.
const MAX_CONNECTIONS: u32 = 256;
/// With this many open in all, a sandbox gets no more than [`ASSURED_CONNECTIONS`].
const BUSY_THRESHOLD: u32 = 10_000;
/// A full pool's sandboxes can have this many each on top of [`BUSY_THRESHOLD`], within the unit's limit on descriptors.
const ASSURED_CONNECTIONS: u32 = 8;
/// Further requests wait. It also bounds how fast a sandbox fills the log.
const REQUESTS_PER_MINUTE: u32 = 6000;
/// Each takes a thread, and a name's own server decides for how long.
const CONCURRENT_LOOKUPS: usize = 8;
/// Bandwidth is counted over periods of this length.
const WINDOW: Duration = Duration::from_millis(100);
/// A sandbox's limit for each [`WINDOW`] while another is moving data too: 400 Mbit/s. Without it, a sandbox with more
/// connections would get more bandwidth.
const BYTES_PER_WINDOW: u64 = 5_000_000;
/// How long after its last byte a sandbox counts as moving data.
const ACTIVE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Shares {
    state: Arc<Mutex<State>>,
    requests: KeyedRateLimiter<IpAddr>,
}

#[derive(Default)]
struct State {
    sources: HashMap<IpAddr, Source>,
    connections: u32,
    /// The last source to move data, and when.
    last: Option<(IpAddr, Instant)>,
    /// When any other last did.
    other_at: Option<Instant>,
}

struct Source {
    connections: u32,
    lookups: Arc<Semaphore>,
    window: Instant,
    /// What it has moved since `window`, with what it owes from before.
    bytes: u64,
}

/// One of a source's connections. Dropping it frees its place.
pub(super) struct Share {
    state: Arc<Mutex<State>>,
    source: IpAddr,
    pub lookups: Arc<Semaphore>,
}

impl Shares {
    /// A place for one more connection of `source`, if it may have one.
    pub(super) fn take(&self, source: IpAddr) -> Option<Share> {
        let mut state = lock(&self.state);
        let most = match state.connections < BUSY_THRESHOLD {
            true => MAX_CONNECTIONS,
            false => ASSURED_CONNECTIONS,
        };
        let own = state.sources.entry(source).or_insert_with(|| Source {
            connections: 0,
            lookups: Arc::new(Semaphore::new(CONCURRENT_LOOKUPS)),
            window: Instant::now(),
            bytes: 0,
        });
        if own.connections >= most {
            return None;
        }
        own.connections += 1;
        let lookups = own.lookups.clone();
        state.connections += 1;
        Some(Share {
            state: self.state.clone(),
            source,
            lookups,
        })
    }

    /// Counts one request of `source`, or says how long it has to wait.
    pub(super) fn may_request(&self, source: IpAddr) -> Result<(), Duration> {
        self.requests.spend(&source, REQUESTS_PER_MINUTE)
    }
}

impl Share {
    /// Counts bytes that have been moved. Returns when the connection may move more, if that is not at once.
    pub(super) fn moved(&self, bytes: usize) -> Option<Instant> {
        let (mut state, now) = (lock(&self.state), Instant::now());
        if let Some((source, at)) = state.last.replace((self.source, now))
            && source != self.source
        {
            state.other_at = Some(at);
        }
        let is_contended = state.other_at.is_some_and(|at| now - at < ACTIVE);
        let own = state.sources.get_mut(&self.source)?;
        let passed = ((now - own.window).as_millis() / WINDOW.as_millis()) as u32;
        own.window += WINDOW * passed;
        own.bytes = match is_contended {
            true => {
                own.bytes
                    .saturating_sub(BYTES_PER_WINDOW * u64::from(passed))
                    + bytes as u64
            }
            false => 0,
        };
        let owed = (own.bytes / BYTES_PER_WINDOW) as u32;
        (owed > 0).then(|| own.window + WINDOW * owed)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.connections -= 1;
        if let Some(own) = state.sources.get_mut(&self.source) {
            own.connections -= 1;
            if own.connections == 0 {
                state.sources.remove(&self.source);
            }
        }
    }
}
