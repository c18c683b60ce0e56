//! The tags that the resources of Route 53 Resolver's DNS Firewall share.

use aws_sdk_route53resolver::types::Tag;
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

pub(crate) async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
    let request = (aws.resolver.list_tags_for_resource())
        .set_resource_arn(found.handles.arn.clone())
        .set_next_token(token);
    let reply = send!("route53resolver:ListTagsForResource", request)?;
    let tags = reply.tags.into_iter().flatten();
    found.tags.extend(tags.map(|tag| (tag.key, tag.value)));
    Ok(reply.next_token)
}

pub(crate) async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let arn = found.handles.arn.clone();
    match edit {
        TagEdit::Set(tags) => {
            let request = aws.resolver.tag_resource().set_tags(tag_list(tags));
            send!("route53resolver:TagResource", request.set_resource_arn(arn)).map(drop)
        }
        TagEdit::Remove(keys) => {
            let request = aws.resolver.untag_resource().set_resource_arn(arn);
            let request = request.set_tag_keys(Some(keys.to_vec()));
            send!("route53resolver:UntagResource", request).map(drop)
        }
    }
}
