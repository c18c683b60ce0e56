//! `one-container`: a host holds exactly one container, the expected one.

use std::collections::BTreeSet;

use super::Expected;
use crate::audit::Judgement;
use crate::audit::host::facts::{Daemon, DockerContainer, Facts, Listing, RuntimeRecord, short};
use crate::audit::host::problems::Problems;
use crate::audit::host::processes::Processes;

/// The host has exactly one container, the expected one, and no sign of any that Docker does not list.
pub fn one_container(facts: &Facts, expected: &Expected) -> Vec<Judgement> {
    let mut problems = Problems::default();
    let daemon = problems.read("Docker's settings", &facts.daemon);
    let containers = problems.list("Docker's list of containers", &facts.containers);
    let processes = Processes::read(facts, &mut problems);

    if let Some(daemon) = daemon.filter(|daemon| daemon.swarm != "inactive") {
        problems.fail(format!(
            "Docker's swarm mode is {}, so a manager can start containers here",
            daemon.swarm
        ));
    }
    let mut pass = String::new();
    if let Some(containers) = containers {
        judge_list(containers, expected, &mut problems);
        let unlisted =
            unlisted_containers(facts, daemon, containers, processes.as_ref(), &mut problems);
        for unlisted in unlisted {
            problems.fail(format!("Docker does not list {unlisted}"));
        }
        if let [only] = containers.items.as_slice() {
            pass = format!("{only} is the only container");
            if facts.sole_container().is_none() && containers.omitted == 0 {
                problems.unknown(format!("{only} has a malformed id or image id"));
            }
        }
    }
    problems.conclude(pass)
}

fn judge_list(containers: &Listing<DockerContainer>, expected: &Expected, problems: &mut Problems) {
    let total = containers.items.len() as u64 + u64::from(containers.omitted);
    for container in &containers.items {
        let state = &container.state;
        match &expected.container {
            Some(id) if *id != container.id => problems.fail(format!(
                "{container} is {state}, and is not the container that the host was admitted with ({})",
                short(id)
            )),
            None if total > 1 => problems.fail(format!(
                "{container} is {state}, and is one of {total} containers"
            )),
            _ => judge_expected(container, expected, problems),
        }
    }
    if total == 0 {
        problems.fail("the host has no container".to_owned());
    } else if containers.omitted > 0 {
        if total > 1 {
            problems.fail(format!("the host has {total} containers"));
        }
    } else if let Some(id) = &expected.container
        && containers.items.iter().all(|found| found.id != *id)
    {
        problems.fail(format!(
            "the container that the host was admitted with ({}) is gone",
            short(id)
        ));
    }
}

fn judge_expected(container: &DockerContainer, expected: &Expected, problems: &mut Problems) {
    if container.state != "running" {
        problems.fail(format!("{container} is {}, not running", container.state));
    }
    if let Some(image) = &expected.image
        && *image != container.image
    {
        problems.fail(format!(
            "{container} has the image {}, not {}",
            short(&container.image),
            short(image)
        ));
    }
}

/// Describes every sign of a container that Docker's list does not explain.
pub(super) fn unlisted_containers(
    facts: &Facts,
    daemon: Option<&Daemon>,
    containers: &Listing<DockerContainer>,
    processes: Option<&Processes>,
    problems: &mut Problems,
) -> Vec<String> {
    let mut unlisted = Vec::new();
    if let Some(processes) = processes {
        for group in processes.left_over(containers, problems) {
            unlisted.push(format!("the container around {group}"));
        }
        // Another daemon's stopped containers have no processes, and may be stored anywhere.
        for program in ["dockerd", "containerd"] {
            // A daemon runs copies of itself as helpers, but within its own cgroup.
            let cgroups: BTreeSet<_> = processes
                .groups
                .iter()
                .filter(|group| group.programs.iter().any(|name| name == program))
                .map(|group| group.cgroup.as_str())
                .collect();
            if cgroups.len() > 1 {
                let cgroups = Vec::from_iter(cgroups).join(" and ");
                unlisted.push(format!(
                    "the containers of a second {program} (it runs in {cgroups})"
                ));
            }
        }
    }

    let containerd = problems.list("containerd's list of containers", &facts.containerd);
    let stores = problems.list("the runtimes' stores", &facts.stores);
    if containers.omitted > 0 {
        return unlisted;
    }
    // Each listed container explains one record in containerd, and one in this daemon's own store.
    let ids = || -> BTreeSet<_> { containers.items.iter().map(|found| &found.id).collect() };
    let describe =
        |record: &RuntimeRecord| format!("container {} in {}", short(&record.id), record.store);
    if let Some(records) = containerd {
        let mut unclaimed = ids();
        let records = records.items.iter();
        unlisted.extend(
            records
                .filter(|record| !unclaimed.remove(&record.id))
                .map(describe),
        );
    }
    if let (Some(records), Some(daemon)) = (stores, daemon) {
        let (ids, own_store) = (ids(), format!("{}/containers", daemon.root));
        let records = records.items.iter();
        unlisted.extend(
            records
                .filter(|record| record.store != own_store || !ids.contains(&record.id))
                .map(describe),
        );
    }
    unlisted
}
