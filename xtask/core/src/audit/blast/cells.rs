//! The address space, cut wherever some rule, entry or route begins or ends. Nothing in a VPC can tell two
//! addresses of one cell apart, so a cell's first address stands for it.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Subnets, Ipv6Subnets};

use crate::audit::host::ranges::{ALL_IPV4, ALL_IPV6, parse_range};
use crate::model::config::egress;

pub(super) fn nets(texts: &[String]) -> Vec<IpNet> {
    texts.iter().filter_map(|it| parse_range(it)).collect()
}

/// Global unicast, and the range that NAT64 translates.
const PUBLIC_V6: [IpNet; 2] = [
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0)), 3),
    IpNet::new_assert(
        IpAddr::V6(Ipv6Addr::new(0x64, 0xff9b, 0, 0, 0, 0, 0, 0)),
        96,
    ),
];

pub(super) fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(it) => egress::is_public(it.into()),
        IpAddr::V6(_) => PUBLIC_V6.iter().any(|it| it.contains(&address)),
    }
}

/// A range of addresses from its first to its last, both of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AddressRange(pub IpAddr, pub IpAddr);

impl AddressRange {
    pub(super) fn of(net: IpNet) -> Self {
        Self(net.network(), net.broadcast())
    }

    pub(super) fn nets(self) -> Vec<IpNet> {
        match (self.0, self.1) {
            (IpAddr::V4(a), IpAddr::V4(b)) => Ipv4Subnets::new(a, b, 0).map(Into::into).collect(),
            (IpAddr::V6(a), IpAddr::V6(b)) => Ipv6Subnets::new(a, b, 0).map(Into::into).collect(),
            _ => Vec::new(),
        }
    }
}

/// The first address of each cell.
#[derive(Clone, Debug)]
pub(super) struct Cells(BTreeSet<IpAddr>);

impl Cells {
    pub(super) fn new(ranges: impl IntoIterator<Item = IpNet>) -> Self {
        let special = egress::not_public().map(IpNet::V4).chain(PUBLIC_V6);
        let all = ranges
            .into_iter()
            .chain(special)
            .chain([ALL_IPV4, ALL_IPV6]);
        Self(
            all.flat_map(|it| [Some(it.network()), step(it.broadcast(), 1)])
                .flatten()
                .collect(),
        )
    }

    pub(super) fn first_of(&self, address: IpAddr) -> IpAddr {
        *self.0.range(..=address).next_back().unwrap_or(&address)
    }

    pub(super) fn split(&self, AddressRange(first, last): AddressRange) -> Vec<AddressRange> {
        let (mut parts, mut start) = (Vec::new(), first);
        for &cut in self.0.range(first..=last).filter(|cut| **cut != first) {
            parts.extend(step(cut, -1).map(|end| AddressRange(start, end)));
            start = cut;
        }
        parts.push(AddressRange(start, last));
        parts
    }
}

fn step(address: IpAddr, by: i8) -> Option<IpAddr> {
    Some(match address {
        IpAddr::V4(it) => Ipv4Addr::from(it.to_bits().checked_add_signed(by.into())?).into(),
        IpAddr::V6(it) => Ipv6Addr::from(it.to_bits().checked_add_signed(by.into())?).into(),
    })
}
