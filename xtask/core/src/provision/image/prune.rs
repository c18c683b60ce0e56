//! Which images, snapshots and package lists nothing needs any more.

use serde::Serialize;

use super::{BUILD_TAG, History, PackageList, is_finished};
use crate::model::config::Config;
use crate::model::ids::ImageId;
use crate::model::instance::Image;
use crate::model::tags::Tags;

/// Whole listings only: whatever is left out of `users` looks unused.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    /// The fleet's own, newest first.
    pub images: Vec<Image>,
    pub snapshots: Vec<(String, Tags)>,
    /// The names of the parts of package lists.
    pub lists: Vec<String>,
    pub pointer: Option<String>,
    pub history: History,
    /// Each instance and each slot of the ledger, with its image.
    pub users: Vec<(ImageId, String)>,
    /// Whether a builder exists, whose image may not be listed yet.
    pub building: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruning {
    pub images: Vec<ImageId>,
    pub snapshots: Vec<String>,
    pub lists: Vec<String>,
    pub spared: Vec<Spared>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Spared {
    pub id: ImageId,
    pub reason: String,
}

impl Pruning {
    pub fn is_empty(&self) -> bool {
        self.images.is_empty() && self.snapshots.is_empty() && self.lists.is_empty()
    }

    pub fn takes_no_more_than(&self, approved: &Self) -> bool {
        fn within<T: PartialEq>(these: &[T], those: &[T]) -> bool {
            these.iter().all(|it| those.contains(it))
        }
        within(&self.images, &approved.images)
            && within(&self.snapshots, &approved.snapshots)
            && within(&self.lists, &approved.lists)
    }
}

/// Refuses a listing that lacks the current image, since it may lack others too.
pub fn prune(holdings: &Holdings, config: &Config) -> Result<Pruning, String> {
    let images = &holdings.images;
    if let Some(pointer) = &holdings.pointer
        && images.iter().all(|image| image.id.as_str() != pointer)
    {
        return Err(format!(
            "the current image, {pointer:?}, is not among those that EC2 lists for the fleet"
        ));
    }
    let mut pruning = Pruning::default();
    for image in images {
        let id = image.id.clone();
        match reason_to_spare(image, holdings, config) {
            Some(reason) => pruning.spared.push(Spared { id, reason }),
            None => pruning.images.push(id),
        }
    }

    // What has no image is left from a run that died, unless a build is making that image now.
    let goes = |owners: Vec<&Image>| {
        owners.iter().all(|it| pruning.images.contains(&it.id))
            && !(owners.is_empty() && holdings.building)
    };
    for (snapshot, tags) in &holdings.snapshots {
        let build = tags.get(BUILD_TAG).map(String::as_str);
        // A pending image does not name its snapshot yet.
        let owners: Vec<_> = (images.iter())
            .filter(|it| it.snapshots.contains(snapshot) || it.tag(BUILD_TAG) == build)
            .collect();
        if build.is_some() && goes(owners) {
            pruning.snapshots.push(snapshot.clone());
        }
    }
    for name in &holdings.lists {
        if let Some((id, _)) = PackageList::part_of(name)
            && goes(images.iter().filter(|image| image.id == id).collect())
        {
            pruning.lists.push(name.clone());
        }
    }
    Ok(pruning)
}

fn reason_to_spare(image: &Image, holdings: &Holdings, config: &Config) -> Option<String> {
    let (pointer, history) = (holdings.pointer.as_deref(), &holdings.history);
    let is_this = |other: Option<&Image>| other.is_some_and(|other| other.id == image.id);
    let newest = holdings
        .images
        .iter()
        .find(|image| image.is_available() && is_finished(image));
    let user = holdings.users.iter().find(|(used, _)| *used == image.id);
    if pointer == Some(image.id.as_str()) {
        Some("new hosts boot it".into())
    } else if is_this(history.rollback_target(pointer, &holdings.images, config)) {
        Some("a rollback would return to it".into())
    } else if let Some((_, user)) = user {
        Some(format!("{user} uses it"))
    } else if !["available", "failed", "error", "invalid"].contains(&image.state.as_str()) {
        Some(format!("it is {}", image.state))
    } else if image.is_available() && !is_finished(image) && holdings.building {
        Some("it is unfinished, and a builder still exists".into())
    } else if is_this(newest) && !history.contains(&image.id) {
        Some("it is the newest, and has yet to be promoted".into())
    } else {
        None
    }
}
