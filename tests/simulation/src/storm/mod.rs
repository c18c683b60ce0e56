//! One seed: managers and users at work while everything goes wrong, and then a calm in which the
//! pool must come to rest with nothing leaked.

mod users;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use jiff::SignedDuration;
use onehost_core::model::ids::{RequestId, SandboxId};
use onehost_core::model::ledger::HostState;
use onehost_core::period::Span;
use onehost_core::sandbox::View;
use onehost_engine::cloud::PowerAction;
use onehost_engine::pool::{self, operator};
use onehost_engine::{Error, Fleet, period, sandbox};
use onehost_fake::{Defect, FaultRates};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::{Process, Running, Sim, lock, simulate};

/// Long enough for a host to be launched, claimed, audited again and expired.
const STORM: Duration = Duration::from_secs(300);
/// Long enough for a breaker's longest rests. Most seeds need a few minutes.
const CALM_SECONDS: u64 = 6 * 3600;
/// Seeds take these in turn.
const POOLS: [&str; 6] = [
    "warm: 2, max: 8",
    "warm: 3, standby: 2, max: 10",
    "warm: 3, max: 3",
    "warm: 0, max: 4",
    "warm: 1, standby: 1, max: 5, on_failed_audit: keep-running",
    "warm: 4, max: 7, on_failed_audit: terminate",
];
/// One seed in four has these beside the default class, and one of [`CLASS_POOLS`]. `big` boots the default class's
/// image, and `own` has its own.
const CLASSES: &str = "classes: {big: {instance_types: [m7i.xlarge], disk_gib: 60, warm: 1, standby: 0}, \
    own: {image: {sandbox_steps: ['true']}, warm: 1, standby: 1}}";
/// In the first, the blank hosts alone fill the pool.
const CLASS_POOLS: [&str; 2] = ["warm: 1, max: 4", "warm: 2, max: 9"];

/// How one seed went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Empty if the seed passed.
    pub violations: Vec<String>,
    /// The same for every run of one seed.
    pub digest: u64,
    pub requests: u64,
    pub sandboxes: u64,
    /// How many the report of the run has.
    pub incidents: u64,
    pub launches: u64,
    pub seconds: u64,
}

/// Runs one seed. `unconditional_claims` breaks the ledger, to show that seeds can fail.
pub fn storm(seed: u64, unconditional_claims: bool) -> Outcome {
    let turn = seed as usize % (POOLS.len() + CLASS_POOLS.len());
    let (pool, classes) = match POOLS.get(turn) {
        Some(pool) => (pool, ""),
        None => (&CLASS_POOLS[turn - POOLS.len()], CLASSES),
    };
    let settings = format!(
        "pool: {{{pool}, admission_seconds: 120, audit_minutes: 3, stray_minutes: 1}}\n{classes}"
    );
    let (outcome, violations) = simulate(seed, &settings, async |sim| {
        sim.account().unconditional_claims = unconditional_claims;
        let storm = Arc::new(Storm {
            sim: sim.clone(),
            managers: Mutex::default(),
            supervisors: Mutex::default(),
            others: Mutex::default(),
            answers: Mutex::default(),
        });
        storm.run_with_faults().await;
        if sim.account().history.violations.is_empty() {
            storm.run_without_faults().await;
        }
        let incidents = Box::pin(storm.check_report()).await;
        let account = sim.account();
        Outcome {
            violations: Vec::new(),
            digest: BuildHasherDefault::<DefaultHasher>::default().hash_one(&account.calls),
            requests: account.calls.len() as u64,
            sandboxes: lock(&storm.answers).len() as u64,
            incidents,
            launches: account.machines.len() as u64,
            seconds: account.elapsed().as_secs(),
        }
    });
    Outcome {
        violations,
        ..outcome
    }
}

/// Deletes a sandbox as an operator would: one that is quarantined goes only with its host.
async fn remove(fleet: &Fleet, id: &SandboxId) -> Result<(), Error> {
    match sandbox::delete(fleet, id, false).await {
        Err(Error::Conflict { .. }) => {
            let host = sandbox::show(fleet, id).await?.instance_id;
            let retire = || async {
                let found = operator::find(fleet, &pool::status(fleet).await?, &host).await?;
                operator::retire(fleet, &found, "the run is over").await
            };
            match retire().await {
                // A manager wrote the host's record in between, and the operator is told to look again.
                Err(error) if error.to_string().contains("changed state just now") => {
                    retire().await
                }
                result => result,
            }
        }
        result => result.map(drop),
    }
}

struct Storm {
    sim: Sim,
    managers: Mutex<BTreeMap<usize, Running>>,
    /// Each starts a manager again whenever it dies.
    supervisors: Mutex<Vec<JoinHandle<()>>>,
    others: Mutex<Vec<Process>>,
    /// What users were told.
    answers: Mutex<BTreeMap<RequestId, View>>,
}

impl Storm {
    fn below(&self, limit: u64) -> u64 {
        self.sim.account().rng.u64(..limit)
    }

