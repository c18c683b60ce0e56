//! DNS Firewall's rule groups and their rules.

use super::*;

/// A group of DNS Firewall's rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsRuleGroup<T = String> {
    pub name: String,
    pub rules: Vec<DnsRule<T>>,
}

/// A rule of DNS Firewall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsRule<T = String> {
    /// The lowest matching priority decides.
    pub priority: i32,
    /// `ALLOW`, `ALERT`, or `BLOCK`, which answers NXDOMAIN.
    pub action: String,
    pub domain_list: T,
    /// The one type of query that the rule is limited to.
    pub query_type: Option<String>,
    /// Whether a listed name decides alone. Otherwise each name that it is an alias of is judged too.
    pub trusts_aliases: bool,
}

impl<T> DnsRule<T> {
    /// What the rule answers, as AWS spells it.
    pub fn block_response(&self) -> Option<&'static str> {
        (self.action == "BLOCK").then_some("NXDOMAIN")
    }

    /// How the rule treats aliases, as AWS spells it, unless that is the default.
    pub fn redirection_action(&self) -> Option<&'static str> {
        self.trusts_aliases.then_some("TRUST_REDIRECTION_DOMAIN")
    }
}

impl Member for DnsRule {}

impl Resolve for DnsRule<Text> {
    type Resolved = DnsRule;

    fn resolve(&self, resolver: Resolver<'_>) -> DnsRule {
        DnsRule {
            priority: self.priority,
            action: self.action.clone(),
            domain_list: self.domain_list.resolve(resolver),
            query_type: self.query_type.clone(),
            trusts_aliases: self.trusts_aliases,
        }
    }
}

/// What the listing of rule groups leaves out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DnsRuleGroupDetail {
    Rules,
}

/// A change to a rule group.
#[derive(Clone, Debug, PartialEq)]
pub enum DnsRuleGroupEdit {
    CreateRule(DnsRule),
    DeleteRule(DnsRule),
}

impl ResourceKind for DnsRuleGroup {
    type Planned = DnsRuleGroup<Text>;
    type Detail = DnsRuleGroupDetail;
    type Edit = DnsRuleGroupEdit;

    const TERRAFORM_FILE: &str = "dns.tf";
    const LISTED_WITH_TAGS: bool = false;

    fields! { replaced_for: [], edited: [name, rules] }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["resolver"])
    }

    fn details() -> Vec<Self::Detail> {
        vec![DnsRuleGroupDetail::Rules]
    }

    fn references(&self) -> Vec<&String> {
        self.rules.iter().map(|rule| &rule.domain_list).collect()
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<Self::Edit> {
        let extra = minus(&found.rules, &self.rules).map(DnsRuleGroupEdit::DeleteRule);
        let missing = minus(&self.rules, &found.rules).map(DnsRuleGroupEdit::CreateRule);
        extra.chain(missing).collect()
    }

    fn before_deletion(&self, _: &Handles) -> Vec<Self::Edit> {
        Vec::from_iter(self.rules.iter().cloned().map(DnsRuleGroupEdit::DeleteRule))
    }

    fn cloudformation(group: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let rules = group.rules.iter().map(|rule| {
            json!({
                "Priority": rule.priority,
                "Action": rule.action,
                "BlockResponse": rule.block_response(),
                "FirewallDomainListId": rule.domain_list,
                "Qtype": rule.query_type,
                "FirewallDomainRedirectionAction": rule.redirection_action(),
            })
        });
        let type_name = "AWS::Route53Resolver::FirewallRuleGroup";
        let properties = json!({ "Name": group.name, "FirewallRules": Value::from_iter(rules) });
        vec![Declaration::tagged(type_name, tags, properties)]
    }

    fn terraform(group: &Self::Planned, this: &Text) -> Vec<Declaration> {
        let rules = group.rules.iter().map(|rule| {
            let name = format!("{}-{}", rule.action.to_lowercase(), rule.priority);
            let properties = json!({
                "name": name,
                "firewall_rule_group_id": this,
                "firewall_domain_list_id": rule.domain_list,
                "priority": rule.priority,
                "action": rule.action,
                "block_response": rule.block_response(),
                "q_type": rule.query_type,
                "firewall_domain_redirection_action": rule.redirection_action(),
            });
            Declaration::extra("aws_route53_resolver_firewall_rule", name, properties)
        });
        let properties = json!({ "name": group.name });
        Declaration::main("aws_route53_resolver_firewall_rule_group", properties).and(rules)
    }
}
