//! Probes many hosts with few requests: one command for fifty, and one read for each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::future::join_all;
use onehost_core::audit::Seen;
use onehost_core::audit::host::{self, Facts};
use onehost_core::audit::survey::CommandRun;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::documents::{self, DocumentKind};

use tokio::time::sleep;

use super::surveyor::{Surveyor, buffered};
use crate::cloud::{CommandInvocation, PinnedDocument, Probe, Question};
use crate::rate_limit::RateClass;
use crate::retry::{Backoff, retry};
use crate::run_command::{DELIVERY_SECONDS, UNDELIVERED_TIMEOUT};

/// The most instances that SendCommand takes.
const HOSTS_PER_COMMAND: usize = 50;
/// No host answers a probe sooner, so an earlier poll would be wasted.
const FIRST_PAUSE: Duration = Duration::from_millis(400);

type Replies = BTreeMap<InstanceId, Seen<Facts>>;

struct Sent<'a> {
    command: String,
    nonce: String,
    hosts: &'a [InstanceId],
}

impl Surveyor<'_> {
    /// Probes `hosts`. With no `document`, the probe is sent as a script through AWS-RunShellScript.
    pub(super) async fn probe(
        &self,
        document: Option<&PinnedDocument>,
        hosts: &[InstanceId],
    ) -> Replies {
        let mut replies = self.probe_once(document, hosts).await;
        for pause in host::RESTART_PAUSES {
            let restarting =
                (replies.iter()).filter(|(_, it)| it.get().is_ok_and(Facts::is_restarting));
            let restarting = Vec::from_iter(restarting.map(|(id, _)| id.clone()));
            if !restarting.is_empty() {
                sleep(pause).await;
                let again = self.probe_once(document, &restarting).await;
                replies.extend(again.into_iter().filter(|(_, it)| it.get().is_ok()));
            }
        }
        replies
    }

    async fn probe_once(&self, document: Option<&PinnedDocument>, hosts: &[InstanceId]) -> Replies {
        let batches = hosts.chunks(HOSTS_PER_COMMAND).map(|hosts| async move {
            let (sent, mut replies) = self.send(document, hosts).await;
            let answers = join_all(sent.iter().map(|sent| self.gather(sent))).await;
            replies.extend(answers.into_iter().flatten());
            replies
        });
        join_all(batches).await.into_iter().flatten().collect()
    }

    /// One host that cannot take the command fails it for all, so a refused batch is halved until
    /// that host stands alone.
    async fn send<'a>(
        &self,
        document: Option<&PinnedDocument>,
        hosts: &'a [InstanceId],
    ) -> (Vec<Sent<'a>>, Replies) {
        let (mut unsent, mut sent, mut refused) = (vec![hosts], Vec::new(), Replies::new());
        while let Some(hosts) = unsent.pop() {
            let nonce = format!("{:032x}", self.cloud.world.random());
            let probe = match document {
                Some(document) => Probe::Document {
                    document,
                    nonce: &nonce,
                },
                None => Probe::Script {
                    lines: &documents::standalone_probe(&nonce),
                    timeout_seconds: DocumentKind::Probe.timeout_seconds(),
                },
            };
            let reply = retry(&*self.cloud.world, || {
                let request = self.cloud.inspector.probe(probe, hosts, DELIVERY_SECONDS);
                self.rate_limiter.send(RateClass::Send, 0, request)
            });
            match reply.await {
                Ok(command) => sent.push(Sent {
                    command,
                    nonce,
                    hosts,
                }),
                Err(fault) if hosts.len() > 1 && may_be_due_to_one_host(&fault) => {
                    let (first, second) = hosts.split_at(hosts.len() / 2);
                    unsent.extend([first, second]);
                }
                Err(fault) => refused.extend(gaps(hosts, &fault.to_string())),
            }
        }
        (sent, refused)
    }

    async fn gather(&self, sent: &Sent<'_>) -> Replies {
        // A command to a dead agent stays in progress for longer than this.
        let seconds = DELIVERY_SECONDS + DocumentKind::Probe.timeout_seconds();
        let mut backoff = Backoff::new(&*self.cloud.world, Duration::from_secs(seconds.into()))
            .starting_at(FIRST_PAUSE)
            .waiting_for(format!("the probe, command {}", sent.command));
        let mut replies = Replies::new();
        let mut silence = format!(
            "it did not answer within {seconds} s; the Run Command id is {}",
            sent.command
        );
        while replies.len() < sent.hosts.len() && backoff.wait().await {
            let runs: Vec<CommandRun> = match self.all(Question::Runs(&sent.command)).await {
                Ok(runs) => runs,
                Err(fault) if fault.code == "InvalidCommandId" => continue,
                Err(fault)
                    if matches!(fault.class, Class::Throttled | Class::Ambiguous)
                        && !fault.is_outage() =>
                {
                    silence = fault.to_string();
                    continue;
                }
                Err(fault) => {
                    silence = fault.to_string();
                    break;
                }
            };
            let ended: BTreeSet<&str> = (runs.iter().filter(|run| run.has_ended()))
                .map(|run| run.instance.as_str())
                .collect();
            let unread = (sent.hosts.iter())
                .filter(|host| ended.contains(host.as_str()) && !replies.contains_key(host));
            let read = buffered(unread.map(|host| self.read(sent, host))).await;
            replies.extend(read.into_iter().flatten());
            // It is not cancelled: a late probe does no harm, and an auditor may not cancel anything.
            if backoff.waited() >= UNDELIVERED_TIMEOUT {
                let is_taken = |host: &&InstanceId| {
                    (runs.iter()).any(|it| it.instance == host.as_str() && it.is_delivered())
                };
                let why = format!("its agent did not take the probe, command {}", sent.command);
                for host in sent.hosts.iter().filter(|it| !is_taken(it)) {
                    (replies.entry(host.clone())).or_insert_with(|| Seen::Gap(why.clone()));
                }
            }
        }
        let mut all: Replies = gaps(sent.hosts, &silence).collect();
        all.extend(replies);
        all
    }

    /// `None` if the reply is not there yet.
    async fn read(&self, sent: &Sent<'_>, host: &InstanceId) -> Option<(InstanceId, Seen<Facts>)> {
        let invocation = retry(&*self.cloud.world, || {
            let request = self.cloud.commands.invocation(&sent.command, host);
            self.rate_limiter.send(RateClass::Poll, 0, request)
        });
        let reply = match invocation.await {
            Ok(CommandInvocation::Pending | CommandInvocation::Running) => return None,
            Ok(CommandInvocation::Undelivered) => Err("the probe was not delivered".into()),
            Err(fault) if fault.class == Class::NotFound => return None,
            Err(fault) => Err(fault.to_string()),
            Ok(CommandInvocation::Failed { status, stderr }) => {
                let stderr: String = stderr.trim().chars().take(500).collect();
                Err(format!("the probe ended as {status}: {stderr}"))
            }
            Ok(CommandInvocation::Succeeded { stdout }) => {
                host::open_reply(&stdout, &sent.nonce, host.as_str()).map_err(|it| it.to_string())
            }
        };
        Some((host.clone(), reply.into()))
    }
}

fn may_be_due_to_one_host(fault: &Fault) -> bool {
    fault.class == Class::Denied
        || ["InvalidInstanceId", "UnsupportedPlatformType"].contains(&fault.code.as_str())
}

fn gaps(hosts: &[InstanceId], why: &str) -> impl Iterator<Item = (InstanceId, Seen<Facts>)> {
    (hosts.iter()).map(move |host| (host.clone(), Seen::Gap(why.into())))
}
