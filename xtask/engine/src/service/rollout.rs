//! Replaces a service's instances one at a time. An instance goes only after its successor has been ready.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::SignedDuration;
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::account::Found;
use onehost_core::provision::service::{
    GroupMember, Pin, Release, Replica, RolloutStep, ServiceState, Status,
};

use super::Releases;
use super::group::GroupHandle;
use crate::retry::Backoff;
use crate::run_command::VerifiedDocument;
use crate::{Error, Fleet, Result};

/// How long a new instance gets to fetch its release and be ready, once its SSM agent answers.
const READY_TIMEOUT: Duration = Duration::from_secs(600);
/// How long new instances boot a release that has not been ready yet. It covers one launch and one boot.
const TRIAL_LENGTH: SignedDuration = SignedDuration::from_mins(30);
/// Far more than replacing six instances takes. It ends a rollout whose instances keep being replaced under it.
const MAX_STEPS: usize = 60;

pub(crate) struct Rollout<'a> {
    fleet: &'a Fleet,
    releases: &'a Releases<'a>,
    group: GroupHandle<'a>,
    document: VerifiedDocument,
    /// The id and the default version of the service's launch template.
    template: (String, String),
    release: Release,
    /// The pin to leave behind: the earlier release until this one has been ready.
    pin: Pin,
    /// What the parameter holds, as far as is known.
    written: Option<Pin>,
    /// How many instances the group is left to have if the rollout is called off.
    fallback_size: usize,
    /// The instances that have been looked at.
    pub replicas: Vec<Replica>,
}

