//! `manager.endpoint`: the load balancer before the managers, with its part of their VPC.

use ipnet::Ipv4Net;

use super::Blueprint;
use super::service::target_group;
use super::vpc_parts::{attach, group, route_table, subnets, tcp};
use crate::model::config::{ENDPOINT_PORT, ManagerEndpoint, ManagerSubnets, egress};
use crate::model::tags::MANAGER;
use crate::provision::resource::{Direction, Kind, Listener, LoadBalancer, Spec, Text};

/// The name of the load balancer's security group, route table and subnets.
pub const BALANCER: &str = "balancer";
/// TLS 1.3, and 1.2 with forward secrecy.
const TLS_POLICY: &str = "ELBSecurityPolicy-TLS13-1-2-2021-06";

pub(super) struct Balancer {
    pub id: Text,
    pub security_group: Text,
    pub target_group: Text,
}

pub(super) fn add(
    blueprint: &mut Blueprint,
    endpoint: &ManagerEndpoint,
    vpc: &Text,
    internet_gateway: &Text,
) -> Balancer {
    let config = blueprint.config.clone();
    let (ranges, sources) = (ManagerSubnets::of(&config), endpoint.sources(&config));
    let table = match &config.network.transit_gateway {
        _ if endpoint.public => {
            let out = (egress::EVERYWHERE, internet_gateway.clone());
            route_table(blueprint, BALANCER, vpc, [out])
        }
        Some(gateway) => {
            let (names, gateway) = ([MANAGER, "callers"], gateway.as_str());
            let attachment = attach(blueprint, names, vpc, &ranges.transit, gateway);
            let callers = Ipv4Net::aggregate(&endpoint.allow_cidrs).into_iter();
            let back = callers.map(|range| (range, gateway.into()));
            let table = route_table(blueprint, BALANCER, vpc, back);
            blueprint.after(&attachment);
            table
        }
        None => route_table(blueprint, BALANCER, vpc, []),
    };
    let subnets = subnets(blueprint, BALANCER, vpc, &ranges.balancer, &table);

    let rule =
        |direction, port, why| move |it: &Ipv4Net| tcp(direction, port, it.to_string().into(), why);
    let from_callers = rule(Direction::Ingress, 443, "Opened by manager.endpoint");
    // By range and not by group, so that the two groups do not depend on each other.
    let to_managers = rule(Direction::Egress, ENDPOINT_PORT.into(), "Managers");
    let rules = (sources.iter().map(from_callers)).chain(ranges.managers.iter().map(to_managers));
    let description = "The load balancer of the pool managers";
    let security_group = group(blueprint, BALANCER, vpc, description, rules.collect());

    let target_group = target_group(blueprint, MANAGER, vpc, ENDPOINT_PORT);
    let balancer = LoadBalancer {
        name: blueprint.aws_name(Kind::LoadBalancer, MANAGER),
        public: endpoint.public,
        subnets,
        addresses: Vec::new(),
        security_groups: vec![security_group.clone()],
        // A zone may have no manager.
        cross_zone: true,
        listeners: vec![Listener {
            port: 443,
            protocol: "TLS".into(),
            certificate: Some(endpoint.certificate.to_string()),
            tls_policy: Some(TLS_POLICY.into()),
            target_group: target_group.clone(),
        }],
    };
    Balancer {
        id: blueprint.add(MANAGER, Spec::LoadBalancer(balancer)),
        security_group,
        target_group,
    }
}
