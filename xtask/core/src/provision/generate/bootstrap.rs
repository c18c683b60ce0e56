//! What an administrator sets up, and onehost never does: the stack that lets somebody run `apply`,
//! and the organisation's policies.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::Files;
use crate::model::config::{Config, Provider};
use crate::model::operator::Operator;
use crate::model::text::wildcard;
use crate::provision::export::cloudformation;
use crate::provision::policy::{Placeholders, VERSION};
use crate::provision::resource::{Kind, one_or_many, tag_list};

/// The organisation's policy has room for these only as patterns.
const READS_OF_SETTINGS: [&str; 6] = [
    "dynamodb:Describe*",
    "ec2:Describe*",
    "iam:GetPolicy*",
    "route53resolver:List*",
    "s3:GetBucket*",
    "ssm:Describe*",
];

pub(super) fn files(config: &Config) -> Files {
    [
        (
            "access/bootstrap.json".into(),
            laid_out(&stack(config), 0) + "\n",
        ),
        (
            "access/scp-hosts.json".into(),
            organisation(config, "organisation-hosts"),
        ),
        (
            "access/scp-manager.json".into(),
            organisation(config, "organisation-manager"),
        ),
    ]
    .into()
}

/// A statement to a line. Indented all the way down, the stack is larger than CloudFormation takes
/// without a bucket, and a new account has none.
fn laid_out(value: &Value, depth: usize) -> String {
    // How deep a policy's statements lie in the template.
    const STATEMENT_DEPTH: usize = 6;
    let inner = |value| laid_out(value, depth + 1);
    let (open, lines, close): (_, Vec<String>, _) = match value {
        Value::Array(items) if depth < STATEMENT_DEPTH => {
            ('[', items.iter().map(inner).collect(), ']')
        }
        Value::Object(members) if depth < STATEMENT_DEPTH => {
            let member = |(key, value)| format!("{}: {}", json!(key), inner(value));
            ('{', members.iter().map(member).collect(), '}')
        }
        _ => return value.to_string(),
    };
    let indent = format!("\n{}", "  ".repeat(depth));
    let body = lines.join(&format!(",{indent}  "));
    format!("{open}{indent}  {body}{indent}{close}")
}

fn stack(config: &Config) -> Value {
    let name = Kind::Role.named(Operator::Applier.name()).aws_name(config);
    let mut resources = providers(config);
    let awaited: Vec<String> = resources.keys().cloned().collect();
    let mut attached = Vec::new();
    for (file, document) in Operator::Applier.policies(config) {
        let id = cloudformation::camel_case(&format!("policy {file}"));
        let properties = json!({
            "ManagedPolicyName": format!("{name}-{file}"),
            "PolicyDocument": cloudformation::resolve(&document),
        });
        attached.push(json!({ "Ref": id }));
        let policy = json!({ "Type": "AWS::IAM::ManagedPolicy", "Properties": properties });
        resources.insert(id, policy);
    }
    let mut role = json!({
        "Type": "AWS::IAM::Role",
        "Properties": {
            "RoleName": name,
            "AssumeRolePolicyDocument": cloudformation::resolve(&Operator::Applier.trust(config)),
            "ManagedPolicyArns": attached,
        },
    });
    // Not onehost's own tags too, since this role is the stack's and not the fleet's.
    if !config.tags.is_empty() {
        role["Properties"]["Tags"] = tag_list(&config.tags);
    }
    if !awaited.is_empty() {
        role["DependsOn"] = awaited.into();
    }
    resources.insert("Applier".into(), role);
    json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": format!(
            "Lets `onehost apply` make the fleet {}. Written by `onehost generate`.",
            config.name
        ),
        "Rules": cloudformation::rules(config),
        "Resources": resources,
        "Outputs": {
            "Role": {
                "Description": "For `onehost --assume-role apply`.",
                "Value": { "Fn::GetAtt": ["Applier", "Arn"] },
            },
            "Policies": {
                "Description": "The same permissions, to attach to a role or a group of your own.",
                "Value": { "Fn::Join": [",", attached] },
            },
        },
    })
}

/// An account has one provider for each issuer, which others come to rely on. So it outlives the stack.
fn providers(config: &Config) -> Map<String, Value> {
    let mut audiences: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for grant in (config.access.oidc.iter()).filter(|it| it.provider == Provider::New) {
        let known = audiences.entry(grant.issuer.as_str()).or_default();
        known.insert(grant.audience.as_str());
    }
    let provider = |(issuer, audiences): (&str, _)| {
        let provider = json!({
            "Type": "AWS::IAM::OIDCProvider",
            "DeletionPolicy": "Retain",
            "UpdateReplacePolicy": "Retain",
            "Properties": { "Url": issuer, "ClientIdList": audiences },
        });
        // Two issuers may differ in punctuation alone.
        let digest = hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(issuer)[..6]);
        (format!("Provider{digest}"), provider)
    };
    audiences.into_iter().map(provider).collect()
}

/// A statement to a line, since Organizations counts white space towards its limit.
fn organisation(config: &Config, file: &str) -> String {
    let policies = Operator::Manager.policies(config);
    let actions: BTreeSet<&str> = (policies.values())
        .flat_map(|policy| one_or_many(&policy["Statement"]))
        .filter(|statement| statement["Effect"] == "Allow")
        .flat_map(|statement| one_or_many(&statement["Action"]))
        .filter_map(Value::as_str)
        .map(|action| {
            let is_like = |pattern: &&str| wildcard(pattern)(action);
            READS_OF_SETTINGS
                .into_iter()
                .find(is_like)
                .unwrap_or(action)
        })
        .collect();
    let account = config.account.as_ref().map_or("*", |id| id.as_str());
    let values = (Placeholders::of(config).with("partition", ["*"]))
        .with("account", [account])
        .with("manager-actions", actions);
    let statements = values.statements(file);
    let lines: Vec<String> = statements.iter().map(Value::to_string).collect();
    format!(
        "{{\"Version\":\"{}\",\"Statement\":[\n{}\n]}}\n",
        VERSION,
        lines.join(",\n")
    )
}
