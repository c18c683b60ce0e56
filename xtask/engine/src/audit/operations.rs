//! What a scheduled check reads besides the audit's evidence.

use onehost_core::audit::{DriftSummary, FleetHealth};

use crate::{Fleet, provision};

/// Reads the fleet's drift and the managers' lease.
pub async fn collect_operations(fleet: &Fleet) -> FleetHealth {
    let lease = fleet.pool_items().await.map(|(_, lease)| lease.record);
    let lease_read_at = fleet.now();
    let drift = provision::plan(fleet)
        .await
        .map(|it| DriftSummary::from(&it.plan));
    FleetHealth {
        drift: drift.into(),
        lease: lease.into(),
        lease_read_at,
    }
}
