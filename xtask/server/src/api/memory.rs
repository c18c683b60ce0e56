//! Bounds the memory that sandboxes' output and listings take in one manager.

use std::sync::Mutex;

use async_trait::async_trait;
use onehost_core::model::ids::OwnerName;
use onehost_engine::sandbox::MemoryBudget;

use crate::lock;
use crate::semaphore::{KeyedSemaphore, Limits, Permit};

/// In bytes. An owner can hold two answers of the largest size, 32 MiB, and it takes four owners to use up the total.
const LIMITS: Limits = Limits {
    per_key: 64 << 20,
    total: 256 << 20,
};
/// An answer of up to this size is not counted, so it never waits for a slow reader. The limit on connections bounds
/// their sum.
const SMALL_BYTES: u64 = 64 << 10;

/// The memory that one request holds. It is released when this is dropped.
pub(crate) struct MemoryReservation {
    memory: KeyedSemaphore,
    owner: OwnerName,
    held: Mutex<Option<Permit>>,
}

impl MemoryReservation {
    pub(crate) fn new(memory: &KeyedSemaphore, owner: &OwnerName) -> Self {
        Self {
            memory: memory.clone(),
            owner: owner.clone(),
            held: Mutex::default(),
        }
    }
}

#[async_trait]
impl MemoryBudget for MemoryReservation {
    /// It waits and never refuses: a command has run by now, and a client that is refused may run it again.
    async fn reserve(&self, bytes: u64) {
        // To wait while holding some could leave every request waiting for the others.
        lock(&self.held).take();
        if bytes > SMALL_BYTES {
            let (count, owner) = (bytes.min(LIMITS.per_key.into()) as u32, self.owner.as_str());
            let permit = self.memory.acquire_many(count, owner, LIMITS).await;
            *lock(&self.held) = Some(permit);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn large_answers_wait_for_their_owners_share_and_for_the_whole() {
        let memory = KeyedSemaphore::default();
        let ask = |owner: &str, bytes: u64| {
            let reservation = MemoryReservation::new(&memory, &owner.parse().unwrap());
            reservation
                .reserve(bytes)
                .now_or_never()
                .map(|()| reservation)
        };
        let (largest, large) = (32 << 20, SMALL_BYTES + 1);
        let mut held = vec![ask("red", largest).unwrap(), ask("red", largest).unwrap()];
        assert!(ask("red", large).is_none());
        for owner in ["green", "blue", "grey"].repeat(2) {
            held.push(ask(owner, largest).unwrap());
        }
        assert!(ask("late", large).is_none());
        assert!(ask("late", SMALL_BYTES).is_some() && ask("red", SMALL_BYTES).is_some());

        let late = MemoryReservation::new(&memory, &"late".parse().unwrap());
        tokio::join!(late.reserve(largest), async { drop(held.remove(0)) });
        assert!(ask("red", large).is_none());
        drop(late);
        assert!(ask("red", largest).is_some());
    }
}
