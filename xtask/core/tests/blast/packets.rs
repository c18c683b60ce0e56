//! The analysis against [`model`](crate::model), on seeded random networks.

use std::collections::BTreeSet;
use std::net::IpAddr;

use onehost_core::audit::blast::Radius;
use onehost_core::audit::survey::*;
use onehost_core::audit::{Evidence, HostEvidence, Seen, Subject};
use onehost_core::model::checks::PathKind;
use onehost_core::model::instance::InstanceState;
use onehost_core::provision::description::AclEntry;
use onehost_core::provision::resource::Direction;

use crate::model::{self, Filter, Host, PORTS, PROTOCOLS, Packet, Peer, Target, World};
use crate::samples;
use crate::scene::{facts, rule};

const NETWORKS: u64 = 200;

fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|it| it.to_string()).collect()
}

fn spelt(filter: &Filter) -> (String, Option<(i32, i32)>) {
    let protocol = filter.protocol.map_or("-1".into(), |it| it.to_string());
    (
        protocol,
        filter
            .ports
            .map(|(first, last)| (first.into(), last.into())),
    )
}

/// The world as EC2 would describe it, with the interfaces of `present`, and with `selected` as the hosts.
fn evidence(world: &World, present: &[usize], selected: &[usize]) -> Evidence {
    let (mut subnets, mut tables, mut acls, mut rules, mut interfaces) =
        (vec![], vec![], vec![], vec![], vec![]);
    let vpc = |index: usize| format!("vpc-{index}");
    let route = |destination: String, target| Route {
        destination,
        target: ["local", "igw-1", "nat-1", "pcx-1", "nat-gone"][target as usize].into(),
        blackhole: target == Target::Gone,
    };
    for index in 0..model::SUBNETS {
        let (id, vpc) = (format!("subnet-{index}"), vpc(index / 2));
        let routes = world.routes[index]
            .iter()
            .map(|(to, target)| route(to.to_string(), *target))
            .collect();
        let entries = world.acls[index]
            .iter()
            .zip(1..)
            .map(|((filter, range, allow), number)| {
                let (protocol, ports) = spelt(filter);
                AclEntry {
                    number,
                    egress: filter.egress,
                    allow: *allow,
                    protocol,
                    ports,
                    range: range.to_string(),
                }
            });
        let mut entries: Vec<_> = entries.collect();
        entries.reverse();
        tables.push(RouteTable {
            subnets: vec![id.clone()],
            routes,
            ..RouteTable::default()
        });
        acls.push(NetworkAcl {
            subnets: vec![id.clone()],
            entries,
            ..NetworkAcl::default()
        });
        subnets.push(Subnet {
            assigns_ipv6: false,
            id,
            vpc,
            ranges: texts(model::subnet_ranges(index)),
            public_addresses: false,
        });
    }
    for (index, address) in model::NAT_ADDRESS.into_iter().enumerate() {
        let (subnet, kind) = (format!("subnet-nat{index}"), "nat_gateway".into());
        let routes = vec![route("0.0.0.0/0".into(), Target::Gateway)];
        tables.push(RouteTable {
            subnets: vec![subnet.clone()],
            routes,
            ..RouteTable::default()
        });
        subnets.push(Subnet {
            id: subnet.clone(),
            vpc: vpc(index),
            ..Subnet::default()
        });
        interfaces.push(Interface {
            vpc: vpc(index),
            subnet,
            kind,
            public_addresses: texts([address]),
            ..Interface::default()
        });
    }
    for (group, own) in world.groups.iter().enumerate() {
        for (filter, peer) in own {
            let (protocol, ports) = spelt(filter);
            let direction = if filter.egress {
                Direction::Egress
            } else {
                Direction::Ingress
            };
            let peer = match peer {
                Peer::Range(range) => range.to_string(),
                Peer::Group(index) => format!("sg-{index}"),
                Peer::List => "pl-1".into(),
            };
            let (id, group) = (format!("sgr-{}", rules.len()), format!("sg-{group}"));
            rules.push(GroupRule {
                id,
                group,
                rule: rule(direction, &protocol, ports, &peer),
            });
        }
    }
    let mut evidence = Evidence::of(Subject::default(), samples::at(0));
    for &index in present {
        let (host, instance) = (
            &world.hosts[index],
            samples::instance(index as u32, InstanceState::Running, None),
        );
        interfaces.push(Interface {
            vpc: vpc(host.subnet / 2),
            subnet: format!("subnet-{}", host.subnet),
            instance: Some(instance.id.clone()),
            groups: host.groups.iter().map(|it| format!("sg-{it}")).collect(),
            addresses: texts(&host.addresses),
            public_addresses: texts(host.public),
            ..Interface::default()
        });
        let (id, instance) = (Some(instance.id.clone()), Seen::Value(Some(instance)));
        evidence
            .hosts
            .extend(selected.contains(&index).then(|| HostEvidence {
                id,
                instance,
                ..HostEvidence::default()
            }));
    }
    let peering = |index| Peering {
        id: "pcx-1".into(),
        vpc: vpc(index),
        peer: vpc(1 - index),
        peer_ranges: texts(model::vpc_ranges(1 - index)),
        ..Peering::default()
    };
    evidence.survey = Survey {
        vpcs: Seen::Value(
            (0..2)
                .map(|it| Vpc {
                    id: vpc(it),
                    ranges: texts(model::vpc_ranges(it)),
                    ..Vpc::default()
                })
                .collect(),
        ),
        subnets: Seen::Value(subnets),
        route_tables: Seen::Value(tables),
        network_acls: Seen::Value(acls),
        groups: Seen::Value(
            (0..model::GROUPS)
                .map(|it| Group {
                    id: format!("sg-{it}"),
                    ..Group::default()
                })
                .collect(),
        ),
        rules: Seen::Value(rules),
        prefix_lists: [("pl-1".into(), Seen::Value(texts(&world.list)))].into(),
        interfaces: Seen::Value(interfaces),
        endpoints: Seen::Value(Vec::new()),
        peerings: Seen::Value(vec![peering(0), peering(1)]),
        default_host_role: Seen::Value(None),
        ..Survey::default()
    };
    evidence
}

