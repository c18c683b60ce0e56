//! The VPCs: the hosts', the image builder's, and the installed manager's.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;

use super::iam::{self, Roles};
use super::{Blueprint, peering, transfer};
use crate::model::config::{self, Zones, egress, manager_range};
use crate::model::tags;
use crate::provision::resource::{
    DefaultSecurityGroup, Direction, ElasticIp, Endpoint, FlowLog, InternetGateway, Kind,
    NatGateway, Ref, RouteTable, Rule, SecurityGroup, Spec, Subnet, Text, TransitAttachment, Vpc,
};

/// All that the agent needs. `ec2messages` is only for agents older than 3.3.40.
pub(super) const SERVICES: [&str; 2] = ["ssm", "ssmmessages"];
/// Never peered, so it may overlap anything.
const BUILDER_CIDR: &str = "10.255.255.0/24";

pub(super) struct Network {
    pub vpc: Text,
    pub host_group: Text,
    pub builder_group: Text,
    pub manager_group: Option<Text>,
}

struct Manager {
    group: Text,
    /// With the hosts' VPC.
    peering: Option<Text>,
}

/// The ranges of the hosts' subnets.
pub fn host_ranges(network: &config::Network) -> Vec<Ipv4Net> {
    network.eighths()[..network.zones.count()].to_vec()
}

pub(super) fn add(blueprint: &mut Blueprint, roles: &Roles) -> Network {
    let network = blueprint.config.network.clone();
    let vpc = vpc(blueprint, roles, "hosts", &network.cidr.to_string());
    let (eighths, host_ranges) = (network.eighths(), host_ranges(&network));

    let manager = (blueprint.config.manager.enabled).then(|| manager(blueprint, roles, &vpc));
    let peering = manager.as_ref().and_then(|it| it.peering.clone());

    let mut routes = BTreeMap::new();
    // For replies. The manager's group admits nothing.
    let back = manager_range(&blueprint.config).to_string();
    routes.extend(peering.clone().map(|peering| (back, peering)));
    let through_nat = egress::nat_routes(&network);
    if !through_nat.is_empty() {
        let subnet = public_subnet(blueprint, "nat", &vpc, &eighths[7].to_string(), []);
        let elastic_ip = blueprint.add("nat", Spec::ElasticIp(ElasticIp {}));
        let gateway = blueprint.add("nat", Spec::NatGateway(NatGateway { subnet, elastic_ip }));
        routes.extend(
            through_nat
                .iter()
                .map(|range| (range.to_string(), gateway.clone())),
        );
    }
    let attachment = network.transit_gateway.as_ref().map(|gateway| {
        let ranges = egress::transit_routes(&network).into_iter();
        routes.extend(ranges.map(|range| (range.to_string(), gateway.as_str().into())));
        attach(blueprint, &vpc, gateway.as_str())
    });
    let table = blueprint.add(
        "hosts",
        Spec::RouteTable(RouteTable {
            vpc: vpc.clone(),
            routes,
        }),
    );
    // EC2 takes a route to a transit gateway only once the VPC is attached.
    if let Some(attachment) = &attachment {
        blueprint.after(attachment);
    }
    let subnets: Vec<Text> = (host_ranges.iter().enumerate())
        .map(|(zone, range)| {
            subnet(
                blueprint,
                &format!("hosts-{}", zone + 1),
                &vpc,
                &range.to_string(),
                zone,
                &table,
            )
        })
        .collect();

    // By range and not by group, so that the two groups do not depend on each other.
    let from_hosts = host_ranges
        .iter()
        .map(|range| tcp(Direction::Ingress, 443, range.to_string().into(), "Hosts"));
    let endpoint_group = group(
        blueprint,
        "endpoints",
        &vpc,
        "Systems Manager endpoints",
        from_hosts.collect(),
    );
    let region = &blueprint.config.region;
    let of_agent =
        SERVICES.map(|name| (name, format!("com.amazonaws.{region}.{name}"), "endpoint"));
    let of_bucket =
        transfer::endpoint_service(&blueprint.config).map(|it| ("s3", it, "endpoint-s3"));
    for (name, service, policy) in of_agent.into_iter().chain(of_bucket) {
        let endpoint = Endpoint {
            vpc: vpc.clone(),
            service,
            subnets: subnets.clone(),
            security_groups: vec![endpoint_group.clone()],
            private_dns: true,
            policy: iam::policy(blueprint, policy),
        };
        blueprint.add(name, Spec::Endpoint(endpoint));
    }

    let mut rules = vec![tcp(
        Direction::Egress,
        443,
        endpoint_group,
        "Systems Manager",
    )];
    rules.extend(egress::destinations(&network).iter().map(|range| Rule {
        direction: Direction::Egress,
        protocol: "-1".into(),
        ports: None,
        peer: range.to_string().into(),
        why: "Opened by network.egress or network.allow_cidrs".into(),
    }));
    if let Some(manager) = &manager {
        rules.extend(peering::into_hosts(&blueprint.config, &manager.group));
    }
    // A description cannot be edited. If it depended on `previews`, changing that would replace every host.
    let host_group = group(blueprint, "hosts", &vpc, "Sandbox hosts", rules);
    // EC2 takes a rule that names another VPC's group only once the two are peered.
    if let Some(peering) = &peering {
        blueprint.after(peering);
    }
    Network {
        vpc,
        host_group,
        builder_group: builder(blueprint, roles),
        manager_group: manager.map(|it| it.group),
    }
}

