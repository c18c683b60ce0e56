//! A small random network that forwards one packet at a time. It knows nothing of the analysis: no sets of ports, no
//! cells, no cohorts.

use std::net::IpAddr;

use fastrand::Rng;
use ipnet::IpNet;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
/// Rules name ports from 1 to 4, so these are all that can be told apart.
pub const PORTS: [u16; 6] = [0, 1, 2, 3, 4, 5];
pub const PROTOCOLS: [u8; 3] = [TCP, UDP, 47];
pub const HOSTS: usize = 4;
/// Two in each VPC.
pub const SUBNETS: usize = 4;
pub const GROUPS: usize = 4;
pub const NAT_ADDRESS: [&str; 2] = ["198.51.100.200", "198.51.100.201"];

pub fn net(text: &str) -> IpNet {
    text.parse().unwrap()
}

pub fn vpc_ranges(vpc: usize) -> [IpNet; 2] {
    [
        net(&format!("10.8{vpc}.0.0/16")),
        net(&format!("2001:db8:{vpc}::/48")),
    ]
}

pub fn subnet_ranges(subnet: usize) -> [IpNet; 2] {
    let vpc = subnet / 2;
    [
        net(&format!("10.8{vpc}.{subnet}.0/24")),
        net(&format!("2001:db8:{vpc}:{subnet}::/64")),
    ]
}

#[derive(Clone, Copy, Debug)]
pub struct Packet {
    pub from: IpAddr,
    pub to: IpAddr,
    pub protocol: u8,
    pub port: u16,
}

#[derive(Debug)]
pub struct Filter {
    pub egress: bool,
    pub protocol: Option<u8>,
    pub ports: Option<(u16, u16)>,
}

#[derive(Debug)]
pub enum Peer {
    Range(IpNet),
    Group(usize),
    List,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Local,
    Gateway,
    Nat,
    Peering,
    Gone,
}

#[derive(Debug)]
pub struct Host {
    pub subnet: usize,
    pub groups: Vec<usize>,
    pub addresses: Vec<IpAddr>,
    pub public: Option<IpAddr>,
}

#[derive(Debug)]
pub struct World {
    pub hosts: Vec<Host>,
    pub groups: Vec<Vec<(Filter, Peer)>>,
    pub list: Vec<IpNet>,
    /// By subnet, in order, with whether each entry allows.
    pub acls: Vec<Vec<(Filter, IpNet, bool)>>,
    pub routes: Vec<Vec<(IpNet, Target)>>,
}

impl Filter {
    fn random(rng: &mut Rng) -> Self {
        let protocol = rng
            .choice([None, None, Some(TCP), Some(TCP), Some(UDP), Some(47)])
            .unwrap();
        let first = rng.u16(1..=4);
        let ports = if rng.bool() {
            (first, rng.u16(first..=4))
        } else {
            (0, u16::MAX)
        };
        Self {
            egress: rng.bool(),
            protocol,
            ports: matches!(protocol, Some(TCP | UDP)).then_some(ports),
        }
    }

    fn matches(&self, egress: bool, packet: Packet) -> bool {
        self.egress == egress
            && self.protocol.is_none_or(|it| it == packet.protocol)
            && self
                .ports
                .is_none_or(|(first, last)| first <= packet.port && packet.port <= last)
    }
}

impl World {
    pub fn random(rng: &mut Rng) -> Self {
        let mut ranges = vec![
            net("10.0.0.0/8"),
            net("198.51.100.0/24"),
            net("198.51.100.0/31"),
        ];
        ranges.extend([net("0.0.0.0/0"), net("::/0")].repeat(5));
        ranges.extend(
            (0..2)
                .flat_map(vpc_ranges)
                .chain((0..SUBNETS).flat_map(subnet_ranges)),
        );
        let mut hosts = Vec::new();
        for index in 0..HOSTS {
            let subnet = rng.choice([0, 0, 0, 1, 1, 2, 3]).unwrap();
            let all = subnet_ranges(subnet).map(|it| it.hosts().nth(4 + index).unwrap());
            ranges.push(all[0].into());
            hosts.push(Host {
                subnet,
                groups: (0..rng.usize(1..=2))
                    .map(|_| subnet / 2 * 2 + rng.usize(..2))
                    .collect(),
                addresses: all[..rng.usize(1..=2)].to_vec(),
                public: rng
                    .bool()
                    .then(|| IpAddr::from([198, 51, 100, index as u8])),
            });
        }
        let range = |rng: &mut Rng| ranges[rng.usize(..ranges.len())];
        let rule = |rng: &mut Rng| {
            let peer = match rng.u8(..6) {
                0 | 1 => Peer::Group(rng.usize(..GROUPS)),
                2 => Peer::List,
                _ => Peer::Range(range(rng)),
            };
            (Filter::random(rng), peer)
        };
        let acl = |rng: &mut Rng| {
            let mut entries: Vec<_> = (0..rng.usize(..5))
                .map(|_| (Filter::random(rng), range(rng), rng.bool()))
                .collect();
            for (egress, all) in [
                (true, "0.0.0.0/0"),
                (false, "0.0.0.0/0"),
                (true, "::/0"),
                (false, "::/0"),
            ] {
                entries.push((
                    Filter {
                        egress,
                        protocol: None,
                        ports: None,
                    },
                    net(all),
                    rng.u8(..8) > 0,
                ));
            }
            entries
        };
        let table = |rng: &mut Rng, vpc: usize| {
            use Target::*;
            let [v4, v6] = vpc_ranges(1 - vpc);
            let options = [
                (net("0.0.0.0/0"), [Gateway, Gateway, Nat]),
                (net("198.51.100.0/30"), [Gone, Gateway, Nat]),
                (net("::/0"), [Gateway, Gateway, Gone]),
                (v4, [Peering, Peering, Gone]),
                (v6, [Peering, Peering, Gone]),
            ];
            let some = options
                .into_iter()
                .filter_map(|(to, targets)| Some((to, *targets.get(rng.usize(..4))?)));
            some.chain(vpc_ranges(vpc).map(|it| (it, Local))).collect()
        };
        Self {
            hosts,
            groups: (0..GROUPS)
                .map(|_| (0..rng.usize(2..9)).map(|_| rule(rng)).collect())
                .collect(),
            list: vec![range(rng), range(rng)],
            acls: (0..SUBNETS).map(|_| acl(rng)).collect(),
            routes: (0..SUBNETS).map(|subnet| table(rng, subnet / 2)).collect(),
        }
    }

