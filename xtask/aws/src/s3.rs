//! The fleet's bucket. Every request about a bucket names its expected owner.

use aws_sdk_s3::Client;

use aws_sdk_s3::types::{CreateBucketConfiguration, PublicAccessBlockConfiguration, Tag, Tagging};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, ObjectVersion};
use onehost_core::provision::blueprint::spec::{Bucket, Json, Spec};
use onehost_engine::cloud::{Page, Reply};

use crate::faults::built;
use crate::provisioner::{Created, Next, TagEdit};
use crate::{Aws, json_or_text, page, text};

/// Begins a request about `$bucket`.
macro_rules! on {
    ($bucket:expr, $request:expr) => {
        $request
            .bucket(&$bucket.name)
            .expected_bucket_owner(&$bucket.owner)
    };
}

pub(crate) use on;

pub fn bucket(found: &Found) -> &Bucket {
    match &found.spec {
        Spec::Bucket(bucket) => bucket,
        other => unreachable!("a {} is not a bucket", other.kind()),
    }
}

/// A setting that was never made is an error with its own code. A missing bucket stays one.
pub fn if_set<T>(reply: Reply<T>) -> Reply<Option<T>> {
    let unset = [
        "NoSuchBucketPolicy",
        "NoSuchLifecycleConfiguration",
        "NoSuchPublicAccessBlockConfiguration",
        "NoSuchTagSet",
    ];
    match reply {
        Err(fault) if unset.contains(&fault.code.as_str()) => Ok(None),
        reply => reply.map(Some),
    }
}

/// Lists the caller's own buckets, so a stranger's of this name is neither seen nor a gap.
pub async fn list(aws: &Aws, name: &str, owner: &str, token: Option<String>) -> Reply<Page<Found>> {
    let request = (aws.s3.list_buckets().prefix(name).max_buckets(1000))
        .set_bucket_region(aws.region().map(str::to_owned))
        .set_continuation_token(token);
    let reply = send!("s3:ListAllMyBuckets", request)?;
    let found = (reply.buckets().iter())
        .filter(|bucket| bucket.name() == Some(name))
        .map(|_| {
            let bucket = Bucket {
                name: name.to_owned(),
                owner: owner.to_owned(),
                public_access_blocked: false,
                policy: None,
                expiry: Vec::new(),
                other_lifecycle_rules: Vec::new(),
            };
            Found::new(name, Spec::Bucket(bucket), Tags::new())
        });
    Ok(page(found, reply.continuation_token()))
}

pub async fn read_tags(s3: &Client, found: &mut Found) -> Next {
    let request = on!(bucket(found), s3.get_bucket_tagging());
    let tags = if_set(send!("s3:GetBucketTagging", request))?.map(|reply| reply.tag_set);
    let tags = tags.into_iter().flatten();
    found.tags.extend(tags.map(|tag| (tag.key, tag.value)));
    Ok(None)
}

pub async fn read_public_access(s3: &Client, found: &mut Found) -> Next {
    let request = on!(bucket(found), s3.get_public_access_block());
    let reply = if_set(send!("s3:GetBucketPublicAccessBlock", request))?;
    if let Spec::Bucket(bucket) = &mut found.spec {
        bucket.public_access_blocked =
            reply.and_then(|it| it.public_access_block_configuration) == Some(all_blocked());
    }
    Ok(None)
}

pub async fn read_policy(s3: &Client, found: &mut Found) -> Next {
    let request = on!(bucket(found), s3.get_bucket_policy());
    let policy = if_set(send!("s3:GetBucketPolicy", request))?.and_then(|reply| reply.policy);
    if let Spec::Bucket(bucket) = &mut found.spec {
        bucket.policy = policy.map(|text| Json::Policy(json_or_text(&text)));
    }
    Ok(None)
}

/// By version, so that the bucket can be emptied even if an organisation has turned versioning on.
pub async fn read_objects(s3: &Client, found: &mut Found, token: Option<String>) -> Next {
    let (key, version): (Option<String>, Option<String>) =
        (token.and_then(|token| serde_json::from_str(&token).ok())).unwrap_or_default();
    let request = on!(bucket(found), s3.list_object_versions())
        .set_key_marker(key)
        .set_version_id_marker(version);
    let reply = send!("s3:ListBucketVersions", request)?;
    let versions = reply
        .versions()
        .iter()
        .map(|it| (it.key(), it.version_id()));
    let markers = reply.delete_markers().iter();
    let all = versions.chain(markers.map(|it| (it.key(), it.version_id())));
    found
        .handles
        .objects
        .extend(all.map(|(key, version)| ObjectVersion {
            key: text(key),
            version: version.unwrap_or("null").to_owned(),
        }));
    let next = serde_json::json!([reply.next_key_marker(), reply.next_version_id_marker()]);
    Ok((reply.is_truncated() == Some(true)).then(|| next.to_string()))
}

fn tag_set(tags: &Tags) -> Option<Vec<Tag>> {
    let tag = |(key, value)| built(Tag::builder().key(key).value(value).build());
    Some(tags.iter().map(tag).collect())
}

fn all_blocked() -> PublicAccessBlockConfiguration {
    PublicAccessBlockConfiguration::builder()
        .block_public_acls(true)
        .ignore_public_acls(true)
        .block_public_policy(true)
        .restrict_public_buckets(true)
        .build()
}

pub async fn create(aws: &Aws, spec: &Bucket, tags: &Tags) -> Created {
    // S3 refuses to be told its oldest region.
    let location = aws.region().filter(|region| *region != "us-east-1");
    let configuration = CreateBucketConfiguration::builder()
        .set_location_constraint(location.map(Into::into))
        .set_tags(tag_set(tags));
    let request = (aws.s3.create_bucket().bucket(&spec.name))
        .create_bucket_configuration(configuration.build());
    send!("s3:CreateBucket", request).map(|_| Some(spec.name.clone()))
}

/// S3 takes only the whole set, and wants the `aws:` tags back as they were.
pub async fn retag(s3: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let mut tags = found.tags.clone();
    match edit {
        TagEdit::Set(more) => tags.extend(more.clone()),
        TagEdit::Remove(keys) => tags.retain(|key, _| !keys.contains(key)),
    }
    let tagging = built(Tagging::builder().set_tag_set(tag_set(&tags)).build());
    let request = on!(bucket(found), s3.put_bucket_tagging()).tagging(tagging);
    send!("s3:PutBucketTagging", request).map(drop)
}

pub async fn block_public_access(s3: &Client, found: &Found) -> Reply<()> {
    let request = on!(bucket(found), s3.put_public_access_block())
        .public_access_block_configuration(all_blocked());
    send!("s3:PutBucketPublicAccessBlock", request).map(drop)
}

pub async fn set_policy(s3: &Client, found: &Found, policy: &Json) -> Reply<()> {
    let request = on!(bucket(found), s3.put_bucket_policy()).policy(policy.value().to_string());
    send!("s3:PutBucketPolicy", request).map(drop)
}

pub async fn delete_object(s3: &Client, found: &Found, object: &ObjectVersion) -> Reply<()> {
    let request = on!(bucket(found), s3.delete_object())
        .key(&object.key)
        .version_id(&object.version);
    send!("s3:DeleteObjectVersion", request).map(drop)
}

pub async fn delete(s3: &Client, found: &Found) -> Reply<()> {
    send!("s3:DeleteBucket", on!(bucket(found), s3.delete_bucket())).map(drop)
}
