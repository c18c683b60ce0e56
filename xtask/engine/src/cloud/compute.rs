//! Instances and images.

use async_trait::async_trait;
use onehost_core::model::ids::{FleetName, ImageId, InstanceId};
use onehost_core::model::instance::{Image, Instance};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::Tags;

use super::{Page, Reply};

/// Which instances to list. Lists are never empty and hold at most 200 values. Unknown ids are left out, and are no
/// error.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InstanceFilter {
    Fleet(FleetName),
    Vpcs(Vec<String>),
    Ids(Vec<InstanceId>),
    /// By its ARN.
    Profile(String),
    Token(String),
    /// It may list more than those that match all.
    Tagged(Vec<onehost_core::audit::TagSelector>),
}

/// Which images to list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ImageFilter {
    /// This account's own images that have the fleet's tag.
    Fleet(FleetName),
    /// One image, whoever owns it.
    Id(ImageId),
}

/// A change of an instance's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PowerAction {
    Start,
    /// By an orderly shutdown, never by force.
    Stop,
    Terminate,
}

/// EC2's instances, images and snapshots.
#[async_trait]
pub trait Compute: Send + Sync {
    /// One page of the instances that match, in any state.
    async fn instances(
        &self,
        filter: &InstanceFilter,
        page: Option<String>,
    ) -> Reply<Page<Instance>>;
    /// Launches from one to `launch.size()` instances, with `tags` on them, their disks and their
    /// interfaces. Returns each with its launch index.
    async fn launch(&self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>>;
    /// Sets tags, and overwrites any values that they have.
    async fn tag_instance(&self, instance: &InstanceId, tags: &Tags) -> Reply<()>;
    /// The latest output of an instance's serial console. It is empty if there is none yet.
    async fn console(&self, instance: &InstanceId) -> Reply<String>;
    /// Starts, stops or terminates `instances`, which is never empty. One that cannot be switched fails the request for
    /// all.
    async fn switch(&self, switch: PowerAction, instances: &[InstanceId]) -> Reply<()>;

    /// One page of the images that match.
    async fn images(&self, filter: &ImageFilter, page: Option<String>) -> Reply<Page<Image>>;
    /// Makes an image of an instance, with `tags` on the image and on its snapshot.
    async fn create_image(&self, instance: &InstanceId, name: &str, tags: &Tags) -> Reply<ImageId>;
    /// Makes IMDSv2 the default for instances of this image.
    async fn require_imdsv2(&self, image: &ImageId) -> Reply<()>;
    /// Deregisters an image. Its snapshots stay.
    async fn deregister(&self, image: &ImageId) -> Reply<()>;
    /// This account's own snapshots that have the fleet's tag.
    async fn snapshots(
        &self,
        fleet: &FleetName,
        page: Option<String>,
    ) -> Reply<Page<(String, Tags)>>;
    /// Deletes a snapshot that no image uses.
    async fn delete_snapshot(&self, snapshot: &str) -> Reply<()>;
}
