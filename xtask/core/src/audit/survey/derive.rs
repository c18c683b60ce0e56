//! A survey's view of the resources that a plan reads too.

use super::{
    Endpoint, Fingerprint, FlowLog, Group, Interface, NetworkAcl, Peering, Route, RouteTable,
    Subnet, Template, Vpc,
};
use crate::provision::description::{self, PeeringSide, RangeAssociation};

/// Whether an association in this state is, or is about to be, in force.
fn is_associated(state: &str) -> bool {
    !["disassociated", "failed"].contains(&state)
}

/// In order, each once, and without empty ones.
fn distinct(items: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut items = Vec::from_iter(items.into_iter().filter(|it| !it.is_empty()));
    items.sort();
    items.dedup();
    items
}

fn ranges(primary: String, others: Vec<RangeAssociation>) -> Vec<String> {
    let associated = others.into_iter().filter(|it| is_associated(&it.state));
    distinct(associated.map(|it| it.range).chain([primary]))
}

impl From<description::Vpc> for Vpc {
    fn from(it: description::Vpc) -> Self {
        Self {
            id: it.id,
            owner: it.owner,
            dhcp_options: it.dhcp_options,
            ranges: ranges(it.cidr, it.ranges),
        }
    }
}

impl From<description::Subnet> for Subnet {
    fn from(it: description::Subnet) -> Self {
        Self {
            id: it.id,
            vpc: it.vpc,
            ranges: ranges(it.cidr, it.ipv6_ranges),
            public_addresses: it.public_addresses == Some(true),
            assigns_ipv6: it.assigns_ipv6,
        }
    }
}

impl From<description::RouteTable> for RouteTable {
    fn from(mut it: description::RouteTable) -> Self {
        it.associations.retain(|it| is_associated(&it.state));
        let routes = it.routes.into_iter().map(|it| Route {
            destination: it.destination,
            target: it.target,
            blackhole: it.blackhole,
        });
        Self {
            id: it.id,
            vpc: it.vpc,
            main: it.associations.iter().any(|it| it.main),
            subnets: distinct(it.associations.into_iter().filter_map(|it| it.subnet)),
            routes: routes.collect(),
        }
    }
}

impl From<description::NetworkAcl> for NetworkAcl {
    fn from(it: description::NetworkAcl) -> Self {
        Self {
            id: it.id,
            vpc: it.vpc,
            subnets: distinct(it.subnets),
            entries: it.entries,
        }
    }
}

impl From<description::SecurityGroup> for Group {
    fn from(it: description::SecurityGroup) -> Self {
        let (id, vpc, name) = (it.id, it.vpc, it.name);
        Self { id, vpc, name }
    }
}

impl From<description::NetworkInterface> for Interface {
    fn from(it: description::NetworkInterface) -> Self {
        Self {
            id: it.id,
            vpc: it.vpc,
            subnet: it.subnet,
            kind: it.kind,
            instance: it.attachment.and_then(|it| it.instance?.parse().ok()),
            groups: distinct(it.groups),
            addresses: distinct(it.addresses),
            public_addresses: distinct(it.public_addresses),
            any_source: it.any_source,
        }
    }
}

impl From<description::FlowLog> for FlowLog {
    fn from(it: description::FlowLog) -> Self {
        let has_addresses =
            |format: &String| format.contains("srcaddr}") && format.contains("dstaddr}");
        let trouble = it.delivery_error.or_else(|| match it.status.as_deref() {
            Some("ACTIVE") => (it.format.filter(|format| !has_addresses(format)))
                .map(|_| "its format leaves out the addresses".into()),
            status => Some(format!("its status is {}", status.unwrap_or("not given"))),
        });
        Self {
            id: it.id,
            resource: it.resource,
            traffic: it.traffic,
            trouble,
        }
    }
}

impl Endpoint {
    /// The endpoint, unless it has ended.
    pub fn present(it: description::Endpoint) -> Option<Self> {
        let gone = ["deleted", "failed", "rejected", "expired"].contains(&it.state.as_str());
        (!gone).then(|| Self {
            id: it.id,
            vpc: it.vpc,
            service: it.service,
            kind: it.kind,
            subnets: it.subnets,
            interfaces: it.interfaces,
            groups: distinct(it.groups),
            route_tables: it.route_tables,
            policy: it.policy,
        })
    }
}

impl Peering {
    /// The peering as it is seen from `side`, if it is active.
    pub fn active(it: description::Peering, side: PeeringSide) -> Option<Self> {
        let (own, peer) = it.ends(side);
        (it.state == "active").then(|| Self {
            id: it.id.clone(),
            vpc: own.id.clone(),
            peer: peer.id.clone(),
            peer_account: peer.account.clone(),
            peer_ranges: distinct(peer.ranges.clone()),
        })
    }
}

impl Template {
    /// The version that was asked for as `version` of template `id`. `None` if its user data is not base64.
    pub fn of(id: &str, version: &str, it: description::TemplateVersion) -> Option<Self> {
        Some(Self {
            id: id.into(),
            name: it.spec.name,
            version: version.into(),
            is_default: it.is_default,
            metadata: it.spec.metadata,
            public_address: it.any_public_address,
            ipv6_addresses: it.any_ipv6,
            disks: it.spec.disks,
            user_data: Fingerprint::of(it.user_data?),
        })
    }
}
