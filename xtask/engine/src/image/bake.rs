//! Builds an image: launch a builder, run the recipe, audit it, wipe it, stop it, image it, and
//! terminate it. Only an instance that this run launched is ever imaged, which keeps `no-promotion`.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::audit::{self, Admission, HostEvidence, Seen};
use onehost_core::blueprint::{ROOT_DEVICE, base_image_parameter};
use onehost_core::fault::Class;
use onehost_core::host::{self, Baked, DocumentKind};
use onehost_core::ids::{ImageId, InstanceId};
use onehost_core::instance::{Image, InstanceState};
use onehost_core::ledger::{Host, Launch};
use onehost_core::tags;
use serde::de::IgnoredAny;

use crate::cloud::{ImageFilter, InstanceFilter};
use crate::commands::Document;
use crate::launch::Launched;
use crate::patience::{Patience, pages, retry, tolerate};
use crate::{Error, Fleet, Result};

/// Marks an image with the run that made it, so that it can be found when a reply was lost.
const BUILD_TAG: &str = "onehost:build";

pub struct Built {
    pub id: ImageId,
    /// Whether it already existed.
    pub reused: bool,
}

/// With `reuse`, an image of the same recipe and base is returned if there is one. When `interrupt`
/// completes, or anything fails, the builder and any unfinished image are removed.
pub async fn build(
    fleet: &Fleet,
    reuse: bool,
    interrupt: impl Future<Output = ()>,
) -> Result<Built> {
    let pad = fleet.launchpad(tags::BUILDER).await?;
    let base = base_image(fleet).await?;
    let instances = fleet
        .instances(&InstanceFilter::Fleet(fleet.config().name.clone()))
        .await?;
    super::reap_builders(fleet, &instances).await?;
    if reuse {
        let recipe = host::recipe_hash();
        let same = |image: &Image| {
            image.tag(tags::RECIPE) == Some(&recipe) && image.tag(tags::BASE) == Some(base.as_str())
        };
        if let Some(image) = super::list(fleet)
            .await?
            .into_iter()
            .find(|image| image.is_available() && same(image))
        {
            tracing::info!(
                "{} has the same recipe and base, so nothing is built",
                image.id
            );
            require_imdsv2(fleet, &image.id).await?;
            return Ok(Built {
                id: image.id,
                reused: true,
            });
        }
    }
    let mut bake = Bake {
        fleet,
        bake: fleet.document(DocumentKind::Bake).await?,
        probe: fleet.document(DocumentKind::Probe).await?,
        seal: fleet.document(DocumentKind::Seal).await?,
        build: fleet.token(),
        launch: None,
        builder: None,
    };
    let result = tokio::select! {
        result = bake.run(fleet.placements(&pad, &base, 0)) => result,
        () = interrupt => Err(Error::Interrupted),
    };
    let cleaned = bake.clean_up(result.is_err()).await;
    match (result, cleaned) {
        (Ok(id), Ok(())) => Ok(Built { id, reused: false }),
        (Ok(id), Err(error)) => Err(Error::failed(
            format!("{id} was built, but its builder may still be running: {error}"),
            "terminate the builder yourself",
        )),
        (Err(error), cleaned) => {
            cleaned.unwrap_or_else(|error| {
                tracing::warn!("the builder may still be running: {error}")
            });
            Err(error)
        }
    }
}

async fn base_image(fleet: &Fleet) -> Result<ImageId> {
    let parameter = base_image_parameter(fleet.config());
    let unusable = |why: String| {
        Error::failed(
            format!("the base image in {parameter} {why}"),
            "choose another image.base",
        )
    };
    let value = retry(fleet.world(), || fleet.cloud.parameters.get(&parameter)).await?;
    let id: ImageId = value
        .and_then(|id| id.parse().ok())
        .ok_or_else(|| unusable("is not published in this region".into()))?;
    let filter = ImageFilter::Id(id.clone());
    let image = pages(fleet.world(), |page| {
        fleet.cloud.compute.images(&filter, page)
    })
    .await?
    .pop();
    match image.and_then(|image| image.root_device) {
        Some(device) if device == ROOT_DEVICE => Ok(id),
        // The template would encrypt a second disk, and not this one.
        device => Err(unusable(format!(
            "has its root at {}, and not at {ROOT_DEVICE}",
            device.unwrap_or_default()
        ))),
    }
}

async fn require_imdsv2(fleet: &Fleet, image: &ImageId) -> Result<()> {
    Ok(retry(fleet.world(), || fleet.cloud.compute.require_imdsv2(image)).await?)
}

struct Bake<'a> {
    fleet: &'a Fleet,
    bake: Document,
    probe: Document,
    seal: Document,
    build: String,
    /// The launch that may have made a builder.
    launch: Option<Launch>,
    builder: Option<InstanceId>,
}

