//! The checks before every task: the sandbox runs, its host has not failed, and its owner tag has been read back.

use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::instance::InstanceState;
use onehost_core::model::ledger::{ExecChannel, Host, HostState, Sandbox, Slot, Stored};
use onehost_core::sandbox;
use tokio::time::Instant;

use super::{confirm, find_with, host_for_work};
use crate::{Fleet, Result};

/// A sandbox that may be given work, as the ledger has it.
pub(super) struct Target {
    pub sandbox: Sandbox,
    pub slot: Stored<Slot>,
    pub channel: Option<Stored<ExecChannel>>,
    pub checked_at: Instant,
}

/// What stands for EC2's word on the host.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Listing {
    /// A read made now.
    Fresh,
    /// The manager's last survey, if that is recent and the manager has its own connection to the host.
    Surveyed,
}

impl Target {
    pub(crate) async fn check(fleet: &Fleet, id: &SandboxId, listing: Listing) -> Result<Self> {
        let checked_at = Instant::now();
        let (stored, slot, item) = find_with(fleet, id, Some(ExecChannel::key_of(id))).await?;
        let (sandbox, host) = (stored.record.clone(), slot.as_ref().and_then(Stored::host));
        let direct = (fleet.direct.as_ref()).filter(|_| host.is_some_and(takes_connections));
        let seen = direct.filter(|_| listing == Listing::Surveyed);
        let seen = seen.and_then(|it| it.cached_host(&sandbox.instance));
        let (view, slot) = match seen.map(|it| it.owner) {
            Some(Some(owner)) if owner == id.as_str() => (
                sandbox::view(&sandbox, host, Some(InstanceState::Running)),
                slot,
            ),
            owner => {
                // The survey is the read that has to show no tag before one is written.
                if owner == Some(None) {
                    fleet.tag_owner(&sandbox).await;
                }
                let (view, slot, instance) = confirm(fleet, stored, slot).await?;
                if let Some((direct, instance)) = direct.zip(instance) {
                    direct.cache_instance(&instance, checked_at);
                }
                (view, slot)
            }
        };
        host_for_work(&view, slot.as_ref())?;
        Ok(Self {
            sandbox,
            slot: slot.ok_or_else(|| super::wrong_state(&view))?,
            channel: item.as_ref().map(Stored::read).transpose()?,
            checked_at,
        })
    }

    pub(crate) fn instance(&self) -> &InstanceId {
        &self.sandbox.instance
    }
}

fn takes_connections(host: &Host) -> bool {
    host.state == HostState::Assigned && host.launch.agent_source.is_some()
}
