//! The one way into hosts: from the installed manager, across a peering, to the ports of `previews`.

use ipnet::Ipv4Net;

use super::Blueprint;
use super::network::{host_ranges, tcp};
use crate::model::config::Config;
use crate::provision::resource::{Address, Direction, Kind, Peering, Rule, Spec, Text};

/// The address of the peering between the manager's VPC and the hosts'.
pub fn preview_peering() -> Address {
    Kind::Peering.named("previews")
}

/// Adds the peering if previews are on, and returns its id.
pub(super) fn peer(blueprint: &mut Blueprint, manager: &Text, hosts: &Text) -> Option<Text> {
    let peering = Peering {
        vpc: manager.clone(),
        peer_vpc: hosts.clone(),
        accepted: true,
    };
    (blueprint.config.previews.enabled())
        .then(|| blueprint.add(&preview_peering().name, Spec::Peering(peering)))
}

/// The hosts' subnets and no more of their VPC, in as few ranges as can say so.
pub(super) fn destinations(config: &Config) -> Vec<Ipv4Net> {
    Ipv4Net::aggregate(&host_ranges(&config.network))
}

/// By range and not by group, so that the two groups do not depend on each other.
pub(super) fn from_manager(config: &Config) -> Vec<Rule<Text>> {
    let to_hosts = |port| {
        (destinations(config).into_iter()).map(move |range| {
            tcp(
                Direction::Egress,
                port,
                range.to_string().into(),
                "Previews",
            )
        })
    };
    ports(config).flat_map(to_hosts).collect()
}

pub(super) fn into_hosts(config: &Config, manager_group: &Text) -> Vec<Rule<Text>> {
    let why = "Opened to the manager by previews.ports";
    (ports(config).map(|port| tcp(Direction::Ingress, port, manager_group.clone(), why))).collect()
}

fn ports(config: &Config) -> impl Iterator<Item = i32> {
    config.previews.ports.iter().copied().map(i32::from)
}
