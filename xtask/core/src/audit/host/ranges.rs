//! Ranges of addresses, and those that a firewall drops.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use crate::model::config::egress;

pub(crate) const LINK_LOCAL: IpNet = IpNet::V4(egress::LINK_LOCAL);
pub(crate) const RESOLVER: IpNet =
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(169, 254, 169, 253)), 32);
pub(crate) const ALL_IPV6: IpNet =
    IpNet::new_assert(IpAddr::V6(std::net::Ipv6Addr::UNSPECIFIED), 0);
pub(crate) const ALL_IPV4: IpNet = IpNet::V4(egress::EVERYWHERE);

/// A range, or one address.
pub(crate) fn parse_range(text: &str) -> Option<IpNet> {
    let single = || text.parse::<IpAddr>().ok().map(IpNet::from);
    text.parse().ok().or_else(single).map(|it| it.trunc())
}

/// A range to which no new connection is forwarded, but for its exceptions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DroppedRange {
    pub destination: IpNet,
    /// The rule, much as `nft` prints it. The host chose this text.
    pub rule: String,
    pub exceptions: Vec<Exception>,
}

/// A part of a dropped range that an earlier rule may let through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub destination: IpNet,
    /// The only destination port that it opens, such as 53. `None` if it may open any.
    pub port: Option<u16>,
    pub rule: String,
}

impl DroppedRange {
    pub(crate) fn holes(&self, within: IpNet) -> impl Iterator<Item = &Exception> {
        let exceptions = self.exceptions.iter();
        exceptions.filter(move |it| overlap(it.destination, within).is_some())
    }
}

pub(crate) fn covering(
    all: &[DroppedRange],
    range: IpNet,
    port: Option<u16>,
) -> Option<&DroppedRange> {
    let is_elsewhere = |hole: &Exception| hole.port.zip(port).is_some_and(|(a, b)| a != b);
    all.iter()
        .find(|it| it.destination.contains(&range) && it.holes(range).all(is_elsewhere))
}

/// The addresses that two ranges have in common: one of the two, or none.
pub(crate) fn overlap(a: IpNet, b: IpNet) -> Option<IpNet> {
    (a.contains(&b).then_some(b)).or(b.contains(&a).then_some(a))
}