impl Bake<'_> {
    async fn run(&mut self, placements: Vec<Launch>) -> Result<ImageId> {
        let fleet = self.fleet;
        let (launch, builder) = self.launch(placements).await?;
        tracing::info!("launched the builder {builder} from {}", launch.image);
        fleet.await_state(&builder, InstanceState::Running).await?;
        let baked = self.recipe(&builder).await?;
        tracing::info!("the recipe ran; auditing the builder");
        self.verify(
            &builder,
            Host::intended(launch.clone(), baked.sandbox_image.clone()),
        )
        .await?;
        tracing::info!("the builder passed the audit; wiping and stopping it");
        fleet
            .run::<IgnoredAny>(&self.seal, &builder, BTreeMap::new())
            .await?;
        // Stopped first, so that the reboot which CreateImage would do cannot put back what was wiped.
        retry(fleet.world(), || fleet.cloud.compute.stop(&builder)).await?;
        fleet.await_state(&builder, InstanceState::Stopped).await?;
        let image = self.image(&builder, &launch, &baked).await?;
        require_imdsv2(fleet, &image).await?;
        Ok(image)
    }

    async fn launch(&mut self, placements: Vec<Launch>) -> Result<(Launch, InstanceId)> {
        let mut error = Error::failed(
            "there is nowhere to launch the builder",
            "run `onehost apply`",
        );
        for launch in placements {
            self.launch = Some(launch.clone());
            match self.fleet.launch(&launch, tags::BUILDER).await {
                Launched::Instance(builder) => {
                    self.builder = Some(builder.clone());
                    return Ok((launch, builder));
                }
                Launched::InDoubt(fault) => return Err(fault.into()),
                Launched::Refused(fault) => {
                    self.launch = None;
                    if fault.class != Class::NoCapacity {
                        return Err(fault.into());
                    }
                    error = fault.into();
                }
            }
        }
        Err(error)
    }

    async fn recipe(&self, builder: &InstanceId) -> Result<Baked> {
        let mut patience = Patience::new(self.fleet.world(), Duration::from_secs(900))
            .waiting_for("the builder's agent");
        loop {
            match self.fleet.run(&self.bake, builder, BTreeMap::new()).await {
                // SSM does not know the instance until its agent has registered.
                Err(Error::Aws(fault))
                    if fault.code == "InvalidInstanceId" && patience.wait().await =>
                {
                    self.fleet
                        .await_state(builder, InstanceState::Running)
                        .await?;
                }
                result => return result,
            }
        }
    }

    async fn verify(&self, builder: &InstanceId, record: Host) -> Result<()> {
        let fleet = self.fleet;
        let limit = Duration::from_secs(fleet.config().pool.admission_seconds.into());
        let mut patience =
            Patience::new(fleet.world(), limit).waiting_for("the builder to pass the audit");
        loop {
            let evidence = HostEvidence {
                id: Some(builder.clone()),
                instance: fleet.instance(builder).await.into(),
                records: Seen::Value(vec![record.clone()]),
                assignment: Seen::Value(None),
                probe: fleet.probe(&self.probe, builder).await.into(),
            };
            match audit::admission(&evidence, fleet.now()) {
                Admission::Admit(_) => return Ok(()),
                Admission::NotYet(_) if patience.wait().await => {}
                Admission::NotYet(reason) | Admission::Reject(reason) => {
                    return Err(Error::failed(
                        format!("the builder failed the audit: {reason}"),
                        "no image was made",
                    ));
                }
            }
        }
    }

    async fn image(&self, builder: &InstanceId, launch: &Launch, baked: &Baked) -> Result<ImageId> {
        let fleet = self.fleet;
        let mut tags = tags::for_resource(fleet.config(), tags::IMAGE);
        tags.insert(tags::RECIPE.into(), host::recipe_hash());
        tags.insert(tags::BASE.into(), launch.image.to_string());
        tags.insert(tags::SANDBOX_IMAGE.into(), baked.sandbox_image.clone());
        tags.insert(BUILD_TAG.into(), self.build.clone());
        // CreateImage has no token, but names are unique, so a repeat makes no second image.
        let name = format!(
            "onehost-{}-{}-{}",
            fleet.config().name,
            fleet.now().strftime("%Y%m%d-%H%M%S"),
            &self.build[..8]
        );
        let created = retry(fleet.world(), || {
            fleet.cloud.compute.create_image(builder, &name, &tags)
        })
        .await;
        tolerate(created.map(drop), &[Class::AlreadyExists])?;

        let mut patience =
            Patience::new(fleet.world(), Duration::from_secs(3600)).waiting_for("the image");
        loop {
            match self.made().await? {
                Some(image) if image.is_available() => return Ok(image.id),
                image
                    if image.as_ref().is_none_or(|image| image.state == "pending")
                        && patience.wait().await => {}
                image => {
                    let state = image.map_or_else(|| "not listed".into(), |image| image.state);
                    return Err(Error::failed(
                        format!("the image {name} is {state}"),
                        "build it again",
                    ));
                }
            }
        }
    }

    async fn made(&self) -> Result<Option<Image>> {
        Ok(super::list(self.fleet)
            .await?
            .into_iter()
            .find(|image| image.tag(BUILD_TAG) == Some(&self.build)))
    }

    async fn clean_up(&self, failed: bool) -> Result<()> {
        let fleet = self.fleet;
        let Some(launch) = &self.launch else {
            return Ok(());
        };
        let mut patience = Patience::new(fleet.world(), Duration::from_secs(60));
        loop {
            let builder = match &self.builder {
                Some(builder) => Some(builder.clone()),
                None => fleet
                    .instances(&InstanceFilter::Token(launch.token.clone()))
                    .await?
                    .pop()
                    .map(|instance| instance.id),
            };
            match builder {
                Some(builder) if fleet.terminate(&builder).await? => {
                    tracing::info!("terminated the builder {builder}");
                    break;
                }
                _ if patience.wait().await => {}
                _ => {
                    return Err(Error::failed(
                        format!(
                            "EC2 lists no instance with the client token {}",
                            launch.token
                        ),
                        "",
                    ));
                }
            }
        }
        if failed && let Some(image) = self.made().await? {
            super::deregister(fleet, &image.id).await?;
            for snapshot in &image.snapshots {
                super::delete_snapshot(fleet, snapshot).await?;
            }
        }
        Ok(())
    }
}
