//! The connections of a listener that are waiting for a request. When the listener is full, the one that has waited
//! longest is closed, so that clients who send nothing cannot keep others out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::lock;

#[derive(Default)]
pub(crate) struct IdleConnections {
    /// By the order in which they became idle.
    waiting: Mutex<BTreeMap<u64, Arc<Notify>>>,
    turns: AtomicU64,
}

impl IdleConnections {
    /// Follows a new connection, which starts idle.
    pub(crate) fn track(self: &Arc<Self>) -> Arc<Tracked> {
        let tracked = Arc::new(Tracked {
            all: self.clone(),
            turn: AtomicU64::new(0),
            closing: Arc::default(),
        });
        tracked.become_idle();
        tracked
    }

    /// Has the connection that has been idle longest close, if there is one.
    pub(crate) fn close_oldest(&self) {
        if let Some((_, closing)) = lock(&self.waiting).pop_first() {
            closing.notify_one();
        }
    }
}

/// One connection.
pub(crate) struct Tracked {
    all: Arc<IdleConnections>,
    turn: AtomicU64,
    closing: Arc<Notify>,
}

impl Tracked {
    /// Keeps the connection open until the result is dropped.
    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        self.leave();
        Busy(self.clone())
    }

    /// Completes when the connection is to make room for another.
    pub(crate) async fn closing(&self) {
        self.closing.notified().await;
    }

    fn become_idle(&self) {
        let turn = self.all.turns.fetch_add(1, Ordering::Relaxed);
        self.turn.store(turn, Ordering::Relaxed);
        lock(&self.all.waiting).insert(turn, self.closing.clone());
    }

    fn leave(&self) {
        lock(&self.all.waiting).remove(&self.turn.load(Ordering::Relaxed));
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.leave();
    }
}

/// A request that is being answered.
pub(crate) struct Busy(Arc<Tracked>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.become_idle();
    }
}
