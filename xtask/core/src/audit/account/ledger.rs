//! EC2 and the ledger hold the same hosts, and the hosts' tags say the same again.

use super::{Audit, Gap, conclusion};
use crate::audit::{HostEvidence, Judged, Standing, Status, reuse};
use crate::model::instance::Instance;
use crate::model::ledger::{Host, HostState};
use crate::model::tags;

pub(super) fn complete(audit: &mut Audit) -> Result<(), Gap> {
    let vpc = audit
        .fleet()?
        .1
        .vpc
        .as_ref()
        .ok_or("the fleet's VPC was not found")?;
    for (host, standing) in audit.hosts {
        let judged = match (host.records.get(), host.instance.get()) {
            (Err(gap), _) => (
                Status::Unknown,
                format!("the ledger could not be read: {gap}"),
            ),
            (_, Err(gap)) => (
                Status::Unknown,
                format!("EC2 could not be asked about it: {gap}"),
            ),
            (Ok(records), Ok(instance)) => match (records.as_slice(), instance) {
                ([record], _) => recorded(audit, vpc, host, record, standing),
                ([], Some(instance)) => unrecorded(vpc, instance),
                (several, _) => (
                    Status::Fail,
                    format!("the ledger holds it {} times", several.len()),
                ),
            },
        };
        audit.note(host.name(), judged);
    }
    if audit.hosts.is_empty() && audit.evidence.listing_gaps.is_empty() {
        audit.note(
            vpc,
            (
                Status::Pass,
                "it holds no instance, and the ledger no host".into(),
            ),
        );
    }
    Ok(())
}

fn unrecorded(vpc: &String, instance: &Instance) -> Judged {
    match (instance.is_alive(), instance.vpc.as_ref() == Some(vpc)) {
        (false, _) => (
            Status::Unknown,
            "it is shutting down, and the ledger does not hold it".into(),
        ),
        (true, true) => (
            Status::Fail,
            format!("it stands in {vpc}, and the ledger does not hold it"),
        ),
        (true, false) => (
            Status::Fail,
            "it has the fleet's tag, and the ledger does not hold it".into(),
        ),
    }
}

fn recorded(
    audit: &Audit,
    vpc: &String,
    host: &HostEvidence,
    record: &Host,
    standing: &Standing,
) -> Judged {
    let (state, now) = (record.state, audit.evidence.seen_at(host));
    let expected = !matches!(state, HostState::Launching | HostState::Retiring);
    let launched_from = &record.launch.image;
    match (host.listed(), standing) {
        (
            Some(
                it @ Instance {
                    image: Some(other), ..
                },
            ),
            _,
        ) if it.is_alive() && other.as_str() != launched_from.as_str() => (
            Status::Fail,
            format!("it was launched from {launched_from}, but its disk is now of {other}"),
        ),
        (Some(it), _) if it.is_alive() && it.vpc.as_ref() == Some(vpc) => (
            Status::Pass,
            format!("it stands in the fleet's VPC, and the ledger has it as {state}"),
        ),
        (
            Some(Instance {
                vpc: Some(other), ..
            }),
            _,
        ) if other != vpc => (
            Status::Fail,
            format!("the ledger has it as {state}, but it stands in {other}"),
        ),
        (_, Standing::InMotion(why)) => (Status::Deferred, why.clone()),
        (Some(it), _) if expected && !it.is_alive() => (
            Status::Fail,
            format!(
                "the ledger has it as {state}, but EC2 as {}",
                it.condition()
            ),
        ),
        (None, _) if expected && record.launch.has_settled(now) => (
            Status::Fail,
            format!("the ledger has it as {state}, but EC2 does not list it"),
        ),
        (_, Standing::Unexplained(why)) => (Status::Unknown, why.clone()),
        _ => (Status::Unknown, "EC2 does not say where it stands".into()),
    }
}

pub(super) fn tags_agree(audit: &mut Audit) -> Result<(), Gap> {
    let (fleet, evidence) = (audit.fleet()?.0.name.as_str(), audit.evidence);
    audit.each_host(|host, instance| {
        let Some(record) = host.record() else {
            return Ok(vec![(
                Status::Unknown,
                "there is no one record in the ledger to compare its tags with".into(),
            )]);
        };
        let owner = record.sandbox.as_ref().map(|it| it.as_str());
        let mut faults = Vec::new();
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
                    return Ok(vec![(
                        Status::Deferred,
                        "it has just been claimed, and its owner tag is not visible yet".into(),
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
