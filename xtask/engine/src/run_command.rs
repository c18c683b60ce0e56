//! Runs the fleet's SSM documents on hosts through Run Command, and opens their replies.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::audit::host::{self, Facts};
use onehost_core::model::fault::Class;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{CommandKey, SentCommand};
use onehost_core::provision::documents::DocumentKind;
use onehost_core::provision::resource::{Json, Kind, Spec};
use serde::de::DeserializeOwned;

use crate::cloud::{CommandInvocation, PinnedDocument, Reply};
use crate::rate_limit::RateClass;
use crate::retry::{Backoff, at_most_once, retry};
use crate::{Error, Fleet, Result};

/// How long SSM may take to hand a command to the agent. A live agent takes it at once, and SSM allows no less than 30.
pub(crate) const DELIVERY_SECONDS: u32 = 60;
/// How long a command may stay undelivered before it is given up. SSM itself would keep it for the step's time limit
/// too. By now a host refuses a task that still reaches it: see `AGES` in `tasks.py`.
pub(crate) const UNDELIVERED_TIMEOUT: Duration = Duration::from_secs(90);
/// How long a denial may be due to a tag that IAM does not see yet. A real denial is reported this much later.
const TAG_LAG: Duration = Duration::from_secs(15);

/// A document of the account's that was found to be this build's own, pinned to that version.
#[derive(Clone, Debug)]
pub(crate) struct VerifiedDocument {
    pub info: DocumentInfo,
    pub pinned: PinnedDocument,
}

/// What is needed to run one of the blueprint's documents.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DocumentInfo {
    pub name: &'static str,
    pub timeout_seconds: u32,
    /// Whether running it twice does no harm, so that it is sent again when SSM's answer is lost.
    pub repeatable: bool,
}

impl From<DocumentKind> for DocumentInfo {
    fn from(kind: DocumentKind) -> Self {
        Self {
            name: kind.name(),
            timeout_seconds: kind.timeout_seconds(),
            repeatable: matches!(kind, DocumentKind::Probe | DocumentKind::Tend),
        }
    }
}

impl Fleet {
    /// [`Self::pin`], cached.
    pub(crate) async fn document(&self, kind: DocumentKind) -> Result<VerifiedDocument> {
        self.shared.documents.get(kind, self.pin(kind)).await
    }

    /// Pins a document to the version in the account, provided that it is this build's, word for word.
    pub(crate) async fn pin(&self, info: impl Into<DocumentInfo>) -> Result<VerifiedDocument> {
        let info = info.into();
        let address = Kind::Document.named(info.name);
        let name = address.aws_name(self.config());
        let account = self.observe_one(&address, None).await?;
        let found = account
            .get(&address)
            .ok_or_else(|| Error::not_applied(format!("the fleet has no document {name}")))?;
        let ours = |content: &Json| {
            let resource = self.blueprint.get(&address);
            resource.is_some_and(|it| matches!(&it.spec, Spec::Document(own) if own.content.value() == content.value()))
        };
        match (
            &found.spec,
            found.handles.version.clone(),
            found.handles.hash.clone(),
        ) {
            (Spec::Document(document), Some(version), Some(hash)) if ours(&document.content) => {
                Ok(VerifiedDocument {
                    info,
                    pinned: PinnedDocument {
                        name,
                        version,
                        hash,
                    },
                })
            }
            _ => Err(Error::not_applied(format!(
                "the document {name} was edited, or is from another version of onehost"
            ))),
        }
    }

    /// Sends a command at most once. A denied one did not run, and is retried briefly: the policies depend on tags that
    /// may have been written a moment ago.
    async fn send_once<F: Future<Output = Reply<String>>>(
        &self,
        send: impl Fn() -> F,
    ) -> Reply<String> {
        let mut backoff = Backoff::new(self.world(), TAG_LAG);
        loop {
            match at_most_once(self.world(), &send).await {
                Err(fault) if fault.class == Class::Denied && backoff.wait().await => {}
                reply => return reply,
            }
        }
    }

    pub(crate) async fn probe(
        &self,
        document: &VerifiedDocument,
        instance: &InstanceId,
    ) -> Result<Facts> {
        self.run(document, instance, BTreeMap::new()).await
    }

