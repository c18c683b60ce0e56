//! Roles, and the log group that one of them writes to. Their statements are in `policies/`.

use super::spec::{InstanceProfile, Json, LogGroup, Role, Spec};
use super::{Blueprint, Kind, Ref, Text};
use crate::policy;

pub(super) struct Roles {
    pub host_profile: Text,
    pub builder_profile: Text,
    pub flow_log_group: Text,
    pub flow_log_role_arn: Text,
}

pub(super) fn add(blueprint: &mut Blueprint) -> Roles {
    let group = LogGroup {
        name: blueprint.aws_name(Kind::LogGroup, "flowlogs"),
        retention_days: Some(blueprint.config.network.flow_log_days),
    };
    let flow_log_group = blueprint.add("flowlogs", Spec::LogGroup(group));
    role(blueprint, "flowlogs", "flow-logs-trust", "flow-logs");
    Roles {
        host_profile: instance_role(blueprint, "host"),
        builder_profile: instance_role(blueprint, "builder"),
        flow_log_group,
        flow_log_role_arn: Ref::Arn(Kind::Role.named("flowlogs")).into(),
    }
}

/// The policy `policies/<name>.yaml`, for this fleet.
pub(super) fn policy(blueprint: &Blueprint, name: &str) -> Json {
    Json::Policy(policy::document(name, |placeholder| match placeholder {
        "account" => Ref::Account.into(),
        "partition" => Ref::Partition.into(),
        "region" => blueprint.config.region.as_str().into(),
        "flow-log-group" => blueprint.aws_name(Kind::LogGroup, "flowlogs").into(),
        other => panic!("policies/{name}.yaml names <{other}>, which is not a placeholder"),
    }))
}

fn role(blueprint: &mut Blueprint, name: &str, trust: &str, permissions: &str) -> Text {
    let role = Role {
        name: blueprint.aws_name(Kind::Role, name),
        trust: policy(blueprint, trust),
        inline_policies: [(permissions.to_owned(), policy(blueprint, permissions))].into(),
        attached_policies: Vec::new(),
    };
    blueprint.add(name, Spec::Role(role))
}

fn instance_role(blueprint: &mut Blueprint, name: &str) -> Text {
    let profile = InstanceProfile {
        name: blueprint.aws_name(Kind::InstanceProfile, name),
        role: Some(role(blueprint, name, "instance-trust", "ssm-channel")),
    };
    blueprint.add(name, Spec::InstanceProfile(profile))
}
