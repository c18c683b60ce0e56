//! The memory that sandboxes' output and listings may take in one manager.

use std::sync::Mutex;

use async_trait::async_trait;
use onehost_core::model::ids::OwnerName;
use onehost_engine::sandbox::MemoryBudget;

use crate::rates::lock;
use crate::seats::{Seat, Seats};

const ALL_BYTES: u32 = 256 << 20;
const AN_OWNERS_BYTES: u32 = 64 << 20;
/// Up to this much never waits for a slow reader. The limit on connections bounds its sum.
const SMALL_BYTES: u64 = 64 << 10;

/// One request's part of it, which is given back when this is dropped.
pub struct Share {
    memory: Seats,
    owner: OwnerName,
    held: Mutex<Vec<Seat>>,
}

impl Share {
    pub fn of(memory: &Seats, owner: &OwnerName) -> Self {
        Self {
            memory: memory.clone(),
            owner: owner.clone(),
            held: Mutex::default(),
        }
    }
}

#[async_trait]
impl MemoryBudget for Share {
    /// It waits and never refuses: a command has run by now, and a client that is refused may run it again.
    async fn reserve(&self, bytes: u64) {
        if bytes > SMALL_BYTES {
            let width = bytes.min(AN_OWNERS_BYTES.into()) as u32;
            let (memory, owner) = (&self.memory, self.owner.as_str());
            let seat = memory.wait_for_wide(width, owner, AN_OWNERS_BYTES, ALL_BYTES);
            let seat = seat.await;
            lock(&self.held).push(seat);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn large_answers_wait_for_their_owners_share_and_for_the_whole() {
        let memory = Seats::default();
        let ask = |owner: &str, bytes: u64| {
            let share = Share::of(&memory, &owner.parse().unwrap());
            share.reserve(bytes).now_or_never().map(|()| share)
        };
        let (largest, large) = (32 << 20, SMALL_BYTES + 1);
        let mut held = vec![ask("red", largest).unwrap(), ask("red", largest).unwrap()];
        assert!(ask("red", large).is_none());
        for owner in ["green", "blue", "grey"].repeat(2) {
            held.push(ask(owner, largest).unwrap());
        }
        assert!(ask("late", large).is_none());
        assert!(ask("late", SMALL_BYTES).is_some() && ask("red", SMALL_BYTES).is_some());

        let late = Share::of(&memory, &"late".parse().unwrap());
        tokio::join!(late.reserve(largest), async { drop(held.remove(0)) });
        assert!(ask("red", large).is_none());
        drop(late);
        assert!(ask("red", largest).is_some());
    }
}
