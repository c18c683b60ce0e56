//! Copies the changed files of a quarantined host's container.

use std::path::Path;

use onehost_core::model::ids::SandboxId;
use onehost_core::model::ledger::{ExecChannel, Stored};
use onehost_core::sandbox::work::wire::Task;
use tokio::time::Instant;

use super::channel::{Payload, Sink, conclude};
use super::target::Target;
use super::{find_with, sealed};
use crate::{Error, Fleet, Result};

/// Writes them to `tar`, and returns how many were left out. The host made the archive, so trust nothing in it. This is
/// the one task that a host gets whatever it has failed, and it runs nothing in the container.
pub(crate) async fn copy_changes(fleet: &Fleet, id: &SandboxId, tar: &Path) -> Result<u64> {
    let (sandbox, slot, channel) = find_with(fleet, id, Some(ExecChannel::key_of(id))).await?;
    let target = Target {
        sandbox: sandbox.record,
        slot: slot.ok_or_else(|| Error::failed(format!("the host of {id} is gone"), ""))?,
        channel: channel.as_ref().map(Stored::read).transpose()?,
        checked_at: Instant::now(),
    };
    let subject = "the examination";
    let asked = sealed::ask(
        fleet,
        target,
        subject,
        &Task::Examine,
        Payload::None,
        Sink::File(tar),
    );
    let (reply, body) = Box::pin(asked).await?;
    Ok(conclude(id, subject, reply, body, false)?
        .done
        .omitted
        .unwrap_or_default())
}
