//! Which addresses a host may reach.

use ipnet::Ipv4Net;

use super::{Egress, Network};

const fn net(a: u8, b: u8, length: u8) -> Ipv4Net {
    Ipv4Net::new_assert(std::net::Ipv4Addr::new(a, b, 0, 0), length)
}

/// Every IPv4 address.
pub const EVERYWHERE: Ipv4Net = net(0, 0, 0);
/// The link-local range, where instance metadata is.
pub const LINK_LOCAL: Ipv4Net = net(169, 254, 16);
/// The range of Docker's default bridge, on every host.
pub const DOCKER_BRIDGE: Ipv4Net = net(172, 17, 16);
/// The blocks in which a fleet's range can lie.
pub(crate) const PRIVATE: [Ipv4Net; 4] = [
    net(10, 0, 8),
    net(100, 64, 10),
    net(172, 16, 12),
    net(192, 168, 16),
];
const MULTICAST_AND_RESERVED: Ipv4Net = net(224, 0, 3);

/// Whether two ranges share an address.
pub fn overlap(a: Ipv4Net, b: Ipv4Net) -> bool {
    a.contains(&b) || b.contains(&a)
}

/// Whether the whole range is private (RFC 1918) or shared address space (RFC 6598).
pub fn is_private(range: Ipv4Net) -> bool {
    PRIVATE.iter().any(|private| private.contains(&range))
}

/// Whether no address of the range is in [`not_public`].
pub fn is_public(range: Ipv4Net) -> bool {
    not_public().all(|closed| !overlap(closed, range))
}

/// The private, link-local, multicast and reserved ranges.
pub fn not_public() -> impl Iterator<Item = Ipv4Net> {
    PRIVATE
        .into_iter()
        .chain([LINK_LOCAL, MULTICAST_AND_RESERVED])
}

/// The ranges that the hosts' security group opens. A group cannot deny, so the internet is
/// spelled out as everything that is public.
pub fn destinations(network: &Network) -> Vec<Ipv4Net> {
    let mut ranges = network.allow_cidrs.clone();
    if network.egress == Egress::Internet {
        parts_outside(EVERYWHERE, &Vec::from_iter(not_public()), &mut ranges);
    }
    Ipv4Net::aggregate(&ranges)
}

/// The destinations that are routed through the NAT gateway. If there are none, there is no gateway.
pub fn nat_routes(network: &Network) -> Vec<Ipv4Net> {
    match network.egress {
        Egress::Internet => vec![EVERYWHERE],
        Egress::None => destinations(network)
            .into_iter()
            .filter(|&range| !is_private(range))
            .collect(),
    }
}

/// The destinations that are routed to the transit gateway, if there is one.
pub fn transit_routes(network: &Network) -> Vec<Ipv4Net> {
    let ranges = network.allow_cidrs.iter().copied();
    ranges
        .filter(|&range| network.transit_gateway.is_some() && is_private(range))
        .collect()
}

/// Adds to `parts` what is left of `range` without the `closed` ranges.
pub(super) fn parts_outside(range: Ipv4Net, closed: &[Ipv4Net], parts: &mut Vec<Ipv4Net>) {
    if !closed.iter().any(|it| overlap(*it, range)) {
        parts.push(range);
    } else if !closed.iter().any(|it| it.contains(&range)) {
        let halves = range.subnets(range.prefix_len() + 1).into_iter().flatten();
        halves.for_each(|half| parts_outside(half, closed, parts));
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// Every boundary is at a /16 or wider, so one address of each /16 covers them all.
    #[test]
    fn the_internet_is_exactly_the_public_addresses() {
        let open = destinations(&Network {
            egress: Egress::Internet,
            ..Network::default()
        });
        for block in 0..=u32::from(u16::MAX) {
            let address = Ipv4Addr::from(block << 16 | 1);
            let [first, second, ..] = address.octets();
            let closed = address.is_private()
                || address.is_link_local()
                || first >= 224
                || (first == 100 && (64..128).contains(&second));
            assert_eq!(
                open.iter().any(|range| range.contains(&address)),
                !closed,
                "{address}"
            );
        }
    }

    #[test]
    fn only_a_public_destination_needs_the_nat_gateway() {
        let allowing = |range: &str| Network {
            allow_cidrs: vec![range.parse().unwrap()],
            ..Network::default()
        };
        assert_eq!(nat_routes(&allowing("10.9.0.0/24")), []);
        assert_eq!(
            nat_routes(&allowing("203.0.113.0/24")),
            ["203.0.113.0/24".parse().unwrap()]
        );
    }
}
