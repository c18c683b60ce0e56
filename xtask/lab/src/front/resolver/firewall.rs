//! Route 53 Resolver's DNS Firewall, which moto lacks altogether. It is recorded, and filters nothing.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::store::Store;
use super::{INVALID, not_found, not_served, paged, reply, require_vpc};
use crate::front::Context;
use crate::front::wire::{Answer, Refusal, ensure, list, text};
use crate::moto::ACCOUNT;

/// A kind of resource: its name in the API, the start of its ids, and its type in an ARN.
#[derive(Clone, Copy)]
struct Kind(&'static str, &'static str, &'static str);

const LIST: Kind = Kind("FirewallDomainList", "rslvr-fdl-", "firewall-domain-list");
const GROUP: Kind = Kind("FirewallRuleGroup", "rslvr-frg-", "firewall-rule-group");
const ASSOCIATION: Kind = Kind(
    "FirewallRuleGroupAssociation",
    "rslvr-frgassoc-",
    "firewall-rule-group-association",
);
const REDIRECTION: &str = "FirewallDomainRedirectionAction";
const LIST_ID: &str = "FirewallDomainListId";
const GROUP_ID: &str = "FirewallRuleGroupId";

#[derive(Default)]
pub struct Firewall {
    /// Lists, groups and associations.
    pub resources: Store,
    /// By the id of the list.
    domains: HashMap<String, BTreeSet<String>>,
    rules: Vec<Value>,
    /// By VPC.
    fail_open: HashMap<String, Value>,
    /// The replies to creations, by action and CreatorRequestId.
    created: HashMap<(String, String), Value>,
}

impl Firewall {
    /// Answers a request about DNS Firewall.
    pub async fn serve(
        &mut self,
        context: Context<'_>,
        action: &str,
        params: &Value,
    ) -> Answer<Value> {
        let key = (action.into(), text(params, "CreatorRequestId").into());
        if let Some(reply) = self.created.get(&key) {
            return Ok(reply.clone());
        }
        if action == "AssociateFirewallRuleGroup" || action.ends_with("FirewallConfig") {
            let vpc = params["VpcId"].as_str();
            require_vpc(context, vpc.unwrap_or(text(params, "ResourceId"))).await?;
        }
        let reply = self.perform(context, action, params)?;
        if !key.1.is_empty() {
            self.created.insert(key, reply.clone());
        }
        Ok(reply)
    }

    fn perform(&mut self, context: Context<'_>, action: &str, params: &Value) -> Answer<Value> {
        let listing = |name: &str, items| listing(context, params, name, items);
        match action {
            "CreateFirewallDomainList" => self.create(context, LIST, params),
            "CreateFirewallRuleGroup" => self.create(context, GROUP, params),
            "AssociateFirewallRuleGroup" => {
                self.find(GROUP, params)?;
                self.check_association(params)?;
                self.create(context, ASSOCIATION, params)
            }
            "UpdateFirewallRuleGroupAssociation" => self.update_association(params),
            "GetFirewallDomainList" => self.get(LIST, params),
            "GetFirewallRuleGroup" => self.get(GROUP, params),
            "GetFirewallRuleGroupAssociation" => self.get(ASSOCIATION, params),
            "ListFirewallDomainLists" => listing("FirewallDomainLists", self.all(LIST)),
            "ListFirewallRuleGroups" => listing("FirewallRuleGroups", self.all(GROUP)),
            "ListFirewallRuleGroupAssociations" => {
                listing("FirewallRuleGroupAssociations", self.all(ASSOCIATION))
            }
            "DeleteFirewallDomainList" => self.delete(LIST, params),
            "DeleteFirewallRuleGroup" => self.delete(GROUP, params),
            "DisassociateFirewallRuleGroup" => self.delete(ASSOCIATION, params),

            "UpdateFirewallDomains" => self.update_domains(params),
            "ListFirewallDomains" => {
                self.find(LIST, params)?;
                let domains = self.domains.get(text(params, LIST_ID));
                let domains = domains.into_iter().flatten();
                listing("Domains", domains.map(|it| json!(it)).collect())
            }
            "CreateFirewallRule" => self.create_rule(params),
            "DeleteFirewallRule" => {
                let index = self.rules.iter().position(|it| same_rule(it, params));
                let index = index.ok_or_else(|| not_found(text(params, LIST_ID)))?;
                Ok(json!({"FirewallRule": self.rules.remove(index)}))
            }
            "ListFirewallRules" => {
                self.find(GROUP, params)?;
                listing("FirewallRules", self.rules.clone())
            }
            "GetFirewallConfig" | "UpdateFirewallConfig" => Ok(self.configure(params)),
            "ListFirewallConfigs" => listing(
                "FirewallConfigs",
                self.fail_open.iter().map(config).collect(),
            ),

            "ListTagsForResource" | "TagResource" | "UntagResource" => {
                self.resources.serve_tags(context, action, params)
            }
            _ => Err(not_served(action)),
        }
    }

    fn all(&self, Kind(_, prefix, _): Kind) -> Vec<Value> {
        self.resources.with_prefix(prefix)
    }

    /// The fields of the resource of this kind that a request names.
    fn find(&self, Kind(name, prefix, _): Kind, params: &Value) -> Answer<Value> {
        let id = text(params, &format!("{name}Id"));
        match id.starts_with(prefix) {
            true => self.resources.get(id),
            false => Err(not_found(id)),
        }
    }

    fn get(&self, kind: Kind, params: &Value) -> Answer<Value> {
        Ok(json!({ kind.0: self.find(kind, params)? }))
    }

    fn create(&mut self, context: Context<'_>, kind: Kind, params: &Value) -> Answer<Value> {
        let Kind(name, prefix, arn_type) = kind;
        let length = text(params, "Name").len();
        let limit = "A name has from 1 to 64 characters";
        ensure((1..=64).contains(&length), INVALID, limit)?;

        let mut fields = json!({ "Status": "COMPLETE" });
        let given = ["Name", "CreatorRequestId", "VpcId", "Priority", GROUP_ID];
        copy(params, &mut fields, &given);
        if name == GROUP.0 {
            fields["OwnerId"] = ACCOUNT.into();
            fields["ShareStatus"] = "NOT_SHARED".into();
        }
        let fields = self
            .resources
            .insert(context, prefix, arn_type, fields, params);
        Ok(json!({ name: fields }))
    }

    fn delete(&mut self, kind: Kind, params: &Value) -> Answer<Value> {
        let fields = self.find(kind, params)?;
        let id = text(&fields, "Id").to_owned();
        let refers = |it: &Value| it[LIST_ID] == id || it[GROUP_ID] == id;
        ensure(
            !self.rules.iter().chain(&self.all(ASSOCIATION)).any(refers),
            "ConflictException",
            format!("{id} is still in use by a rule or an association"),
        )?;
        self.resources.remove(&id);
        self.domains.remove(&id);
        Ok(reply(kind.0, fields, "DELETING"))
    }

    fn check_association(&self, new: &Value) -> Answer<()> {
        let priority = new["Priority"].as_u64().unwrap_or(0);
        let range = "An association's priority is between 100 and 9900";
        ensure((101..9900).contains(&priority), INVALID, range)?;
        let clashes = |old: &Value| {
            let same = |field: &str| old[field] == new[field];
            !same("Id") && same("VpcId") && (same("Priority") || same(GROUP_ID))
        };
        ensure(
            !self.all(ASSOCIATION).iter().any(clashes),
            "ConflictException",
            "The VPC has an association with this priority or rule group",
        )
    }

    fn update_association(&mut self, params: &Value) -> Answer<Value> {
        let mut fields = self.find(ASSOCIATION, params)?;
        copy(params, &mut fields, &["Name", "Priority"]);
        self.check_association(&fields)?;
        self.resources.update(&fields);
        Ok(json!({ ASSOCIATION.0: fields }))
    }

    /// Names come back fully qualified, however they were given.
    fn update_domains(&mut self, params: &Value) -> Answer<Value> {
        let given = list(params, "Domains").iter().filter_map(Value::as_str);
        let given = given.map(|it| format!("{}.", it.trim_end_matches('.').to_lowercase()));
        let given: BTreeSet<_> = given.collect();
        let found = self.find(LIST, params)?;
        let id = text(params, LIST_ID).to_owned();
        let domains = self.domains.entry(id).or_default();
        *domains = match text(params, "Operation") {
            "ADD" => &*domains | &given,
            "REMOVE" => &*domains - &given,
            "REPLACE" => given,
            other => return Err(Refusal::new(INVALID, format!("No operation {other:?}"))),
        };
        Ok(json!({"Id": found["Id"], "Name": found["Name"], "Status": "UPDATING"}))
    }

    fn create_rule(&mut self, new: &Value) -> Answer<Value> {
        self.find(GROUP, new)?;
        self.find(LIST, new)?;
        ensure(
            (new["Action"] == "BLOCK") == new.get("BlockResponse").is_some(),
            INVALID,
            "A rule has a BlockResponse if, and only if, it blocks",
        )?;
        let clashes = |old: &Value| {
            same_rule(old, new) || [GROUP_ID, "Priority"].iter().all(|it| old[it] == new[it])
        };
        let taken = "The group has a rule with this priority or domain list";
        ensure(!self.rules.iter().any(clashes), INVALID, taken)?;
        let mut new = new.clone();
        if new.get(REDIRECTION).is_none() {
            new[REDIRECTION] = "INSPECT_REDIRECTION_DOMAIN".into();
        }
        self.rules.push(new.clone());
        Ok(json!({ "FirewallRule": new }))
    }

    fn configure(&mut self, params: &Value) -> Value {
        let vpc = text(params, "ResourceId").to_owned();
        let setting = self.fail_open.entry(vpc.clone());
        let setting = setting.or_insert_with(|| "DISABLED".into());
        if let Some(new) = params.get("FirewallFailOpen") {
            *setting = new.clone();
        }
        json!({ "FirewallConfig": config((&vpc, setting)) })
    }
}

fn config((vpc, fail_open): (&String, &Value)) -> Value {
    json!({
        "Id": vpc.replace("vpc-", "rslvr-fc-"),
        "ResourceId": vpc,
        "OwnerId": ACCOUNT,
        "FirewallFailOpen": fail_open,
    })
}

/// A page of the `items` that have every field which the request names.
fn listing(context: Context<'_>, params: &Value, name: &str, items: Vec<Value>) -> Answer<Value> {
    let fields = [GROUP_ID, "VpcId", "Priority", "Status", "Action"];
    let wanted = |item: &Value| {
        let matches = |field: &&str| params.get(field).is_none_or(|it| *it == item[field]);
        fields.iter().all(matches)
    };
    paged(
        context,
        params,
        name,
        items.into_iter().filter(wanted).collect(),
    )
}

fn same_rule(a: &Value, b: &Value) -> bool {
    [GROUP_ID, LIST_ID, "Qtype"].iter().all(|it| a[it] == b[it])
}

fn copy(from: &Value, to: &mut Value, fields: &[&str]) {
    for field in fields {
        if let Some(value) = from.get(field) {
            to[field] = value.clone();
        }
    }
}
