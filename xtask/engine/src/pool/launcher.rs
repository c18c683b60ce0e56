//! Launches hosts: the intents first, then the call, then the instances' ids.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::model::fault::{Class, Fault};
use onehost_core::model::ids::{ImageId, InstanceId, RequestId};
use onehost_core::model::ledger::{
    Control, EndedHost, Host, Launch, ProvenImage, Put, Slot, Stored,
};
use onehost_core::model::tags;
use tokio::time::Instant;

use super::{Event, operator, steps};
use crate::launch::Launched;
use crate::rate_limit::RateClass;
use crate::shared::lock;
use crate::{Error, Fleet, Result, image};

/// The intents of one launch are one transaction. That holds at most 100 items, and the lease is one of them.
const MAX_BATCH: usize = 50;
/// How long an instance type is skipped in a zone that had none. Capacity returns in minutes at best, and each refused
/// launch spends from a bucket of five requests.
const NO_CAPACITY_PAUSE: Duration = Duration::from_secs(180);

/// Launches hosts of the fleet's class for as many of `wanted` as the launch rate allows now. Returns whether any was.
pub(super) async fn fill(
    fleet: &Fleet,
    wanted: Vec<(Stored<Slot>, ImageId)>,
    control: Control,
) -> Result<bool> {
    let (mut any, mut failed) = (false, None);
    for group in wanted.chunk_by(|a, b| a.1 == b.1) {
        let slots: Vec<_> = group.iter().map(|(slot, _)| slot.clone()).collect();
        // A canary that cannot be launched must not keep the proven image's hosts from coming.
        match fill_from(fleet, &slots, &group[0].1, &control).await {
            Ok(launched) => any |= launched,
            Err(error) => failed = Some(error),
        }
    }
    failed.map_or(Ok(any), Err)
}

async fn fill_from(
    fleet: &Fleet,
    slots: &[Stored<Slot>],
    image: &ImageId,
    control: &Control,
) -> Result<bool> {
    let allowed = fleet
        .shared
        .rate_limiter
        .allowance(RateClass::Launch)
        .min(slots.len());
    if allowed == 0 {
        return Ok(false);
    }
    let Some(source) = source(fleet, image, control).await? else {
        return Ok(false);
    };
    let zones = host_target(fleet).await?.zones();
    let first = fleet.world().random() as usize % zones;
    for (turn, batch) in slots[..allowed]
        .chunks(allowed.div_ceil(zones).min(MAX_BATCH))
        .enumerate()
    {
        if launch_batch(fleet, batch, &source, control, first + turn, None)
            .await?
            .is_empty()
        {
            return Ok(turn > 0);
        }
    }
    Ok(true)
}

/// Launches one host for a claim. `None` if somebody else wrote the slot first.
pub(crate) async fn launch(
    fleet: &Fleet,
    slot: Stored<Slot>,
    image: &ImageId,
    control: &Control,
    request: &RequestId,
) -> Result<Option<Stored<Slot>>> {
    let Some(source) = source(fleet, image, control).await? else {
        return Ok(None);
    };
    let spread = slot.record.index as usize;
    Ok(
        launch_batch(fleet, &[slot], &source, control, spread, Some(request))
            .await?
            .pop(),
    )
}

/// The image to launch, checked to exist. `None` if it is no longer the one to launch.
async fn source(fleet: &Fleet, image: &ImageId, control: &Control) -> Result<Option<ProvenImage>> {
    let source = match (control.rollout_of(&fleet.class().name))
        .proven
        .as_ref()
        .filter(|proven| proven.image == *image)
    {
        Some(proven)
            if image::list(fleet)
                .await?
                .iter()
                .any(|it| it.id == *image && it.is_available()) =>
        {
            Ok(Some(proven.clone()))
        }
        Some(_) => Err(Error::failed(
            format!("the image {image} is gone"),
            "run `onehost image build --promote`",
        )),
        None => image::current(fleet).await.map(|it| {
            (it.id == *image).then_some(ProvenImage {
                image: it.id,
                sandbox_image: it.sandbox_image,
            })
        }),
    };
    if let Err(error @ Error::Failed { .. }) = &source {
        record_image_failure(fleet, control, image, error).await?;
    }
    source
}

