//! What hosts are made from: templates, images, disks, user data and documents.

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
    /// `all`, accounts and organisations. It is read only for this account's own images.
    pub shared_with: Seen<Vec<String>>,
}

/// An EBS snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub id: String,
    pub volume: Option<String>,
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
