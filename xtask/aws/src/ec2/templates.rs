//! Launch templates and their versions.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{
    Filter, LaunchTemplateBlockDeviceMappingRequest, LaunchTemplateEbsBlockDeviceRequest,
    LaunchTemplateIamInstanceProfileSpecificationRequest,
    LaunchTemplateInstanceMetadataOptionsRequest,
    LaunchTemplateInstanceNetworkInterfaceSpecificationRequest, RequestLaunchTemplateData,
    ResourceType, ResponseLaunchTemplateData,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use onehost_core::model::fault::Fault;
use onehost_core::model::instance::Metadata;
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{Disk, LaunchTemplate, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, tagged};
use crate::provisioner::{Created, Next};
use crate::{name_of, page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let request = ec2
        .describe_launch_templates()
        .set_filters(filters)
        .set_next_token(token);
    let reply = send!("ec2:DescribeLaunchTemplates", request)?;
    let found = reply.launch_templates().iter().map(|template| {
        let spec = read(
            &text(template.launch_template_name()),
            &ResponseLaunchTemplateData::builder().build(),
        );
        Found::new(
            text(template.launch_template_id()),
            Spec::LaunchTemplate(spec.into()),
            read_tags(template.tags()),
        )
    });
    Ok(page(found, reply.next_token()))
}

pub async fn read_versions(ec2: &Client, found: &mut Found) -> Next {
    const ACTION: &str = "ec2:DescribeLaunchTemplateVersions";
    let request = ec2
        .describe_launch_template_versions()
        .launch_template_id(&found.id)
        .versions("$Default")
        .versions("$Latest");
    let reply = send!("ec2:DescribeLaunchTemplateVersions", request)?;
    let (mut default, mut newest) = (None, None);
    for version in reply.launch_template_versions() {
        let (Some(number), Some(data)) = (version.version_number(), version.launch_template_data())
        else {
            return Err(Fault::malformed(ACTION, "version"));
        };
        let slot = if version.default_version() == Some(true) {
            &mut default
        } else {
            &mut newest
        };
        *slot = Some((
            number.to_string(),
            read(&text(version.launch_template_name()), data),
        ));
    }
    let (version, template) = default.ok_or_else(|| Fault::malformed(ACTION, "default version"))?;
    found.spec = Spec::LaunchTemplate(
        LaunchTemplate {
            unreleased_version: newest.is_some(),
            ..template
        }
        .into(),
    );
    found.handles.version = Some(version);
    found.handles.newest = newest;
    Ok(None)
}

pub fn read(name: &str, data: &ResponseLaunchTemplateData) -> LaunchTemplate {
    let interface = data.network_interfaces().first();
    let profile = data.iam_instance_profile();
    let disks = data.block_device_mappings().iter().map(|mapping| Disk {
        device: text(mapping.device_name()),
        gib: mapping.ebs().and_then(|ebs| ebs.volume_size()),
        volume_type: name_of(mapping.ebs().and_then(|ebs| ebs.volume_type())),
        encrypted: mapping.ebs().and_then(|ebs| ebs.encrypted()) == Some(true),
        kms_key: mapping
            .ebs()
            .and_then(|ebs| ebs.kms_key_id.clone())
            .filter(|key| !key.is_empty()),
        deleted_with_host: mapping.ebs().and_then(|ebs| ebs.delete_on_termination()) == Some(true),
    });
    let user_data = data.user_data().unwrap_or_default();
    LaunchTemplate {
        name: name.to_owned(),
        instance_profile: profile
            .and_then(|profile| profile.name().or(profile.arn()))
            .map(str::to_owned),
        security_groups: interface
            .map(|interface| interface.groups().to_vec())
            .unwrap_or_default(),
        public_address: interface.and_then(|interface| interface.associate_public_ip_address()),
        metadata: data
            .metadata_options()
            .map_or_else(Metadata::default, |options| Metadata {
                endpoint: name_of(options.http_endpoint()),
                tokens: name_of(options.http_tokens()),
                hop_limit: options.http_put_response_hop_limit(),
                ipv6: name_of(options.http_protocol_ipv6()),
                tags: name_of(options.instance_metadata_tags()),
            }),
        disks: disks.collect(),
        user_data: BASE64_STANDARD.decode(user_data).map_or_else(
            |_| format!("not base64: {user_data}"),
            |bytes| String::from_utf8_lossy(&bytes).into_owned(),
        ),
        on_shutdown: name_of(data.instance_initiated_shutdown_behavior()),
        other_settings: other_settings(data),
        unreleased_version: false,
    }
}

pub fn asks_for_ipv6(
    interface: &aws_sdk_ec2::types::LaunchTemplateInstanceNetworkInterfaceSpecification,
) -> bool {
    let counts = [
        interface.ipv6_address_count(),
        interface.ipv6_prefix_count(),
    ];
    counts.iter().any(|it| *it > Some(0))
        || !interface.ipv6_addresses().is_empty()
        || !interface.ipv6_prefixes().is_empty()
}

