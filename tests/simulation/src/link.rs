//! One process's way to the account. Every fault falls here, between two of the engine's requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use onehost_core::model::ids::{FleetName, ImageId, InstanceId};
use onehost_core::model::instance::{Image, Instance};
use onehost_core::model::ledger::{Item, Key, Launch, Put};
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::{
    Batch, Commands, Compute, ImageFilter, InstanceFilter, Invocation, Ledger, Page, Parameters,
    PinnedDocument, PowerAction, Reply, World,
};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::absent::absent;
use crate::account::Account;
use crate::weather::{Effect, fault};
use crate::{ec2, table};

pub(crate) type Shared = Arc<Mutex<Account>>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex
        .try_lock()
        .expect("a run has one thread, and holds no lock across a wait")
}

pub(crate) struct Link {
    pub account: Shared,
    pub name: String,
    pub skew: SignedDuration,
    pub killed: CancellationToken,
    /// None of its requests leaves or returns before this.
    pub thaws: Mutex<Instant>,
}

/// What becomes of one request.
enum Luck {
    Fine,
    Refused(onehost_core::model::fault::Fault),
    LostReply,
    Late(Duration),
    CrashBefore,
    CrashAfter,
}

impl Link {
    fn freeze(&self, pause: Duration) {
        tracing::debug!("{} stands still for {pause:?}", self.name);
        let mut thaws = lock(&self.thaws);
        *thaws = (*thaws).max(Instant::now() + pause);
    }

    /// The time on the wire, and any for which the process stands still.
    async fn travel(&self, request: &str) {
        let (latency, pause) = {
            let mut account = lock(&self.account);
            let slow = if request == "ec2:RunInstances" {
                600
            } else {
                0
            };
            let (chance, longest) = (account.weather.pause / 2.0, account.weather.longest_pause);
            let pause = account
                .chance(chance)
                .then(|| longest.mul_f64(account.rng.f64().powi(2)));
            (Duration::from_millis(slow + account.rng.u64(2..30)), pause)
        };
        pause.into_iter().for_each(|pause| self.freeze(pause));
        sleep(latency).await;
        loop {
            let thaws = *lock(&self.thaws);
            if thaws <= Instant::now() {
                return;
            }
            sleep_until(thaws).await;
        }
    }

    fn scripted(&self, request: &'static str) -> Option<Effect> {
        let mut account = lock(&self.account);
        let is_ours = |process: &str| process == "*" || process == self.name;
        let rule = account
            .rules
            .iter_mut()
            .find(|rule| rule.times > 0 && rule.request == request && is_ours(rule.process))?;
        rule.times -= 1;
        Some(rule.effect.clone())
    }

    fn luck(&self, request: &'static str, count: u32, effect: Option<Effect>) -> Luck {
        let mut account = lock(&self.account);
        account.note(&self.name, request);
        let (weather, now) = (account.weather, account.elapsed());
        if !account.rates.allow(request, count, now) {
            account.throttled += 1;
            return Luck::Refused(fault(request, 503, "RequestLimitExceeded"));
        }
        match effect {
            Some(Effect::Fail(fault)) => Luck::Refused(fault),
            Some(Effect::LoseReply) => Luck::LostReply,
            Some(Effect::CrashAfter) => Luck::CrashAfter,
            _ if account.chance(weather.crash / 2.0) => Luck::CrashBefore,
            _ if account.chance(weather.crash / 2.0) => Luck::CrashAfter,
            _ if account.chance(weather.throttled) => {
                Luck::Refused(fault(request, 400, "ThrottlingException"))
            }
            _ if account.chance(weather.lost_request) => {
                Luck::Refused(fault(request, 500, "InternalError"))
            }
            _ if account.chance(weather.lost_reply) => Luck::LostReply,
            _ if account.chance(weather.late_arrival) => {
                Luck::Late(Duration::from_millis(account.rng.u64(..30_000)))
            }
            _ => Luck::Fine,
        }
    }

    /// `count` is the instances that it draws on AWS's rates for.
    pub async fn call<T: Send + 'static>(
        &self,
        request: &'static str,
        count: u32,
        perform: impl FnOnce(&mut Account) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let effect = self.scripted(request);
        if let Some(Effect::PauseBefore(pause)) = effect {
            self.freeze(pause);
        }
        self.travel(request).await;
        let unanswered = || Err(fault(request, 500, "InternalError"));
        let luck = self.luck(request, count, effect);
        let crashes = matches!(luck, Luck::CrashBefore | Luck::CrashAfter);
        let reply = match luck {
            Luck::Fine => perform(&mut lock(&self.account)),
            Luck::Refused(fault) => Err(fault),
            Luck::CrashBefore => unanswered(),
            Luck::LostReply | Luck::CrashAfter => {
                let _ = perform(&mut lock(&self.account));
                unanswered()
            }
            Luck::Late(delay) => {
                let account = self.account.clone();
                tokio::spawn(async move {
                    sleep(delay).await;
                    tracing::debug!("{request} arrives late");
                    let _ = perform(&mut lock(&account));
                });
                unanswered()
            }
        };
        tracing::trace!(
            "{request}: {}",
            reply.as_ref().err().map_or("ok", |fault| &fault.code)
        );
        if crashes {
            tracing::debug!("{} is killed at {request}", self.name);
            self.killed.cancel();
            std::future::pending::<()>().await;
        }
        self.travel(request).await;
        reply
    }
}

