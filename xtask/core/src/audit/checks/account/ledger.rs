//! EC2 and the ledger hold the same hosts, and the hosts' tags say the same again.

use super::{CheckRun, Gap, conclusion};
use crate::audit::checks::reuse;
use crate::audit::{HostEvidence, HostPhase, Judgement};
use crate::model::instance::Instance;
use crate::model::ledger::{Host, HostState};
use crate::model::tags;

pub(super) fn complete(run: &mut CheckRun) -> Result<(), Gap> {
    let vpc = run
        .intended()?
        .vpc
        .as_ref()
        .ok_or("the fleet's VPC was not found")?;
    for (host, phase) in run.hosts {
        let judgement = match (host.records.get(), host.instance.get()) {
            (Err(gap), _) => Judgement::unknown(format!("the ledger could not be read: {gap}")),
            (_, Err(gap)) => Judgement::unknown(format!("EC2 could not be asked about it: {gap}")),
            (Ok(records), Ok(instance)) => match (records.as_slice(), instance) {
                ([record], _) => recorded(run, vpc, host, record, phase),
                ([], Some(instance)) => unrecorded(vpc, instance),
                (several, _) => {
                    Judgement::fail(format!("the ledger holds it {} times", several.len()))
                }
            },
        };
        run.note(host.name(), judgement);
    }
    if run.hosts.is_empty() && run.evidence.listing_gaps.is_empty() {
        run.note(
            vpc,
            Judgement::pass("it holds no instance, and the ledger no host"),
        );
    }
    Ok(())
}

fn unrecorded(vpc: &String, instance: &Instance) -> Judgement {
    match (instance.is_alive(), instance.vpc.as_ref() == Some(vpc)) {
        (false, _) => Judgement::unknown("it is shutting down, and the ledger does not hold it"),
        (true, true) => Judgement::fail(format!(
            "it stands in {vpc}, and the ledger does not hold it"
        )),
        (true, false) => Judgement::fail("it has the fleet's tag, and the ledger does not hold it"),
    }
}

fn recorded(
    run: &CheckRun,
    vpc: &String,
    host: &HostEvidence,
    record: &Host,
    phase: &HostPhase,
) -> Judgement {
    let (state, now) = (record.state, run.evidence.seen_at(host));
    let expected = !matches!(state, HostState::Launching | HostState::Retiring);
    let launched_from = &record.launch.image;
    match (host.listed(), phase) {
        (
            Some(
                it @ Instance {
                    image: Some(other), ..
                },
            ),
            _,
        ) if it.is_alive() && other.as_str() != launched_from.as_str() => Judgement::fail(format!(
            "it was launched from {launched_from}, but its disk is now of {other}"
        )),
        (Some(it), _) if it.is_alive() && it.vpc.as_ref() == Some(vpc) => Judgement::pass(format!(
            "it stands in the fleet's VPC, and the ledger has it as {state}"
        )),
        (
            Some(Instance {
                vpc: Some(other), ..
            }),
            _,
        ) if other != vpc => Judgement::fail(format!(
            "the ledger has it as {state}, but it stands in {other}"
        )),
        (_, HostPhase::Deferred(why)) => Judgement::deferred(why),
        (Some(it), _) if expected && !it.is_alive() => Judgement::fail(format!(
            "the ledger has it as {state}, but EC2 as {}",
            it.condition()
        )),
        (None, _) if expected && record.launch.has_settled(now) => Judgement::fail(format!(
            "the ledger has it as {state}, but EC2 does not list it"
        )),
        (_, HostPhase::Unexplained(why)) => Judgement::unknown(why),
        _ => Judgement::unknown("EC2 does not say where it stands"),
    }
}

pub(super) fn tags_agree(run: &mut CheckRun) -> Result<(), Gap> {
    let (fleet, evidence) = (run.config()?.name.as_str(), run.evidence);
    run.each_host(|host, instance| {
        let Some(record) = host.record() else {
            return Ok(vec![Judgement::unknown(
                "there is no one record in the ledger to compare its tags with",
            )]);
        };
        let owner = record.sandbox.as_ref().map(|it| it.as_str());
        let mut faults = Vec::new();
        let class = &record.launch.class;
        if tags::class_in(&instance.tags).as_ref() != Some(class) {
            faults.push(format!(
                "its tag {} does not name its class, {class}",
                tags::CLASS
            ));
        }
        for (key, wanted) in [
            (tags::FLEET, Some(fleet)),
            (tags::NAME, Some(tags::HOST)),
            (tags::SANDBOX, owner),
        ] {
            match (instance.tags.get(key).map(String::as_str), wanted) {
                (Some(value), Some(wanted)) if value != wanted => {
                    faults.push(format!("its tag {key} is {value:?}, and not {wanted}"))
                }
                (Some(value), None) => faults.push(format!(
                    "its tag {key} is {value:?}, but the ledger gives it to nobody"
                )),
                (None, Some(_))
                    if key == tags::SANDBOX
                        && faults.is_empty()
                        && reuse::is_being_tagged(record, evidence.seen_at(host)) =>
                {
                    return Ok(vec![Judgement::deferred(
                        "it has just been claimed, and its owner tag is not visible yet",
                    )]);
                }
                (None, Some(wanted)) => {
                    faults.push(format!("it lacks the tag {key}, which should be {wanted}"))
                }
                _ => {}
            }
        }
        Ok(conclusion(
            faults,
            "its tags name the fleet, and the owner that the ledger does",
        ))
    });
    Ok(())
}
