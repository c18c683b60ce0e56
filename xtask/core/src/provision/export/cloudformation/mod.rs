//! The CloudFormation template. It joins and never substitutes, so `${` in a value means nothing.

mod resources;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{APPLY, BUILD_IMAGE, Pieces, words};
use crate::model::config::Config;
use crate::provision::blueprint::spec::Spec;
use crate::provision::blueprint::{Address, Blueprint, Kind, Part, Ref, Resource, Text};

/// The largest template that CloudFormation takes other than from S3.
pub const INLINE_BYTES: usize = 51_200;

pub struct Export {
    pub template: Value,
    pub left_to_apply: Vec<LeftToApply>,
}

/// Something that CloudFormation cannot express, and `onehost apply` does.
#[derive(Serialize)]
pub struct LeftToApply {
    pub resource: Address,
    pub what: String,
}

pub fn export(blueprint: &Blueprint) -> Export {
    let mut left_to_apply = Vec::new();
    let pieces = Pieces::new(blueprint, |resource| {
        left_to_apply.extend(resources::left_to_apply(resource).map(|what| LeftToApply {
            resource: resource.address.clone(),
            what,
        }));
        resources::pieces(resource)
    });

    let mut entries = Map::new();
    for (resource, piece) in pieces.iter() {
        let mut entry =
            json!({ "Type": piece.type_name, "Properties": resolve(&piece.properties) });
        let awaited: Vec<String> = (pieces.awaited_by(resource, piece).into_iter())
            .map(|(address, piece)| logical_id(address, &piece.suffix))
            .collect();
        if !awaited.is_empty() {
            entry["DependsOn"] = awaited.into();
        }
        // The ledger is the record that no host was ever reused.
        if resource.address.kind == Kind::Table {
            entry["DeletionPolicy"] = "Retain".into();
            entry["UpdateReplacePolicy"] = "Retain".into();
        }
        if let Some(check) = mistaken_lint(resource).filter(|_| piece.is_main()) {
            entry["Metadata"] = json!({ "cfn-lint": { "config": { "ignore_checks": [check] } } });
        }
        entries.insert(logical_id(&resource.address, &piece.suffix), entry);
    }

    let config = &blueprint.config;
    let template = json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": format!(
            "The onehost fleet {}, written by `onehost generate`. Run `{APPLY}` after each deployment.",
            config.name
        ),
        "Metadata": { "LeftToOnehostApply": left_to_apply },
        "Rules": rules(config),
        "Resources": entries,
        "Outputs": {
            "NextSteps": {
                "Description": "Finishes what CloudFormation cannot express, and builds the host image.",
                "Value": format!("{APPLY} && {BUILD_IMAGE}"),
            },
        },
    });
    Export {
        template,
        left_to_apply,
    }
}

/// A check of cfn-lint that would take what a user configured for a slip.
fn mistaken_lint(resource: &Resource) -> Option<&'static str> {
    match &resource.spec {
        // A `${name}` in a waiver's reason is no forgotten `Fn::Sub`.
        Spec::Parameter(_) => Some("E1029"),
        // The zone is hard-coded because the configuration names it.
        Spec::Subnet(subnet) if subnet.zone.as_literal().is_some() => Some("W3010"),
        _ => None,
    }
}

/// Rules are checked before any resource is touched.
pub fn rules(config: &Config) -> Value {
    let assertion = |pseudo: &str, noun: &str, wanted: &str| {
        json!({
            "Assert": { "Fn::Equals": [{ "Ref": pseudo }, wanted] },
            "AssertDescription": format!("This fleet is configured for {noun} {wanted}."),
        })
    };
    let mut assertions = vec![assertion("AWS::Region", "region", config.region.as_str())];
    assertions.extend(
        (config.account.iter()).map(|id| assertion("AWS::AccountId", "account", id.as_str())),
    );
    json!({ "ConfiguredPlace": { "Assertions": assertions } })
}

/// Such as `SubnetHosts1`. An `x` parts the numbers of a range, so that no two ranges read the same.
fn logical_id(address: &Address, suffix: &str) -> String {
    camel_case(&format!("{address} {}", suffix.replace(['.', '/'], "x")))
}

pub fn camel_case(name: &str) -> String {
    words(name)
        .map(|word| word[..1].to_ascii_uppercase() + &word[1..])
        .collect()
}

pub fn resolve(node: &Value) -> Value {
    match (Text::in_json(node), node) {
        (Some(Text(parts)), _) => match parts.as_slice() {
            [only] => part(only),
            _ => json!({ "Fn::Join": ["", parts.iter().map(part).collect::<Value>()] }),
        },
        (None, Value::Array(items)) => items.iter().map(resolve).collect(),
        (None, Value::Object(map)) => (map.iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), resolve(value)))
            .collect(),
        (None, _) => node.clone(),
    }
}

fn part(part: &Part) -> Value {
    let attribute = |address, name| json!({ "Fn::GetAtt": [logical_id(address, ""), name] });
    match part {
        Part::Literal(literal) => literal.as_str().into(),
        Part::Ref(Ref::Account) => json!({ "Ref": "AWS::AccountId" }),
        Part::Ref(Ref::Partition) => json!({ "Ref": "AWS::Partition" }),
        Part::Ref(Ref::DnsSuffix) => json!({ "Ref": "AWS::URLSuffix" }),
        Part::Ref(Ref::Zone(index)) => json!({ "Fn::Select": [index, { "Fn::GetAZs": "" }] }),
        // `Ref` would give the address itself.
        Part::Ref(Ref::Id(address)) if address.kind == Kind::ElasticIp => {
            attribute(address, "AllocationId")
        }
        Part::Ref(Ref::Id(address)) => json!({ "Ref": logical_id(address, "") }),
        Part::Ref(Ref::Arn(address)) => attribute(address, "Arn"),
    }
}
