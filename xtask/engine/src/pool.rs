//! Keeps the pool at its target by carrying out what `core::pool::step` decides.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::SignedDuration;
use onehost_core::audit::{self, Admission, HostEvidence};
use onehost_core::config::Pool;
use onehost_core::fault::Class;
use onehost_core::host::DocumentKind;
use onehost_core::ids::InstanceId;
use onehost_core::instance::Instance;
use onehost_core::ledger::{Assignment, Host, HostState, Slot, Stored};
use onehost_core::pool::{self, Decision, Step};
use onehost_core::tags;
use tokio::sync::OnceCell;

use crate::commands::Document;
use crate::image::CurrentImage;
use crate::launch::{Launched, Launchpad};
use crate::patience::{PARALLEL, Patience};
use crate::{Error, Fleet, Result};

const IDLE_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(900);

/// The pool as it stands.
pub struct Status {
    pub decision: Decision,
    pub slots: Vec<Stored<Slot>>,
    pub instances: Vec<Instance>,
}

pub async fn status(fleet: &Fleet) -> Result<Status> {
    survey(fleet, &fleet.config().pool).await
}

async fn survey(fleet: &Fleet, target: &Pool) -> Result<Status> {
    let (instances, slots) = fleet.census().await?;
    Ok(Status {
        decision: pool::step(target, &slots, &instances, fleet.now()),
        slots,
        instances,
    })
}

/// Returns once `pool.warm` hosts are ready, or says why they cannot be.
pub async fn fill(fleet: &Fleet) -> Result<Status> {
    fill_to(fleet, &fleet.config().pool).await
}

pub(crate) async fn fill_to(fleet: &Fleet, target: &Pool) -> Result<Status> {
    let limit = Duration::from_secs(u64::from(target.admission_seconds) + 1200);
    let mut patience =
        Patience::new(fleet.world(), limit).waiting_for("hosts to boot and pass the audit");
    loop {
        let status = survey(fleet, target).await?;
        let decision = &status.decision;
        let progressed = Pass::new(fleet, &status, true).run().await?;
        if progressed {
            patience.progress();
        } else if decision.claimable >= target.warm {
            return Ok(status);
        } else if decision.coming == 0 && decision.count(HostState::Retiring) == 0 {
            return Err(full(target, decision));
        }
        if !patience.wait().await {
            return Err(Error::failed(
                "the pool did not reach its target in time",
                "see `onehost pool status`",
            ));
        }
    }
}

fn full(target: &Pool, decision: &Decision) -> Error {
    Error::failed(
        format!(
            "{} of {} hosts are ready and no more can be launched: pool.max is {}, with {} assigned, {} quarantined and {} unknown to the ledger",
            decision.claimable,
            target.warm,
            target.max,
            decision.count(HostState::Assigned),
            decision.count(HostState::Quarantined),
            decision.strays.len(),
        ),
        "delete a sandbox, or raise pool.max",
    )
}

/// Reconciles until it is dropped, which is safe at any point. After a failure it launches nothing
/// for a while, and for longer each time, so that a broken image does not burn money.
pub async fn run(fleet: &Fleet) -> std::convert::Infallible {
    let mut back_off = IDLE_PAUSE;
    let mut launch_again = tokio::time::Instant::now();
    let mut patience = Patience::new(fleet.world(), Duration::MAX);
    loop {
        let may_launch = tokio::time::Instant::now() >= launch_again;
        let pass = async {
            let status = status(fleet).await?;
            let progressed = Pass::new(fleet, &status, may_launch).run().await?;
            Ok::<_, Error>((status.decision, progressed))
        };
        match pass.await {
            Ok((_, true)) => patience.progress(),
            Ok((decision, false)) if decision.coming == 0 => {
                back_off = IDLE_PAUSE;
                tokio::time::sleep(IDLE_PAUSE).await;
            }
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(
                    "{error}{}",
                    error
                        .hint()
                        .map(|hint| format!(" ({hint})"))
                        .unwrap_or_default()
                );
                if may_launch {
                    launch_again = tokio::time::Instant::now() + back_off;
                    back_off = (back_off * 2).min(LONGEST_BACK_OFF);
                }
            }
        }
        patience.wait().await;
    }
}

/// One round of steps. What only some steps need is read once, by the first that needs it.
struct Pass<'a> {
    fleet: &'a Fleet,
    status: &'a Status,
    may_launch: bool,
    source: OnceCell<(Launchpad, CurrentImage)>,
    probe: OnceCell<Document>,
}

impl<'a> Pass<'a> {
    fn new(fleet: &'a Fleet, status: &'a Status, may_launch: bool) -> Self {
        Self {
            fleet,
            status,
            may_launch,
            source: OnceCell::new(),
            probe: OnceCell::new(),
        }
    }

    /// Takes every step even if some fail, and returns whether any changed the ledger.
    async fn run(&self) -> Result<bool> {
        let steps: Vec<_> = self
            .status
            .decision
            .steps
            .iter()
            .map(|(slot, step)| self.take(slot, step))
            .collect();
        let results: Vec<Result<bool>> = stream::iter(steps)
            .buffer_unordered(PARALLEL)
            .collect()
            .await;
        results
            .into_iter()
            .try_fold(false, |any, result| Ok(result? || any))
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
                crate::image::current(fleet).await?,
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
        tracing::info!("launched {instance}");
        self.fleet
            .advance(slot, |host| {
                host.launched(instance.clone(), self.fleet.now())
            })
            .await?;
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
