//! The fleet's one bucket, through which files and long output pass by signed links, and the hosts' way to it.

use super::spec::{Bucket, Expiry, Spec};
use super::{Blueprint, Part, Ref, Text, iam};
use crate::model::config::{Config, Egress};
use crate::provision::manager;
use crate::provision::policy::Values;

/// The keys of what is on its way to or from a sandbox.
pub const TRANSFER_PREFIX: &str = "sandboxes/";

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
    blueprint.add(&manager::bucket().name, Spec::Bucket(bucket));
}

fn name(config: &Config) -> Text {
    let name = manager::bucket().aws_name(config);
    Values::of(config).expand(&name).remove(0)
}

/// The bucket's regional name, with its final dot.
pub(super) fn domain(config: &Config) -> Text {
    let mut parts = name(config).0;
    parts.extend([
        Part::Literal(format!(".s3.{}.", config.region)),
        Part::Ref(Ref::DnsSuffix),
        Part::Literal(".".into()),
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
