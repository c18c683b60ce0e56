//! The way to a sandbox's host: sealed tasks by Run Command, and large bodies through the bucket.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::SignedDuration;
use onehost_core::model::fault::Class;
use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::jwe::PublicKey;
use onehost_core::model::ledger::{self, SentCommand, Slot, Stored};
use onehost_core::provision::documents::DocumentKind;
use onehost_core::provision::resource::Kind;
use onehost_core::sandbox::work::wire::{
    Done, Envelope, HELLO, ProblemKind, Reply, Task, TaskReply,
};
use onehost_core::sandbox::work::{BadRequest, MAX_REQUEST_CHARACTERS};
use sha2::{Digest, Sha256};

use super::staged_body::StagedBody;
use super::{confirm, find_with, host_for_work};
use crate::cloud::PinnedDocument;
use crate::run_command::VerifiedDocument;
use crate::shared::lock;
use crate::{Error, Fleet, Result, pool};

/// One to learn the host's key, one for a document that has been replaced, one to learn the host's clock, and the
/// rest for lost replies.
const MAX_ATTEMPTS: usize = 7;
/// How many hosts' keys a process remembers before it starts afresh: twice the largest pool that has been measured.
const MAX_REMEMBERED_KEYS: usize = 4000;

static DOCUMENT_DIGEST: LazyLock<String> =
    LazyLock::new(|| hex::encode(Sha256::digest(DocumentKind::Exec.content().to_string())));

/// Sends one task to a sandbox's host. It is used once, so that each task is preceded by a check of the sandbox's state
/// and owner tag.
pub(super) struct Channel<'a> {
    fleet: &'a Fleet,
    sandbox: SandboxId,
    instance: InstanceId,
    slot: Stored<Slot>,
    command_key: Option<ledger::CommandKey>,
    revision: u64,
    known: Option<ledger::ExecChannel>,
}

impl<'a> Channel<'a> {
    pub(crate) async fn open(fleet: &'a Fleet, id: &SandboxId) -> Result<Self> {
        let (sandbox, slot, item) =
            find_with(fleet, id, Some(ledger::ExecChannel::key_of(id))).await?;
        let command_key = sandbox.record.command_key.clone();
        let (view, slot) = confirm(fleet, sandbox, slot).await?;
        host_for_work(&view, slot.as_ref())?;
        let slot = slot.ok_or_else(|| super::wrong_state(&view))?;
        let stored = item.as_ref().map(Stored::read).transpose()?;
        Ok(Self {
            fleet,
            sandbox: id.clone(),
            instance: view.instance_id,
            slot,
            command_key,
            revision: stored.as_ref().map_or(0, |it| it.revision),
            known: stored.map(|it| it.record),
        })
    }

