//! From a restored ledger to one that agrees with the owner tags again.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{InstanceHistory, Observation};
use crate::model::config::Config;
use crate::model::ids::{ImageId, InstanceId, OwnerName, SandboxId};
use crate::model::instance::Instance;
use crate::model::ledger::{
    AddressUse, Assignment, Disposition, Host, HostAddress, HostState, Launch, ObservedHost, Power,
    Put, Sandbox, Slot, Stored,
};
use crate::model::lifetime::{Lifetime, OnExpiry};
use crate::model::tags;

/// The writes that bring one host's records back into agreement with EC2.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Repair {
    pub instance_id: InstanceId,
    pub action: RecoveryAction,
    pub sandbox: Option<SandboxId>,
    /// Whose quota a reinstated sandbox counts against.
    #[serde(skip)]
    pub owner: Option<OwnerName>,
    /// To be written too if the ledger lacks it. Without it, the address's last holder would be shown a reinstated
    /// sandbox's connections.
    #[serde(skip)]
    pub address_use: Option<AddressUse>,
    /// One transaction.
    #[serde(skip)]
    pub puts: Vec<Put>,
}

/// What a [`Repair`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RecoveryAction {
    /// Write the lost assignment again, from the owner tag.
    Reinstate,
    /// Take a known sandbox as EC2 has it, with a whole lifetime that ends in a stop: a stop, a resume or an
    /// extension may have been lost.
    Renew,
    /// Nothing shows that a blank host has stayed blank.
    Retire,
    /// Quarantine a host again, as its tag says that it was.
    Quarantine,
}

/// The repairs that a restored ledger needs. `history` covers every live instance with an owner
/// tag, and `sandbox_images` says which container image each machine image holds. The error names a
/// host that cannot be recovered.
pub fn plan(
    config: &Config,
    observed: &Observation,
    history: &BTreeMap<InstanceId, InstanceHistory>,
    sandbox_images: &BTreeMap<ImageId, String>,
) -> Result<Vec<Repair>, String> {
    let hosts = observed.hosts();
    let held = |instance: &Instance| hosts.iter().find(|it| it.host.is(instance));
    let is_lost = |instance: &&Instance| {
        let host = held(instance).map(|it| it.host);
        let is_host = host.is_some() || instance.is_in(&observed.host_subnets);
        is_host
            && history
                .get(&instance.id)
                .is_some_and(|history| lacks_a_record(instance, host, history))
    };
    let lost: Vec<&Instance> = observed.instances.iter().filter(is_lost).collect();
    let mut vacancies = observed.vacancies();
    let mut repairs = Vec::new();
    for instance in &lost {
        let id = &instance.id;
        if let Some(twin) = lost
            .iter()
            .find(|other| other.id != *id && other.owner() == instance.owner())
        {
            return Err(format!("{id} and {} have the same owner tag", twin.id));
        }
        let target = match held(instance) {
            Some(it) => Some((it.slot.clone(), it.host.clone())),
            None => vacancies
                .next()
                .zip(unrecorded(instance, sandbox_images, observed)),
        };
        let repair = target.and_then(|(slot, host)| {
            reinstate(config, observed, instance, &history[id], &slot, host)
        });
        repairs.push(repair.ok_or_else(|| {
            format!("{id} has an owner tag, but its image is not one of the fleet's")
        })?);
    }
    let others = hosts
        .iter()
        .filter(|it| it.instance.is_none_or(|instance| !lost.contains(&instance)));
    repairs.extend(others.filter_map(|it| bring_up_to_date(config, observed, it)));
    Ok(repairs)
}

/// Whether a claim's records all agree with the owner tag, as far as they exist, and one does not.
/// A restored table can hold a part of a transaction.
fn lacks_a_record(instance: &Instance, host: Option<&Host>, history: &InstanceHistory) -> bool {
    let Some(tag) = instance
        .owner()
        .and_then(|tag| tag.parse::<SandboxId>().ok())
    else {
        return false;
    };
    let agreement = [
        history.disposition.as_ref().map(
            |disposition| matches!(disposition, Disposition::Assigned(assignment) if assignment.sandbox == tag),
        ),
        history
            .sandbox
            .as_ref()
            .map(|it| it.record.instance == instance.id && it.record.deleted_at.is_none()),
        host.and_then(|host| host.sandbox.as_ref())
            .map(|sandbox| *sandbox == tag),
    ];
    let taken_away = host.is_some_and(|host| {
        host.state == HostState::Retiring || (host.cause.is_some() && host.sandbox.is_some())
    });
    agreement.contains(&None) && !agreement.contains(&Some(false)) && !taken_away
}

