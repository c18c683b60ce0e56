//! What hosts are launched from and spoken to with: launch templates and SSM documents.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::Blueprint;
use super::iam::Roles;
use super::network::Network;
use crate::model::config::{Base, SandboxClass};
use crate::model::ids::{ClassName, InstanceType};
use crate::model::instance::Metadata;
use crate::model::instance_type::Architecture;
use crate::model::ledger::Shapes;
use crate::model::tags;
use crate::provision::documents::{self, DocumentKind};
use crate::provision::resource::{Address, Disk, Kind, LaunchTemplate, Spec, Text};

/// The root device of both bases. A mapping under another name would add a second disk and leave
/// the root unencrypted.
pub const ROOT_DEVICE: &str = "/dev/xvda";

/// The public parameter in which the vendor names its newest image.
pub fn base_image_parameter(class: &SandboxClass) -> String {
    vendor_image_parameter(class.image.base, class.host.architecture())
}

/// The public parameter that names the newest image of a base for an architecture.
pub fn vendor_image_parameter(base: Base, architecture: Architecture) -> String {
    match (base, architecture) {
        (Base::AmazonLinux2023, architecture) => {
            format!(
                "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{}",
                architecture.as_str()
            )
        }
        (Base::Debian12, Architecture::X86_64) => {
            "/aws/service/debian/release/12/latest/amd64".into()
        }
        (Base::Debian12, Architecture::Arm64) => {
            "/aws/service/debian/release/12/latest/arm64".into()
        }
    }
}

/// The address of the template that launches `name`, which is a host or a builder, for a class.
pub fn template_address(name: &str, class: &ClassName) -> Address {
    Kind::LaunchTemplate.named(class.qualify(name))
}

impl Blueprint {
    /// What tells a host of this class from any other: its template, its tags, and the types that were
    /// preferred to its own.
    pub fn host_shapes(&self, class: &SandboxClass) -> Shapes {
        let template = self.get(&template_address(tags::HOST, &class.name));
        let common = json!([
            template.map(|it| &it.spec),
            self.config.tags_in_class(tags::HOST, &class.name)
        ]);
        let mut digest = Sha256::new_with_prefix(common.to_string());
        let shape = |kind: &InstanceType| {
            digest.update(format!(" {kind}"));
            (kind.clone(), hex::encode(&digest.clone().finalize()[..8]))
        };
        class.host.instance_types.iter().map(shape).collect()
    }
}

pub(super) fn add(blueprint: &mut Blueprint, roles: &Roles, network: &Network) {
    for kind in DocumentKind::ALL {
        blueprint.add_document(kind.name(), kind.content());
    }

    for class in blueprint.config.all_classes() {
        let name = class.name.qualify(tags::HOST);
        let (profile, group) = (&roles.host_profile, &network.host_group);
        let host = LaunchTemplate {
            user_data: documents::user_data(&blueprint.config),
            ..template(blueprint, &name, profile, group, class.host.disk_gib)
        };
        blueprint.add(&name, Spec::LaunchTemplate(host.into()));
    }

    for class in blueprint.config.image_classes() {
        let name = class.name.qualify(tags::BUILDER);
        let (profile, group) = (&roles.builder_profile, &network.builder_group);
        let builder = LaunchTemplate {
            user_data: documents::ssm_agent_user_data(blueprint.config.region.as_str()),
            // It needs the internet for minutes at a time, and a NAT gateway is paid for all month.
            public_address: Some(true),
            ..template(blueprint, &name, profile, group, class.image.disk_gib)
        };
        blueprint.add(&name, Spec::LaunchTemplate(builder.into()));
    }
}

pub(super) fn template(
    blueprint: &Blueprint,
    name: &str,
    profile: &Text,
    group: &Text,
    disk_gib: u32,
) -> LaunchTemplate<Text> {
    LaunchTemplate {
        name: blueprint.aws_name(Kind::LaunchTemplate, name),
        image: None,
        instance_type: None,
        launch_tags: Default::default(),
        instance_profile: Some(profile.clone()),
        security_groups: vec![group.clone()],
        public_address: Some(false),
        // All spelled out: an IMDSv2-only image would otherwise raise the hop limit to 2, which
        // reaches a container. The endpoint stays on because the agent gets its credentials there.
        metadata: Metadata {
            endpoint: Some("enabled".into()),
            tokens: Some("required".into()),
            hop_limit: Some(1),
            ipv6: Some("disabled".into()),
            tags: Some("disabled".into()),
        },
        disks: vec![Disk {
            device: ROOT_DEVICE.into(),
            gib: i32::try_from(disk_gib).ok(),
            volume_type: Some("gp3".into()),
            encrypted: true,
            kms_key: blueprint
                .config
                .host
                .kms_key
                .as_ref()
                .map(ToString::to_string),
            deleted_with_host: true,
        }],
        user_data: String::new(),
        // A guest that powers itself off keeps its sandbox's disk; only the control plane terminates.
        on_shutdown: Some("stop".into()),
        other_settings: Vec::new(),
        unreleased_version: false,
    }
}
