//! The parts that the fleet's VPCs are made of.

use ipnet::Ipv4Net;

use super::Blueprint;
use super::iam::Roles;
use crate::model::config::{Zones, egress};
use crate::provision::resource::{
    DefaultSecurityGroup, Direction, FlowLog, InternetGateway, Kind, Peering, Ref, RouteTable,
    Rule, SecurityGroup, Spec, Subnet, Text, TransitAttachment, Vpc,
};

pub(super) fn vpc(
    blueprint: &mut Blueprint,
    roles: &Roles,
    name: &str,
    cidr: &str,
    further_cidr: Option<String>,
) -> Text {
    let vpc = blueprint.add(
        name,
        Spec::Vpc(Vpc {
            cidr: cidr.into(),
            further_cidr,
            dns_support: true,
            dns_hostnames: true,
        }),
    );
    let emptied = DefaultSecurityGroup {
        vpc: vpc.clone(),
        rules: Vec::new(),
    };
    blueprint.add(name, Spec::DefaultSecurityGroup(emptied));
    let log = FlowLog {
        vpc: vpc.clone(),
        traffic: "ALL".into(),
        log_group: roles.flow_log_group.clone(),
        role: roles.flow_log_role_arn.clone(),
    };
    blueprint.add(name, Spec::FlowLog(log));
    vpc
}

/// A subnet in the first zone that is routed to an internet gateway.
pub(super) fn public_subnet(blueprint: &mut Blueprint, name: &str, vpc: &Text, cidr: &str) -> Text {
    let gateway = internet_gateway(blueprint, name, vpc);
    let table = route_table(blueprint, name, vpc, [(egress::EVERYWHERE, gateway)]);
    subnet(blueprint, name, vpc, cidr, 0, &table)
}

pub(super) fn internet_gateway(blueprint: &mut Blueprint, name: &str, vpc: &Text) -> Text {
    let vpc = Some(vpc.clone());
    blueprint.add(name, Spec::InternetGateway(InternetGateway { vpc }))
}

pub(super) fn route_table(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    routes: impl IntoIterator<Item = (Ipv4Net, Text)>,
) -> Text {
    let routes = routes.into_iter().map(|(to, by)| (to.to_string(), by));
    let (vpc, routes) = (vpc.clone(), routes.collect());
    blueprint.add(name, Spec::RouteTable(RouteTable { vpc, routes }))
}

/// A subnet for each range, each in the next zone. They are called `name-1`, `name-2` and so on.
pub(super) fn subnets(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    ranges: &[Ipv4Net],
    table: &Text,
) -> Vec<Text> {
    let each = ranges.iter().enumerate().map(|(zone, range)| {
        let name = format!("{name}-{}", zone + 1);
        subnet(blueprint, &name, vpc, &range.to_string(), zone, table)
    });
    each.collect()
}

pub(super) fn subnet(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    cidr: &str,
    zone: usize,
    table: &Text,
) -> Text {
    let zone = match &blueprint.config.network.zones {
        Zones::Named(names) => names[zone].as_str().into(),
        Zones::Count(_) => Ref::Zone(zone).into(),
    };
    let subnet = Subnet {
        vpc: vpc.clone(),
        cidr: cidr.into(),
        zone,
        public_addresses: false,
        route_table: Some(table.clone()),
    };
    blueprint.add(name, Spec::Subnet(subnet))
}

pub(super) fn group(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    description: &str,
    rules: Vec<Rule<Text>>,
) -> Text {
    let group = SecurityGroup {
        vpc: vpc.clone(),
        name: blueprint.aws_name(Kind::SecurityGroup, name),
        description: description.into(),
        rules,
    };
    blueprint.add(name, Spec::SecurityGroup(group))
}

pub(super) fn tcp(direction: Direction, port: i32, peer: Text, why: &str) -> Rule<Text> {
    Rule {
        direction,
        protocol: "tcp".into(),
        ports: Some((port, port)),
        peer,
        why: why.into(),
    }
}

/// What comes from the gateway is routed by the attachment's subnets. Theirs is a table with no route, so the company's
/// network cannot go on through the fleet's NAT gateway or its peering.
pub(super) fn attach(
    blueprint: &mut Blueprint,
    [name, subnets_name]: [&str; 2],
    vpc: &Text,
    ranges: &[Ipv4Net],
    gateway: &str,
) -> Text {
    let table = route_table(blueprint, subnets_name, vpc, []);
    let attachment = TransitAttachment {
        gateway: gateway.into(),
        vpc: vpc.clone(),
        subnets: subnets(blueprint, subnets_name, vpc, ranges, &table),
    };
    blueprint.add(name, Spec::TransitAttachment(attachment))
}

/// Peers a service's VPC with the hosts'.
pub(super) fn peer_with_hosts(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    hosts: &Text,
) -> Text {
    let peering = Peering {
        vpc: vpc.clone(),
        peer_vpc: hosts.clone(),
        accepted: true,
    };
    blueprint.add(name, Spec::Peering(peering))
}
