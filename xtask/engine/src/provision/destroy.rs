//! Removes a fleet: its manager, its hosts, its images, and then its resources.

use std::sync::OnceLock;

use futures::future::join_all;
use onehost_core::model::fault::Class;
use onehost_core::model::ids::{ImageId, TokenId};
use onehost_core::model::ledger::{self, HostState, Revocations};
use onehost_core::model::tags;
use onehost_core::provision::account::Owned;
use onehost_core::provision::blueprint::ledger_address;
use onehost_core::provision::plan;
use onehost_core::provision::plan::{DestroyScope, Left, Refusal};
use onehost_core::provision::resource::{Address, Kind};
use onehost_core::provision::service::{Pin, StandingService, is_instance_of};

use super::lock::Guard;
use super::remove::{await_deletion, remove, remove_all, remove_service_parts, request_deletion};
use super::{PreparedPlan, Timeouts, evict, lock};

use crate::{Error, Fleet, Result, image, tokens};

/// Everything that [`destroy`] would remove.
#[derive(Clone, Debug)]
pub struct Teardown {
    pub prepared: PreparedPlan,
    pub images: Vec<ImageId>,
    pub snapshots: Vec<String>,
    /// The tokens to revoke: a ledger that is kept would let them into the next fleet of this name.
    pub tokens: Vec<TokenId>,
    /// What something else holds, and so has to stay.
    pub left: Vec<Left>,
}

impl Teardown {
    /// Whether there is nothing to remove.
    pub fn is_empty(&self) -> bool {
        self.prepared.plan.changes.is_empty()
            && self.prepared.evictions.is_empty()
            && self.images.is_empty()
            && self.snapshots.is_empty()
            && self.tokens.is_empty()
    }

    fn takes_no_more_than(&self, approved: &Self) -> bool {
        let shown = |owner| {
            approved
                .prepared
                .evictions
                .iter()
                .any(|eviction| eviction.owner.as_ref() == Some(owner))
        };
        self.images
            .iter()
            .all(|image| approved.images.contains(image))
            && self
                .prepared
                .evictions
                .iter()
                .filter_map(|eviction| eviction.owner.as_ref())
                .all(shown)
    }
}

fn is_about_images(address: &Address) -> bool {
    address.kind == Kind::Parameter && address.name.starts_with(tags::IMAGE)
}

/// Works out what `destroy` would do. It changes nothing.
pub async fn teardown(fleet: &Fleet, scope: DestroyScope) -> Result<Teardown> {
    let mut account = fleet.observe_for_deletion().await;
    // It is only a copy, which the next manager writes again from a ledger that is kept.
    let revocations = Kind::Parameter.named(Revocations::NAME);
    for address in image::parameters(fleet)
        .await?
        .into_iter()
        .chain([revocations])
        .chain(StandingService::NAMES.map(Pin::address))
    {
        let parameter = fleet.observe_one(&address, None).await?;
        account.owned.extend(parameter.owned);
        account.name_conflicts.extend(parameter.name_conflicts);
    }
    // A damaged history may go, and a newer one may not.
    if let Err(error @ Error::Aws(_)) = image::history(fleet).await {
        return Err(error);
    }
    fleet.observe_borrowers(&mut account).await;
    let (instances, slots) = evict::instances_and_slots(fleet, &account).await?;
    let mut evictions = plan::evictions(fleet.config(), plan::Evict::All, &instances, &slots);
    let (mut plan, left) = plan::teardown(&account, scope, &mut evictions);
    plan.refusals.extend(plan::for_emptying(
        &account,
        &evictions,
        &slots,
        scope.sandboxes,
    ));
    let tokens = match account.get(&ledger_address()) {
        Some(_) => unrevoked(fleet).await?,
        None => Vec::new(),
    };
    Ok(Teardown {
        prepared: PreparedPlan {
            account,
            plan,
            evictions,
        },
        images: image::list(fleet)
            .await?
            .into_iter()
            .map(|image| image.id)
            .collect(),
        snapshots: image::snapshots(fleet).await?,
        tokens,
        left,
    })
}

async fn unrevoked(fleet: &Fleet) -> Result<Vec<TokenId>> {
    let all = tokens::list(fleet).await?.into_iter();
    Ok(all
        .filter(|it| it.revoked_at.is_none())
        .map(|it| it.id)
        .collect())
}

/// Carries out a teardown, and returns what it had to leave. The account is read again under the lock.
pub async fn destroy(
    fleet: &Fleet,
    approved: &Teardown,
    scope: DestroyScope,
    timeouts: Timeouts,
) -> Result<Vec<Left>> {
    approved.prepared.require_applicable()?;
    let has_ledger = approved.prepared.account.get(&ledger_address()).is_some();
    let last_step = &OnceLock::new();
    let work = |fleet: Fleet| async move {
        let (ledger, left) = all_but_the_ledger(&fleet, approved, scope, has_ledger).await?;
        // The lock is in the ledger and is never released, so that no run can come between.
        if let Some(ledger) = &ledger {
            last_step.get_or_init(|| (Some(ledger.clone()), left.clone()));
            request_deletion(&fleet, ledger).await?;
        }
        Ok((ledger, left))
    };
    let result = match has_ledger {
        true => lock::hold_and(fleet, timeouts.lock_lease, work, |(it, _)| it.is_none()).await,
        false => work(fleet.guarded_by(Guard::NoLedger)).await,
    };
    let (ledger, left) = match (result, last_step.get()) {
        // The lock goes with the ledger, and can be missed before AWS has said that the deletion succeeded.
        (Err(_), Some(outcome)) if fleet.ledger_is_gone().await => outcome.clone(),
        (result, _) => result?,
    };
    if let Some(ledger) = &ledger {
        await_deletion(fleet, ledger).await?;
    }
    Ok(left)
}

