//! A semaphore with a limit for each key, such as an owner, and one for all keys together.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::lock;

/// The limits come with each call, because they follow the published configuration.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub per_key: u32,
    pub total: u32,
}

impl Limits {
    /// With no limit on the total.
    pub(crate) fn per_key(per_key: u32) -> Self {
        let total = u32::MAX;
        Self { per_key, total }
    }
}

#[derive(Clone, Default)]
pub(crate) struct KeyedSemaphore(Arc<Shared>);

#[derive(Default)]
struct Shared {
    held: Mutex<HashMap<String, u32>>,
    released: Notify,
}

/// Released when it is dropped.
pub(crate) struct Permit {
    shared: Arc<Shared>,
    key: String,
    count: u32,
}

impl KeyedSemaphore {
    pub(crate) fn try_acquire(&self, key: &str, limits: Limits) -> Option<Permit> {
        self.try_acquire_many(1, key, limits)
    }

    fn try_acquire_many(&self, count: u32, key: &str, limits: Limits) -> Option<Permit> {
        let mut held = lock(&self.0.held);
        let own = held.get(key).copied().unwrap_or(0) + count;
        (own <= limits.per_key && held.values().sum::<u32>() + count <= limits.total).then(|| {
            held.insert(key.into(), own);
            let (shared, key) = (self.0.clone(), key.into());
            Permit { shared, key, count }
        })
    }

    pub(crate) async fn acquire(&self, key: &str, limits: Limits) -> Permit {
        self.acquire_many(1, key, limits).await
    }

    pub(crate) async fn acquire_many(&self, count: u32, key: &str, limits: Limits) -> Permit {
        let attempt = || self.try_acquire_many(count, key, limits);
        self.until(attempt).await
    }

    /// Completes when no permit is held.
    pub(crate) async fn idle(&self) {
        let attempt = || lock(&self.0.held).is_empty().then_some(());
        self.until(attempt).await;
    }

    async fn until<T>(&self, attempt: impl Fn() -> Option<T>) -> T {
        loop {
            let released = self.0.released.notified();
            match attempt() {
                Some(result) => return result,
                None => released.await,
            }
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut held = lock(&self.shared.held);
        if let Some((key, own)) = held.remove_entry(&self.key)
            && own > self.count
        {
            held.insert(key, own - self.count);
        }
        self.shared.released.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_gets_a_share_and_all_together_no_more_than_the_whole() {
        let (semaphore, per_key, total) = (KeyedSemaphore::default(), 2, 3);
        let limits = Limits { per_key, total };
        let mut held: Vec<_> = ["a", "a", "a", "b", "b"]
            .map(|key| semaphore.try_acquire(key, limits))
            .into();
        let given: Vec<_> = held.iter().map(Option::is_some).collect();
        assert_eq!(given, [true, true, false, true, false]);
        let (permit, ()) = tokio::join!(semaphore.acquire("b", limits), async { held.clear() });
        tokio::join!(semaphore.idle(), async { drop(permit) });
    }
}