fn services() -> impl Iterator<Item = (u8, u16)> {
    PROTOCOLS
        .into_iter()
        .flat_map(|protocol| PORTS.map(|port| (protocol, port)))
}

/// Every packet that `a` can address to any of `to`.
fn packets(a: &Host, to: Vec<IpAddr>) -> Vec<Packet> {
    let pairs = a
        .addresses
        .iter()
        .flat_map(|from| to.iter().map(|to| (*from, *to)));
    let pairs = pairs.filter(|(from, to)| from.is_ipv4() == to.is_ipv4());
    pairs
        .flat_map(|(from, to)| {
            services().map(move |(protocol, port)| Packet {
                from,
                to,
                protocol,
                port,
            })
        })
        .collect()
}

fn delivered(world: &World, a: usize, b: usize) -> Vec<Packet> {
    let (a, b) = (&world.hosts[a], &world.hosts[b]);
    let mut sent = packets(a, b.addresses.iter().copied().chain(b.public).collect());
    sent.retain(|packet| world.delivers(a, b, *packet));
    sent
}

/// What the recorded host's firewall lets a container send.
fn leaves_container(packet: &Packet) -> bool {
    packet.to.is_ipv4() && !model::net("10.80.0.0/16").contains(&packet.to)
}

#[test]
fn the_analysis_agrees_with_a_model_that_sends_each_packet() {
    let probe = facts("blank");
    let everybody: Vec<_> = (0..model::HOSTS).collect();
    let strangers =
        ["8.8.8.8", "198.51.100.1", "198.51.100.77", "2600::1"].map(|it| it.parse().unwrap());
    let (mut pairs, mut open) = (0, 0);
    for seed in 0..NETWORKS {
        let world = World::random(&mut fastrand::Rng::with_seed(seed));
        let mut most = [0, 0];
        for &a in &everybody {
            let mut reached = [0, 0];
            for &b in everybody.iter().filter(|b| **b != a) {
                let delivered = delivered(&world, a, b);
                reached[0] += usize::from(delivered.iter().any(leaves_container));
                reached[1] += usize::from(!delivered.is_empty());
                let paths = Radius::of(&evidence(&world, &[a, b], &[a])).host_root.paths;
                let of = |kind, (protocol, port)| {
                    paths
                        .iter()
                        .filter(move |it| it.kind == kind && it.traffic.contains(protocol, port))
                };
                let found: BTreeSet<_> = services()
                    .filter(|it| of(PathKind::Instance, *it).next().is_some())
                    .collect();
                let expected: BTreeSet<_> =
                    delivered.iter().map(|it| (it.protocol, it.port)).collect();
                assert_eq!(found, expected, "seed {seed}, from {a} to {b}: {paths:?}");
                (pairs, open) = (pairs + 1, open + usize::from(!expected.is_empty()));

                // A path joins its ranges and its ports, so it may say more than one packet does, and never less.
                let sent = packets(&world.hosts[a], strangers.into());
                for packet in sent
                    .into_iter()
                    .filter(|it| world.gets_out(&world.hosts[a], *it))
                {
                    let mut ranges = of(PathKind::Internet, (packet.protocol, packet.port))
                        .flat_map(|it| &it.ranges);
                    assert!(
                        ranges.any(|it| it.contains(&packet.to)),
                        "seed {seed}, from {a}: {packet:?}"
                    );
                }
                for to in strangers {
                    let listed = paths.iter().any(|it| {
                        it.kind == PathKind::Internet && it.ranges.iter().any(|it| it.contains(&to))
                    });
                    let out = packets(&world.hosts[a], vec![to])
                        .into_iter()
                        .any(|it| world.gets_out(&world.hosts[a], it));
                    assert_eq!(listed, out, "seed {seed}, from {a} to {to}");
                }
            }
            most = [0, 1].map(|it| most[it].max(reached[it]));
        }
        let mut all = evidence(&world, &everybody, &everybody);
        all.hosts.iter_mut().for_each(|it| it.probe = probe.clone());
        let radius = Radius::of(&all);
        assert_eq!(
            [radius.container.sandboxes, radius.host_root.sandboxes],
            most,
            "seed {seed}"
        );
    }
    println!("{open} of {pairs} pairs are open");
    assert!(
        open * 5 > pairs && open * 5 < pairs * 4,
        "{open} of {pairs}"
    );
}
