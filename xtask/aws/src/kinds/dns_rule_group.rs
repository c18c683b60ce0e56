//! DNS Firewall's rule groups and their rules. The listing of groups has no filter.

use aws_sdk_route53resolver::types::FirewallDomainRedirectionAction::TrustRedirectionDomain;
use aws_sdk_route53resolver::types::ShareStatus;

use super::*;

impl KindApi for DnsRuleGroup {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = (aws.resolver.list_firewall_rule_groups()).set_next_token(token);
        let reply = send!("route53resolver:ListFirewallRuleGroups", request)?;
        let groups = reply.firewall_rule_groups().iter().filter(|it| {
            it.name() == Some(name) && it.share_status() != Some(&ShareStatus::SharedWithMe)
        });
        let found = groups.map(|it| {
            let (name, rules) = (name.into(), Vec::new());
            let spec = Spec::DnsRuleGroup(DnsRuleGroup { name, rules });
            Found::new(text(it.id()), spec, Tags::new()).with_arn(it.arn.clone())
        });
        Ok(page(found, reply.next_token()))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
        resolver::read_tags(aws, found, token).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let DnsRuleGroupDetail::Rules = detail;
        let listed = rules(read.aws, read.id, read.token).await?;
        self.rules.extend(listed.items);
        Ok(listed.next)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.resolver.create_firewall_rule_group().name(&self.name))
            .creator_request_id(token)
            .set_tags(resolver::tag_list(tags));
        let reply = send!("route53resolver:CreateFirewallRuleGroup", request)?;
        Ok(reply.firewall_rule_group.and_then(|group| group.id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        resolver::retag(aws, found, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, token: &str) -> Reply<()> {
        match edit {
            DnsRuleGroupEdit::CreateRule(rule) => {
                let redirection = rule.redirection_action().map(Into::into);
                let request = (aws.resolver.create_firewall_rule())
                    .firewall_rule_group_id(&found.id)
                    .firewall_domain_list_id(&rule.domain_list)
                    .name(rule.action.to_lowercase())
                    .priority(rule.priority)
                    .action(rule.action.as_str().into())
                    .set_block_response(rule.block_response().map(Into::into))
                    .set_firewall_domain_redirection_action(redirection)
                    .creator_request_id(token);
                send!("route53resolver:CreateFirewallRule", request).map(drop)
            }
            DnsRuleGroupEdit::DeleteRule(rule) => {
                let request = (aws.resolver.delete_firewall_rule())
                    .firewall_rule_group_id(&found.id)
                    .set_qtype(rule.query_type.clone());
                let request = match &rule.domain_list {
                    list if list.starts_with("rslvr-fdl-") => request.firewall_domain_list_id(list),
                    protection => request.firewall_threat_protection_id(protection),
                };
                send!("route53resolver:DeleteFirewallRule", request).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = (aws.resolver.delete_firewall_rule_group()).firewall_rule_group_id(id);
        send!("route53resolver:DeleteFirewallRuleGroup", request).map(drop)
    }
}

/// The rules of a group.
pub(crate) async fn rules(aws: &Aws, group: &str, token: Option<String>) -> Reply<Page<DnsRule>> {
    let request = (aws.resolver.list_firewall_rules())
        .firewall_rule_group_id(group)
        .set_next_token(token);
    let reply = send!("route53resolver:ListFirewallRules", request)?;
    let rules = reply.firewall_rules().iter().map(|it| DnsRule {
        priority: it.priority().unwrap_or_default(),
        action: name_of(it.action()).unwrap_or_default(),
        domain_list: text((it.firewall_domain_list_id()).or(it.firewall_threat_protection_id())),
        query_type: given(it.qtype()),
        trusts_aliases: it.firewall_domain_redirection_action() == Some(&TrustRedirectionDomain),
    });
    Ok(page(rules, reply.next_token()))
}
