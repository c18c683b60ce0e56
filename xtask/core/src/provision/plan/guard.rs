//! What onehost refuses to do, and which hosts a plan may take with it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Plan;
use super::foreign::foreign_occupants;
use crate::model::config::{Config, Zones};
use crate::model::instance::Instance;
use crate::model::ledger::{HostState, Slot, Stored};
use crate::model::services::Service;
use crate::model::tags;
use crate::provision::account::Account;
use crate::provision::blueprint::{Blueprint, PublishedConfigError};
use crate::provision::resource::Kind;

/// Why a plan may not be carried out, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refusal {
    pub reason: String,
    pub hint: String,
}

impl Refusal {
    /// A refusal with its hint.
    pub fn new(reason: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            hint: hint.into(),
        }
    }
}

pub(super) fn for_apply(plan: &Plan, blueprint: &Blueprint, account: &Account) -> Vec<Refusal> {
    let config = &blueprint.config;
    let mut refusals = for_deletions(plan, account);
    for conflict in account
        .name_conflicts
        .iter()
        .filter(|conflict| blueprint.get(&conflict.address).is_some())
    {
        let address = &conflict.address;
        refusals.push(Refusal::new(
            format!(
                "the {} {} exists, but is not tagged as this fleet's",
                address.kind,
                address.aws_name(config)
            ),
            format!(
                "if it is the fleet's, {}; if not, give the fleet another name",
                retag_hint(config, &address.name)
            ),
        ));
    }
    if plan
        .deletions()
        .any(|owned| owned.address.kind == Kind::Table)
    {
        refusals.push(Refusal::new(
            "this would replace the ledger, which is the record that no host was used twice",
            "restore the table as onehost made it, or give the fleet another name",
        ));
    }
    let wanted = config.network.zones.count();
    let zones = account.choose_zones(wanted).len();
    if matches!(config.network.zones, Zones::Count(_)) && zones < wanted && account.gaps.is_empty()
    {
        refusals.push(Refusal::new(
            format!(
                "network.zones is {wanted}, but {} offers this account {zones}",
                config.region
            ),
            "lower network.zones",
        ));
    }
    refusals
}

pub(super) fn for_deletions(plan: &Plan, account: &Account) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if let Some(Err(PublishedConfigError::Newer(_))) = account.published() {
        refusals.push(Refusal::new(
            "a newer onehost applied this fleet",
            "upgrade onehost",
        ));
    }
    for occupant in foreign_occupants(account) {
        // A role and its profile have one name, and a profile can hold only the role.
        let is_profile = occupant.kind == Kind::InstanceProfile.as_str();
        if let Some(held) = (plan.deletions())
            .filter(|owned| !is_profile || owned.address.kind == Kind::Role)
            .find(|owned| occupant.holds.contains(&owned.found.id))
        {
            refusals.push(Refusal::new(
                format!(
                    "{} {} ({}) is not the fleet's, and keeps {} from being deleted",
                    occupant.kind,
                    occupant.id,
                    occupant.describe(),
                    held.address
                ),
                Service::explain(
                    "onehost deletes only its own resources: remove it, or ask its owner to".into(),
                    [&occupant.name],
                ),
            ));
        }
    }
    // A VPC that lost its tags looks missing, and all that is in it would be replaced. Or somebody
    // copied the fleet's tags onto a resource of their own.
    let vpcs = account.vpc_ids();
    for owned in plan.deletions() {
        if let Some(vpc) = owned
            .found
            .spec
            .vpc()
            .filter(|vpc| vpcs.iter().all(|own| own != vpc))
        {
            refusals.push(misplaced(
                &format!("{} ({})", owned.address, owned.found.id),
                vpc,
            ));
        }
    }
    refusals
}

fn misplaced(what: &str, vpc: &str) -> Refusal {
    let (fleet, name) = (tags::FLEET, tags::NAME);
    Refusal::new(
        format!("{what} has the fleet's tags, but is in {vpc}, which does not"),
        format!(
            "restore that VPC's {fleet} and {name} tags if it is the fleet's; if not, take them off this resource"
        ),
    )
}

