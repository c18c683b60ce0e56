//! Brings one resource to its target, or deletes it: act, look again, and repeat until AWS agrees.
//! No reply is relied on, so losing one costs only time.

use std::time::Duration;

use futures::future::try_join_all;
use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::tags;
use onehost_core::provision::account::{Found, Owned, Phase};
use onehost_core::provision::blueprint::Resource;
use onehost_core::provision::plan::{self, DriftTolerance};
use onehost_core::provision::resource::{Edit, Kind, Lookup, Spec};
use tokio::time::Instant;

use super::Timeouts;
use crate::cloud::Reply;
use crate::retry::{Backoff, at_most_once};
use crate::{Error, Fleet, Result};

/// How long a resource may stay pending or deleting. Deleting a NAT gateway is the slowest of these.
const PENDING_TIMEOUT: Duration = Duration::from_secs(1800);
/// How long AWS may take to show, or to accept, what was just done. IAM is the slowest, at up to two minutes.
const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(180);
/// The interfaces of a deleted endpoint or host keep their subnet and group busy for minutes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(600);

/// Splits a write's fault into one that looking again may settle, and one that ends the run.
fn split_transient<T>(reply: Reply<T>) -> Reply<std::result::Result<T, Fault>> {
    match reply {
        Err(fault)
            if !matches!(
                fault.class,
                Class::Ambiguous | Class::NotFound | Class::AlreadyExists | Class::Busy
            ) =>
        {
            Err(fault)
        }
        reply => Ok(reply),
    }
}

/// Sends edits in order, up to the first that does not clearly succeed.
async fn send(fleet: &Fleet, found: &Found, edits: &[Edit]) -> Reply<Option<Fault>> {
    for edit in edits {
        let token = fleet.random_token();
        if let Err(fault) = split_transient(
            at_most_once(fleet.world(), || {
                fleet.cloud.provisioner.edit(found, edit, &token)
            })
            .await,
        )? {
            return Ok(Some(fault));
        }
    }
    Ok(None)
}

/// Brings one resource to `spec`. `id` is that of the resource if it exists; otherwise it is created.
pub(super) async fn converge(
    fleet: &Fleet,
    timeouts: Timeouts,
    tolerance: &DriftTolerance,
    resource: &Resource,
    spec: Spec,
    mut id: Option<String>,
) -> Result<Found> {
    let address = &resource.address;

    let vpc = spec.vpc();
    let token = fleet.random_token();
    let tolerance = if id.is_none() {
        &tolerance.for_new_resource()
    } else {
        tolerance
    };
    let mut backoff = Backoff::new(fleet.world(), PENDING_TIMEOUT).waiting_for(address.to_string());
    let mut stuck_since = Instant::now();
    let mut create_after = Instant::now();
    let mut last_fault: Option<Fault> = None;
    loop {
        let account = fleet.observe_one(address, vpc).await?;
        let found = match &id {
            Some(id) => account
                .owned
                .iter()
                .map(|owned| &owned.found)
                .find(|found| found.id == *id),
            None => account.get(address),
        };
        let problem = match found.map(|found| (found, &found.phase)) {
            Some((_, Phase::Failed(why))) => {
                return Err(Error::failed(
                    format!("{address} failed: {why}"),
                    "run `onehost apply` again",
                ));
            }
            Some((_, Phase::Pending | Phase::Deleting)) => {
                stuck_since = Instant::now();
                "it is still pending".to_owned()
            }
            Some((found, Phase::Ready)) => {
                id = Some(found.id.clone());
                let target = plan::compare(
                    address,
                    spec.clone(),
                    &resource.tags,
                    Some(found),
                    tolerance,
                );
                if target.changes.is_empty() {
                    return Ok(found.clone());
                }
                last_fault = send(fleet, found, &plan::edits(&target, found)).await?;
                let fields: Vec<&str> = target
                    .changes
                    .iter()
                    .map(|change| change.field.as_str())
                    .collect();
                format!("it still differs in {}", fields.join(", "))
            }
            None if !account.name_conflicts.is_empty() => {
                "its name is taken by something without the fleet's tags".to_owned()
            }
            None if id.is_some()
                || address.kind.lookup() == Lookup::VpcDefault
                || Instant::now() < create_after =>
            {
                "AWS does not list it".to_owned()
            }
            None => {
                match split_transient(
                    at_most_once(fleet.world(), || {
                        fleet
                            .cloud
                            .provisioner
                            .create(&spec, &resource.tags, &token)
                    })
                    .await,
                )? {
                    Ok(created) => id = Some(created),
                    // It has been looked for by its tags for long enough, and is not there.
                    Err(fault)
                        if fault.class == Class::AlreadyExists
                            && stuck_since.elapsed() > timeouts.lost_create
                            && address.kind.lookup() == Lookup::Tag =>
                    {
                        return Err(Error::failed(
                            format!(
                                "{address} cannot be created, because something without the fleet's tags is in its place: {fault}"
                            ),
                            format!(
                                "if that is the fleet's, {}; if not, remove it",
                                plan::retag_hint(fleet.config(), &address.name)
                            ),
                        ));
                    }
                    Err(fault) => {
                        // Several kinds have no token, and a listing can trail a create.
                        if fault.class == Class::Ambiguous {
                            create_after = Instant::now() + timeouts.lost_create;
                        }
                        last_fault = Some(fault);
                    }
                }
                "it could not be created".to_owned()
            }
        };
        let busy = last_fault
            .as_ref()
            .is_some_and(|fault| fault.class == Class::Busy);
        if stuck_since.elapsed()
            > (if busy {
                BUSY_TIMEOUT
            } else {
                PROPAGATION_TIMEOUT
            })
            || !backoff.wait().await
        {
            return Err(gave_up(
                &format!("{address} did not reach its target: {problem}"),
                last_fault,
            ));
        }
    }
}

