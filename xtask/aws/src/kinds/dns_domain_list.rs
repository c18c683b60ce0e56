//! DNS Firewall's domain lists. Their listing has no filter.

use aws_sdk_route53resolver::types::FirewallDomainUpdateOperation;

use super::*;

impl KindApi for DnsDomainList {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let name = selected_name(selector)?;
        let request = (aws.resolver.list_firewall_domain_lists()).set_next_token(token);
        let reply = send!("route53resolver:ListFirewallDomainLists", request)?;
        let lists = (reply.firewall_domain_lists().iter()).filter(|it| it.name() == Some(name));
        let found = lists.map(|it| {
            let (name, domains) = (name.into(), Vec::new());
            let spec = Spec::DnsDomainList(DnsDomainList { name, domains });
            Found::new(text(it.id()), spec, Tags::new()).with_arn(it.arn.clone())
        });
        Ok(page(found, reply.next_token()))
    }

    async fn read_tags(aws: &Aws, found: &mut Found, token: Option<String>) -> Next {
        resolver::read_tags(aws, found, token).await
    }

    async fn describe(&mut self, detail: &Self::Detail, read: DetailRead<'_>) -> Next {
        let DnsDomainListDetail::Domains = detail;
        let listed = domains(read.aws, read.id, read.token).await?;
        self.domains.extend(listed.items);
        Ok(listed.next)
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.resolver.create_firewall_domain_list().name(&self.name))
            .creator_request_id(token)
            .set_tags(resolver::tag_list(tags));
        let reply = send!("route53resolver:CreateFirewallDomainList", request)?;
        Ok(reply.firewall_domain_list.and_then(|list| list.id))
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        resolver::retag(aws, found, edit).await
    }

    async fn edit(&self, aws: &Aws, found: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        let DnsDomainListEdit::ReplaceDomains(domains) = edit;
        let request = (aws.resolver.update_firewall_domains())
            .firewall_domain_list_id(&found.id)
            .operation(FirewallDomainUpdateOperation::Replace)
            .set_domains(Some(domains.clone()));
        send!("route53resolver:UpdateFirewallDomains", request).map(drop)
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = (aws.resolver.delete_firewall_domain_list()).firewall_domain_list_id(id);
        send!("route53resolver:DeleteFirewallDomainList", request).map(drop)
    }
}

/// The domains in a list: in lower case, each with its final dot.
pub(crate) async fn domains(aws: &Aws, list: &str, token: Option<String>) -> Reply<Page<String>> {
    let request = (aws.resolver.list_firewall_domains())
        .firewall_domain_list_id(list)
        .set_next_token(token);
    let reply = send!("route53resolver:ListFirewallDomains", request)?;
    let domains = (reply.domains().iter())
        .map(|domain| format!("{}.", domain.trim_end_matches('.').to_lowercase()));
    Ok(page(domains, reply.next_token()))
}
