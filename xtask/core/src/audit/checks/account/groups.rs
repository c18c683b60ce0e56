//! Security groups, judged by what each rule lets through and never by its name or description.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ipnet::IpNet;

use super::peering::ManagerPeering;
use super::{CheckRun, Gap, conclusion, proxy, read};
use crate::audit::Judgement;
use crate::audit::survey::{GroupRule, Survey};
use crate::model::config::egress;
use crate::model::services::Service;
use crate::provision::resource::{Direction, Rule};

const ADMIN_PORTS: [(i32, &str); 2] = [(22, "SSH"), (3389, "RDP")];

/// The addresses of a rule's peer: a range or a prefix list. A group has none.
pub(super) fn ranges(survey: &Survey, peer: &str) -> Result<Vec<IpNet>, Gap> {
    let parse = |range: &str| {
        range
            .parse::<IpNet>()
            .map_err(|_| format!("{range:?} is not a range of addresses"))
    };
    match survey.prefix_lists.get(peer) {
        Some(list) => read(peer, list)?.iter().map(|range| parse(range)).collect(),
        None if peer.starts_with("sg-") => Ok(Vec::new()),
        None if peer.starts_with("pl-") => Err(format!("the prefix list {peer} was not read")),
        None => Ok(vec![parse(peer)?]),
    }
}

pub(super) fn of_hosts(run: &mut CheckRun) -> Result<(), Gap> {
    let interfaces = run.interfaces()?;
    let mut in_use: BTreeSet<&String> = BTreeSet::new();
    for (_, template) in run.evidence.host_templates() {
        in_use.extend(template.iter().flat_map(|it| &it.security_groups));
    }
    let is_fleet = run.is_fleet();
    let all_groups = run.survey.groups.get().map_or(&[][..], Vec::as_slice);
    run.each_host(|host, instance| {
        in_use.extend(&instance.security_groups);
        let attached = interfaces
            .get(&instance.id)
            .ok_or("EC2 lists no network interface for it")?;
        in_use.extend(attached.iter().flat_map(|it| &it.groups));
        let Some(launch) = host.record().map(|it| &it.launch).filter(|_| is_fleet) else {
            return Ok(Vec::new());
        };
        let added = (attached.iter().flat_map(|it| &it.groups))
            .filter(|it| !launch.security_groups.contains(it));
        let mut faults = Vec::from_iter(added.map(|id| {
            let group = all_groups.iter().find(|it| it.id == *id);
            let fault = format!("it was not launched with the group {id}");
            Service::explain(fault, group.map(|it| &it.name))
        }));
        let count = attached.len().max(instance.interfaces.len());
        if count > 1 {
            faults.push(format!("it has {count} network interfaces"));
        }
        Ok(conclusion(
            faults,
            "it has one interface, in the group that it was launched with",
        ))
    });

    let groups = read("the security groups", &run.survey.groups)?;
    let rules = read("the security groups' rules", &run.survey.rules)?;
    for id in in_use {
        if groups.iter().all(|group| group.id != *id) {
            run.note(
                id,
                Judgement::unknown("EC2 did not list it in the hosts' VPC"),
            );
            continue;
        }
        let mut faults = Vec::new();
        for GroupRule {
            id: rule_id, rule, ..
        } in rules.iter().filter(|it| it.group == *id)
        {
            match fault(run, rule) {
                Ok(fault) => faults
                    .extend(fault.map(|fault| format!("{rule_id} allows {}{fault}", rule.label()))),
                Err(gap) => run.note(id, Judgement::unknown(gap)),
            }
        }
        let pass = match (is_fleet, ManagerPeering::of(run)) {
            (false, _) => "it admits nothing from a public address",
            (true, Ok(None)) => {
                "it admits nothing, and lets out only what the configuration asks for"
            }
            (true, _) => {
                "it admits only the manager, to the ports of the agent and of previews, and lets out only what the configuration asks for"
            }
        };
        run.conclude(id, faults, pass);
    }
    ManagerPeering::of(run)?.map_or(Ok(()), |it| it.managers_group(run))
}

