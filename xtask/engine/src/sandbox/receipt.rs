//! The signed statement about one sandbox.

use onehost_core::audit::survey::Volume;
use onehost_core::model::fault::Class;
use onehost_core::model::ids::SandboxId;
use onehost_core::model::ledger::{Disposition, HostRecord, Stored};
use onehost_core::model::signing::{Attested, Envelope, PrivateKey, Purpose};
use onehost_core::period::{Receipt, ReceiptSources};

use crate::audit::{DELETION_LAG, Surveyor};
use crate::cloud::Question;
use crate::signing::Author;
use crate::{Fleet, Result, period};

/// The receipt of a sandbox, deleted or not, signed with `key` or else with the fleet's.
pub async fn receipt(fleet: &Fleet, id: &SandboxId, key: Option<&PrivateKey>) -> Result<Envelope> {
    let (
        Stored {
            record: sandbox, ..
        },
        slot,
    ) = super::find(fleet, id).await?;
    let now = fleet.now();
    let host = match slot.as_ref().and_then(Stored::host) {
        Some(host) => host.life_so_far(now),
        None => (fleet
            .record::<HostRecord>(HostRecord::key_of(&sandbox.instance))
            .await?)
            .map(|it| it.record),
    };
    let has_disk = match host
        .as_ref()
        .and_then(|it| it.ended_at.and(it.volume.clone()))
    {
        Some(disk) => Some(is_left(fleet, disk).await?),
        None => None,
    };
    let network = match fleet.config().network.has_proxy() {
        true => Some(super::network(fleet, id, None).await?),
        false => None,
    };
    let receipt = Receipt::of(ReceiptSources {
        assignment: fleet
            .disposition(&sandbox.instance)
            .await?
            .and_then(Disposition::assignment),
        instance: fleet.instance(&sandbox.instance).await?,
        fleet: period::fleet_records(fleet, sandbox.created_at).await?,
        sandbox,
        host,
        has_disk,
        network,
        now,
    });
    (Author::InFleet(fleet, key).sign(Purpose::Receipt, Attested::named(id.as_str()), &receipt))
        .await
}

/// Whether the disk of a host that has ended is still there, or can be restored, once EC2 has had the time to delete it.
async fn is_left(fleet: &Fleet, disk: String) -> Result<bool> {
    let disks = [disk];
    let surveyor = Surveyor::of(fleet);
    let list = || surveyor.all::<Volume>(Question::VolumesById(&disks));
    if !list().await?.is_empty() {
        tokio::time::sleep(DELETION_LAG).await;
        if !list().await?.is_empty() {
            return Ok(true);
        }
    }
    match surveyor
        .all::<String>(Question::RetainedVolumes(Some(&disks[0])))
        .await
    {
        Err(fault) if fault.class == Class::NotFound => Ok(false),
        retained => Ok(retained?.contains(&disks[0])),
    }
}
