//! One round of the pool's steps.

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use onehost_core::audit::{self, Admission, HostEvidence};
use onehost_core::fault::Class;
use onehost_core::host::DocumentKind;
use onehost_core::ids::InstanceId;
use onehost_core::ledger::{Assignment, Host, Slot, Stored};
use onehost_core::pool::Step;
use onehost_core::tags;
use tokio::sync::OnceCell;

use super::Status;
use crate::commands::Document;
use crate::image::{self, CurrentImage};
use crate::launch::{Launched, Launchpad};
use crate::patience::PARALLEL;
use crate::{Error, Fleet, Result};

pub(super) struct Round {
    /// Whether any step changed the ledger.
    pub progressed: bool,
    /// Trouble with a host that is leaving or assigned. It must not keep new hosts from coming.
    pub chore_failed: Option<Error>,
}

/// What only some steps need is read once, by the first that needs it.
pub(super) struct Pass<'a> {
    fleet: &'a Fleet,
    status: &'a Status,
    may_launch: bool,
    source: OnceCell<(Launchpad, CurrentImage)>,
    probe: OnceCell<Document>,
}

impl<'a> Pass<'a> {
    pub fn new(fleet: &'a Fleet, status: &'a Status, may_launch: bool) -> Self {
        Self {
            fleet,
            status,
            may_launch,
            source: OnceCell::new(),
            probe: OnceCell::new(),
        }
    }

    /// Takes every step even if some fail. It is an error if one on the way to a ready host did.
    pub async fn run(&self) -> Result<Round> {
        let steps = &self.status.decision.steps;
        let taken: Vec<_> = steps
            .iter()
            .map(|(slot, step)| async move { (step, self.take(slot, step).await) })
            .collect();
        let results: Vec<_> = stream::iter(taken)
            .buffer_unordered(PARALLEL)
            .collect()
            .await;
        let chore_failed = image::reap_builders(self.fleet, &self.status.instances)
            .await
            .err();
        let mut round = Round {
            progressed: false,
            chore_failed,
        };
        for (step, result) in results {
            match (result, step) {
                (Ok(progressed), _) => round.progressed |= progressed,
                (
                    Err(error),
                    Step::Launch | Step::Relaunch | Step::Record(_) | Step::Admit | Step::Reject(_),
                ) => return Err(error),
                (Err(error), _) => round.chore_failed = Some(error),
            }
        }
        Ok(round)
    }

    async fn take(&self, slot: &Stored<Slot>, step: &Step) -> Result<bool> {
        let fleet = self.fleet;
        let name = slot.instance().map_or_else(
            || format!("slot {}", slot.record.index),
            ToString::to_string,
        );
        match step {
            Step::Launch | Step::Relaunch if !self.may_launch => Ok(false),
            Step::Launch => self.launch(slot).await,
            Step::Relaunch => self.relaunch(slot).await,
            Step::Record(instance) => self.record(slot, instance).await,
            Step::Admit => self.admit(slot).await,
            Step::Reject(reason) => self.reject(slot, reason).await,
            Step::Retire(reason) => {
                tracing::info!("retiring {name}: {reason}");
                Ok(fleet.retire(slot, reason).await?.is_some())
            }
            Step::Quarantine(reason) => {
                tracing::warn!("quarantining {name}: {reason}");
                Ok(fleet
                    .advance(slot, |host| host.quarantined(reason, fleet.now()))
                    .await?
                    .is_some())
            }
            Step::RepairOwnerTag => {
                if let Some(Host {
                    instance: Some(id),
                    sandbox: Some(sandbox),
                    ..
                }) = slot.host()
                {
                    fleet.confirm_owner(slot, id, sandbox).await?;
                }
                Ok(false)
            }
            Step::Terminate => fleet.retire(slot, "").await.map(|_| false),
            Step::Release => {
                tracing::info!("{name} is terminated");
                fleet.release(slot).await
            }
        }
    }

    async fn launch(&self, slot: &Stored<Slot>) -> Result<bool> {
        let fleet = self.fleet;
        let read = || async {
            Ok::<_, Error>((
                fleet.launchpad(tags::HOST).await?,
                image::current(fleet).await?,
            ))
        };
        let (pad, image) = self.source.get_or_try_init(read).await?;
        let mut slot = slot.clone();
        let mut refusal = None;
        for launch in fleet.placements(pad, &image.id, slot.record.index as usize) {
            // The intent first, so that a crash after the launch leaves a token to find it by.
            slot = slot.holding(Some(Host::intended(
                launch.clone(),
                image.sandbox_image.clone(),
            )));
            if !fleet.commit(&[slot.put()]).await? {
                return Ok(true);
            }
            match fleet.launch(&launch, tags::HOST).await {
                Launched::Instance(instance) => return self.record(&slot, &instance).await,
                Launched::InDoubt(fault) => return Err(fault.into()),
                Launched::Refused(fault) => {
                    let try_next = fault.class == Class::NoCapacity;
                    refusal = Some(fault);
                    if !try_next {
                        break;
                    }
                    tracing::info!(
                        "no capacity for {} in {}",
                        launch.instance_type,
                        launch.subnet
                    );
                }
            }
        }
        fleet.release(&slot).await?;
        refusal.map_or(Ok(false), |fault| Err(fault.into()))
    }

