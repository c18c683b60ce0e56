//! Which images, snapshots and package lists nothing needs any more.

use serde::Serialize;

use super::{BUILD_TAG, PackageList, PromotionHistory, is_finished};
use crate::model::config::Config;
use crate::model::ids::ImageId;
use crate::model::instance::Image;
use crate::model::tags::Tags;

/// The fleet's images and all that bears on keeping them. Each listing must be whole: whatever is left
/// out of `users` looks unused.
#[derive(Clone, Debug, Default)]
pub struct ImageInventory {
    /// The fleet's own, newest first.
    pub images: Vec<Image>,
    pub snapshots: Vec<(String, Tags)>,
    /// The names of the parts of package lists.
    pub lists: Vec<String>,
    pub pointer: Option<String>,
    pub history: PromotionHistory,
    /// Each instance and each slot of the ledger, with its image.
    pub users: Vec<(ImageId, String)>,
    /// Whether a builder exists, whose image may not be listed yet.
    pub building: bool,
}

/// What `image prune` would delete, and what it keeps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PrunePlan {
    pub images: Vec<ImageId>,
    pub snapshots: Vec<String>,
    pub lists: Vec<String>,
    pub spared: Vec<KeptImage>,
}

/// An image that is kept, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeptImage {
    pub id: ImageId,
    pub reason: String,
}

impl PrunePlan {
    /// Whether it deletes nothing.
    pub fn is_empty(&self) -> bool {
        self.images.is_empty() && self.snapshots.is_empty() && self.lists.is_empty()
    }

    /// Whether it deletes nothing that `approved` does not.
    pub fn takes_no_more_than(&self, approved: &Self) -> bool {
        fn within<T: PartialEq>(these: &[T], those: &[T]) -> bool {
            these.iter().all(|it| those.contains(it))
        }
        within(&self.images, &approved.images)
            && within(&self.snapshots, &approved.snapshots)
            && within(&self.lists, &approved.lists)
    }
}

/// Decides what can be deleted. It refuses a listing that lacks the current image, since that may lack others too.
pub fn prune(inventory: &ImageInventory, config: &Config) -> Result<PrunePlan, String> {
    let images = &inventory.images;
    if let Some(pointer) = &inventory.pointer
        && images.iter().all(|image| image.id.as_str() != pointer)
    {
        return Err(format!(
            "the current image, {pointer:?}, is not among those that EC2 lists for the fleet"
        ));
    }
    let mut plan = PrunePlan::default();
    for image in images {
        let id = image.id.clone();
        match reason_to_spare(image, inventory, config) {
            Some(reason) => plan.spared.push(KeptImage { id, reason }),
            None => plan.images.push(id),
        }
    }

    // What has no image is left from a run that died, unless a build is making that image now.
    let goes = |owners: Vec<&Image>| {
        owners.iter().all(|it| plan.images.contains(&it.id))
            && !(owners.is_empty() && inventory.building)
    };
    for (snapshot, tags) in &inventory.snapshots {
        let build = tags.get(BUILD_TAG).map(String::as_str);
        // A pending image does not name its snapshot yet.
        let owners: Vec<_> = (images.iter())
            .filter(|it| it.snapshots.contains(snapshot) || it.tag(BUILD_TAG) == build)
            .collect();
        if build.is_some() && goes(owners) {
            plan.snapshots.push(snapshot.clone());
        }
    }
    for name in &inventory.lists {
        if let Some((id, _)) = PackageList::part_of(name)
            && goes(images.iter().filter(|image| image.id == id).collect())
        {
            plan.lists.push(name.clone());
        }
    }
    Ok(plan)
}

fn reason_to_spare(image: &Image, inventory: &ImageInventory, config: &Config) -> Option<String> {
    let (pointer, history) = (inventory.pointer.as_deref(), &inventory.history);
    let is_this = |other: Option<&Image>| other.is_some_and(|other| other.id == image.id);
    let newest = inventory
        .images
        .iter()
        .find(|image| image.is_available() && is_finished(image));
    let user = inventory.users.iter().find(|(used, _)| *used == image.id);
    if pointer == Some(image.id.as_str()) {
        Some("new hosts boot it".into())
    } else if is_this(history.rollback_target(pointer, &inventory.images, config)) {
        Some("a rollback would return to it".into())
    } else if let Some((_, user)) = user {
        Some(format!("{user} uses it"))
    } else if !["available", "failed", "error", "invalid"].contains(&image.state.as_str()) {
        Some(format!("it is {}", image.state))
    } else if image.is_available() && !is_finished(image) && inventory.building {
        Some("it is unfinished, and a builder still exists".into())
    } else if is_this(newest) && !history.contains(&image.id) {
        Some("it is the newest, and has yet to be promoted".into())
    } else {
        None
    }
}