/// Removes everything else. Returns the ledger if that is to go too, and what is left.
async fn all_but_the_ledger(
    fleet: &Fleet,
    approved: &Teardown,
    scope: DestroyScope,
    has_ledger: bool,
) -> Result<(Option<Owned>, Vec<Left>)> {
    let look = async || {
        let teardown = teardown(fleet, scope).await?;
        teardown.prepared.require_within(&approved.prepared)?;
        match teardown.takes_no_more_than(approved) {
            true => Ok(teardown),
            false => Err(super::outdated()),
        }
    };
    let reason = "the fleet was destroyed";
    let mut teardown = look().await?;
    let managers: Vec<_> = (teardown.prepared.evictions)
        .extract_if(.., |it| {
            let is_of = |service| is_instance_of(&it.instance, fleet.config(), service);
            it.slot.is_none() && StandingService::NAMES.into_iter().any(is_of)
        })
        .collect();
    let is_group = |it: &mut Owned| it.address.kind == Kind::ScalingGroup;
    let groups = Vec::from_iter(teardown.prepared.plan.obsolete.extract_if(.., is_group));
    // A manager would replace each host as that went, and its group would replace the manager. It may have launched
    // some hosts until it was gone.
    if !managers.is_empty() || !groups.is_empty() {
        remove_all(fleet, &groups).await?;
        evict::evict(fleet, &managers, reason).await?;
        teardown = look().await?;
    }
    let mut deletions = std::mem::take(&mut teardown.prepared.plan.obsolete);
    // Before the hosts, since without the pointer a pool that runs elsewhere cannot replace them.
    let about_images: Vec<Owned> = deletions
        .extract_if(.., |owned| is_about_images(&owned.address))
        .collect();
    // One at a time: Parameter Store takes only a few writes a second.
    for parameter in about_images.chunks(1) {
        remove_all(fleet, parameter).await?;
    }
    evict::evict(fleet, &teardown.prepared.evictions, reason).await?;
    if has_ledger {
        empty_slots(fleet, scope, &teardown.left, reason).await?;
        crate::pool::recovery::forget(fleet).await?;
        for token in unrevoked(fleet).await? {
            tokens::revoke_in_ledger(fleet, &token).await?;
        }
    }
    for image in &teardown.images {
        fleet.require_guard().await?;
        image::deregister(fleet, image).await?;
        tracing::info!("deregistered {image}");
    }
    for snapshot in &teardown.snapshots {
        fleet.require_guard().await?;
        image::delete_snapshot(fleet, snapshot).await?;
    }
    let ledger = deletions
        .extract_if(.., |it| it.address.kind == Kind::Table)
        .next();
    let mut left = teardown.left;
    let parts = &teardown.prepared.plan.service_parts;
    if let Err(error) = remove_service_parts(fleet, parts).await {
        let why = obstacle(fleet, error).await?;
        let held = deletions
            .iter()
            .filter(|it| parts.iter().any(|part| part.holds.contains(&it.found.id)));
        for owned in Vec::from_iter(held.cloned()) {
            left.extend(Left::extract(&mut deletions, &owned, &why));
        }
    }
    Ok((ledger, remove_what_can_go(fleet, deletions, left).await?))
}

/// Deletes resources kind by kind. One that will not go keeps only what it needs, so that the rest stops costing money.
async fn remove_what_can_go(
    fleet: &Fleet,
    mut deletions: Vec<Owned>,
    mut left: Vec<Left>,
) -> Result<Vec<Left>> {
    for &kind in Kind::ALL.iter().rev() {
        Left::keep_configuration(&mut deletions, &mut left);
        let of_kind = Vec::from_iter(
            deletions
                .iter()
                .filter(|it| it.address.kind == kind)
                .cloned(),
        );
        let results = join_all(of_kind.iter().map(|owned| remove(fleet, owned))).await;
        for (owned, result) in of_kind.iter().zip(results) {
            match result {
                Ok(()) => deletions.retain(|it| it != owned),
                Err(error) => {
                    let why = obstacle(fleet, error).await?;
                    left.extend(Left::extract(&mut deletions, owned, &why));
                }
            }
        }
    }
    Ok(left)
}

/// `error` as the reason why something is left. It is returned as an error if nothing else could be deleted either.
async fn obstacle(fleet: &Fleet, error: Error) -> Result<Refusal> {
    if matches!(&error, Error::Aws(fault) if fault.is_outage() || fault.class == Class::Credentials)
    {
        return Err(error);
    }
    fleet.require_guard().await?;
    Ok(Refusal::new(
        error.to_string(),
        error.hint().unwrap_or_default(),
    ))
}

/// Clears the records of hosts that were already gone, so that a kept ledger holds only history.
async fn empty_slots(
    fleet: &Fleet,
    scope: DestroyScope,
    left: &[Left],
    reason: &str,
) -> Result<()> {
    let (instances, slots) = fleet.instances_and_slots().await?;
    let assigned = |slot: &&_| {
        ledger::Stored::host(slot).is_some_and(|host| host.state == HostState::Assigned)
    };
    if instances
        .iter()
        .filter(|instance| left.iter().all(|it| it.id != instance.id.as_str()))
        .any(|instance| instance.exists() && instance.belongs_to(fleet.config()))
        || (!scope.sandboxes && slots.iter().any(|slot| assigned(&slot)))
    {
        return Err(Error::failed(
            "a host was launched or claimed during the teardown",
            "stop the pool, and run the command again",
        ));
    }
    for slot in slots.iter().filter(|slot| slot.host().is_some()) {
        let retiring = fleet.retire(slot, reason).await?;
        fleet.release(retiring.as_ref().unwrap_or(slot)).await?;
    }
    Ok(())
}
