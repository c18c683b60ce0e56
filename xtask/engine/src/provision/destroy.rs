//! Removes a fleet: its manager, its hosts, its images, and then its resources.

use onehost_core::model::ids::{ImageId, TokenId};
use onehost_core::model::ledger::{self, HostState};
use onehost_core::model::tags;
use onehost_core::provision::account::Owned;
use onehost_core::provision::blueprint::ledger_address;
use onehost_core::provision::resource::{Address, Kind};
use onehost_core::provision::{manager, plan};

use super::converge::remove_all;
use super::{PreparedPlan, Timeouts, evict, lock};

use crate::{Error, Fleet, Result, image, tokens};

/// What `destroy` may delete that it otherwise would not.
#[derive(Clone, Copy, Debug, Default)]
pub struct DestroyScope {
    pub sandboxes: bool,
    pub ledger: bool,
}

/// Everything that [`destroy`] would remove.
#[derive(Clone, Debug)]
pub struct Teardown {
    pub prepared: PreparedPlan,
    pub images: Vec<ImageId>,
    pub snapshots: Vec<String>,
    /// The tokens to revoke: a ledger that is kept would let them into the next fleet of this name.
    pub tokens: Vec<TokenId>,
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
    for address in image::parameters(fleet).await? {
        let parameter = fleet.observe_one(&address, None).await?;
        account.owned.extend(parameter.owned);
        account.name_conflicts.extend(parameter.name_conflicts);
    }
    // A damaged history may go, and a newer one may not.
    if let Err(error @ Error::Aws(_)) = image::history(fleet).await {
        return Err(error);
    }
    fleet.observe_borrowers(&mut account).await;
    let mut plan = plan::teardown(&account, scope.ledger);
    let (instances, slots) = evict::instances_and_slots(fleet, &account).await?;
    let evictions = plan::evictions(fleet.config(), &plan, plan::Evict::All, &instances, &slots);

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
    })
}

async fn unrevoked(fleet: &Fleet) -> Result<Vec<TokenId>> {
    let all = tokens::list(fleet).await?.into_iter();
    Ok(all
        .filter(|it| it.revoked_at.is_none())
        .map(|it| it.id)
        .collect())
}

/// Carries out a teardown. The account is read again under the lock.
pub async fn destroy(
    fleet: &Fleet,
    approved: &Teardown,
    scope: DestroyScope,
    timeouts: Timeouts,
) -> Result<()> {
    approved.prepared.require_applicable()?;
    let has_ledger = approved.prepared.account.get(&ledger_address()).is_some();
    let work = all_but_the_ledger(fleet, approved, scope, has_ledger);
    let ledger = if has_ledger {
        lock::hold(fleet, timeouts.lock_lease, work).await?
    } else {
        work.await?
    };
    remove_all(fleet, &ledger).await
}

/// Removes everything else, and returns the ledger if that is to go too. It holds the lock, so it cannot be deleted
/// under it.
async fn all_but_the_ledger(
    fleet: &Fleet,
    approved: &Teardown,
    scope: DestroyScope,
    has_ledger: bool,
) -> Result<Vec<Owned>> {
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
            it.slot.is_none() && manager::is_installed(&it.instance, fleet.config())
        })
        .collect();
    // It would replace each host as that went, and may have launched some until it was gone.
    if !managers.is_empty() {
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
        empty_slots(fleet, scope, reason).await?;
        crate::pool::recovery::forget(fleet).await?;
        for token in unrevoked(fleet).await? {
            tokens::revoke(fleet, &token).await?;
        }
    }
    for image in &teardown.images {
        image::deregister(fleet, image).await?;
        tracing::info!("deregistered {image}");
    }
    for snapshot in &teardown.snapshots {
        image::delete_snapshot(fleet, snapshot).await?;
    }
    let (ledger, others): (Vec<Owned>, Vec<Owned>) = deletions
        .into_iter()
        .partition(|owned| owned.address.kind == Kind::Table);
    remove_all(fleet, &others).await?;
    Ok(ledger)
}

/// Clears the records of hosts that were already gone, so that a kept ledger holds only history.
async fn empty_slots(fleet: &Fleet, scope: DestroyScope, reason: &str) -> Result<()> {
    let (instances, slots) = fleet.instances_and_slots().await?;
    let assigned = |slot: &&_| {
        ledger::Stored::host(slot).is_some_and(|host| host.state == HostState::Assigned)
    };
    if instances
        .iter()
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