/// What is wrong with a rule, as the rest of a sentence that begins with it.
fn fault(run: &CheckRun, rule: &Rule) -> Result<Option<String>, Gap> {
    let ranges = ranges(run.survey, &rule.peer)?;
    if rule.direction == Direction::Ingress {
        let is_public = ranges.iter().any(has_public_addresses);
        let admin: Vec<_> = (ADMIN_PORTS
            .iter()
            .filter(|(port, _)| admits_tcp(rule, *port)))
        .map(|it| it.1)
        .collect();
        return Ok(match (is_public, admin.is_empty()) {
            (true, false) => Some(format!(
                ", which opens {} to public addresses",
                admin.join(" and ")
            )),
            (true, true) => Some(", which includes public addresses".into()),
            (false, _) if !run.is_fleet() => None,
            (false, _) => match ManagerPeering::of(run)? {
                Some(peering) if peering.admits(rule) => None,
                Some(_) => Some(
                    ", though hosts admit only the manager's group, to the ports of the agent and of previews"
                        .into(),
                ),
                None => Some(", though hosts accept no connection".into()),
            },
        });
    }
    if !run.is_fleet() {
        return Ok(None);
    }
    let is_intended = if rule.peer.starts_with("sg-") {
        let endpoints = read("the endpoints", &run.survey.endpoints)?;
        let intended = &run.intended()?.endpoints;
        let is_endpoints = (endpoints.iter())
            .any(|it| intended.contains_key(&it.service) && it.groups.contains(&rule.peer));
        is_endpoints && is_only_tcp(rule, 443)
    } else if proxy::is_rule_to_proxy(run.config()?, rule) {
        true
    } else {
        let allowed = egress::destinations(&run.config()?.network);
        ranges
            .iter()
            .all(|range| allowed.iter().any(|it| IpNet::V4(*it).contains(range)))
    };
    Ok((!is_intended).then(|| ", which the configuration does not ask for".into()))
}

pub(super) fn is_tcp(rule: &Rule) -> bool {
    ["tcp", "6"].contains(&rule.protocol.to_lowercase().as_str())
}

pub(super) fn is_only_tcp(rule: &Rule, port: u16) -> bool {
    is_tcp(rule) && rule.ports == Some((port.into(), port.into()))
}

/// Other protocols, such as GRE, have no ports although EC2 shows them with all.
fn admits_tcp(rule: &Rule, port: i32) -> bool {
    rule.protocol == "-1"
        || (is_tcp(rule)
            && rule
                .ports
                .is_none_or(|(from, to)| (from..=to).contains(&port)))
}

fn has_public_addresses(range: &IpNet) -> bool {
    static UNIQUE_LOCAL: LazyLock<IpNet> =
        LazyLock::new(|| "fc00::/7".parse().expect("it is a range"));
    match range {
        IpNet::V4(range) => !egress::is_private(*range),
        IpNet::V6(_) => !UNIQUE_LOCAL.contains(range),
    }
}

pub(super) fn default(run: &mut CheckRun) -> Result<(), Gap> {
    let groups = read("the security groups", &run.survey.groups)?;
    let rules = read("the security groups' rules", &run.survey.rules)?;
    for vpc in run.vpcs()? {
        let Some(group) = groups
            .iter()
            .find(|it| it.vpc == vpc && it.name == "default")
        else {
            run.note(
                vpc,
                Judgement::unknown("EC2 did not list its default group"),
            );
            continue;
        };
        let faults = (rules.iter().filter(|it| it.group == group.id)).map(|it| {
            format!(
                "{} of its default group, {}, allows {}",
                it.id,
                group.id,
                it.rule.label()
            )
        });
        run.conclude(
            vpc,
            faults.collect(),
            format!("its default group, {}, has no rule", group.id),
        );
    }
    Ok(())
}
