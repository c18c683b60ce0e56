//! `no-writable-host-mounts`: no container can write to any path of the host, its own layer aside.

use super::containers::strangers;
use super::facts::Facts;
use super::mounts::{self, MountTable};
use super::outcome::{Expected, Findings, Outcome};
use super::privileges;
use super::processes::Processes;

/// Examines every container on the host. One pass, or a failure or an unknown for each thing found.
pub fn no_writable_host_mounts(facts: &Facts, expected: &Expected) -> Vec<Outcome> {
    let mut findings = Findings::default();
    let daemon = findings.read("Docker's settings", &facts.daemon);
    let processes = Processes::read(facts, &mut findings);
    let host_mounts = findings.list("the host's mount table", &facts.host_mounts);
    let absent_paths = findings.read("the kernel's paths", &facts.absent_paths);
    let Some(containers) = findings.list("Docker's list of containers", &facts.containers) else {
        return findings.conclude(String::new());
    };
    if containers.items.is_empty() {
        findings.unknown("there is no container to examine".to_owned());
    }
    for stranger in strangers(facts, daemon, containers, processes.as_ref(), &mut findings) {
        findings.unknown(format!("could not examine the mounts of {stranger}"));
    }

    let mut passes = Vec::new();
    let mut effort = mounts::MOST_EFFORT;
    for container in &containers.items {
        let what = format_args!("the settings of {container}");
        let Some(settings) = findings.read(what, &container.settings) else {
            continue;
        };
        let init = processes.as_ref().and_then(|all| all.init_of(container));
        let mounts = if settings.pid == 0 {
            findings.unknown(format!(
                "{container} is {}, so the kernel has no mount table to show for it",
                container.state
            ));
            None
        } else {
            let what = format_args!("the mount table of {container}");
            findings.list(what, &container.mounts)
        };

        let mut pass = format!("{container} can write to no path of the host");
        match (mounts, host_mounts, daemon, init, absent_paths) {
            (Some(mounts), Some(host), Some(daemon), Some(init), Some(absent))
                if mounts.omitted == 0
                    && host.omitted == 0
                    && mounts::afford(&mut effort, &mounts.items, &host.items, settings) =>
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
                let tolerated = table.judge(&mut findings);
                table.judge_masks(absent, &mut findings);
                if !tolerated.is_empty() {
                    pass += &format!(" but Docker's own files for {}", tolerated.join(", "));
                }
            }
            _ => {
                if settings.pid != 0 {
                    findings.unknown(format!("{container} was judged by Docker's word alone"));
                }
                for declared in &settings.declared {
                    mounts::judge_declared(container, declared, &mut findings);
                }
            }
        }
        privileges::judge(container, settings, processes.as_ref(), &mut findings);
        passes.push(pass);
    }
    findings.conclude(passes.join("; "))
}
