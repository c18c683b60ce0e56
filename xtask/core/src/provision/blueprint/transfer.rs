//! The bucket through which files and long output pass by signed links, and the hosts' way to it.

use super::Blueprint;
use crate::model::config::{Config, Egress};
use crate::provision::policy::Placeholders;
use crate::provision::resource::{
    Address, Bucket, Expiry, Json, Kind, Ref, Spec, TRANSFER_PREFIX, Text, TextPart,
};

/// The address of the fleet's bucket.
pub fn bucket_address() -> Address {
    Kind::Bucket.named("transfer")
}

pub(super) fn add(blueprint: &mut Blueprint) {
    let bucket = Bucket {
        name: name(&blueprint.config, &bucket_address()),
        owner: Ref::Account.into(),
        public_access_blocked: true,
        policy: Some(policy(&blueprint.config, &bucket_address())),
        // For what a killed transfer leaves behind. S3 has no shorter period.
        expiry: vec![Expiry {
            prefix: TRANSFER_PREFIX.into(),
            days: 1,
        }],
        other_lifecycle_rules: Vec::new(),
        lock_days: None,
    };
    blueprint.add(&bucket_address().name, Spec::Bucket(bucket));
}

/// The policy of either bucket.
pub(super) fn policy(config: &Config, bucket: &Address) -> Json {
    let values = Placeholders::of(config);
    let arn = values.expand(&format!("<{bucket}>"));
    Json::Policy(values.with("this-bucket", arn).document("bucket"))
}

/// The name in S3 of either bucket.
pub(super) fn name(config: &Config, bucket: &Address) -> Text {
    let name = bucket.aws_name(config);
    Placeholders::of(config).expand(&name).remove(0)
}

/// The bucket's regional name, with its final dot.
pub(super) fn domain(config: &Config) -> Text {
    let mut parts = name(config, &bucket_address()).0;
    parts.extend([
        TextPart::Literal(format!(".s3.{}.", config.region)),
        TextPart::Ref(Ref::DnsSuffix),
        TextPart::Literal(".".into()),
    ]);
    Text(parts)
}

/// The service of the interface endpoint that leads there, unless the internet does.
///
/// A gateway endpoint is free, but stands at S3's public addresses, which the host's firewall leaves
/// open to the container.
pub(super) fn endpoint_service(config: &Config) -> Option<String> {
    let region = config.region.as_str();
    let china = if region.starts_with("cn-") { "cn." } else { "" };
    (config.network.egress == Egress::None).then(|| format!("{china}com.amazonaws.{region}.s3"))
}