    async fn sleep_up_to(&self, seconds: u64) {
        sleep(Duration::from_millis(self.below(seconds * 1000))).await;
    }

    /// Each seed has some of the faults and not others, so that no one of them always hides the rest.
    fn draw_fault_rates(&self) {
        let mut account = self.sim.account();
        let rng = &mut account.rng;
        let mut up_to = |most: f64| {
            if rng.u8(..3) == 0 {
                0.0
            } else {
                rng.f64() * most
            }
        };
        let rates = FaultRates {
            throttled: up_to(0.15),
            lost_request: up_to(0.04),
            lost_reply: up_to(0.08),
            late_arrival: up_to(0.03),
            crash: up_to(0.01),
            pause: up_to(0.01),
            longest_pause: Duration::from_secs(if up_to(1.0) > 0.9 { 1500 } else { 180 }),
            stale: up_to(0.6),
            lag: Duration::from_secs_f64(up_to(40.0)),
            partial: up_to(0.1),
            page_size: if up_to(1.0) > 0.6 { 6 } else { 0 },
            blank_listings: false,
        };
        // AWS refuses a request that is signed by a clock more than five minutes out.
        let skew = SignedDuration::from_secs_f64(up_to(1.0).powi(3) * 300.0);
        tracing::debug!(
            "{rates:?}, clocks within {skew:#}, {:?}",
            account.config().pool
        );
        account.fault_rates = rates;
        account.history.skew = skew;
    }

    async fn run_with_faults(self: &Arc<Self>) {
        self.draw_fault_rates();
        for index in 0..2 + self.below(2) as usize {
            lock(&self.supervisors).push(tokio::spawn(self.clone().supervise(index)));
        }
        let end = Instant::now() + STORM;
        let users = (0..3 + self.below(3)).map(|user| tokio::spawn(self.clone().user(user, end)));
        let users: Vec<_> = users.collect();
        while Instant::now() < end && self.sim.account().history.violations.is_empty() {
            self.sleep_up_to(50).await;
            self.disrupt().await;
        }
        {
            let mut account = self.sim.account();
            account.fault_rates = FaultRates::default();
            account.limit_capacity(None);
            account.expose_hosts(false);
            for class in account.config().image_classes() {
                let newest = account.working_images(&class.name).last().cloned();
                account.set_promoted(&newest.expect("the first image works"));
            }
        }
        // What a process had begun before it was paused may be the latest call of all.
        let paused = || {
            lock(&self.others)
                .iter()
                .chain(lock(&self.managers).values().map(|it| &it.process))
                .any(|it| it.is_paused())
        };
        while paused() {
            sleep(Duration::from_secs(5)).await;
        }
        self.sleep_up_to(30).await;
        lock(&self.others)
            .drain(..)
            .for_each(|process| process.kill());
        for ended in join_all(users).await {
            self.sim
                .account()
                .require(ended.is_ok(), || "a user's command panicked".into());
        }
    }

    async fn run_without_faults(&self) {
        let operator = self.sim.process("operator").await;
        let control = self.sim.account().control();
        let hasty = control.audit_breaker.is_some() && control.quarantines.len() < 3;
        self.sim
            .account()
            .require(!hasty, || "the audit breaker opened too readily".into());
        if control.pause.is_some() {
            operator::resume(&operator.fleet)
                .await
                .expect("nothing fails in the calm");
        }
        // Requests that are still on their way arrive within this.
        sleep(FaultRates::LATEST_ARRIVAL).await;
        if !self.converges().await {
            return;
        }
        self.serves_every_class(&operator).await;
        let held: Vec<_> = self
            .sim
            .account()
            .hosts()
            .filter_map(|host| host.sandbox.clone())
            .collect();
        self.sim
            .account()
            .history
            .unwanted
            .extend(held.iter().cloned());
        for result in join_all(held.iter().map(|id| remove(&operator.fleet, id))).await {
            self.sim.account().require(result.is_ok(), || {
                format!("a sandbox cannot be deleted: {result:?}")
            });
        }
        if self.converges().await && self.stays_quiet().await {
            let mut account = self.sim.account();
            let (alive, classes) = (
                account
                    .alive()
                    .iter()
                    .filter(|id| !account.history.not_ours.contains(id))
                    .count(),
                account.config().all_classes(),
            );
            let exact = alive as u32 <= classes.iter().map(|it| it.warm + it.standby).sum()
                && account.hosts().all(|host| host.state == HostState::Ready);
            account.require(exact, || format!("{alive} instances are left"));
        }
    }