    /// A place in the bucket for one body.
    pub(crate) fn stage(&self) -> StagedBody<'a> {
        StagedBody::new(self.fleet, &self.sandbox)
    }

    /// Sends `task`. Returns the answer, and where the host has put its body if that is large. `subject` begins any
    /// error.
    pub(crate) async fn ask(self, subject: &str, task: &Task) -> Result<(Done, StagedBody<'a>)> {
        let (fleet, instance) = (self.fleet, &self.instance);
        let remembered = self.remembered_document();
        let mut is_checked = remembered.is_none();
        let mut document = match remembered {
            Some(document) => document,
            None => fleet.document(DocumentKind::Exec).await?,
        };
        let mut host_key = self.confirmed_key().await;
        let mut key_source = self.known.as_ref().and_then(|it| it.key_source.clone());
        let mut clock_offset = SignedDuration::ZERO;
        let mut failure = self.unusable("it opens no request that is sealed to its key");
        for _ in 0..MAX_ATTEMPTS {
            // A new one each time, since an attempt that seemed lost may still write to its own.
            let staged = self.stage();
            let (request, reply_key) = match host_key {
                Some(key) => {
                    let link = match task.has_answer_body() {
                        true => Some(staged.upload_link().await?),
                        false => None,
                    };
                    let envelope = Envelope {
                        link: link.as_deref(),
                        sent_at: fleet.now().checked_add(clock_offset).unwrap_or(fleet.now()),
                        deadline: pool::deadline_parameter(self.slot.host()),
                    };
                    let (request, key) = task.seal(envelope, key, || fleet.world().random());
                    (request, Some(key))
                }
                None => (HELLO.to_owned(), None),
            };
            if request.len() > MAX_REQUEST_CHARACTERS {
                return Err(Error::TooLarge {
                    cause: format!("{subject}: the request is more than Run Command takes"),
                    hint: "use a shorter path, or credentials with a shorter session token".into(),
                });
            }
            let parameters = [("sandbox", self.sandbox.to_string()), ("request", request)];
            let sent = match fleet
                .send(
                    &document,
                    instance,
                    BTreeMap::from(parameters),
                    self.command_key.as_ref(),
                )
                .await
            {
                Ok(sent) => sent,
                Err(fault) if fault.class == Class::Ambiguous => {
                    failure = Error::failed(
                        format!("{subject} may or may not have reached {instance}: {fault}"),
                        "try again; a command with the same request id cannot run twice",
                    );
                    continue;
                }
                Err(fault) if fault.code.starts_with("InvalidDocument") && !is_checked => {
                    (document, is_checked) = (fleet.pin(DocumentKind::Exec).await?, true);
                    failure = fault.into();
                    continue;
                }
                Err(fault) => return Err(fault.into()),
            };
            match (fleet.result(&document, instance, &sent).await?, reply_key) {
                (Reply::Key(key), _) => {
                    if self.known.as_ref().is_some_and(|it| it.host_key != key) {
                        return Err(self.refuse_changed_key().await);
                    }
                    (host_key, key_source) = (Some(key), Some(sent));
                }
                (Reply::Refused { reason }, _) => {
                    return Err(Error::failed(
                        format!("{instance} refused the command: {reason}"),
                        "run `onehost audit`",
                    ));
                }
                (Reply::Sealed(_), None) => return Err(self.unusable("it answers no request")),
                (Reply::Sealed(message), Some(key)) => {
                    let answer =
                        TaskReply::open(&message, &key).map_err(|why| self.unusable(why))?;
                    let result = match answer {
                        TaskReply::Done(done) => Ok((done, staged)),
                        TaskReply::Problem { kind, message } => {
                            Err(self.problem(subject, kind, &message))
                        }
                        // This caller is still waiting, so the task is sent again, dated by the host's clock.
                        TaskReply::Late { now } => {
                            clock_offset = now.duration_since(fleet.now());
                            failure = self.unusable("every task reaches it too late to be run");
                            continue;
                        }
                    };
                    if let Some(key) = host_key {
                        self.remember(key, key_source, &document.pinned).await;
                    }
                    return result;
                }
            }
        }
        Err(failure)
    }

    /// The ledger's key for the host, if the host itself is known to have given it. Otherwise the host is asked again.
    async fn confirmed_key(&self) -> Option<PublicKey> {
        let known = self.known.as_ref()?;
        let remembered = lock(&self.fleet.shared.host_keys)
            .get(&self.instance)
            .copied();
        let given = match remembered {
            Some(key) => Reply::Key(key),
            None => {
                (self
                    .fleet
                    .past_result(&self.instance, known.key_source.as_ref()?))
                .await?
            }
        };
        (given == Reply::Key(known.host_key)).then_some(known.host_key)
    }

    /// A host never changes its key, so either the ledger or the host has been tampered with.
    async fn refuse_changed_key(&self) -> Error {
        let why = "the ledger has another public key for it than the host itself gives";
        match pool::dispute(self.fleet, &self.slot, why).await {
            Err(error) => error,
            Ok(_) => Error::Conflict {
                cause: format!("{} gets no work on {}: {why}", self.sandbox, self.instance),
                hint: "find out who has written to the ledger or to the host; see docs/operate/runbook.md".into(),
            },
        }
    }

    /// The document version that the ledger has for this sandbox. A version never changes, and SSM refuses to run it
    /// under another hash.
    fn remembered_document(&self) -> Option<VerifiedDocument> {
        let known = (self.known.as_ref()).filter(|it| it.document_text == *DOCUMENT_DIGEST)?;
        let address = Kind::Document.named(DocumentKind::Exec.name());
        Some(VerifiedDocument {
            info: DocumentKind::Exec.into(),
            pinned: PinnedDocument {
                name: address.aws_name(self.fleet.config()),
                version: known.document_version.clone(),
                hash: known.document_hash.clone(),
            },
        })
    }

    /// Stores the host's key and the document's version for the next task. This task is done by now, so a failure here
    /// must not hide its result.
    async fn remember(
        &self,
        host_key: PublicKey,
        key_source: Option<SentCommand>,
        document: &PinnedDocument,
    ) {
        {
            let mut keys = lock(&self.fleet.shared.host_keys);
            if keys.len() >= MAX_REMEMBERED_KEYS {
                keys.clear();
            }
            keys.insert(self.instance.clone(), host_key);
        }
        let record = ledger::ExecChannel {
            sandbox: self.sandbox.clone(),
            host_key,
            key_source,
            document_text: DOCUMENT_DIGEST.clone(),
            document_version: document.version.clone(),
            document_hash: document.hash.clone(),
        };
        if self.known.as_ref() != Some(&record) {
            let revision = self.revision + 1;
            let put = Stored { revision, record }.put();
            if let Err(error) = self.fleet.commit_unfenced(&[put]).await {
                tracing::warn!(
                    "the next command will have to ask for the host's key again: {error}"
                );
            }
        }
    }

    fn unusable(&self, why: &str) -> Error {
        unusable(&self.sandbox, why)
    }

    fn problem(&self, subject: &str, kind: ProblemKind, message: &str) -> Error {
        let (cause, hint) = (
            format!("{subject} in {}: {message}", self.sandbox),
            String::new(),
        );
        match kind {
            ProblemKind::Invalid => Error::Usage { cause, hint },
            ProblemKind::Missing => Error::Missing { cause, hint },
            ProblemKind::Conflict => Error::Conflict { cause, hint },
            ProblemKind::TooLarge => Error::TooLarge { cause, hint },
            ProblemKind::Failed => Error::Failed { cause, hint },
        }
    }
}

pub(super) fn unusable(sandbox: &SandboxId, why: &str) -> Error {
    Error::failed(
        format!("the reply of the host of {sandbox} cannot be used: {why}"),
        "run `onehost audit`",
    )
}

impl From<BadRequest> for Error {
    fn from(problem: BadRequest) -> Self {
        let cause = problem.to_string();
        match problem {
            BadRequest::CommandTooLarge(_) => Self::TooLarge {
                cause,
                hint: "write it to a file in the sandbox, and run that".into(),
            },
            _ => Self::usage(cause, ""),
        }
    }
}
