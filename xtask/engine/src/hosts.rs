//! What the pool, sandboxes and `destroy` all do to a host: find it, mark its owner, retire it.

use std::collections::BTreeSet;
use std::time::Duration;

use onehost_core::fault::Class;
use onehost_core::ids::{InstanceId, SandboxId};
use onehost_core::instance::{Instance, InstanceState};
use onehost_core::ledger::{Host, HostState, Sandbox, Slot, Stored};
use onehost_core::tags;

use crate::cloud::{InstanceFilter, Reply};
use crate::patience::{Patience, pages, retry};
use crate::{Error, Fleet, Result};

const IDS_PER_REQUEST: usize = 200;

impl Fleet {
    pub(crate) async fn instances(&self, filter: &InstanceFilter) -> Reply<Vec<Instance>> {
        pages(self.world(), |page| {
            self.cloud.compute.instances(filter, page)
        })
        .await
    }

    pub(crate) async fn instances_by_id(&self, ids: &[InstanceId]) -> Reply<Vec<Instance>> {
        let mut instances = Vec::new();
        for ids in ids.chunks(IDS_PER_REQUEST) {
            instances.extend(self.instances(&InstanceFilter::Ids(ids.to_vec())).await?);
        }
        instances.retain(|instance| ids.contains(&instance.id));
        Ok(instances)
    }

    pub(crate) async fn instance(&self, id: &InstanceId) -> Reply<Option<Instance>> {
        Ok(self.instances_by_id(std::slice::from_ref(id)).await?.pop())
    }

    /// The fleet's instances and then its slots, in the order that `pool::step` needs. An instance
    /// that the ledger names is found even if it has lost its tags.
    pub(crate) async fn census(&self) -> Result<(Vec<Instance>, Vec<Stored<Slot>>)> {
        let mut instances = self
            .instances(&InstanceFilter::Fleet(self.config().name.clone()))
            .await?;
        let slots = self.slots().await?;
        let listed: BTreeSet<&InstanceId> = instances.iter().map(|instance| &instance.id).collect();
        let unlisted: Vec<InstanceId> = slots
            .iter()
            .filter_map(Stored::instance)
            .filter(|id| !listed.contains(id))
            .cloned()
            .collect();
        if unlisted.is_empty() {
            return Ok((instances, slots));
        }
        instances.extend(self.instances_by_id(&unlisted).await?);
        Ok((instances, self.slots().await?))
    }

    /// Moves a slot's host along one edge. `None` if there is no such edge, or if somebody else
    /// wrote the slot first.
    pub(crate) async fn advance(
        &self,
        slot: &Stored<Slot>,
        edge: impl FnOnce(&Host) -> Option<Host>,
    ) -> Result<Option<Stored<Slot>>> {
        let Some(host) = slot.host().and_then(edge) else {
            return Ok(None);
        };
        let next = slot.holding(Some(host));
        Ok(self.commit(&[next.put()]).await?.then_some(next))
    }

    /// Marks a host as retiring and its sandbox as deleted, in one write, and only then asks EC2 to
    /// terminate it. `None` if the slot has moved on, and nothing was terminated.
    pub(crate) async fn retire(
        &self,
        slot: &Stored<Slot>,
        reason: &str,
    ) -> Result<Option<Stored<Slot>>> {
        let Some(host) = slot.host() else {
            return Ok(None);
        };
        let mut retiring = slot.clone();
        if host.state != HostState::Retiring {
            let Some(next) = host.retiring(reason, self.now()) else {
                return Ok(None);
            };
            retiring = slot.holding(Some(next));
            let mut puts = vec![retiring.put()];
            if let Some(id) = &host.sandbox
                && let Some(sandbox) = self.record::<Sandbox>(Sandbox::key_of(id)).await?
            {
                puts.push(
                    sandbox
                        .then(Sandbox {
                            deleted_at: Some(self.now()),
                            ..sandbox.record.clone()
                        })
                        .put(),
                );
            }
            if !self.commit(&puts).await? {
                return Ok(None);
            }
        }
        if let Some(instance) = &host.instance {
            // NotFound may only mean that EC2 has not caught up with the launch.
            if !self.terminate(instance).await? && host.launch.has_settled(self.now()) {
                self.release(&retiring).await?;
            }
        }
        Ok(Some(retiring))
    }

    /// Returns whether EC2 knows the instance.
    pub(crate) async fn terminate(&self, instance: &InstanceId) -> Reply<bool> {
        match retry(self.world(), || self.cloud.compute.terminate(instance)).await {
            Err(fault) if fault.class == Class::NotFound => Ok(false),
            reply => reply.map(|()| true),
        }
    }

    /// Empties a slot whose instance is gone or never was.
    pub(crate) async fn release(&self, slot: &Stored<Slot>) -> Result<bool> {
        self.commit(&[slot.holding(None).put()]).await
    }

    pub(crate) async fn await_state(
        &self,
        id: &InstanceId,
        wanted: InstanceState,
    ) -> Result<Instance> {
        let mut patience = Patience::new(self.world(), Duration::from_secs(900))
            .waiting_for(format!("{id} to be {wanted}"));
        loop {
            let instance = self.instance(id).await?;
            let condition = instance
                .as_ref()
                .map_or_else(|| "not listed".to_owned(), Instance::condition);
            match instance {
                Some(instance) if instance.state == wanted => return Ok(instance),
                instance
                    if instance.as_ref().is_none_or(Instance::exists) && patience.wait().await => {}
                _ => {
                    return Err(Error::failed(
                        format!("{id} should be {wanted}, but is {condition}"),
                        "look at it in the EC2 console",
                    ));
                }
            }
        }
    }

    /// Returns the instance once its owner tag has been read back and names `sandbox`. A missing
    /// tag is written; a different one quarantines the host. No work reaches a host but through this.
    pub(crate) async fn confirm_owner(
        &self,
        slot: &Stored<Slot>,
        id: &InstanceId,
        sandbox: &SandboxId,
    ) -> Result<Instance> {
        let mut patience = Patience::new(self.world(), Duration::from_secs(60));
        let mut written = false;
        loop {
            let instance = self.instance(id).await?;
            let tag = instance.as_ref().and_then(Instance::owner);
            if let Some(conflict) = slot.host().and_then(|host| host.owner_conflict(tag)) {
                self.advance(slot, |host| host.quarantined(&conflict, self.now()))
                    .await?;
                return Err(Error::failed(
                    format!("{id} is quarantined: {conflict}"),
                    "run `onehost audit`",
                ));
            }
            match instance {
                Some(instance) if instance.owner() == Some(sandbox.as_str()) => {
                    return Ok(instance);
                }
                Some(instance) if !instance.exists() => break,
                // Only after a read that showed no tag: CreateTags would overwrite another owner's.
                Some(_) if !written => {
                    retry(self.world(), || {
                        self.cloud
                            .compute
                            .tag_instance(id, tags::SANDBOX, sandbox.as_str())
                    })
                    .await?;
                    written = true;
                }
                _ if patience.wait().await => {}
                _ => break,
            }
        }
        Err(Error::failed(
            format!("the owner tag of {id}, the host of {sandbox}, could not be read back"),
            format!("see `onehost sandbox show {sandbox}`"),
        ))
    }
}
