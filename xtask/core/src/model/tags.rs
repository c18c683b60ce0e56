//! The tags by which onehost knows its own. There is no state file.

use std::collections::BTreeMap;

use crate::model::fault::Fault;
use crate::model::ids::FleetName;

pub type Tags = BTreeMap<String, String>;

pub const PREFIX: &str = "onehost:";
/// The fleet that a resource belongs to.
pub const FLEET: &str = "onehost:fleet";
/// What the resource is to its fleet, unique among resources of its kind.
pub const NAME: &str = "onehost:name";
/// What the other tags mean. Format 1 is never written: it is the absence of this tag.
pub const FORMAT: &str = "onehost:format";
/// On a host, written once: the sandbox that owns it.
pub const SANDBOX: &str = "onehost:sandbox";
/// On an image: the hash of the recipe that made it.
pub const RECIPE: &str = "onehost:recipe";
/// On an image: the vendor's image that it was built from.
pub const BASE: &str = "onehost:base";
/// On an image: the id of the container image baked into it.
pub const SANDBOX_IMAGE: &str = "onehost:sandbox-image";

/// [`NAME`] of a host, an image builder, the installed manager and an image, which no blueprint lists.
pub const HOST: &str = "host";
pub const BUILDER: &str = "builder";
pub const MANAGER: &str = "manager";
pub const IMAGE: &str = "image";

/// What `tags` say that a resource is to the fleet, or `None` if it is not the fleet's.
pub fn name_in<'a>(tags: &'a Tags, fleet: &FleetName) -> Option<&'a str> {
    (tags.get(FLEET)? == fleet.as_str()).then_some(tags.get(NAME)?)
}

/// Fails the listing by `action` if what it calls `id` was tagged by a newer onehost. Nothing could
/// be concluded from those tags, not even that it has no owner, so the listing is a gap.
pub fn require_known_format(action: &str, id: &str, tags: &Tags) -> Result<(), Fault> {
    match tags.get(FORMAT) {
        Some(format) if format != "1" => Err(Fault::newer_format(
            action,
            &format!("{id} has the tag {FORMAT}={format:?}, and this onehost reads format 1"),
        )),
        _ => Ok(()),
    }
}
