//! What the pool, sandboxes and `destroy` all do to a host: find it, mark its owner, retire it.

use std::collections::BTreeSet;
use std::time::Duration;

use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{
    EndedHost, Host, HostCause, HostEnd, HostRecord, HostState, Put, Sandbox, Slot, Stored,
};
use onehost_core::model::tags::{self, Tags};

use crate::cloud::{InstanceFilter, PowerAction, Reply};
use crate::rate_limit::RateClass;
use crate::retry::{Backoff, MAX_FILTER_VALUES, VISIBILITY_TIMEOUT, pages, retry};
use crate::{Error, Fleet, Result, pool};

/// How many listings in a row must omit an instance before it counts as absent. Any one may come from a stale replica.
const MIN_LOOKUPS: u32 = 8;
/// How long an instance gets to start, stop or terminate. It takes minutes when EC2 has to force a shutdown.
const STATE_TIMEOUT: Duration = Duration::from_secs(900);
/// How long to look for another cause of a denial: an instance that is gone, or a tag that was just written. A real
/// denial is reported this much later.
const DENIAL_LAG: Duration = Duration::from_secs(5);

impl Fleet {
    pub(crate) async fn instances(&self, filter: &InstanceFilter) -> Reply<Vec<Instance>> {
        let listed = pages(self.world(), |page| {
            self.shared.rate_limiter.send(
                RateClass::Describe,
                0,
                self.cloud.compute.instances(filter, page),
            )
        })
        .await?;
        for instance in listed.iter().filter(|instance| instance.exists()) {
            tags::require_known_format(
                "ec2:DescribeInstances",
                instance.id.as_str(),
                &instance.tags,
            )?;
        }
        Ok(listed)
    }

    pub(crate) async fn instances_by_id(&self, ids: &[InstanceId]) -> Reply<Vec<Instance>> {
        let mut instances = Vec::new();
        for ids in ids.chunks(MAX_FILTER_VALUES) {
            instances.extend(self.instances(&InstanceFilter::Ids(ids.to_vec())).await?);
        }
        let asked: BTreeSet<&InstanceId> = ids.iter().collect();
        instances.retain(|instance| asked.contains(&instance.id));
        Ok(instances)
    }

    pub(crate) async fn instance(&self, id: &InstanceId) -> Reply<Option<Instance>> {
        Ok(self.instances_by_id(std::slice::from_ref(id)).await?.pop())
    }

    /// The fleet's instances and then its slots, in the order that `pool::step` needs. An instance
    /// that the ledger names is found even if it has lost its tags.
    pub(crate) async fn instances_and_slots(&self) -> Result<(Vec<Instance>, Vec<Stored<Slot>>)> {
        let mut instances = self
            .instances(&InstanceFilter::Fleet(self.config().name.clone()))
            .await?;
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

    /// Terminates an instance, and returns whether EC2 knows it.
    pub(crate) async fn terminate(&self, instance: &InstanceId) -> Reply<bool> {
        match self
            .switch(PowerAction::Terminate, std::slice::from_ref(instance))
            .await
        {
            Err(fault) if fault.class == Class::NotFound => Ok(false),
            reply => reply.map(|()| true),
        }
    }

    /// Terminates what a launch with this client token made, and returns its id. `None` if EC2 never lists it.
    pub(crate) async fn terminate_launched(
        &self,
        token: &str,
        known: Option<&InstanceId>,
    ) -> Reply<Option<InstanceId>> {
        let by_token = InstanceFilter::Token(token.into());
        let mut backoff = Backoff::new(self.world(), VISIBILITY_TIMEOUT);
        loop {
            let id = match known {
                Some(id) => Some(id.clone()),
                None => self.instances(&by_token).await?.pop().map(|it| it.id),
            };
            if let Some(id) = id
                && self.terminate(&id).await?
            {
                return Ok(Some(id));
            }
            if !backoff.wait().await {
                return Ok(None);
            }
        }
    }

    pub(crate) async fn stop(&self, instance: &InstanceId) -> Reply<()> {
        self.switch(PowerAction::Stop, std::slice::from_ref(instance))
            .await
    }

    pub(crate) async fn switch(&self, switch: PowerAction, instances: &[InstanceId]) -> Reply<()> {
        let reply = retry(self.world(), || {
            let request = self.cloud.compute.switch(switch, instances);
            self.shared.rate_limiter.send(
                RateClass::PowerAction(switch),
                instances.len() as u32,
                request,
            )
        });
        match (reply.await, instances) {
            // The policies go by an instance's tags, so for one that EC2 does not know the answer is a denial.
            (Err(fault), [id])
                if fault.class == Class::Denied && self.is_unlisted(id, DENIAL_LAG).await? =>
            {
                Err(Fault {
                    class: Class::NotFound,
                    ..fault
                })
            }
            (reply, _) => reply,
        }
    }

    /// Polls for an instance. `None` if every listing omits it, over `at_least` and [`MIN_LOOKUPS`]. Time alone is not
    /// enough, since this process may have been suspended for all of it.
    pub(crate) async fn look_for(
        &self,
        id: &InstanceId,
        at_least: Duration,
    ) -> Reply<Option<Instance>> {
        let (mut backoff, mut lookups) = (Backoff::new(self.world(), Duration::MAX), 0);
        loop {
            let instance = self.instance(id).await?;
            lookups += 1;
            if instance.is_some() || (lookups >= MIN_LOOKUPS && backoff.waited() >= at_least) {
                return Ok(instance);
            }
            backoff.wait().await;
        }
    }

    pub(crate) async fn is_unlisted(&self, id: &InstanceId, at_least: Duration) -> Reply<bool> {
        Ok(self.look_for(id, at_least).await?.is_none())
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
            let revision = earlier.as_ref().map_or(0, |it| it.revision) + 1;
            earlier.into_iter().for_each(|it| life.merge(it.record));
            puts.push(
                Stored {
                    revision,
                    record: life,
                }
                .put(),
            );
        }
        if host.sandbox.is_some() && self.config().network.allow_domains.is_some() {
            let last_loss = self.control().await?.record.last_loss();
            puts.extend(HostEnd::of(host, last_loss, now).map(|it| Stored::first(it).put()));
        }
        self.commit(&puts).await
    }

