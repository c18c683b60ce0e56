//! Limits on requests per minute. Each call gives the limit, because it follows the published configuration.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;

use governor::clock::Clock;
use governor::state::keyed::HashMapStateStore;
use governor::{Quota, RateLimiter};
use tokio::time::Instant;

use crate::lock;
use crate::semaphore::{KeyedSemaphore, Limits, Permit};

/// Unknown credentials of one address that are looked up at once. A burst of guesses overshoots its limit by no more.
const CONCURRENT_LOOKUPS: u32 = 4;
/// Above this many keys, those whose budget is full again are dropped. Clients choose their addresses, so the maps
/// need a bound, and a sweep is not worth its cost while they are small.
const SWEEP_ABOVE: usize = 4096;

/// governor's own clock would run on while tokio's is paused.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}

type Limiter<K> = RateLimiter<K, HashMapStateStore<K>, TokioClock>;

/// A budget of requests for each key. All are refilled when the limit changes.
pub(crate) struct KeyedRateLimiter<K: Hash + Eq + Clone>(Mutex<Option<(u32, Limiter<K>)>>);

impl<K: Hash + Eq + Clone> Default for KeyedRateLimiter<K> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: Hash + Eq + Clone> KeyedRateLimiter<K> {
    /// Takes one request from `key`'s budget, or says how long it is until there is one.
    pub(crate) fn spend(&self, key: &K, per_minute: u32) -> Result<(), Duration> {
        let mut current = lock(&self.0);
        current.take_if(|(rate, _)| *rate != per_minute);
        let (_, limiter) = current.get_or_insert_with(|| {
            let quota = Quota::per_minute(NonZeroU32::new(per_minute).unwrap_or(NonZeroU32::MIN));
            (per_minute, Limiter::hashmap_with_clock(quota, TokioClock))
        });
        if limiter.len() > SWEEP_ABOVE && limiter.len().is_multiple_of(SWEEP_ABOVE / 4) {
            limiter.retain_recent();
        }
        (limiter.check_key(key)).map_err(|refusal| refusal.wait_time_from(TokioClock.now()))
    }
}

/// Blocks an address that fails to authenticate too often. Only failures count, so good callers never reach the limit.
#[derive(Default)]
pub(crate) struct FailureLimiter {
    failures: KeyedRateLimiter<IpAddr>,
    blocked_until: Mutex<HashMap<IpAddr, Instant>>,
    lookups: KeyedSemaphore,
}

impl FailureLimiter {
    /// Permission to look up a credential for `peer`, or how long `peer` stays blocked. Hold it until any failure is
    /// recorded, so that a burst of guesses is not all looked up before the first has failed.
    pub(crate) async fn permit_lookup(&self, peer: IpAddr) -> Result<Permit, Duration> {
        let (network, limits) = (network(peer), Limits::per_key(CONCURRENT_LOOKUPS));
        let permit = self.lookups.acquire(&network.to_string(), limits).await;
        let until = lock(&self.blocked_until).get(&network).copied();
        until
            .and_then(|until| until.checked_duration_since(Instant::now()))
            .map_or(Ok(permit), Err)
    }

    /// Counts a failure. If it is one too many, says how long `peer` is now blocked.
    pub(crate) fn record(&self, peer: IpAddr, per_minute: u32) -> Result<(), Duration> {
        let spent = self.failures.spend(&network(peer), per_minute);
        spent.inspect_err(|wait| {
            let (mut blocked, now) = (lock(&self.blocked_until), Instant::now());
            if blocked.len() > SWEEP_ABOVE {
                blocked.retain(|_, until| *until > now);
            }
            blocked.insert(network(peer), now + *wait);
        })
    }
}

/// Whoever has one IPv6 address has its whole /64.
fn network(peer: IpAddr) -> IpAddr {
    match peer.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// `wait` in whole seconds, rounded up, for `Retry-After`.
pub(crate) fn retry_after(wait: Duration) -> u64 {
    wait.as_secs() + 1
}