impl World for Link {
    fn now(&self) -> Timestamp {
        lock(&self.account).now() + self.skew
    }

    fn random(&self) -> u128 {
        lock(&self.account).rng.u128(..)
    }
}

#[async_trait]
impl Ledger for Link {
    async fn get(&self, _: &str, keys: &[Key]) -> Reply<Batch> {
        let keys = keys.to_vec();
        self.call("ledger:get", 0, move |account| account.get(&keys))
            .await
    }

    async fn query(&self, _: &str, partition: &str, page: Option<String>) -> Reply<Page<Item>> {
        let partition = partition.to_owned();
        self.call("ledger:query", 0, move |account| {
            Ok(account.query(&partition, page))
        })
        .await
    }

    async fn write(&self, _: &str, puts: &[Put], token: &str) -> Reply<()> {
        let (puts, token) = (puts.to_vec(), token.to_owned());
        self.call(table::purpose(&puts), 0, move |account| {
            account.write(&puts, &token)
        })
        .await
    }
}

#[async_trait]
impl Compute for Link {
    async fn instances(
        &self,
        filter: &InstanceFilter,
        page: Option<String>,
    ) -> Reply<Page<Instance>> {
        let filter = filter.clone();
        self.call("ec2:DescribeInstances", 0, move |account| {
            Ok(account.describe(&filter, page))
        })
        .await
    }

    async fn launch(&self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>> {
        let (launch, tags) = (launch.clone(), tags.clone());
        self.call("ec2:RunInstances", launch.size(), move |account| {
            account.launch(&launch, &tags)
        })
        .await
    }

    async fn tag_instance(&self, instance: &InstanceId, _: &str, value: &str) -> Reply<()> {
        let (instance, value) = (instance.clone(), value.to_owned());
        self.call("ec2:CreateTags", 0, move |account| {
            account.tag(&instance, &value);
            Ok(())
        })
        .await
    }

    async fn switch(&self, switch: PowerAction, instances: &[InstanceId]) -> Reply<()> {
        let ids = instances.to_vec();
        self.call(ec2::action(switch), ids.len() as u32, move |account| {
            account.switch(switch, &ids)
        })
        .await
    }

    async fn images(&self, _: &ImageFilter, _: Option<String>) -> Reply<Page<Image>> {
        self.call("ec2:DescribeImages", 0, |account| {
            Ok(Page {
                items: account.list_images(),
                next: None,
            })
        })
        .await
    }

    async fn create_image(&self, _: &InstanceId, _: &str, _: &Tags) -> Reply<ImageId> {
        absent()
    }

    async fn require_imdsv2(&self, _: &ImageId) -> Reply<()> {
        absent()
    }

    async fn deregister(&self, _: &ImageId) -> Reply<()> {
        absent()
    }

    async fn snapshots(&self, _: &FleetName, _: Option<String>) -> Reply<Page<(String, Tags)>> {
        absent()
    }

    async fn delete_snapshot(&self, _: &str) -> Reply<()> {
        absent()
    }
}

#[async_trait]
impl Commands for Link {
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        _: u32,
    ) -> Reply<String> {
        let (document, instance, parameters) =
            (document.name.clone(), instance.clone(), parameters.clone());
        self.call("ssm:SendCommand", 0, move |account| {
            account.send(&document, &instance, &parameters)
        })
        .await
    }

    async fn invocation(&self, command: &str, _: &InstanceId) -> Reply<Invocation> {
        let command = command.to_owned();
        self.call("ssm:GetCommandInvocation", 0, move |account| {
            Ok(account.invocation(&command))
        })
        .await
    }
}

#[async_trait]
impl Parameters for Link {
    /// The pool reads one parameter: the promoted image.
    async fn get(&self, _: &str) -> Reply<Option<String>> {
        self.call("ssm:GetParameter", 0, |account| {
            Ok(account.promoted.as_ref().map(ToString::to_string))
        })
        .await
    }

    async fn create(&self, _: &str, _: &str, _: &Tags) -> Reply<()> {
        absent()
    }

    async fn overwrite(&self, _: &str, _: &str) -> Reply<()> {
        absent()
    }
}
