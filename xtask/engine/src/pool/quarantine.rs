//! Quarantines a host, and keeps the evidence for that.

use onehost_core::audit::records::QuarantineRecord;
use onehost_core::audit::{Evidence, HostEvidence, checks};
use onehost_core::model::checks::Check;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{HostCause, Put, Slot, Stored};
use onehost_core::model::tags;

use super::Event;
use super::host_audit::{ProbeMode, collect_evidence};
use crate::ledger::put_over;
use crate::{Fleet, Result};

/// Quarantines a host whose owner is in doubt. It is left running, since it may be the ledger that is wrong.
pub(crate) async fn dispute(fleet: &Fleet, slot: &Stored<Slot>, reason: &str) -> Result<bool> {
    quarantine_unprobed(fleet, slot, reason, None).await
}

/// Quarantines a blank host that has a disk or an interface which is not its own.
pub(super) async fn hold_foreign_devices(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    reason: &str,
) -> Result<bool> {
    let cause = HostCause::Audit(Check::NothingShared);
    quarantine_unprobed(fleet, slot, reason, Some(cause)).await
}

async fn quarantine_unprobed(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    reason: &str,
    cause: Option<HostCause>,
) -> Result<bool> {
    let Some((host, id)) = slot.host().zip(slot.instance()) else {
        return Ok(false);
    };
    let evidence =
        collect_evidence(fleet, host, id, fleet.instance(id).await?, ProbeMode::Skip).await?;
    Ok(quarantine(fleet, slot, reason, cause, evidence)
        .await?
        .is_some())
}

pub(super) async fn quarantine(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    reason: &str,
    cause: Option<HostCause>,
    evidence: HostEvidence,
) -> Result<Option<Stored<Slot>>> {
    let Some(host) = slot
        .host()
        .and_then(|host| host.quarantined(reason, fleet.now()))
    else {
        return Ok(None);
    };
    let next = slot.holding(Some(host.because(cause)));
    let puts: Vec<Put> = keep_evidence(fleet, reason, evidence)
        .await?
        .into_iter()
        .chain([next.put()])
        .collect();
    if !fleet.commit(&puts).await? {
        return Ok(None);
    }
    announce(fleet, &next, reason).await;
    Ok(Some(next))
}

/// Logs a quarantine that has just been written, and tags the host. If that fails, a manager does it.
pub(super) async fn announce(fleet: &Fleet, slot: &Stored<Slot>, reason: &str) {
    fleet.emit(
        Event::Quarantined,
        slot,
        &format!("is quarantined: {reason}"),
    );
    if let Err(error) = tag(fleet, slot).await {
        tracing::warn!("the quarantine is not yet recorded on the instance: {error}");
    }
}

/// Records a quarantine on the instance, where a restore of the ledger cannot lift it. A dispute is not recorded: it may
/// come of a restore, so that `pool recover` has to settle it, and it arises again for as long as it holds.
pub(super) async fn tag(fleet: &Fleet, slot: &Stored<Slot>) -> Result<()> {
    let Some((cause, id)) = slot.host().and_then(|it| it.cause).zip(slot.instance()) else {
        return Ok(());
    };
    let tags = [(tags::QUARANTINED.into(), cause.tag_value())];
    Ok(fleet.tag_instance(id, &tags.into()).await?)
}

/// Writes a quarantine into the ledger again, from the instance's tag.
pub(super) async fn restore(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    instance: &Instance,
) -> Result<Option<Stored<Slot>>> {
    let restored = fleet.advance(slot, |host| {
        host.quarantined_as_tagged(instance, fleet.now())
    });
    let what = "is quarantined again, since its tag says that it was";
    Ok((restored.await?).inspect(|slot| fleet.emit(Event::Quarantined, slot, what)))
}

/// The write that keeps a host's evidence.
pub(super) async fn keep_evidence(
    fleet: &Fleet,
    reason: &str,
    host: HostEvidence,
) -> Result<Option<Put>> {
    let Some(id) = host.id.clone() else {
        return Ok(None);
    };
    let evidence = Evidence {
        hosts: vec![host],
        only: Some(checks::single_host_checks()),
        ..Evidence::new(fleet.config(), &fleet.identity.account, fleet.now())
    };
    let record = QuarantineRecord::new(&id, reason, evidence);
    let earlier = fleet
        .record::<QuarantineRecord>(QuarantineRecord::key_of(&id))
        .await?;
    Ok(Some(put_over(earlier.as_ref(), record)))
}
