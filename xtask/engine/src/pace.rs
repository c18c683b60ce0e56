//! Keeps one process within AWS's request rates, which are token buckets for each action.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use onehost_core::model::fault::Class;
use tokio::time::{Instant, sleep};

use crate::cloud::{PowerAction, Reply};

/// Requests do not arrive as evenly as they leave, so a little of each rate is left unused.
const SHARE: f64 = 0.97;
/// Launches, starts, stops and terminations each have a second bucket, of this many instances.
const INSTANCES: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rate {
    Describe,
    Launch,
    PowerAction(PowerAction),
    Tag,
    Send,
    Poll,
    History,
}

impl Rate {
    /// The burst and the refill a second for requests, and the refill for instances.
    fn limits(self) -> (f64, f64, f64) {
        match self {
            Self::Describe => (100.0, 20.0, 1.0),
            Self::Launch | Self::PowerAction(PowerAction::Start) => (5.0, 2.0, 2.0),
            Self::PowerAction(PowerAction::Stop) => (50.0, 5.0, 20.0),
            Self::PowerAction(PowerAction::Terminate) => (100.0, 5.0, 20.0),
            Self::Tag => (100.0, 10.0, 1.0),
            // AWS publishes no rate for Run Command. These three are guesses.
            Self::Send => (50.0, 10.0, 1.0),
            Self::Poll => (100.0, 30.0, 1.0),
            Self::History => (40.0, 10.0, 1.0),
        }
    }
}

struct Bucket {
    burst: f64,
    refill: f64,
    /// Below zero while requests wait for their turn.
    level: f64,
    at: Instant,
}

impl Bucket {
    fn full(burst: f64, refill: f64) -> Self {
        let burst = (burst * SHARE).floor();
        Self {
            burst,
            refill: refill * SHARE,
            level: burst,
            at: Instant::now(),
        }
    }

    fn refilled(&mut self) -> &mut Self {
        let now = Instant::now();
        self.level = (self.level + (now - self.at).as_secs_f64() * self.refill).min(self.burst);
        self.at = now;
        self
    }

    /// Returns how long it is until the tokens are there.
    fn take(&mut self, tokens: f64) -> Duration {
        self.refilled().level -= tokens;
        Duration::from_secs_f64((-self.level / self.refill).max(0.0))
    }
}

#[derive(Default)]
pub(crate) struct RateLimiter(Mutex<BTreeMap<Rate, [Bucket; 2]>>);

impl RateLimiter {
    fn with<T>(&self, rate: Rate, work: impl FnOnce(&mut Bucket, &mut Bucket) -> T) -> T {
        let (burst, refill, instance_refill) = rate.limits();
        let mut buckets = crate::memory::lock(&self.0);
        let [requests, instances] = buckets.entry(rate).or_insert_with(|| {
            [
                Bucket::full(burst, refill),
                Bucket::full(INSTANCES, instance_refill),
            ]
        });
        work(requests, instances)
    }

    /// Sends `request`, which acts on `count` instances, when its turn comes.
    pub async fn paced<T>(
        &self,
        rate: Rate,
        count: u32,
        request: impl Future<Output = Reply<T>>,
    ) -> Reply<T> {
        let count = f64::from(count);
        let turn = self.with(rate, |requests, instances| {
            requests.take(1.0).max(instances.take(count))
        });
        if !turn.is_zero() {
            sleep(turn).await;
        }
        let reply = request.await;
        if let Err(fault) = &reply {
            self.with(rate, |requests, instances| match fault.class {
                // Others in the account draw on the same buckets.
                Class::Throttled => {
                    requests.level = requests.refilled().level.min(0.0);
                    instances.level += count;
                }
                Class::Ambiguous => {}
                _ => instances.level += count,
            });
        }
        reply
    }

    /// For how many instances a request would not have to wait.
    pub fn allowance(&self, rate: Rate) -> usize {
        self.with(rate, |_, instances| {
            instances.refilled().level.max(0.0) as usize
        })
    }
}
