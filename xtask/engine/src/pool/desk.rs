//! The hosts that this process last saw on offer, so that a claim needs no read. Whatever has
//! changed since, the claim's own conditions catch.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use onehost_core::model::ids::RequestId;
use onehost_core::model::ledger::{Slot, Stored};
use onehost_core::pool::Offer;
use tokio::time::Instant;

use super::{PoolStatus, status};
use crate::memory::lock;
use crate::{Fleet, Result};

/// A claim's conditions do not cover a host that has died, so offers are not kept for long.
const FRESH: Duration = Duration::from_secs(30);

/// The leader takes hosts from one end and the others from the other, so that they seldom meet.
#[derive(Clone, Copy)]
pub(crate) enum Pick {
    First,
    Last,
    Any(usize),
}

#[derive(Default)]
pub(crate) struct ReadyHostCache {
    surveys_begun: AtomicU64,
    latest: tokio::sync::Mutex<Option<(u64, Result<Arc<PoolStatus>>)>>,
    shelf: Mutex<Shelf>,
}

#[derive(Default)]
struct Shelf {
    offers: Vec<Offer>,
    seen: Option<Instant>,
    /// The index and revision of each offer that a claim of this process has tried or is trying.
    taken: BTreeSet<(u32, u64)>,
}

fn key(slot: &Stored<Slot>) -> (u32, u64) {
    (slot.record.index, slot.revision)
}

/// An offer that no other claim of this process gets. Dropping it puts it back.
pub(crate) struct Held<'a> {
    desk: &'a ReadyHostCache,
    pub slot: Stored<Slot>,
    spent: bool,
}

impl Held<'_> {
    pub fn spend(mut self) {
        self.spent = true;
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if !self.spent {
            lock(&self.desk.shelf).taken.remove(&key(&self.slot));
        }
    }
}

impl ReadyHostCache {
    /// A survey that began after this call did. All who wait for one at the same time share it.
    pub async fn survey(&self, fleet: &Fleet) -> Result<Arc<PoolStatus>> {
        let too_early = self.surveys_begun.load(Ordering::SeqCst);
        let mut latest = self.latest.lock().await;
        if let Some((_, result)) = latest.as_ref().filter(|(number, _)| *number > too_early) {
            return result.clone();
        }
        let (number, begun) = (
            self.surveys_begun.fetch_add(1, Ordering::SeqCst) + 1,
            Instant::now(),
        );
        let result = Box::pin(status(fleet)).await.map(Arc::new);
        if let Ok(status) = &result {
            let offers = status.decision.offers.clone();
            let offered: BTreeSet<_> = offers.iter().map(|offer| key(&offer.slot)).collect();
            let mut shelf = lock(&self.shelf);
            shelf.taken.retain(|taken| offered.contains(taken));
            (shelf.offers, shelf.seen) = (offers, Some(begun));
        }
        *latest = Some((number, result.clone()));
        result
    }

    /// After a claim lost a race: other offers are likely to be gone too.
    pub fn distrust(&self) {
        lock(&self.shelf).seen = None;
    }

    pub fn is_fresh(&self) -> bool {
        lock(&self.shelf)
            .seen
            .is_some_and(|seen| seen.elapsed() < FRESH)
    }

    pub fn take(&self, request: &RequestId, pick: Pick) -> Option<Held<'_>> {
        let mut shelf = lock(&self.shelf);
        let rank = |offer: &Offer| match &offer.reserved_for {
            _ if shelf.taken.contains(&key(&offer.slot)) => None,
            Some(other) if other != request => None,
            reserved => Some((offer.outdated, reserved.is_none())),
        };
        let best = shelf.offers.iter().filter_map(rank).min()?;
        let equal: Vec<&Offer> = shelf
            .offers
            .iter()
            .filter(|offer| rank(offer) == Some(best))
            .collect();
        let index = match pick {
            Pick::First => 0,
            Pick::Last => equal.len() - 1,
            Pick::Any(random) => random % equal.len(),
        };
        let slot = equal[index].slot.clone();
        shelf.taken.insert(key(&slot));
        Some(Held {
            desk: self,
            slot,
            spent: false,
        })
    }
}
