//! Route 53 Resolver's DNS Firewall. Its listings have no filter by name or tag.

use aws_sdk_route53resolver::Client;
use aws_sdk_route53resolver::operation::list_firewall_rule_group_associations::ListFirewallRuleGroupAssociationsOutput;
use aws_sdk_route53resolver::types::FirewallDomainRedirectionAction::TrustRedirectionDomain;
use aws_sdk_route53resolver::types::{
    BlockResponse, FirewallDomainUpdateOperation, FirewallFailOpenStatus,
    FirewallRuleGroupAssociationStatus, ShareStatus, Tag,
};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Occupant, Phase};
use onehost_core::provision::blueprint::spec::{
    DnsAssociation, DnsDomainList, DnsRule, DnsRuleGroup, Spec,
};
use onehost_engine::cloud::{Page, Reply};

use crate::faults::built;
use crate::provisioner::{Created, Next, TagEdit};
use crate::{name_of, page, text};

fn untagged(id: Option<&str>, arn: Option<&str>, spec: Spec) -> Found {
    let mut found = Found::new(text(id), spec, Tags::new());
    found.handles.arn = arn.map(str::to_owned);
    found
}

fn tag_list(tags: &Tags) -> Option<Vec<Tag>> {
    Some(
        tags.iter()
            .map(|(key, value)| built(Tag::builder().key(key).value(value).build()))
            .collect(),
    )
}

pub async fn read_tags(resolver: &Client, found: &mut Found, token: Option<String>) -> Next {
    let request = resolver
        .list_tags_for_resource()
        .set_resource_arn(found.handles.arn.clone())
        .set_next_token(token);
    let reply = send!("route53resolver:ListTagsForResource", request)?;
    found.tags.extend(
        reply
            .tags
            .into_iter()
            .flatten()
            .map(|tag| (tag.key, tag.value)),
    );
    Ok(reply.next_token)
}

pub async fn retag(resolver: &Client, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
    let arn = found.handles.arn.clone();
    match edit {
        TagEdit::Set(tags) => send!(
            "route53resolver:TagResource",
            resolver
                .tag_resource()
                .set_resource_arn(arn)
                .set_tags(tag_list(tags))
        )
        .map(drop),
        TagEdit::Remove(keys) => {
            let request = resolver
                .untag_resource()
                .set_resource_arn(arn)
                .set_tag_keys(Some(keys.to_vec()));
            send!("route53resolver:UntagResource", request).map(drop)
        }
    }
}

pub async fn list_domain_lists(
    resolver: &Client,
    name: &str,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "route53resolver:ListFirewallDomainLists",
        resolver.list_firewall_domain_lists().set_next_token(token)
    )?;
    let lists = reply
        .firewall_domain_lists()
        .iter()
        .filter(|list| list.name() == Some(name));
    let spec = Spec::DnsDomainList(DnsDomainList {
        name: name.into(),
        domains: Vec::new(),
    });
    Ok(page(
        lists.map(|list| untagged(list.id(), list.arn(), spec.clone())),
        reply.next_token(),
    ))
}

pub async fn domains(resolver: &Client, list: &str, token: Option<String>) -> Reply<Page<String>> {
    let request = resolver
        .list_firewall_domains()
        .firewall_domain_list_id(list)
        .set_next_token(token);
    let reply = send!("route53resolver:ListFirewallDomains", request)?;
    let domains = reply
        .domains()
        .iter()
        .map(|domain| format!("{}.", domain.trim_end_matches('.').to_lowercase()));
    Ok(page(domains, reply.next_token()))
}

pub async fn read_domains(resolver: &Client, found: &mut Found, token: Option<String>) -> Next {
    let page = domains(resolver, &found.id, token).await?;
    if let Spec::DnsDomainList(list) = &mut found.spec {
        list.domains.extend(page.items);
    }
    Ok(page.next)
}

pub async fn create_domain_list(
    resolver: &Client,
    spec: &DnsDomainList,
    tags: &Tags,
    token: &str,
) -> Created {
    let request = resolver
        .create_firewall_domain_list()
        .name(&spec.name)
        .creator_request_id(token)
        .set_tags(tag_list(tags));
    Ok(send!("route53resolver:CreateFirewallDomainList", request)?
        .firewall_domain_list
        .and_then(|list| list.id))
}

