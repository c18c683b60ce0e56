//! What hosts are made from: templates, images, disks, user data and documents.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::audit::Seen;
use crate::model::ids::InstanceId;
use crate::model::instance::Metadata;
use crate::provision::resource::Disk;

/// The length and digest of contents that may hold secrets, or are long.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub bytes: usize,
    pub sha256: String,
}

impl Fingerprint {
    /// The fingerprint of these bytes.
    pub fn of(contents: impl AsRef<[u8]>) -> Self {
        Self {
            bytes: contents.as_ref().len(),
            sha256: hex::encode(Sha256::digest(contents)),
        }
    }

    /// The fingerprint of a JSON document, whatever its layout.
    pub fn of_json(value: &Value) -> Self {
        Self::of(value.to_string())
    }
}

/// One version of a launch template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Template {
    pub id: String,
    pub name: String,
    pub version: String,
    pub is_default: bool,
    pub metadata: Metadata,
    /// Whether any of its interfaces asks for a public address.
    pub public_address: bool,
    #[serde(default)]
    pub ipv6_addresses: bool,
    pub disks: Vec<Disk>,
    pub user_data: Fingerprint,
}

/// An EBS volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Volume {
    pub id: String,
    pub encrypted: bool,
    pub kms_key: Option<String>,
    /// Whether it can be attached to several instances at once.
    pub multi_attach: bool,
    pub instances: Vec<InstanceId>,
    /// The snapshot or the volume that it was made from.
    #[serde(default)]
    pub source: Option<String>,
    /// The fleet that its tags give it to.
    #[serde(default)]
    pub fleet: Option<String>,
}

/// An AMI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MachineImage {
    pub id: String,
    pub owner: String,
    /// The fleet that its tags give it to.
    pub fleet: Option<String>,
    pub created_at: Option<Timestamp>,
    /// The instance that it was made from.
    pub source: Option<String>,
    pub snapshots: Vec<String>,
    /// The keys of its tags, which can show what service made it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tag_keys: Vec<String>,
    /// `all`, accounts and organisations. It is read only for this account's own images.
    pub shared_with: Seen<Vec<String>>,
}

/// An EBS snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub volume: Option<String>,
    /// The snapshot that its description says it was copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// The keys of its tags, which can show what service made it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tag_keys: Vec<String>,
    pub encrypted: bool,
    /// `all`, and accounts.
    pub shared_with: Seen<Vec<String>>,
}

/// One of the fleet's documents, at its default version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub name: String,
    pub version: String,
    pub content: Fingerprint,
    pub shared_with: Vec<String>,
}

/// What is left of hosts, and what was made from their disks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remains {
    /// The volumes and interfaces that were a host's and are no longer attached to it.
    pub leftovers: Vec<Leftover>,
    /// The volumes that were made from a host's disk, or from a snapshot of one.
    pub copies: Vec<Volume>,
    /// The host whose disk each volume or snapshot is, or was made from.
    pub hosts: BTreeMap<String, InstanceId>,
}

/// A volume or an interface that has outlived its place on a host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub id: String,
    /// `None` if only its tags show that it was the fleet's.
    pub host: Option<InstanceId>,
    pub attached_to: Option<InstanceId>,
    /// Whether it has been deleted, and a retention rule keeps it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_recycle_bin: bool,
}
