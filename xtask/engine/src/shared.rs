//! What the clones of a [`Fleet`](crate::Fleet) share in one process. Losing any of it costs only requests and time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use onehost_core::audit::Intended;
use onehost_core::model::fault::Fault;
use onehost_core::model::ids::{ClassName, InstanceId, InstanceType};
use onehost_core::model::jwe::PublicKey;
use onehost_core::model::ledger::{AgentKey, Revocations, Shapes};
use onehost_core::model::signing;
use onehost_core::pool::review::Conclusions;
use onehost_core::provision::documents::DocumentKind;
use tokio::time::Instant;

use crate::Result;
use crate::launch::LaunchTarget;
use crate::pool::Event;
use crate::rate_limit::RateLimiter;
use crate::run_command::VerifiedDocument;

/// Templates and documents are pinned to a version, so a cached one cannot have changed. This bounds only how long a
/// newer version goes unnoticed.
const CACHE_LIFETIME: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Shared {
    pub rate_limiter: RateLimiter,
    pub documents: Cache<DocumentKind, VerifiedDocument>,
    pub launch_target: Cache<ClassName, LaunchTarget>,
    pub host_subnets: Cache<(), BTreeSet<String>>,
    /// The key that each host has given to this process.
    pub host_keys: Mutex<BTreeMap<InstanceId, PublicKey>>,
    pub agent_key: Cache<(), AgentKey>,
    pub public_key: Cache<(), signing::PublicKey>,
    pub shapes: OnceLock<BTreeMap<ClassName, Shapes>>,
    pub revocations: Cache<(), Arc<Revocations>>,
    pub intended: OnceLock<Intended>,
    /// The hosts that go into service if the next review finds nothing.
    pub awaiting_review: Mutex<BTreeSet<InstanceId>>,
    pub reviews: SharedRead<Conclusions>,
    /// When each instance type last had no capacity in each subnet.
    pub no_capacity: Mutex<BTreeMap<(InstanceType, String), (Instant, Fault)>>,
    pub events: Mutex<BTreeMap<Event, u64>>,
}

/// Ignores poisoning: no lock here guards anything that a panic could leave half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Cache<K, V>(tokio::sync::Mutex<BTreeMap<K, (Instant, V)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(tokio::sync::Mutex::default())
    }
}

impl<K: Ord, V: Clone> Cache<K, V> {
    /// Callers wait for one another, so that many of them cause one `read`.
    pub(crate) async fn get(&self, key: K, read: impl Future<Output = Result<V>>) -> Result<V> {
        self.get_within(CACHE_LIFETIME, key, read).await
    }

    /// [`Self::get`], for a value that may be no older than `lifetime`.
    pub(crate) async fn get_within(
        &self,
        lifetime: Duration,
        key: K,
        read: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let mut entries = self.0.lock().await;
        if let Some((at, value)) = entries.get(&key)
            && at.elapsed() < lifetime
        {
            return Ok(value.clone());
        }
        let value = Box::pin(read).await?;
        entries.insert(key, (Instant::now(), value.clone()));
        Ok(value)
    }
}

/// A read whose result is never older than the call for it, and which callers that wait at the same time share.
pub(crate) struct SharedRead<T> {
    begun: AtomicU64,
    latest: tokio::sync::Mutex<Option<(u64, Result<Arc<T>>)>>,
}

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        Self {
            begun: AtomicU64::new(0),
            latest: tokio::sync::Mutex::default(),
        }
    }
}

impl<T> SharedRead<T> {
    /// The result of `read`, or of another caller's that began after this call did.
    pub(crate) async fn get(&self, read: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let too_early = self.begun.load(Ordering::SeqCst);
        let mut latest = self.latest.lock().await;
        if let Some((_, result)) = latest.as_ref().filter(|(number, _)| *number > too_early) {
            return result.clone();
        }
        let number = self.begun.fetch_add(1, Ordering::SeqCst) + 1;
        let result = read.await.map(Arc::new);
        *latest = Some((number, result.clone()));
        result
    }
}