    pub(crate) async fn run<T: DeserializeOwned>(
        &self,
        document: &VerifiedDocument,
        instance: &InstanceId,
        parameters: BTreeMap<&'static str, String>,
    ) -> Result<T> {
        let name = document.info.name;
        let sent = self.send(document, instance, parameters, None).await;
        let sent = sent.map_err(|fault| match fault.class {
            Class::Ambiguous if !document.info.repeatable => Error::failed(
                format!("{name} on {instance} may or may not have started: {fault}"),
                "it was not sent again, so that it cannot run twice",
            ),
            _ => fault.into(),
        })?;
        self.result(document, instance, &sent).await
    }

    pub(crate) async fn send(
        &self,
        document: &VerifiedDocument,
        instance: &InstanceId,
        mut parameters: BTreeMap<&'static str, String>,
        key: Option<&CommandKey>,
    ) -> Reply<SentCommand> {
        let nonce = self.random_token();
        parameters.insert("nonce", nonce.clone());
        let comment = key.map(|it| it.comment(&nonce));
        let send = || {
            let request = self.cloud.commands.send(
                &document.pinned,
                instance,
                &parameters,
                comment.as_deref(),
                DELIVERY_SECONDS,
            );
            self.shared.rate_limiter.send(RateClass::Send, 0, request)
        };
        let command = match document.info.repeatable {
            true => retry(self.world(), send).await?,
            false => self.send_once(send).await?,
        };
        Ok(SentCommand { command, nonce })
    }

    /// The reply to an earlier command, if Run Command's history still has it.
    pub(crate) async fn past_result<T: DeserializeOwned>(
        &self,
        instance: &InstanceId,
        sent: &SentCommand,
    ) -> Option<T> {
        match self.invocation(&sent.command, instance).await.ok()? {
            CommandInvocation::Succeeded { stdout } => {
                host::open_reply(&stdout, &sent.nonce, instance.as_str()).ok()
            }
            _ => None,
        }
    }

    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<CommandInvocation> {
        retry(self.world(), || {
            let request = self.cloud.commands.invocation(command, instance);
            self.shared.rate_limiter.send(RateClass::Poll, 0, request)
        })
        .await
    }

    /// Withdraws a command that nobody waits for any longer. SSM promises nothing, so neither does this.
    pub(crate) async fn cancel(&self, command: &str, instances: &[InstanceId]) {
        let cancel = || self.cloud.commands.cancel(command, instances);
        if let Err(fault) = retry(self.world(), cancel).await {
            tracing::debug!("the command {command} was not cancelled: {fault}");
        }
    }

    pub(crate) async fn result<T: DeserializeOwned>(
        &self,
        document: &VerifiedDocument,
        instance: &InstanceId,
        SentCommand { command, nonce }: &SentCommand,
    ) -> Result<T> {
        let name = document.info.name;
        // A command to a dead agent stays in progress for longer than this.
        let limit = Duration::from_secs((DELIVERY_SECONDS + document.info.timeout_seconds).into());
        let mut backoff =
            Backoff::new(self.world(), limit).waiting_for(format!("{name} on {instance}"));
        let mut delivered = false;
        while backoff.wait().await {
            // Judged by when the request left, since this process may be held up before it sees the answer.
            let overdue = backoff.waited() >= UNDELIVERED_TIMEOUT;
            match self.invocation(command, instance).await {
                Ok(CommandInvocation::Running) => delivered = true,
                Ok(CommandInvocation::Pending) => {}
                Err(fault) if fault.class == Class::NotFound => {}
                Err(fault) => return Err(fault.into()),
                Ok(CommandInvocation::Succeeded { stdout }) => {
                    return host::open_reply(&stdout, nonce, instance.as_str()).map_err(|error| {
                        Error::failed(
                            format!("the reply of {instance} to {name} cannot be used: {error}"),
                            "run `onehost audit`",
                        )
                    });
                }
                Ok(CommandInvocation::Undelivered) => break,
                Ok(CommandInvocation::Failed { status, stderr }) => {
                    return Err(Error::failed(
                        format!("{name} on {instance} ended as {status}: {}", stderr.trim()),
                        format!("its Run Command id is {command}"),
                    ));
                }
            }
            if overdue && !delivered {
                break;
            }
        }
        self.cancel(command, std::slice::from_ref(instance)).await;
        let (what, limit) = match delivered {
            true => ("did not answer", limit),
            false => ("did not take", UNDELIVERED_TIMEOUT),
        };
        Err(Error::Unanswered {
            cause: format!("{instance} {what} {name} within {} s", limit.as_secs()),
            command: command.clone(),
        })
    }
}
