//! S3 buckets. One of a fleet's carries files, long output and releases, and the other keeps the results of `check`.

use super::*;
use crate::provision::resource::ACCOUNT;
use crate::provision::service::StandingService;

/// The start of the keys of what is on its way to or from a sandbox.
pub const TRANSFER_PREFIX: &str = "sandboxes/";

/// The name in a blueprint of the bucket that keeps the results of `check`, and of the key that signs them.
pub const EVIDENCE: &str = "evidence";

/// Ends the name of that bucket in S3. The longest fleet and region leave room for no more.
const EVIDENCE_SUFFIX: &str = "-ev";

/// An S3 bucket, with AWS's defaults: no ACLs, and objects encrypted under S3's own keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket<T = String> {
    pub name: T,
    /// The account that every request expects to own it.
    pub owner: T,
    /// Whether all four settings of Block Public Access are on.
    pub public_access_blocked: bool,
    pub policy: Option<Json>,
    pub expiry: Vec<Expiry>,
    /// The ids of rules that are disabled, or are anything but an [`Expiry`].
    pub other_lifecycle_rules: Vec<String>,
    /// For how many days Object Lock keeps each new object, in the mode that nobody can override.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lock_days: Option<u32>,
}

impl Bucket {
    /// Whether it is the one that keeps the results of `check`. Nothing in that is ever deleted, so only its first page
    /// of objects is read.
    pub fn keeps_evidence(&self) -> bool {
        self.name.ends_with(EVIDENCE_SUFFIX)
    }
}

/// A lifecycle rule that removes all that is under a prefix: objects, old versions and unfinished uploads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expiry {
    pub prefix: String,
    pub days: i32,
}

impl Expiry {
    /// The rule's id in S3.
    pub fn id(&self) -> String {
        format!("expire-{}", self.prefix.trim_end_matches('/'))
    }
}

without_references!(Expiry);

impl Member for Expiry {}

/// One version of an object, or a delete marker.
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectVersion {
    pub key: String,
    /// `null` in a bucket that has never kept versions.
    pub version: String,
}

impl ObjectVersion {
    /// Whether onehost wrote it. Anything else in the fleet's bucket is reported, and never deleted.
    pub fn is_ours(&self) -> bool {
        let folder = self.key.split_once('/').map(|(folder, _)| folder);
        folder.is_some_and(|it| StandingService::NAMES.contains(&it))
            || self.key.starts_with(TRANSFER_PREFIX)
    }
}

/// What the listing of buckets leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BucketDetail {
    PublicAccess,
    Policy,
    Lifecycle,
    Objects,
    /// Read only for the bucket that keeps evidence.
    Lock,
}

/// A change to a bucket.
#[derive(Clone, Debug, PartialEq)]
pub enum BucketEdit {
    BlockPublicAccess,
    SetPolicy(Json),
    /// Replaces every rule.
    SetLifecycle(Vec<Expiry>),
    SetLock(u32),
    DeleteObject(ObjectVersion),
}

impl ResourceKind for Bucket {
    type Planned = Bucket<Text>;
    type Detail = BucketDetail;
    type Edit = BucketEdit;

    const TERRAFORM_FILE: &str = "records.tf";
    const ARN_PREFIX: Option<&str> = Some("s3:::");
    const LISTED_WITH_TAGS: bool = false;

