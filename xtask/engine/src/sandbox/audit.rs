//! The audit of one sandbox's host, when its owner asks for it.

use jiff::Timestamp;
use onehost_core::audit::host::RESTART_PAUSES;
use onehost_core::audit::{self, Note, Status};
use onehost_core::model::checks::Check;
use onehost_core::model::ids::{InstanceId, SandboxId};
use onehost_core::model::ledger::{HostCause, Stored};
use onehost_core::pool::Step;
use onehost_core::sandbox::State;

use super::{find_confirmed, wrong_state};
use crate::{Fleet, Result, pool};

/// What the checks of one host found, with what the pool's last review of the account holds against it.
pub struct HostAudit {
    pub instance: InstanceId,
    pub at: Timestamp,
    /// The checks that were run.
    pub checks: Vec<Check>,
    /// What was not a pass, worst first.
    pub findings: Vec<Note>,
}

impl HostAudit {
    /// A pass, or the status of the worst finding.
    pub fn verdict(&self) -> Status {
        self.findings.first().map_or(Status::Pass, |it| it.status)
    }
}

/// Probes the host now. If it does not pass, the pool acts on that as on an audit of its own.
pub async fn audit(fleet: &Fleet, id: &SandboxId) -> Result<HostAudit> {
    let (view, slot) = find_confirmed(fleet, id).await?;
    let instance = &view.instance_id;
    let report = |checks, findings| HostAudit {
        instance: instance.clone(),
        at: fleet.now(),
        checks,
        findings,
    };
    let host = slot.as_ref().and_then(Stored::host);
    if let (State::Quarantined, Some(HostCause::Audit(check))) =
        (view.state, host.and_then(|it| it.cause))
    {
        let why = audit::Judgement::new(Status::Fail, view.reason.clone().unwrap_or_default());
        return Ok(report(
            vec![check],
            vec![Note::new(check, instance.as_str(), why)],
        ));
    }
    let (Some(slot), Some(host), State::Running) = (&slot, host, view.state) else {
        return Err(wrong_state(&view));
    };
    let mut pauses = RESTART_PAUSES.into_iter();
    let (findings, listed) = loop {
        let listed = fleet.instance(instance).await?;
        let evidence =
            pool::collect_evidence(fleet, host, instance, listed.clone(), pool::ProbeMode::Run)
                .await?;
        let findings = audit::objections(fleet.config(), &evidence, fleet.now());
        // A sandbox may have ended its own container, which is soon back.
        match pauses
            .next()
            .filter(|_| findings.iter().any(|it| it.check == Check::OneContainer))
        {
            Some(pause) => tokio::time::sleep(pause).await,
            None => break (findings, listed),
        }
    };
    let report = report(audit::checks::single_host_checks(), findings);
    if report.verdict() == Status::Fail
        && let Err(error) = pool::take(fleet, slot, &Step::Audit, listed).await
    {
        tracing::warn!(
            "{instance} failed an audit, and the pool has not acted on that yet: {error}"
        );
    }
    Ok(report)
}
