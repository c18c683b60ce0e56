//! Ways to write to the host that need no mount.

use std::collections::BTreeSet;

use crate::audit::host::facts::{DockerContainer, ProcessGroup, Settings};
use crate::audit::host::problems::Problems;
use crate::audit::host::processes::Processes;

/// Linux's capabilities, in the order of their bits.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID \
    SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER \
    SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE \
    SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN \
    SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE";

pub(super) const DOCKERS_DEFAULTS: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD \
    NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
/// Like the defaults, these give no path to the host's files.
const HARMLESS: &str =
    "IPC_LOCK IPC_OWNER LEASE NET_ADMIN NET_BROADCAST SYS_NICE SYS_PTRACE SYS_RESOURCE";

/// What the daemon admits to and what the kernel shows both count.
pub(super) fn judge(
    container: &DockerContainer,
    settings: &Settings,
    processes: Option<&Processes>,
    problems: &mut Problems,
) {
    if settings.privileged {
        return problems.fail(format!(
            "{container} is privileged, so it can write to the host's disks in /dev"
        ));
    }
    for device in &settings.devices {
        problems.fail(format!("{container} is given the host's device {device}"));
    }

    let mut host_pid = settings.pid_mode == "host";
    let mut host_ipc = settings.ipc_mode == "host";
    let mut capabilities = added(settings);
    if let Some(all) = processes
        && let Some(init) = all.init_of(container)
    {
        // The probe waits for `docker exec` to settle, so this has stayed.
        for group in all.groups.iter().filter(|it| all.is_visiting(it, init)) {
            problems.unknown(format!("{container} was entered from the host, with privileges that were not examined: {group}"));
        }
        for group in all.groups.iter().filter(|it| it.cgroup == init.cgroup) {
            host_pid |= group.pid_ns == all.host.pid_ns;
            host_ipc |= group.ipc_ns == all.host.ipc_ns;
            if group.mount_ns != init.mount_ns {
                problems.unknown(format!(
                    "{container} has a second mount table, which was not examined: {group}"
                ));
            }
        }
        capabilities.extend(attainable(container, init, all, problems));
    }

    if host_pid {
        problems.fail(format!(
            "{container} shares the host's PID namespace, where /proc/<pid>/root leads to the host's files"
        ));
    }
    if host_ipc {
        problems.fail(format!(
            "{container} shares the host's IPC namespace, and so its shared memory"
        ));
    }
    let harmless = || DOCKERS_DEFAULTS.split(' ').chain(HARMLESS.split(' '));
    capabilities.retain(|name| !harmless().any(|it| it == name));
    if !capabilities.is_empty() {
        problems.fail(format!(
            "{container} has capabilities that can mount or reach past its mounts: {}",
            Vec::from_iter(capabilities).join(", ")
        ));
    }
}

/// The capabilities that Docker was asked to add.
pub(super) fn added(settings: &Settings) -> BTreeSet<String> {
    let names = settings.added_capabilities.iter();
    names
        .map(|name| name.to_uppercase().trim_start_matches("CAP_").to_owned())
        .collect()
}

/// The capabilities that some process of the container has, or can get.
pub(super) fn attainable(
    container: &DockerContainer,
    init: &ProcessGroup,
    all: &Processes,
    problems: &mut Problems,
) -> impl Iterator<Item = String> + use<> {
    let mut bits = 0;
    for group in all.groups.iter().filter(|it| it.cgroup == init.cgroup) {
        // In a user namespace that the sandbox made for itself, capabilities gain it nothing.
        if [init.user_ns, all.host.user_ns].contains(&group.user_ns) {
            match u64::from_str_radix(&group.capabilities, 16) {
                Ok(more) => bits |= more,
                Err(_) => problems.unknown(format!(
                    "could not read the capabilities of {container}: {group}"
                )),
            }
        }
    }
    names(bits)
}

fn names(bits: u64) -> impl Iterator<Item = String> {
    (0..64).filter(move |bit| bits >> bit & 1 == 1).map(|bit| {
        let name = CAPABILITIES.split(' ').nth(bit);
        name.map_or_else(|| format!("number {bit}"), str::to_owned)
    })
}
