//! The one way in that a fleet may have: from the manager, across the fleet's own peering, to the agent and to previews.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::balancer::BalancerGroup;
use super::groups::is_tcp;
use super::{CheckRun, Gap, read};
use crate::audit::Judgement;
use crate::audit::survey::{Interface, Route, ServiceLink};
use crate::model::config::{Config, egress, manager_range};
use crate::model::tags;
use crate::provision::resource::{Direction, Kind, Rule};
use crate::provision::service::is_instance_of;

/// The peering between the hosts' VPC and the manager's.
#[derive(Clone, Copy)]
pub(super) struct ManagerPeering<'a> {
    config: &'a Config,
    pub link: &'a ServiceLink,
}

impl<'a> ManagerPeering<'a> {
    /// `None` unless the configuration opens a port to the manager, and the fleet's peering really joins its two VPCs.
    pub(super) fn of(run: &CheckRun<'a, '_>) -> Result<Option<Self>, Gap> {
        let config = run
            .evidence
            .config
            .as_ref()
            .filter(|it| !it.ports_for_manager().is_empty());
        let Some((config, link)) = config.zip(run.survey.manager_link.as_ref()) else {
            return Ok(None);
        };
        let link = read("the way from the manager", link)?;
        Ok(connects_vpcs(run, link)?.then_some(Self { config, link }))
    }

    /// Whether an inbound rule of the hosts lets in only the manager, to the ports that the configuration opens.
    pub(super) fn admits(self, rule: &Rule) -> bool {
        let ports = self.config.ports_for_manager();
        let is_listed = |port| u16::try_from(port).is_ok_and(|it| ports.contains(&it));
        Some(&rule.peer) == self.link.group.as_ref()
            && is_tcp(rule)
            && rule
                .ports
                .is_some_and(|(from, to)| from <= to && (from..=to).all(is_listed))
    }

    /// Whether a route is as it should be, if it uses the peering or leads to the manager.
    pub(super) fn is_expected_route(self, route: &Route, range: IpNet) -> Option<bool> {
        let to_manager = IpNet::V4(manager_range(self.config)).contains(&range);
        let by_peering = route.target == self.link.peering;
        (to_manager || by_peering).then_some(to_manager && by_peering)
    }

    /// Whatever is in the manager's group can connect to hosts, and must accept none but the load balancer's.
    pub(super) fn managers_group(self, run: &mut CheckRun<'a, '_>) -> Result<(), Gap> {
        let Some(group) = &self.link.group else {
            return Ok(());
        };
        let survey = run.survey;
        let mut faults = Vec::new();
        let mut in_use = BTreeSet::from([group]);
        let interfaces = read("the network interfaces", &survey.interfaces)?.iter();
        for interface in interfaces.filter(|it| it.groups.contains(group)) {
            in_use.extend(&interface.groups);
            match is_service_interface(self.config, self.link, tags::MANAGER, interface) {
                Ok(true) => {}
                Ok(false) => faults.push(format!(
                    "{} is in it, and so can connect to hosts, but is not the installed manager's",
                    interface.id
                )),
                Err(gap) => run.note(group, Judgement::unknown(gap)),
            }
        }
        // From any source, since hosts may also come by way of the internet, at the NAT gateway's address.
        let rules = read("the security groups' rules", &survey.rules)?.iter();
        let balancer = BalancerGroup::of(run, self.config, &self.link.vpc)?;
        let inbound = rules
            .filter(|it| in_use.contains(&it.group) && it.rule.direction == Direction::Ingress)
            .filter(|it| !balancer.is_some_and(|balancer| balancer.admits(&it.rule)));
        let but = balancer.map_or("", |_| " but the load balancer's");
        faults.extend(inbound.map(|it| {
            format!(
                "{} of {} allows {}, though the manager accepts no connection{but}",
                it.id,
                it.group,
                it.rule.label()
            )
        }));
        let pass =
            format!("it holds nothing but the installed manager, and admits no connection{but}");
        run.conclude(group, faults, pass);
        balancer.map_or(Ok(()), |it| it.judge(run))
    }
}

/// Whether the link's peering really joins the hosts' VPC and the service's.
pub(super) fn connects_vpcs(run: &CheckRun, link: &ServiceLink) -> Result<bool, Gap> {
    let hosts_vpc = run.intended()?.vpc.as_deref().unwrap_or_default();
    let mut peerings = read("the peerings", &run.survey.peerings)?.iter();
    Ok(peerings.any(|it| it.id == link.peering && it.vpc == hosts_vpc && it.peer == link.vpc))
}

/// Fails any peering of the hosts' VPC that is not one of `own`, and does not lead to `network.allow_cidrs`.
pub(super) fn fail_other_peerings(run: &mut CheckRun, own: &[&ServiceLink]) -> Result<(), Gap> {
    let (config, intended) = run.fleet()?;
    let hosts_vpc = intended.vpc.as_deref().unwrap_or_default();
    let is_allowed = |range: &String| {
        let mut allowed = config.network.allow_cidrs.iter();
        range
            .parse()
            .is_ok_and(|range| allowed.any(|it| egress::overlap(*it, range)))
    };
    let peerings = read("the peerings", &run.survey.peerings)?.iter();
    let faults = peerings
        .filter(|it| it.vpc == hosts_vpc && own.iter().all(|link| it.id != link.peering))
        .filter(|it| !it.peer_ranges.iter().any(is_allowed))
        .map(|it| {
            format!(
                "{} peers it with {}, which the configuration does not ask for",
                it.id, it.peer
            )
        });
    let pass = "it has only the peerings that the configuration asks for";
    run.conclude(hosts_vpc, faults.collect(), pass);
    Ok(())
}

/// Whether an interface belongs to one of the instances of `service`, on its side of `link`.
pub(super) fn is_service_interface(
    config: &Config,
    link: &ServiceLink,
    service: &str,
    interface: &Interface,
) -> Result<bool, Gap> {
    let is_inside =
        interface.vpc == link.vpc && link.group.iter().any(|it| interface.groups.contains(it));
    let Some(id) = interface.instance.as_ref().filter(|_| is_inside) else {
        return Ok(false);
    };
    let instance = link.members.iter().find(|it| it.id == *id);
    let instance =
        instance.ok_or_else(|| format!("EC2 does not list {id}, which has an interface in it"))?;
    // Anybody can give an instance tags. One that is leaving may have lost its profile already.
    let wanted = Kind::InstanceProfile.named(service).aws_name(config);
    let has_role = match &instance.profile {
        Some(arn) => arn.rsplit('/').next() == Some(&wanted),
        None => !instance.is_alive(),
    };
    Ok(has_role && is_instance_of(instance, config, service))
}
