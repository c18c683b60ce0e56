//! The checks of how each container is hardened. Docker's settings can show a failure, but a pass needs the kernel's.

use super::Expected;
use super::privileges::{self, DOCKERS_DEFAULTS};
use super::view::{ContainerView, each_container};
use crate::audit::Judgement;
use crate::audit::host::facts::{Facts, ProcessGroup, short};
use crate::model::ids::is_image_id;

/// As `ami/rootfs/usr/local/lib/onehost/container.sh` gives them.
const SANDBOX_CAPABILITIES: &str = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID";
/// How Go, and so Docker, spells false.
const FALSE: [&str; 6] = ["0", "f", "F", "false", "False", "FALSE"];
/// Ids below this belong to the host's root and its system accounts.
const FIRST_ORDINARY_ID: u32 = 1000;

/// No container is privileged or can gain privileges.
pub fn container_privileges(facts: &Facts, _: &Expected) -> Vec<Judgement> {
    each_container(facts, |it, problems| {
        let (container, option) = (it.container, &it.requested.no_new_privileges);
        if it.settings.privileged {
            problems.fail(format!("{container} is privileged"));
        }
        let open = it.group_with(|group| &group.no_new_privileges, ("1", &["0"]), problems);
        if FALSE.contains(&option.as_str()) {
            problems.fail(format!(
                "{container} can gain privileges: no-new-privileges={option} overrides any setting of the daemon's"
            ));
        } else if let Some(group) = open {
            let why = match option.as_str() {
                "" => "neither it nor the daemon sets no-new-privileges",
                _ => "it asks for no-new-privileges, but the kernel does not have that",
            };
            problems.fail(format!("{container} can gain privileges: {why} ({group})"));
        }
        let by = match option.as_str() {
            "" => "the daemon's setting",
            _ => "its own option",
        };
        format!("is not privileged, and by {by} cannot gain privileges")
    })
}

/// No container has a capability beyond a sandbox's, or on another's host beyond Docker's defaults.
pub fn container_capabilities(facts: &Facts, expected: &Expected) -> Vec<Judgement> {
    let (allowed, whose) = match expected.built_by_onehost {
        true => (SANDBOX_CAPABILITIES, "a sandbox's"),
        false => (DOCKERS_DEFAULTS, "Docker's defaults"),
    };
    each_container(facts, |it, problems| {
        let container = it.container;
        let mut held = privileges::added(it.settings);
        if let Some(live) = &it.live {
            held.extend(privileges::attainable(
                container, live.init, live.all, problems,
            ));
        }
        held.retain(|name| !allowed.split(' ').any(|it| it == name));
        if it.settings.privileged {
            problems.fail(format!(
                "{container} is privileged, so it has every capability"
            ));
        } else if !held.is_empty() {
            let held = Vec::from_iter(held).join(", ");
            problems.fail(format!(
                "{container} has capabilities beyond {whose}: {held}"
            ));
        }
        format!("has no capability beyond {whose}")
    })
}

/// No container shares a namespace with the host or with another container.
pub fn container_namespaces(facts: &Facts, _: &Expected) -> Vec<Judgement> {
    type Namespace = fn(&ProcessGroup) -> Option<u64>;
    each_container(facts, |it, problems| {
        let container = it.container;
        let kinds: [(&str, &str, Namespace); 5] = [
            ("PID", &it.settings.pid_mode, |group| Some(group.pid_ns)),
            ("IPC", &it.settings.ipc_mode, |group| Some(group.ipc_ns)),
            ("network", &it.requested.network_mode, |group| {
                Some(group.net_ns)
            }),
            ("UTS", &it.requested.uts_mode, |group| group.uts_ns),
            ("mount", "", |group| Some(group.mount_ns)),
        ];
        for (kind, mode, of) in kinds {
            let mut the_hosts = mode == "host";
            let mut anothers = mode.starts_with("container:");
            if let Some(live) = &it.live {
                let own: Vec<_> = live.groups().map(of).collect();
                if own.contains(&None) || of(live.all.host).is_none() {
                    problems.unknown(format!(
                        "could not read the {kind} namespace of {container}"
                    ));
                    continue;
                }
                the_hosts |= own.contains(&of(live.all.host));
                anothers |= live.all.groups.iter().any(|other| {
                    !other.inits.is_empty()
                        && other.cgroup != live.init.cgroup
                        && of(other) == of(live.init)
                });
            }
            if the_hosts {
                problems.fail(format!("{container} shares the host's {kind} namespace"));
            } else if anothers {
                problems.fail(format!(
                    "{container} shares its {kind} namespace with another container"
                ));
            }
        }
        "has its own PID, IPC, network, UTS and mount namespaces".to_owned()
    })
}

