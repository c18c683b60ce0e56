//! A task by Run Command: sealed to the host's key, with large bodies going through the bucket.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::SignedDuration;
use onehost_core::model::fault::Class;
use onehost_core::model::jwe::PublicKey;
use onehost_core::model::ledger::{ExecChannel, SentCommand};
use onehost_core::provision::documents::DocumentKind;
use onehost_core::provision::resource::Kind;
use onehost_core::sandbox::work::MAX_REQUEST_CHARACTERS;
use onehost_core::sandbox::work::wire::{Body, Envelope, HostKeys, Reply, Task, TaskReply};
use sha2::{Digest, Sha256};

use super::channel::{Payload, Sink, unusable};
use super::staged_body::StagedBody;
use super::target::{Listing, Target};
use crate::cloud::PinnedDocument;
use crate::ledger::put_over;
use crate::run_command::VerifiedDocument;
use crate::shared::lock;
use crate::{Error, Fleet, Result, pool};

/// One to find that the agent is not running, one for a document that has been replaced, one to learn the host's clock,
/// and the rest for lost replies.
const MAX_ATTEMPTS: usize = 7;
/// How many hosts' keys a process remembers before it starts afresh: twice the largest pool that has been measured.
const MAX_REMEMBERED_KEYS: usize = 4000;

static DOCUMENT_DIGEST: LazyLock<String> =
    LazyLock::new(|| hex::encode(Sha256::digest(DocumentKind::Exec.content().to_string())));

/// Returns the host's reply, and its body if `sink` is memory.
pub(super) async fn ask(
    fleet: &Fleet,
    mut target: Target,
    subject: &str,
    task: &Task,
    payload: Payload<'_>,
    sink: Sink<'_>,
) -> Result<(TaskReply, Vec<u8>)> {
    let id = &target.sandbox.id.clone();
    let staged = StagedBody::new(fleet, id);
    let body = match payload {
        Payload::None => None,
        Payload::Bytes(bytes) => Some(staged.pack(bytes.into()).await?),
        Payload::File(file) => Some(staged.pack_file(file).await?),
    };
    let result = async {
        if let (Payload::File(_), Some(Body::Stored { .. })) = (payload, &body) {
            // An upload can take long enough for the sandbox to have been stopped or quarantined.
            target = Target::check(fleet, id, Listing::Fresh).await?;
        }
        let sending = Sending { fleet, target };
        sending
            .until_answered(subject, task, body.as_ref(), sink)
            .await
    };
    let result = result.await;
    if let Some(body) = &body {
        staged.discard(body).await;
    }
    let (mut reply, staged) = result?;
    let body = match (&mut reply, sink) {
        (TaskReply::Done(done), Sink::Memory(limit)) => {
            staged.unpack(done.body.take(), limit).await?
        }
        (TaskReply::Done(done), Sink::File(file)) => {
            (staged.unpack_into(done.body.take(), file, sink.limit())).await?;
            Vec::new()
        }
        _ => Vec::new(),
    };
    Ok((reply, body))
}

struct Sending<'a> {
    fleet: &'a Fleet,
    target: Target,
}

impl<'a> Sending<'a> {
    fn known(&self) -> Option<&ExecChannel> {
        self.target.channel.as_ref().map(|it| &it.record)
    }

