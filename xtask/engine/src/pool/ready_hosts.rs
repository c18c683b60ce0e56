//! The ready hosts that this process last saw, so that a claim needs no read. The conditions of the claim's write catch
//! whatever has changed since.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use onehost_core::model::ids::{ClassName, RequestId};
use onehost_core::model::ledger::{HostAddress, Slot, Stored};
use onehost_core::pool::Offer;
use tokio::time::Instant;

use super::{PoolStatus, status};
use crate::shared::{SharedRead, lock};
use crate::{Fleet, Result};

/// A claim's conditions do not notice a host that has died, so offers expire. This is three of an idle manager's
/// surveys.
pub(crate) const MAX_AGE: Duration = Duration::from_secs(30);

/// Which of several equal offers to take. The leader takes from one end and other managers from the other, so that they
/// seldom contend.
#[derive(Clone, Copy)]
pub(crate) enum Pick {
    First,
    Last,
    Any(usize),
}

#[derive(Default)]
pub(crate) struct ReadyHostCache {
    surveys: SharedRead<PoolStatus>,
    cached: Mutex<Offers>,
}

#[derive(Default)]
struct Offers {
    offers: Vec<Offer>,
    seen: Option<Instant>,
    /// The index and revision of each offer that a claim of this process has tried or is trying.
    taken: BTreeSet<(u32, u64)>,
}

fn key(slot: &Stored<Slot>) -> (u32, u64) {
    (slot.record.index, slot.revision)
}

/// An offer that no other claim of this process gets. Dropping it puts it back.
pub(crate) struct HeldOffer<'a> {
    cache: &'a ReadyHostCache,
    pub slot: Stored<Slot>,
    pub address: Option<HostAddress>,
    consumed: bool,
}

impl HeldOffer<'_> {
    pub(crate) fn consume(mut self) {
        self.consumed = true;
    }
}

impl Drop for HeldOffer<'_> {
    fn drop(&mut self) {
        if !self.consumed {
            lock(&self.cache.cached).taken.remove(&key(&self.slot));
        }
    }
}

impl ReadyHostCache {
    /// Reads the pool, by a survey that began after this call did. Callers that wait at the same time share one.
    pub(crate) async fn survey(&self, fleet: &Fleet) -> Result<Arc<PoolStatus>> {
        let survey = async {
            let begun = Instant::now();
            let status = status(fleet).await?;
            let offers = status.decision.offers.clone();
            let offered: BTreeSet<_> = offers.iter().map(|offer| key(&offer.slot)).collect();
            let mut cached = lock(&self.cached);
            cached.taken.retain(|taken| offered.contains(taken));
            // Offers are kept only while a manager would withdraw one that fails.
            let is_reviewed = status.is_reviewed(&fleet.config().pool);
            (cached.offers, cached.seen) = (offers, is_reviewed.then_some(begun));
            Ok(status)
        };
        self.surveys.get(Box::pin(survey)).await
    }

    /// For a claim that lost a race, after which other offers are likely to be gone too.
    pub(crate) fn invalidate(&self) {
        lock(&self.cached).seen = None;
    }

    pub(crate) fn is_fresh(&self) -> bool {
        lock(&self.cached)
            .seen
            .is_some_and(|seen| seen.elapsed() < MAX_AGE)
    }

    pub(crate) fn take(
        &self,
        class: &ClassName,
        request: &RequestId,
        pick: Pick,
        can_wait: bool,
    ) -> Option<HeldOffer<'_>> {
        let mut cached = lock(&self.cached);
        let rank = |offer: &Offer| match &offer.reserved_for {
            _ if offer.class != *class => None,
            _ if cached.taken.contains(&key(&offer.slot)) => None,
            _ if offer.differs && can_wait => None,
            Some(other) if other != request => None,
            reserved => Some((offer.differs, offer.outdated, reserved.is_none())),
        };
        let best = cached.offers.iter().filter_map(rank).min()?;
        let equal: Vec<&Offer> = cached
            .offers
            .iter()
            .filter(|offer| rank(offer) == Some(best))
            .collect();
        let index = match pick {
            Pick::First => 0,
            Pick::Last => equal.len() - 1,
            Pick::Any(random) => random % equal.len(),
        };
        let (slot, address) = (equal[index].slot.clone(), equal[index].address);
        cached.taken.insert(key(&slot));
        Some(HeldOffer {
            cache: self,
            slot,
            address,
            consumed: false,
        })
    }
}
