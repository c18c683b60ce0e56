//! The one way into hosts: from the installed manager, across a peering, to the agent's port and those of `previews`.

use ipnet::Ipv4Net;

use super::Blueprint;
use super::network::host_ranges;
use super::vpc_parts::{peer_with_hosts, tcp};
use crate::model::config::Config;
use crate::provision::resource::{Address, Direction, Kind, Rule, Text};

/// The address of the peering between the manager's VPC and the hosts'. Its name is in the tags of existing fleets.
pub fn manager_peering() -> Address {
    Kind::Peering.named("previews")
}

/// Adds the peering if the manager may connect to any port, and returns its id.
pub(super) fn peer(blueprint: &mut Blueprint, manager: &Text, hosts: &Text) -> Option<Text> {
    (!blueprint.config.ports_for_manager().is_empty())
        .then(|| peer_with_hosts(blueprint, &manager_peering().name, manager, hosts))
}

/// The hosts' subnets and no more of their VPC, in as few ranges as can say so.
pub(super) fn destinations(config: &Config) -> Vec<Ipv4Net> {
    Ipv4Net::aggregate(&host_ranges(&config.network))
}

/// By range and not by group, so that the two groups do not depend on each other.
pub(super) fn from_manager(config: &Config) -> Vec<Rule<Text>> {
    let to_hosts = |(port, why)| {
        let ranges = destinations(config).into_iter();
        ranges.map(move |range| tcp(Direction::Egress, port, range.to_string().into(), why))
    };
    (ports(config, "Previews", "Agents of hosts").flat_map(to_hosts)).collect()
}

pub(super) fn into_hosts(config: &Config, manager_group: &Text) -> Vec<Rule<Text>> {
    let ports = ports(
        config,
        "Opened to the manager by previews.ports",
        "Opened to the manager by manager.direct",
    );
    (ports.map(|(port, why)| tcp(Direction::Ingress, port, manager_group.clone(), why))).collect()
}

/// Each port, with the one of two descriptions that fits it.
fn ports(
    config: &Config,
    of_previews: &'static str,
    of_agent: &'static str,
) -> impl Iterator<Item = (i32, &'static str)> {
    let described = move |port: u16| match config.previews.ports.contains(&port) {
        true => (port.into(), of_previews),
        false => (port.into(), of_agent),
    };
    config.ports_for_manager().into_iter().map(described)
}
