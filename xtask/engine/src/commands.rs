//! Runs the fleet's own documents on hosts, and opens their replies.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::audit::host::{self, DocumentKind, Facts};
use onehost_core::model::fault::Class;
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::{Json, Spec};
use serde::de::DeserializeOwned;

use crate::cloud::{Invocation, PinnedDocument, Reply};
use crate::pace::Rate;
use crate::patience::{Backoff, at_most_once, retry};
use crate::{Error, Fleet, Result};

/// How long SSM may take to hand a command to the agent.
pub(crate) const DELIVERY_SECONDS: u32 = 60;
const TAG_LAG: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub step: Step,
    pub pinned: PinnedDocument,
}

pub(crate) struct Sent {
    command: String,
    nonce: String,
}

/// What it takes to run a document of the blueprint, a host's or the manager's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub name: &'static str,
    pub timeout_seconds: u32,
    /// Whether running it twice does no harm, so that it is sent again when SSM's answer is lost.
    pub repeatable: bool,
}

impl From<DocumentKind> for Step {
    fn from(kind: DocumentKind) -> Self {
        Self {
            name: kind.name(),
            timeout_seconds: kind.timeout_seconds(),
            repeatable: matches!(kind, DocumentKind::Probe | DocumentKind::Tend),
        }
    }
}

impl Fleet {
    /// Pins a document to the version in the account, provided that it is this build's, word for word.
    pub(crate) async fn document(&self, kind: DocumentKind) -> Result<Document> {
        self.memory.documents.get(kind, self.pin(kind)).await
    }

    pub(crate) async fn pin(&self, step: impl Into<Step>) -> Result<Document> {
        let step = step.into();
        let address = Kind::Document.named(step.name);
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
                Ok(Document {
                    step,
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

    /// The policies go by tags that may have been written a moment ago. A command that was denied did not run.
    async fn send_once<F: Future<Output = Reply<String>>>(
        &self,
        send: impl Fn() -> F,
    ) -> Reply<String> {
        let mut patience = Backoff::new(self.world(), TAG_LAG);
        loop {
            match at_most_once(self.world(), &send).await {
                Err(fault) if fault.class == Class::Denied && patience.wait().await => {}
                reply => return reply,
            }
        }
    }

    pub(crate) async fn probe(&self, document: &Document, instance: &InstanceId) -> Result<Facts> {
        self.run(document, instance, BTreeMap::new()).await
    }

    pub(crate) async fn run<T: DeserializeOwned>(
        &self,
        document: &Document,
        instance: &InstanceId,
        parameters: BTreeMap<&'static str, String>,
    ) -> Result<T> {
        let name = document.step.name;
        let sent = self.send(document, instance, parameters).await;
        let sent = sent.map_err(|fault| match fault.class {
            Class::Ambiguous if !document.step.repeatable => Error::failed(
                format!("{name} on {instance} may or may not have started: {fault}"),
                "it was not sent again, so that it cannot run twice",
            ),
            _ => fault.into(),
        })?;
        self.result(document, instance, sent).await
    }

    pub(crate) async fn send(
        &self,
        document: &Document,
        instance: &InstanceId,
        mut parameters: BTreeMap<&'static str, String>,
    ) -> Reply<Sent> {
        let nonce = self.token();
        parameters.insert("nonce", nonce.clone());
        let send = || {
            let request =
                self.cloud
                    .commands
                    .send(&document.pinned, instance, &parameters, DELIVERY_SECONDS);
            self.memory.pace.paced(Rate::Send, 0, request)
        };
        let command = match document.step.repeatable {
            true => retry(self.world(), send).await?,
            false => self.send_once(send).await?,
        };
        Ok(Sent { command, nonce })
    }

    pub(crate) async fn result<T: DeserializeOwned>(
        &self,
        document: &Document,
        instance: &InstanceId,
        Sent { command, nonce }: Sent,
    ) -> Result<T> {
        let name = document.step.name;
        // A command to a dead agent stays in progress for longer than this.
        let limit = Duration::from_secs((DELIVERY_SECONDS + document.step.timeout_seconds).into());
        let mut patience =
            Backoff::new(self.world(), limit).waiting_for(format!("{name} on {instance}"));
        while patience.wait().await {
            match retry(self.world(), || {
                self.memory.pace.paced(
                    Rate::Poll,
                    0,
                    self.cloud.commands.invocation(&command, instance),
                )
            })
            .await
            {
                Ok(Invocation::Running) => {}
                Err(fault) if fault.class == Class::NotFound => {}
                Err(fault) => return Err(fault.into()),
                Ok(Invocation::Succeeded { stdout }) => {
                    return host::open_reply(&stdout, &nonce, instance.as_str()).map_err(|error| {
                        Error::failed(
                            format!("the reply of {instance} to {name} cannot be used: {error}"),
                            "run `onehost audit`",
                        )
                    });
                }
                Ok(Invocation::Failed { status, stderr }) => {
                    return Err(Error::failed(
                        format!("{name} on {instance} ended as {status}: {}", stderr.trim()),
                        format!("its Run Command id is {command}"),
                    ));
                }
            }
        }
        Err(Error::failed(
            format!(
                "{instance} did not answer {name} within {} s",
                limit.as_secs()
            ),
            format!("its Run Command id is {command}"),
        ))
    }
}
