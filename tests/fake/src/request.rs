//! The path that every request takes. All faults strike here, and every call is logged here.

use std::sync::Arc;
use std::time::Duration;

use onehost_engine::cloud::Reply;
use onehost_engine::watchdog::Watchdog;
use tokio::time::sleep;

use crate::faults::{self, Effects, Outcome};
use crate::{Account, Connection, FaultRates};

/// One request that reached the account.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// Such as `ec2:RunInstances`.
    pub action: &'static str,
    /// What it is about: ids, a key, or a document's name. A write to the ledger has `claim`, `launch`
    /// or `retire`, if it is one of those. It may be empty.
    pub subject: String,
    /// Whether it only asked for permission.
    pub dry_run: bool,
    pub process: Arc<str>,
    /// The ARN of the role that the process had assumed.
    pub role: Option<Arc<str>>,
    /// The fleet and the command that it served, such as `demo.pool.run`.
    pub purpose: Option<Arc<str>>,
    /// By the account's clock.
    pub at: Duration,
    /// The code of the error that it was answered with.
    pub error: Option<String>,
}

impl Call {
    /// Whether it could have changed something.
    pub fn is_write(&self) -> bool {
        let name = self.action.split_once(':').map_or("", |(_, name)| name);
        let reads = [
            "Describe", "Get", "List", "BatchGet", "Query", "Head", "Lookup", "Sign",
        ];
        !self.dry_run && !reads.iter().any(|verb| name.starts_with(verb))
    }
}

/// What the request path needs to know of a request.
pub(crate) struct Request {
    pub action: &'static str,
    pub subject: String,
    dry_run: bool,
    /// How many instances it draws on AWS's rate limits for.
    instances: u32,
}

impl Request {
    pub fn new(action: &'static str) -> Self {
        Self {
            action,
            subject: String::new(),
            dry_run: false,
            instances: 0,
        }
    }

    pub fn about(mut self, subject: impl ToString) -> Self {
        self.subject = subject.to_string();
        self
    }

    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    pub fn for_instances(mut self, count: u32) -> Self {
        self.instances = count;
        self
    }
}

impl From<&'static str> for Request {
    fn from(action: &'static str) -> Self {
        Self::new(action)
    }
}

impl Connection {
    /// Sends one request. Unless a fault prevents it, `perform` runs on the account, exactly once.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        request: impl Into<Request> + Send,
        perform: impl FnOnce(&mut Account) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let request: Request = request.into();
        self.credentials.as_ref().map_err(Clone::clone)?;
        let action = request.action;
        let effects = self.account().apply_rules(&self.process.name, &request);
        if let Some(length) = effects.pause {
            self.process.pause(length);
        }
        if effects.hang {
            let watchdog = self.process.watchdog.get_or_init(Watchdog::default);
            return watchdog
                .watch(action, Duration::ZERO, std::future::pending())
                .await;
        }
        if let Some(watchdog) = self.process.watchdog.get() {
            watchdog
                .watch(action, Duration::ZERO, async { Ok(()) })
                .await?;
        }
        self.travel(action).await;
        let reply = self.arrive(request, effects, perform);
        // A logger may read the date, so nothing is logged while the account is locked.
        if self.process.is_killed() {
            tracing::debug!("{} is killed at {action}", self.process.name);
        }
        tracing::trace!(
            "{action}: {}",
            reply.as_ref().err().map_or("ok", |fault| &fault.code)
        );
        self.travel(action).await;
        reply
    }

    /// Waits for the time on the wire, and for as long as the process is paused.
    async fn travel(&self, action: &str) {
        let (latency, pause) = self.account().draw_delays(action);
        if let Some(length) = pause {
            self.process.pause(length);
        }
        match latency {
            Some(latency) => sleep(latency).await,
            None => tokio::task::yield_now().await,
        }
        self.process.scheduled().await;
    }

    fn arrive<T: 'static>(
        &self,
        request: Request,
        mut effects: Effects,
        perform: impl FnOnce(&mut Account) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let (mut account, action) = (self.account(), request.action);
        let outcome = account.decide(&request, effects.outcome.take());
        let caller = self
            .credentials
            .as_ref()
            .ok()
            .map(|it| it.arn.as_str().into());
        let perform = move |account: &mut Account| {
            (account.effects, account.caller) = (effects, caller);
            let reply = perform(account);
            (account.effects, account.caller) = (Effects::default(), None);
            reply
        };
        if matches!(outcome, Outcome::KillBefore | Outcome::KillAfter) {
            self.process.kill();
        }
        let lost = || faults::internal_error(action);
        let reply = match outcome {
            Outcome::KillBefore => return Err(lost()),
            Outcome::Serve | Outcome::KillAfter => perform(&mut account),
            Outcome::Refuse(fault) => Err(fault),
            Outcome::LoseReply => {
                let _ = perform(&mut account);
                Err(lost())
            }
            Outcome::ArriveLate(delay) => {
                let fake = self.process.fake.clone();
                tokio::spawn(async move {
                    sleep(delay).await;
                    tracing::debug!("{action} arrives late");
                    let _ = perform(&mut fake.account());
                });
                Err(lost())
            }
        };
        let call = Call {
            action,
            subject: request.subject,
            dry_run: request.dry_run,
            process: self.process.name.clone(),
            role: self.role.clone(),
            purpose: self.purpose.clone(),
            at: account.elapsed,
            error: reply.as_ref().err().map(|fault| fault.code.clone()),
        };
        account.calls.push(call);
        reply
    }
}

impl Account {
    /// The latency of one leg of a request, and a pause of its process if chance has one.
    fn draw_delays(&mut self, action: &str) -> (Option<Duration>, Option<Duration>) {
        let rates = self.fault_rates;
        // Squared, so that most pauses are short.
        let pause = (self.chance(rates.pause / 2.0))
            .then(|| rates.longest_pause.mul_f64(self.rng.f64().powi(2)));
        // A launch is by far the slowest request, which leaves time to interrupt it.
        let slow = if action == "ec2:RunInstances" { 600 } else { 0 };
        let latency = (self.timing.realistic_requests)
            .then(|| Duration::from_millis(slow + self.rng.u64(2..30)));
        (latency, pause)
    }

    /// AWS's rate limits come first, then what a rule `scripted`, and then chance.
    fn decide(&mut self, request: &Request, scripted: Option<Outcome>) -> Outcome {
        let (action, rates) = (request.action, self.fault_rates);
        if self.timing.realistic_requests
            && !(self.rate_limits).allow(action, request.instances, self.elapsed)
        {
            self.throttled += 1;
            return Outcome::Refuse(faults::throttled(action));
        }
        match scripted {
            Some(outcome) => outcome,
            None if self.chance(rates.crash / 2.0) => Outcome::KillBefore,
            None if self.chance(rates.crash / 2.0) => Outcome::KillAfter,
            None if self.chance(rates.throttled) => Outcome::Refuse(faults::throttled(action)),
            None if self.chance(rates.lost_request) => {
                Outcome::Refuse(faults::internal_error(action))
            }
            None if self.chance(rates.lost_reply) => Outcome::LoseReply,
            None if self.chance(rates.late_arrival) => {
                let most = FaultRates::LATEST_ARRIVAL;
                Outcome::ArriveLate(most.mul_f64(self.rng.f64()))
            }
            None => Outcome::Serve,
        }
    }
}
