//! Goes through a host's containers, with what Docker and the kernel say of each.

use crate::audit::Judgement;
use crate::audit::host::facts::{
    DockerContainer, EnforcedLimits, Facts, ProcessGroup, RequestedOptions, Settings,
};
use crate::audit::host::problems::Problems;
use crate::audit::host::processes::Processes;

/// One container, as Docker and the kernel each describe it.
pub(super) struct ContainerView<'a> {
    pub container: &'a DockerContainer,
    pub settings: &'a Settings,
    pub requested: &'a RequestedOptions,
    /// `None` if the kernel shows no process of it. That gap is already recorded, so the check cannot pass.
    pub live: Option<LiveProcesses<'a>>,
}

/// A running container's place in the process table.
pub(super) struct LiveProcesses<'a> {
    pub init: &'a ProcessGroup,
    pub all: &'a Processes<'a>,
}

impl<'a> LiveProcesses<'a> {
    /// Every group of processes in the container's cgroup.
    pub(super) fn groups(&self) -> impl Iterator<Item = &'a ProcessGroup> {
        let groups = self.all.groups.iter();
        groups.filter(|group| group.cgroup == self.init.cgroup)
    }
}

impl<'a> ContainerView<'a> {
    pub(super) fn enforced(&self, problems: &mut Problems) -> Option<&'a EnforcedLimits> {
        self.live.as_ref()?;
        let what = format_args!("what the kernel enforces on {}", self.container);
        problems.read(what, &self.container.enforced)
    }

    /// The first group for which a line of `/proc/<pid>/status` has one of the `bad` values.
    pub(super) fn group_with(
        &self,
        line: fn(&ProcessGroup) -> &Option<String>,
        (good, bad): (&str, &[&str]),
        problems: &mut Problems,
    ) -> Option<&'a ProcessGroup> {
        let mut found = None;
        for group in self.live.iter().flat_map(LiveProcesses::groups) {
            match line(group).as_deref() {
                Some(value) if value == good => {}
                Some(value) if bad.contains(&value) => found = found.or(Some(group)),
                _ => problems.unknown(format!(
                    "could not read the status of {}: {group}",
                    self.container
                )),
            }
        }
        found
    }
}

/// `judge` records what is wrong with one container, and returns what is to be said of it if nothing is.
pub(super) fn each_container(
    facts: &Facts,
    judge: impl Fn(&ContainerView, &mut Problems) -> String,
) -> Vec<Judgement> {
    let mut problems = Problems::default();
    let processes = Processes::read(facts, &mut problems);
    let Some(containers) = problems.list("Docker's list of containers", &facts.containers) else {
        return problems.conclude(String::new());
    };
    if containers.items.is_empty() {
        problems.unknown("there is no container to examine".to_owned());
    }
    if let Some(all) = &processes {
        all.doubt_unlisted(containers, &mut problems);
    }

    let mut passes = Vec::new();
    for container in &containers.items {
        let what = format!("the settings of {container}");
        let Some(settings) = problems.read(&what, &container.settings) else {
            continue;
        };
        let Some(requested) = problems.read(&what, &settings.requested) else {
            continue;
        };
        let live = processes.as_ref().and_then(|all| {
            let init = all.init_of(container)?;
            Some(LiveProcesses { init, all })
        });
        if let Some(LiveProcesses { init, all }) = &live {
            for group in all.groups.iter().filter(|it| all.is_visiting(it, init)) {
                problems.unknown(format!(
                    "{container} has processes outside its cgroup: {group}"
                ));
            }
        }
        if live.is_none() {
            problems.unknown(format!(
                "{container} is {}, and the kernel shows no process of it",
                container.state
            ));
        }
        let view = ContainerView {
            container,
            settings,
            requested,
            live,
        };
        passes.push(format!("{container} {}", judge(&view, &mut problems)));
    }
    problems.conclude(passes.join("; "))
}