/// The reasons to refuse to terminate all of a fleet's instances.
pub fn for_emptying(
    account: &Account,
    evictions: &[Eviction],
    slots: &[Stored<Slot>],
    sandboxes_too: bool,
) -> Vec<Refusal> {
    // A copy of a host has its tags, but is neither in its ledger nor in its VPCs.
    let vpcs = account.vpc_ids();
    let copies = evictions
        .iter()
        .filter(|eviction| eviction.slot.is_none())
        .filter_map(|Eviction { instance, .. }| {
            let vpc = instance.vpc.as_ref().filter(|vpc| !vpcs.contains(vpc))?;
            Some(misplaced(instance.id.as_str(), vpc))
        });
    let mut refusals: Vec<Refusal> = copies.collect();

    // The ledger's word counts even for a host that EC2 did not list.
    let held = slots
        .iter()
        .filter_map(Stored::host)
        .filter(|host| host.state != HostState::Retiring);
    let mut owners: BTreeSet<String> = held
        .filter_map(|host| Some(host.sandbox.as_ref()?.to_string()))
        .collect();
    owners.extend(
        evictions
            .iter()
            .filter_map(|eviction| eviction.owner.clone()),
    );
    if !sandboxes_too && !owners.is_empty() {
        refusals.push(Refusal::new(
            format!(
                "hosts are still assigned, to {}",
                Vec::from_iter(owners).join(", ")
            ),
            "delete those sandboxes first, or pass --delete-sandboxes",
        ));
    }
    if !evictions.is_empty()
        && account
            .name_conflicts
            .iter()
            .any(|conflict| conflict.address.kind == Kind::Table)
    {
        refusals.push(Refusal::new(
            "the ledger has lost the fleet's tags, so nothing says which hosts are assigned",
            "`onehost plan` says how to restore them",
        ));
    }
    refusals
}

/// The instruction for giving the resource `name` the fleet's tags back.
pub fn retag_hint(config: &Config, name: &str) -> String {
    format!(
        "tag it {}={} and {}={name}",
        tags::FLEET,
        config.name,
        tags::NAME
    )
}

/// An instance that has to go before a plan can be carried out.
#[derive(Clone, Debug, PartialEq)]
pub struct Eviction {
    pub instance: Instance,
    /// The slot that holds it, if the ledger knows it.
    pub slot: Option<Stored<Slot>>,
    /// The sandbox whose data it may hold, by the ledger or by its tag.
    pub owner: Option<String>,
}

/// Which of a fleet's instances are to be terminated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evict {
    /// The ones that use something which the plan deletes.
    InTheWay,
    All,
}

/// The fleet's instances that have to be terminated before `plan` is carried out.
pub fn evictions(
    config: &Config,
    plan: &Plan,
    scope: Evict,
    instances: &[Instance],
    slots: &[Stored<Slot>],
) -> Vec<Eviction> {
    let in_the_way = |instance: &Instance| {
        scope == Evict::All
            || instance
                .uses()
                .any(|id| plan.deletions().any(|owned| owned.found.id == *id))
    };
    let eviction = |instance: &Instance| {
        let slot = slots
            .iter()
            .find(|slot| slot.host().is_some_and(|host| host.is(instance)));
        // Any other instance is somebody else's, and is refused as such.
        if slot.is_none() && !instance.belongs_to(config) {
            return None;
        }
        let host = slot.and_then(Stored::host);
        let owner = match host {
            Some(host) if host.state == HostState::Retiring => None,
            Some(host) if !host.state.is_blank() => Some(
                host.sandbox
                    .as_ref()
                    .map_or_else(|| "a quarantine".to_owned(), ToString::to_string),
            ),
            _ => instance.owner().map(str::to_owned),
        };
        Some(Eviction {
            instance: instance.clone(),
            slot: slot.cloned(),
            owner,
        })
    };
    instances
        .iter()
        .filter(|instance| instance.exists() && in_the_way(instance))
        .filter_map(eviction)
        .collect()
}
