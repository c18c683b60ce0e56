//! The hosts' VPC and the image builder's.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;

use super::iam::{self, Roles};
use super::vpc_parts::{attach, group, public_subnet, subnets, tcp, vpc};
use super::{Blueprint, manager, peering, proxy, transfer};
use crate::model::config::{self, egress, manager_range};
use crate::model::tags::HOSTS;
use crate::provision::resource::{
    Direction, ElasticIp, Endpoint, NatGateway, RouteTable, Rule, Spec, Text,
};

/// All that the agent needs. `ec2messages` is only for agents older than 3.3.40.
pub(super) const SSM_ENDPOINTS: [&str; 2] = ["ssm", "ssmmessages"];
/// Never peered, so it may overlap anything.
const BUILDER_CIDR: &str = "10.255.255.0/24";

pub(super) struct Network {
    pub vpc: Text,
    pub host_group: Text,
    pub builder_group: Text,
    pub managers: Option<manager::Network>,
    pub proxies: Option<proxy::Network>,
}

/// The ranges of the hosts' subnets.
pub fn host_ranges(network: &config::Network) -> Vec<Ipv4Net> {
    network.eighths()[..network.zones.count()].to_vec()
}

pub(super) fn add(blueprint: &mut Blueprint, roles: &Roles) -> Network {
    let network = blueprint.config.network.clone();
    let vpc = vpc(blueprint, roles, HOSTS, &network.cidr.to_string(), None);
    let (eighths, host_ranges) = (network.eighths(), host_ranges(&network));

    let manager =
        (blueprint.config.manager.enabled).then(|| manager::network(blueprint, roles, &vpc));
    let peering = manager.as_ref().and_then(|it| it.peering.clone());

    let mut routes = BTreeMap::new();
    // For replies. No group in the managers' VPC admits a host.
    let back = manager_range(&blueprint.config).to_string();
    routes.extend(peering.clone().map(|peering| (back, peering)));
    let proxies = (network.has_proxy()).then(|| proxy::network(blueprint, roles, &vpc));
    let to_proxy = config::proxy::BALANCER_RANGE.to_string();
    routes.extend(proxies.as_ref().map(|it| (to_proxy, it.peering.clone())));
    let through_nat = egress::nat_routes(&network);
    if !through_nat.is_empty() {
        let subnet = public_subnet(blueprint, "nat", &vpc, &eighths[7].to_string());
        let elastic_ip = blueprint.add("nat", Spec::ElasticIp(ElasticIp {}));
        let gateway = blueprint.add("nat", Spec::NatGateway(NatGateway { subnet, elastic_ip }));
        routes.extend(
            through_nat
                .iter()
                .map(|range| (range.to_string(), gateway.clone())),
        );
    }
    let ranges = egress::transit_routes(&network);
    let gateway = (network.transit_gateway.as_ref()).filter(|_| !ranges.is_empty());
    let attachment = gateway.map(|gateway| {
        routes.extend((ranges.iter()).map(|range| (range.to_string(), gateway.as_str().into())));
        let subnets = network.transit_ranges();
        attach(
            blueprint,
            [HOSTS, "transit"],
            &vpc,
            &subnets,
            gateway.as_str(),
        )
    });
    let table = blueprint.add(
        HOSTS,
        Spec::RouteTable(RouteTable {
            vpc: vpc.clone(),
            routes,
        }),
    );
    // EC2 takes a route to a transit gateway only once the VPC is attached.
    if let Some(attachment) = &attachment {
        blueprint.after(attachment);
    }
    let subnets = subnets(blueprint, HOSTS, &vpc, &host_ranges, &table);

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
        SSM_ENDPOINTS.map(|name| (name, format!("com.amazonaws.{region}.{name}"), "endpoint"));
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
    rules.extend(proxy::from_hosts(&blueprint.config));
    if let Some(manager) = &manager {
        rules.extend(peering::into_hosts(
            &blueprint.config,
            &manager.placement.security_group,
        ));
    }
    // A description cannot be edited. If it depended on `previews`, changing that would replace every host.
    let host_group = group(blueprint, HOSTS, &vpc, "Sandbox hosts", rules);
    // EC2 takes a rule that names another VPC's group only once the two are peered.
    if let Some(peering) = &peering {
        blueprint.after(peering);
    }
    Network {
        vpc,
        host_group,
        builder_group: builder(blueprint, roles),
        managers: manager,
        proxies,
    }
}

/// The builder needs package mirrors, and DNS Firewall covers a whole VPC, so it has its own.
fn builder(blueprint: &mut Blueprint, roles: &Roles) -> Text {
    let vpc = vpc(blueprint, roles, "builder", BUILDER_CIDR, None);
    public_subnet(blueprint, "builder", &vpc, BUILDER_CIDR);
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