    /// `member` is the far host, if the packet still has that host's own address.
    fn groups_pass(
        &self,
        host: &Host,
        egress: bool,
        packet: Packet,
        member: Option<&Host>,
    ) -> bool {
        let far = if egress { packet.to } else { packet.from };
        host.groups
            .iter()
            .flat_map(|it| &self.groups[*it])
            .any(|(filter, peer)| {
                filter.matches(egress, packet)
                    && match peer {
                        Peer::Range(range) => range.contains(&far),
                        Peer::List => self.list.iter().any(|it| it.contains(&far)),
                        Peer::Group(group) => member.is_some_and(|it| it.groups.contains(group)),
                    }
            })
    }

    fn acl_passes(&self, host: &Host, egress: bool, packet: Packet) -> bool {
        let far = if egress { packet.to } else { packet.from };
        let mut entries = self.acls[host.subnet].iter();
        entries
            .find(|(filter, range, _)| filter.matches(egress, packet) && range.contains(&far))
            .is_some_and(|it| it.2)
    }

    fn route(&self, host: &Host, to: IpAddr) -> Target {
        let matching = self.routes[host.subnet]
            .iter()
            .filter(|(range, _)| range.contains(&to));
        matching
            .max_by_key(|(range, _)| range.prefix_len())
            .map_or(Target::Gone, |it| it.1)
    }

    /// Whether the packet is delivered to `b` and, for TCP, a reply to some port gets back.
    pub fn delivers(&self, a: &Host, b: &Host, packet: Packet) -> bool {
        let own = b.addresses.contains(&packet.to);
        if own && a.subnet == b.subnet {
            return self.groups_pass(a, true, packet, Some(b))
                && self.groups_pass(b, false, packet, Some(a));
        }
        let private = |target| matches!(target, Target::Local | Target::Peering);
        let direct = own && private(self.route(a, packet.to));
        let exposed = b.public == Some(packet.to) || (own && packet.to.is_ipv6());
        let Some(from) =
            (direct.then_some(packet.from)).or(self.leaves(a, packet).filter(|_| exposed))
        else {
            return false;
        };
        let arriving = Packet { from, ..packet };
        let back = self.route(b, from);
        let replies = |port| {
            (private(back) && direct || back == Target::Gateway && !direct)
                && self.acl_passes(b, true, reply(arriving, port))
                && self.acl_passes(a, false, reply(packet, port))
        };
        self.groups_pass(a, true, packet, direct.then_some(b))
            && self.acl_passes(a, true, packet)
            && self.acl_passes(b, false, arriving)
            && self.groups_pass(b, false, arriving, direct.then_some(a))
            && (packet.protocol != TCP || PORTS.into_iter().any(replies))
    }

    /// The same, for a stranger on the internet.
    pub fn gets_out(&self, a: &Host, packet: Packet) -> bool {
        self.groups_pass(a, true, packet, None)
            && self.acl_passes(a, true, packet)
            && self.leaves(a, packet).is_some()
            && (packet.protocol != TCP
                || PORTS
                    .into_iter()
                    .any(|it| self.acl_passes(a, false, reply(packet, it))))
    }

    /// The address with which it reaches the internet.
    fn leaves(&self, a: &Host, packet: Packet) -> Option<IpAddr> {
        match self.route(a, packet.to) {
            Target::Gateway if packet.to.is_ipv6() => Some(packet.from),
            Target::Gateway => a.public,
            Target::Nat => NAT_ADDRESS[a.subnet / 2].parse().ok(),
            _ => None,
        }
    }
}

fn reply(packet: Packet, port: u16) -> Packet {
    Packet {
        from: packet.to,
        to: packet.from,
        port,
        ..packet
    }
}
