//! `egress-proxy`: what stands at the addresses that hosts may send to is the fleet's proxy, with the fleet's list.

use ipnet::{IpNet, Ipv4Net};

use super::groups::{is_only_tcp, ranges};
use super::peering::is_service_interface;
use super::{CheckRun, Gap, read};
use crate::audit::Judgement;
use crate::audit::survey::{GroupRule, Interface, Route, ServiceLink};
use crate::model::config::{Config, proxy};
use crate::model::tags;
use crate::provision::blueprint::{PROXY_BALANCER, host_ranges};
use crate::provision::resource::{Direction, Kind, Rule};
use crate::sandbox::egress::Rules;

/// The peering with the proxies' VPC, if the configuration has a proxy and the peering really joins that VPC to the hosts'.
pub(super) fn link<'a>(run: &CheckRun<'a, '_>) -> Result<Option<&'a ServiceLink>, Gap> {
    let has_proxy = run.evidence.config.iter().any(|it| it.network.has_proxy());
    let Some(link) = run.survey.proxy_link.as_ref().filter(|_| has_proxy) else {
        return Ok(None);
    };
    let link = read("the way to the egress proxy", link)?;
    Ok(super::peering::connects_vpcs(run, link)?.then_some(link))
}

/// Whether an outbound rule of the hosts lets out only what goes to the proxy's port and addresses.
pub(super) fn is_rule_to_proxy(config: &Config, rule: &Rule) -> bool {
    let mut addresses = proxy::addresses(&config.network).into_iter();
    is_only_tcp(rule, proxy::PORT) && addresses.any(|it| rule.peer == Ipv4Net::from(it).to_string())
}

/// Whether a route of the hosts is as it should be, if it uses the peering or leads to the proxies' range.
pub(super) fn is_expected_route(link: &ServiceLink, route: &Route, range: IpNet) -> Option<bool> {
    let by_peering = route.target == link.peering;
    (by_peering || IpNet::V4(proxy::RANGE).contains(&range))
        .then(|| by_peering && IpNet::V4(proxy::BALANCER_RANGE).contains(&range))
}

pub(super) fn judge(run: &mut CheckRun) -> Result<(), Gap> {
    let config = run.config()?;
    let link =
        link(run)?.ok_or("the fleet has no peering with its proxies; has `onehost apply` run?")?;
    check_allow_list(run, config)?;
    let mut faults = foreign_interfaces(run, config, link)?;
    faults.extend(unexpected_rules(run, config, link)?);
    faults.extend(routes_back(run, link)?);
    let pass = "it holds nothing but the proxies and their load balancer, which only hosts reach, and no proxy has a route to a host";
    run.conclude(&link.vpc, faults, pass);
    Ok(())
}

fn check_allow_list(run: &mut CheckRun, config: &Config) -> Result<(), Gap> {
    let (found, wanted) = (run.survey.proxy_rules.as_ref().zip(Rules::of(config)))
        .ok_or("the proxy's rules were not collected")?;
    let found = read("the proxy's rules", found)?;
    let added = (found
        .allow_domains
        .iter()
        .filter(|it| !wanted.allow_domains.contains(it)))
    .map(|it| format!("it allows {it}, which network.allow_domains does not list"));
    let dropped = (wanted
        .own_domains
        .iter()
        .filter(|it| !found.own_domains.contains(it)))
    .map(|it| format!("it does not keep sandboxes from the fleet's own {it}"));
    let pass = "it allows no name that network.allow_domains does not list";
    let resource = Kind::Parameter.named(Rules::NAME).to_string();
    run.conclude(&resource, added.chain(dropped).collect(), pass);
    Ok(())
}

