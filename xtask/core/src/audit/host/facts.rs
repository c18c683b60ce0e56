//! What the probe saw. `ami/scripts/probe.py` writes this format.
//!
//! A field that is absent either fails the parse or reads as "not collected". None has a harmless default.

use std::fmt;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::nft;
use super::probe_format::{
    FormatVersion, ProbeForm, bounded_containers, bounded_items, if_present, not_collected,
};
use crate::audit::Seen;
use crate::model::ids::{SandboxId, is_digest, is_image_id};

/// One host's raw facts, each part with its own error if it could not be read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Facts {
    format: FormatVersion,
    #[serde(default = "not_collected", with = "ProbeForm")]
    boot_id: Seen<String>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    owner: Seen<Option<String>>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) daemon: Seen<Daemon>,
    #[serde(default = "not_collected", serialize_with = "ProbeForm::serialize")]
    #[serde(deserialize_with = "bounded_containers")]
    pub(crate) containers: Seen<Listing<DockerContainer>>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) processes: Seen<Listing<ProcessGroup>>,
    /// The services that have a process in a namespace which is not the host's.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) services: Seen<Listing<Service>>,
    /// The host's own mounts of every filesystem that a container also has.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) host_mounts: Seen<Listing<Mount>>,
    /// The containers in every containerd namespace.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) containerd: Seen<Listing<RuntimeRecord>>,
    /// The containers that any runtime keeps on disk.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) stores: Seen<Listing<RuntimeRecord>>,
    /// Sensitive paths that this kernel does not have, and that so need no mask.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) absent_paths: Seen<Vec<String>>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) capacity: Seen<Capacity>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) firewall: Seen<nft::ListedRuleset>,
    /// The sockets of the host's own network namespace that take connections or datagrams.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub(crate) listeners: Seen<Listing<Listener>>,
}

/// A host's container, by ids that are safe to store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    pub id: String,
    pub image: String,
}

impl Facts {
    /// The sandbox that the host itself has on record as its owner.
    pub fn owner(&self) -> Result<Option<&str>, String> {
        let Some(owner) = self.owner.get()? else {
            return Ok(None);
        };
        match owner.parse::<SandboxId>() {
            Ok(_) => Ok(Some(owner)),
            Err(_) => Err("the host's owner record is not a sandbox id".to_owned()),
        }
    }

    /// Whether its one container has ended, or did so while it was probed. A host starts it again within seconds.
    pub fn is_restarting(&self) -> bool {
        let listed = self.containers.get().map_or(&[][..], |it| &it.items);
        let groups = self.processes.get().map_or(&[][..], |it| &it.items);
        let [only] = listed else { return false };
        let has_processes = groups.iter().any(|it| !it.inits.is_empty());
        let is_up = only.state == "running" && has_processes && only.held.get().is_ok();
        !is_up && only.state != "paused"
    }

    /// Whether Docker's whole listing has no container that is running.
    pub fn runs_no_container(&self) -> bool {
        let is_idle = |it: &DockerContainer| it.state != "running";
        (self.containers.get()).is_ok_and(|it| it.omitted == 0 && it.items.iter().all(is_idle))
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

/// An id as Docker prints it.
pub(crate) fn short(id: &str) -> String {
    id.trim_start_matches("sha256:").chars().take(12).collect()
}

/// A list that may have been cut to fit the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Listing<T> {
    #[serde(
        deserialize_with = "bounded_items",
        bound(deserialize = "T: Deserialize<'de>")
    )]
    pub items: Vec<T>,
    pub omitted: u32,
}

/// Docker's own settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Daemon {
    pub version: String,
    pub root: String,
    pub swarm: String,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub defaults: Seen<DaemonDefaults>,
}

/// What the daemon gives a container that does not ask.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DaemonDefaults {
    /// `default`, `builtin`, `unconfined`, or a custom profile's default action.
    pub seccomp: String,
    pub remaps_users: bool,
}

/// The host's memory in bytes, and its limit on processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Capacity {
    pub memory: i64,
    pub processes: i64,
}

/// A socket that takes connections or datagrams.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Listener {
    pub protocol: String,
    pub address: IpAddr,
    pub port: u16,
    /// The cgroup of a process that holds it. Empty for loopback, and where the kernel itself listens.
    pub cgroup: String,
}

/// A container that Docker lists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DockerContainer {
    pub id: String,
    pub name: String,
    pub image: String,
    pub state: String,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub settings: Seen<Settings>,
    /// The kernel's table, which only a container with processes has.
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub mounts: Seen<Listing<Mount>>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub enforced: Seen<EnforcedLimits>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub links: Seen<Vec<Link>>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub held: Seen<HeldFiles>,
}

