//! Roles, and the log group that one of them writes to. Their statements are in `policies/`.

use serde_json::Value;

use super::Blueprint;
use crate::model::operator::Operator;
use crate::provision::policy::Placeholders;
use crate::provision::resource::{Json, Kind, Ref, Role, Spec, Text};

pub(super) struct Roles {
    pub host_profile: Text,
    pub builder_profile: Text,
    pub flow_log_group: Text,
    pub flow_log_role_arn: Text,
}

pub(super) fn add(blueprint: &mut Blueprint) -> Roles {
    let days = blueprint.config.network.flow_log_days;
    let flow_log_group = blueprint.add_log_group("flowlogs", days);
    service_role(blueprint, "flowlogs", "flow-logs-trust", &["flow-logs"]);
    for operator in Operator::OF_FLEET {
        let config = &blueprint.config;
        let (trust, policies) = (operator.trust(config), operator.policies(config));
        role(blueprint, operator.name(), trust, policies);
    }
    Roles {
        host_profile: instance_role(blueprint, "host", &["ssm-channel", "host-credentials"]),
        // Its VPC has no endpoints, so AWS cannot tell where its requests come from.
        builder_profile: instance_role(blueprint, "builder", &["ssm-channel", "pull"]),
        flow_log_group,
        flow_log_role_arn: Ref::Arn(Kind::Role.named("flowlogs")).into(),
    }
}

/// The policy `policies/<name>.yaml`, for this fleet.
pub(super) fn policy(blueprint: &Blueprint, name: &str) -> Json {
    Json::Policy(Placeholders::of(&blueprint.config).document(name))
}

fn role(
    blueprint: &mut Blueprint,
    name: &str,
    trust: Value,
    policies: impl IntoIterator<Item = (String, Value)>,
) -> Text {
    let boundary = blueprint.config.access.permissions_boundary.as_ref();
    let role = Role {
        name: blueprint.aws_name(Kind::Role, name),
        trust: Json::Policy(trust),
        inline_policies: (policies.into_iter())
            .map(|(name, policy)| (name, Json::Policy(policy)))
            .collect(),
        attached_policies: Vec::new(),
        boundary: boundary.map(ToString::to_string),
    };
    blueprint.add(name, Spec::Role(role))
}

pub(super) fn service_role(
    blueprint: &mut Blueprint,
    name: &str,
    trust: &str,
    files: &[&str],
) -> Text {
    let values = Placeholders::of(&blueprint.config);
    let trust = values.document(trust);
    let policies: Vec<_> = (files.iter())
        // IAM refuses a policy with no statement.
        .filter(|file| !values.statements(file).is_empty())
        .map(|file| ((*file).to_owned(), values.document(file)))
        .collect();
    role(blueprint, name, trust, policies)
}

fn instance_role(blueprint: &mut Blueprint, name: &str, files: &[&str]) -> Text {
    let role = service_role(blueprint, name, "instance-trust", files);
    blueprint.add_profile(name, role)
}