/// Counts a refused launch against its image, since no rejected host will. Launches that were decided on the same
/// `seen` count once.
async fn record_image_failure(
    fleet: &Fleet,
    seen: &Control,
    image: &ImageId,
    error: &Error,
) -> Result<()> {
    let class = &fleet.class().name;
    let streak = |control: &Control| control.rollout_of(class).image_failures.get(image).cloned();
    let counted = |control: &Control| match streak(control) == streak(seen) {
        true => control.refused(class, image, &error.to_string(), fleet.now()),
        false => control.clone(),
    };
    operator::update_control(fleet, counted).await
}

async fn host_target(fleet: &Fleet) -> Result<crate::launch::LaunchTarget> {
    fleet
        .shared
        .launch_target
        .get(fleet.class().name.clone(), fleet.launch_target(tags::HOST))
        .await
}

/// Returns the slots that got an instance.
async fn launch_batch(
    fleet: &Fleet,
    slots: &[Stored<Slot>],
    source: &ProvenImage,
    control: &Control,
    spread: usize,
    request: Option<&RequestId>,
) -> Result<Vec<Stored<Slot>>> {
    let mut slots = slots.to_vec();
    let mut refusal = None;
    for launch in fleet.placements(&host_target(fleet).await?, &source.image, spread) {
        if let Some(fault) = recent_no_capacity(fleet, &launch) {
            refusal.get_or_insert(fault);
            continue;
        }
        let (size, now) = (slots.len() as u32, fleet.now());
        let launch = Launch {
            at: now,
            ..launch.nth(0, size)
        };
        let abandoned = abandonment(fleet, &slots);
        // The intents first, so that a crash after the launch leaves a token to find it by.
        for (position, slot) in (0..).zip(&mut slots) {
            let mut host = Host::intended(launch.nth(position, size), source.sandbox_image.clone());
            host.after_data_loss = control.data_loss.as_ref().map(|loss| loss.found_at);
            if let Some(request) = request {
                host = host.reserved(request, fleet.config().pool.admission(), now);
            }
            *slot = slot.holding(Some(host));
        }
        if !commit_all(fleet, &slots, abandoned).await? {
            return Ok(Vec::new());
        }
        match fleet.launch_batch(&launch, tags::HOST).await {
            Launched::Instance(instances) => return record(fleet, &slots, instances).await,
            // Only a definite refusal frees the intent: the token would launch again in another zone.
            Launched::InDoubt(fault) => return Err(fault.into()),
            Launched::Refused(fault) if fault.class == Class::NoCapacity => {
                note_no_capacity(fleet, &launch, &fault);
                refusal = Some(fault);
            }
            Launched::Refused(fault) => {
                refusal = Some(fault);
                break;
            }
        }
    }
    clear_intents(fleet, &slots).await?;
    match refusal {
        Some(fault)
            if ["InvalidAMI", "InvalidSnapshot", "InvalidBlockDevice"]
                .iter()
                .any(|code| fault.code.starts_with(code)) =>
        {
            let error = Error::failed(fault.to_string(), "run `onehost image rollback`");
            record_image_failure(fleet, control, &source.image, &error)
                .await
                .and(Err(error))
        }
        refusal => refusal.map_or(Ok(Vec::new()), |fault| Err(fault.into())),
    }
}

/// Repeats the one call that `slots` all await.
pub(crate) async fn relaunch(fleet: &Fleet, slots: &[Stored<Slot>]) -> Result<Vec<Stored<Slot>>> {
    let Some(launch) = slots
        .first()
        .and_then(Stored::host)
        .map(|host| &host.launch)
    else {
        return Ok(Vec::new());
    };
    match fleet.launch_batch(launch, tags::HOST).await {
        Launched::Instance(instances) => return record(fleet, slots, instances).await,
        Launched::Refused(fault) if fault.class == Class::NoCapacity => {
            note_no_capacity(fleet, launch, &fault)
        }
        // Any other refusal says nothing of what the first attempt did, until EC2 has had time to list it.
        Launched::Refused(fault) | Launched::InDoubt(fault) => {
            if matches!(fault.class, Class::Ambiguous | Class::Throttled)
                || !launch.has_settled(fleet.now())
            {
                return Err(fault.into());
            }
        }
    }
    clear_intents(fleet, slots).await.map(|()| Vec::new())
}

