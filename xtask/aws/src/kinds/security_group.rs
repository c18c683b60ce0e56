//! Security groups and their rules.

use aws_sdk_ec2::types::{IpPermission, IpRange, UserIdGroupPair};
use onehost_core::provision::description::GroupRule;

use super::*;

impl KindApi for SecurityGroup {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        list_kind(aws, Kind::SecurityGroup, Query::selected(selector, token)?).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let SecurityGroupDetail::Rules = detail;
        read_rules(&mut self.rules, read).await
    }

    /// A new group lets everything out, until that rule is revoked like any other that is not wanted.
    async fn create(&self, aws: &Aws, tags: &Tags, _: &str) -> Created {
        let request = (aws.ec2.create_security_group().vpc_id(&self.vpc))
            .group_name(&self.name)
            .description(&self.description)
            .tag_specifications(tagged(ResourceType::SecurityGroup, tags));
        Ok(send!("ec2:CreateSecurityGroup", request)?.group_id)
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        edit_rules(aws, &found.id, edit).await
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        delete(aws, id).await
    }
}

pub(crate) async fn delete(aws: &Aws, id: &str) -> Reply<()> {
    let request = aws.ec2.delete_security_group().group_id(id);
    send!("ec2:DeleteSecurityGroup", request).map(drop)
}

/// Either the default groups among those that match, or the others. Both have the fleet's tags.
pub(super) async fn list_kind(aws: &Aws, kind: Kind, query: Query) -> Reply<Page<Found>> {
    let groups = fetch(aws, query).await?;
    Ok(derived(groups, |it| {
        it.found().filter(|it| it.kind() == kind)
    }))
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::SecurityGroup>> {
    let request = (aws.ec2.describe_security_groups()).set_filters(query.filters);
    let reply = send_query!("ec2:DescribeSecurityGroups", request, query)?;
    let groups = (reply.security_groups().iter()).map(|it| description::SecurityGroup {
        id: text(it.group_id()),
        vpc: text(it.vpc_id()),
        name: text(it.group_name()),
        description: text(it.description()),
        tags: ec2::read_tags(it.tags()),
    });
    Ok(page(groups, reply.next_token()))
}

pub(crate) async fn fetch_rules(aws: &Aws, query: Query) -> Reply<Page<GroupRule>> {
    let query = query.in_pages_of(ec2::LARGEST_PAGE);
    let request = (aws.ec2.describe_security_group_rules()).set_filters(query.filters);
    let reply = send_query!("ec2:DescribeSecurityGroupRules", request, query)?;
    let rules = reply.security_group_rules().iter().map(|it| {
        let group = it.referenced_group_info().and_then(|it| it.group_id());
        let range = it.cidr_ipv4().or(it.cidr_ipv6());
        let rule = Rule {
            direction: match it.is_egress() {
                Some(true) => Direction::Egress,
                _ => Direction::Ingress,
            },
            protocol: text(it.ip_protocol()),
            ports: (it.from_port().zip(it.to_port())).filter(|ports| *ports != (-1, -1)),
            peer: text(range.or(it.prefix_list_id()).or(group)),
            why: text(it.description()),
        };
        let (id, group) = (text(it.security_group_rule_id()), text(it.group_id()));
        GroupRule { id, group, rule }
    });
    Ok(page(rules, reply.next_token()))
}

pub(super) async fn read_rules(rules: &mut Vec<Rule>, read: DetailRead<'_>) -> Next {
    let listed = fetch_rules(read.aws, Query::by("group-id", &[read.id], read.token)).await?;
    for GroupRule { id, rule, .. } in listed.items {
        read.handles.rule_ids.insert(rule.label(), id);
        rules.push(rule);
    }
    Ok(listed.next)
}

pub(super) async fn edit_rules(aws: &Aws, group: &str, edit: &SecurityGroupEdit) -> Reply<()> {
    match edit {
        SecurityGroupEdit::Authorize(Direction::Ingress, rules) => {
            let request = (aws.ec2.authorize_security_group_ingress().group_id(group))
                .set_ip_permissions(Some(rules.iter().map(permission).collect()));
            send!("ec2:AuthorizeSecurityGroupIngress", request).map(drop)
        }
        SecurityGroupEdit::Authorize(Direction::Egress, rules) => {
            let request = (aws.ec2.authorize_security_group_egress().group_id(group))
                .set_ip_permissions(Some(rules.iter().map(permission).collect()));
            send!("ec2:AuthorizeSecurityGroupEgress", request).map(drop)
        }
        SecurityGroupEdit::Revoke(Direction::Ingress, ids) => {
            let request = (aws.ec2.revoke_security_group_ingress().group_id(group))
                .set_security_group_rule_ids(Some(ids.clone()));
            send!("ec2:RevokeSecurityGroupIngress", request).map(drop)
        }
        SecurityGroupEdit::Revoke(Direction::Egress, ids) => {
            let request = (aws.ec2.revoke_security_group_egress().group_id(group))
                .set_security_group_rule_ids(Some(ids.clone()));
            send!("ec2:RevokeSecurityGroupEgress", request).map(drop)
        }
    }
}

/// A blueprint's peers are groups and IPv4 ranges.
fn permission(rule: &Rule) -> IpPermission {
    let permission = (IpPermission::builder().ip_protocol(&rule.protocol))
        .set_from_port(rule.ports.map(|ports| ports.0))
        .set_to_port(rule.ports.map(|ports| ports.1));
    let permission = if rule.peer.starts_with("sg-") {
        let group = UserIdGroupPair::builder().group_id(&rule.peer);
        permission.user_id_group_pairs(group.description(&rule.why).build())
    } else {
        let range = IpRange::builder().cidr_ip(&rule.peer);
        permission.ip_ranges(range.description(&rule.why).build())
    };
    permission.build()
}
