//! The associations of DNS Firewall's rule groups with VPCs. Their listing has no filter by name.

use aws_sdk_route53resolver::types::FirewallFailOpenStatus::{Disabled, Enabled};

use super::*;

impl KindApi for DnsAssociation {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let mut associations = fetch(aws, None, token).await?;
        associations.items.retain(|it| it.name == name);
        Ok(derived(associations, |it| it.found()))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
        resolver::read_tags(aws, found, token).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let DnsAssociationDetail::FailOpen = detail;
        self.fail_open = fails_open(read.aws, &self.vpc).await? != Some(false);
        Ok(None)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.resolver.associate_firewall_rule_group())
            .name(&self.name)
            .firewall_rule_group_id(&self.rule_group)
            .vpc_id(&self.vpc)
            .priority(self.priority)
            .creator_request_id(token)
            .set_tags(resolver::tag_list(tags));
        let reply = send!("route53resolver:AssociateFirewallRuleGroup", request)?;
        Ok(reply.firewall_rule_group_association.and_then(|it| it.id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        resolver::retag(aws, found, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match edit {
            DnsAssociationEdit::SetPriority(priority) => {
                let request = (aws.resolver.update_firewall_rule_group_association())
                    .firewall_rule_group_association_id(&found.id)
                    .priority(*priority);
                send!(
                    "route53resolver:UpdateFirewallRuleGroupAssociation",
                    request
                )
                .map(drop)
            }
            DnsAssociationEdit::SetFailOpen { vpc, open } => {
                let request = (aws.resolver.update_firewall_config().resource_id(vpc))
                    .firewall_fail_open(if *open { Enabled } else { Disabled });
                send!("route53resolver:UpdateFirewallConfig", request).map(drop)
            }
        }
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = (aws.resolver.disassociate_firewall_rule_group())
            .firewall_rule_group_association_id(id);
        send!("route53resolver:DisassociateFirewallRuleGroup", request).map(drop)
    }
}

/// The associations of `vpc`, or else all of the region's.
pub(crate) async fn fetch(
    aws: &Aws,
    vpc: Option<&str>,
    token: Option<String>,
) -> Reply<Page<description::DnsAssociation>> {
    let request = (aws.resolver.list_firewall_rule_group_associations())
        .set_vpc_id(vpc.map(str::to_owned))
        .set_next_token(token);
    let reply = send!("route53resolver:ListFirewallRuleGroupAssociations", request)?;
    let associations = reply.firewall_rule_group_associations().iter();
    let associations = associations.map(|it| description::DnsAssociation {
        id: text(it.id()),
        arn: it.arn.clone(),
        name: text(it.name()),
        vpc: text(it.vpc_id()),
        rule_group: text(it.firewall_rule_group_id()),
        priority: it.priority().unwrap_or_default(),
        state: state(it.status()),
        managed: it.managed_owner_name().is_some(),
    });
    Ok(page(associations, reply.next_token()))
}

/// Whether a VPC's queries pass while its firewall is impaired, if the resolver says.
pub(crate) async fn fails_open(aws: &Aws, vpc: &str) -> Reply<Option<bool>> {
    let request = aws.resolver.get_firewall_config().resource_id(vpc);
    let config = send!("route53resolver:GetFirewallConfig", request)?.firewall_config;
    Ok(config.and_then(|it| Some(it.firewall_fail_open? != Disabled)))
}