    async fn relaunch(&self, slot: &Stored<Slot>) -> Result<bool> {
        let Some(host) = slot.host() else {
            return Ok(false);
        };
        match self.fleet.launch(&host.launch, tags::HOST).await {
            Launched::Instance(instance) => self.record(slot, &instance).await,
            // Any other refusal says nothing of what the first attempt did, until EC2 has had time to list it.
            Launched::Refused(fault) | Launched::InDoubt(fault)
                if fault.class == Class::NoCapacity
                    || (fault.class != Class::Ambiguous
                        && host.launch.has_settled(self.fleet.now())) =>
            {
                self.fleet.release(slot).await
            }
            Launched::Refused(fault) | Launched::InDoubt(fault) => Err(fault.into()),
        }
    }

    async fn record(&self, slot: &Stored<Slot>, instance: &InstanceId) -> Result<bool> {
        let fleet = self.fleet;
        tracing::info!("launched {instance}");
        if fleet
            .advance(slot, |host| host.launched(instance.clone(), fleet.now()))
            .await?
            .is_some()
        {
            return Ok(true);
        }
        // Another manager wrote the slot. If it gave this launch up, because its own request found
        // no capacity, nothing can record the instance any more, and nothing ever claimed it.
        let token = slot.host().map(|host| &host.launch.token);
        let kept = fleet
            .slots()
            .await?
            .iter()
            .filter_map(Stored::host)
            .any(|host| Some(&host.launch.token) == token);
        if !kept
            && fleet
                .record::<Assignment>(Assignment::key_of(instance))
                .await?
                .is_none()
        {
            let unowned = fleet
                .instance(instance)
                .await?
                .is_none_or(|instance| instance.owner().is_none());
            if unowned {
                fleet.terminate(instance).await?;
            }
        }
        Ok(true)
    }

    async fn admit(&self, slot: &Stored<Slot>) -> Result<bool> {
        let fleet = self.fleet;
        let Some((host, id)) = slot.host().zip(slot.instance()) else {
            return Ok(false);
        };
        let document = self
            .probe
            .get_or_try_init(|| fleet.document(DocumentKind::Probe))
            .await?;
        let probe = match fleet.probe(document, id).await {
            // Our own lack of permission is no fault of the host's.
            Err(Error::Aws(fault)) if fault.class != Class::NotFound => return Err(fault.into()),
            probe => probe,
        };
        let assignment = fleet.record::<Assignment>(Assignment::key_of(id)).await?;
        let evidence = HostEvidence {
            id: Some(id.clone()),
            instance: audit::Seen::Value(
                self.status
                    .instances
                    .iter()
                    .find(|instance| instance.id == *id)
                    .cloned(),
            ),
            records: audit::Seen::Value(vec![host.clone()]),
            assignment: audit::Seen::Value(assignment.as_ref().map(|stored| stored.record.clone())),
            probe: probe.into(),
        };
        let seconds = fleet.config().pool.admission_seconds;
        let late =
            fleet.now().duration_since(host.since) > SignedDuration::from_secs(seconds.into());
        match audit::admission(&evidence, fleet.now()) {
            Admission::Admit(container) => {
                let ready = fleet
                    .advance(slot, |host| host.admitted(container, fleet.now()))
                    .await?;
                ready.inspect(|_| tracing::info!("{id} passed the audit and is ready"));
                Ok(true)
            }
            // The ledger was set back: the host has an owner's data on it, and is not ours to destroy.
            Admission::Reject(reason) if assignment.is_some() => Ok(fleet
                .advance(slot, |host| host.quarantined(&reason, fleet.now()))
                .await?
                .is_some()),
            Admission::Reject(reason) => self.reject(slot, &reason).await,
            Admission::NotYet(reason) if late => {
                self.reject(slot, &format!("after {seconds} s, {reason}"))
                    .await
            }
            Admission::NotYet(reason) => {
                tracing::debug!("{id} is not ready: {reason}");
                Ok(false)
            }
        }
    }

    async fn reject(&self, slot: &Stored<Slot>, reason: &str) -> Result<bool> {
        match (self.fleet.retire(slot, reason).await?, slot.instance()) {
            (Some(_), Some(id)) => Err(Error::failed(
                format!("{id} was not admitted, and is being terminated: {reason}"),
                "check `onehost drift`, or build the image again",
            )),
            _ => Ok(true),
        }
    }
}
