//! Audits one host for the pool, and acts on the verdict.

use onehost_core::audit::host::RESTART_PAUSES;
use onehost_core::audit::records::StoredProbe;
use onehost_core::audit::{Collected, HostEvidence, Seen};
use onehost_core::model::checks::Check;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Instance;
use onehost_core::model::ledger::{
    Device, Devices, Disposition, Host, HostCause, HostState, Slot, Stored,
};
use onehost_core::pool::{self, Verdict};
use onehost_core::provision::documents::DocumentKind;
use tokio::time::sleep;

use super::audit_outcome::{act_on_failure, latest_revision, record_no_pass};
use super::quarantine::{hold_foreign_devices, quarantine};
use super::{Event, deadline, review, steps};
use crate::ledger::put_over;
use crate::shared::lock;
use crate::{Error, Fleet, Result};

/// Whether [`collect_evidence`] also looks inside the host.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ProbeMode {
    Run,
    Skip,
}

pub(super) async fn audit(fleet: &Fleet, slot: &Stored<Slot>, instance: Instance) -> Result<bool> {
    let (Some(host), id) = (slot.host(), &instance.id.clone()) else {
        return Ok(false);
    };
    if !host.is_booting()
        && let Err(error) = deadline::tend(fleet, id, host).await
    {
        tracing::debug!("{id} was not told that a manager lives: {error}");
    }
    let judge =
        |evidence: &HostEvidence| pool::verdict(fleet.config(), host, evidence, fleet.now());
    let mut evidence = collect_evidence(fleet, host, id, Some(instance), ProbeMode::Run).await?;
    let mut verdict = judge(&evidence);
    for pause in RESTART_PAUSES {
        let may_recover = host.state == HostState::Assigned && host.objection.is_none();
        if may_recover && matches!(verdict, Verdict::Fail(..)) {
            sleep(pause).await;
            evidence = collect_evidence(fleet, host, id, fleet.instance(id).await?, ProbeMode::Run)
                .await?;
            verdict = judge(&evidence);
        }
    }

    // Nothing goes into service on its own word alone.
    let mut blast_radius = None;
    if host.is_booting() && matches!(verdict, Verdict::Pass(_)) {
        lock(&fleet.shared.awaiting_review).insert(id.clone());
        let conclusions = review(fleet).await;
        lock(&fleet.shared.awaiting_review).remove(id);
        let conclusions = conclusions?;
        blast_radius.clone_from(&conclusions.blast_radius);
        if let Some(refusal) =
            review::refusal(&conclusions.review).filter(|_| host.state.is_blank())
        {
            return Err(refusal);
        }
        let obstacle = match conclusions.hosts.get(id) {
            Some(conclusion) => conclusion.obstacle(),
            None => Some("the audit of the account did not find it".into()),
        };
        if let Some(why) = obstacle {
            verdict = match host.switched_for(fleet.now()) <= fleet.config().pool.admission() {
                true => Verdict::NotYet(why),
                false => Verdict::Unknown(why),
            };
        }
    }

    if !matches!(verdict, Verdict::NotYet(_))
        && let Err(error) = store_probe(fleet, slot, id, &evidence).await
    {
        tracing::warn!(
            "the evidence of {id} was not stored, so the reader's audit will not have it: {error}"
        );
    }

    // The first audit that a host passes records its devices, which must never have been another's.
    let devices = evidence.listed().and_then(Devices::of);
    let devices = devices.filter(|_| host.devices.is_none() && matches!(verdict, Verdict::Pass(_)));
    let keys = devices.iter().flat_map(Devices::keys).collect();
    let known = fleet.records::<Device>(keys).await?;
    if let Some(Device {
        id: device,
        instance: first,
    }) = (known.iter().map(|it| &it.record)).find(|it| it.instance != *id)
    {
        let reason = format!(
            "{}: it has {device}, which was {first}'s",
            Check::NothingShared
        );
        verdict = Verdict::Fail(Check::NothingShared, reason);
    }

    let slot = &match host.state {
        HostState::Assigned => latest_revision(fleet, slot).await?,
        _ => slot.clone(),
    };
    let host = slot.host().unwrap_or(host);
    match (verdict, host.state) {
        (Verdict::NotYet(reason), _) => {
            tracing::debug!("{id} is not ready: {reason}");
            Ok(false)
        }
        (Verdict::Pass(container), state) => {
            let passed = match state {
                HostState::Admitting => host.admitted(container, &fleet.config().pool, fleet.now()),
                // A recovered host has no container on record until now.
                _ => Some(Host {
                    container: Some(container),
                    ..host.passed(&fleet.config().pool, fleet.now())
                }),
            };
            let Some(mut passed) = passed else {
                return Ok(true);
            };
            let mut puts = Vec::from_iter(devices.iter().flat_map(|it| it.puts(id, &known)));
            passed.devices = passed.devices.or(devices);
            if state == HostState::Admitting {
                passed.history.blast_radius = blast_radius;
            }
            let next = slot.holding(Some(passed));
            puts.push(next.put());
            if fleet.commit(&puts).await? && state == HostState::Admitting {
                fleet.emit(Event::Admitted, &next, "passed the audit and is ready");
            }
            Ok(true)
        }
        (Verdict::OwnerConflict(reason), _) => quarantine(fleet, slot, &reason, None, evidence)
            .await
            .map(|_| true),
        (Verdict::Unknown(reason), _)
            if host.state == HostState::Assigned || !host.is_booting() =>
        {
            record_no_pass(fleet, slot, None, &reason, Vec::new()).await
        }
        (ref verdict @ (Verdict::Unknown(ref reason) | Verdict::Fail(_, ref reason)), state)
            if fleet.control().await?.record.data_loss.is_some() =>
        {
            match (verdict, state) {
                (_, HostState::Admitting) => Ok(false),
                (Verdict::Fail(check, _), _) => {
                    record_no_pass(fleet, slot, Some(*check), reason, Vec::new()).await
                }
                _ => record_no_pass(fleet, slot, None, reason, Vec::new()).await,
            }
        }
        (Verdict::Fail(check, reason), HostState::Assigned) => {
            act_on_failure(fleet, slot, check, &reason, evidence).await
        }
        (Verdict::Fail(Check::NothingShared, reason), _) => {
            hold_foreign_devices(fleet, slot, &reason).await
        }
        (Verdict::Unknown(reason), HostState::Admitting) if evidence.probe.get().is_err() => {
            let console = fleet.console_note(id).await;
            steps::reject(fleet, slot, &format!("{reason}{console}")).await
        }
        (Verdict::Unknown(reason) | Verdict::Fail(_, reason), HostState::Admitting) => {
            steps::reject(fleet, slot, &reason).await
        }
        (ref verdict @ (Verdict::Unknown(ref reason) | Verdict::Fail(_, ref reason)), _) => {
            let cause = match verdict {
                Verdict::Fail(check, _) => Some(HostCause::Audit(*check)),
                _ => None,
            };
            let retired = steps::retire(fleet, slot, reason, cause).await?;
            if retired.is_some() {
                fleet.emit(
                    Event::AuditFailed,
                    slot,
                    &format!("did not pass its audit: {reason}"),
                );
            }
            Ok(true)
        }
    }
}