    pub(crate) async fn await_state(
        &self,
        id: &InstanceId,
        wanted: InstanceState,
    ) -> Result<Instance> {
        let mut backoff =
            Backoff::new(self.world(), STATE_TIMEOUT).waiting_for(format!("{id} to be {wanted}"));
        loop {
            let instance = self.instance(id).await?;
            let condition = instance
                .as_ref()
                .map_or_else(|| "not listed".to_owned(), Instance::condition);
            match instance {
                Some(instance) if instance.state == wanted => return Ok(instance),
                instance
                    if instance.as_ref().is_none_or(Instance::exists) && backoff.wait().await => {}
                _ => {
                    return Err(Error::failed(
                        format!("{id} should be {wanted}, but is {condition}"),
                        "look at it in the EC2 console",
                    ));
                }
            }
        }
    }

    pub(crate) async fn tag_instance(&self, id: &InstanceId, tags: &Tags) -> Reply<()> {
        retry(self.world(), || {
            let request = self.cloud.compute.tag_instance(id, tags);
            self.shared.rate_limiter.send(RateClass::Tag, 0, request)
        })
        .await
    }

    /// The tags from which `pool recover` can rebuild a sandbox's record.
    async fn owner_tags(&self, sandbox: &SandboxId) -> Result<Tags> {
        let record = self.record::<Sandbox>(Sandbox::key_of(sandbox)).await?;
        Ok(owner_tags(sandbox, record.and_then(|it| it.record.owner)))
    }

    /// Writes the owner tag of a host that was just seen without one. Reading it back shows whatever went wrong.
    pub(crate) async fn tag_owner(&self, sandbox: &Sandbox) {
        let tags = owner_tags(&sandbox.id, sandbox.owner.clone());
        if let Err(fault) = self.tag_instance(&sandbox.instance, &tags).await {
            tracing::debug!("{} was not tagged: {fault}", sandbox.instance);
        }
    }

    /// Returns the instance once its owner tag has been read back and names `sandbox`. A missing
    /// tag is written; a different one quarantines the host. No work reaches a host but through this.
    /// One that is being terminated is returned as it is.
    pub(crate) async fn confirm_owner(
        &self,
        slot: &Stored<Slot>,
        id: &InstanceId,
        sandbox: &SandboxId,
    ) -> Result<Instance> {
        let mut backoff = Backoff::new(self.world(), VISIBILITY_TIMEOUT);
        let (mut written, mut denied) = (false, None);
        loop {
            let instance = self.instance(id).await?;
            let tag = instance.as_ref().and_then(Instance::owner);
            if let Some(conflict) = slot.host().and_then(|host| host.owner_conflict(tag)) {
                pool::dispute(self, slot, &conflict).await?;
                return Err(Error::failed(
                    format!("{id} is quarantined: {conflict}"),
                    "run `onehost audit`",
                ));
            }
            match instance {
                Some(instance) if instance.owner() == Some(sandbox.as_str()) => {
                    return Ok(instance);
                }
                Some(instance) if !instance.is_alive() => return Ok(instance),
                // Only after a read that showed no tag: CreateTags would overwrite another owner's.
                Some(_) if !written => {
                    match self
                        .tag_instance(id, &self.owner_tags(sandbox).await?)
                        .await
                    {
                        // IAM refuses a second write of the tag, and another may have made the first.
                        Err(fault) if fault.class == Class::Denied => {
                            denied = Some(fault);
                            backoff = Backoff::new(self.world(), DENIAL_LAG);
                        }
                        reply => reply?,
                    }
                    written = true;
                }
                _ if backoff.wait().await => {}
                _ => break,
            }
        }
        if let Some(fault) = denied {
            return Err(fault.into());
        }
        Err(Error::failed(
            format!("the owner tag of {id}, the host of {sandbox}, could not be read back"),
            format!("see `onehost sandbox show {sandbox}`"),
        ))
    }
}

fn owner_tags(sandbox: &SandboxId, owner: Option<onehost_core::model::ids::OwnerName>) -> Tags {
    let mut tags = Tags::from([(tags::SANDBOX.into(), sandbox.to_string())]);
    tags.extend(owner.map(|owner| (tags::OWNER.into(), owner.to_string())));
    tags
}
