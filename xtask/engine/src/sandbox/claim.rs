//! From a request to a sandbox. The one transaction in [`try_offer`] decides; the rest finds it a host.

use futures::future::join_all;
use jiff::SignedDuration;
use onehost_core::model::ids::{ClassName, RequestId, SandboxId};
use onehost_core::model::ledger::{CommandKey, Control, Host, HostState, Request, Slot, Stored};
use onehost_core::model::lifetime::{Lifetime, OnExpiry};
use onehost_core::pool::{self as decisions, ClaimPlan, Step};
use onehost_core::sandbox::{self, View};
use serde::{Deserialize, Serialize};

use super::quota::QuotaProof;
use crate::pool::{self, HeldOffer, Pick, PoolStatus, ReadyHostCache};
use crate::retry::Backoff;
use crate::{Error, Fleet, Result};

/// A claim fails once this many of its hosts have. One may be bad luck, and a second points to the image or the
/// network.
const MAX_FAILED_HOSTS: u32 = 2;

/// A request for a sandbox. It is also the body that the claims socket takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimRequest {
    /// The same one always gives the same sandbox.
    pub request_id: RequestId,
    #[serde(default, skip_serializing_if = "ClassName::is_default")]
    pub class: ClassName,
    /// Fail at once if no host is ready.
    #[serde(default)]
    pub warm_only: bool,
    pub lifetime_seconds: Option<u32>,
    pub on_expiry: Option<OnExpiry>,
}

impl ClaimRequest {
    /// A request with the fleet's defaults, which waits for a host if none is ready.
    pub fn new(request_id: RequestId) -> Self {
        Self {
            request_id,
            class: ClassName::default(),
            warm_only: false,
            lifetime_seconds: None,
            on_expiry: None,
        }
    }

    fn lifetime(&self, fleet: &Fleet) -> Result<Lifetime> {
        let defaults = &fleet.config().sandbox;
        let length = super::lifetime_or_default(
            fleet,
            self.lifetime_seconds
                .map(|seconds| SignedDuration::from_secs(seconds.into())),
        )?;
        Ok(Lifetime::starting(
            fleet.now(),
            length,
            self.on_expiry.unwrap_or(defaults.on_expiry),
        ))
    }
}

