//! Starts a host's resident agent, and exchanges keys with it. Run Command carries both, so IAM decides who may.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::fault::Class;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{AgentKey, CommandKey, SentCommand, Stored};
use onehost_core::provision::documents::DocumentKind;
use onehost_core::sandbox::work::wire::HostKeys;

use crate::{Error, Fleet, Result};

/// For lost replies, and for a document that has been replaced.
const MAX_ATTEMPTS: usize = 4;

impl Fleet {
    /// Has the host run this build's agent, and take connections from the holder of `certificate`. Returns the host's
    /// keys, and the command that they came in.
    pub(crate) async fn start_agent(
        &self,
        instance: &InstanceId,
        certificate: Option<&[u8]>,
    ) -> Result<(HostKeys, SentCommand)> {
        let mut document = self.document(DocumentKind::Agent).await?;
        let key = self.agent_key().await?;
        let key = key.of_host(instance.as_str());
        let certificate = certificate.map_or("none".into(), |it| BASE64_STANDARD.encode(it));
        let parameters = BTreeMap::from([("certificate", certificate)]);
        let mut attempts = 1;
        // Each has a nonce of its own, since the audit takes a signature that it sees twice for a copy.
        let sent = loop {
            match self
                .send(&document, instance, parameters.clone(), Some(&key))
                .await
            {
                Err(fault) if attempts < MAX_ATTEMPTS && fault.class == Class::Ambiguous => {}
                Err(fault)
                    if attempts < MAX_ATTEMPTS && fault.code.starts_with("InvalidDocument") =>
                {
                    document = self.pin(DocumentKind::Agent).await?;
                }
                sent => break sent?,
            }
            attempts += 1;
        };
        Ok((self.result(&document, instance, &sent).await?, sent))
    }

    /// The key that signs each use of the `agent` document. The first to ask for it makes it.
    pub(crate) async fn agent_key(&self) -> Result<AgentKey> {
        self.shared.agent_key.get((), self.stored_agent_key()).await
    }

    async fn stored_agent_key(&self) -> Result<AgentKey> {
        for _ in 0..MAX_ATTEMPTS {
            if let Some(stored) = self.record::<AgentKey>(AgentKey::key()).await? {
                return Ok(stored.record);
            }
            let secret = CommandKey::from_random(self.world().random());
            let new = Stored::first(AgentKey {
                secret,
                made_at: self.now(),
            });
            if self.commit_unfenced(&[new.put()]).await? {
                return Ok(new.record);
            }
        }
        Err(Error::failed(
            "the ledger did not take the agents' key",
            "try again",
        ))
    }
}
