//! What follows a build: its builder is terminated, and if it failed, its log is shown and its image removed.

use std::collections::BTreeSet;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Image;
use onehost_core::model::ledger::Launch;
use onehost_core::provision::image::BUILD_TAG;

use super::packages;
use crate::retry::{Backoff, VISIBILITY_TIMEOUT};
use crate::{Error, Fleet, Result};

/// What a build may have made so far. Each field is set before its request, since the build can be cut off at any one.
#[derive(Default)]
pub(super) struct BuildResources {
    /// The value of [`BUILD_TAG`].
    pub build: String,
    /// The launch that may have made a builder.
    pub launch: Option<Launch>,
    pub builder: Option<InstanceId>,
    /// Whether EC2 may have accepted a request for the image.
    pub imaging: bool,
    pub parts: Vec<String>,
}

pub(super) fn show_log(log: &str) {
    // Progress bars return to the start of their line.
    for line in log.split(['\n', '\r']).filter(|it| !it.trim().is_empty()) {
        tracing::info!("builder | {line}");
    }
}

impl BuildResources {
    pub(crate) async fn image(&self, fleet: &Fleet) -> Result<Option<Image>> {
        Ok(super::list(fleet)
            .await?
            .into_iter()
            .find(|image| image.tag(BUILD_TAG) == Some(&self.build)))
    }

    pub(crate) async fn remove_builder(&self, fleet: &Fleet) -> Result<()> {
        let Some(launch) = &self.launch else {
            return Ok(());
        };
        let (token, known) = (&launch.token, self.builder.as_ref());
        let Some(builder) = fleet.terminate_launched(token, known).await? else {
            let cause = format!("EC2 lists no instance with the client token {token}");
            return Err(Error::failed(cause, ""));
        };
        tracing::info!("terminated the builder {builder}");
        Ok(())
    }

    pub(crate) async fn remove_image(&self, fleet: &Fleet) -> Result<()> {
        if self.builder.is_none() {
            return Ok(());
        }
        let mut backoff = Backoff::new(fleet.world(), VISIBILITY_TIMEOUT);
        let mut image = self.image(fleet).await?;
        while image.is_none() && self.imaging && backoff.wait().await {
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
