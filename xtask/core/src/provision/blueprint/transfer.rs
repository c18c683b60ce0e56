//! The fleet's one bucket, through which files and long output pass by signed links, and the hosts' way to it.

use super::{Blueprint, iam};
use crate::model::config::{Config, Egress};
use crate::provision::policy::Placeholders;
use crate::provision::resource::{
    Address, Bucket, Expiry, Kind, Ref, Spec, TRANSFER_PREFIX, Text, TextPart,
};

/// The address of the fleet's bucket.
pub fn bucket_address() -> Address {
    Kind::Bucket.named("transfer")
}

pub(super) fn add(blueprint: &mut Blueprint) {
    let bucket = Bucket {
        name: name(&blueprint.config),
        owner: Ref::Account.into(),
        public_access_blocked: true,
        policy: Some(iam::policy(blueprint, "bucket")),
        // For what a killed transfer leaves behind. S3 has no shorter period.
        expiry: vec![Expiry {
            prefix: TRANSFER_PREFIX.into(),
            days: 1,
        }],
        other_lifecycle_rules: Vec::new(),
    };
    blueprint.add(&bucket_address().name, Spec::Bucket(bucket));
}

fn name(config: &Config) -> Text {
    let name = bucket_address().aws_name(config);
    Placeholders::of(config).expand(&name).remove(0)
}

/// The bucket's regional name, with its final dot.
pub(super) fn domain(config: &Config) -> Text {
    let mut parts = name(config).0;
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
