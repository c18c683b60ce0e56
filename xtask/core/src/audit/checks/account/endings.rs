//! `hosts-end-on-time` and `no-leftovers`: a host goes when it should, and takes its disk and its interface with it.

use jiff::{SignedDuration, Timestamp};

use super::{CheckRun, Gap, conclusion, read};
use crate::audit::Judgement;
use crate::model::instance::{Instance, InstanceState};
use crate::model::ledger::{Host, HostState};
use crate::model::lifetime::OnExpiry;

/// How long a manager gets to end a sandbox that has expired. It may first wait ten minutes for the host's writes.
const EXPIRY_LIMIT: SignedDuration = SignedDuration::from_mins(30);

pub(super) fn on_time(run: &mut CheckRun) -> Result<(), Gap> {
    let evidence = run.evidence;
    run.each_host(|host, instance| {
        let record =
            (host.record()).ok_or("there is no one record in the ledger to say when it ends")?;
        let fault = overdue(record, instance, evidence.seen_at(host));
        Ok(conclusion(
            Vec::from_iter(fault),
            "it is not past any deadline",
        ))
    });
    Ok(())
}

fn overdue(record: &Host, instance: &Instance, now: Timestamp) -> Option<String> {
    let (state, is_running) = (instance.state, instance.state == InstanceState::Running);
    if record.is_overdue(now) && record.state == HostState::Retiring {
        let since = record.since;
        return Some(format!(
            "it was retired at {since:.0}, and is still {state}; it may have termination protection"
        ));
    }
    if record.is_overdue(now) && is_running {
        return Some("the ledger has it as stopped, and it is still running".into());
    }
    let lifetime = record
        .lifetime
        .filter(|it| it.is_over(now - EXPIRY_LIMIT))?;
    let is_late = is_running || lifetime.on_expiry == OnExpiry::Delete;
    (record.state == HostState::Assigned && is_late).then(|| {
        let at = lifetime.expires_at;
        format!("its sandbox expired at {at:.0}, and it is still {state}")
    })
}

pub(super) fn no_leftovers(run: &mut CheckRun) -> Result<(), Gap> {
    let remains = read("what former hosts have left", &run.survey.remains)?;
    for leftover in &remains.leftovers {
        let whose = (leftover.host.as_ref()).map_or_else(
            || "it has the fleet's tags".into(),
            |host| format!("it belonged to {}", run.host_in_words(host.as_str())),
        );
        let place = (leftover.attached_to.as_ref()).map_or("nothing", |it| it.as_str());
        let message = match leftover.is_in_recycle_bin {
            true => format!("{whose}, and can be restored from the Recycle Bin"),
            false => format!("{whose}, and is attached to {place}"),
        };
        run.note(&leftover.id, Judgement::fail(message));
    }
    if remains.leftovers.is_empty() {
        let pass = "no former host has left a disk or an interface";
        run.note(run.evidence.subject.name(), Judgement::pass(pass));
    }
    run.each_host(|_, instance| {
        let kept = (instance.kept_devices.iter())
            .map(|id| format!("{id} will outlive it, since DeleteOnTermination is off"));
        Ok(conclusion(
            kept.collect(),
            "its disk and its interface go when it does",
        ))
    });
    Ok(())
}
