//! An account that is being served, and the processes that use it.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, TryLockError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use onehost_core::provision::account::Identity;
use onehost_engine::cloud::{Cloud, Reply, World};
use onehost_engine::watchdog::Watchdog;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::resources::administrator;
use crate::{Account, Rule};

/// Nothing holds the account for long, so a lock that takes this much real time is a deadlock.
const DEADLOCK: Duration = Duration::from_secs(30);

/// An [`Account`] whose time passes with a tokio runtime's. Clones share it.
#[derive(Clone)]
pub struct Fake(Arc<Served>);

struct Served {
    account: Mutex<Account>,
    runtime: Handle,
    /// When serving began, by the runtime's clock and by the account's.
    began: (Instant, Duration),
}

impl Fake {
    /// Serves `account` on the current runtime, from the moment at which its clock stands.
    pub fn new(account: Account) -> Self {
        Self(Arc::new(Served {
            began: (Instant::now(), account.elapsed),
            account: Mutex::new(account),
            runtime: Handle::current(),
        }))
    }

    /// Locks the account and brings its clock up to date. It works outside the runtime too.
    /// Panics if the caller holds the lock already.
    #[track_caller]
    pub fn account(&self) -> MutexGuard<'_, Account> {
        let mut asked = None;
        let mut account = loop {
            match self.0.account.try_lock() {
                Ok(account) => break account,
                // A failed assertion must not hide behind a second panic.
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => {
                    let asked = asked.get_or_insert_with(std::time::Instant::now);
                    assert!(asked.elapsed() < DEADLOCK, "the account is locked twice");
                    std::thread::sleep(Duration::from_micros(100));
                }
            }
        };
        let _context = self.0.runtime.enter();
        account.elapsed = self.0.began.1 + self.0.began.0.elapsed();
        account.finish_images();
        account.power_off_expired();
        account.scale_groups();
        account.deliver_late_commands();
        account
    }

    /// Adds a fault.
    pub fn inject(&self, rule: Rule) {
        self.account().rules.push(rule);
    }

    /// Removes every fault that was injected.
    pub fn heal(&self) {
        self.account().rules.clear();
    }

    /// A new process whose clock is right. Rules and calls know it by `name`.
    pub fn process(&self, name: &str) -> Process {
        Process {
            fake: self.clone(),
            name: name.into(),
            skew: SignedDuration::ZERO,
            killed: CancellationToken::new(),
            paused_until: Arc::default(),
            watchdog: Arc::default(),
        }
    }
}

/// One run of onehost, which can be paused and killed. Clones are the same process.
#[derive(Clone)]
pub struct Process {
    pub(crate) fake: Fake,
    pub(crate) name: Arc<str>,
    /// How far its clock is ahead of the true time.
    pub skew: SignedDuration,
    killed: CancellationToken,
    /// By the account's clock.
    paused_until: Arc<Mutex<Duration>>,
    /// The real adapter's, from the first request that hangs. Until then no request has a time limit, so that a pause
    /// can be of any length.
    pub(crate) watchdog: Arc<OnceLock<Watchdog>>,
}

impl Process {
    /// A connection with the account's own credentials.
    pub fn connect(&self) -> Connection {
        Connection {
            process: self.clone(),
            role: None,
            purpose: None,
            credentials: Ok(administrator()),
        }
    }

    /// The engine's traits on [`Self::connect`].
    pub fn cloud(&self) -> Cloud {
        self.connect().into_cloud()
    }

    /// Runs `work` as this process. `None` if the process is killed first.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let span = tracing::error_span!("", "{}", self.name);
        tokio::select! {
            biased;
            () = self.killed() => None,
            output = Box::pin(work).instrument(span) => Some(output),
        }
    }

    /// As SIGKILL does: no more of its requests arrive or return.
    pub fn kill(&self) {
        self.killed.cancel();
    }

    /// Whether it has been killed.
    pub fn is_killed(&self) -> bool {
        self.killed.is_cancelled()
    }

    /// Completes when it is killed.
    pub async fn killed(&self) {
        self.killed.cancelled().await;
    }

    /// Holds up its requests, and their replies, for `length`.
    pub fn pause(&self, length: Duration) {
        tracing::debug!("{} is paused for {length:?}", self.name);
        let end = self.fake.account().elapsed + length;
        let mut until = self.paused_until();
        *until = end.max(*until);
    }

    /// Whether it is alive and paused.
    pub fn is_paused(&self) -> bool {
        !self.pause_left().is_zero() && !self.is_killed()
    }

    fn paused_until(&self) -> MutexGuard<'_, Duration> {
        self.paused_until.lock().expect("no holder panics")
    }

    fn pause_left(&self) -> Duration {
        let until = *self.paused_until();
        match until.is_zero() {
            true => until,
            false => until.saturating_sub(self.fake.account().elapsed),
        }
    }

    /// Completes once it is not paused, and never if it has been killed.
    pub(crate) async fn scheduled(&self) {
        while let Some(left) = Some(self.pause_left()).filter(|left| !left.is_zero()) {
            sleep(left).await;
        }
        if self.is_killed() {
            std::future::pending::<()>().await;
        }
    }
}

/// A process's credentials for the account. It implements every trait of the engine.
#[derive(Clone)]
pub struct Connection {
    pub process: Process,
    /// The ARN of the role that it assumed.
    pub role: Option<Arc<str>>,
    /// The fleet and the command that it serves, such as `demo.pool.run`.
    pub purpose: Option<Arc<str>>,
    /// Whom it signs requests as, or why it cannot sign any.
    pub credentials: Reply<Identity>,
}

impl Connection {
    /// The engine's traits on this connection.
    pub fn into_cloud(self) -> Cloud {
        let connection = Arc::new(self);
        Cloud {
            provisioner: connection.clone(),
            preflight: connection.clone(),
            inspector: connection.clone(),
            compute: connection.clone(),
            scaling: connection.clone(),
            image_store: connection.clone(),
            commands: connection.clone(),
            parameters: connection.clone(),
            ledger: connection.clone(),
            objects: connection.clone(),
            logs: connection.clone(),
            keys: connection.clone(),
            trail: connection.clone(),
            world: connection,
        }
    }

    pub(crate) fn account(&self) -> MutexGuard<'_, Account> {
        self.process.fake.account()
    }
}

impl World for Process {
    fn now(&self) -> Timestamp {
        self.fake.account().now() + self.skew
    }

    fn random(&self) -> u128 {
        self.fake.account().rng.u128(..)
    }
}

impl World for Connection {
    fn now(&self) -> Timestamp {
        self.process.now()
    }

    fn random(&self) -> u128 {
        self.process.random()
    }
}
