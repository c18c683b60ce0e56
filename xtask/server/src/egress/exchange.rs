//! A connection to a name that has been reached: its sizes, and when it has to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use onehost_core::model::domain::Domain;
use onehost_core::sandbox::egress::Outcome;
use tokio::time::{Sleep, sleep, sleep_until};

use super::Client;
use super::log::AttemptLog;
use super::rules::CurrentRules;

/// The load balancer forgets a connection after 350 seconds without a byte, and tells neither end.
const IDLE_MINUTES: u32 = 6;

/// Which way bytes go, as the sandbox sees it.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Received,
    Sent,
}

/// A connection to a name that has been reached. Its sizes are logged when it is dropped.
pub(super) struct Exchange {
    client: Arc<Client>,
    logged: AttemptLog,
    domain: Domain,
    sent: AtomicU64,
    received: AtomicU64,
}

impl Exchange {
    /// Logs that `domain` has been reached.
    pub(super) fn begin(client: Arc<Client>, mut logged: AttemptLog, domain: Domain) -> Arc<Self> {
        logged.record(Outcome::Reached);
        Arc::new(Self {
            client,
            logged,
            domain,
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
        })
    }

    /// Counts bytes that have been moved. Returns the pause that keeps its sandbox to its share of the bandwidth, if any.
    pub(super) fn moved(&self, direction: Direction, bytes: usize) -> Option<Sleep> {
        let total = match direction {
            Direction::Received => &self.received,
            Direction::Sent => &self.sent,
        };
        total.fetch_add(bytes as u64, Relaxed);
        self.client.share.moved(bytes).map(sleep_until)
    }

    fn sizes(&self) -> (u64, u64) {
        (self.sent.load(Relaxed), self.received.load(Relaxed))
    }

    /// Completes when its name is no longer allowed, or it has long been idle.
    pub(super) async fn revoked_or_idle(&self) {
        let mut rules = self.client.proxy.rules.clone();
        let is_closed = |it: &CurrentRules| !it.iter().any(|it| it.rules.allows(&self.domain));
        let idle = async {
            let (mut sizes, mut minutes) = (self.sizes(), 0);
            while minutes < IDLE_MINUTES {
                sleep(Duration::from_secs(60)).await;
                let before = std::mem::replace(&mut sizes, self.sizes());
                minutes = if before == sizes { minutes + 1 } else { 0 };
            }
        };
        tokio::select! {
            _ = async { rules.wait_for(is_closed).await.is_ok() } => {}
            () = idle => {}
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.logged.write(Outcome::Reached, Some(self.sizes()));
    }
}
