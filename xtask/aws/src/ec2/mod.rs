//! EC2, and the tags and filters that all its requests share.

mod compute;
pub(crate) mod network;
pub(crate) mod occupants;
pub(crate) mod zones;

use aws_sdk_ec2::types::{
    AttributeBooleanValue, Filter, ResourceType, Tag, TagSpecification, UnsuccessfulItem,
};
use onehost_core::model::fault::Fault;
use onehost_core::model::tags::Tags;
use onehost_engine::cloud::{Reply, Selector};

use crate::Aws;
use crate::decode::text;
use crate::provisioner::{TagEdit, unsuited};

/// The largest page that most of EC2's listings give.
pub(crate) const LARGEST_PAGE: i32 = 1000;

/// Which page of which resources a listing asks for.
pub(crate) struct Query {
    pub filters: Option<Vec<Filter>>,
    /// `None` leaves the size of a page to EC2.
    pub size: Option<i32>,
    pub token: Option<String>,
}

impl Query {
    /// Asks for the resources whose `name` is one of `values`.
    pub(crate) fn by(name: &str, values: &[impl ToString], token: Option<String>) -> Self {
        let values = values.iter().map(ToString::to_string);
        Self::filtered(vec![filter(name, values)], token)
    }

    /// Asks for the resources that `selector` selects.
    pub(crate) fn selected(selector: &Selector, token: Option<String>) -> Reply<Self> {
        let tag = |(key, value)| filter(&format!("tag:{key}"), [value]);
        match selector {
            Selector::Tags(tags) => Ok(Self::filtered(tags.iter().map(tag).collect(), token)),
            Selector::Vpc(vpc) => Ok(Self::by("vpc-id", &[vpc], token)),
            Selector::Name(_) | Selector::Owned { .. } => Err(unsuited("EC2's listing", selector)),
        }
    }

    /// Asks for the resources that pass all of `filters`, of which there may be none.
    pub(crate) fn filtered(filters: Vec<Filter>, token: Option<String>) -> Self {
        Self {
            filters: Some(filters).filter(|filters| !filters.is_empty()),
            size: None,
            token,
        }
    }

    pub(crate) fn in_pages_of(mut self, size: i32) -> Self {
        self.size = Some(size);
        self
    }
}

/// Sends `$request` for the page that `$query` names. The caller sets the filters, whose setter has two names.
macro_rules! send_query {
    ($action:literal, $request:expr, $query:ident) => {
        send!(
            $action,
            $request
                .set_max_results($query.size)
                .set_next_token($query.token)
        )
    };
}

pub(crate) use send_query;

pub(crate) fn filter(name: &str, values: impl IntoIterator<Item = impl ToString>) -> Filter {
    let values = values.into_iter().map(|value| value.to_string()).collect();
    Filter::builder()
        .name(name)
        .set_values(Some(values))
        .build()
}

pub(crate) fn boolean(value: bool) -> AttributeBooleanValue {
    AttributeBooleanValue::builder().value(value).build()
}

pub(crate) fn read_tags(tags: &[Tag]) -> Tags {
    (tags.iter().map(|tag| (text(tag.key()), text(tag.value())))).collect()
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| Tag::builder().key(key).value(value).build();
    Some(tags.iter().map(tag).collect())
}

/// Tags that go on in the request that creates, so that nothing ever exists without them.
pub(crate) fn tagged(resource: ResourceType, tags: &Tags) -> TagSpecification {
    TagSpecification::builder()
        .resource_type(resource)
        .set_tags(tag_list(tags))
        .build()
}

pub(crate) async fn retag(aws: &Aws, id: &str, edit: TagEdit<'_>) -> Reply<()> {
    match edit {
        TagEdit::Set(tags) => {
            let request = aws.ec2.create_tags().resources(id);
            send!("ec2:CreateTags", request.set_tags(tag_list(tags))).map(drop)
        }
        // With no keys, EC2 would remove every tag.
        TagEdit::Remove([]) => Ok(()),
        TagEdit::Remove(keys) => {
            let keys = keys.iter().map(|key| Tag::builder().key(key).build());
            let request = aws.ec2.delete_tags().resources(id);
            send!("ec2:DeleteTags", request.set_tags(Some(keys.collect()))).map(drop)
        }
    }
}

/// Some requests report a failure inside a successful reply.
pub(crate) fn require_successful(action: &str, unsuccessful: &[UnsuccessfulItem]) -> Reply<()> {
    let Some(error) = unsuccessful.first().map(UnsuccessfulItem::error) else {
        return Ok(());
    };
    let code = error.and_then(|it| it.code()).unwrap_or("Unsuccessful");
    let message = error.and_then(|it| it.message()).unwrap_or_default();
    Err(Fault::from_service(action, 400, code, message))
}
