//! The ways into and out of the hosts' VPC: addresses, routes and endpoints, and the log of their use.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::peering::ManagerPeering;
use super::policy_diff::widenings;
use super::{CheckRun, Gap, conclusion, groups, proxy, read, templates};
use crate::audit::Judgement;
use crate::audit::survey::{Endpoint, Route, Subnet};
use crate::model::config::{Network, egress};
use crate::model::services::{Service, is_guardduty_endpoint};

/// The services' VPCs are surveyed for their peerings, and their endpoints are none of the hosts'.
fn host_endpoints<'a>(run: &CheckRun<'a, '_>) -> Result<Vec<&'a Endpoint>, Gap> {
    let all = read("the endpoints", &run.survey.endpoints)?.iter();
    Ok(all
        .filter(|it| run.survey.service_links().all(|link| link.vpc != it.vpc))
        .collect())
}

/// The subnets that hosts are in, and for a fleet those that new hosts will be in.
fn host_subnets<'a>(run: &CheckRun<'a, '_>) -> Result<Vec<&'a Subnet>, Gap> {
    let all = read("the subnets", &run.survey.subnets)?;
    let used: BTreeSet<_> = run
        .instances()
        .filter_map(|it| it.subnet.as_ref())
        .collect();
    if let Some(missing) = used.iter().find(|id| all.iter().all(|it| it.id != ***id)) {
        return Err(format!("EC2 did not list the subnet {missing}"));
    }
    // A fleet has an endpoint in each of its hosts' subnets, and in no other.
    let endpoints = host_endpoints(run).into_iter().flatten();
    let intended = run.evidence.intended.as_ref().map(|it| &it.endpoints);
    let planned: BTreeSet<_> = endpoints
        .filter(|it| intended.is_some_and(|own| own.contains_key(&it.service)))
        .flat_map(|it| &it.subnets)
        .collect();
    let subnets: Vec<_> = (all
        .iter()
        .filter(|it| used.contains(&it.id) || planned.contains(&it.id)))
    .collect();
    match subnets.is_empty() {
        true => Err("no subnet of the hosts was found".into()),
        false => Ok(subnets),
    }
}

/// Whether an address or range is IPv6 and outside fc00::/7.
fn is_public_v6(text: &str) -> bool {
    text.contains(':') && !text.starts_with("fc") && !text.starts_with("fd")
}

pub(super) fn no_public_address(run: &mut CheckRun) -> Result<(), Gap> {
    templates::each(run, templates::public_address);
    let interfaces = run.interfaces()?;
    run.each_host(|_, instance| {
        let attached = interfaces
            .get(&instance.id)
            .ok_or("EC2 lists no network interface for it")?;
        let faults = attached.iter().flat_map(|interface| {
            let v6 = interface.addresses.iter().filter(|it| is_public_v6(it));
            (interface.public_addresses.iter().chain(v6))
                .map(|address| format!("{} has the public address {address}", interface.id))
        });
        Ok(conclusion(faults.collect(), "it has no public address"))
    });
    for subnet in host_subnets(run)? {
        let v6 = subnet.assigns_ipv6 && subnet.ranges.iter().any(|it| is_public_v6(it));
        let faults = (subnet.public_addresses || v6)
            .then(|| "it gives new instances a public address".into());
        run.conclude(
            &subnet.id,
            Vec::from_iter(faults),
            "it gives out no public addresses",
        );
    }
    Ok(())
}

pub(super) fn routes(run: &mut CheckRun) -> Result<(), Gap> {
    let (survey, network) = (run.survey, &run.config()?.network);
    let (peering, to_proxy) = (ManagerPeering::of(run)?, proxy::link(run)?);
    let is_wanted = |route: &Route, range: IpNet| {
        (peering.and_then(|it| it.is_expected_route(route, range)))
            .or_else(|| proxy::is_expected_route(to_proxy?, route, range))
            .unwrap_or_else(|| is_intended(network, route, range))
    };
    for subnet in host_subnets(run)? {
        let table = (survey.route_table(subnet))
            .map_err(|gap| format!("the route tables could not be read: {gap}"))?;
        let mut faults = Vec::new();
        for route in table
            .routes
            .iter()
            .filter(|it| it.target != "local" && !it.blackhole)
        {
            let ranges = groups::ranges(survey, &route.destination)?;
            if ranges.is_empty() || !ranges.iter().all(|range| is_wanted(route, *range)) {
                let Route {
                    destination,
                    target,
                    ..
                } = route;
                faults.push(format!(
                    "{} routes {destination} to {target}, which the configuration does not ask for",
                    table.id
                ));
            }
        }
        run.conclude(
            &subnet.id,
            faults,
            format!(
                "{} has only the routes that the configuration asks for",
                table.id
            ),
        );
    }
    match Vec::from_iter(peering.map(|it| it.link).into_iter().chain(to_proxy)).as_slice() {
        [] => Ok(()),
        own => super::peering::fail_other_peerings(run, own),
    }
}

