//! Stops sandboxes that nobody uses, as `sandbox.idle_minutes` asks.

use jiff::SignedDuration;
use onehost_core::model::ledger::{Host, Power, Slot, Stored};

use super::deadline::{Tended, tend};
use crate::{Fleet, Result};

/// The reason that such a sandbox shows. It also tells this stop from one that somebody asked for.
const REASON: &str = "it had no command, job or preview for sandbox.idle_minutes";
/// How far ahead a preview marks its sandbox as in use, and so how seldom it writes to the ledger.
const PREVIEW_MARGIN: SignedDuration = SignedDuration::from_mins(1);

fn is_idle(fleet: &Fleet, tended: &Tended) -> bool {
    let limit = fleet.config().sandbox.idle_limit();
    limit.is_some_and(|limit| i64::from(tended.idle_seconds) >= limit.as_secs())
}

/// Asks a host when it was last used, and records either that or that it is to stop.
pub(super) async fn check(fleet: &Fleet, slot: &Stored<Slot>) -> Result<bool> {
    let Some((host, id)) = slot.host().zip(slot.instance()) else {
        return Ok(false);
    };
    let tended = tend(fleet, id, host).await?;
    let next = |host: &Host| match is_idle(fleet, &tended) {
        true => host.switched(Power::Off, Some(REASON), fleet.now()),
        false => Some(Host {
            in_use_until: Some(fleet.now() - SignedDuration::from_secs(tended.idle_seconds.into())),
            ..host.clone()
        }),
    };
    if fleet.advance(slot, next).await?.is_some() && is_idle(fleet, &tended) {
        tracing::info!("{id} is to be stopped: {REASON}");
    }
    Ok(true)
}

/// Whether `host` was found idle, and then got a command before the ledger had it as stopping.
pub(super) fn has_woken(fleet: &Fleet, host: &Host, tended: &Tended) -> bool {
    host.reason.as_deref() == Some(REASON) && !is_idle(fleet, tended)
}

/// Records that a preview reaches this slot's sandbox. Its host's agent does not see previews.
pub(crate) async fn note_preview(fleet: &Fleet, slot: &Stored<Slot>) {
    let now = fleet.now();
    let noted = |host: &Host| {
        let is_due = fleet.config().sandbox.idle_minutes.is_some() && host.last_use() <= now;
        is_due.then(|| Host {
            in_use_until: Some(now + PREVIEW_MARGIN),
            ..host.clone()
        })
    };
    // The page is served all the same, and the next request tries again.
    if let Err(error) = fleet.advance(slot, noted).await {
        tracing::warn!("a preview was not recorded as use of its sandbox: {error}");
    }
}
