//! What the probe saw. `ami/scripts/probe.py` writes this format.
//!
//! A field that is absent either fails the parse or reads as "not collected". None has a harmless default.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One host's raw facts, each part with its own error if it could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    format: Format,
    #[serde(default)]
    boot_id: Part<String>,
    #[serde(default)]
    owner: Part<Option<String>>,
    #[serde(default)]
    pub(super) daemon: Part<Daemon>,
    #[serde(default)]
    pub(super) containers: Part<Listing<DockerContainer>>,
    #[serde(default)]
    pub(super) processes: Part<Listing<ProcessGroup>>,
    /// The host's own mounts of every filesystem that a container also has.
    #[serde(default)]
    pub(super) host_mounts: Part<Listing<Mount>>,
    /// The containers in every containerd namespace.
    #[serde(default)]
    pub(super) containerd: Part<Listing<Record>>,
    /// The containers that any runtime keeps on disk.
    #[serde(default)]
    pub(super) stores: Part<Listing<Record>>,
    /// Sensitive paths that this kernel does not have, and that so need no mask.
    #[serde(default)]
    pub(super) absent_paths: Part<Vec<String>>,
}

/// A host's container, by ids that are safe to store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    pub id: String,
    pub image: String,
}

impl Facts {
    /// The kernel's random id for this boot, if it was read and has the form of one.
    pub fn boot_id(&self) -> Option<&str> {
        let id = self.boot_id.get().ok()?;
        let lengths = id.split('-').map(str::len);
        (lengths.eq([8, 4, 4, 4, 12]) && id.split('-').all(is_hex)).then_some(id)
    }

    /// The sandbox that the host itself has on record as its owner.
    pub fn owner(&self) -> Result<Option<&str>, String> {
        let Some(owner) = self.owner.get()? else {
            return Ok(None);
        };
        match owner.strip_prefix("sb-") {
            Some(digits) if digits.len() == 20 && is_hex(digits) => Ok(Some(owner)),
            _ => Err("the host's owner record is not a sandbox id".to_owned()),
        }
    }

    /// The container, if Docker lists exactly one and its ids are well formed.
    pub fn sole_container(&self) -> Option<Container> {
        let listing = self.containers.get().ok()?;
        let [only] = listing.items.as_slice() else {
            return None;
        };
        (listing.omitted == 0 && is_digest(&only.id) && is_image_id(&only.image)).then(|| {
            Container {
                id: only.id.clone(),
                image: only.image.clone(),
            }
        })
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && is_hex(text)
}

pub(super) fn is_image_id(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(is_digest)
}

/// An id as Docker prints it.
pub(super) fn short(id: &str) -> String {
    id.trim_start_matches("sha256:").chars().take(12).collect()
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Format(u32);

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        match format {
            1 => Ok(Self(format)),
            _ => Err(format!(
                "the facts are in format {format}, which this version of onehost cannot read"
            )),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Part<T> {
    Ok(T),
    Error(String),
}

impl<T> Default for Part<T> {
    fn default() -> Self {
        Self::Error("the probe did not collect it".to_owned())
    }
}

impl<T> Part<T> {
    pub fn get(&self) -> Result<&T, &str> {
        match self {
            Self::Ok(value) => Ok(value),
            Self::Error(cause) => Err(cause),
        }
    }
}

/// A list that may have been cut to fit the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Listing<T> {
    pub items: Vec<T>,
    pub omitted: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Daemon {
    pub version: String,
    pub root: String,
    pub swarm: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct DockerContainer {
    pub id: String,
    pub name: String,
    pub image: String,
    pub state: String,
    #[serde(default)]
    pub settings: Part<Settings>,
    /// The kernel's table, which only a container with processes has.
    #[serde(default)]
    pub mounts: Part<Listing<Mount>>,
}

impl fmt::Display for DockerContainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "container {} ({})", self.name, short(&self.id))
    }
}

/// The daemon's view of a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Settings {
    /// Zero unless it is running.
    pub pid: u32,
    /// Where the host has the container's root mounted. Empty with containerd's image store.
    pub layer: String,
    pub privileged: bool,
    pub pid_mode: String,
    pub ipc_mode: String,
    pub added_capabilities: Vec<String>,
    pub devices: Vec<String>,
    pub declared: Vec<Declared>,
}

/// A mount that somebody asked the daemon for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Declared {
    #[serde(rename = "type")]
    pub kind: String,
    pub source: String,
    pub target: String,
    pub writable: bool,
}

/// A line of `/proc/<pid>/mountinfo`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mount {
    pub device: String,
    /// What is mounted, as a path within its filesystem.
    pub root: String,
    pub target: String,
    pub writable: bool,
    pub propagation: Vec<String>,
    #[serde(rename = "type")]
    pub filesystem: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exposes: Option<Part<Exposed>>,
}

/// What a read-only mount gives access to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Exposed {
    pub kind: String,
    pub special: Vec<SpecialFile>,
    pub complete: bool,
}

/// A socket, pipe or device, by its path below a mount.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SpecialFile {
    pub path: String,
    pub kind: String,
}

/// The processes that share a cgroup, namespaces and root. Kernel threads are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ProcessGroup {
    /// Inside a Docker container, the container's own cgroup and nothing below it.
    pub cgroup: String,
    pub pid_ns: u64,
    pub mount_ns: u64,
    pub user_ns: u64,
    pub ipc_ns: u64,
    pub net_ns: u64,
    /// The device and inode of `/`. Empty inside a Docker container.
    pub root: String,
    /// The bounding set in hex. Empty outside a Docker container.
    pub capabilities: String,
    /// The lowest in the group.
    pub pid: u32,
    pub count: u32,
    /// The processes here that are some container's first.
    pub inits: Vec<u32>,
    pub programs: Vec<String>,
}

/// A runtime's entry for one container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub store: String,
    pub id: String,
}
