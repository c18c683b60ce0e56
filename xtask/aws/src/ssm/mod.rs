//! Systems Manager, and the tags that its documents and parameters share.

pub(crate) mod commands;
mod parameters;

use aws_sdk_ssm::types::{ResourceTypeForTagging, Tag};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_engine::cloud::Reply;

use crate::Aws;
use crate::faults::built;
use crate::provisioner::{Next, TagEdit};

pub(crate) fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| built(Tag::builder().key(key).value(value).build());
    Some(tags.iter().map(tag).collect())
}

pub(crate) async fn read_tags(aws: &Aws, kind: ResourceTypeForTagging, found: &mut Found) -> Next {
    let request = aws.ssm.list_tags_for_resource().resource_type(kind);
    let reply = send!("ssm:ListTagsForResource", request.resource_id(&found.id))?;
    let tags = reply.tag_list.into_iter().flatten();
    found.tags.extend(tags.map(|tag| (tag.key, tag.value)));
    Ok(None)
}

pub(crate) async fn retag(
    aws: &Aws,
    kind: ResourceTypeForTagging,
    id: &str,
    edit: TagEdit<'_>,
) -> Reply<()> {
    match edit {
        TagEdit::Set(tags) => {
            let request = aws.ssm.add_tags_to_resource().resource_type(kind);
            let request = request.resource_id(id).set_tags(tag_list(tags));
            send!("ssm:AddTagsToResource", request).map(drop)
        }
        TagEdit::Remove(keys) => {
            let request = aws.ssm.remove_tags_from_resource().resource_type(kind);
            let request = request.resource_id(id).set_tag_keys(Some(keys.to_vec()));
            send!("ssm:RemoveTagsFromResource", request).map(drop)
        }
    }
}
