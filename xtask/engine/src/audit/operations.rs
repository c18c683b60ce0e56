//! What a scheduled check reads besides the audit's evidence.

use onehost_core::audit::{DriftSummary, FleetHealth};
use onehost_core::pool::Waiting;

use crate::{Fleet, Result, pool, provision};

/// Reads the fleet's drift, the managers' lease and the pool's alarms.
pub async fn collect_operations(fleet: &Fleet) -> FleetHealth {
    let lease = fleet.pool_items().await.map(|(_, lease, _)| lease.record);
    let lease_read_at = fleet.now();
    let drift = provision::plan(fleet)
        .await
        .map(|it| DriftSummary::from(&it.plan));
    FleetHealth {
        drift: drift.into(),
        lease: lease.into(),
        lease_read_at,
        alarms: alarms(fleet).await.into(),
    }
}

async fn alarms(fleet: &Fleet) -> Result<Vec<String>> {
    let status = pool::status(fleet).await?;
    let in_words = |it: &Waiting| format!("{it}; {}", it.remedy().unwrap_or_default());
    let alarms = status.decision.waiting.iter().filter(|it| it.is_alarm());
    let is_behind = status.is_managed() && !status.is_reviewed(&fleet.config().pool);
    let behind = is_behind
        .then(|| "the manager has not been able to review the account lately; see its log".into());
    Ok(alarms.map(in_words).chain(behind).collect())
}
