//! Signing keys in KMS.

use aws_sdk_kms::types::{KeyMetadata, KeyState, KeyUsageType, Tag};
use onehost_core::model::fault::Class;

use super::*;

/// The most that ListKeys returns at once.
const LARGEST_PAGE: i32 = 1000;

/// What is left of a search through all keys: those to look at, and the marker of the next listing if there is one.
type Search = (Vec<String>, Option<String>);

impl KindApi for SigningKey {
    /// The first page is the key that has the alias. A key is made before its alias, so if there is none, the further
    /// pages look through all keys for one with that description. Each is one request.
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let Some(token) = token else {
            let key = if_found(describe(aws, name).await)?;
            let search = key.is_none().then(|| (Vec::new(), Some(String::new())));
            return Ok(go_on(
                key.map(|it| found(&it, name, true)),
                search.unwrap_or_default(),
            ));
        };
        let (mut keys, marker): Search =
            serde_json::from_str(&token).map_err(|_| unsuited("a search of keys", &token))?;
        let Some(id) = keys.pop() else {
            let request = (aws.kms.list_keys().limit(LARGEST_PAGE))
                .set_marker(marker.filter(|it| !it.is_empty()));
            let reply = send!("kms:ListKeys", request)?;
            let keys = reply.keys().iter().map(|it| text(it.key_id())).collect();
            return Ok(go_on(None, (keys, given(reply.next_marker()))));
        };
        let key = match describe(aws, &id).await {
            // Its own policy keeps others out, and the fleet's key has KMS's default one.
            Err(fault) if fault.class == Class::Denied => None,
            reply => if_found(reply)?,
        };
        let key = key.filter(|it| {
            it.description() == Some(name) && it.key_state() != Some(&KeyState::PendingDeletion)
        });
        Ok(go_on(key.map(|it| found(&it, name, false)), (keys, marker)))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
        let request = aws
            .kms
            .list_resource_tags()
            .key_id(&found.id)
            .set_marker(token);
        let reply = send!("kms:ListResourceTags", request)?;
        (found.tags).extend(
            reply
                .tags()
                .iter()
                .map(|it| (it.tag_key.clone(), it.tag_value.clone())),
        );
        Ok(reply.next_marker)
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.kms.create_key().description(&self.name))
            .key_spec(KEY_SPEC.into())
            .key_usage(KeyUsageType::SignVerify)
            .set_tags(tag_list(tags));
        Ok(send!("kms:CreateKey", request)?
            .key_metadata
            .map(|it| it.key_id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        match edit {
            TagEdit::Set(tags) => {
                let request = aws
                    .kms
                    .tag_resource()
                    .key_id(&found.id)
                    .set_tags(tag_list(tags));
                send!("kms:TagResource", request).map(drop)
            }
            TagEdit::Remove(keys) => {
                let request =
                    (aws.kms.untag_resource().key_id(&found.id)).set_tag_keys(Some(keys.to_vec()));
                send!("kms:UntagResource", request).map(drop)
            }
        }
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let (kms, id) = (&aws.kms, &found.id);
        match edit {
            SigningKeyEdit::CreateAlias => send!(
                "kms:CreateAlias",
                kms.create_alias().alias_name(&self.name).target_key_id(id)
            )
            .map(drop),
            SigningKeyEdit::DeleteAlias => {
                send!("kms:DeleteAlias", kms.delete_alias().alias_name(&self.name)).map(drop)
            }
            SigningKeyEdit::CancelDeletion => send!(
                "kms:CancelKeyDeletion",
                kms.cancel_key_deletion().key_id(id)
            )
            .map(drop),
            SigningKeyEdit::Enable => send!("kms:EnableKey", kms.enable_key().key_id(id)).map(drop),
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        if self.is_to_be_deleted {
            return Ok(());
        }
        let request =
            (aws.kms.schedule_key_deletion().key_id(id)).pending_window_in_days(KEY_DELETION_DAYS);
        send!("kms:ScheduleKeyDeletion", request).map(drop)
    }
}

async fn describe(aws: &Aws, key: &str) -> Reply<KeyMetadata> {
    let reply = send!("kms:DescribeKey", aws.kms.describe_key().key_id(key))?;
    (reply.key_metadata).ok_or_else(|| Fault::malformed("kms:DescribeKey", "key"))
}

fn found(key: &KeyMetadata, name: &str, has_alias: bool) -> Found {
    let spec = Spec::SigningKey(SigningKey {
        name: name.into(),
        has_alias,
        enabled: key.key_state() == Some(&KeyState::Enabled),
        is_to_be_deleted: key.key_state() == Some(&KeyState::PendingDeletion),
    });
    Found::new(key.key_id(), spec, Tags::new()).with_arn(given(key.arn()))
}

fn go_on(found: Option<Found>, search: Search) -> Page<Found> {
    let next = (search != Search::default()).then(|| serde_json::json!(search).to_string());
    page(found, next.as_deref())
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| built(Tag::builder().tag_key(key).tag_value(value).build());
    Some(tags.iter().map(tag).collect())
}
