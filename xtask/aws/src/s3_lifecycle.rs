//! A bucket's lifecycle rules.

use aws_sdk_s3::Client;
use aws_sdk_s3::types::{
    AbortIncompleteMultipartUpload, BucketLifecycleConfiguration, ExpirationStatus,
    LifecycleExpiration, LifecycleRule, LifecycleRuleFilter, NoncurrentVersionExpiration,
};
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{Expiry, Spec};
use onehost_engine::cloud::Reply;

use crate::faults::built;
use crate::provisioner::Next;
use crate::s3::{bucket, if_set, on};

pub async fn read(s3: &Client, found: &mut Found) -> Next {
    let request = on!(bucket(found), s3.get_bucket_lifecycle_configuration());
    let reply = if_set(send!("s3:GetLifecycleConfiguration", request))?;
    if let Spec::Bucket(bucket) = &mut found.spec {
        for rule in reply.iter().flat_map(|reply| reply.rules()) {
            match expiry(rule) {
                Some(expiry) => bucket.expiry.push(expiry),
                None => {
                    (bucket.other_lifecycle_rules).push(rule.id().unwrap_or("unnamed").to_owned())
                }
            }
        }
    }
    Ok(None)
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
    let is_plain = *rule.status() == ExpirationStatus::Enabled
        && old_versions.noncurrent_days() == Some(days)
        && old_versions.newer_noncurrent_versions().is_none()
        && rule
            .abort_incomplete_multipart_upload()?
            .days_after_initiation()
            == Some(days)
        && rule.transitions().is_empty()
        && rule.noncurrent_version_transitions().is_empty();
    is_plain.then_some(Expiry { prefix, days })
}

fn under(prefix: &str) -> LifecycleRuleFilter {
    LifecycleRuleFilter::builder().prefix(prefix).build()
}

fn rule(expiry @ Expiry { prefix, days }: &Expiry) -> LifecycleRule {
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

pub async fn set(s3: &Client, found: &Found, rules: &[Expiry]) -> Reply<()> {
    // S3 takes no empty list, and a waiver can leave one.
    if rules.is_empty() {
        return send!(
            "s3:PutLifecycleConfiguration",
            on!(bucket(found), s3.delete_bucket_lifecycle())
        )
        .map(drop);
    }
    let all =
        BucketLifecycleConfiguration::builder().set_rules(Some(rules.iter().map(rule).collect()));
    let request = on!(bucket(found), s3.put_bucket_lifecycle_configuration())
        .lifecycle_configuration(built(all.build()));
    send!("s3:PutLifecycleConfiguration", request).map(drop)
}
