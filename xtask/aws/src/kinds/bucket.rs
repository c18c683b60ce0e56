//! S3 buckets. Every request about a bucket names its expected owner.

use aws_sdk_s3::types::{
    AbortIncompleteMultipartUpload, BucketLifecycleConfiguration, CreateBucketConfiguration,
    DefaultRetention, ExpirationStatus, LifecycleExpiration, LifecycleRule, LifecycleRuleFilter,
    NoncurrentVersionExpiration, ObjectLockConfiguration, ObjectLockEnabled,
    ObjectLockRetentionMode, ObjectLockRule, PublicAccessBlockConfiguration, Tag, Tagging,
};

use super::*;

/// Begins a request about `$bucket`.
macro_rules! on {
    ($bucket:expr, $request:expr) => {
        $request
            .bucket(&$bucket.name)
            .expected_bucket_owner(&$bucket.owner)
    };
}

impl KindApi for Bucket {
    /// Lists the caller's own buckets, so another account's of this name is neither seen nor a gap.
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let Selector::Owned { name, account } = selector else {
            return Err(unsuited(Kind::Bucket, selector));
        };
        let request = (aws.s3.list_buckets().prefix(name).max_buckets(1000))
            .set_bucket_region(aws.region().map(str::to_owned))
            .set_continuation_token(token);
        let reply = send!("s3:ListAllMyBuckets", request)?;
        let buckets = reply.buckets().iter().filter(|it| it.name() == Some(name));
        let found = buckets.map(|_| {
            let spec = Spec::Bucket(Bucket {
                name: name.clone(),
                owner: account.clone(),
                public_access_blocked: false,
                policy: None,
                expiry: Vec::new(),
                other_lifecycle_rules: Vec::new(),
                lock_days: None,
            });
            Found::new(name, spec, Tags::new())
        });
        Ok(page(found, reply.continuation_token()))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, _: Option<String>) -> Next {
        let bucket = spec_of(found)?;
        let request = on!(bucket, aws.s3.get_bucket_tagging());
        let reply = if_set(send!("s3:GetBucketTagging", request))?;
        let tags = reply.into_iter().flat_map(|reply| reply.tag_set);
        found.tags.extend(tags.map(|tag| (tag.key, tag.value)));
        Ok(None)
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let s3 = &read.aws.s3;
        match detail {
            BucketDetail::PublicAccess => {
                let request = on!(self, s3.get_public_access_block());
                let reply = if_set(send!("s3:GetBucketPublicAccessBlock", request))?;
                self.public_access_blocked = reply
                    .and_then(|it| it.public_access_block_configuration)
                    == Some(all_blocked());
            }
            BucketDetail::Policy => {
                let request = on!(self, s3.get_bucket_policy());
                let policy = if_set(send!("s3:GetBucketPolicy", request))?.and_then(|it| it.policy);
                self.policy = policy.map(|text| Json::Policy(json_or_text(&text)));
                read.further.extend(
                    self.keeps_evidence()
                        .then_some(Detail::Bucket(BucketDetail::Lock)),
                );
            }
            BucketDetail::Lock => {
                let request = on!(self, s3.get_object_lock_configuration());
                let reply = if_set(send!("s3:GetBucketObjectLockConfiguration", request))?;
                let retention =
                    reply.and_then(|it| it.object_lock_configuration?.rule?.default_retention);
                let retention =
                    retention.filter(|it| it.mode() == Some(&ObjectLockRetentionMode::Compliance));
                self.lock_days = retention.map(|it| count(it.days()) + count(it.years()) * 365);
            }
            BucketDetail::Lifecycle => {
                let request = on!(self, s3.get_bucket_lifecycle_configuration());
                let reply = if_set(send!("s3:GetLifecycleConfiguration", request))?;
                for rule in reply.iter().flat_map(|reply| reply.rules()) {
                    let id = rule.id().unwrap_or("unnamed");
                    match expiry(rule) {
                        Some(expiry) => self.expiry.push(expiry),
                        None => self.other_lifecycle_rules.push(id.to_owned()),
                    }
                }
            }
            BucketDetail::Objects => return read_objects(self, read).await,
        }
        Ok(None)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        // S3 refuses to be told its oldest region.
        let location = aws.region().filter(|region| *region != "us-east-1");
        let configuration = CreateBucketConfiguration::builder()
            .set_location_constraint(location.map(Into::into))
            .set_tags(tag_set(tags));
        let request = (aws.s3.create_bucket().bucket(&self.name))
            .set_object_lock_enabled_for_bucket(self.lock_days.map(|_| true))
            .create_bucket_configuration(configuration.build());
        send!("s3:CreateBucket", request).map(|_| Some(self.name.clone()))
    }

    /// S3 takes only the whole set, and wants the `aws:` tags back as they were.
    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        let (bucket, mut tags) = (spec_of(found)?, found.tags.clone());
        match edit {
            TagEdit::Set(more) => tags.extend(more.clone()),
            TagEdit::Remove(keys) => tags.retain(|key, _| !keys.contains(key)),
        }
        let tagging = built(Tagging::builder().set_tag_set(tag_set(&tags)).build());
        let request = on!(bucket, aws.s3.put_bucket_tagging()).tagging(tagging);
        send!("s3:PutBucketTagging", request).map(drop)
    }

    async fn edit(&self, aws: &Aws, _: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match edit {
            BucketEdit::BlockPublicAccess => {
                let request = on!(self, aws.s3.put_public_access_block())
                    .public_access_block_configuration(all_blocked());
                send!("s3:PutBucketPublicAccessBlock", request).map(drop)
            }
            BucketEdit::SetPolicy(policy) => {
                let request = aws.s3.put_bucket_policy().policy(policy.text());
                send!("s3:PutBucketPolicy", on!(self, request)).map(drop)
            }
            // S3 takes no empty list, and a waiver can leave one.
            BucketEdit::SetLifecycle(rules) if rules.is_empty() => {
                let request = on!(self, aws.s3.delete_bucket_lifecycle());
                send!("s3:PutLifecycleConfiguration", request).map(drop)
            }
            BucketEdit::SetLifecycle(rules) => {
                let rules = Some(rules.iter().map(lifecycle_rule).collect());
                let all = BucketLifecycleConfiguration::builder().set_rules(rules);
                let request = on!(self, aws.s3.put_bucket_lifecycle_configuration())
                    .lifecycle_configuration(built(all.build()));
                send!("s3:PutLifecycleConfiguration", request).map(drop)
            }
            BucketEdit::SetLock(days) => {
                let retention = (DefaultRetention::builder()
                    .mode(ObjectLockRetentionMode::Compliance))
                .set_days((*days).try_into().ok());
                let lock = (ObjectLockConfiguration::builder()
                    .object_lock_enabled(ObjectLockEnabled::Enabled))
                .rule(
                    ObjectLockRule::builder()
                        .default_retention(retention.build())
                        .build(),
                );
                let request = on!(self, aws.s3.put_object_lock_configuration())
                    .object_lock_configuration(lock.build());
                send!("s3:PutBucketObjectLockConfiguration", request).map(drop)
            }
            BucketEdit::DeleteObject(ObjectVersion { key, version }) => {
                let request = aws.s3.delete_object().key(key).version_id(version);
                send!("s3:DeleteObjectVersion", on!(self, request)).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, _: &str) -> Reply<()> {
        send!("s3:DeleteBucket", on!(self, aws.s3.delete_bucket())).map(drop)
    }
}

fn spec_of(found: &Found) -> Reply<&Bucket> {
    (found.spec.try_as_bucket_ref()).ok_or_else(|| unsuited(found.kind(), "a bucket's tagging"))
}

/// A setting that was never made is an error with its own code. A missing bucket stays one.
fn if_set<T>(reply: Reply<T>) -> Reply<Option<T>> {
    let unset = [
        "NoSuchBucketPolicy",
        "NoSuchLifecycleConfiguration",
        "NoSuchPublicAccessBlockConfiguration",
        "NoSuchTagSet",
        "ObjectLockConfigurationNotFoundError",
    ];
    match reply {
        Err(fault) if unset.contains(&fault.code.as_str()) => Ok(None),
        reply => reply.map(Some),
    }
}

/// By version, so that the bucket can be emptied even if an organisation has turned versioning on.
async fn read_objects(bucket: &Bucket, read: DetailRead<'_>) -> Next {
    let (reply, next) = read.aws.list_versions(bucket, None, read.token).await?;
    let versions = (reply.versions().iter()).map(|it| (it.key(), it.version_id()));
    let markers = (reply.delete_markers().iter()).map(|it| (it.key(), it.version_id()));
    let objects = versions.chain(markers).map(|(key, version)| ObjectVersion {
        key: text(key),
        version: version.unwrap_or("null").to_owned(),
    });
    read.handles.objects.extend(objects);
    Ok(next.filter(|_| !bucket.keeps_evidence()))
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

/// What a rule is, if it is in force and does nothing else.
fn expiry(rule: &LifecycleRule) -> Option<Expiry> {
    #[expect(
        deprecated,
        reason = "S3 hands a rule back in the form in which it was written"
    )]
    let prefix = match rule.filter() {
        Some(filter) => filter.prefix().filter(|prefix| *filter == under(prefix)),
        None => rule.prefix(),
    };
    let (prefix, days) = (prefix?.to_owned(), rule.expiration()?.days()?);
    let old_versions = rule.noncurrent_version_expiration()?;
    let uploads = rule.abort_incomplete_multipart_upload()?;
    let is_plain = *rule.status() == ExpirationStatus::Enabled
        && old_versions.noncurrent_days() == Some(days)
        && old_versions.newer_noncurrent_versions().is_none()
        && uploads.days_after_initiation() == Some(days)
        && rule.transitions().is_empty()
        && rule.noncurrent_version_transitions().is_empty();
    is_plain.then_some(Expiry { prefix, days })
}

fn under(prefix: &str) -> LifecycleRuleFilter {
    LifecycleRuleFilter::builder().prefix(prefix).build()
}

fn lifecycle_rule(expiry @ Expiry { prefix, days }: &Expiry) -> LifecycleRule {
    let old_versions = NoncurrentVersionExpiration::builder().noncurrent_days(*days);
    let uploads = AbortIncompleteMultipartUpload::builder().days_after_initiation(*days);
    let rule = (LifecycleRule::builder().id(expiry.id()))
        .status(ExpirationStatus::Enabled)
        .filter(under(prefix))
        .expiration(LifecycleExpiration::builder().days(*days).build())
        .noncurrent_version_expiration(old_versions.build())
        .abort_incomplete_multipart_upload(uploads.build());
    built(rule.build())
}
