//! DNS Firewall's domain lists.

use super::*;

/// A list of domains that a rule of DNS Firewall matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsDomainList<T = String> {
    pub name: String,
    /// Each with its final dot, as the resolver returns them.
    pub domains: Vec<T>,
}

/// What the listing of domain lists leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DnsDomainListDetail {
    Domains,
}

/// A change to a domain list.
#[derive(Clone, Debug, PartialEq)]
pub enum DnsDomainListEdit {
    ReplaceDomains(Vec<String>),
}

impl ResourceKind for DnsDomainList {
    type Planned = DnsDomainList<Text>;
    type Detail = DnsDomainListDetail;
    type Edit = DnsDomainListEdit;

    const TERRAFORM_FILE: &str = "dns.tf";
    const LISTED_WITH_TAGS: bool = false;

    fields! { replaced_for: [], edited: [name, domains] }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["allowed", "blocked"])
    }

    fn details() -> Vec<Self::Detail> {
        vec![DnsDomainListDetail::Domains]
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<Self::Edit> {
        let replace = DnsDomainListEdit::ReplaceDomains(self.domains.clone());
        Vec::from_iter((!same_set(&self.domains, &found.domains)).then_some(replace))
    }

    fn cloudformation(list: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let type_name = "AWS::Route53Resolver::FirewallDomainList";
        let properties = json!({ "Name": list.name, "Domains": list.domains });
        vec![Declaration::tagged(type_name, tags, properties)]
    }

    fn terraform(list: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let type_name = "aws_route53_resolver_firewall_domain_list";
        let properties = json!({ "name": list.name, "domains": list.domains });
        vec![Declaration::main(type_name, properties)]
    }
}
