//! Keeps one process within AWS's request rates, which are token buckets for each action.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use onehost_core::model::fault::Class;
use tokio::time::{Instant, sleep};

use crate::cloud::{PowerAction, Reply};

/// The fraction of each rate that is used. Requests do not arrive as evenly as they leave, so a little is left over.
const HEADROOM: f64 = 0.97;
/// EC2 gives launches, starts, stops and terminations each a second bucket, of this many instances.
const INSTANCE_BURST: f64 = 1000.0;

/// The requests that share one of AWS's token buckets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RateClass {
    Describe,
    Launch,
    PowerAction(PowerAction),
    Tag,
    Send,
    Poll,
    History,
    CloudTrail,
}

impl RateClass {
    /// The burst of requests, their refill per second, and the refill of instances. EC2's are its published defaults.
    fn limits(self) -> (f64, f64, f64) {
        match self {
            Self::Describe => (100.0, 20.0, 1.0),
            Self::Launch | Self::PowerAction(PowerAction::Start) => (5.0, 2.0, 2.0),
            Self::PowerAction(PowerAction::Stop) => (50.0, 5.0, 20.0),
            Self::PowerAction(PowerAction::Terminate) => (100.0, 5.0, 20.0),
            Self::Tag => (100.0, 10.0, 1.0),
            // For the whole account in one region, and it cannot be raised.
            Self::CloudTrail => (2.0, 2.0, 1.0),
            // AWS publishes no rate for Run Command. These three are guesses.
            Self::Send => (50.0, 10.0, 1.0),
            Self::Poll => (100.0, 30.0, 1.0),
            Self::History => (40.0, 10.0, 1.0),
        }
    }
}

struct TokenBucket {
    burst: f64,
    refill: f64,
    /// Below zero while requests wait for their turn.
    level: f64,
    at: Instant,
}

impl TokenBucket {
    fn full(burst: f64, refill: f64) -> Self {
        let burst = (burst * HEADROOM).floor();
        Self {
            burst,
            refill: refill * HEADROOM,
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

    /// Takes `tokens`, and returns how long it is until they are there.
    fn take(&mut self, tokens: f64) -> Duration {
        self.refilled().level -= tokens;
        Duration::from_secs_f64((-self.level / self.refill).max(0.0))
    }
}

#[derive(Default)]
pub(crate) struct RateLimiter(Mutex<BTreeMap<RateClass, [TokenBucket; 2]>>);

impl RateLimiter {
    fn with<T>(
        &self,
        class: RateClass,
        work: impl FnOnce(&mut TokenBucket, &mut TokenBucket) -> T,
    ) -> T {
        let (burst, refill, instance_refill) = class.limits();
        let mut buckets = crate::shared::lock(&self.0);
        let [requests, instances] = buckets.entry(class).or_insert_with(|| {
            [
                TokenBucket::full(burst, refill),
                TokenBucket::full(INSTANCE_BURST, instance_refill),
            ]
        });
        work(requests, instances)
    }

    /// Sends `request`, which acts on `count` instances, when its turn comes.
    pub(crate) async fn send<T>(
        &self,
        class: RateClass,
        count: u32,
        request: impl Future<Output = Reply<T>>,
    ) -> Reply<T> {
        let count = f64::from(count);
        let wait = self.with(class, |requests, instances| {
            requests.take(1.0).max(instances.take(count))
        });
        if !wait.is_zero() {
            sleep(wait).await;
        }
        let reply = request.await;
        if let Err(fault) = &reply {
            self.with(class, |requests, instances| match fault.class {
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

    /// How many instances a request could act on without waiting.
    pub(crate) fn allowance(&self, class: RateClass) -> usize {
        self.with(class, |_, instances| {
            instances.refilled().level.max(0.0) as usize
        })
    }
}