/// Stores the host's reply, for `audit --stored`. It decides nothing, so it needs no lease, and of two writes at once
/// either will do.
async fn store_probe(
    fleet: &Fleet,
    slot: &Stored<Slot>,
    id: &InstanceId,
    evidence: &HostEvidence,
) -> Result<()> {
    let collected = Collected {
        by: fleet.identity.arn.clone(),
        at: fleet.now(),
    };
    let latest = StoredProbe::new(slot.record.index, id, collected, &evidence.probe);
    let earlier = fleet
        .record::<StoredProbe>(StoredProbe::key_of(latest.slot))
        .await?;
    let put = put_over(earlier.as_ref(), latest);
    fleet.commit_unfenced(&[put]).await.map(drop)
}

/// Collects one host's evidence. A failure to send the probe is an error, and never counts against the host.
pub(crate) async fn collect_evidence(
    fleet: &Fleet,
    host: &Host,
    id: &InstanceId,
    instance: Option<Instance>,
    probe: ProbeMode,
) -> Result<HostEvidence> {
    let probe = if probe == ProbeMode::Run {
        match fleet
            .probe(&fleet.document(DocumentKind::Probe).await?, id)
            .await
        {
            Err(Error::Aws(fault)) if fault.code != "InvalidInstanceId" => return Err(fault.into()),
            probe => probe.into(),
        }
    } else {
        Seen::Gap("it was not probed".into())
    };
    Ok(HostEvidence {
        id: Some(id.clone()),
        instance: Seen::Value(instance),
        records: Seen::Value(vec![host.clone()]),
        assignment: Seen::Value(
            fleet
                .disposition(id)
                .await?
                .and_then(Disposition::assignment),
        ),
        probe,
        ..HostEvidence::default()
    })
}
