//! One `apply`, `destroy` or `pool install` at a time. The lock is an item of the ledger that its holder keeps
//! rewriting. A waiter times the silence on its own clock, so no two clocks have to agree.

use std::time::Duration;

use onehost_core::model::ledger::{Lock, Stored};
use onehost_core::provision::blueprint::ledger_address;
use tokio::time::{Instant, sleep, timeout_at};

use crate::retry::Backoff;
use crate::{Error, Fleet, Result};

/// How long to wait for another run. That one may itself wait half an hour for a single resource.
const WAIT_TIMEOUT: Duration = Duration::from_secs(3600);

/// What keeps other runs away from one that deletes resources.
#[derive(Clone)]
pub(crate) enum Guard {
    /// It holds the lock, as this holder.
    Lock(Lock),
    /// There is no ledger to hold a lock in. Any other run would begin by making one.
    NoLedger,
}

impl Fleet {
    /// Fails if another run may have begun. It comes just before each deletion: the heartbeat alone would miss a
    /// machine that was suspended, whose clock stood still.
    pub(crate) async fn require_guard(&self) -> Result<()> {
        let holds = match &self.guard {
            None => true,
            Some(Guard::Lock(own)) => {
                let stored = self.record::<Lock>(Lock::key()).await?;
                stored.is_some_and(|it| it.record == *own)
            }
            Some(Guard::NoLedger) => {
                let account = self.observe_one(&ledger_address(), None).await?;
                account.get(&ledger_address()).is_none()
            }
        };
        holds
            .then_some(())
            .ok_or_else(|| lost("another run has begun"))
    }

    pub(super) fn guarded_by(&self, guard: Guard) -> Self {
        Self {
            guard: Some(guard),
            ..self.clone()
        }
    }
}

fn lost(why: &str) -> Error {
    Error::failed(
        format!("stopped, because the fleet's lock was lost: {why}"),
        "look at the fleet, and run the command again",
    )
}

/// Runs `work` under the lock, and drops it if the lock cannot be kept. `work` is given the fleet with its [`Guard`].
pub(crate) async fn hold<T, F: Future<Output = Result<T>>>(
    fleet: &Fleet,
    lease: Duration,
    work: impl FnOnce(Fleet) -> F,
) -> Result<T> {
    hold_and(fleet, lease, work, |_| true).await
}

/// [`hold`], for work that may end by deleting the ledger. The lock is released only if `has_ledger` says so of its result.
pub(super) async fn hold_and<T, F: Future<Output = Result<T>>>(
    fleet: &Fleet,
    lease: Duration,
    work: impl FnOnce(Fleet) -> F,
    has_ledger: impl FnOnce(&T) -> bool,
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
        result = work(fleet.guarded_by(Guard::Lock(holder.lock.clone()))) => result,
    };
    let free = Lock {
        holder: None,
        ..holder.lock.clone()
    };
    if result.as_ref().ok().is_none_or(has_ledger)
        && let Err(error) = holder.rewrite(free).await
        && !fleet.ledger_is_gone().await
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
            return lost(&why);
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
