//! Retries, paging and waiting. Every loop here has a bound.

use std::time::Duration;

use onehost_core::model::fault::{Class, Fault};
use tokio::time::{Instant, sleep};

use crate::cloud::{Page, Reply, World};

/// How many requests of one sort are in flight at once.
pub const PARALLEL: usize = 8;
const MAX_PAGES: usize = 10_000;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const REPORT_EVERY: Duration = Duration::from_secs(30);

/// Pauses that grow, with jitter, until a deadline.
pub struct Backoff<'a> {
    world: &'a dyn World,
    what: Option<String>,
    started: Instant,
    reported: Instant,
    limit: Duration,
    pause: Duration,
}

impl<'a> Backoff<'a> {
    pub fn new(world: &'a dyn World, limit: Duration) -> Self {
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

    /// Says now and then what is being waited for.
    pub fn waiting_for(self, what: impl Into<String>) -> Self {
        Self {
            what: Some(what.into()),
            ..self
        }
    }

    pub fn starting_at(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    pub fn waited(&self) -> Duration {
        self.started.elapsed()
    }

    /// Makes the next pause a short one again.
    pub fn progress(&mut self) {
        self.pause = FIRST_PAUSE;
    }

    /// Pauses, or returns false if the time is up.
    pub async fn wait(&mut self) -> bool {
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
pub async fn retry<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl FnMut() -> F,
) -> Reply<T> {
    persist(world, 6, request).await
}

/// The same, for a request about something new: EC2 can list it, and still not find it for the next request.
pub async fn once_known<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl Fn() -> F,
) -> Reply<T> {
    let mut patience = Backoff::new(world, Duration::from_secs(60));
    loop {
        match retry(world, &request).await {
            Err(fault) if fault.class == Class::NotFound && patience.wait().await => {}
            reply => return reply,
        }
    }
}

/// Repeats a request only while it is certain that it was not performed.
pub async fn at_most_once<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    request: impl FnMut() -> F,
) -> Reply<T> {
    persist(world, 0, request).await
}

async fn persist<T, F: Future<Output = Reply<T>>>(
    world: &dyn World,
    mut unanswered: u32,
    mut request: impl FnMut() -> F,
) -> Reply<T> {
    let mut patience = Backoff::new(world, Duration::from_secs(120));
    loop {
        let fault = match request().await {
            Err(fault) if fault.class == Class::Throttled => fault,
            Err(fault) if fault.class == Class::Ambiguous && unanswered > 0 => {
                unanswered -= 1;
                fault
            }
            reply => return reply,
        };
        tracing::debug!("retrying after {fault}");
        if !patience.wait().await {
            return Err(fault);
        }
    }
}

/// Every page, or a fault: a part of a listing is never passed off as the whole.
pub async fn pages<T, F: Future<Output = Reply<Page<T>>>>(
    world: &dyn World,
    request: impl Fn(Option<String>) -> F,
) -> Reply<Vec<T>> {
    let (mut items, mut token) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let page = retry(world, || request(token.clone())).await?;
        items.extend(page.items);
        token = page.next.filter(|next| !next.is_empty());
        if token.is_none() {
            return Ok(items);
        }
    }
    Err(Fault::malformed("a listing", "last page"))
}

/// Takes a fault of one of `classes` for success.
pub fn tolerate(reply: Reply<()>, classes: &[Class]) -> Reply<()> {
    reply.or_else(|fault| {
        if classes.contains(&fault.class) {
            Ok(())
        } else {
            Err(fault)
        }
    })
}
