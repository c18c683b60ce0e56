//! Whatever is in or attached to a VPC, in the real adapter's words.

use onehost_core::provision::account::{Found, Occupant};
use onehost_core::provision::resource::{Kind, Spec};
use onehost_engine::cloud::OccupantKind;

use super::{Resources, create};
use crate::Account;

pub(super) fn action(kind: OccupantKind) -> &'static str {
    match kind {
        OccupantKind::Subnets => "ec2:DescribeSubnets",
        OccupantKind::RouteTables => "ec2:DescribeRouteTables",
        OccupantKind::SecurityGroups => "ec2:DescribeSecurityGroups",
        OccupantKind::NetworkAcls => "ec2:DescribeNetworkAcls",
        OccupantKind::Endpoints => "ec2:DescribeVpcEndpoints",
        OccupantKind::Interfaces => "ec2:DescribeNetworkInterfaces",
        OccupantKind::InternetGateways => "ec2:DescribeInternetGateways",
        OccupantKind::NatGateways => "ec2:DescribeNatGateways",
        OccupantKind::VpnGateways => "ec2:DescribeVpnGateways",
        OccupantKind::TransitAttachments => "ec2:DescribeTransitGatewayVpcAttachments",
        OccupantKind::RequestedPeerings | OccupantKind::AcceptedPeerings => {
            "ec2:DescribeVpcPeeringConnections"
        }
        OccupantKind::ExtraRanges => "ec2:DescribeVpcs",
        OccupantKind::DnsAssociations => "route53resolver:ListFirewallRuleGroupAssociations",
        OccupantKind::FlowLogs => "ec2:DescribeFlowLogs",
    }
}

fn of_resource(resources: &Resources, found: &Found) -> Option<Occupant> {
    let vpc = resources.vpc_of(&found.spec)?;
    let this = |kind, about| Occupant::in_vpc(kind, &found.id, vpc, about);
    let called = |what: &str| match found.tags.get("Name") {
        Some(name) => format!("{what} called {name}"),
        None => what.to_owned(),
    };
    Some(match &found.spec {
        Spec::Subnet(it) => this("subnet", format!("the subnet {}", it.cidr)),
        Spec::RouteTable(_) => this("route-table", called("a route table")),
        Spec::SecurityGroup(_) | Spec::DefaultSecurityGroup(_) => {
            let name = create::name(&found.spec)?;
            this("security-group", format!("the security group {name}"))
                .named(name, found.tags.clone())
        }
        Spec::Endpoint(it) => this("endpoint", format!("an endpoint for {}", it.service))
            .named(&it.service, found.tags.clone())
            .also_holding(&it.subnets)
            .also_holding(&it.security_groups),
        Spec::InternetGateway(_) => this("internet-gateway", called("an internet gateway")),
        Spec::NatGateway(it) => {
            this("nat-gateway", called("a NAT gateway")).also_holding([&it.subnet])
        }
        Spec::TransitAttachment(it) => this(
            "transit-attachment",
            format!("an attachment to {}", it.gateway),
        )
        .also_holding(&it.subnets),
        Spec::DnsAssociation(it) => {
            let (group, priority) = (&it.rule_group, it.priority);
            let about = format!("the DNS Firewall rule group {group}, at priority {priority}");
            this("dns-association", about).also_holding([group])
        }
        Spec::FlowLog(it) => Occupant {
            vpc: None,
            holds: vec![it.log_group.clone()],
            ..this("flow-log", format!("a flow log of {vpc}"))
        },
        _ => return None,
    })
}

pub(super) fn list(account: &Account, kind: OccupantKind, vpcs: &[String]) -> Vec<Occupant> {
    let resources = &account.resources;
    let inside = |kind| (resources.in_vpcs(kind, vpcs)).filter_map(|it| of_resource(resources, it));
    let anywhere = |kind| (resources.of_kind(kind)).filter_map(|it| of_resource(resources, it));
    match kind {
        OccupantKind::Subnets => inside(Kind::Subnet).collect(),
        OccupantKind::RouteTables => inside(Kind::RouteTable).collect(),
        OccupantKind::SecurityGroups => inside(Kind::SecurityGroup)
            .chain(inside(Kind::DefaultSecurityGroup))
            .collect(),
        OccupantKind::Endpoints => {
            let gateways = resources.gateway_endpoints.iter();
            let gateways = gateways.filter(|it| vpcs.contains(&it.vpc)).map(|it| {
                let about = format!("an endpoint for {}", it.service);
                Occupant::in_vpc("endpoint", &it.id, &it.vpc, about).also_holding(&it.route_tables)
            });
            inside(Kind::Endpoint).chain(gateways).collect()
        }
        OccupantKind::Interfaces => (resources.interfaces.iter())
            .filter(|it| vpcs.contains(&it.vpc))
            .map(|it| {
                let about = "a network interface (no description)".into();
                Occupant::in_vpc("network-interface", &it.id, &it.vpc, about)
                    .also_holding([&it.subnet])
                    .also_holding(&it.groups)
            })
            .collect(),
        OccupantKind::InternetGateways => inside(Kind::InternetGateway).collect(),
        OccupantKind::TransitAttachments => inside(Kind::TransitAttachment).collect(),
        OccupantKind::NatGateways => inside(Kind::NatGateway).collect(),
        OccupantKind::RequestedPeerings | OccupantKind::AcceptedPeerings => resources
            .peerings(kind == OccupantKind::RequestedPeerings, vpcs)
            .map(|(it, _)| {
                Occupant::in_vpc(
                    "peering",
                    &it.id,
                    &it.vpc,
                    format!("a peering with {}", it.peer),
                )
            })
            .collect(),
        OccupantKind::DnsAssociations => anywhere(Kind::DnsAssociation).collect(),
        OccupantKind::FlowLogs => anywhere(Kind::FlowLog).collect(),
        // The fake has none of these.
        OccupantKind::NetworkAcls | OccupantKind::VpnGateways | OccupantKind::ExtraRanges => {
            Vec::new()
        }
    }
}