/// Every container runs under a seccomp profile that refuses the calls that it does not list.
pub fn container_seccomp(facts: &Facts, _: &Expected) -> Vec<Judgement> {
    each_container(facts, |it, problems| {
        let container = it.container;
        let unfiltered = it.group_with(|group| &group.seccomp, ("2", &["0"]), problems);
        let (profile, whose) = match it.requested.seccomp.as_str() {
            "" if it.settings.privileged => (Some("unconfined"), "privileged mode's"),
            "" => {
                let daemon = problems.read("Docker's settings", &facts.daemon);
                let defaults =
                    daemon.and_then(|it| problems.read("Docker's defaults", &it.defaults));
                (defaults.map(|it| it.seccomp.as_str()), "the daemon's")
            }
            own => (Some(own), "its own"),
        };
        // The kernel says that there is a filter, but not whose it is or what it lets through.
        match (profile, unfiltered) {
            (Some("unconfined"), _) => problems.fail(format!(
                "{container} has no seccomp profile: {whose} setting is unconfined"
            )),
            (_, Some(group)) => {
                problems.fail(format!("{container} has no seccomp filter on {group}"))
            }
            (Some("SCMP_ACT_ALLOW" | "SCMP_ACT_LOG"), _) => problems.fail(format!(
                "{container} has a seccomp profile, {whose}, \
                 that allows every call that it does not list"
            )),
            (Some("default" | "builtin"), _) => {
                return "runs under Docker's default seccomp profile".to_owned();
            }
            (
                Some(
                    "SCMP_ACT_ERRNO"
                    | "SCMP_ACT_TRAP"
                    | "SCMP_ACT_KILL"
                    | "SCMP_ACT_KILL_THREAD"
                    | "SCMP_ACT_KILL_PROCESS",
                )
                | None,
                _,
            ) => {}
            (Some(other), _) => problems.unknown(format!(
                "{container} has a seccomp profile whose default action is {other:?}"
            )),
        }
        format!(
            "runs under a custom seccomp profile, {whose}, that refuses every call that it does not list"
        )
    })
}

/// The kernel limits every container's memory and processes to less than the host has.
pub fn container_limits(facts: &Facts, _: &Expected) -> Vec<Judgement> {
    each_container(facts, |it, problems| {
        let container = it.container;
        let capacity = problems.read("the host's capacity", &facts.capacity);
        let Some((enforced, capacity)) = it.enforced(problems).zip(capacity) else {
            return String::new();
        };
        for (what, limit, asked, all) in [
            (
                "memory",
                enforced.memory,
                it.requested.memory,
                capacity.memory,
            ),
            (
                "processes",
                enforced.processes,
                it.requested.processes,
                capacity.processes,
            ),
        ] {
            if limit >= 0 && limit >= all {
                problems.fail(format!(
                    "{container} has a limit on {what} that is no less than all that the host has"
                ));
            } else if limit < 0 && asked > 0 {
                problems.fail(format!("{container} has no limit on {what} in the kernel, though Docker was asked for one"));
            } else if limit < 0 {
                problems.fail(format!("{container} has no limit on {what}"));
            }
        }
        let mebibytes = enforced.memory >> 20;
        format!(
            "is limited to {mebibytes} MiB and {} processes",
            enforced.processes
        )
    })
}

/// No container's user or group is root or a system account on the host.
pub fn user_remapping(facts: &Facts, _: &Expected) -> Vec<Judgement> {
    each_container(facts, |it, problems| {
        let container = it.container;
        let enforced = it.enforced(problems);
        let lowest = enforced.map(|it| it.lowest_user.min(it.lowest_group));
        let unmapped = it.live.as_ref().and_then(|live| {
            live.groups()
                .find(|group| group.user_ns == live.all.host.user_ns)
        });
        if let Some(why) = opted_out(facts, it).filter(|_| unmapped.is_some() || it.live.is_none())
        {
            problems.fail(format!("{container} has the host's own users: {why}"));
        } else if let Some(group) = unmapped {
            problems.fail(format!("{container} has the host's own users in {group}"));
        } else if let Some(id) = lowest.filter(|id| *id < FIRST_ORDINARY_ID) {
            problems.fail(format!(
                "{container} has a user or group that is {id} on the host"
            ));
        }
        format!(
            "has only users and groups that are {} or above on the host",
            lowest.unwrap_or_default()
        )
    })
}

fn opted_out(facts: &Facts, it: &ContainerView) -> Option<&'static str> {
    if it.requested.user_mode == "host" {
        return Some("it was made with --userns host");
    }
    let defaults = facts.daemon.get().ok()?.defaults.get().ok()?;
    (!defaults.remaps_users).then_some("the daemon does not set userns-remap")
}

/// Every container has the expected image, or a pinned one. The kernel knows nothing of images, so this rests on
/// Docker.
pub fn container_image(facts: &Facts, expected: &Expected) -> Vec<Judgement> {
    each_container(facts, |it, problems| {
        let (container, reference) = (it.container, &it.requested.image);
        let image = short(&container.image);
        let id = container.image.trim_start_matches("sha256:");
        let digits = reference.trim_start_matches("sha256:");
        let by_id = digits.len() >= 12 && id.starts_with(digits);
        let by_digest = reference
            .split_once('@')
            .is_some_and(|(_, digest)| is_image_id(digest));
        match &expected.image {
            _ if !is_image_id(&container.image) => {
                problems.unknown(format!("{container} has a malformed image id"))
            }
            Some(wanted) if *wanted == container.image => {
                return format!("has the image {image}, which the host's own image was built with");
            }
            Some(wanted) => problems.fail(format!(
                "{container} has the image {image}, where the host's own image was built with {}",
                short(wanted)
            )),
            None if expected.built_by_onehost => problems.unknown(format!(
                "{container} has the image {image}, and nothing says which is expected"
            )),
            None if by_id || by_digest => {}
            None => problems.fail(format!(
                "{container} was made from {reference}, a name that can be moved to another image"
            )),
        }
        format!("was made from {reference}, which pins its image")
    })
}