fn other_settings(data: &ResponseLaunchTemplateData) -> Vec<String> {
    let given = |value: Option<&str>| value.is_some_and(|value| !value.is_empty());
    let interface = data.network_interfaces().first();
    let settings = [
        ("image", given(data.image_id())),
        ("key pair", given(data.key_name())),
        (
            "kernel",
            given(data.kernel_id()) || given(data.ram_disk_id()),
        ),
        (
            "instance type",
            data.instance_type().is_some() || data.instance_requirements().is_some(),
        ),
        (
            "top-level security groups",
            !data.security_group_ids().is_empty() || !data.security_groups().is_empty(),
        ),
        (
            "further network interfaces",
            data.network_interfaces().len() > 1,
        ),
        (
            "existing network interface",
            interface.is_some_and(|interface| given(interface.network_interface_id())),
        ),
        (
            "subnet",
            interface.is_some_and(|interface| given(interface.subnet_id())),
        ),
        (LaunchTemplate::IPV6, interface.is_some_and(asks_for_ipv6)),
        (
            "disk from a snapshot",
            data.block_device_mappings()
                .iter()
                .any(|disk| disk.ebs().is_some_and(|ebs| given(ebs.snapshot_id()))),
        ),
        ("tags for instances", !data.tag_specifications().is_empty()),
        ("placement", data.placement().is_some()),
        ("market options", data.instance_market_options().is_some()),
        (
            "capacity reservation",
            data.capacity_reservation_specification().is_some(),
        ),
        (
            "CPU options",
            data.cpu_options().is_some() || data.credit_specification().is_some(),
        ),
        ("licences", !data.license_specifications().is_empty()),
        (
            "hibernation",
            data.hibernation_options()
                .and_then(|options| options.configured())
                == Some(true),
        ),
        (
            "enclaves",
            data.enclave_options().and_then(|options| options.enabled()) == Some(true),
        ),
        (
            "detailed monitoring",
            data.monitoring()
                .and_then(|monitoring| monitoring.enabled())
                == Some(true),
        ),
        (
            "termination protection",
            data.disable_api_termination() == Some(true),
        ),
        ("stop protection", data.disable_api_stop() == Some(true)),
    ];
    settings
        .into_iter()
        .filter(|(_, set)| *set)
        .map(|(name, _)| name.to_owned())
        .collect()
}

pub fn request_data(spec: &LaunchTemplate) -> RequestLaunchTemplateData {
    let metadata = LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .set_http_endpoint(spec.metadata.endpoint.as_deref().map(Into::into))
        .set_http_tokens(spec.metadata.tokens.as_deref().map(Into::into))
        .set_http_put_response_hop_limit(spec.metadata.hop_limit)
        .set_http_protocol_ipv6(spec.metadata.ipv6.as_deref().map(Into::into))
        .set_instance_metadata_tags(spec.metadata.tags.as_deref().map(Into::into));
    let interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
        .device_index(0)
        .set_groups(Some(spec.security_groups.clone()))
        .set_associate_public_ip_address(spec.public_address)
        .delete_on_termination(true);
    let disks = spec.disks.iter().map(|disk| {
        let ebs = LaunchTemplateEbsBlockDeviceRequest::builder()
            .set_volume_size(disk.gib)
            .set_volume_type(disk.volume_type.as_deref().map(Into::into))
            .encrypted(disk.encrypted)
            .set_kms_key_id(disk.kms_key.clone())
            .delete_on_termination(disk.deleted_with_host);
        LaunchTemplateBlockDeviceMappingRequest::builder()
            .device_name(&disk.device)
            .ebs(ebs.build())
            .build()
    });
    let profile = |name| {
        LaunchTemplateIamInstanceProfileSpecificationRequest::builder()
            .name(name)
            .build()
    };
    RequestLaunchTemplateData::builder()
        .set_iam_instance_profile(spec.instance_profile.as_ref().map(profile))
        .network_interfaces(interface.build())
        .metadata_options(metadata.build())
        .set_block_device_mappings(Some(disks.collect()))
        .user_data(BASE64_STANDARD.encode(&spec.user_data))
        .set_instance_initiated_shutdown_behavior(spec.on_shutdown.as_deref().map(Into::into))
        .build()
}

pub async fn create(ec2: &Client, spec: &LaunchTemplate, tags: &Tags, token: &str) -> Created {
    let request = (ec2
        .create_launch_template()
        .launch_template_name(&spec.name))
    .launch_template_data(request_data(spec))
    .client_token(token)
    .tag_specifications(tagged(ResourceType::LaunchTemplate, tags));
    Ok(send!("ec2:CreateLaunchTemplate", request)?
        .launch_template
        .and_then(|template| template.launch_template_id))
}

/// With no source version, so that nothing is inherited.
pub async fn new_version(ec2: &Client, id: &str, spec: &LaunchTemplate, token: &str) -> Reply<()> {
    let request = ec2
        .create_launch_template_version()
        .launch_template_id(id)
        .launch_template_data(request_data(spec));
    send!(
        "ec2:CreateLaunchTemplateVersion",
        request.client_token(token)
    )
    .map(drop)
}

pub async fn set_default(ec2: &Client, id: &str, version: &str) -> Reply<()> {
    send!(
        "ec2:ModifyLaunchTemplate",
        ec2.modify_launch_template()
            .launch_template_id(id)
            .default_version(version)
    )
    .map(drop)
}
