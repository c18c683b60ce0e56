//! `host-firewall` and `listening-ports`: what can reach the host, and what a container can reach through it.

use std::cell::LazyCell;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::confinement::{self, Dropped, covering};
use super::facts::{Facts, Listener};
use super::outcome::{Expected, Findings, Outcome};
use super::processes::Processes;
use super::ruleset::{Arrival, Hook, Packets, Ruleset};
use crate::model::config::PreviewIngress;

pub(super) const LINK_LOCAL: IpNet = v4([169, 254, 0, 0], 16);
pub(super) const RESOLVER: IpNet = v4([169, 254, 169, 253], 32);
pub(super) const ALL_IPV6: IpNet =
    IpNet::new_assert(IpAddr::V6(std::net::Ipv6Addr::UNSPECIFIED), 0);
pub(super) const ALL_IPV4: IpNet = v4([0; 4], 0);
/// The blocks in which a fleet's range can lie.
const PRIVATE: [IpNet; 4] = [
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([172, 16, 0, 0], 12),
    v4([192, 168, 0, 0], 16),
];
const DHCP_CLIENTS: [u16; 2] = [68, 546];
/// From here up, Linux gives ports to clients that ask for none.
const FIRST_CLIENT_PORT: u16 = 32_768;

const fn v4([a, b, c, d]: [u8; 4], length: u8) -> IpNet {
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(a, b, c, d)), length)
}

/// Holds the loaded rules to what `firewall.nft` is for, whatever they are called and however they do it.
pub fn host_firewall(facts: &Facts, expected: &Expected) -> Vec<Outcome> {
    let mut findings = Findings::default();
    let processes = Processes::read(facts, &mut findings);
    let containers = findings.list("Docker's list of containers", &facts.containers);
    if let Some((all, containers)) = processes.as_ref().zip(containers) {
        all.doubt_strangers(containers, &mut findings);
    }
    for container in containers.iter().flat_map(|list| &list.items) {
        match confinement::way_around(container, processes.as_ref()) {
            Ok(None) => {}
            Ok(Some(way)) => findings.fail(format!(
                "{container} {way}, where the rules for containers do not apply"
            )),
            Err(gap) => findings.unknown(gap),
        }
    }
    let rules = findings.read("the loaded firewall", &facts.firewall);
    let previews = expected.previews.as_ref();
    let pass = rules.map(|rules| judge_rules(&Ruleset::read(rules)?, previews, &mut findings));
    let pass = pass.transpose().unwrap_or_else(|gap| {
        findings.unknown(gap);
        None
    });
    findings.conclude(pass.unwrap_or_default())
}

/// Returns what to say if nothing was found.
fn judge_rules(
    rules: &Ruleset,
    previews: Option<&PreviewIngress>,
    findings: &mut Findings,
) -> Result<String, String> {
    let mut require =
        |dropped: &[Dropped], range: IpNet, tolerated: &[(IpNet, u16)], what: &str| {
            if let Some(why) = opening(dropped, range, tolerated) {
                findings.fail(format!(
                    "the loaded firewall does not keep {what}: {why}{}",
                    rules.dormancy()
                ));
            }
        };
    let packets = |hook, arrival, protocol| Packets {
        hook,
        arrival,
        protocol,
        beyond: None,
    };
    let forwarded = rules.dropped(packets(Hook::Forward, Arrival::Bridge, None))?;
    require(
        &forwarded,
        LINK_LOCAL,
        &[(RESOLVER, 53)],
        "containers from metadata",
    );
    require(&forwarded, ALL_IPV6, &[], "containers from IPv6");

    let to_host = rules.dropped(packets(Hook::Input, Arrival::Bridge, None))?;
    let inbound = packets(Hook::Forward, Arrival::Outside, None);
    let inward = rules.dropped(inbound)?;
    // A host that lets in less than it may, as before its user data has run, is judged as one without previews.
    let in_use = previews.filter(|_| opening(&inward, ALL_IPV4, &[]).is_some());
    if let Some(previews) = in_use {
        require(
            &forwarded,
            previews.source.into(),
            &[],
            "containers from the manager",
        );
        for beyond in previews.beyond() {
            let dropped = rules.dropped(Packets {
                beyond: Some(beyond),
                ..inbound
            })?;
            require(
                &dropped,
                ALL_IPV4,
                &[],
                &format!("{beyond} from containers"),
            );
        }
    }
    let tcp = rules.dropped(packets(Hook::Input, Arrival::Outside, Some("tcp")))?;
    let udp = rules.dropped(packets(Hook::Input, Arrival::Outside, Some("udp")))?;
    for (all, family) in [(ALL_IPV4, "IPv4"), (ALL_IPV6, "IPv6")] {
        require(
            &to_host,
            all,
            &[],
            &format!("containers from the host, over {family}"),
        );
        if all == ALL_IPV6 || in_use.is_none() {
            require(
                &inward,
                all,
                &[],
                &format!("the network from containers, over {family}"),
            );
        }
        require(
            &tcp,
            all,
            &[],
            &format!("the network from the host's TCP ports, over {family}"),
        );
        let dhcp = DHCP_CLIENTS.map(|port| (all, port));
        require(
            &udp,
            all,
            &dhcp,
            &format!("the network from the host's UDP ports, over {family}"),
        );
    }

    // A fleet's range is at least this large, so a rule for some single address does not stand in for it.
    let is_range = |it: &&Dropped| it.destination.prefix_len() <= 24 && it.exceptions.is_empty();
    let is_private = |range: &IpNet| {
        PRIVATE
            .iter()
            .any(|it| it.contains(range) || range.contains(it))
    };
    let closed = forwarded.iter().filter(is_range).map(|it| it.destination);
    let closed: Vec<_> = closed.filter(is_private).map(|it| it.to_string()).collect();
    if closed.is_empty() {
        findings.fail("the loaded firewall does not keep containers from the fleet: it closes no private range in full".to_owned());
    }
    // Admitted, such a host would answer no preview, and nothing would say why.
    if previews.is_some() && in_use.is_none() && !rules.has_set("preview_ports") {
        findings.unknown("the loaded firewall has no rules for previews; if its image is from an older onehost, run `onehost image build --promote`".to_owned());
    }
    if let Some(rule) = rules.stray_translation(previews)? {
        let allowed = previews.map_or("the host was launched without previews".to_owned(), |it| {
            format!("previews are only {it}, to the same ports of the container")
        });
        findings.fail(format!(
            "the loaded rule `{rule}` redirects connections, and {allowed}"
        ));
    }
    Ok(format!(
        "the loaded rules keep containers from the host, metadata, IPv6 and {}, and let in nothing new but DHCP{}",
        closed.join(", "),
        in_use.map_or(String::new(), |it| format!(" and previews, on {it}"))
    ))
}

