//! What is somebody else's, and so is only reported.

use super::{Action, Cause, Change, DriftTolerance, Plan, Recognised, Waived};
use crate::model::services::{Service, is_guardduty_endpoint};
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

/// The endpoints that GuardDuty has made, and then those of its security groups that nothing else uses.
pub(super) fn guardduty_parts(account: &Account) -> Vec<&Occupant> {
    let marked = || {
        foreign_occupants(account).filter(|it| {
            it.tags
                .get("GuardDutyManaged")
                .is_some_and(|it| it == "true")
        })
    };
    let endpoints = Vec::from_iter(
        marked().filter(|it| it.kind == "endpoint" && is_guardduty_endpoint(&it.name)),
    );
    let is_its_group = |group: &&Occupant| {
        let mut members = (account.occupants.iter()).filter(|it| it.holds.contains(&group.id));
        group.kind == "security-group"
            && group.name.starts_with("GuardDutyManagedSecurityGroup-")
            && members.all(|it| endpoints.contains(&it))
    };
    let groups = Vec::from_iter(marked().filter(is_its_group));
    [endpoints, groups].concat()
}

pub(super) fn report(plan: &mut Plan, account: &Account, tolerance: &DriftTolerance) {
    let mut occupants = Vec::new();
    for occupant in foreign_occupants(account) {
        match harmless_service(occupant, account) {
            Some(service) => plan.recognised.push(Recognised {
                resource: format!("{}/{}", occupant.kind, occupant.id),
                about: occupant.describe(),
                service: service.into(),
            }),
            None => occupants.push((occupant.kind, &occupant.id, occupant.describe())),
        }
    }
    // Taking a boundary off would widen the role, so one that is not configured is only reported.
    let boundaries = account.live().filter_map(|owned| {
        let boundary = owned.found.handles.boundary.as_ref()?;
        Some((
            "permissions-boundary",
            &owned.address.name,
            format!("{boundary} on {}", owned.address),
        ))
    });
    for (kind, id, about) in occupants.into_iter().chain(boundaries) {
        plan.add_foreign(tolerance, kind, id, about);
    }
}

/// The service that added `occupant`, if it gives the hosts no way out or in.
fn harmless_service(occupant: &Occupant, account: &Account) -> Option<&'static str> {
    let is_guarddutys = |it: &Occupant| it.kind == "endpoint" && is_guardduty_endpoint(&it.name);
    match occupant.kind {
        // Hosts can send to the fleet's groups alone, so they cannot reach an endpoint that is in none.
        "endpoint" => {
            let mut groups = (account.of_kind(Kind::SecurityGroup)).map(|it| &it.found.id);
            let is_apart = !groups.any(|id| occupant.holds.contains(id));
            (is_guarddutys(occupant) && is_apart).then_some("GuardDuty")
        }
        // A group lets nothing through until something is in it. The audit sees a host that is.
        "security-group" => {
            let mut members =
                (account.occupants.iter()).filter(|it| it.holds.contains(&occupant.id));
            let service = Service::known_by([&occupant.name])?;
            members.all(is_guarddutys).then_some(&service.name)
        }
        _ => occupant.manager,
    }
}

impl Plan {
    /// Reports something that is not the fleet's, unless a waiver accepts it.
    pub fn add_foreign(&mut self, tolerance: &DriftTolerance, kind: &str, id: &str, about: String) {
        let resource = format!("{kind}/{id}");
        match tolerance.waiver(&resource, &about) {
            Some(reason) => self.waived.push(Waived {
                resource,
                field: about,
                reason: reason.into(),
            }),
            None => self.foreign.push(change(resource, id, about)),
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
