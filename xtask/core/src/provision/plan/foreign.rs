//! What is somebody else's, and so is only reported.

use super::{Action, Cause, Change, DriftTolerance, Plan, Waived};
use crate::provision::account::{Account, Occupant};
use crate::provision::resource::Kind;

pub(super) fn foreign_occupants(account: &Account) -> impl Iterator<Item = &Occupant> {
    // One of the fleet's own that could not be read would look like somebody else's.
    let certain = account.unseen.is_empty();
    let is_ours = |occupant: &Occupant| {
        // A role and a profile can have one name.
        let mut owned = account
            .owned
            .iter()
            .filter(|it| it.address.kind != Kind::Role);
        owned.any(|owned| owned.found.id == occupant.id)
    };
    account
        .occupants
        .iter()
        .filter(move |occupant| certain && !is_ours(occupant))
}

pub(super) fn report(plan: &mut Plan, account: &Account, tolerance: &DriftTolerance) {
    let occupants = foreign_occupants(account)
        .map(|occupant| (occupant.kind, &occupant.id, occupant.describe()));
    // Taking a boundary off would widen the role, so one that is not configured is only reported.
    let boundaries = account.live().filter_map(|owned| {
        let boundary = owned.found.handles.boundary.as_ref()?;
        Some((
            "permissions-boundary",
            &owned.address.name,
            format!("{boundary} on {}", owned.address),
        ))
    });
    for (kind, id, about) in occupants.chain(boundaries) {
        let resource = format!("{kind}/{id}");
        match tolerance.waiver(&resource, &about) {
            Some(reason) => plan.waived.push(Waived {
                resource,
                field: about,
                reason: reason.into(),
            }),
            None => plan.foreign.push(change(resource, id, about)),
        }
    }
}

/// So that `destroy` does not seem to have removed them.
pub(super) fn name_conflicts(account: &Account) -> Vec<Change> {
    let about = "it has the name of one of the fleet's, but not its tags";
    (account.name_conflicts.iter())
        .map(|conflict| {
            change(
                conflict.address.to_string(),
                &conflict.found.id,
                about.into(),
            )
        })
        .collect()
}

fn change(resource: String, id: &str, about: String) -> Change {
    Change {
        id: Some(id.into()),
        cause: Cause::ChangedInAws,
        about: Some(about),
        ..Change::bare(Action::Foreign, resource)
    }
}