pub async fn replace_domains(resolver: &Client, list: &str, domains: &[String]) -> Reply<()> {
    let request = resolver
        .update_firewall_domains()
        .firewall_domain_list_id(list)
        .operation(FirewallDomainUpdateOperation::Replace);
    send!(
        "route53resolver:UpdateFirewallDomains",
        request.set_domains(Some(domains.to_vec()))
    )
    .map(drop)
}

pub async fn delete_domain_list(resolver: &Client, list: &str) -> Reply<()> {
    let request = resolver
        .delete_firewall_domain_list()
        .firewall_domain_list_id(list);
    send!("route53resolver:DeleteFirewallDomainList", request).map(drop)
}

pub async fn list_rule_groups(
    resolver: &Client,
    name: &str,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "route53resolver:ListFirewallRuleGroups",
        resolver.list_firewall_rule_groups().set_next_token(token)
    )?;
    let groups = (reply.firewall_rule_groups().iter()).filter(|group| {
        group.name() == Some(name) && group.share_status() != Some(&ShareStatus::SharedWithMe)
    });
    let spec = Spec::DnsRuleGroup(DnsRuleGroup {
        name: name.into(),
        rules: Vec::new(),
    });
    Ok(page(
        groups.map(|group| untagged(group.id(), group.arn(), spec.clone())),
        reply.next_token(),
    ))
}

pub async fn rules(resolver: &Client, group: &str, token: Option<String>) -> Reply<Page<DnsRule>> {
    let request = resolver
        .list_firewall_rules()
        .firewall_rule_group_id(group)
        .set_next_token(token);
    let reply = send!("route53resolver:ListFirewallRules", request)?;
    let rules = reply.firewall_rules().iter().map(|rule| DnsRule {
        priority: rule.priority().unwrap_or_default(),
        action: name_of(rule.action()).unwrap_or_default(),
        domain_list: text(
            rule.firewall_domain_list_id()
                .or(rule.firewall_threat_protection_id()),
        ),
        query_type: rule.qtype.clone().filter(|qtype| !qtype.is_empty()),
        trusts_aliases: rule.firewall_domain_redirection_action() == Some(&TrustRedirectionDomain),
    });
    Ok(page(rules, reply.next_token()))
}

pub async fn read_rules(resolver: &Client, found: &mut Found, token: Option<String>) -> Next {
    let page = rules(resolver, &found.id, token).await?;
    if let Spec::DnsRuleGroup(group) = &mut found.spec {
        group.rules.extend(page.items);
    }
    Ok(page.next)
}

pub async fn create_rule_group(
    resolver: &Client,
    spec: &DnsRuleGroup,
    tags: &Tags,
    token: &str,
) -> Created {
    let request = resolver
        .create_firewall_rule_group()
        .name(&spec.name)
        .creator_request_id(token)
        .set_tags(tag_list(tags));
    Ok(send!("route53resolver:CreateFirewallRuleGroup", request)?
        .firewall_rule_group
        .and_then(|group| group.id))
}

pub async fn create_rule(resolver: &Client, group: &str, rule: &DnsRule, token: &str) -> Reply<()> {
    let request = (resolver
        .create_firewall_rule()
        .set_firewall_domain_redirection_action(
            rule.trusts_aliases.then_some(TrustRedirectionDomain),
        )
        .firewall_rule_group_id(group))
    .firewall_domain_list_id(&rule.domain_list)
    .name(rule.action.to_lowercase())
    .priority(rule.priority)
    .action(rule.action.as_str().into())
    .set_block_response((rule.action == "BLOCK").then_some(BlockResponse::Nxdomain))
    .creator_request_id(token);
    send!("route53resolver:CreateFirewallRule", request).map(drop)
}

pub async fn delete_rule(resolver: &Client, group: &str, rule: &DnsRule) -> Reply<()> {
    let request = resolver
        .delete_firewall_rule()
        .firewall_rule_group_id(group)
        .set_qtype(rule.query_type.clone());
    let request = if rule.domain_list.starts_with("rslvr-fdl-") {
        request.firewall_domain_list_id(&rule.domain_list)
    } else {
        request.firewall_threat_protection_id(&rule.domain_list)
    };
    send!("route53resolver:DeleteFirewallRule", request).map(drop)
}

pub async fn delete_rule_group(resolver: &Client, group: &str) -> Reply<()> {
    let request = resolver
        .delete_firewall_rule_group()
        .firewall_rule_group_id(group);
    send!("route53resolver:DeleteFirewallRuleGroup", request).map(drop)
}

