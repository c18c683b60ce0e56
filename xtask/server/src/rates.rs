//! Budgets of requests, which follow the published configuration.

use std::collections::HashMap;
use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::seats::{Seat, Seats};

const UNPROVEN: u32 = 4;
/// Above this many keys, those with nothing left to remember are dropped.
const CROWDED: usize = 4096;

/// No lock here guards anything that a panic could leave half done.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Rate<K: Hash + Eq + Clone>(Mutex<Option<(u32, DefaultKeyedRateLimiter<K>)>>);

impl<K: Hash + Eq + Clone> Default for Rate<K> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: Hash + Eq + Clone> Rate<K> {
    /// Takes one request from `key`'s budget, or says how long it is until there is one.
    pub fn spend(&self, key: &K, per_minute: u32) -> Result<(), Duration> {
        let mut current = lock(&self.0);
        current.take_if(|(rate, _)| *rate != per_minute);
        let (_, limiter) = current.get_or_insert_with(|| {
            let quota = Quota::per_minute(NonZeroU32::new(per_minute).unwrap_or(NonZeroU32::MIN));
            (per_minute, RateLimiter::keyed(quota))
        });
        if limiter.len() > CROWDED && limiter.len().is_multiple_of(CROWDED / 4) {
            limiter.retain_recent();
        }
        (limiter.check_key(key)).map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}

/// Failures to authenticate, by address. Only a failure spends, so good callers never use it up.
#[derive(Default)]
pub(super) struct Failures {
    rate: Rate<IpAddr>,
    barred: Mutex<HashMap<IpAddr, Instant>>,
    unproven: Seats,
}

impl Failures {
    /// Leave to read the ledger for a credential from `peer`. Keep it until any failure is counted,
    /// so that a burst cannot all be read before the first of it has failed.
    pub async fn turn(&self, peer: IpAddr) -> Result<Seat, Duration> {
        let network = network(peer);
        let seat = self
            .unproven
            .wait_for(&network.to_string(), UNPROVEN, u32::MAX)
            .await;
        let until = lock(&self.barred).get(&network).copied();
        until
            .and_then(|until| until.checked_duration_since(Instant::now()))
            .map_or(Ok(seat), Err)
    }

    pub fn count(&self, peer: IpAddr, per_minute: u32) -> Result<(), Duration> {
        self.rate
            .spend(&network(peer), per_minute)
            .inspect_err(|wait| {
                let (mut barred, now) = (lock(&self.barred), Instant::now());
                if barred.len() > CROWDED {
                    barred.retain(|_, until| *until > now);
                }
                barred.insert(network(peer), now + *wait);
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

/// For `Retry-After`, which takes whole seconds.
pub(super) fn seconds(wait: Duration) -> u64 {
    wait.as_secs() + 1
}