    /// Returns the reply, and where the host has put its body if that is large.
    async fn until_answered(
        &self,
        subject: &str,
        task: &Task,
        body: Option<&Body>,
        sink: Sink<'_>,
    ) -> Result<(TaskReply, StagedBody<'a>)> {
        let (fleet, sandbox, instance) = (self.fleet, &self.target.sandbox, self.target.instance());
        let unusable = |why| unusable(&sandbox.id, why);
        let remembered = self.remembered_document();
        let mut is_checked = remembered.is_none();
        let mut document = match remembered {
            Some(document) => document,
            None => fleet.document(DocumentKind::Exec).await?,
        };
        let mut key_source = self.known().and_then(|it| it.key_source.clone());
        let mut host_key = match self.confirmed_key().await {
            Some(key) => key,
            None => self.start_agent(&mut key_source).await?,
        };
        let mut clock_offset = SignedDuration::ZERO;
        let mut failure = unusable("its agent does not stay up");
        for _ in 0..MAX_ATTEMPTS {
            // A new one each time, since an attempt that seemed lost may still write to its own.
            let staged = StagedBody::new(fleet, &sandbox.id);
            let link = match sink {
                Sink::None => None,
                _ => Some(staged.upload_link().await?),
            };
            let envelope = Envelope {
                sent_at: fleet.now().checked_add(clock_offset).unwrap_or(fleet.now()),
                deadline: pool::deadline_parameter(self.target.slot.host()),
            };
            let random = || fleet.world().random();
            let (request, reply_key) = task.seal(envelope, body, link.as_deref(), host_key, random);
            if request.len() > MAX_REQUEST_CHARACTERS {
                return Err(Error::TooLarge {
                    cause: format!("{subject}: the request is more than Run Command takes"),
                    hint: "use a shorter path, or credentials with a shorter session token".into(),
                });
            }
            let parameters =
                BTreeMap::from([("sandbox", sandbox.id.to_string()), ("request", request)]);
            let sent = fleet.send(
                &document,
                instance,
                parameters,
                sandbox.command_key.as_ref(),
            );
            let sent = match sent.await {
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
            let reply = match fleet.result(&document, instance, &sent).await? {
                Reply::Absent {} => {
                    host_key = self.start_agent(&mut key_source).await?;
                    continue;
                }
                Reply::Refused { reason } => return Ok((TaskReply::Refused { reason }, staged)),
                Reply::Sealed(message) => {
                    TaskReply::open(&message, &reply_key).map_err(unusable)?
                }
            };
            // This caller is still waiting, so the task is sent again, dated by the host's clock.
            if let TaskReply::Late { now } = reply {
                clock_offset = now.duration_since(fleet.now());
                failure = unusable("every task reaches it too late to be run");
                continue;
            }
            self.remember(host_key, key_source, &document.pinned).await;
            return Ok((reply, staged));
        }
        Err(failure)
    }

    /// Starts the host's agent if need be, and returns the host's key. `source` becomes the command that it came in.
    async fn start_agent(&self, source: &mut Option<SentCommand>) -> Result<PublicKey> {
        let (keys, sent) = self.fleet.start_agent(self.target.instance(), None).await?;
        if self.known().is_some_and(|it| it.host_key != keys.key) {
            return Err(self.refuse_changed_key().await);
        }
        *source = Some(sent);
        Ok(keys.key)
    }

    /// The ledger's key for the host, if the host itself is known to have given it. Otherwise the host is asked again.
    async fn confirmed_key(&self) -> Option<PublicKey> {
        let (known, instance) = (self.known()?, self.target.instance());
        let remembered = lock(&self.fleet.shared.host_keys).get(instance).copied();
        let given = match remembered {
            Some(key) => key,
            None => {
                let earlier = self
                    .fleet
                    .past_result::<HostKeys>(instance, known.key_source.as_ref()?);
                earlier.await?.key
            }
        };
        (given == known.host_key).then_some(given)
    }

    /// A host never changes its key, so either the ledger or the host has been tampered with.
    async fn refuse_changed_key(&self) -> Error {
        let why = "the ledger has another public key for it than the host itself gives";
        match pool::dispute(self.fleet, &self.target.slot, why).await {
            Err(error) => error,
            Ok(_) => Error::Conflict {
                cause: format!("{} gets no work on {}: {why}", self.target.sandbox.id, self.target.instance()),
                hint: "find out who has written to the ledger or to the host; see docs/operate/runbook.md".into(),
            },
        }
    }

    /// The document version that the ledger has for this sandbox. A version never changes, and SSM refuses to run it
    /// under another hash.
    fn remembered_document(&self) -> Option<VerifiedDocument> {
        let known = self
            .known()
            .filter(|it| it.document_text == *DOCUMENT_DIGEST)?;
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
            keys.insert(self.target.instance().clone(), host_key);
        }
        let record = ExecChannel {
            sandbox: self.target.sandbox.id.clone(),
            host_key,
            key_source,
            document_text: DOCUMENT_DIGEST.clone(),
            document_version: document.version.clone(),
            document_hash: document.hash.clone(),
        };
        if self.known() != Some(&record) {
            let put = put_over(self.target.channel.as_ref(), record);
            if let Err(error) = self.fleet.commit_unfenced(&[put]).await {
                tracing::warn!(
                    "the next command will have to ask for the host's key again: {error}"
                );
            }
        }
    }
}
