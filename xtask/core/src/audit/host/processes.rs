//! Accounts for every process: it is the host's, or a listed container's, or left over.

use std::fmt;

use super::facts::{DockerContainer, Facts, Listing, ProcessGroup, Service};
use super::problems::Problems;
use crate::audit::Seen;

/// The host's process table.
pub(crate) struct Processes<'a> {
    pub groups: &'a [ProcessGroup],
    /// The group of process 1, whose namespaces and root define "the host".
    pub host: &'a ProcessGroup,
    services: &'a Seen<Listing<Service>>,
}

impl<'a> Processes<'a> {
    pub(crate) fn read(facts: &'a Facts, problems: &mut Problems) -> Option<Self> {
        let groups = &problems.list("the process table", &facts.processes)?.items;
        let host = groups.iter().find(|group| group.pid == 1);
        if host.is_none() {
            problems.unknown("the process table lacks process 1".to_owned());
        }
        Some(Self {
            groups,
            host: host?,
            services: &facts.services,
        })
    }

    /// The group of a container's first process, if the kernel agrees with Docker on which that is.
    pub(crate) fn init_of(&self, container: &DockerContainer) -> Option<&'a ProcessGroup> {
        let pid = container.settings.get().ok()?.pid;
        let names = [
            container.id.clone(),
            format!("docker-{}.scope", container.id),
        ];
        self.groups.iter().find(|group| {
            let leaf = group.cgroup.rsplit('/').next();
            group.inits.contains(&pid) && names.iter().any(|name| Some(name.as_str()) == leaf)
        })
    }

    /// Groups that are containers in effect, though Docker lists none of them.
    /// Empty if some listed container could not be located, since they might be its own.
    pub(crate) fn left_over(
        &self,
        containers: &Listing<DockerContainer>,
        problems: &mut Problems,
    ) -> Vec<&'a ProcessGroup> {
        let mut inits = Vec::new();
        let mut located = containers.omitted == 0;
        for container in &containers.items {
            match self.init_of(container) {
                Some(init) => inits.push(init),
                None if ["created", "exited", "dead"].contains(&container.state.as_str()) => {}
                None => {
                    located = false;
                    problems.unknown(format!(
                        "{container} is {}, but its processes were not found",
                        container.state
                    ));
                }
            }
        }
        for init in &inits {
            // It could be the sandbox's own doing, or another runtime's container put in its cgroup.
            let nested = |group: &&ProcessGroup| {
                group.cgroup == init.cgroup
                    && group.pid_ns != init.pid_ns
                    && group.mount_ns != init.mount_ns
            };
            for group in self.groups.iter().filter(nested) {
                problems.unknown(format!(
                    "{group} has processes and mounts of its own, and may be a second container"
                ));
            }
        }
        self.groups
            .iter()
            .filter(|group| located && !self.is_the_hosts(group, problems))
            .filter(|group| !inits.iter().any(|init| self.is_inside(group, init)))
            .collect()
    }

    /// Records a gap for each container that Docker does not list, and that a check so cannot examine.
    pub(crate) fn doubt_unlisted(
        &self,
        containers: &Listing<DockerContainer>,
        problems: &mut Problems,
    ) {
        // What a sandbox nests in its own cgroup is judged with it, so the gaps that `left_over` finds are dropped.
        for group in self.left_over(containers, &mut Problems::default()) {
            problems.unknown(format!("could not examine the container around {group}"));
        }
    }

    fn is_inside(&self, group: &ProcessGroup, init: &ProcessGroup) -> bool {
        let host = self.host;
        if group.cgroup == init.cgroup {
            // Nothing that a remapped sandbox starts can get back to the host's user namespace.
            return group.user_ns != host.user_ns || init.user_ns == host.user_ns;
        }
        self.is_visiting(group, init)
    }

    /// Whether it has entered a container's mounts from the host, as `nsenter` does, and as `docker exec`
    /// does a moment before it joins the cgroup.
    pub(crate) fn is_visiting(&self, group: &ProcessGroup, init: &ProcessGroup) -> bool {
        let host = self.host;
        group.cgroup != init.cgroup
            && group.mount_ns == init.mount_ns
            && group.mount_ns != host.mount_ns
            && [init.pid_ns, host.pid_ns].contains(&group.pid_ns)
    }

    /// systemd gives a service the private namespaces that it asks for, but leaves it the host's processes and root.
    fn is_the_hosts(&self, group: &ProcessGroup, problems: &mut Problems) -> bool {
        if group.pid_ns != self.host.pid_ns {
            return false;
        }
        let pairs = group.namespaces().into_iter().zip(self.host.namespaces());
        let private = Vec::from_iter(pairs.filter(|(its, hosts)| its != hosts).map(|it| it.0.0));
        if private.is_empty() {
            return true;
        }
        let Some(unit) = group.unit().filter(|_| group.root == self.host.root) else {
            return false;
        };
        let what = format_args!("which namespaces {unit} asks for");
        let Some(services) = problems.list(what, self.services) else {
            return true;
        };
        let Some(service) = services.items.iter().find(|it| it.unit == unit) else {
            return services.omitted > 0;
        };
        if !(private.iter()).all(|kind| service.namespaces.iter().any(|it| it == kind)) {
            return false;
        }
        // Without a main process, as after a forking start, all of the service must be in one place.
        let mut siblings = self.groups.iter().filter(|it| it.unit() == Some(unit));
        let is_as_started = match service.mains.is_empty() {
            true => siblings.all(|it| it.namespaces() == group.namespaces()),
            false => siblings.any(|it| it.has_main && it.namespaces() == group.namespaces()),
        };
        if !is_as_started {
            problems.unknown(format!(
                "{group} has other namespaces than those that {unit} was started in, and may be a second container"
            ));
        }
        true
    }
}

impl ProcessGroup {
    /// Each kind of namespace that a service can ask for, by the probe's name for it.
    fn namespaces(&self) -> [(&'static str, Option<u64>); 5] {
        [
            ("mount", Some(self.mount_ns)),
            ("user", Some(self.user_ns)),
            ("ipc", Some(self.ipc_ns)),
            ("net", Some(self.net_ns)),
            ("uts", self.uts_ns),
        ]
    }

    /// The system's service that it runs under. Those of a user's own manager count as that manager.
    fn unit(&self) -> Option<&str> {
        (self.cgroup.split('/')).find(|name| name.ends_with(".service"))
    }
}

impl fmt::Display for ProcessGroup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "process {}", self.pid)?;
        if self.count > 1 {
            write!(formatter, " and {} more", self.count - 1)?;
        }
        if !self.programs.is_empty() {
            write!(formatter, " ({})", self.programs.join(", "))?;
        }
        write!(formatter, " in cgroup {}", self.cgroup)
    }
}