    /// Has the whole run reported, through faults of its own, and returns how many incidents that found.
    async fn check_report(&self) -> u64 {
        if !self.sim.account().history.violations.is_empty() {
            return 0;
        }
        lock(&self.supervisors).drain(..).for_each(|it| it.abort());
        lock(&self.managers)
            .values()
            .for_each(|it| it.process.kill());
        let run = {
            let mut account = self.sim.account();
            account.fault_rates = FaultRates {
                throttled: 0.1,
                lost_reply: 0.02,
                partial: 0.1,
                page_size: 40,
                ..FaultRates::default()
            };
            Span {
                from: account.epoch,
                to: account.now(),
            }
            .widened(account.history.skew)
        };
        // Until CloudTrail has it all.
        sleep(Duration::from_secs(3600)).await;
        let auditor = self.sim.process("auditor").await;
        let report = period::report(&auditor.fleet, run, period::Sources::default()).await;
        let mut account = self.sim.account();
        let wrong = (report.as_ref())
            .map_or_else(|error| Some(error.to_string()), |it| account.misreport(it));
        account.require(wrong.is_none(), || {
            format!("the report is wrong: {}", wrong.unwrap_or_default())
        });
        report.map_or(0, |it| it.incidents.len() as u64)
    }

    /// For a whole round of audits. A host that was in doubt may still be replaced first.
    async fn stays_quiet(&self) -> bool {
        for _ in 0..5 {
            let launched = self.sim.account().machines.len();
            if !self
                .sim
                .within(200, |account| {
                    account.machines.len() > launched || account.discrepancy().is_some()
                })
                .await
            {
                return true;
            }
            self.converges().await;
        }
        self.sim
            .account()
            .require(false, || "the pool keeps changing".into());
        false
    }

    async fn converges(&self) -> bool {
        self.sim
            .within(CALM_SECONDS, |account| account.discrepancy().is_none())
            .await;
        let (discrepancy, panicked) = (
            self.sim.account().discrepancy(),
            lock(&self.managers).values().any(Running::has_panicked),
        );
        self.sim
            .account()
            .require(!panicked, || "a manager panicked".into());
        self.sim.account().require(discrepancy.is_none(), || {
            format!(
                "no convergence: {}",
                discrepancy.clone().unwrap_or_default()
            )
        });
        discrepancy.is_none()
    }

    async fn supervise(self: Arc<Self>, index: usize) {
        loop {
            let running = self.sim.manager(&format!("manager-{index}")).await;
            lock(&self.managers).insert(index, running.clone());
            running.process.killed().await;
            self.sleep_up_to(30).await;
        }
    }

    fn any_manager(&self) -> Option<Running> {
        lock(&self.managers).get(&(self.below(3) as usize)).cloned()
    }

    async fn process(&self, name: &str) -> Process {
        let process = self.sim.process(name).await;
        lock(&self.others).push(process.clone());
        process
    }

    async fn disrupt(&self) {
        let victim = {
            let mut account = self.sim.account();
            let alive = account.alive();
            account
                .rng
                .choice(alive)
                .filter(|id| !account.history.not_ours.contains(id))
        };
        match (self.below(16), victim) {
            (0, Some(id)) => self.sim.account().force(PowerAction::Terminate, &id),
            (1, Some(id)) => self.sim.account().force(PowerAction::Stop, &id),
            (2, Some(id)) => self.sim.account().force(PowerAction::Start, &id),
            (3, Some(id)) => drop(
                self.sim
                    .account()
                    .machine(&id)
                    .guest
                    .defect
                    .get_or_insert(Defect::Intruder),
            ),
            (4, Some(id)) => drop(
                self.sim
                    .account()
                    .machine(&id)
                    .guest
                    .defect
                    .get_or_insert(Defect::Silent),
            ),
            (5, _) => {
                let count = self.below(3) as u32;
                self.sim.account().limit_capacity(Some(count));
            }
            (6, _) => self.sim.account().limit_capacity(None),
            (7, _) => {
                let defect = (self.below(2) == 0).then_some(Defect::NoContainer);
                let mut account = self.sim.account();
                let classes = account.config().image_classes();
                let class = account
                    .rng
                    .choice(classes)
                    .expect("there is the default class");
                account.promote_for(&class.name, defect);
            }
            (8, _) => {
                let (name, subnet) = [
                    ("host", "hosts-1"),
                    ("manager", "hosts-2"),
                    ("manager", "builder"),
                    ("builder", "builder"),
                ][self.below(4) as usize];
                self.sim.account().plant(name, subnet);
            }
            (9, _) => self.any_manager().iter().for_each(Running::stop),
            (10, _) => self.any_manager().iter().for_each(|it| it.process.kill()),
            (11, _) => {
                let (process, pauses) = (self.process("operator").await, self.below(2) == 0);
                tokio::spawn(async move {
                    match pauses {
                        true => process.run(operator::pause(&process.fleet, None)).await,
                        false => process.run(operator::resume(&process.fleet)).await,
                    }
                });
            }
            (12 | 13, Some(id)) => {
                let by_command = self.below(2) == 0;
                self.sim.account().tamper(&id, by_command);
            }
            (14, _) => {
                let mut account = self.sim.account();
                let open = account.history.exposed.is_none();
                account.expose_hosts(open);
            }
            _ => {}
        }
    }
}