fn is_intended(network: &Network, route: &Route, range: IpNet) -> bool {
    let IpNet::V4(range) = range else {
        return false;
    };
    if route.target.starts_with("nat-")
        && egress::nat_routes(network)
            .iter()
            .any(|it| it.contains(&range))
    {
        return true;
    }
    // The user supplies the route to a private range, and it may be a wider one.
    let is_allowed = network
        .allow_cidrs
        .iter()
        .any(|it| egress::overlap(*it, range));
    is_allowed && egress::is_private(range) && !route.target.starts_with("igw-")
}

pub(super) fn endpoints(run: &mut CheckRun) -> Result<(), Gap> {
    let intended = &run.intended()?.endpoints;
    let endpoints = host_endpoints(run)?;
    for endpoint in &endpoints {
        let service = &endpoint.service;
        // Hosts can send to the groups of the fleet's endpoints alone. `security-groups` holds them to that.
        let mut own = (endpoints.iter()).filter(|it| intended.contains_key(&it.service));
        let is_apart = !own.any(|own| own.groups.iter().any(|it| endpoint.groups.contains(it)));
        if is_guardduty_endpoint(service) && is_apart {
            let pass = "it leads to GuardDuty, and is in no group that hosts may send to";
            run.note(&endpoint.id, Judgement::pass(pass));
            continue;
        }
        let faults = match (intended.get(service), &endpoint.policy) {
            (None, _) => {
                let fault = format!("it leads to {service}, which hosts have no need of");
                vec![Service::explain(fault, [service])]
            }
            (Some(_), None) => vec!["it has no policy, so it takes anybody's credentials".into()],
            (Some(wanted), Some(policy)) => widenings("its policy", &[wanted], &[policy]),
        };
        let pass = match service.ends_with(".s3") {
            true => "only this account's transfers can pass through it".into(),
            false => format!("only this account's agents can use {service} through it"),
        };
        run.conclude(&endpoint.id, faults, pass);
    }
    if endpoints.is_empty() {
        return Err("the fleet has no endpoints; has `onehost apply` run?".into());
    }
    Ok(())
}

pub(super) fn flow_logs(run: &mut CheckRun) -> Result<(), Gap> {
    let logs = read("the flow logs", &run.survey.flow_logs)?;
    let vpcs = read("the VPCs", &run.survey.vpcs)?;
    for vpc in run.vpcs()? {
        let its = || logs.iter().filter(|log| log.resource == vpc);
        let records = |traffic| {
            its().any(|it| it.trouble.is_none() && [traffic, "ALL"].contains(&it.traffic.as_str()))
        };
        let troubled = its().find_map(|log| Some((&log.id, log.trouble.as_ref()?)));
        let owner = (vpcs.iter().find(|it| it.id == vpc)).and_then(|it| it.owner.as_ref());
        let lender = owner.filter(|it| Some(*it) != run.evidence.subject.account.as_ref());
        let judgement = match (records("ACCEPT"), records("REJECT"), troubled) {
            (true, true, _) => Judgement::pass("accepted and rejected traffic is logged"),
            _ if let Some(owner) = lender => Judgement::unknown(format!(
                "account {owner} shares it with this one, and only that account can list its flow logs"
            )),
            (.., Some((id, trouble))) => {
                Judgement::fail(format!("the flow log {id} is of no use: {trouble}"))
            }
            (true, false, _) => Judgement::fail("rejected traffic is not logged"),
            (false, true, _) => Judgement::fail("accepted traffic is not logged"),
            (false, false, _) => Judgement::fail("it has no flow log"),
        };
        run.note(vpc, judgement);
    }
    Ok(())
}
