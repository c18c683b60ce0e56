//! The key that signs the fleet's evidence, and the bucket in which `check` keeps its results.

use super::{Blueprint, transfer};
use crate::provision::resource::{Address, Bucket, EVIDENCE, Kind, Ref, SigningKey, Spec};

/// The address of the bucket that keeps the results of `check`.
pub fn evidence_bucket_address() -> Address {
    Kind::Bucket.named(EVIDENCE)
}

/// The address of the fleet's signing key.
pub fn signing_key_address() -> Address {
    Kind::SigningKey.named(EVIDENCE)
}

pub(super) fn add(blueprint: &mut Blueprint) {
    let (config, address) = (&blueprint.config, evidence_bucket_address());
    let key = SigningKey {
        name: signing_key_address().aws_name(config),
        has_alias: true,
        enabled: true,
        is_to_be_deleted: false,
    };
    let bucket = Bucket {
        name: transfer::name(config, &address),
        owner: Ref::Account.into(),
        public_access_blocked: true,
        policy: Some(transfer::policy(config, &address)),
        expiry: Vec::new(),
        other_lifecycle_rules: Vec::new(),
        lock_days: Some(config.audit.lock_days),
    };
    blueprint.add(EVIDENCE, Spec::SigningKey(key));
    blueprint.add(EVIDENCE, Spec::Bucket(bucket));
}