/// What comes from the gateway is routed by the attachment's subnets. Theirs is a table with no route, so the company's
/// network cannot go on through the fleet's NAT gateway.
fn attach(blueprint: &mut Blueprint, vpc: &Text, gateway: &str) -> Text {
    let table = RouteTable {
        vpc: vpc.clone(),
        routes: BTreeMap::new(),
    };
    let table = blueprint.add("transit", Spec::RouteTable(table));
    let ranges = blueprint.config.network.transit_ranges();
    let subnets = ranges.iter().enumerate().map(|(zone, range)| {
        subnet(
            blueprint,
            &format!("transit-{}", zone + 1),
            vpc,
            &range.to_string(),
            zone,
            &table,
        )
    });
    let attachment = TransitAttachment {
        gateway: gateway.into(),
        vpc: vpc.clone(),
        subnets: subnets.collect(),
    };
    blueprint.add("hosts", Spec::TransitAttachment(attachment))
}

/// The builder needs package mirrors, and DNS Firewall covers a whole VPC, so it has its own.
fn builder(blueprint: &mut Blueprint, roles: &Roles) -> Text {
    let vpc = vpc(blueprint, roles, "builder", BUILDER_CIDR);
    public_subnet(blueprint, "builder", &vpc, BUILDER_CIDR, []);
    let out = |port, why| {
        tcp(
            Direction::Egress,
            port,
            egress::EVERYWHERE.to_string().into(),
            why,
        )
    };
    let rules = vec![
        out(80, "Signed package mirrors"),
        out(443, "Package mirrors and Systems Manager"),
    ];
    group(
        blueprint,
        "builder",
        &vpc,
        "The image builder, which accepts no connection",
        rules,
    )
}

/// The hosts' VPC resolves hardly any name of AWS's, and may have no way out, so the manager has its own.
fn manager(blueprint: &mut Blueprint, roles: &Roles, hosts: &Text) -> Manager {
    let config = blueprint.config.clone();
    let cidr = &manager_range(&config).to_string();
    let vpc = vpc(blueprint, roles, tags::MANAGER, cidr);
    let peering = peering::peer(blueprint, &vpc, hosts);
    let to_hosts = (peering::destinations(&config).into_iter())
        .filter_map(|range| Some((range.to_string(), peering.clone()?)));
    public_subnet(blueprint, tags::MANAGER, &vpc, cidr, to_hosts);
    let everywhere = egress::EVERYWHERE.to_string().into();
    let mut rules = vec![tcp(Direction::Egress, 443, everywhere, "AWS APIs")];
    rules.extend(peering::from_manager(&config));
    let description = "The pool manager, which accepts no connection";
    Manager {
        group: group(blueprint, tags::MANAGER, &vpc, description, rules),
        peering,
    }
}

fn vpc(blueprint: &mut Blueprint, roles: &Roles, name: &str, cidr: &str) -> Text {
    let vpc = blueprint.add(
        name,
        Spec::Vpc(Vpc {
            cidr: cidr.into(),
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
fn public_subnet(
    blueprint: &mut Blueprint,
    name: &str,
    vpc: &Text,
    cidr: &str,
    other_routes: impl IntoIterator<Item = (String, Text)>,
) -> Text {
    let gateway = blueprint.add(
        name,
        Spec::InternetGateway(InternetGateway {
            vpc: Some(vpc.clone()),
        }),
    );
    let mut routes = BTreeMap::from_iter(other_routes);
    routes.insert(egress::EVERYWHERE.to_string(), gateway);
    let table = blueprint.add(
        name,
        Spec::RouteTable(RouteTable {
            vpc: vpc.clone(),
            routes,
        }),
    );
    subnet(blueprint, name, vpc, cidr, 0, &table)
}

fn subnet(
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

fn group(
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
