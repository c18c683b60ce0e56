//! `no-writable-host-mounts`: no container can write to any path of the host, its own layer aside.

use super::containers::unlisted_containers;
use super::mounts::{self, MountTable};
use super::{Expected, held, privileges};
use crate::audit::Judgement;
use crate::audit::host::facts::Facts;
use crate::audit::host::problems::Problems;
use crate::audit::host::processes::Processes;

/// No container on the host can write to any of its paths.
pub fn no_writable_host_mounts(facts: &Facts, expected: &Expected) -> Vec<Judgement> {
    let mut problems = Problems::default();
    let daemon = problems.read("Docker's settings", &facts.daemon);
    let processes = Processes::read(facts, &mut problems);
    let host_mounts = problems.list("the host's mount table", &facts.host_mounts);
    let absent_paths = problems.read("the kernel's paths", &facts.absent_paths);
    let Some(containers) = problems.list("Docker's list of containers", &facts.containers) else {
        return problems.conclude(String::new());
    };
    if containers.items.is_empty() {
        problems.unknown("there is no container to examine".to_owned());
    }
    for unlisted in
        unlisted_containers(facts, daemon, containers, processes.as_ref(), &mut problems)
    {
        problems.unknown(format!("could not examine the mounts of {unlisted}"));
    }

    let mut passes = Vec::new();
    let mut effort = mounts::MAX_EFFORT;
    for container in &containers.items {
        let what = format_args!("the settings of {container}");
        let Some(settings) = problems.read(what, &container.settings) else {
            continue;
        };
        let init = processes.as_ref().and_then(|all| all.init_of(container));
        let mounts = if settings.pid == 0 {
            problems.unknown(format!(
                "{container} is {}, so the kernel has no mount table to show for it",
                container.state
            ));
            None
        } else {
            let what = format_args!("the mount table of {container}");
            problems.list(what, &container.mounts)
        };

        let mut pass = format!("{container} can write to no path of the host");
        match (mounts, host_mounts, daemon, init, absent_paths) {
            (Some(mounts), Some(host), Some(daemon), Some(init), Some(absent))
                if mounts.omitted == 0
                    && host.omitted == 0
                    && mounts::spend_effort(&mut effort, &mounts.items, &host.items, settings) =>
            {
                let table = MountTable {
                    container,
                    settings,
                    mounts: &mounts.items,
                    host: &host.items,
                    docker_root: &daemon.root,
                    cgroup: &init.cgroup,
                    built_by_onehost: expected.built_by_onehost,
                };
                let tolerated = table.judge(&mut problems);
                table.judge_masks(absent, &mut problems);
                if !tolerated.is_empty() {
                    pass += &format!(" but Docker's own files for {}", tolerated.join(", "));
                }
            }
            _ => {
                if settings.pid != 0 {
                    problems.unknown(format!("{container} was judged by Docker's word alone"));
                }
                for declared in &settings.declared {
                    mounts::judge_declared(container, declared, &mut problems);
                }
            }
        }
        if settings.pid != 0 {
            held::judge(container, &mut problems);
        }
        privileges::judge(container, settings, processes.as_ref(), &mut problems);
        passes.push(pass);
    }
    problems.conclude(passes.join("; "))
}
