//! The tags by which onehost knows its own. There is no state file.

use std::collections::BTreeMap;

use crate::model::fault::Fault;
use crate::model::ids::{ClassName, FleetName};

/// A resource's tags, by key.
pub type Tags = BTreeMap<String, String>;

/// Starts the key of every tag that onehost sets, but for `Name`.
pub const PREFIX: &str = "onehost:";
/// The fleet that a resource belongs to.
pub const FLEET: &str = "onehost:fleet";
/// What the resource is to its fleet, unique among resources of its kind.
pub const NAME: &str = "onehost:name";
/// What the other tags mean. Format 1 is never written: it is the absence of this tag.
pub const FORMAT: &str = "onehost:format";
/// On a host, written once: the sandbox that owns it.
pub const SANDBOX: &str = "onehost:sandbox";
/// On a host, written with [`SANDBOX`]: the owner of the token that created its sandbox, if one did.
pub const OWNER: &str = "onehost:owner";
/// On a host, and never removed: it has been quarantined, for the cause in the value.
pub const QUARANTINED: &str = "onehost:quarantined";
/// On a host: its class. On an image: the class that it was built for. The default class has none.
pub const CLASS: &str = "onehost:class";
/// On an image: the hash of the recipe that made it.
pub const RECIPE: &str = "onehost:recipe";
/// On an image: the vendor's image that it was built from.
pub const BASE: &str = "onehost:base";
/// On an image: the id of the container image baked into it.
pub const SANDBOX_IMAGE: &str = "onehost:sandbox-image";

/// Set by AWS on each instance of an Auto Scaling group: the group's name.
pub const SCALING_GROUP: &str = "aws:autoscaling:groupName";

/// [`NAME`] of a host. Like the next four, it is in no blueprint.
pub const HOST: &str = "host";
/// [`NAME`] of an image builder.
pub const BUILDER: &str = "builder";
/// [`NAME`] of an installed manager's instance.
pub const MANAGER: &str = "manager";
/// [`NAME`] of an egress proxy's instance.
pub const PROXY: &str = "proxy";
/// [`NAME`] of a machine image and its snapshots.
pub const IMAGE: &str = "image";
/// [`NAME`] of the hosts' VPC, route table and security group.
pub const HOSTS: &str = "hosts";

/// The [`NAME`] in `tags`, or `None` if they are not those of one of `fleet`'s resources.
pub fn name_in<'a>(tags: &'a Tags, fleet: &FleetName) -> Option<&'a str> {
    (tags.get(FLEET)? == fleet.as_str()).then_some(tags.get(NAME)?)
}

/// The class that `tags` name, unless the tag holds no class's name.
pub fn class_in(tags: &Tags) -> Option<ClassName> {
    (tags.get(CLASS)).map_or(Some(ClassName::default()), |it| it.parse().ok())
}

/// Fails if a newer onehost tagged the resource `id`, which `action` listed. Nothing can be
/// concluded from such tags, not even that it has no owner, so the listing is incomplete.
pub fn require_known_format(action: &str, id: &str, tags: &Tags) -> Result<(), Fault> {
    match tags.get(FORMAT) {
        Some(format) if format != "1" => Err(Fault::newer_format(
            action,
            &format!("{id} has the tag {FORMAT}={format:?}, and this onehost reads format 1"),
        )),
        _ => Ok(()),
    }
}
