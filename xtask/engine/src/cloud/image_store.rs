//! What only the `image` commands and `destroy` ask for.

use async_trait::async_trait;
use onehost_core::model::ids::{ImageId, InstanceId};

use super::{Page, Reply};

/// The requests with which images and their package lists are finished and pruned.
#[async_trait]
pub trait ImageStore: Send + Sync {
    /// The instances, of any fleet or none, that were launched from one of `images` and have not been
    /// terminated. The list is never empty and holds at most 200.
    async fn users(
        &self,
        images: &[ImageId],
        page: Option<String>,
    ) -> Reply<Page<(ImageId, InstanceId)>>;
    /// The name and value of every parameter below `path`, at any depth.
    async fn parameters_below(
        &self,
        path: &str,
        page: Option<String>,
    ) -> Reply<Page<(String, String)>>;
    /// Deletes a parameter. It fails if there is none.
    async fn delete_parameter(&self, name: &str) -> Reply<()>;
    /// Removes the tag that marks an image as unfinished.
    async fn finish(&self, image: &ImageId) -> Reply<()>;
}