fn recent_no_capacity(fleet: &Fleet, launch: &Launch) -> Option<Fault> {
    let no_capacity = lock(&fleet.shared.no_capacity);
    let (at, fault) = no_capacity.get(&(launch.instance_type.clone(), launch.subnet.clone()))?;
    (at.elapsed() < NO_CAPACITY_PAUSE).then(|| fault.clone())
}

fn note_no_capacity(fleet: &Fleet, launch: &Launch, fault: &Fault) {
    let what = format!("has no capacity for {}", launch.instance_type);
    fleet.emit_for(Event::NoCapacity, &launch.subnet, None, &what);
    let key = (launch.instance_type.clone(), launch.subnet.clone());
    lock(&fleet.shared.no_capacity).insert(key, (Instant::now(), fault.clone()));
}

async fn commit_all(fleet: &Fleet, slots: &[Stored<Slot>], also: Option<Put>) -> Result<bool> {
    let puts: Vec<_> = slots.iter().map(Stored::put).chain(also).collect();
    fleet.commit(&puts).await
}

/// The write that keeps the token of a launch which `slots` stop waiting for. It explains any instance that comes of it.
fn abandonment(fleet: &Fleet, slots: &[Stored<Slot>]) -> Option<Put> {
    let host = slots.iter().find_map(Stored::host)?;
    Some(Stored::first(EndedHost::of(host, fleet.now())).put())
}

async fn clear_intents(fleet: &Fleet, slots: &[Stored<Slot>]) -> Result<()> {
    let intents = slots.iter().filter(|slot| slot.host().is_some());
    let emptied = Vec::from_iter(intents.map(|slot| slot.holding(None)));
    (commit_all(fleet, &emptied, abandonment(fleet, slots)).await).map(drop)
}

/// EC2 may have launched fewer than were asked for. The slots of the rest are emptied.
async fn record(
    fleet: &Fleet,
    slots: &[Stored<Slot>],
    instances: Vec<(u32, InstanceId)>,
) -> Result<Vec<Stored<Slot>>> {
    let instances: BTreeMap<u32, InstanceId> = instances.into_iter().collect();
    let launched =
        |host: &Host| host.launched(instances.get(&host.launch.position())?.clone(), fleet.now());
    let mut next: Vec<_> = slots
        .iter()
        .map(|slot| slot.holding(slot.host().and_then(launched)))
        .collect();
    let committed = commit_all(fleet, &next, None).await?;
    next.retain(|slot| slot.host().is_some());
    let mut kept = Vec::new();
    for slot in next {
        if committed {
            fleet.emit(Event::Launched, &slot, "was launched");
            kept.push(slot);
        } else {
            kept.extend(resolve_lost_write(fleet, &slot).await?);
        }
    }
    Ok(kept)
}

/// Finds out what became of a launched instance whose slot somebody else wrote first. If they gave the launch up,
/// because their own repeat of it found no capacity, nothing can record the instance any more, so it is terminated.
async fn resolve_lost_write(fleet: &Fleet, ours: &Stored<Slot>) -> Result<Option<Stored<Slot>>> {
    let current = fleet.slot(ours.record.index).await?;
    let mark = |slot: &Stored<Slot>| {
        slot.host()
            .map(|host| (host.launch.token.clone(), host.launch.position()))
    };
    if mark(&current) == mark(ours) {
        return Ok(Some(current));
    }
    if let Some(id) = ours.instance() {
        match steps::reap(fleet, id, "its launch was given up").await {
            Ok(_) => {}
            Err(Error::LeaseLost) => return Err(Error::LeaseLost),
            Err(error) => tracing::warn!("{id} is left for the pool to terminate: {error}"),
        }
    }
    Ok(None)
}
