//! Explains each of a container's mounts. The kernel's table decides, and the daemon's list explains.

use crate::audit::Seen;
use crate::audit::host::facts::{DeclaredMount, DockerContainer, Mount, Settings};
use crate::audit::host::probe_format::not_collected;
use crate::audit::host::problems::Problems;

/// Under user remapping a container cannot make these, so the runtime binds the host's.
const HARMLESS_DEVICES: [&str; 6] = [
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/tty",
    "/dev/urandom",
    "/dev/zero",
];
const INIT_PATHS: [&str; 3] = [
    "/sbin/docker-init",
    "/usr/sbin/docker-init",
    "/usr/bin/docker-init",
];
const DOCKERS_FILES: [&str; 3] = ["/etc/hostname", "/etc/hosts", "/etc/resolv.conf"];
/// Filesystems on which read-only means what it says. On the host's `/proc`, for one, links lead out.
const PLAIN_FILESYSTEMS: [&str; 12] = [
    "btrfs", "erofs", "ext2", "ext3", "ext4", "iso9660", "overlay", "squashfs", "tmpfs", "vfat",
    "xfs", "zfs",
];
/// Host-wide controls, which must be read-only or hidden.
const READ_ONLY_PATHS: [&str; 5] = [
    "/proc/bus",
    "/proc/fs",
    "/proc/irq",
    "/proc/sys",
    "/proc/sysrq-trigger",
];
const MASKED_PATHS: [&str; 5] = [
    "/proc/acpi",
    "/proc/kcore",
    "/proc/keys",
    "/proc/scsi",
    "/sys/firmware",
];

/// Bounds the comparisons that one host can cost the audit. It is enough for a container with about 200 binds.
pub(super) const MAX_EFFORT: usize = 50_000_000;

/// Takes the worst cost of explaining these mounts from `effort`. False if that much is not left.
pub(super) fn spend_effort(
    effort: &mut usize,
    mounts: &[Mount],
    host: &[Mount],
    settings: &Settings,
) -> bool {
    let declared = &settings.declared;
    let lengths = mounts
        .iter()
        .chain(host)
        .map(|it| it.root.len() + it.target.len() + it.device.len());
    let lengths = lengths.chain(declared.iter().map(|it| it.source.len() + it.target.len()));
    let factors = [
        mounts.len(),
        declared.len() + 1,
        mounts.len() + host.len(),
        lengths.max().unwrap_or(0) / 128 + 1,
    ];
    let cost = factors.into_iter().fold(1, usize::saturating_mul);
    effort
        .checked_sub(cost)
        .map(|left| *effort = left)
        .is_some()
}

/// A running container's whole mount table, with all that is needed to explain it.
pub(super) struct MountTable<'a> {
    pub container: &'a DockerContainer,
    pub settings: &'a Settings,
    pub mounts: &'a [Mount],
    pub host: &'a [Mount],
    pub docker_root: &'a str,
    pub cgroup: &'a str,
    pub built_by_onehost: bool,
}

