//! DynamoDB tables.

use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, PointInTimeRecoverySpecification,
    PointInTimeRecoveryStatus, ScalarAttributeType, TableStatus, Tag,
};

use super::*;

impl KindApi for Table {
    async fn list(aws: &Aws, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = aws.dynamodb.describe_table().table_name(name);
        let reply = if_found(send!("dynamodb:DescribeTable", request))?;
        let found = reply.and_then(|reply| reply.table).map(|table| {
            let key = |kind: KeyType| {
                let key = table.key_schema().iter().find(|key| key.key_type == kind);
                text(key.map(|key| key.attribute_name()))
            };
            let spec = Spec::Table(Table {
                name: name.into(),
                partition_key: key(KeyType::Hash),
                sort_key: key(KeyType::Range),
                point_in_time_recovery: false,
                deletion_protection: table.deletion_protection_enabled() == Some(true),
            });
            let phase = match table.table_status() {
                Some(TableStatus::Creating) => Phase::Pending,
                Some(TableStatus::Deleting) => Phase::Deleting,
                _ => Phase::Ready,
            };
            (Found::new(name, spec, Tags::new()).in_phase(phase)).with_arn(table.table_arn)
        });
        Ok(page(found, None))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
        let request = (aws.dynamodb.list_tags_of_resource())
            .set_resource_arn(found.handles.arn.clone())
            .set_next_token(token);
        let reply = send!("dynamodb:ListTagsOfResource", request)?;
        let tags = reply.tags.into_iter().flatten();
        found.tags.extend(tags.map(|tag| (tag.key, tag.value)));
        Ok(reply.next_token)
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let TableDetail::Recovery = detail;
        let request = (read.aws.dynamodb.describe_continuous_backups()).table_name(read.id);
        let reply = send!("dynamodb:DescribeContinuousBackups", request)?;
        let status = (reply.continuous_backups_description)
            .and_then(|it| it.point_in_time_recovery_description)
            .and_then(|it| it.point_in_time_recovery_status);
        self.point_in_time_recovery = status == Some(PointInTimeRecoveryStatus::Enabled);
        Ok(None)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let mut request = (aws.dynamodb.create_table().table_name(&self.name))
            .billing_mode(BillingMode::PayPerRequest)
            .deletion_protection_enabled(self.deletion_protection)
            .set_tags(tag_list(tags));
        for (name, kind) in [
            (&self.partition_key, KeyType::Hash),
            (&self.sort_key, KeyType::Range),
        ] {
            let attribute = AttributeDefinition::builder().attribute_type(ScalarAttributeType::S);
            let key = KeySchemaElement::builder().key_type(kind);
            request = request
                .attribute_definitions(built(attribute.attribute_name(name).build()))
                .key_schema(built(key.attribute_name(name).build()));
        }
        send!("dynamodb:CreateTable", request).map(|_| Some(self.name.clone()))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        let arn = found.handles.arn.clone();
        match edit {
            TagEdit::Set(tags) => {
                let request = aws.dynamodb.tag_resource().set_resource_arn(arn);
                send!("dynamodb:TagResource", request.set_tags(tag_list(tags))).map(drop)
            }
            TagEdit::Remove(keys) => {
                let request = (aws.dynamodb.untag_resource()).set_tag_keys(Some(keys.to_vec()));
                send!("dynamodb:UntagResource", request.set_resource_arn(arn)).map(drop)
            }
        }
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match *edit {
            TableEdit::SetRecovery(on) => {
                let recovery =
                    PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(on);
                let request = (aws.dynamodb.update_continuous_backups())
                    .table_name(&found.id)
                    .point_in_time_recovery_specification(built(recovery.build()));
                send!("dynamodb:UpdateContinuousBackups", request).map(drop)
            }
            TableEdit::SetDeletionProtection(on) => {
                let request = aws.dynamodb.update_table().deletion_protection_enabled(on);
                send!("dynamodb:UpdateTable", request.table_name(&found.id)).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.dynamodb.delete_table().table_name(id);
        send!("dynamodb:DeleteTable", request).map(drop)
    }
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| built(Tag::builder().key(key).value(value).build());
    Some(tags.iter().map(tag).collect())
}
