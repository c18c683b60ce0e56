//! What is in a VPC, and its resolver.

use aws_sdk_route53resolver::types::Filter;
use onehost_core::audit::survey::{
    DhcpOption, Endpoint, MirrorSession, Peering, ResolverRuleAssociation,
};
use onehost_core::provision::description::PeeringSide;
use onehost_engine::cloud::Association;

use super::{Answers, answers};
use crate::Aws;
use crate::decode::{derived, text};
use crate::ec2::{LARGEST_PAGE, Query};
use crate::kinds::{dns_association, endpoint, peering};

/// The most that GetManagedPrefixListEntries takes.
const LARGEST_PAGE_OF_ENTRIES: i32 = 100;

pub(crate) async fn endpoints(aws: &Aws, query: Query) -> Answers {
    let endpoints = endpoint::fetch(aws, query).await?;
    Ok(derived(endpoints, |it| {
        Endpoint::present(it).map(Into::into)
    }))
}

pub(crate) async fn peerings(
    aws: &Aws,
    side: PeeringSide,
    vpcs: &[String],
    token: Option<String>,
) -> Answers {
    let query = peering::at(side, vpcs, token).in_pages_of(LARGEST_PAGE);
    let peerings = peering::fetch(aws, query).await?;
    Ok(derived(peerings, |it| {
        Peering::active(it, side).map(Into::into)
    }))
}

pub(crate) async fn prefix_list(aws: &Aws, id: &str, token: Option<String>) -> Answers {
    let request = (aws.ec2.get_managed_prefix_list_entries().prefix_list_id(id))
        .max_results(LARGEST_PAGE_OF_ENTRIES)
        .set_next_token(token);
    let reply = send!("ec2:GetManagedPrefixListEntries", request)?;
    let ranges = reply.entries().iter().map(|it| text(it.cidr()));
    answers(ranges, reply.next_token())
}

pub(crate) async fn dns_associations(aws: &Aws, vpc: &str, token: Option<String>) -> Answers {
    let associations = dns_association::fetch(aws, Some(vpc), token).await?;
    Ok(derived(associations, |it| {
        let (priority, group) = (it.priority, it.rule_group);
        (it.vpc == vpc && it.state != "deleting").then(|| Association { priority, group }.into())
    }))
}

pub(crate) async fn dhcp_options(aws: &Aws, id: &str) -> Answers {
    let request = aws.ec2.describe_dhcp_options().dhcp_options_ids(id);
    let reply = send!("ec2:DescribeDhcpOptions", request)?;
    let settings = reply
        .dhcp_options()
        .iter()
        .flat_map(|it| it.dhcp_configurations());
    let options = settings.map(|it| DhcpOption {
        key: text(it.key()),
        values: it.values().iter().map(|it| text(it.value())).collect(),
    });
    answers(options, None)
}

pub(crate) async fn mirror_sessions(aws: &Aws, token: Option<String>) -> Answers {
    let request = aws
        .ec2
        .describe_traffic_mirror_sessions()
        .set_next_token(token);
    let reply = send!("ec2:DescribeTrafficMirrorSessions", request)?;
    let sessions = reply
        .traffic_mirror_sessions()
        .iter()
        .map(|it| MirrorSession {
            id: text(it.traffic_mirror_session_id()),
            interface: text(it.network_interface_id()),
            target: text(it.traffic_mirror_target_id()),
        });
    answers(sessions, reply.next_token())
}

pub(crate) async fn resolver_rules(aws: &Aws, vpc: &str, token: Option<String>) -> Answers {
    let request = (aws.resolver.list_resolver_rule_associations())
        .filters(Filter::builder().name("VPCId").values(vpc).build())
        .set_next_token(token);
    let reply = send!("route53resolver:ListResolverRuleAssociations", request)?;
    let all = reply.resolver_rule_associations().iter();
    let rules = all
        .filter(|it| it.vpc_id() == Some(vpc))
        .map(|it| ResolverRuleAssociation {
            id: text(it.id()),
            rule: text(it.resolver_rule_id()),
        });
    answers(rules, reply.next_token())
}
