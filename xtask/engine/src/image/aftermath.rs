//! What follows a build, however it ended: its log is shown if it failed, and its traces are removed.

use std::collections::BTreeSet;
use std::time::Duration;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Image;
use onehost_core::model::ledger::Launch;
use onehost_core::provision::image::BUILD_TAG;

use super::packages;
use crate::cloud::InstanceFilter;
use crate::patience::Backoff;
use crate::{Error, Fleet, Result};

/// How long EC2 is given to list what it may just have made.
pub(super) const VISIBILITY: Duration = Duration::from_secs(60);

/// What a build has done so far. Each field is set before its request, since the build can be cut
/// off at any one.
#[derive(Default)]
pub(super) struct Traces {
    /// The value of [`BUILD_TAG`].
    pub build: String,
    /// The launch that may have made a builder.
    pub launch: Option<Launch>,
    pub builder: Option<InstanceId>,
    /// Whether EC2 may have accepted a request for the image.
    pub imaging: bool,
    pub parts: Vec<String>,
}

pub(super) fn show(log: &str) {
    // Progress bars return to the start of their line.
    for line in log.split(['\n', '\r']).filter(|it| !it.trim().is_empty()) {
        tracing::info!("builder | {line}");
    }
}

impl Traces {
    pub async fn image(&self, fleet: &Fleet) -> Result<Option<Image>> {
        Ok(super::list(fleet)
            .await?
            .into_iter()
            .find(|image| image.tag(BUILD_TAG) == Some(&self.build)))
    }

    pub async fn remove_builder(&self, fleet: &Fleet) -> Result<()> {
        let Some(launch) = &self.launch else {
            return Ok(());
        };
        let mut patience = Backoff::new(fleet.world(), VISIBILITY);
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
                    return Ok(());
                }
                _ if patience.wait().await => {}
                _ => {
                    let token = &launch.token;
                    let cause = format!("EC2 lists no instance with the client token {token}");
                    return Err(Error::failed(cause, ""));
                }
            }
        }
    }

    pub async fn remove_image(&self, fleet: &Fleet) -> Result<()> {
        if self.builder.is_none() {
            return Ok(());
        }
        let mut patience = Backoff::new(fleet.world(), VISIBILITY);
        let mut image = self.image(fleet).await?;
        while image.is_none() && self.imaging && patience.wait().await {
            image = self.image(fleet).await?;
        }
        let mut snapshots = BTreeSet::new();
        match image {
            Some(image) => {
                // Another run can have promoted it, if this one failed after its last write.
                if super::pointer(fleet).await?.as_deref() == Some(image.id.as_str()) {
                    tracing::warn!("{} is kept, because new hosts boot it", image.id);
                    return Ok(());
                }
                super::deregister(fleet, &image.id).await?;
                snapshots.extend(image.snapshots);
            }
            None if self.imaging => return Err(Error::failed("EC2 does not list it", "")),
            None => return Ok(()),
        }
        // A pending image does not name its snapshot yet.
        let tagged = super::tagged_snapshots(fleet).await?.into_iter();
        let tagged = tagged.filter(|(_, tags)| tags.get(BUILD_TAG) == Some(&self.build));
        snapshots.extend(tagged.map(|(id, _)| id));
        for snapshot in &snapshots {
            super::delete_snapshot(fleet, snapshot).await?;
        }
        for part in &self.parts {
            packages::delete(fleet, part).await?;
        }
        Ok(())
    }
}