/// Why `range` is not certainly closed, if it is not.
fn opening(dropped: &[Dropped], range: IpNet, tolerated: &[(IpNet, u16)]) -> Option<String> {
    let mut why = format!("no rule is certain to drop all of {range}");
    for candidate in dropped.iter().filter(|it| it.destination.contains(&range)) {
        let is_tolerated = |to: &IpNet, port| {
            tolerated
                .iter()
                .any(|it| it.0.contains(to) && Some(it.1) == port)
        };
        let mut holes = candidate.holes(range);
        match holes.find(|hole| !is_tolerated(&hole.destination, hole.port)) {
            Some(hole) => why = format!("`{}` may let packets through", hole.rule),
            None => return None,
        }
    }
    Some(why)
}

/// Sockets in a container's own network namespace are its own business, and are not listed.
pub fn listening_ports(facts: &Facts, _: &Expected) -> Vec<Outcome> {
    let mut findings = Findings::default();
    let listeners = findings.list("the host's sockets", &facts.listeners);
    let mut shielded = 0;
    let closed =
        ["tcp", "udp"].map(|protocol| LazyCell::new(move || closed_inputs(facts, protocol)));
    for listener in listeners.iter().flat_map(|list| &list.items) {
        let Listener {
            protocol,
            address,
            port,
            cgroup,
        } = listener;
        let is_udp = protocol == "udp";
        if address.to_canonical().is_loopback() || (is_udp && DHCP_CLIENTS.contains(port)) {
            continue;
        }
        // A client of DNS or NTP looks like a listener, and Debian's resolver answers multicast names.
        let incidental = (is_udp && *port >= FIRST_CLIENT_PORT)
            || cgroup == "/system.slice/systemd-resolved.service";
        let is_closed = |dropped: &Vec<Dropped>| {
            [ALL_IPV4, ALL_IPV6]
                .iter()
                .all(|all| covering(dropped, *all, Some(*port)).is_some())
        };
        let socket = std::net::SocketAddr::new(*address, *port);
        match incidental.then(|| closed[usize::from(is_udp)].as_ref()) {
            Some(Some(both)) if both.iter().all(is_closed) => {
                shielded += 1;
                continue;
            }
            Some(None) => {
                findings.unknown(format!(
                    "the loaded firewall could not be read, so {protocol} {socket} may be open"
                ));
                continue;
            }
            _ => {}
        }
        let holder = match cgroup.as_str() {
            "" => String::new(),
            cgroup => format!(", in cgroup {cgroup}"),
        };
        findings.fail(format!("the host listens on {protocol} {socket}{holder}"));
    }

    // Docker can publish a port by address translation alone, which leaves no socket to find.
    let containers = findings.list("Docker's list of containers", &facts.containers);
    if let Some((all, listed)) = Processes::read(facts, &mut findings).zip(containers) {
        all.doubt_strangers(listed, &mut findings);
    }
    for container in containers.iter().flat_map(|list| &list.items) {
        let what = format!("the settings of {container}");
        let settings = findings.read(&what, &container.settings);
        let requested = settings.and_then(|it| findings.read(&what, &it.requested));
        for published in requested.iter().flat_map(|it| &it.published) {
            let address = published.address.parse::<IpAddr>();
            if !address.as_ref().is_ok_and(IpAddr::is_loopback) {
                let address = address.map_or("every address".to_owned(), |it| it.to_string());
                findings.fail(format!(
                    "{container} publishes its port {} on {address}",
                    published.port
                ));
            }
        }
    }
    let mut pass = "the host listens only on loopback and for DHCP".to_owned();
    if shielded > 0 {
        pass += &format!(
            ", but for {shielded} of its clients' or its resolver's sockets, which the firewall closes"
        );
    }
    findings.conclude(pass)
}

/// What the host drops of the protocol, from the network and from containers.
fn closed_inputs(facts: &Facts, protocol: &'static str) -> Option<[Vec<Dropped>; 2]> {
    let rules = Ruleset::read(facts.firewall.get().ok()?).ok()?;
    let from = |arrival| {
        let protocol = Some(protocol);
        rules
            .dropped(Packets {
                hook: Hook::Input,
                arrival,
                protocol,
                beyond: None,
            })
            .ok()
    };
    Some([from(Arrival::Outside)?, from(Arrival::Bridge)?])
}
