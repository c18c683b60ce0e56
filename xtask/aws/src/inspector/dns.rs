//! A VPC's resolver and its firewall.

use aws_sdk_ec2::types::VpcAttributeName;
use aws_sdk_route53resolver::Client;
use aws_sdk_route53resolver::types::{FirewallFailOpenStatus, FirewallRuleGroupAssociationStatus};
use onehost_engine::cloud::Association;

use super::{Answers, answers};
use crate::{resolver, text};

pub async fn support(ec2: &aws_sdk_ec2::Client, vpc: &str) -> Answers {
    let request = ec2.describe_vpc_attribute().vpc_id(vpc);
    let reply = send!(
        "ec2:DescribeVpcAttribute",
        request.attribute(VpcAttributeName::EnableDnsSupport)
    )?;
    answers(reply.enable_dns_support().and_then(|it| it.value()), None)
}

pub async fn fail_open(client: &Client, vpc: &str) -> Answers {
    let reply = send!(
        "route53resolver:GetFirewallConfig",
        client.get_firewall_config().resource_id(vpc)
    )?;
    let setting = reply
        .firewall_config()
        .and_then(|it| it.firewall_fail_open());
    answers(
        setting.map(|it| *it != FirewallFailOpenStatus::Disabled),
        None,
    )
}

pub async fn associations(client: &Client, vpc: &str, token: Option<String>) -> Answers {
    let request = client.list_firewall_rule_group_associations().vpc_id(vpc);
    let reply = send!(
        "route53resolver:ListFirewallRuleGroupAssociations",
        request.set_next_token(token)
    )?;
    let in_force = reply
        .firewall_rule_group_associations()
        .iter()
        .filter(|it| {
            it.vpc_id() == Some(vpc)
                && it.status() != Some(&FirewallRuleGroupAssociationStatus::Deleting)
        });
    let associations = in_force.map(|it| Association {
        priority: it.priority().unwrap_or_default(),
        group: text(it.firewall_rule_group_id()),
    });
    answers(associations, reply.next_token())
}

pub async fn rules(client: &Client, group: &str, token: Option<String>) -> Answers {
    let page = resolver::rules(client, group, token).await?;
    answers(page.items, page.next.as_deref())
}

pub async fn domains(client: &Client, list: &str, token: Option<String>) -> Answers {
    let page = resolver::domains(client, list, token).await?;
    answers(page.items, page.next.as_deref())
}
