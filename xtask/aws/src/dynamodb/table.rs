//! The ledger's table.

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, PointInTimeRecoverySpecification,
    PointInTimeRecoveryStatus, ScalarAttributeType, TableStatus, Tag,
};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Phase};
use onehost_core::provision::blueprint::spec::{Spec, Table};
use onehost_engine::cloud::{Page, Reply};

use crate::faults::{built, if_found};
use crate::provisioner::{Created, Next, TagEdit};
use crate::{page, text};

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| built(Tag::builder().key(key).value(value).build()))
            .collect(),
    )
}

pub async fn list(dynamodb: &Client, name: &str) -> Reply<Page<Found>> {
    let reply = if_found(send!(
        "dynamodb:DescribeTable",
        dynamodb.describe_table().table_name(name)
    ))?;
    let found = reply.and_then(|reply| reply.table).map(|table| {
        let key = |kind: KeyType| {
            text(
                table
                    .key_schema()
                    .iter()
                    .find(|key| key.key_type == kind)
                    .map(|key| key.attribute_name()),
            )
        };
        let spec = Table {
            name: name.into(),
            partition_key: key(KeyType::Hash),
            sort_key: key(KeyType::Range),
            point_in_time_recovery: false,
            deletion_protection: table.deletion_protection_enabled() == Some(true),
        };
        let mut found = Found::new(name, Spec::Table(spec), Tags::new());
        found.phase = match table.table_status() {
            Some(TableStatus::Creating) => Phase::Pending,
            Some(TableStatus::Deleting) => Phase::Deleting,
            _ => Phase::Ready,
        };
        found.handles.arn = table.table_arn;
        found
    });
    Ok(page(found, None))
}

pub async fn read_tags(dynamodb: &Client, found: &mut Found, token: Option<String>) -> Next {
    let request = dynamodb
        .list_tags_of_resource()
        .set_resource_arn(found.handles.arn.clone())
        .set_next_token(token);
    let reply = send!("dynamodb:ListTagsOfResource", request)?;
    found.tags.extend(
        reply
            .tags
            .into_iter()
            .flatten()
            .map(|tag| (tag.key, tag.value)),
    );
    Ok(reply.next_token)
}

pub async fn read_recovery(dynamodb: &Client, found: &mut Found) -> Next {
    let reply = send!(
        "dynamodb:DescribeContinuousBackups",
        dynamodb.describe_continuous_backups().table_name(&found.id)
    )?;
    let status = reply.continuous_backups_description.and_then(|it| {
        it.point_in_time_recovery_description?
            .point_in_time_recovery_status
    });
    if let Spec::Table(table) = &mut found.spec {
        table.point_in_time_recovery = status == Some(PointInTimeRecoveryStatus::Enabled);
    }
    Ok(None)
}

pub async fn create(dynamodb: &Client, spec: &Table, tags: &Tags) -> Created {
    let mut request = (dynamodb.create_table().table_name(&spec.name))
        .billing_mode(BillingMode::PayPerRequest)
        .deletion_protection_enabled(spec.deletion_protection)
        .set_tags(tag_list(tags));
    for (name, kind) in [
        (&spec.partition_key, KeyType::Hash),
        (&spec.sort_key, KeyType::Range),
    ] {
        let attribute = AttributeDefinition::builder()
            .attribute_name(name)
            .attribute_type(ScalarAttributeType::S);
        request = request.attribute_definitions(built(attribute.build()));
        request = request.key_schema(built(
            KeySchemaElement::builder()
                .attribute_name(name)
                .key_type(kind)
                .build(),
        ));
    }
    send!("dynamodb:CreateTable", request).map(|_| Some(spec.name.clone()))
}

pub async fn set_recovery(dynamodb: &Client, name: &str, on: bool) -> Reply<()> {
    let recovery = built(
        PointInTimeRecoverySpecification::builder()
            .point_in_time_recovery_enabled(on)
            .build(),
    );
    let request = dynamodb
        .update_continuous_backups()
        .table_name(name)
        .point_in_time_recovery_specification(recovery);
    send!("dynamodb:UpdateContinuousBackups", request).map(drop)
}

pub async fn set_protection(dynamodb: &Client, name: &str, on: bool) -> Reply<()> {
    send!(
        "dynamodb:UpdateTable",
        dynamodb
            .update_table()
            .table_name(name)
            .deletion_protection_enabled(on)
    )
    .map(drop)
}

pub async fn retag(dynamodb: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let arn = found.handles.arn.clone();
    match edit {
        TagEdit::Set(tags) => send!(
            "dynamodb:TagResource",
            dynamodb
                .tag_resource()
                .set_resource_arn(arn)
                .set_tags(tag_list(tags))
        )
        .map(drop),
        TagEdit::Remove(keys) => {
            let request = dynamodb
                .untag_resource()
                .set_resource_arn(arn)
                .set_tag_keys(Some(keys.to_vec()));
            send!("dynamodb:UntagResource", request).map(drop)
        }
    }
}
