//! Retries, paging and waiting. Every loop here has a bound.

use std::time::Duration;

use onehost_core::model::fault::{Class, Fault};
use tokio::time::{Instant, sleep};

use crate::cloud::{Page, Reply, World};
use crate::watchdog::SILENCE_LIMIT;

/// EC2 takes at most this many filter values in one request.
pub(crate) const MAX_FILTER_VALUES: usize = 200;
/// How long a listing may trail a write. AWS gives no bound; it is usually seconds.
pub(crate) const VISIBILITY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a ledger write is retried while others keep winning. Each try is two requests, so a minute means a fault.
pub(crate) const CONTENTION_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a throttled request is retried. EC2's request buckets refill within seconds, but others draw on them too.
pub(crate) const THROTTLE_TIMEOUT: Duration = Duration::from_secs(120);
/// How often a request that got no answer is repeated. Each may have taken a whole timeout, so an outage soon ends it.
pub(crate) const MAX_UNANSWERED: u32 = 6;
/// How many requests of one sort are in flight at once: enough to hide latency, and well within EC2's bursts of 50 or more.
pub(crate) const MAX_CONCURRENT_REQUESTS: usize = 8;
/// Far more than any real listing has. It only ends one whose page tokens go round in a circle.
const MAX_PAGES: usize = 10_000;
/// Short, because most waits are for a command's result, which a user is waiting for too.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// Bounds how late the end of a long wait is noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Often enough to show that a command is alive, without filling its log.
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Exponential backoff with jitter, until a time limit.
pub(crate) struct Backoff<'a> {
    world: &'a dyn World,
    what: Option<String>,
    started: Instant,
    reported: Instant,
    limit: Duration,
    pause: Duration,
}

impl<'a> Backoff<'a> {
    pub(crate) fn new(world: &'a dyn World, limit: Duration) -> Self {
        let now = Instant::now();
        Self {
            world,
            what: None,
            started: now,
            reported: now,
            limit,
            pause: FIRST_PAUSE,
        }
    }

    /// Logs what is being waited for, now and then.
    pub(crate) fn waiting_for(self, what: impl Into<String>) -> Self {
        Self {
            what: Some(what.into()),
            ..self
        }
    }

    pub(crate) fn starting_at(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    pub(crate) fn waited(&self) -> Duration {
        self.started.elapsed()
    }

    pub(crate) fn has_paused(&self) -> bool {
        self.pause > FIRST_PAUSE
    }

    /// Makes the next pause a short one again.
    pub(crate) fn reset(&mut self) {
        self.pause = FIRST_PAUSE;
    }

    /// Pauses, or returns false if the time is up.
    pub(crate) async fn wait(&mut self) -> bool {
        if self.waited() >= self.limit {
            return false;
        }
        if let Some(what) = self
            .what
            .as_ref()
            .filter(|_| self.reported.elapsed() >= REPORT_EVERY)
        {
            tracing::info!("still waiting for {what} ({} s)", self.waited().as_secs());
            self.reported = Instant::now();
        }
        let jitter = 0.75 + (self.world.random() % 500) as f64 / 1000.0;
        sleep(self.pause.mul_f64(jitter)).await;
        self.pause = self.pause.mul_f64(1.6).min(LONGEST_PAUSE);
        true
    }
}

/// Repeats a request that was throttled or not answered. Only for requests that are safe to repeat.
pub(crate) async fn retry<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl FnMut() -> F,
) -> Reply<T> {
    retry_with(world, MAX_UNANSWERED, request).await
}

/// Like [`retry`], and also while the resource is not found: EC2 can list a new one, and not know it in the next
/// request.
pub(crate) async fn retry_until_visible<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl Fn() -> F,
) -> Reply<T> {
    let mut backoff = Backoff::new(world, VISIBILITY_TIMEOUT);
    loop {
        match retry(world, &request).await {
            Err(fault) if fault.class == Class::NotFound && backoff.wait().await => {}
            reply => return reply,
        }
    }
}

/// Repeats a request only while it is certain that it was not performed.
pub(crate) async fn at_most_once<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl FnMut() -> F,
) -> Reply<T> {
    retry_with(world, 0, request).await
}

async fn retry_with<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    mut unanswered: u32,
    mut request: impl FnMut() -> F,
) -> Reply<T> {
    let mut backoff = Backoff::new(world, THROTTLE_TIMEOUT);
    let begun = Instant::now();
    let gives_up = |fault: &Fault| {
        fault.is_outage() || (fault.is_silence() && begun.elapsed() >= SILENCE_LIMIT)
    };
    loop {
        let fault = match request().await {
            Err(fault) if fault.class == Class::Throttled => fault,
            Err(fault)
                if fault.class == Class::Ambiguous && unanswered > 0 && !gives_up(&fault) =>
            {
                unanswered -= 1;
                fault
            }
            reply => return reply,
        };
        tracing::debug!("retrying after {fault}");
        if !backoff.wait().await {
            return Err(fault);
        }
    }
}

/// Every page, or a fault: a part of a listing is never passed off as the whole.
pub(crate) async fn pages<T, F: Future<Output = Reply<Page<T>>>>(
    world: &dyn World,
    request: impl Fn(Option<String>) -> F,
) -> Reply<Vec<T>> {
    let mut items = Vec::new();
    each_page(world, request, |page| items.extend(page)).await?;
    Ok(items)
}

/// The same, for a caller that takes in each page as it comes.
pub(crate) async fn each_page<T, F: Future<Output = Reply<Page<T>>>>(
    world: &dyn World,
    request: impl Fn(Option<String>) -> F,
    mut take: impl FnMut(Vec<T>),
) -> Reply<()> {
    let mut token = None;
    for _ in 0..MAX_PAGES {
        let page = retry(world, || request(token.clone())).await?;
        take(page.items);
        token = page.next.filter(|next| !next.is_empty());
        if token.is_none() {
            return Ok(());
        }
    }
    Err(Fault::malformed("a listing", "last page"))
}

/// Treats a fault of one of `classes` as success.
pub(crate) fn tolerate(reply: Reply<()>, classes: &[Class]) -> Reply<()> {
    reply.or_else(|fault| {
        if classes.contains(&fault.class) {
            Ok(())
        } else {
            Err(fault)
        }
    })
}