/// Deletes resources kind by kind, so that each goes before what it depends on.
pub(super) async fn remove_all(fleet: &Fleet, deletions: &[Owned]) -> Result<()> {
    for &kind in Kind::ALL.iter().rev() {
        try_join_all(
            deletions
                .iter()
                .filter(|owned| owned.address.kind == kind)
                .map(|owned| remove(fleet, owned)),
        )
        .await?;
    }
    Ok(())
}

async fn remove(fleet: &Fleet, owned: &Owned) -> Result<()> {
    let Owned { address, found } = owned;
    if address.kind.lookup() == Lookup::VpcDefault {
        // It goes with its VPC, and must only let go of other groups.
        send(fleet, found, &plan::before_deletion(found)).await?;
        return Ok(());
    }
    let mut backoff = Backoff::new(fleet.world(), PENDING_TIMEOUT)
        .waiting_for(format!("{address} to be deleted"));
    let mut found = found.clone();
    let mut last_fault = None;
    loop {
        if found.phase != Phase::Deleting {
            let mut edits = plan::before_deletion(&found);
            // A stack's profile is known by its role, and must not turn foreign when that is taken out.
            if address.kind == Kind::InstanceProfile
                && tags::name_in(&found.tags, &fleet.config().name).is_none()
            {
                edits.insert(0, Edit::Tag(fleet.config().tags_for(&address.name)));
            }
            last_fault = send(fleet, &found, &edits).await?;
            if last_fault.is_none() {
                last_fault = split_transient(
                    at_most_once(fleet.world(), || fleet.cloud.provisioner.delete(&found)).await,
                )?
                .err();
            }
        }
        let account = fleet.observe_one(address, None).await?;
        let Some(still) = account
            .owned
            .into_iter()
            .find(|owned| owned.found.id == found.id)
        else {
            tracing::info!("deleted {address} ({})", found.id);
            return Ok(());
        };
        found = still.found;
        if (found.phase != Phase::Deleting && backoff.waited() > BUSY_TIMEOUT)
            || !backoff.wait().await
        {
            return Err(gave_up(
                &format!("{address} ({}) could not be deleted", found.id),
                last_fault,
            ));
        }
    }
}

fn gave_up(what: &str, last_fault: Option<Fault>) -> Error {
    let cause = last_fault.map_or_else(|| what.to_owned(), |fault| format!("{what}: {fault}"));
    Error::failed(cause, "running the command again carries on from here")
}
