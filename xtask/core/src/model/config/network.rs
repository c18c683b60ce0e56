//! The `network` section.

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalars::{cidr, cidrs, zones};
use super::validate::{Checked, distinct, in_range, require, retention};
use super::{Config, egress};
use crate::model::domain::DomainPattern;
use crate::model::ids::{TransitGatewayId, ZoneName};

/// AWS's default quota of outbound rules in a security group, less the one to the endpoints.
const MAX_DESTINATIONS: usize = 59;

/// The `network` section.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(description = "")]
pub struct Network {
    /// The VPC's addresses: a private range from /16 to /24. Each zone gets an eighth of it.
    #[serde(deserialize_with = "cidr")]
    #[schemars(with = "String")]
    pub cidr: Ipv4Net,
    /// How many availability zones to use (1 to 6), or a list of their names.
    #[serde(deserialize_with = "zones")]
    pub zones: Zones,
    /// What hosts can reach: `none`, or the public `internet` through a NAT gateway.
    pub egress: Egress,
    /// The names that sandboxes may reach on ports 80 and 443, through the fleet's egress proxy. `*.example.com` stands for every name below that one. It needs `egress: none`. With an empty list the proxy runs, and refuses and records every name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_domains: Option<Vec<DomainPattern>>,
    /// Further IPv4 ranges that hosts may reach. A public one brings a NAT gateway with it; a private one is routed to `transit_gateway`, or else by you.
    #[serde(deserialize_with = "cidrs")]
    #[schemars(with = "Vec<String>")]
    pub allow_cidrs: Vec<Ipv4Net>,
    /// A transit gateway of your company's, to which the fleet is attached. The private ranges of `allow_cidrs` are routed to it, and so are those that may reach an internal `manager.endpoint`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transit_gateway: Option<TransitGatewayId>,
    /// How many days flow logs, and the logs of the egress proxy and the resolver, are kept: one of the periods that CloudWatch Logs offers.
    pub flow_log_days: u32,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            cidr: Ipv4Net::new_assert([10, 80, 0, 0].into(), 16),
            zones: Zones::Count(2),
            egress: Egress::None,
            allow_domains: None,
            allow_cidrs: Vec::new(),
            transit_gateway: None,
            flow_log_days: 365,
        }
    }
}

impl Network {
    /// Whether the fleet has an egress proxy.
    pub fn has_proxy(&self) -> bool {
        self.allow_domains.is_some()
    }

    /// The VPC's range in eight parts, so that adding a zone moves no subnet. The first six are for hosts, the seventh
    /// for the attachment to a transit gateway, and the last for the NAT gateway.
    pub fn eighths(&self) -> Vec<Ipv4Net> {
        let parts = self.cidr.subnets(self.cidr.prefix_len() + 3);
        parts.into_iter().flatten().collect()
    }

    /// The ranges for an attachment's subnets: one of EC2's smallest for each zone, as far as they fit.
    pub fn transit_ranges(&self) -> Vec<Ipv4Net> {
        let parts = self.eighths()[6].subnets(28).into_iter().flatten();
        parts.take(self.zones.count()).collect()
    }
}

/// The availability zones to use: a number of them, or their names.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(description = "")]
pub enum Zones {
    Count(#[schemars(range(min = 1, max = 6))] u32),
    Named(Vec<ZoneName>),
}

impl Zones {
    /// How many zones there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count as usize,
            Self::Named(names) => names.len(),
        }
    }
}

/// What hosts can reach beyond the fleet's endpoints and `allow_cidrs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
pub enum Egress {
    None,
    Internet,
}

pub(super) fn validate(config: &Config) -> Checked {
    let network = &config.network;
    let cidr = network.cidr;
    require(
        (16..=24).contains(&cidr.prefix_len()) && egress::is_private(cidr),
        &["network", "cidr"],
        format!("{cidr} is not a private range from /16 to /24"),
        "choose one inside 10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16 or 100.64.0.0/10",
    )?;
    require(
        !egress::overlap(cidr, egress::DOCKER_BRIDGE),
        &["network", "cidr"],
        format!(
            "{cidr} overlaps {}, which Docker uses on every host",
            egress::DOCKER_BRIDGE
        ),
        "choose another range",
    )?;
    let path = ["network", "zones"];
    in_range(&path, network.zones.count(), 1, 6)?;
    if let Zones::Named(names) = &network.zones {
        distinct(&path, names)?;
        for name in names {
            require(
                name.as_str()[..name.as_str().len() - 1] == *config.region.as_str(),
                &path,
                format!("{name} is not in {}", config.region),
                "name zones of the fleet's region",
            )?;
        }
    }
    let path = ["network", "allow_cidrs"];
    distinct(&path, &network.allow_cidrs)?;
    for (index, &allowed) in network.allow_cidrs.iter().enumerate() {
        let path = [path[0], path[1], &index.to_string()];
        require(
            !egress::overlap(allowed, cidr),
            &path,
            format!("{allowed} overlaps the fleet's own range, {cidr}, where the other hosts are"),
            "name a narrower range; for the whole internet, set `egress: internet`",
        )?;
        require(
            !egress::overlap(allowed, egress::LINK_LOCAL),
            &path,
            format!("{allowed} overlaps the link-local range, where instance metadata is"),
            "name a narrower range",
        )?;
        require(
            egress::is_private(allowed) || egress::is_public(allowed),
            &path,
            format!("{allowed} is neither wholly public nor wholly private"),
            "name each part by itself",
        )?;
    }
    let rules = egress::destinations(network).len() + super::proxy::addresses(network).len();
    require(
        rules <= MAX_DESTINATIONS,
        &path,
        format!(
            "this takes {rules} outbound rules, and a security group has room for {MAX_DESTINATIONS}"
        ),
        "join neighbouring ranges",
    )?;
    transit_gateway(config)?;
    retention(&["network", "flow_log_days"], network.flow_log_days)
}

fn transit_gateway(config: &Config) -> Checked {
    let (network, path) = (&config.network, ["network", "transit_gateway"]);
    let serves_hosts = !egress::transit_routes(network).is_empty();
    let serves_only_endpoint = !serves_hosts && config.internal_endpoint().is_some();
    if network.transit_gateway.is_none() || serves_only_endpoint {
        return Ok(());
    }
    require(
        serves_hosts,
        &path,
        "nothing would be routed to this gateway, since network.allow_cidrs has no private range",
        "list there the ranges behind it that sandboxes may reach, or add an internal manager.endpoint",
    )?;
    let (room, zones) = (network.transit_ranges().len(), network.zones.count());
    require(
        room == zones,
        &path,
        format!(
            "the attachment needs a subnet in each of {zones} zones, and {} has room for {room}",
            network.cidr
        ),
        "widen network.cidr, or use fewer zones",
    )
}
