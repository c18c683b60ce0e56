//! Security groups and their rules.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{
    Filter, IpPermission, IpRange, ResourceType, SecurityGroupRule, UserIdGroupPair,
};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{
    DefaultSecurityGroup, Direction, Rule, SecurityGroup, Spec,
};
use onehost_engine::cloud::{Page, Reply};

use super::{filter, read_tags, tagged};
use crate::provisioner::{Created, Next};
use crate::{page, text};

/// Either the default groups among those that match, or the others. The defaults have the fleet's tags too.
pub async fn list(
    ec2: &Client,
    default: bool,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeSecurityGroups",
        ec2.describe_security_groups()
            .set_filters(filters)
            .set_next_token(token)
    )?;
    let groups = reply
        .security_groups()
        .iter()
        .filter(|group| (group.group_name() == Some("default")) == default);
    let found = groups.map(|group| {
        let (vpc, rules) = (text(group.vpc_id()), Vec::new());
        let spec = if default {
            Spec::DefaultSecurityGroup(DefaultSecurityGroup { vpc, rules })
        } else {
            Spec::SecurityGroup(SecurityGroup {
                vpc,
                name: text(group.group_name()),
                description: text(group.description()),
                rules,
            })
        };
        Found::new(text(group.group_id()), spec, read_tags(group.tags()))
    });
    Ok(page(found, reply.next_token()))
}

pub async fn read_rules(ec2: &Client, found: &mut Found, token: Option<String>) -> Next {
    let request = ec2
        .describe_security_group_rules()
        .filters(filter("group-id", [&found.id]))
        .max_results(1000);
    let reply = send!(
        "ec2:DescribeSecurityGroupRules",
        request.set_next_token(token)
    )?;
    if let Spec::SecurityGroup(SecurityGroup { rules, .. })
    | Spec::DefaultSecurityGroup(DefaultSecurityGroup { rules, .. }) = &mut found.spec
    {
        for described in reply.security_group_rules() {
            let rule = rule(described);
            found
                .handles
                .rule_ids
                .insert(rule.label(), text(described.security_group_rule_id()));
            rules.push(rule);
        }
    }
    Ok(reply.next_token)
}

pub fn rule(rule: &SecurityGroupRule) -> Rule {
    let group = rule
        .referenced_group_info()
        .and_then(|group| group.group_id());
    Rule {
        direction: if rule.is_egress() == Some(true) {
            Direction::Egress
        } else {
            Direction::Ingress
        },
        protocol: text(rule.ip_protocol()),
        ports: rule
            .from_port()
            .zip(rule.to_port())
            .filter(|ports| *ports != (-1, -1)),
        peer: text(
            rule.cidr_ipv4()
                .or(rule.cidr_ipv6())
                .or(rule.prefix_list_id())
                .or(group),
        ),
        why: text(rule.description()),
    }
}

/// A new group lets everything out, until that rule is revoked like any other that is not wanted.
pub async fn create(ec2: &Client, spec: &SecurityGroup, tags: &Tags) -> Created {
    let request = ec2
        .create_security_group()
        .vpc_id(&spec.vpc)
        .group_name(&spec.name)
        .description(&spec.description);
    Ok(send!(
        "ec2:CreateSecurityGroup",
        request.tag_specifications(tagged(ResourceType::SecurityGroup, tags))
    )?
    .group_id)
}

/// A blueprint's peers are groups and IPv4 ranges.
pub async fn authorize(ec2: &Client, id: &str, direction: Direction, rules: &[Rule]) -> Reply<()> {
    let permissions = rules.iter().map(|rule| {
        let permission = (IpPermission::builder().ip_protocol(&rule.protocol))
            .set_from_port(rule.ports.map(|ports| ports.0))
            .set_to_port(rule.ports.map(|ports| ports.1));
        if rule.peer.starts_with("sg-") {
            permission
                .user_id_group_pairs(
                    UserIdGroupPair::builder()
                        .group_id(&rule.peer)
                        .description(&rule.why)
                        .build(),
                )
                .build()
        } else {
            permission
                .ip_ranges(
                    IpRange::builder()
                        .cidr_ip(&rule.peer)
                        .description(&rule.why)
                        .build(),
                )
                .build()
        }
    });
    let permissions = Some(permissions.collect());
    match direction {
        Direction::Ingress => {
            let request = ec2
                .authorize_security_group_ingress()
                .group_id(id)
                .set_ip_permissions(permissions);
            send!("ec2:AuthorizeSecurityGroupIngress", request).map(drop)
        }
        Direction::Egress => {
            let request = ec2
                .authorize_security_group_egress()
                .group_id(id)
                .set_ip_permissions(permissions);
            send!("ec2:AuthorizeSecurityGroupEgress", request).map(drop)
        }
    }
}

pub async fn revoke(ec2: &Client, id: &str, direction: Direction, rules: &[String]) -> Reply<()> {
    let rules = Some(rules.to_vec());
    match direction {
        Direction::Ingress => {
            let request = ec2
                .revoke_security_group_ingress()
                .group_id(id)
                .set_security_group_rule_ids(rules);
            send!("ec2:RevokeSecurityGroupIngress", request).map(drop)
        }
        Direction::Egress => {
            let request = ec2
                .revoke_security_group_egress()
                .group_id(id)
                .set_security_group_rule_ids(rules);
            send!("ec2:RevokeSecurityGroupEgress", request).map(drop)
        }
    }
}
