//! What can be attached to a VPC, the ledger or the bucket, and is not among the settings that a plan compares.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::provision::resource::normalise;

/// Something that reads, redirects or exposes a resource of the fleet, and that onehost never adds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// As `drift` names its kind, such as `dhcp-options`.
    pub kind: String,
    pub id: String,
    /// The VPC, table or bucket that it is attached to, as the audit names it.
    pub resource: String,
    /// A clause that says what it does.
    pub what: String,
}

/// One setting of a set of DHCP options.
#[derive(Clone, Debug, PartialEq)]
pub struct DhcpOption {
    pub key: String,
    pub values: Vec<String>,
}

impl DhcpOption {
    /// Whether it names no server but AWS's own.
    pub fn is_harmless(&self) -> bool {
        let own: &[&str] = match self.key.as_str() {
            "domain-name" | "ipv6-address-preferred-lease-time" => return true,
            "domain-name-servers" => &["AmazonProvidedDNS", "169.254.169.253"],
            "ntp-servers" => &["169.254.169.123"],
            _ => &[],
        };
        self.values.iter().all(|it| own.contains(&it.as_str()))
    }
}

/// A Traffic Mirroring session.
#[derive(Clone, Debug, PartialEq)]
pub struct MirrorSession {
    pub id: String,
    /// The interface whose packets it copies.
    pub interface: String,
    pub target: String,
}

/// A Route 53 Resolver rule's association with a VPC.
#[derive(Clone, Debug, PartialEq)]
pub struct ResolverRuleAssociation {
    pub id: String,
    pub rule: String,
}

impl ResolverRuleAssociation {
    /// Whether it is one of the rules that AWS gives every VPC, whose ids nobody else can choose.
    pub fn is_built_in(&self) -> bool {
        self.rule.starts_with("rslvr-autodefined-")
    }
}

/// The principal of each statement of a resource policy that is not a denial. A policy that cannot be read has one.
pub fn grantees(policy: &Value) -> Vec<String> {
    let Some(Value::Array(statements)) = normalise(policy).get("Statement").cloned() else {
        return vec!["whoever it names".into()];
    };
    let grants = statements.iter().filter(|it| it["Effect"] != "Deny");
    let principal = |statement: &Value| match &statement["Principal"] {
        Value::Null => "all but some principals".into(),
        named => named.to_string().chars().take(200).collect(),
    };
    grants.map(principal).collect()
}
