//! The changes to a host's slot that the pool, sandboxes and `destroy` all make.

use std::collections::BTreeSet;

use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{
    EndedHost, Host, HostCause, HostEnd, HostRecord, HostState, Put, Sandbox, Slot, Stored,
};

use crate::ledger::put_over;
use crate::{Fleet, Result};

impl Fleet {
    /// The fleet's instances and then its slots, in the order that `pool::step` needs. An instance
    /// that the ledger names is found even if it has lost its tags.
    pub(crate) async fn instances_and_slots(&self) -> Result<(Vec<Instance>, Vec<Stored<Slot>>)> {
        let mut instances = self.own_instances().await?;
        let slots = self.slots().await?;
        let listed: BTreeSet<&InstanceId> = instances.iter().map(|instance| &instance.id).collect();
        let unlisted: Vec<InstanceId> = slots
            .iter()
            .filter_map(|slot| {
                slot.host()
                    .filter(|host| host.lost_at.is_none())?
                    .instance
                    .as_ref()
            })
            .filter(|id| !listed.contains(id))
            .cloned()
            .collect();
        if unlisted.is_empty() {
            return Ok((instances, slots));
        }
        instances.extend(self.instances_by_id(&unlisted).await?);
        Ok((instances, self.slots().await?))
    }

    /// Writes a slot's host after `transition`. `None` if the transition does not apply, or if somebody else wrote the
    /// slot first.
    pub(crate) async fn advance(
        &self,
        slot: &Stored<Slot>,
        transition: impl FnOnce(&Host) -> Option<Host>,
    ) -> Result<Option<Stored<Slot>>> {
        let Some(host) = slot.host().and_then(transition) else {
            return Ok(None);
        };
        let next = slot.holding(Some(host));
        Ok(self.commit(&[next.put()]).await?.then_some(next))
    }

    /// The writes that mark a host as retiring and its sandbox as deleted. Nothing undoes them.
    pub(crate) async fn retirement(
        &self,
        slot: &Stored<Slot>,
        reason: &str,
        cause: Option<HostCause>,
    ) -> Result<Option<(Stored<Slot>, Vec<Put>)>> {
        let Some(host) = slot
            .host()
            .and_then(|host| host.retiring(reason, self.now()))
        else {
            return Ok(None);
        };
        let deletion = match &host.sandbox {
            Some(id) => self.deletion(id).await?,
            None => None,
        };
        let retiring = slot.holding(Some(host.because(cause)));
        let puts = [retiring.put()].into_iter().chain(deletion).collect();
        Ok(Some((retiring, puts)))
    }

    /// The write that marks a sandbox as deleted.
    pub(crate) async fn deletion(&self, id: &SandboxId) -> Result<Option<Put>> {
        let sandbox = self.record::<Sandbox>(Sandbox::key_of(id)).await?;
        Ok(sandbox.map(|sandbox| {
            let deleted_at = sandbox.record.deleted_at.or(Some(self.now()));
            sandbox
                .then(Sandbox {
                    deleted_at,
                    ..sandbox.record.clone()
                })
                .put()
        }))
    }

    /// Commits a host's [`Self::retirement`], and only then asks EC2 to terminate it. `None` if
    /// the slot has moved on, and nothing was terminated.
    pub(crate) async fn retire(
        &self,
        slot: &Stored<Slot>,
        reason: &str,
    ) -> Result<Option<Stored<Slot>>> {
        let retiring = match self.retirement(slot, reason, None).await? {
            Some((retiring, puts)) if self.commit(&puts).await? => retiring,
            None if slot
                .host()
                .is_some_and(|host| host.state == HostState::Retiring) =>
            {
                slot.clone()
            }
            _ => return Ok(None),
        };
        self.terminate_retiring(&retiring).await?;
        Ok(Some(retiring))
    }

    /// Terminates a host that the ledger has as retiring.
    pub(crate) async fn terminate_retiring(&self, retiring: &Stored<Slot>) -> Result<()> {
        if let Some(instance) = retiring.instance()
            && !self.terminate(instance).await?
        {
            self.release_unknown(retiring).await?;
        }
        Ok(())
    }

    /// Frees the slot of an instance that EC2 does not know. That may only mean that EC2 has not caught up with the
    /// launch, so the slot is kept until it must have.
    pub(crate) async fn release_unknown(&self, retiring: &Stored<Slot>) -> Result<bool> {
        match retiring.host() {
            Some(host) if host.launch.has_settled(self.now()) => self.release(retiring).await,
            _ => Ok(false),
        }
    }

    /// Empties a slot whose instance is gone or never was, and files the host's history and what it used.
    pub(crate) async fn release(&self, slot: &Stored<Slot>) -> Result<bool> {
        let mut puts = vec![slot.holding(None).put()];
        let Some(host) = slot.host() else {
            return self.commit(&puts).await;
        };
        let now = self.now();
        puts.push(Stored::first(EndedHost::of(host, now)).put());
        puts.extend((host.time_used(self.config(), now)).map(|it| Stored::first(it).put()));
        if let Some(mut life) = host.whole_life(now) {
            let earlier = self.record::<HostRecord>(HostRecord::key_of(&life.instance));
            let earlier = earlier.await?;
            if let Some(earlier) = &earlier {
                life.merge(earlier.record.clone());
            }
            puts.push(put_over(earlier.as_ref(), life));
        }
        if host.sandbox.is_some() && self.config().network.allow_domains.is_some() {
            let last_loss = self.control().await?.record.last_loss();
            puts.extend(HostEnd::of(host, last_loss, now).map(|it| Stored::first(it).put()));
        }
        self.commit(&puts).await
    }
}
