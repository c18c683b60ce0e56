//! Each owner's limit on sandboxes.

use onehost_core::model::ids::{OwnerName, SandboxId};
use onehost_core::model::ledger::{OwnedSandboxes, Put, Sandbox, Slot, Stored};
use onehost_core::sandbox::host_of;

use crate::{Error, Fleet, Result};

/// Proof that the owner was under quota when their record had this revision.
pub(super) struct QuotaProof(Stored<OwnedSandboxes>);

impl QuotaProof {
    /// Fails if the owner has no room for another sandbox. `None` for a claim that has no owner, and so no quota.
    pub(crate) async fn check(fleet: &Fleet) -> Result<Option<Self>> {
        let Some(owner) = &fleet.owner else {
            return Ok(None);
        };
        let quota = fleet.config().api.quota_of(owner);
        let mut owned = read_owned(fleet, owner).await?;
        let held = &mut owned.record.sandboxes;
        if held.len() >= quota as usize {
            *held = live(fleet, held).await?;
        }
        match held.len() < quota as usize {
            true => Ok(Some(Self(owned))),
            false => Err(Error::OverQuota {
                owner: owner.clone(),
                quota,
            }),
        }
    }

    /// The write that counts `id` against the quota, for the claim's transaction. It fails if the record has changed.
    pub(crate) fn taken_by(&self, id: &SandboxId) -> Put {
        let mut owned = self.0.record.clone();
        owned.sandboxes.push(id.clone());
        self.0.then(owned).put()
    }

    /// Whether another claim of the same owner has gone through since the check.
    pub(crate) async fn is_stale(&self, fleet: &Fleet) -> Result<bool> {
        Ok(read_owned(fleet, &self.0.record.owner).await?.revision != self.0.revision)
    }
}

/// The write that counts a recovered sandbox against its owner's quota, however full that is.
pub(crate) async fn count_against(
    fleet: &Fleet,
    owner: &OwnerName,
    id: &SandboxId,
) -> Result<Option<Put>> {
    let owned = read_owned(fleet, owner).await?;
    Ok((!owned.record.sandboxes.contains(id)).then(|| QuotaProof(owned).taken_by(id)))
}

async fn read_owned(fleet: &Fleet, owner: &OwnerName) -> Result<Stored<OwnedSandboxes>> {
    let none = || {
        Stored::unwritten(OwnedSandboxes {
            owner: owner.clone(),
            sandboxes: Vec::new(),
        })
    };
    Ok(fleet
        .record(OwnedSandboxes::key_of(owner))
        .await?
        .unwrap_or_else(none))
}

/// The sandboxes that are not deleted and still hold a slot, which are those that their owner can list.
async fn live(fleet: &Fleet, ids: &[SandboxId]) -> Result<Vec<SandboxId>> {
    let mut sandboxes = fleet
        .records::<Sandbox>(ids.iter().map(Sandbox::key_of).collect())
        .await?;
    sandboxes.retain(|it| it.record.deleted_at.is_none() && fleet.sees(&it.record));
    let keys = sandboxes.iter().map(|it| Slot::key_of(it.record.slot));
    let slots = fleet.records::<Slot>(keys.collect()).await?;
    sandboxes.retain(|it| {
        slots
            .iter()
            .any(|slot| host_of(&it.record, Some(slot)).is_some())
    });
    Ok(sandboxes.into_iter().map(|it| it.record.id).collect())
}
