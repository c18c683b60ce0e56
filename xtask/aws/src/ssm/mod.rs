//! Systems Manager, and the tags that its documents and parameters share.

pub mod commands;
pub mod documents;
pub mod parameters;

use aws_sdk_ssm::Client;
use aws_sdk_ssm::types::{ResourceTypeForTagging, Tag};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::Kind;
use onehost_engine::cloud::Reply;

use crate::faults::built;
use crate::provisioner::{Next, TagEdit};

fn tag_list(tags: &Tags) -> Vec<Tag> {
    tags.iter()
        .map(|(key, value)| built(Tag::builder().key(key).value(value).build()))
        .collect()
}

fn resource_type(found: &Found) -> ResourceTypeForTagging {
    if found.kind() == Kind::Document {
        ResourceTypeForTagging::Document
    } else {
        ResourceTypeForTagging::Parameter
    }
}

pub async fn read_tags(ssm: &Client, found: &mut Found) -> Next {
    let request = ssm
        .list_tags_for_resource()
        .resource_type(resource_type(found))
        .resource_id(&found.id);
    let reply = send!("ssm:ListTagsForResource", request)?;
    found.tags.extend(
        reply
            .tag_list
            .into_iter()
            .flatten()
            .map(|tag| (tag.key, tag.value)),
    );
    Ok(None)
}

pub async fn retag(ssm: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    match edit {
        TagEdit::Set(tags) => {
            let request = ssm
                .add_tags_to_resource()
                .resource_type(resource_type(found))
                .resource_id(&found.id);
            send!(
                "ssm:AddTagsToResource",
                request.set_tags(Some(tag_list(tags)))
            )
            .map(drop)
        }
        TagEdit::Remove(keys) => {
            let request = ssm
                .remove_tags_from_resource()
                .resource_type(resource_type(found))
                .resource_id(&found.id);
            send!(
                "ssm:RemoveTagsFromResource",
                request.set_tag_keys(Some(keys.to_vec()))
            )
            .map(drop)
        }
    }
}
