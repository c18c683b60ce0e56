//! EC2, and the tags and filters that all its requests share.

mod compute;
pub mod endpoints;
pub mod flow_logs;
pub mod gateways;
pub mod groups;
pub mod occupants;
pub mod peerings;
pub mod routes;
pub mod subnets;
pub mod templates;
pub mod vpcs;
pub mod zones;

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification, UnsuccessfulItem};
use onehost_core::model::fault::Fault;
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::{Reply, Selector};

use crate::provisioner::TagEdit;
use crate::text;

pub fn filter(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Filter {
    Filter::builder()
        .name(name)
        .set_values(Some(
            values.into_iter().map(|value| value.to_string()).collect(),
        ))
        .build()
}

pub fn filters(selector: &Selector) -> Option<Vec<Filter>> {
    Some(match selector {
        Selector::Tags(tags) => tags
            .iter()
            .map(|(key, value)| filter(&format!("tag:{key}"), [value]))
            .collect(),
        Selector::Vpc(vpc) => vec![filter("vpc-id", [vpc])],
        Selector::Name(_) | Selector::Owned { .. } => Vec::new(),
    })
}

pub fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter()
        .map(|tag| (text(tag.key()), text(tag.value())))
        .collect()
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| Tag::builder().key(key).value(value).build())
            .collect(),
    )
}

/// Tags that go on in the request that creates, so that nothing ever exists without them.
pub fn tagged(resource: ResourceType, tags: &Tags) -> TagSpecification {
    TagSpecification::builder()
        .resource_type(resource)
        .set_tags(tag_list(tags))
        .build()
}

pub async fn retag(ec2: &Client, id: &str, edit: TagEdit<'_>) -> Reply<()> {
    match edit {
        TagEdit::Set(tags) => send!(
            "ec2:CreateTags",
            ec2.create_tags().resources(id).set_tags(tag_list(tags))
        )
        .map(drop),
        // With no keys, EC2 would remove every tag.
        TagEdit::Remove([]) => Ok(()),
        TagEdit::Remove(keys) => {
            let keys = keys
                .iter()
                .map(|key| Tag::builder().key(key).build())
                .collect();
            send!(
                "ec2:DeleteTags",
                ec2.delete_tags().resources(id).set_tags(Some(keys))
            )
            .map(drop)
        }
    }
}

/// Some requests report a failure inside a successful reply.
fn require_successful(action: &str, unsuccessful: &[UnsuccessfulItem]) -> Reply<()> {
    unsuccessful.first().map_or(Ok(()), |item| {
        let (code, message) = item
            .error()
            .map_or((None, None), |error| (error.code(), error.message()));
        Err(Fault::from_service(
            action,
            400,
            code.unwrap_or("Unsuccessful"),
            message.unwrap_or_default(),
        ))
    })
}

/// A state in lower case. The SDK's enums expect some capitalised that EC2 does not send so.
pub fn state(state: Option<&impl AsRef<str>>) -> String {
    state
        .map(|state| state.as_ref().to_lowercase())
        .unwrap_or_default()
}
