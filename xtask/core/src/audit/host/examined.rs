//! Goes through a host's containers, with what Docker and the kernel say of each.

use super::facts::{DockerContainer, Enforced, Facts, ProcessGroup, Requested, Settings};
use super::outcome::{Findings, Outcome};
use super::processes::Processes;

pub(super) struct Examined<'a> {
    pub container: &'a DockerContainer,
    pub settings: &'a Settings,
    pub requested: &'a Requested,
    /// `None` if the kernel has nothing to show. That gap is on record, so only a fault is left to find.
    pub live: Option<Live<'a>>,
}

pub(super) struct Live<'a> {
    pub init: &'a ProcessGroup,
    pub all: &'a Processes<'a>,
}

impl<'a> Live<'a> {
    /// Every group of processes in the container's cgroup.
    pub fn groups(&self) -> impl Iterator<Item = &'a ProcessGroup> {
        let groups = self.all.groups.iter();
        groups.filter(|group| group.cgroup == self.init.cgroup)
    }
}

impl<'a> Examined<'a> {
    pub fn enforced(&self, findings: &mut Findings) -> Option<&'a Enforced> {
        self.live.as_ref()?;
        let what = format_args!("what the kernel enforces on {}", self.container);
        findings.read(what, &self.container.enforced)
    }

    /// The first group for which a line of `/proc/<pid>/status` has one of the `bad` values.
    pub fn group_with(
        &self,
        line: fn(&ProcessGroup) -> &Option<String>,
        (good, bad): (&str, &[&str]),
        findings: &mut Findings,
    ) -> Option<&'a ProcessGroup> {
        let mut found = None;
        for group in self.live.iter().flat_map(Live::groups) {
            match line(group).as_deref() {
                Some(value) if value == good => {}
                Some(value) if bad.contains(&value) => found = found.or(Some(group)),
                _ => findings.unknown(format!(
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
    judge: impl Fn(&Examined, &mut Findings) -> String,
) -> Vec<Outcome> {
    let mut findings = Findings::default();
    let processes = Processes::read(facts, &mut findings);
    let Some(containers) = findings.list("Docker's list of containers", &facts.containers) else {
        return findings.conclude(String::new());
    };
    if containers.items.is_empty() {
        findings.unknown("there is no container to examine".to_owned());
    }
    if let Some(all) = &processes {
        all.doubt_strangers(containers, &mut findings);
    }

    let mut passes = Vec::new();
    for container in &containers.items {
        let what = format!("the settings of {container}");
        let Some(settings) = findings.read(&what, &container.settings) else {
            continue;
        };
        let Some(requested) = findings.read(&what, &settings.requested) else {
            continue;
        };
        let live = processes.as_ref().and_then(|all| {
            let init = all.init_of(container)?;
            Some(Live { init, all })
        });
        if let Some(Live { init, all }) = &live {
            for group in all.groups.iter().filter(|it| all.is_visiting(it, init)) {
                findings.unknown(format!(
                    "{container} has processes outside its cgroup: {group}"
                ));
            }
        }
        if live.is_none() {
            findings.unknown(format!(
                "{container} is {}, and the kernel shows no process of it",
                container.state
            ));
        }
        let examined = Examined {
            container,
            settings,
            requested,
            live,
        };
        passes.push(format!("{container} {}", judge(&examined, &mut findings)));
    }
    findings.conclude(passes.join("; "))
}
