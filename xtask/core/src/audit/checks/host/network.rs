//! `host-firewall`: what can reach the host, and what a container can reach through it.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::Expected;
use crate::audit::Judgement;
use crate::audit::host::confinement;
use crate::audit::host::facts::Facts;
use crate::audit::host::packets::{ForbiddenTraffic, Hook, InputInterface, Packets};
use crate::audit::host::problems::Problems;
use crate::audit::host::processes::Processes;
use crate::audit::host::ranges::{ALL_IPV4, ALL_IPV6, DroppedRange, LINK_LOCAL, RESOLVER, overlap};
use crate::audit::host::ruleset::Ruleset;
use crate::model::config::{AGENT_PORT, egress};

pub(super) const DHCP_CLIENTS: [u16; 2] = [68, 546];

/// The loaded rules drop all that `firewall.nft` is meant to, whatever they are called and however they do it.
pub fn host_firewall(facts: &Facts, expected: &Expected) -> Vec<Judgement> {
    let mut problems = Problems::default();
    let processes = Processes::read(facts, &mut problems);
    let containers = problems.list("Docker's list of containers", &facts.containers);
    if let Some((all, containers)) = processes.as_ref().zip(containers) {
        all.doubt_unlisted(containers, &mut problems);
    }
    for container in containers.iter().flat_map(|list| &list.items) {
        match confinement::bridge_bypass(container, processes.as_ref()) {
            Ok(None) => {}
            Ok(Some(way)) => problems.fail(format!(
                "{container} {way}, where the rules for containers do not apply"
            )),
            Err(gap) => problems.unknown(gap),
        }
    }
    let rules = problems.read("the loaded firewall", &facts.firewall);
    let pass = rules.map(|rules| judge_rules(&Ruleset::read(rules)?, expected, &mut problems));
    let pass = pass.transpose().unwrap_or_else(|gap| {
        problems.unknown(gap);
        None
    });
    problems.conclude(pass.unwrap_or_default())
}

/// Returns what to say if nothing was found.
fn judge_rules(
    rules: &Ruleset,
    expected: &Expected,
    problems: &mut Problems,
) -> Result<String, String> {
    let previews = expected.previews.as_ref();
    let mut require =
        |dropped: &[DroppedRange], range: IpNet, tolerated: &[(IpNet, u16)], what: &str| {
            if let Some(why) = why_open(dropped, range, tolerated) {
                problems.fail(format!(
                    "the loaded firewall does not keep {what}: {why}{}",
                    rules.dormant_note()
                ));
            }
        };
    let packets = |hook, interface, protocol| Packets {
        hook,
        interface,
        protocol,
        unadmitted: None,
    };
    let forwarded = rules.dropped(packets(Hook::Forward, InputInterface::Bridge, None))?;
    require(
        &forwarded,
        LINK_LOCAL,
        &[(RESOLVER, 53)],
        "containers from metadata",
    );
    require(&forwarded, ALL_IPV6, &[], "containers from IPv6");
    if let Some(range) = expected.fleet_range {
        require(&forwarded, range.into(), &[], "containers from the fleet");
    }

    let to_host = rules.dropped(packets(Hook::Input, InputInterface::Bridge, None))?;
    let inbound = packets(Hook::Forward, InputInterface::Outside, None);
    let inward = rules.dropped(inbound)?;
    // A host that lets in less than it may, as before its user data has run, is judged as one without previews.
    let in_use = previews.filter(|_| why_open(&inward, ALL_IPV4, &[]).is_some());
    let to_ports = packets(Hook::Input, InputInterface::Outside, Some("tcp"));
    let tcp = rules.dropped(to_ports)?;
    let agent = (expected.agent_source).filter(|_| why_open(&tcp, ALL_IPV4, &[]).is_some());
    if let Some(manager) = in_use.map(|it| it.source).or(agent) {
        require(
            &forwarded,
            manager.into(),
            &[],
            "containers from the manager",
        );
    }
    let agent_port = BTreeSet::from([AGENT_PORT]);
    let beyond_agent = agent.map(|source| {
        [
            (
                ForbiddenTraffic::Source(source),
                format!("sources outside {source} from the host"),
            ),
            (
                ForbiddenTraffic::Ports(&agent_port),
                "the network from ports of the host other than the agent's".into(),
            ),
        ]
    });
    for (unadmitted, what) in beyond_agent.into_iter().flatten() {
        let unadmitted = Some(unadmitted);
        let dropped = rules.dropped(Packets {
            unadmitted,
            ..to_ports
        })?;
        require(&dropped, ALL_IPV4, &[], &what);
    }
    if let Some(previews) = in_use {
        for unadmitted in previews.unadmitted() {
            let dropped = rules.dropped(Packets {
                unadmitted: Some(unadmitted),
                ..inbound
            })?;
            require(
                &dropped,
                ALL_IPV4,
                &[],
                &format!("{unadmitted} from containers"),
            );
        }
    }
    let udp = rules.dropped(packets(Hook::Input, InputInterface::Outside, Some("udp")))?;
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
        if all == ALL_IPV6 || agent.is_none() {
            require(
                &tcp,
                all,
                &[],
                &format!("the network from the host's TCP ports, over {family}"),
            );
        }
        let dhcp = DHCP_CLIENTS.map(|port| (all, port));
        require(
            &udp,
            all,
            &dhcp,
            &format!("the network from the host's UDP ports, over {family}"),
        );
    }

    // A fleet's range is at least this large, so a rule for some single address does not stand in for it.
    let is_range =
        |it: &&DroppedRange| it.destination.prefix_len() <= 24 && it.exceptions.is_empty();
    let is_private = |range: &IpNet| {
        (egress::PRIVATE.iter()).any(|it| overlap(IpNet::V4(*it), *range).is_some())
    };
    // Nor does the rule for the managers' range, which is as large.
    let managers = previews.map(|it| it.source).or(expected.agent_source);
    let closed = forwarded.iter().filter(is_range).map(|it| it.destination);
    let closed = closed.filter(|range| managers.is_none_or(|it| !IpNet::V4(it).contains(range)));
    let closed: Vec<_> = closed.filter(is_private).map(|it| it.to_string()).collect();
    if closed.is_empty() && expected.fleet_range.is_none() {
        problems.fail("the loaded firewall does not keep containers from the fleet: it closes no private range in full".to_owned());
    }
    // Admitted, such a host would answer no preview, and nothing would say why.
    if previews.is_some() && in_use.is_none() && !rules.has_set("preview_ports") {
        problems.unknown(
            "the loaded firewall has no rules for previews; run `onehost image build --promote`"
                .to_owned(),
        );
    }
    if let Some(rule) = rules.unexpected_translation(previews)? {
        let allowed = previews.map_or("the host was launched without previews".to_owned(), |it| {
            format!("previews are only {it}, to the same ports of the container")
        });
        problems.fail(format!(
            "the loaded rule `{rule}` redirects connections, and {allowed}"
        ));
    }
    Ok(format!(
        "the loaded rules keep containers from the host, metadata, IPv6 and {}, and let in nothing new but DHCP{}{}",
        closed.join(", "),
        agent.map_or(String::new(), |it| format!(
            " and the agent, on TCP {AGENT_PORT} from {it}"
        )),
        in_use.map_or(String::new(), |it| format!(" and previews, on {it}"))
    ))
}

/// Why `range` is not certainly closed, if it is not.
fn why_open(dropped: &[DroppedRange], range: IpNet, tolerated: &[(IpNet, u16)]) -> Option<String> {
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