async fn associations(
    resolver: &Client,
    token: Option<String>,
) -> Reply<ListFirewallRuleGroupAssociationsOutput> {
    let request = resolver
        .list_firewall_rule_group_associations()
        .set_next_token(token);
    send!("route53resolver:ListFirewallRuleGroupAssociations", request)
}

pub async fn list_associations(
    resolver: &Client,
    name: &str,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = associations(resolver, token).await?;
    let found = reply
        .firewall_rule_group_associations()
        .iter()
        .filter(|it| it.name() == Some(name))
        .map(|it| {
            let spec = DnsAssociation {
                name: name.into(),
                vpc: text(it.vpc_id()),
                rule_group: text(it.firewall_rule_group_id()),
                priority: it.priority().unwrap_or_default(),
                fail_open: true,
            };
            let phase = match it.status() {
                Some(FirewallRuleGroupAssociationStatus::Complete) => Phase::Ready,
                Some(FirewallRuleGroupAssociationStatus::Deleting) => Phase::Deleting,
                _ => Phase::Pending,
            };
            Found {
                phase,
                ..untagged(it.id(), it.arn(), Spec::DnsAssociation(spec))
            }
        });
    Ok(page(found, reply.next_token()))
}

pub async fn occupants(resolver: &Client, token: Option<String>) -> Reply<Page<Occupant>> {
    let reply = associations(resolver, token).await?;
    let occupants = reply
        .firewall_rule_group_associations()
        .iter()
        .map(|it| Occupant {
            kind: "dns-association",
            id: text(it.id()),
            vpc: it.vpc_id.clone(),
            about: format!(
                "the DNS Firewall rule group {}, at priority {}",
                text(it.firewall_rule_group_id()),
                it.priority().unwrap_or_default()
            ),
            // Firewall Manager's own cannot be removed from inside the account, and goes with the VPC.
            holds: (it
                .vpc_id
                .iter()
                .filter(|_| it.managed_owner_name().is_none()))
            .chain(&it.firewall_rule_group_id)
            .cloned()
            .collect(),
        });
    Ok(page(occupants, reply.next_token()))
}

pub async fn read_fail_open(resolver: &Client, found: &mut Found) -> Next {
    if let Spec::DnsAssociation(association) = &mut found.spec {
        let reply = send!(
            "route53resolver:GetFirewallConfig",
            resolver.get_firewall_config().resource_id(&association.vpc)
        )?;
        let setting = reply
            .firewall_config()
            .and_then(|config| config.firewall_fail_open());
        association.fail_open = setting != Some(&FirewallFailOpenStatus::Disabled);
    }
    Ok(None)
}

pub async fn set_fail_open(resolver: &Client, vpc: &str, open: bool) -> Reply<()> {
    let setting = if open {
        FirewallFailOpenStatus::Enabled
    } else {
        FirewallFailOpenStatus::Disabled
    };
    let request = resolver
        .update_firewall_config()
        .resource_id(vpc)
        .firewall_fail_open(setting);
    send!("route53resolver:UpdateFirewallConfig", request).map(drop)
}

pub async fn associate(
    resolver: &Client,
    spec: &DnsAssociation,
    tags: &Tags,
    token: &str,
) -> Created {
    let request = (resolver.associate_firewall_rule_group().name(&spec.name))
        .firewall_rule_group_id(&spec.rule_group)
        .vpc_id(&spec.vpc)
        .priority(spec.priority)
        .creator_request_id(token)
        .set_tags(tag_list(tags));
    Ok(
        send!("route53resolver:AssociateFirewallRuleGroup", request)?
            .firewall_rule_group_association
            .and_then(|it| it.id),
    )
}

pub async fn set_priority(resolver: &Client, association: &str, priority: i32) -> Reply<()> {
    let request = resolver
        .update_firewall_rule_group_association()
        .firewall_rule_group_association_id(association);
    send!(
        "route53resolver:UpdateFirewallRuleGroupAssociation",
        request.priority(priority)
    )
    .map(drop)
}

pub async fn disassociate(resolver: &Client, association: &str) -> Reply<()> {
    let request = resolver
        .disassociate_firewall_rule_group()
        .firewall_rule_group_association_id(association);
    send!("route53resolver:DisassociateFirewallRuleGroup", request).map(drop)
}
