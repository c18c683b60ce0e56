//! One `apply`, `destroy` or `pool install` at a time. The lock is an item of the ledger that its holder keeps
//! rewriting. A waiter times the silence on its own clock, so no two clocks have to agree.

use std::time::Duration;

use onehost_core::model::ledger::{Lock, Stored};
use tokio::time::{Instant, sleep, timeout_at};

use crate::retry::Backoff;
use crate::{Error, Fleet, Result};

/// How long to wait for another run. That one may itself wait half an hour for a single resource.
const WAIT_TIMEOUT: Duration = Duration::from_secs(3600);

/// Runs `work` under the lock, and drops it if the lock cannot be kept.
pub(crate) async fn hold<T>(
    fleet: &Fleet,
    lease: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let holder = Holder {
        fleet,
        lease,
        lock: Lock {
            holder: Some(fleet.random_token()),
            principal: fleet.identity.arn.clone(),
        },
    };
    let taken = holder.acquire().await?;
    let result = tokio::select! {
        // The heartbeat first: after a long pause, the work must not get in one more request.
        biased;
        error = holder.heartbeat(taken) => return Err(error),
        result = work => result,
    };
    if let Err(error) = holder
        .rewrite(Lock {
            holder: None,
            ..holder.lock.clone()
        })
        .await
    {
        tracing::warn!(
            "the lock was not released, and will lapse in {} s: {error}",
            lease.as_secs()
        );
    }
    result
}

struct Holder<'a> {
    fleet: &'a Fleet,
    lease: Duration,
    lock: Lock,
}

impl Holder<'_> {
    async fn read(&self) -> Result<Stored<Lock>> {
        let free = || {
            Stored::unwritten(Lock {
                holder: None,
                principal: String::new(),
            })
        };
        Ok(self.fleet.record(Lock::key()).await?.unwrap_or_else(free))
    }

    /// Takes the lock, and returns a time no later than that at which it was written.
    async fn acquire(&self) -> Result<Instant> {
        let mut backoff =
            Backoff::new(self.fleet.world(), WAIT_TIMEOUT).waiting_for("the other run to finish");
        let mut watched: Option<(u64, Instant)> = None;
        let mut attempted = Instant::now();
        loop {
            let stored = self.read().await?;
            if stored.record == self.lock {
                return Ok(attempted);
            }
            if watched.is_none() && stored.record.holder.is_some() {
                tracing::info!(
                    "{} is running apply, destroy or pool install on this fleet; waiting for it to finish, or to be silent for {} s",
                    stored.record.principal,
                    self.lease.as_secs()
                );
            }
            let since = watched
                .filter(|(revision, _)| *revision == stored.revision)
                .map_or_else(Instant::now, |(_, since)| since);
            watched = Some((stored.revision, since));
            if stored.record.holder.is_none() || since.elapsed() >= self.lease {
                attempted = Instant::now();
                if self
                    .fleet
                    .commit(&[stored.then(self.lock.clone()).put()])
                    .await?
                {
                    return Ok(attempted);
                }
            }
            if !backoff.wait().await {
                return Err(Error::failed(
                    format!(
                        "{} has held the fleet's lock for an hour",
                        stored.record.principal
                    ),
                    "let that run finish",
                ));
            }
        }
    }

    /// Returns only when the lock is lost. It gives up well before anybody may take it over.
    async fn heartbeat(&self, mut renewed: Instant) -> Error {
        loop {
            let beat = async {
                sleep(self.lease / 6).await;
                let started = Instant::now();
                self.rewrite(self.lock.clone()).await.map(|()| started)
            };
            let why = match timeout_at(renewed + self.lease * 3 / 4, beat).await {
                Ok(Ok(started)) => {
                    renewed = started;
                    continue;
                }
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it could not be renewed in time".into(),
            };
            return Error::failed(
                format!("stopped, because the fleet's lock was lost: {why}"),
                "run the command again",
            );
        }
    }

    async fn rewrite(&self, lock: Lock) -> Result<()> {
        // Two more tries, for a write of our own that landed late or whose reply was lost.
        for _ in 0..3 {
            let stored = self.read().await?;
            if stored.record == lock && lock.holder.is_none() {
                return Ok(());
            }
            if stored.record != self.lock {
                break;
            }
            if self
                .fleet
                .commit(&[stored.then(lock.clone()).put()])
                .await?
            {
                return Ok(());
            }
        }
        Err(Error::failed("another run took it", ""))
    }
}
