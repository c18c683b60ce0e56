//! The installed manager's resources, which exist only if `manager.enabled` is set.

use super::network::Network;
use super::{Blueprint, hosts};
use crate::provision::resource::{
    Document, InstanceProfile, Json, Kind, LaunchTemplate, LogGroup, Ref, Spec,
};

use crate::model::tags::MANAGER;
use crate::provision::{documents, manager};

pub(super) fn add(blueprint: &mut Blueprint, network: &Network) {
    let Some(group) = &network.manager_group else {
        return;
    };
    let config = blueprint.config.clone();
    let logs = LogGroup {
        name: blueprint.aws_name(Kind::LogGroup, MANAGER),
        retention_days: Some(config.manager.log_days),
    };
    blueprint.add(MANAGER, Spec::LogGroup(logs));

    let document = Document {
        name: blueprint.aws_name(Kind::Document, manager::DOCUMENT),
        content: Json::Plain(manager::document(&config)),
        unreleased_version: false,
        shared_with: Vec::new(),
    };
    blueprint.add(manager::DOCUMENT, Spec::Document(document));

    let profile = InstanceProfile {
        name: blueprint.aws_name(Kind::InstanceProfile, MANAGER),
        role: Some(Ref::Id(Kind::Role.named(MANAGER)).into()),
    };
    let profile = blueprint.add(MANAGER, Spec::InstanceProfile(profile));

    let template = LaunchTemplate {
        // It gives a vendor's image the SSM agent, which is all that either needs at launch.
        user_data: documents::builder_user_data(config.region.as_str()),
        // It reaches AWS's APIs at a ninth of the price of a NAT gateway.
        public_address: Some(true),
        ..hosts::template(blueprint, MANAGER, &profile, group, manager::DISK_GIB)
    };
    blueprint.add(MANAGER, Spec::LaunchTemplate(template.into()));
}
