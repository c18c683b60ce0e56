//! Groups hosts by the paths that they have, and merges those paths for the whole fleet.

use super::analysis::Cohort;
use super::nodes::Node;
use super::path::Paths;
use super::{Path, Position, on_host};

/// Hosts that have the same paths.
#[derive(Clone, Debug, PartialEq)]
pub struct Exposure {
    /// Their ids. `None` is the next host that a fleet would launch.
    pub hosts: Vec<Option<String>>,
    pub container: Vec<Path>,
    pub host_root: Vec<Path>,
    /// Whether nothing but the host's own firewall keeps its containers from metadata.
    pub metadata_closed_by_guest: bool,
}

/// A host whose only neighbour on some path is itself lacks that path, and so is set apart from its cohort.
pub(super) fn exposures(cohort: &Cohort, nodes: &[Node<'_>]) -> Vec<Exposure> {
    let only = |path: &Path, node: usize| {
        path.nodes.len() == 1 && path.nodes.contains(&node) && nodes[node].instance.is_some()
    };
    let paths = || cohort.container.paths.iter().chain(&cohort.host_root.paths);
    let (apart, rest): (Vec<usize>, Vec<_>) = cohort
        .nodes
        .iter()
        .partition(|node| paths().any(|it| only(it, **node)));
    let exposure = |members: Vec<usize>| {
        let [container, host_root] = [&cohort.container, &cohort.host_root].map(|reached| {
            reached
                .paths
                .iter()
                .filter(|it| !only(it, members[0]))
                .cloned()
                .collect()
        });
        let hosts = members
            .iter()
            .map(|it| nodes[*it].instance.map(|it| it.id.to_string()));
        Exposure {
            hosts: hosts.collect(),
            container,
            host_root,
            metadata_closed_by_guest: on_host::closed_by_guest(&nodes[members[0]].settings),
        }
    };
    let parts = apart.into_iter().map(|it| vec![it]).chain([rest]);
    parts.filter(|it| !it.is_empty()).map(exposure).collect()
}

/// The paths of all hosts from `position`, each with the number of hosts that have it.
pub(super) fn merged(exposures: &[Exposure], position: Position) -> Vec<Path> {
    let mut all = Paths::default();
    for exposure in exposures {
        let paths = match position {
            Position::Container => &exposure.container,
            Position::HostRoot => &exposure.host_root,
        };
        let mut own = Paths::default();
        own.extend(paths.iter().cloned());
        for path in own.list() {
            let known = all.add(path);
            known.hosts += exposure.hosts.iter().flatten().count();
            known.example = known
                .example
                .take()
                .or_else(|| exposure.hosts.iter().flatten().next().cloned());
        }
    }
    all.list()
}