impl<'a> MountTable<'a> {
    /// Returns the targets of Docker's own writable files, where those are tolerated.
    pub(super) fn judge(&self, problems: &mut Problems) -> Vec<&'a str> {
        let container = self.container;
        let mut seen = Vec::new();
        let mut dockers_files = Vec::new();
        for mount in self.mounts.iter().filter(|mount| !self.is_standard(mount)) {
            let declared = self.declaration_of(mount);
            seen.extend(declared.map(|declared| &declared.target));
            if declared.is_none() && self.is_dockers_file(mount) {
                dockers_files.push(mount.target.as_str());
            } else {
                self.judge_mount(mount, declared, problems);
            }
        }
        // What was asked for but is not mounted now would be back at the next start.
        for declared in &self.settings.declared {
            if !seen.contains(&&declared.target) {
                judge_declared(container, declared, problems);
            }
        }
        dockers_files.sort_unstable();
        if self.built_by_onehost && !dockers_files.is_empty() {
            problems.fail(format!(
                "{container} can write to Docker's own files in {} on the host, at {}",
                self.own_folder(),
                dockers_files.join(", ")
            ));
        }
        dockers_files
    }

    /// Fails a container that lacks a mask or a read-only mount over one of the host's controls.
    pub(super) fn judge_masks(&self, absent: &[String], problems: &mut Problems) {
        let container = self.container;
        let at = |path: &'static str| self.mounts.iter().filter(move |mount| mount.target == path);
        // With none, this is a chroot's partial view. With two, the upper one hides the masks.
        for path in ["/", "/proc", "/sys"] {
            let count = at(path).count();
            if count != 1 {
                problems.unknown(format!("{container} has {count} mounts at {path}, not one"));
            }
        }
        let writable = READ_ONLY_PATHS
            .into_iter()
            .filter(|path| !at(path).any(|mount| !mount.writable || self.is_mask(mount)));
        let unmasked = MASKED_PATHS
            .into_iter()
            .filter(|path| !at(path).any(|mount| self.is_mask(mount)));
        let open: Vec<_> = writable
            .chain(unmasked)
            .filter(|path| !absent.iter().any(|absent| absent == path))
            .collect();
        if !open.is_empty() {
            problems.fail(format!(
                "{container} has the host's {} writable or unmasked",
                open.join(", ")
            ));
        }
    }

    /// The allow-list: what a runtime gives a container that asked for nothing of the host's.
    fn is_standard(&self, mount: &Mount) -> bool {
        let target = mount.target.as_str();
        let own = self.is_own(mount);
        let whole = own && mount.root == "/";
        self.is_mask(mount)
            || (HARMLESS_DEVICES.contains(&target) && self.is_device(mount, target))
            || (INIT_PATHS.contains(&target) && is_read_only_file(mount))
            || match (mount.filesystem.as_str(), target) {
                ("overlay", "/") => self.is_own_layer(mount),
                ("proc", "/proc") | ("devpts", "/dev/pts") | ("mqueue", "/dev/mqueue") => whole,
                ("proc", _) => own && !mount.writable && target == join("/proc", &mount.root),
                ("devpts", "/dev/console") => own,
                ("sysfs", "/sys") => !mount.writable,
                ("cgroup" | "cgroup2", _) => {
                    below(target, "/sys/fs/cgroup").is_some()
                        && (!mount.writable || mount.root == self.cgroup)
                }
                // A shareable /dev/shm is made on the host, but for this container alone.
                ("tmpfs", "/dev/shm") if !own => self
                    .host_paths(mount)
                    .eq([join(&self.own_folder(), "/mounts/shm")]),
                ("tmpfs", "/dev" | "/dev/shm" | "/sys/fs/cgroup") => whole,
                ("tmpfs", _) => whole && self.is_declared_tmpfs(target),
                _ => false,
            }
    }

    /// Whether the filesystem was made for the container. Type alone cannot tell: hosts have tmpfs too.
    fn is_own(&self, mount: &Mount) -> bool {
        let bound =
            |declared: &DeclaredMount| declared.kind != "tmpfs" && declared.target == mount.target;
        self.host.iter().all(|host| host.device != mount.device)
            && !self.settings.declared.iter().any(bound)
    }

    fn is_declared_tmpfs(&self, target: &str) -> bool {
        // The kernel reports targets with links resolved, and nearly every image links /var/run to /run.
        let linked = below(target, "/run").map(|_| join("/var", target));
        self.settings.declared.iter().any(|declared| {
            declared.kind == "tmpfs"
                && (declared.target == target || Some(&declared.target) == linked.as_ref())
        })
    }

    fn is_own_layer(&self, mount: &Mount) -> bool {
        let snapshot = format!(
            "{}/rootfs/overlayfs/{}",
            self.docker_root, self.container.id
        );
        mount.root == "/"
            && self
                .host_paths(mount)
                .any(|path| path == self.settings.layer || path == snapshot)
    }

    /// Whether the mount is the device node `path`, from the host's `/dev` or the container's.
    fn is_device(&self, mount: &Mount, path: &str) -> bool {
        let mut tables = self.host.iter().chain(self.mounts);
        join("/dev", &mount.root) == path
            && tables
                .any(|dev| dev.target == "/dev" && dev.root == "/" && dev.device == mount.device)
    }

    /// A file is masked by `/dev/null`, and a folder by an empty read-only tmpfs.
    fn is_mask(&self, mount: &Mount) -> bool {
        let empty = mount.filesystem == "tmpfs" && !mount.writable && self.is_own(mount);
        (mount.target.starts_with("/proc/") || mount.target.starts_with("/sys/"))
            && (empty || self.is_device(mount, "/dev/null"))
    }

    fn own_folder(&self) -> String {
        format!("{}/containers/{}", self.docker_root, self.container.id)
    }

    /// Recognised by where it comes from, since anybody can bind something else over the same target.
    fn is_dockers_file(&self, mount: &Mount) -> bool {
        DOCKERS_FILES.contains(&mount.target.as_str())
            && mount.target.strip_prefix("/etc").is_some_and(|name| {
                let source = join(&self.own_folder(), name);
                self.host_paths(mount).any(|path| path == source)
            })
    }

    /// Every path by which the host reaches what is mounted.
    fn host_paths(&self, mount: &Mount) -> impl Iterator<Item = String> {
        self.host
            .iter()
            .filter(|host| host.device == mount.device)
            .filter_map(|host| Some(join(&host.target, below(&mount.root, &host.root)?)))
    }

    /// The request behind a mount: by target, or else by source, since a link can move the target.
    fn declaration_of(&self, mount: &Mount) -> Option<&'a DeclaredMount> {
        let all = || {
            self.settings
                .declared
                .iter()
                .filter(|it| it.kind != "tmpfs")
        };
        let is_mounted = |target: &str| self.mounts.iter().any(|other| other.target == target);
        all().find(|it| it.target == mount.target).or_else(|| {
            all().find(|it| {
                !is_mounted(&it.target) && self.host_paths(mount).any(|path| path == it.source)
            })
        })
    }

    fn judge_mount(
        &self,
        mount: &Mount,
        declared: Option<&DeclaredMount>,
        problems: &mut Problems,
    ) {
        let (container, target) = (self.container, &mount.target);
        let source = self
            .host_paths(mount)
            .next()
            .or_else(|| declared.map(|declared| declared.source.clone()));
        let what = match &source {
            Some(path) => format!("{path} on the host"),
            None => format!("a {} filesystem", mount.filesystem),
        };
        // A bind brings along whatever the host has mounted below its source.
        let parent = self.settings.declared.iter().find(|parent| {
            below(target, &parent.target).is_some_and(|rest| {
                self.host_paths(mount)
                    .any(|path| path == join(&parent.source, rest))
            })
        });
        let asked_for = declared.or(parent);

        let fault = match asked_for {
            _ if target == "/" && mount.filesystem != "overlay" => {
                return problems.unknown(format!(
                    "{container} has its root on {}, where its own layer cannot be recognised",
                    mount.filesystem
                ));
            }
            Some(parent) if mount.writable && declared.is_none() => format!(
                "can write to {what}, at {target}, below its mount at {}",
                parent.target
            ),
            Some(it) if it.kind != "bind" => format!("has a {} from {what}, at {target}", it.kind),
            Some(it) if mount.writable || it.writable => {
                format!("can write to {what}, at {target}")
            }
            None if mount.writable => {
                format!("can write to {what}, at {target}, which is not among Docker's mounts")
            }
            None => format!("has {what} at {target}, which is not among Docker's mounts"),
            Some(_) if mount.propagation.iter().any(|tag| tag != "unbindable") => format!(
                "has {what} at {target}, with propagation that would bring in a later writable mount"
            ),
            Some(_) if !PLAIN_FILESYSTEMS.contains(&mount.filesystem.as_str()) => format!(
                "has {what} at {target}, of type {}, which read-only is not known to make safe",
                mount.filesystem
            ),
            Some(_) => return self.judge_exposed(mount, &source.unwrap_or_default(), problems),
        };
        problems.fail(format!("{container} {fault}"));
    }

    /// Sockets, pipes and devices can be written through a read-only mount.
    fn judge_exposed(&self, mount: &Mount, source: &str, problems: &mut Problems) {
        let (container, target) = (self.container, &mount.target);
        let what = format!("what {container} has at {target}, from {source} on the host");
        let absent = not_collected();
        let part = mount.exposes.as_ref().unwrap_or(&absent);
        let Some(exposed) = problems.read(&what, part) else {
            return;
        };
        let itself = (!["file", "folder"].contains(&exposed.kind.as_str()))
            .then_some((exposed.kind.as_str(), ""));
        let inside = exposed.special.iter();
        let special = inside.map(|file| (file.kind.as_str(), file.path.as_str()));
        for (kind, path) in itself.into_iter().chain(special) {
            problems.fail(format!(
                "{container} can write to the {kind} {} on the host, at {}, though the mount is read-only",
                join(source, path),
                join(target, path)
            ));
        }
        if !exposed.complete {
            problems.unknown(format!("could not search all of {what}"));
        }
    }
}

/// Judges a mount by Docker's settings alone, which can show a failure but never a pass.
pub(super) fn judge_declared(
    container: &DockerContainer,
    declared: &DeclaredMount,
    problems: &mut Problems,
) {
    let DeclaredMount { source, target, .. } = declared;
    match (declared.kind.as_str(), declared.writable) {
        ("tmpfs", _) | ("bind", false) => {}
        ("bind", true) => problems.fail(format!(
            "{container} is set to write to {source} on the host, at {target}"
        )),
        (kind, _) => problems.fail(format!(
            "{container} has a {kind} from {source} on the host, at {target}"
        )),
    }
}

fn is_read_only_file(mount: &Mount) -> bool {
    let is_file = matches!(&mount.exposes, Some(Seen::Value(exposed)) if exposed.kind == "file");
    is_file && !mount.writable
}

/// What remains of `path` if it is `folder` or lies below it: nothing, or something that starts with `/`.
fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/'))
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn join(folder: &str, rest: &str) -> String {
    match rest {
        "" | "/" => folder.to_owned(),
        _ => format!("{}{rest}", folder.trim_end_matches('/')),
    }
}