/// Creates a sandbox. `interrupt` is heeded only while a host is being brought up, so that it never leaves in doubt
/// whether the sandbox was made.
pub(crate) async fn claim(
    fleet: &Fleet,
    ready_hosts: &ReadyHostCache,
    pick: Pick,
    request: &ClaimRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<View> {
    let fleet = &fleet.for_class(&request.class)?;
    let view = find_or_make(fleet, ready_hosts, pick, request, interrupt).await?;
    match view.class == request.class {
        true => Ok(view),
        false => Err(Error::Conflict {
            cause: format!(
                "this request id has already made {}, of the class {}",
                view.id, view.class
            ),
            hint: "use another request id".into(),
        }),
    }
}

async fn find_or_make(
    fleet: &Fleet,
    ready_hosts: &ReadyHostCache,
    mut pick: Pick,
    request: &ClaimRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<View> {
    request.lifetime(fleet)?;
    let request_id = &match &fleet.owner {
        Some(owner) => request.request_id.scoped_to(owner),
        None => request.request_id.clone(),
    };
    let mut interrupt = std::pin::pin!(interrupt);
    let admission = fleet.config().pool.admission().unsigned_abs();
    let limit = admission * MAX_FAILED_HOSTS + pool::POWER_CYCLE;
    let mut backoff = Backoff::new(fleet.world(), limit);
    let (mut warm, mut failures, mut reviewed) = (true, 0, false);
    loop {
        let mut status = None;
        let mut held = ready_hosts
            .is_fresh()
            .then(|| ready_hosts.take(&request.class, request_id, pick, !request.warm_only))
            .flatten();
        if held.is_none() {
            let mut seen = ready_hosts.survey(fleet).await?;
            // With no manager to keep looking at the account, the claim looks for itself.
            if !seen.is_reviewed(&fleet.config().pool) && !std::mem::replace(&mut reviewed, true) {
                if let Some(view) = existing(fleet, request_id).await? {
                    return Ok(view);
                }
                pool::review(fleet).await?;
                seen = ready_hosts.survey(fleet).await?;
            }
            status = Some(seen);
            held = ready_hosts.take(&request.class, request_id, pick, !request.warm_only);
        }
        if let Some(held) = held {
            let made = match try_offer(fleet, &held, request, request_id, warm).await {
                Err(full @ Error::OverQuota { .. }) => {
                    return existing(fleet, request_id).await?.ok_or(full);
                }
                made => made?,
            };
            // This also finds a claim of our own whose reply was lost.
            let answer = match made {
                Some(view) => Some(view),
                None => existing(fleet, request_id).await?,
            };
            let slot = held.slot.clone();
            if answer
                .as_ref()
                .is_none_or(|view| Some(&view.instance_id) == slot.instance())
            {
                held.consume();
            }
            if let Some(view) = answer {
                return Ok(view);
            }
            ready_hosts.invalidate();
            pool::dispute_if_used(fleet, &slot).await?;
            pick = Pick::Any(fleet.world().random() as usize);
        } else if let Some(view) = existing(fleet, request_id).await? {
            return Ok(view);
        } else if let Err(error) = QuotaProof::check(fleet).await {
            // No host is launched for an owner who could not have it. A twin of this request may have just taken the last place.
            return existing(fleet, request_id).await?.ok_or(error);
        } else if let Some(failure) = status.as_ref().and_then(|it| it.fleet_failure()) {
            return Err(failure);
        } else if request.warm_only {
            return Err(Error::NoHostReady);
        } else if let Some(status) = status {
            if std::mem::take(&mut warm) {
                tracing::info!("no host is ready, so this claim waits for one");
            }
            let failure = tokio::select! {
                biased;
                () = &mut interrupt => return abandon(fleet, request_id).await,
                failure = Box::pin(bring_up(fleet, &status, request_id)) => failure?,
            };
            failures += u32::from(failure.is_some());
            if let Some(error) = failure.filter(|_| failures == MAX_FAILED_HOSTS) {
                return Err(error);
            }
        }
        if !backoff.wait().await {
            return Err(Error::failed(
                "other claims took every host that became ready",
                "raise pool.warm",
            ));
        }
    }
}

async fn try_offer(
    fleet: &Fleet,
    offer: &HeldOffer<'_>,
    request: &ClaimRequest,
    request_id: &RequestId,
    warm: bool,
) -> Result<Option<View>> {
    let id = SandboxId::from_random(fleet.world().random());
    let (owner, slot) = (fleet.owner.as_ref(), &offer.slot);
    // Each round but the last is lost to another claim of the same owner, which says nothing of this host.
    loop {
        let proof = QuotaProof::check(fleet).await?;
        let (lifetime, now) = (request.lifetime(fleet)?, fleet.now());
        let new = sandbox::NewSandbox {
            id: id.clone(),
            request: request_id.clone(),
            owner: owner.cloned(),
            warm,
            lifetime,
            command_key: CommandKey::from_random(fleet.world().random()),
            address: offer.address,
        };
        let Some((mut puts, view)) = sandbox::claim(slot, &new, now) else {
            return Ok(None);
        };
        puts.extend(proof.as_ref().map(|proof| proof.taken_by(&id)));
        if fleet.commit(&puts).await? {
            if let Some(direct) = &fleet.direct {
                direct.claimed(&id, slot.record.index);
            }
            return Ok(Some(view));
        }
        match proof {
            Some(proof) if proof.is_stale(fleet).await? => {}
            _ => return Ok(None),
        }
    }
}

/// The sandbox that this request has made already, if any.
async fn existing(fleet: &Fleet, request_id: &RequestId) -> Result<Option<View>> {
    match fleet.record::<Request>(Request::key_of(request_id)).await? {
        Some(answered) => super::show(fleet, &answered.record.sandbox).await.map(Some),
        None => Ok(None),
    }
}

/// Gets a host ready for `request_id`, if one can be had now. Returns why that host failed, if it did.
async fn bring_up(
    fleet: &Fleet,
    status: &PoolStatus,
    request_id: &RequestId,
) -> Result<Option<Error>> {
    let (observation, decision) = (&status.observation, &status.decision);
    // Damage to the ledger must be on record before a host can be launched as having no part in it.
    // With no manager, nobody else would record a failing image either.
    let stored = &observation.control.record;
    let class = (observation.class(&fleet.class().name)).expect("the survey has every class");
    let failures = |it: &Control| it.rollout_of(&class.name).image_failures.clone();
    if decision.control.data_loss != stored.data_loss
        || decision.control.table != stored.table
        || (!status.is_managed() && failures(&decision.control) != failures(stored))
    {
        fleet
            .commit(&[observation.control.then(decision.control.clone()).put()])
            .await?;
        return Ok(None);
    }
    let plan = decisions::plan_claim(
        &fleet.config().pool,
        observation,
        decision,
        class,
        request_id,
        fleet.world().random() as usize,
    );
    if !status.is_managed() || plan == ClaimPlan::Wait {
        let is_only_hope = plan == ClaimPlan::Wait && decision.blank_of(&class.name).coming == 0;
        match free_slots(fleet, status).await {
            // It counts as a failed host, or the claim would reject a manager's replacements without end.
            Ok(Some(rejection)) => return Ok(Some(rejection)),
            Err(error) if is_only_hope => return Err(error),
            Ok(None) | Err(_) => {}
        }
    }
    let slot = match plan {
        ClaimPlan::Await(slot) => Some(slot),
        ClaimPlan::Reserve(slot) => fleet.commit(&[slot.put()]).await?.then_some(slot),
        ClaimPlan::Launch(slot, image) => {
            match pool::launch(fleet, slot, &image, &decision.control, request_id).await {
                // The next try may be with another image.
                Err(error @ Error::Failed { .. }) => return Ok(Some(error)),
                launched => launched?,
            }
        }
        ClaimPlan::MakeRoom(puts) => fleet.commit(&puts).await.map(|_| None)?,
        ClaimPlan::Wait => None,
        ClaimPlan::Refuse(waiting) => {
            return Err(Error::NoCapacity {
                cause: format!("no host is ready, and {waiting}"),
                hint: waiting.remedy().unwrap_or_default().into(),
            });
        }
    };
    let Some(slot) = slot else {
        return Ok(None);
    };
    let settled = |host: &Host, _: Option<&_>| {
        !host.is_booting() || host.reserved_for(fleet.now()) != Some(request_id)
    };
    match pool::drive(fleet, &slot, "a host to boot and pass the audit", settled).await {
        Ok(Some(Host {
            state: HostState::Retiring,
            instance: Some(id),
            reason: Some(reason),
            ..
        })) => Ok(Some(Error::failed(
            format!("{id} was not admitted: {reason}"),
            "check `onehost drift`, or build the image again",
        ))),
        Ok(_) => Ok(None),
        Err(error @ Error::Failed { .. }) => Ok(Some(error)),
        Err(error) => Err(error),
    }
}

/// Takes the steps that make room, which would otherwise wait for a manager. Returns why a host was rejected, if one was.
async fn free_slots(fleet: &Fleet, status: &PoolStatus) -> Result<Option<Error>> {
    let makes_room = |slot: &Stored<Slot>, step: &Step| match step {
        Step::Release | Step::Terminate | Step::Record(_) | Step::Relaunch | Step::Dispute(_) => {
            true
        }
        // Not the surplus: that is for the leader alone to judge.
        Step::Retire(_) | Step::Reject(_) => {
            status.decision.room == 0
                && slot.host().is_some_and(|host| host.state.is_blank())
                && !status.is_managed()
        }
        _ => false,
    };
    let steps = status
        .decision
        .steps
        .iter()
        .filter(|(slot, step)| makes_room(slot, step));
    let taken = steps
        .take(crate::retry::MAX_CONCURRENT_REQUESTS)
        .map(|(slot, step)| async move { (step, pool::take(fleet, slot, step, None).await) });
    let mut outcome = Ok(None);
    for taken in join_all(taken).await {
        match taken {
            (Step::Reject(_), Err(rejection @ Error::Failed { .. })) => return Ok(Some(rejection)),
            (_, Err(error)) => outcome = outcome.and(Err(error)),
            (_, Ok(_)) => {}
        }
    }
    outcome
}

/// Ends an interrupted claim. A manager takes its host into the pool; with none, the host is terminated, since nothing
/// else would use it or end it.
async fn abandon(fleet: &Fleet, request_id: &RequestId) -> Result<View> {
    let status = pool::status(fleet).await?;
    let is_ours = |host: &Host| {
        host.reserved_for(fleet.now()) == Some(request_id) && host.admitted_at.is_none()
    };
    for slot in status
        .observation
        .slots
        .iter()
        .filter(|slot| !status.is_managed() && slot.host().is_some_and(is_ours))
    {
        let launched = match slot.instance() {
            Some(_) => Some(slot.clone()),
            // Repeating the launch is the only sure way to learn of its instance.
            None => pool::relaunch(fleet, std::slice::from_ref(slot))
                .await?
                .pop(),
        };
        if let Some(slot) = launched
            && let Some(id) = slot.instance()
            && fleet
                .retire(&slot, "its claim was interrupted")
                .await?
                .is_some()
        {
            tracing::info!("{id}, which was launched for this claim, is being terminated");
        }
    }
    Err(Error::Interrupted)
}