impl<'a> Rollout<'a> {
    /// Prepares to have `group` run `release`, from the default version of `template`. `written` is the present pin.
    pub(crate) fn new(
        fleet: &'a Fleet,
        releases: &'a Releases<'a>,
        [group, template]: [&'a Found; 2],
        document: VerifiedDocument,
        release: Release,
        written: Option<Pin>,
    ) -> Self {
        let version = template.handles.version.clone().unwrap_or_default();
        Self {
            fleet,
            releases,
            group: GroupHandle::new(fleet, group),
            document,
            template: (template.id.clone(), version),
            release,
            pin: releases.pin_of(written.as_ref().and_then(|it| it.release.clone())),
            written,
            fallback_size: 0,
            replicas: Vec::new(),
        }
    }

    /// The release that new instances boot when no trial is under way.
    pub(crate) fn pinned(&self) -> Option<&Release> {
        self.pin.release.as_ref()
    }

    /// The instances that it has taken out of the group.
    pub(crate) fn removed(&self) -> impl Iterator<Item = &InstanceId> {
        self.group.removed.iter()
    }

    /// Whether the instance came from the template that new ones do.
    pub(crate) fn has_template(&self, replica: &Replica) -> bool {
        replica.member.template == self.template
    }

    fn replica_of(&self, member: GroupMember, status: Option<Status>) -> Replica {
        let status = status.filter(|it| it.state == ServiceState::Ready);
        let release = status.as_ref().and_then(|it| it.release.as_ref());
        Replica {
            is_current: member.template == self.template && release == Some(&self.release),
            member,
            status,
        }
    }

    /// Looks at the instances that are there. With `replace`, none of them counts as current.
    pub(crate) async fn read_members(&mut self, replace: bool) -> Result<()> {
        let group = self.group.read().await?;
        let mut replicas = Vec::new();
        for member in group.members {
            let status = match (self.fleet.run(&self.document, &member.id, BTreeMap::new())).await {
                Ok(status) => Some(status),
                Err(Error::Aws(fault)) if fault.code != "InvalidInstanceId" => {
                    return Err(fault.into());
                }
                Err(error) => {
                    tracing::warn!("{} is to be replaced: {error}", member.id);
                    None
                }
            };
            let mut replica = self.replica_of(member, status);
            replica.is_current &= !replace;
            replicas.push(replica);
        }
        (self.replicas, self.fallback_size) = (replicas, group.desired as usize);
        Ok(())
    }

    async fn write(&mut self, pin: Pin) -> Result<()> {
        if self.written.as_ref() != Some(&pin) {
            self.written = None;
            self.releases.write(&pin).await?;
            self.written = Some(pin);
        }
        Ok(())
    }

    /// Brings the group to `wanted` current instances. The first that it launches goes to `first_subnet`, if there is one.
    pub(crate) async fn run(&mut self, wanted: u32, mut first_subnet: Option<&str>) -> Result<()> {
        for replica in self.replicas.iter().filter(|it| it.is_current) {
            self.group.await_traffic(&replica.member.id).await?;
        }
        for _ in 0..MAX_STEPS {
            if self.replicas.iter().any(|it| it.is_current) {
                self.pin.release = Some(self.release.clone());
                self.write(self.pin.clone()).await?;
            }
            // Auto Scaling may replace an instance of its own accord at any time.
            let group = self.group.read().await?;
            let has = |id: &InstanceId| group.members.iter().any(|it| it.id == *id);
            self.replicas.retain(|it| has(&it.member.id));
            let is_new =
                |it: &&GroupMember| self.replicas.iter().all(|known| known.member.id != it.id);
            if let Some(member) = group.members.iter().find(is_new) {
                let status = self.await_ready(&member.id).await?;
                self.group.await_traffic(&member.id).await?;
                self.replicas
                    .push(self.replica_of(member.clone(), Some(status)));
                continue;
            }
            match RolloutStep::next(&self.replicas, wanted) {
                RolloutStep::Add => self.add(first_subnet.take()).await?,
                RolloutStep::Remove(id) => {
                    self.group.remove(&id).await?;
                    self.replicas.retain(|it| it.member.id != id);
                    self.fallback_size = self.fallback_size.min(wanted as usize);
                    self.group.await_end(&id).await?;
                }
                RolloutStep::Done if group.desired == wanted => return Ok(()),
                RolloutStep::Done => return self.group.set_desired(wanted as usize).await,
            }
        }
        Err(self
            .group
            .failure("the instances keep being replaced".into())
            .await)
    }

    async fn add(&mut self, subnet: Option<&str>) -> Result<()> {
        if self.pinned() != Some(&self.release) {
            let until = self.fleet.now() + TRIAL_LENGTH;
            self.write(self.pin.trying(&self.release, until)).await?;
        }
        // Auto Scaling would replace any instance that is in another zone.
        (self
            .group
            .confine(subnet.filter(|_| self.replicas.is_empty())))
        .await?;
        let present = Vec::from_iter(self.replicas.iter().map(|it| &it.member.id));
        self.group.add(&present).await?;
        self.group.confine(None).await
    }

    async fn await_ready(&self, id: &InstanceId) -> Result<Status> {
        tracing::info!("launched {id}");
        let mut backoff = None;
        loop {
            let asked = (self.fleet).run_when_ready(&self.document, id, BTreeMap::new());
            let status: Status = match asked.await {
                Err(Error::Failed { cause, .. }) => return Err(self.group.failure(cause).await),
                status => status?,
            };
            let backoff = backoff.get_or_insert_with(|| {
                Backoff::new(self.fleet.world(), READY_TIMEOUT)
                    .waiting_for(format!("{id} to be ready"))
            });
            let what = match status.state {
                ServiceState::Ready => return Ok(status),
                ServiceState::Starting if backoff.wait().await => continue,
                ServiceState::Starting => {
                    format!("was not ready within {} s", READY_TIMEOUT.as_secs())
                }
                ServiceState::Exited => "exited".into(),
            };
            return Err(Error::failed(
                format!(
                    "onehost on {id} {what}. Its last lines:\n{}",
                    status.last_lines
                ),
                "no instance was given up for it",
            ));
        }
    }

    /// Calls off a rollout that has [run](Self::run): ends the trial, and removes the instances that have not been ready.
    pub(crate) async fn roll_back(&mut self) -> Result<()> {
        self.write(self.pin.clone()).await?;
        self.group.confine(None).await?;
        let mut untried = self.group.read().await?.members;
        untried.retain(|it| self.replicas.iter().all(|known| known.member.id != it.id));
        for member in &untried {
            self.group.remove(&member.id).await?;
        }
        // A group that had lost an instance goes on trying to replace it.
        let size = self.replicas.len().max(self.fallback_size);
        self.group.set_desired(size).await
    }
}
