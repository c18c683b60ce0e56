//! The installed managers' resources, which exist only if `manager.enabled` is set.

use super::iam::Roles;
use super::service::{self, Placement};
use super::vpc_parts::{group, internet_gateway, route_table, subnet, tcp, vpc};
use super::{Blueprint, endpoint, peering};
use crate::model::config::{ENDPOINT_PORT, ManagerSubnets, egress};
use crate::model::tags::MANAGER;
use crate::provision::resource::{Alarm, Direction, Kind, Spec, Text};
use crate::provision::service::heartbeat;

/// The managers' VPC, as far as other resources refer to it.
pub(super) struct Network {
    pub placement: Placement,
    /// With the hosts' VPC.
    pub peering: Option<Text>,
}

/// The hosts' VPC resolves hardly any name of AWS's, and may have no way out, so the managers have their own.
pub(super) fn network(blueprint: &mut Blueprint, roles: &Roles, hosts: &Text) -> Network {
    let config = blueprint.config.clone();
    let ranges = ManagerSubnets::of(&config).managers;
    let further = ManagerSubnets::further_range(ranges[0]).to_string();
    let vpc = vpc(
        blueprint,
        roles,
        MANAGER,
        &ranges[0].to_string(),
        Some(further),
    );
    let peering = peering::peer(blueprint, &vpc, hosts);
    let gateway = internet_gateway(blueprint, MANAGER, &vpc);
    let to_hosts = (peering::destinations(&config).into_iter())
        .filter_map(|range| Some((range, peering.clone()?)));
    let routes = to_hosts.chain([(egress::EVERYWHERE, gateway.clone())]);
    let table = route_table(blueprint, MANAGER, &vpc, routes);
    let subnets = ranges.iter().enumerate().map(|(zone, range)| {
        // The first one's name is in the tags of existing fleets.
        let name = match zone {
            0 => MANAGER.to_owned(),
            _ => format!("{MANAGER}-{}", zone + 1),
        };
        subnet(blueprint, &name, &vpc, &range.to_string(), zone, &table)
    });
    let subnets = subnets.collect();

    let balancer =
        (config.manager.endpoint.as_ref()).map(|it| endpoint::add(blueprint, it, &vpc, &gateway));
    let everywhere = egress::EVERYWHERE.to_string().into();
    let mut rules = vec![tcp(Direction::Egress, 443, everywhere, "AWS APIs")];
    rules.extend(peering::from_manager(&config));
    rules.extend(balancer.iter().map(|it| {
        let (port, from) = (ENDPOINT_PORT.into(), it.security_group.clone());
        tcp(Direction::Ingress, port, from, "Opened by manager.endpoint")
    }));
    // A description cannot be edited. If it depended on the endpoint, adding one would end every manager.
    let description = "The pool manager, which accepts no connection";
    let group = group(blueprint, MANAGER, &vpc, description, rules);
    // A load balancer takes minutes to make. Until `apply` has finished, a running manager's review would take the
    // new rule for a stranger's.
    if let Some(balancer) = &balancer {
        blueprint.after(&balancer.id);
    }
    Network {
        placement: Placement {
            subnets,
            security_group: group,
            target_group: balancer.map(|it| it.target_group),
        },
        peering,
    }
}

pub(super) fn add(blueprint: &mut Blueprint, network: &super::network::Network) {
    let Some(network) = &network.managers else {
        return;
    };
    let log_days = blueprint.config.manager.log_days;
    service::add(blueprint, MANAGER, &network.placement, log_days);
    add_alarm(blueprint);
}

/// It fires after five minutes in which no manager has said that it is ready.
fn add_alarm(blueprint: &mut Blueprint) {
    let (config, name) = (&blueprint.config, "heartbeat");
    let topics = Vec::from_iter(config.manager.alarm_topic.iter().map(ToString::to_string));
    let alarm = Alarm {
        name: blueprint.aws_name(Kind::Alarm, name),
        description: format!(
            "No manager of the onehost fleet {} is ready, so its pool is not refilled and its API may be down. \
             Read the log group {}, and run onehost pool install.",
            config.name,
            blueprint.aws_name(Kind::LogGroup, MANAGER)
        ),
        namespace: heartbeat::NAMESPACE.into(),
        metric: heartbeat::METRIC.into(),
        dimensions: [(heartbeat::DIMENSION.into(), config.name.to_string())].into(),
        statistic: "Sum".into(),
        period_seconds: 60,
        periods: 5,
        comparison: "LessThanThreshold".into(),
        threshold: "1".into(),
        missing_data: "breaching".into(),
        on_alarm: topics.clone(),
        on_recovery: topics,
    };
    blueprint.add(name, Spec::Alarm(alarm));
}
