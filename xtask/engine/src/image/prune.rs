//! Removes the images that nothing needs. A listing that fails ends it before anything is deleted.

use onehost_core::model::ids::ImageId;
use onehost_core::model::tags;
use onehost_core::provision::image::{self, Holdings, Pruning};

use super::packages;
use crate::cloud::InstanceFilter;
use crate::patience::pages;
use crate::{Error, Fleet, Result};

const IDS_PER_REQUEST: usize = 200;

/// Works out what [`prune`] would remove. It changes nothing.
pub async fn prunable(fleet: &Fleet) -> Result<Pruning> {
    let mut pruning = image::prune(&holdings(fleet).await?, fleet.config()).map_err(|cause| {
        Error::failed(
            format!("nothing was deleted, because {cause}"),
            "try again; if that image is gone, promote another",
        )
    })?;
    for part in std::mem::take(&mut pruning.lists) {
        if packages::is_ours(fleet, &part).await? {
            pruning.lists.push(part);
        }
    }
    Ok(pruning)
}

/// Looks again, since an answer may have been long in coming, and returns what it removed.
pub async fn prune(fleet: &Fleet, approved: &Pruning) -> Result<Pruning> {
    let pruning = prunable(fleet).await?;
    if !pruning.takes_no_more_than(approved) {
        return Err(Error::failed(
            "nothing was deleted, because the fleet's images have changed since they were shown",
            "run the command again",
        ));
    }
    for image in &pruning.images {
        super::deregister(fleet, image).await?;
        tracing::info!("deregistered {image}");
    }
    for snapshot in &pruning.snapshots {
        super::delete_snapshot(fleet, snapshot).await?;
    }
    for part in &pruning.lists {
        packages::delete(fleet, part).await?;
    }
    Ok(pruning)
}

/// Each thing is read before whatever would spare it, so one that appears meanwhile is not taken.
async fn holdings(fleet: &Fleet) -> Result<Holdings> {
    let lists = packages::parts(fleet, None).await?;
    let snapshots = super::tagged_snapshots(fleet).await?;
    let filter = InstanceFilter::Fleet(fleet.config().name.clone());
    let building = fleet.instances(&filter).await?.iter().any(|instance| {
        instance.exists() && tags::name_in(&instance.tags, fleet.config()) == Some(tags::BUILDER)
    });
    let images = super::list(fleet).await?;
    let pointer = super::pointer(fleet).await?;
    let history = super::history(fleet).await?;

    // A slot names its image before the instance exists.
    let slots = fleet.slots().await?;
    let mut users = Vec::new();
    let ids: Vec<ImageId> = images.iter().map(|image| image.id.clone()).collect();
    for ids in ids.chunks(IDS_PER_REQUEST) {
        let found = pages(fleet.world(), |page| {
            fleet.cloud.image_store.users(ids, page)
        })
        .await?;
        users.extend((found.into_iter()).map(|(image, instance)| (image, instance.to_string())));
    }
    let hosts = slots.iter().filter_map(|slot| slot.host());
    users.extend(hosts.map(|host| {
        let user = format!("a host that the ledger has as {}", host.state);
        (host.launch.image.clone(), user)
    }));
    let proven = fleet.pool_items().await?.0.record.proven;
    users.extend(proven.map(|source| {
        (
            source.image,
            "the pool, until a host of a newer image has passed the audit".into(),
        )
    }));
    Ok(Holdings {
        images,
        snapshots,
        lists: lists.into_iter().map(|(name, _)| name).collect(),
        pointer,
        history,
        users,
        building,
    })
}
