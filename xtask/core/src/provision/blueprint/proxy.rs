//! The egress proxies and their VPC, which exist only if `network.allow_domains` is set.
//!
//! Hosts have a route to the load balancer's subnets alone, and only those subnets have a route back. So a proxy can
//! answer a host, and cannot open a connection to one.

use ipnet::Ipv4Net;
use serde_json::json;

use super::iam::{self, Roles};
use super::network::host_ranges;
use super::service::{self, Placement};
use super::vpc_parts::{group, internet_gateway, peer_with_hosts, route_table, subnets, tcp, vpc};
use super::{Blueprint, peering};
use crate::model::config::{Config, egress, proxy};
use crate::model::tags::PROXY;
use crate::provision::policy::Placeholders;
use crate::provision::resource::{
    Direction, Json, Kind, Listener, LoadBalancer, Parameter, QueryLog, Ref, Rule, Spec, Text,
};
use crate::sandbox::egress::Rules;

/// The name of the load balancer's security group, route table and subnets. It is one word, and does not start with
/// the service's name, by which IAM knows where the service's instances may be launched.
pub const PROXY_BALANCER: &str = "egress";
/// The name of the resolver's query log, and of its log group.
pub const QUERY_LOG: &str = "queries";

/// The proxies' VPC, as far as other resources refer to it.
pub(super) struct Network {
    /// With the hosts' VPC.
    pub peering: Text,
    placement: Placement,
}

/// The hosts' VPC resolves hardly any name, and has no way out, so the proxies have their own.
pub(super) fn network(blueprint: &mut Blueprint, roles: &Roles, hosts: &Text) -> Network {
    let config = blueprint.config.clone();
    let vpc = vpc(blueprint, roles, PROXY, &proxy::RANGE.to_string(), None);
    let peering = peer_with_hosts(blueprint, PROXY, &vpc, hosts);
    let (balancer_group, target_group) = balancer(blueprint, &config, &vpc, &peering);

    let gateway = internet_gateway(blueprint, PROXY, &vpc);
    let table = route_table(blueprint, PROXY, &vpc, [(egress::EVERYWHERE, gateway)]);
    let ranges = proxy::instance_subnets(&config.network);
    let subnets = subnets(blueprint, PROXY, &vpc, &ranges, &table);
    let out = proxy::TARGET_PORTS.map(|port| {
        let everywhere = egress::EVERYWHERE.to_string().into();
        tcp(
            Direction::Egress,
            port.into(),
            everywhere,
            "Allowed names and AWS APIs",
        )
    });
    let from_balancer = tcp(
        Direction::Ingress,
        proxy::PORT.into(),
        balancer_group,
        "The load balancer",
    );
    let rules = out.into_iter().chain([from_balancer]).collect();
    let security_group = group(blueprint, PROXY, &vpc, "The egress proxies", rules);
    Network {
        peering,
        placement: Placement {
            subnets,
            security_group,
            target_group: Some(target_group),
        },
    }
}

/// Returns the ids of the load balancer's security group and target group.
fn balancer(
    blueprint: &mut Blueprint,
    config: &Config,
    vpc: &Text,
    peering: &Text,
) -> (Text, Text) {
    let network = &config.network;
    let back = peering::destinations(config).into_iter();
    let table = route_table(
        blueprint,
        PROXY_BALANCER,
        vpc,
        back.map(|it| (it, peering.clone())),
    );
    let ranges = proxy::balancer_subnets(network);
    let subnets = subnets(blueprint, PROXY_BALANCER, vpc, &ranges, &table);

    // By range and not by group, so that no two groups depend on each other.
    let rule = |direction, why| {
        move |range: Ipv4Net| tcp(direction, proxy::PORT.into(), range.to_string().into(), why)
    };
    let from_hosts = host_ranges(network)
        .into_iter()
        .map(rule(Direction::Ingress, "Hosts"));
    let to_proxies = proxy::instance_subnets(network).into_iter();
    let rules = from_hosts.chain(to_proxies.map(rule(Direction::Egress, "Proxies")));
    let description = "The load balancer of the egress proxies";
    let security_group = group(blueprint, PROXY_BALANCER, vpc, description, rules.collect());

    let target_group = service::target_group(blueprint, PROXY, vpc, proxy::PORT);
    let balancer = LoadBalancer {
        name: blueprint.aws_name(Kind::LoadBalancer, PROXY),
        public: false,
        subnets,
        // Fixed, since hosts resolve no name for it.
        addresses: Vec::from_iter(proxy::addresses(network).iter().map(ToString::to_string)),
        security_groups: vec![security_group.clone()],
        // A zone has no proxy while its own is being replaced.
        cross_zone: true,
        listeners: vec![Listener {
            port: proxy::PORT.into(),
            protocol: "TCP".into(),
            certificate: None,
            tls_policy: None,
            target_group: target_group.clone(),
        }],
    };
    blueprint.add(PROXY, Spec::LoadBalancer(balancer));
    (security_group, target_group)
}

/// The hosts' outbound rules to the load balancer.
pub(super) fn from_hosts(config: &Config) -> impl Iterator<Item = Rule<Text>> {
    proxy::addresses(&config.network)
        .into_iter()
        .map(|address| {
            let (peer, why) = (
                Ipv4Net::from(address).to_string(),
                "Opened by network.allow_domains",
            );
            tcp(Direction::Egress, proxy::PORT.into(), peer.into(), why)
        })
}

pub(super) fn add(blueprint: &mut Blueprint, network: &super::network::Network) {
    let Some((own, rules)) = network.proxies.as_ref().zip(Rules::of(&blueprint.config)) else {
        return;
    };
    let rules = Parameter {
        name: blueprint.aws_name(Kind::Parameter, Rules::NAME),
        value: Json::Plain(json!(rules)),
    };
    blueprint.add(Rules::NAME, Spec::Parameter(rules));
    iam::service_role(
        blueprint,
        PROXY,
        "instance-trust",
        &["proxy", "ssm-channel"],
    );
    let days = blueprint.config.network.flow_log_days;
    service::add(blueprint, PROXY, &own.placement, days);

    blueprint.add_log_group(QUERY_LOG, days);
    let group = Kind::LogGroup.named(QUERY_LOG);
    let queries = QueryLog {
        name: blueprint.aws_name(Kind::QueryLog, QUERY_LOG),
        destination: (Placeholders::of(&blueprint.config).expand(&format!("<{group}>"))).remove(0),
        vpcs: vec![network.vpc.clone()],
        failing_vpcs: Vec::new(),
    };
    blueprint.add(QUERY_LOG, Spec::QueryLog(queries));
    blueprint.after(&Ref::Id(group).into());
}
