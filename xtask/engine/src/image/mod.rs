//! The fleet's machine images, and the pointer to the one that new hosts boot.

mod bake;

use std::time::Duration;

use onehost_core::blueprint::{Kind, image_parameter};
use onehost_core::fault::Class;
use onehost_core::ids::ImageId;
use onehost_core::instance::{Image, Instance};
use onehost_core::{pool, tags};

pub use self::bake::{Built, build};
use crate::cloud::{ImageFilter, Reply};
use crate::patience::{Patience, pages, retry, tolerate};
use crate::{Error, Fleet, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CurrentImage {
    pub id: ImageId,
    pub sandbox_image: String,
}

/// The fleet's own images, newest first.
pub async fn list(fleet: &Fleet) -> Reply<Vec<Image>> {
    let filter = ImageFilter::Fleet(fleet.config().name.clone());
    let mut images = pages(fleet.world(), |page| {
        fleet.cloud.compute.images(&filter, page)
    })
    .await?;
    // A backup of a host has the fleet's tag too, but the host's name.
    images.retain(|image| {
        tags::name_in(&image.tags, fleet.config()) == Some(tags::IMAGE)
            && image.state != "deregistered"
    });
    images.sort_by(|a, b| b.created_at.cmp(&a.created_at));
    Ok(images)
}

/// What the pointer says, unchecked.
pub async fn pointer(fleet: &Fleet) -> Reply<Option<String>> {
    let name = image_parameter(&fleet.config().name);
    retry(fleet.world(), || fleet.cloud.parameters.get(&name)).await
}

pub(crate) async fn current(fleet: &Fleet) -> Result<CurrentImage> {
    match pointer(fleet).await? {
        Some(id) => bootable(fleet, &id).await,
        None => Err(Error::failed(
            "the fleet has no image yet",
            "run `onehost image build --promote`",
        )),
    }
}

/// Makes `id` the image of hosts launched from now on.
pub async fn promote(fleet: &Fleet, id: &ImageId) -> Result<()> {
    bootable(fleet, id.as_str()).await?;
    let (name, tags) = (
        image_parameter(&fleet.config().name),
        tags::for_resource(fleet.config(), tags::IMAGE),
    );
    let parameters = &fleet.cloud.parameters;
    // Parameter Store takes tags only when it creates.
    match retry(fleet.world(), || {
        parameters.create(&name, id.as_str(), &tags)
    })
    .await
    {
        Err(fault) if fault.class == Class::AlreadyExists => {
            retry(fleet.world(), || parameters.overwrite(&name, id.as_str())).await?
        }
        reply => reply?,
    }
    tracing::info!("new hosts now boot {id}");
    Ok(())
}

async fn bootable(fleet: &Fleet, id: &str) -> Result<CurrentImage> {
    let unusable = |why: &str| {
        Error::failed(
            format!("the image {id:?} {why}"),
            "run `onehost image build --promote`",
        )
    };
    let images = list(fleet).await?;
    let image = images
        .iter()
        .find(|image| image.id.as_str() == id)
        .ok_or_else(|| unusable("is not one of this fleet's"))?;
    if !image.is_available() {
        return Err(unusable(&format!("is {}", image.state)));
    }
    let wanted = fleet.config().host.architecture().as_str();
    if image.architecture != wanted {
        return Err(unusable(&format!(
            "is for {}, but the instance types are {wanted}",
            image.architecture
        )));
    }
    let sandbox_image = image
        .tag(tags::SANDBOX_IMAGE)
        .ok_or_else(|| unusable("does not say which sandbox image it holds"))?;
    Ok(CurrentImage {
        id: image.id.clone(),
        sandbox_image: sandbox_image.into(),
    })
}

/// Terminates the builders among `instances` that a killed build left behind.
pub(crate) async fn reap_builders(fleet: &Fleet, instances: &[Instance]) -> Result<()> {
    let abandoned = pool::abandoned_builders(fleet.config(), instances, fleet.now());
    if abandoned.is_empty() {
        return Ok(());
    }
    // Tags can be copied, so it must also stand where builders do.
    let address = Kind::Vpc.named(tags::BUILDER);
    let account = fleet.observe_one(&address, None).await?;
    let vpc = account.get(&address).map(|vpc| &vpc.id);
    for builder in abandoned
        .into_iter()
        .filter(|builder| vpc.is_some() && builder.vpc.as_ref() == vpc)
    {
        tracing::info!(
            "terminating {}, which an earlier build left behind",
            builder.id
        );
        fleet.terminate(&builder.id).await?;
    }
    Ok(())
}

/// The snapshots of the fleet's images, those that an interrupted deletion left included.
pub(crate) async fn snapshots(fleet: &Fleet) -> Reply<Vec<String>> {
    let all = pages(fleet.world(), |page| {
        fleet.cloud.compute.snapshots(&fleet.config().name, page)
    })
    .await?;
    let ours = all
        .into_iter()
        .filter(|(_, tags)| tags::name_in(tags, fleet.config()) == Some(tags::IMAGE));
    Ok(ours.map(|(id, _)| id).collect())
}

pub(crate) async fn deregister(fleet: &Fleet, image: &ImageId) -> Reply<()> {
    tolerate(
        retry(fleet.world(), || fleet.cloud.compute.deregister(image)).await,
        &[Class::NotFound],
    )
}

pub(crate) async fn delete_snapshot(fleet: &Fleet, snapshot: &str) -> Reply<()> {
    // It counts as in use for a moment after its image is deregistered.
    let mut patience = Patience::new(fleet.world(), Duration::from_secs(60));
    loop {
        match retry(fleet.world(), || {
            fleet.cloud.compute.delete_snapshot(snapshot)
        })
        .await
        {
            Err(fault) if fault.class == Class::Busy && patience.wait().await => {}
            reply => return tolerate(reply, &[Class::NotFound]),
        }
    }
}