/// A record for a host that was launched after the backup was taken.
fn unrecorded(
    instance: &Instance,
    sandbox_images: &BTreeMap<ImageId, String>,
    observed: &Observation,
) -> Option<Host> {
    let image = instance.image.clone()?;
    let sandbox_image = sandbox_images.get(&image)?.clone();
    let launch = Launch {
        token: instance.client_token.clone().unwrap_or_default(),
        at: instance.launched_at.unwrap_or(observed.now),
        class: tags::class_in(&instance.tags)?,
        image,
        instance_type: instance.instance_type.clone()?,
        disk_gib: None,
        subnet: instance.subnet.clone()?,
        security_groups: instance.security_groups.clone(),
        public_address: false,
        template: String::new(),
        template_version: String::new(),
        // A guess: if the ports have changed since its launch, the audit objects.
        previews: observed.previews.clone(),
        agent_source: observed.agent_source,
        metadata: None,
        shape: None,
        batch: None,
    };
    Some(Host::intended(launch, sandbox_image))
}

/// A running host gets no work until it has passed the audit, which compares its own record of its
/// owner with the tag.
fn as_found(host: &Host, instance: &Instance, observed: &Observation) -> Option<Host> {
    if instance.quarantine().is_some() {
        return host.quarantined_as_tagged(instance, observed.now);
    }
    let power = if instance.state.is_up_or_starting() {
        Power::Starting
    } else {
        Power::Off
    };
    host.switched(power, None, observed.now)
}

fn reinstate(
    config: &Config,
    observed: &Observation,
    instance: &Instance,
    history: &InstanceHistory,
    slot: &Stored<Slot>,
    host: Host,
) -> Option<Repair> {
    let (sandbox, now): (SandboxId, _) = (instance.owner()?.parse().ok()?, observed.now);
    let mut host = Host {
        state: HostState::Assigned,
        since: now,
        instance: Some(instance.id.clone()),
        sandbox: Some(sandbox.clone()),
        // What its owner chose is lost, so it gets the choice that keeps its files.
        lifetime: Some(Lifetime::starting(
            now,
            config.sandbox.lifetime(),
            OnExpiry::Stop,
        )),
        reservation: None,
        cause: None,
        ..host
    };
    let record = Sandbox {
        id: sandbox.clone(),
        instance: instance.id.clone(),
        slot: slot.record.index,
        request: Sandbox::recovered_request(&sandbox),
        warm: false,
        created_at: now,
        deleted_at: None,
        owner: instance
            .tags
            .get(tags::OWNER)
            .and_then(|it| it.parse().ok()),
        command_key: None,
        class: host.launch.class.clone(),
        address: HostAddress::of(instance),
    };
    let assignment = Assignment {
        instance: instance.id.clone(),
        sandbox: sandbox.clone(),
        at: now,
    };
    let record = match &history.sandbox {
        Some(kept) => kept.then(Sandbox {
            slot: record.slot,
            ..kept.record.clone()
        }),
        None => Stored::first(record),
    };
    (host.history).claimed(record.record.owner.clone(), record.record.created_at);
    let mut puts = vec![
        slot.holding(Some(as_found(&host, instance, observed)?))
            .put(),
        record.put(),
    ];
    puts.extend(
        history
            .disposition
            .is_none()
            .then(|| Stored::first(assignment).put()),
    );
    Some(Repair {
        instance_id: instance.id.clone(),
        action: RecoveryAction::Reinstate,
        sandbox: Some(sandbox.clone()),
        address_use: (record.record.address).map(|address| AddressUse { address, sandbox }),
        owner: record.record.owner,
        puts,
    })
}

fn bring_up_to_date(config: &Config, observed: &Observation, it: &ObservedHost) -> Option<Repair> {
    let (host, now) = (it.host, observed.now);
    let alive = it.instance.filter(|instance| instance.is_alive());
    if host
        .owner_conflict(alive.and_then(Instance::owner))
        .is_some()
    {
        return None;
    }
    let (action, next) = match host.state {
        _ if alive.and_then(Instance::quarantine).is_some() => (
            RecoveryAction::Quarantine,
            host.quarantined_as_tagged(alive?, now)?,
        ),
        HostState::Admitting | HostState::Ready => (
            RecoveryAction::Retire,
            host.retiring("the ledger was restored", now)?,
        ),
        HostState::Assigned => {
            let lifetime = host.lifetime.map(|lifetime| Lifetime {
                on_expiry: OnExpiry::Stop,
                ..lifetime.extended(now, config.sandbox.lifetime())
            });
            (
                RecoveryAction::Renew,
                Host {
                    lifetime,
                    ..as_found(host, alive?, observed)?
                },
            )
        }
        _ => return None,
    };
    Some(Repair {
        instance_id: host.instance.clone()?,
        action,
        sandbox: host.sandbox.clone(),
        owner: None,
        address_use: None,
        puts: vec![it.slot.holding(Some(next)).put()],
    })
}
