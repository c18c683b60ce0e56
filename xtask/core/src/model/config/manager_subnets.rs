//! How the managers' VPC is divided into address ranges.

use ipnet::Ipv4Net;

use super::Config;

/// Managers and their load balancer stand in the fleet's first zones, up to this many.
const MAX_ZONES: usize = 3;

/// The /24 that the managers' VPC is cut from. It never overlaps the hosts' range, so the two VPCs can be peered.
pub(super) fn whole_range(config: &Config) -> Ipv4Net {
    let start = match config.network.cidr.addr().octets()[0] {
        10 => [192, 168, 255, 0],
        _ => [10, 255, 254, 0],
    };
    (config.manager.cidr).unwrap_or(Ipv4Net::new_assert(start.into(), 24))
}

/// The part of a /24 that starts at `offset`.
fn part(whole: Ipv4Net, offset: usize, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert((whole.network().to_bits() + offset as u32).into(), prefix)
}

/// The range that hosts know as the managers'. If `network.allow_cidrs` needs a part of the /24 for something else,
/// the managers keep to their first subnet.
pub fn manager_range(config: &Config) -> Ipv4Net {
    let whole = whole_range(config);
    match (config.network.allow_cidrs.iter()).any(|it| whole.contains(it)) {
        true => part(whole, 0, 28),
        false => whole,
    }
}

/// The address ranges in the managers' VPC.
///
/// A VPC's primary range cannot grow, and existing fleets have the first subnet's as theirs. So every other subnet lies
/// in a further range, the upper half of the /24.
pub struct ManagerSubnets {
    /// One for each of the managers' zones. The first is also the VPC's primary range.
    pub managers: Vec<Ipv4Net>,
    /// One for each zone of the load balancer, if there is one.
    pub balancer: Vec<Ipv4Net>,
    /// The same, for the attachment to a transit gateway.
    pub transit: Vec<Ipv4Net>,
}

impl ManagerSubnets {
    /// The ranges that `config` calls for.
    pub fn of(config: &Config) -> Self {
        let whole = whole_range(config);
        let zones = match manager_range(config) == whole {
            true => config.network.zones.count().min(MAX_ZONES),
            false => 1,
        };
        let subnets = |offsets: [usize; MAX_ZONES], count| {
            Vec::from_iter((offsets.into_iter().take(count)).map(|it| part(whole, it, 28)))
        };
        let balanced = config.manager.endpoint.as_ref().map_or(0, |_| zones);
        Self {
            managers: subnets([0, 128, 144], zones),
            balancer: subnets([160, 176, 192], balanced),
            transit: subnets([208, 224, 240], balanced),
        }
    }

    /// The further range of the managers' VPC whose primary range is `primary`.
    pub fn further_range(primary: Ipv4Net) -> Ipv4Net {
        part(Ipv4Net::new_assert(primary.addr(), 24), 128, 25)
    }
}