/// Anything else in the VPC could be made the load balancer's target, or name any host as its caller.
fn foreign_interfaces(
    run: &mut CheckRun,
    config: &Config,
    link: &ServiceLink,
) -> Result<Vec<String>, Gap> {
    let fixed = Vec::from_iter(
        proxy::addresses(&config.network)
            .iter()
            .map(ToString::to_string),
    );
    let mut faults = Vec::new();
    let interfaces = read("the network interfaces", &run.survey.interfaces)?.iter();
    for interface in interfaces.filter(|it| it.vpc == link.vpc) {
        let id = &interface.id;
        if interface.kind == Interface::LOAD_BALANCER {
            let is_own = interface.public_addresses.is_empty()
                && interface.addresses.iter().all(|it| fixed.contains(it));
            faults.extend(
                (!is_own)
                    .then(|| format!("{id} belongs to another load balancer than the proxies'")),
            );
            faults.extend(
                (interface.groups.is_empty()).then(|| format!("{id} is in no security group")),
            );
            continue;
        }
        match is_service_interface(config, link, tags::PROXY, interface) {
            Ok(true) => {}
            Ok(false) => faults.push(format!("{id} is in it, but is not an installed proxy's")),
            Err(gap) => run.note(&link.vpc, Judgement::unknown(gap)),
        }
    }
    Ok(faults)
}

/// The rules of the groups in use, other than hosts to the load balancer, that to the proxies, and those to the web.
fn unexpected_rules(
    run: &CheckRun,
    config: &Config,
    link: &ServiceLink,
) -> Result<Vec<String>, Gap> {
    let survey = run.survey;
    let name = Kind::SecurityGroup.named(PROXY_BALANCER).aws_name(config);
    let mut groups = read("the security groups", &survey.groups)?.iter();
    let balancer = groups
        .find(|it| it.vpc == link.vpc && it.name == name)
        .map(|it| &it.id);
    let interfaces = read("the network interfaces", &survey.interfaces)?.iter();
    let mut faults = Vec::new();
    for interface in interfaces.filter(|it| it.vpc == link.vpc) {
        let own = match interface.kind == Interface::LOAD_BALANCER {
            true => balancer,
            false => link.group.as_ref(),
        };
        let others = interface.groups.iter().filter(|it| Some(*it) != own);
        faults.extend(
            others.map(|it| format!("{} is in {it}, which is not its own group", interface.id)),
        );
    }
    let (hosts, proxies) = (
        host_ranges(&config.network),
        proxy::instance_subnets(&config.network),
    );
    for GroupRule { id, group, rule } in read("the security groups' rules", &survey.rules)? {
        let is_within = |allowed: &[Ipv4Net]| -> Result<bool, Gap> {
            let found = ranges(survey, &rule.peer)?;
            let is_allowed = |range| allowed.iter().any(|it| IpNet::V4(*it).contains(range));
            Ok(is_only_tcp(rule, proxy::PORT) && !found.is_empty() && found.iter().all(is_allowed))
        };
        let is_intended = match rule.direction {
            Direction::Ingress if Some(group) == balancer => is_within(&hosts)?,
            Direction::Egress if Some(group) == balancer => is_within(&proxies)?,
            _ if Some(group) != link.group.as_ref() => true,
            Direction::Ingress => Some(&rule.peer) == balancer && is_only_tcp(rule, proxy::PORT),
            Direction::Egress => proxy::TARGET_PORTS.iter().any(|it| is_only_tcp(rule, *it)),
        };
        if !is_intended {
            faults.push(format!(
                "{id} of {group} allows {}, which the proxy has no need of",
                rule.label()
            ));
        }
    }
    Ok(faults)
}

/// The proxies' subnets may lead to the internet alone.
fn routes_back(run: &CheckRun, link: &ServiceLink) -> Result<Vec<String>, Gap> {
    let is_balancers = |range: &String| {
        (range.parse()).is_ok_and(|it: Ipv4Net| proxy::BALANCER_RANGE.contains(&it))
    };
    let in_use = Vec::from_iter(link.members.iter().filter_map(|it| it.subnet.as_ref()));
    let mut faults = Vec::new();
    for subnet in read("the subnets", &run.survey.subnets)?
        .iter()
        .filter(|it| it.vpc == link.vpc)
    {
        if subnet.ranges.iter().all(is_balancers) && !in_use.contains(&&subnet.id) {
            continue;
        }
        let table = (run.survey.route_table(subnet))
            .map_err(|gap| format!("the route tables could not be read: {gap}"))?;
        let others = (table.routes.iter())
            .filter(|it| !it.blackhole && it.target != "local" && !it.target.starts_with("igw-"));
        faults.extend(others.map(|it| {
            format!(
                "{} routes {} from {} to {}, though a proxy is to reach only the internet",
                table.id, it.destination, subnet.id, it.target
            )
        }));
    }
    Ok(faults)
}