    fields! {
        replaced_for: [],
        edited: [name, owner, public_access_blocked, policy, expiry, other_lifecycle_rules, lock_days],
    }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["transfer", EVIDENCE])
    }

    /// All accounts share one space of names, whose 63 characters leave no room for `name`.
    fn aws_name(fleet: &FleetName, region: &Region, name: &str) -> String {
        let suffix = if name == EVIDENCE {
            EVIDENCE_SUFFIX
        } else {
            ""
        };
        format!("onehost-{fleet}-{ACCOUNT}-{region}{suffix}")
    }

    fn details() -> Vec<BucketDetail> {
        use BucketDetail::*;
        vec![PublicAccess, Policy, Lifecycle, Objects]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<BucketEdit> {
        let exposed = self.public_access_blocked && !found.public_access_blocked;
        let mut edits = Vec::from_iter(exposed.then_some(BucketEdit::BlockPublicAccess));
        if self.policy.comparable() != found.policy.comparable() {
            edits.extend(self.policy.clone().map(BucketEdit::SetPolicy));
        }
        if !same_set(&self.expiry, &found.expiry)
            || !same_set(&self.other_lifecycle_rules, &found.other_lifecycle_rules)
        {
            edits.push(BucketEdit::SetLifecycle(self.expiry.clone()));
        }
        edits.extend(
            changed(&self.lock_days, &found.lock_days)
                .flatten()
                .map(BucketEdit::SetLock),
        );
        edits
    }

    fn before_deletion(&self, handles: &Handles) -> Vec<BucketEdit> {
        let ours = handles
            .objects
            .iter()
            .filter(|it| it.is_ours() && !self.keeps_evidence());
        ours.cloned().map(BucketEdit::DeleteObject).collect()
    }

    fn cloudformation(bucket: &Bucket<Text>, this: &Text, tags: &Tags) -> Vec<Declaration> {
        let rules = bucket.expiry.iter().map(|expiry| {
            json!({
                "Id": expiry.id(),
                "Status": "Enabled",
                "Prefix": expiry.prefix,
                "ExpirationInDays": expiry.days,
                "NoncurrentVersionExpiration": { "NoncurrentDays": expiry.days },
                "AbortIncompleteMultipartUpload": { "DaysAfterInitiation": expiry.days },
            })
        });
        let properties = json!({
            "BucketName": bucket.name,
            "PublicAccessBlockConfiguration": {
                "BlockPublicAcls": bucket.public_access_blocked,
                "BlockPublicPolicy": bucket.public_access_blocked,
                "IgnorePublicAcls": bucket.public_access_blocked,
                "RestrictPublicBuckets": bucket.public_access_blocked,
            },
            "LifecycleConfiguration": (!bucket.expiry.is_empty()).then(|| json!({ "Rules": Value::from_iter(rules) })),
            "ObjectLockEnabled": bucket.lock_days.map(|_| true),
            "VersioningConfiguration": bucket.lock_days.map(|_| json!({ "Status": "Enabled" })),
            "ObjectLockConfiguration": bucket.lock_days.map(|days| json!({
                "ObjectLockEnabled": "Enabled",
                "Rule": { "DefaultRetention": { "Mode": "COMPLIANCE", "Days": days } },
            })),
        });
        let policy = bucket.policy.iter().map(|policy| {
            let properties = json!({ "Bucket": this, "PolicyDocument": policy.value() });
            Declaration::extra("AWS::S3::BucketPolicy", "policy", properties)
        });
        let mut all = Declaration::tagged("AWS::S3::Bucket", tags, properties).and(policy);
        all.iter_mut()
            .for_each(|it| it.retained = bucket.lock_days.is_some());
        all
    }

    fn terraform(bucket: &Bucket<Text>, this: &Text) -> Vec<Declaration> {
        let block = json!({
            "bucket": this,
            "block_public_acls": bucket.public_access_blocked,
            "block_public_policy": bucket.public_access_blocked,
            "ignore_public_acls": bucket.public_access_blocked,
            "restrict_public_buckets": bucket.public_access_blocked,
        });
        let block = Declaration::extra("aws_s3_bucket_public_access_block", "private", block);
        let policy = bucket.policy.iter().map(|policy| {
            let properties = json!({ "bucket": this, "policy": policy.jsonencode() });
            Declaration::extra("aws_s3_bucket_policy", "policy", properties)
        });
        let rules = bucket.expiry.iter().map(|expiry| {
            json!({
                "id": expiry.id(),
                "status": "Enabled",
                "filter": { "prefix": expiry.prefix },
                "expiration": { "days": expiry.days },
                "noncurrent_version_expiration": { "noncurrent_days": expiry.days },
                "abort_incomplete_multipart_upload": { "days_after_initiation": expiry.days },
            })
        });
        let rules = json!({ "bucket": this, "rule": Value::from_iter(rules) });
        let rules = Declaration::extra("aws_s3_bucket_lifecycle_configuration", "expiry", rules);
        let rules = Some(rules).filter(|_| !bucket.expiry.is_empty());
        let lock = bucket.lock_days.map(|days| {
            let lock = json!({ "bucket": this, "rule": { "default_retention": { "mode": "COMPLIANCE", "days": days } } });
            Declaration::extra("aws_s3_bucket_object_lock_configuration", "lock", lock)
        });
        let main =
            json!({ "bucket": bucket.name, "object_lock_enabled": bucket.lock_days.map(|_| true) });
        let mut main = Declaration::main("aws_s3_bucket", main);
        main.retained = lock.is_some();
        main.and([block].into_iter().chain(policy).chain(rules).chain(lock))
    }
}
