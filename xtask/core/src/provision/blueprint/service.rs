//! A standing service: instances of a vendor's image that boot a pinned release, and that Auto Scaling replaces.

use super::Blueprint;
use super::hosts::{self, vendor_image_parameter};
use crate::provision::resource::{
    HealthCheck, Kind, LaunchTemplate, Ref, ScalingGroup, Spec, TargetGroup, Text,
};
use crate::provision::service::{self, DISK_GIB, StandingService};

/// The disk key of a service, unless `host.kms_key` is set.
///
/// Auto Scaling launches under a role of its own, which can use this key in any account. The account's default key
/// may be one whose policy leaves that role out.
const AWS_DISK_KEY: &str = "alias/aws/ebs";
/// How long a manager that is leaving keeps its connections. It closes each after the first answer past its
/// 30th second, and a request waits for a job for a minute at most. Clients resume a stream that lasts longer.
const DRAIN_SECONDS: u32 = 120;

/// Where a service's instances stand.
pub(super) struct Placement {
    pub subnets: Vec<Text>,
    pub security_group: Text,
    pub target_group: Option<Text>,
}

/// Adds the service called `name`, which the configuration must have. Its role has the same name.
pub(super) fn add(blueprint: &mut Blueprint, name: &str, placement: &Placement, log_days: u32) {
    let config = blueprint.config.clone();
    let service = StandingService::named(&config, name).expect("the fleet has this service");
    blueprint.add_log_group(name, log_days);

    if blueprint
        .get(&Kind::Document.named(service::DOCUMENT))
        .is_none()
    {
        blueprint.add_document(service::DOCUMENT, service::document());
    }

    let profile = blueprint.add_profile(name, Ref::Id(Kind::Role.named(name)).into());

    let image = vendor_image_parameter(service.base, service.instance_type.architecture());
    let tagged = |kind: &str| (kind.to_owned(), blueprint.config.tags_for(name));
    let mut template = LaunchTemplate {
        image: Some(format!("{}{image}", LaunchTemplate::BY_PARAMETER)),
        instance_type: Some(service.instance_type.to_string()),
        launch_tags: ["instance", "network-interface", "volume"]
            .map(tagged)
            .into(),
        user_data: service::user_data(&config, name),
        // It reaches AWS's APIs at a ninth of the price of a NAT gateway.
        public_address: Some(true),
        ..hosts::template(
            blueprint,
            name,
            &profile,
            &placement.security_group,
            DISK_GIB,
        )
    };
    for disk in &mut template.disks {
        disk.kms_key.get_or_insert_with(|| AWS_DISK_KEY.into());
    }
    let template = blueprint.add(name, Spec::LaunchTemplate(template.into()));

    let group = ScalingGroup {
        name: blueprint.aws_name(Kind::ScalingGroup, name),
        template,
        template_version: Ref::Version(Kind::LaunchTemplate.named(name)).into(),
        subnets: placement.subnets.clone(),
        // It is empty until a release has been installed.
        min_size: 0,
        // An upgrade starts each instance before it ends the one that it replaces.
        max_size: service.replicas + 1,
        // systemd restarts a process that hangs, and powers the instance off if that does not help.
        health_check: "EC2".into(),
        // Then an upgrade that is called off loses its own instance, and not one that works.
        termination_policy: "NewestInstance".into(),
        target_groups: Vec::from_iter(placement.target_group.clone()),
        suspended: Vec::new(),
    };
    blueprint.add(name, Spec::ScalingGroup(group));
}

/// The target group of the instances of `service`, which listen on `port`.
pub(super) fn target_group(
    blueprint: &mut Blueprint,
    service: &str,
    vpc: &Text,
    port: u16,
) -> Text {
    let attributes = [
        // The caller's address comes in the header, so replies need no route to the caller.
        (TargetGroup::PROXY_PROTOCOL, "true".into()),
        (TargetGroup::CALLER_ADDRESS, "false".into()),
        (TargetGroup::DRAIN_SECONDS, DRAIN_SECONDS.to_string()),
    ];
    let group = TargetGroup {
        name: blueprint.aws_name(Kind::TargetGroup, service),
        vpc: vpc.clone(),
        protocol: "TCP".into(),
        port: port.into(),
        // An open port is all that it asks, so that the service's health stays off this listener. The port opens
        // when the service is first ready.
        health_check: HealthCheck {
            protocol: "TCP".into(),
            port: "traffic-port".into(),
            every_seconds: 10,
            passes: 2,
            failures: 2,
        },
        attributes: attributes.map(|(key, value)| (key.into(), value)).into(),
    };
    blueprint.add(service, Spec::TargetGroup(group))
}