/// What a container's processes hold, other than anonymous files and those on its own mounts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HeldFiles {
    #[serde(deserialize_with = "bounded_items")]
    pub files: Vec<HeldFile>,
    /// Whether it has descriptors that the kernel counts and does not show.
    pub hidden: bool,
    pub complete: bool,
}

/// A file that a container's process holds, by its path on the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HeldFile {
    /// `descriptor`, `working folder`, `root`, `program` or `shared mapping`.
    pub by: String,
    pub path: String,
    pub kind: String,
    /// A character device's major and minor numbers, and else empty.
    pub number: String,
    pub pid: u32,
}

/// A systemd service, with the kinds of namespace that its unit asks for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Service {
    pub unit: String,
    pub namespaces: Vec<String>,
    /// The processes that systemd started, and knows as its main ones.
    pub mains: Vec<u32>,
}

/// The kernel's view of a container's first process. A limit of -1 is none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EnforcedLimits {
    /// The lowest of the host's ids that its user namespace maps.
    pub lowest_user: u32,
    pub lowest_group: u32,
    pub memory: i64,
    pub processes: i64,
}

/// A container's interface, and the host's bridge at its other end, if there is one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Link {
    pub name: String,
    pub bridge: String,
}

impl fmt::Display for DockerContainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "container {:.100} ({})",
            self.name,
            short(&self.id)
        )
    }
}

/// The daemon's view of a container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// Zero unless it is running.
    pub pid: u32,
    /// Where the host has the container's root mounted. Empty with containerd's image store.
    pub layer: String,
    pub privileged: bool,
    pub pid_mode: String,
    pub ipc_mode: String,
    pub added_capabilities: Vec<String>,
    pub devices: Vec<String>,
    #[serde(deserialize_with = "bounded_items")]
    pub declared: Vec<DeclaredMount>,
    #[serde(default = "not_collected", with = "ProbeForm")]
    pub requested: Seen<RequestedOptions>,
}

/// The options that a container was made with. One that was not given is empty, or zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RequestedOptions {
    pub image: String,
    pub no_new_privileges: String,
    /// As in [`DaemonDefaults`].
    pub seccomp: String,
    pub network_mode: String,
    pub uts_mode: String,
    pub user_mode: String,
    pub memory: i64,
    pub processes: i64,
    pub published: Vec<PublishedPort>,
}

/// One of the container's ports that is published on this address of the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PublishedPort {
    pub address: String,
    pub port: String,
}

/// A mount that somebody asked the daemon for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeclaredMount {
    #[serde(rename = "type")]
    pub kind: String,
    pub source: String,
    pub target: String,
    pub writable: bool,
}

/// A line of `/proc/<pid>/mountinfo`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mount {
    pub device: String,
    /// What is mounted, as a path within its filesystem.
    pub root: String,
    pub target: String,
    pub writable: bool,
    pub propagation: Vec<String>,
    #[serde(rename = "type")]
    pub filesystem: String,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "if_present")]
    pub exposes: Option<Seen<ExposedFiles>>,
}

/// What a read-only mount gives access to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ExposedFiles {
    pub kind: String,
    pub special: Vec<SpecialFile>,
    pub complete: bool,
}

/// A socket, pipe or device, by its path below a mount.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SpecialFile {
    pub path: String,
    pub kind: String,
}

/// The processes that share a cgroup, namespaces and root. Kernel threads are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProcessGroup {
    /// Inside a Docker container, the container's own cgroup and nothing below it.
    pub cgroup: String,
    pub pid_ns: u64,
    pub mount_ns: u64,
    pub user_ns: u64,
    pub ipc_ns: u64,
    pub net_ns: u64,
    pub uts_ns: Option<u64>,
    /// The device and inode of `/`. Empty inside a Docker container.
    pub root: String,
    /// The bounding set in hex. Empty outside a Docker container.
    pub capabilities: String,
    /// As in `/proc/<pid>/status`, and likewise empty.
    pub no_new_privileges: Option<String>,
    pub seccomp: Option<String>,
    /// The lowest in the group.
    pub pid: u32,
    pub count: u32,
    /// The processes here that are some container's first.
    pub inits: Vec<u32>,
    /// Whether a service's main process is here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_main: bool,
    pub programs: Vec<String>,
}

/// A runtime's entry for one container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RuntimeRecord {
    pub store: String,
    pub id: String,
}
