//! Instances, images and snapshots.

use async_trait::async_trait;
use aws_sdk_ec2::types::{
    self, AttributeValue, ImdsSupportValues, InstanceNetworkInterfaceSpecification,
    LaunchTemplateSpecification, ResourceType,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use onehost_core::model::fault::Fault;
use onehost_core::model::ids::{FleetName, ImageId, InstanceId};
use onehost_core::model::instance::{Image, Instance, Metadata};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::{Compute, ImageFilter, InstanceFilter, Page, PowerAction, Reply};

use super::{filter, read_tags, retag, tagged};
use crate::Aws;
use crate::decode::{given, name_of, page, state, text};
use crate::provisioner::TagEdit;

/// EC2 allows 1,000, but the SDK needs about 11 KB for each instance of a reply, which adds to a manager's peak memory.
const PAGE_OF_INSTANCES: i32 = 700;

fn of_fleet(fleet: &FleetName) -> types::Filter {
    filter(&format!("tag:{}", tags::FLEET), [fleet])
}

#[async_trait]
impl Compute for Aws {
    async fn instances(
        &self,
        wanted: &InstanceFilter,
        token: Option<String>,
    ) -> Reply<Page<Instance>> {
        let wanted = match wanted {
            InstanceFilter::Fleet(fleet) => vec![of_fleet(fleet)],
            InstanceFilter::Vpcs(vpcs) => vec![filter("vpc-id", vpcs)],
            InstanceFilter::Ids(ids) => vec![filter("instance-id", ids)],
            InstanceFilter::Profile(arn) => vec![filter("iam-instance-profile.arn", [arn])],
            InstanceFilter::Token(token) => vec![filter("client-token", [token])],
            InstanceFilter::Tagged(tags) => tags
                .iter()
                .map(|tag| filter(&format!("tag:{}", tag.key), [tag.pattern()]))
                .collect(),
        };
        // An account can hide from listings what AWS's services run in it.
        let request = self
            .ec2
            .describe_instances()
            .include_managed_resources(true)
            .set_filters(Some(wanted))
            .max_results(PAGE_OF_INSTANCES)
            .set_next_token(token);
        let reply = send!("ec2:DescribeInstances", request)?;
        let instances = reply
            .reservations()
            .iter()
            .flat_map(|reservation| reservation.instances())
            .map(instance);
        // One that cannot be read fails the page: left out, it would look like one that does not exist.
        let instances: Option<Vec<Instance>> = instances.collect();
        Ok(page(
            instances.ok_or_else(|| Fault::malformed("ec2:DescribeInstances", "id or state"))?,
            reply.next_token(),
        ))
    }

    async fn launch(&self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>> {
        let template = LaunchTemplateSpecification::builder()
            .launch_template_id(&launch.template)
            .version(&launch.template_version);
        // The whole interface, since it is not documented whether a part of one would be merged.
        let interface = InstanceNetworkInterfaceSpecification::builder()
            .device_index(0)
            .subnet_id(&launch.subnet)
            .set_groups(Some(launch.security_groups.clone()))
            .associate_public_ip_address(launch.public_address)
            .delete_on_termination(true);
        let metadata = launch.metadata.as_ref().map(|options| {
            types::InstanceMetadataOptionsRequest::builder()
                .set_http_endpoint(options.endpoint.as_deref().map(Into::into))
                .set_http_tokens(options.tokens.as_deref().map(Into::into))
                .set_http_put_response_hop_limit(options.hop_limit)
                .set_http_protocol_ipv6(options.ipv6.as_deref().map(Into::into))
                .set_instance_metadata_tags(options.tags.as_deref().map(Into::into))
                .build()
        });
        let kinds = [
            ResourceType::Instance,
            ResourceType::Volume,
            ResourceType::NetworkInterface,
        ];
        let request = (self.ec2.run_instances())
            .launch_template(template.build())
            .image_id(launch.image.as_str())
            .instance_type(launch.instance_type.as_str().into())
            .network_interfaces(interface.build())
            .set_metadata_options(metadata)
            .set_tag_specifications(Some(kinds.map(|kind| tagged(kind, tags)).into()))
            .client_token(&launch.token)
            .min_count(1)
            .set_max_count(launch.size().try_into().ok());
        let reply = send!("ec2:RunInstances", request)?;
        let launched = reply
            .instances()
            .iter()
            .map(|it| Some((launch_index(it), it.instance_id()?.parse().ok()?)));
        let launched: Option<Vec<_>> = launched.collect();
        launched
            .filter(|all| !all.is_empty())
            .ok_or_else(|| Fault::malformed("ec2:RunInstances", "instance id"))
    }

    async fn tag_instance(&self, instance: &InstanceId, tags: &Tags) -> Reply<()> {
        retag(self, instance.as_str(), TagEdit::Set(tags)).await
    }

    async fn console(&self, instance: &InstanceId) -> Reply<String> {
        let request = (self.ec2.get_console_output().instance_id(instance.as_str())).latest(true);
        let output = text(send!("ec2:GetConsoleOutput", request)?.output());
        let output = BASE64_STANDARD.decode(output);
        let output = output.map_err(|_| Fault::malformed("ec2:GetConsoleOutput", "output"))?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    async fn switch(&self, switch: PowerAction, instances: &[InstanceId]) -> Reply<()> {
        let (ec2, ids) = (
            &self.ec2,
            Some(instances.iter().map(ToString::to_string).collect()),
        );
        match switch {
            PowerAction::Start => send!(
                "ec2:StartInstances",
                ec2.start_instances().set_instance_ids(ids)
            )
            .map(drop),
            PowerAction::Stop => send!(
                "ec2:StopInstances",
                ec2.stop_instances().set_instance_ids(ids)
            )
            .map(drop),
            PowerAction::Terminate => send!(
                "ec2:TerminateInstances",
                ec2.terminate_instances().set_instance_ids(ids)
            )
            .map(drop),
        }
    }

    async fn images(&self, wanted: &ImageFilter, token: Option<String>) -> Reply<Page<Image>> {
        let request = match wanted {
            // Without an owner, a stranger's public image could pass for the fleet's.
            ImageFilter::Fleet(fleet) => self
                .ec2
                .describe_images()
                .owners("self")
                // Left out, a disabled image's snapshot would look like a leftover.
                .include_disabled(true)
                .filters(of_fleet(fleet)),
            ImageFilter::Id(id) => self.ec2.describe_images().image_ids(id.as_str()),
        };
        let reply = send!("ec2:DescribeImages", request.set_next_token(token))?;
        let images: Option<Vec<Image>> = reply.images().iter().map(image).collect();
        Ok(page(
            images.ok_or_else(|| Fault::malformed("ec2:DescribeImages", "id"))?,
            reply.next_token(),
        ))
    }

    async fn create_image(&self, instance: &InstanceId, name: &str, tags: &Tags) -> Reply<ImageId> {
        let mut lasting = tags.clone();
        lasting.remove(onehost_core::provision::image::UNFINISHED_TAG);
        let request = (self
            .ec2
            .create_image()
            .instance_id(instance.as_str())
            .name(name))
        .tag_specifications(tagged(ResourceType::Image, tags))
        .tag_specifications(tagged(ResourceType::Snapshot, &lasting));
        let id = send!("ec2:CreateImage", request)?
            .image_id
            .and_then(|id| id.parse().ok());
        id.ok_or_else(|| Fault::malformed("ec2:CreateImage", "image id"))
    }

    async fn require_imdsv2(&self, image: &ImageId) -> Reply<()> {
        let support = AttributeValue::builder()
            .value(ImdsSupportValues::V20.as_str())
            .build();
        send!(
            "ec2:ModifyImageAttribute",
            self.ec2
                .modify_image_attribute()
                .image_id(image.as_str())
                .imds_support(support)
        )
        .map(drop)
    }

    async fn deregister(&self, image: &ImageId) -> Reply<()> {
        send!(
            "ec2:DeregisterImage",
            self.ec2.deregister_image().image_id(image.as_str())
        )
        .map(drop)
    }

    async fn snapshots(
        &self,
        fleet: &FleetName,
        token: Option<String>,
    ) -> Reply<Page<(String, Tags)>> {
        let request = self
            .ec2
            .describe_snapshots()
            .owner_ids("self")
            .filters(of_fleet(fleet))
            .set_next_token(token);
        let reply = send!("ec2:DescribeSnapshots", request)?;
        let snapshots = reply
            .snapshots()
            .iter()
            .map(|snapshot| (text(snapshot.snapshot_id()), read_tags(snapshot.tags())));
        Ok(page(snapshots, reply.next_token()))
    }

    async fn delete_snapshot(&self, snapshot: &str) -> Reply<()> {
        send!(
            "ec2:DeleteSnapshot",
            self.ec2.delete_snapshot().snapshot_id(snapshot)
        )
        .map(drop)
    }
}

fn launch_index(it: &types::Instance) -> u32 {
    it.ami_launch_index().map_or(0, i32::unsigned_abs)
}

fn instance(it: &types::Instance) -> Option<Instance> {
    let options = it.metadata_options();
    Some(Instance {
        id: it.instance_id()?.parse().ok()?,
        state: state(it.state()?.name()).parse().ok()?,
        state_reason: given(it.state_reason().and_then(|reason| reason.message())),
        client_token: given(it.client_token()),
        launched_at: it
            .launch_time()
            .and_then(|time| jiff::Timestamp::from_second(time.secs()).ok()),
        launch_index: launch_index(it),
        address: it.private_ip_address().and_then(|text| text.parse().ok()),
        image: it.image_id().and_then(|id| id.parse().ok()),
        instance_type: it
            .instance_type()
            .and_then(|name| name.as_str().parse().ok()),
        zone: given(
            it.placement()
                .and_then(|placement| placement.availability_zone()),
        ),
        vpc: given(it.vpc_id()),
        subnet: given(it.subnet_id()),
        security_groups: it
            .security_groups()
            .iter()
            .map(|group| text(group.group_id()))
            .collect(),
        metadata: options.map_or_else(Metadata::default, |options| Metadata {
            endpoint: name_of(options.http_endpoint()),
            tokens: name_of(options.http_tokens()),
            hop_limit: options.http_put_response_hop_limit(),
            ipv6: name_of(options.http_protocol_ipv6()),
            tags: name_of(options.instance_metadata_tags()),
        }),
        profile: it.iam_instance_profile().map(|profile| text(profile.arn())),
        volumes: (it.block_device_mappings().iter())
            .filter_map(|disk| Some(disk.ebs()?.volume_id()?.to_owned()))
            .collect(),
        interfaces: (it.network_interfaces().iter())
            .map(|it| text(it.network_interface_id()))
            .collect(),
        kept_devices: kept_devices(it),
        metadata_pending: state(options.and_then(|options| options.state())) == "pending",
        tags: read_tags(it.tags()),
    })
}

/// The volumes and interfaces that EC2 says it will not delete with the instance.
fn kept_devices(it: &types::Instance) -> Vec<String> {
    let disks = (it
        .block_device_mappings()
        .iter()
        .filter_map(|disk| disk.ebs()))
    .map(|it| (it.volume_id(), it.delete_on_termination()));
    let interfaces = (it.network_interfaces().iter()).map(|it| {
        (
            it.network_interface_id(),
            it.attachment().and_then(|to| to.delete_on_termination()),
        )
    });
    let kept = disks.chain(interfaces).filter(|it| it.1 == Some(false));
    kept.map(|it| text(it.0)).collect()
}

fn image(it: &types::Image) -> Option<Image> {
    Some(Image {
        id: it.image_id()?.parse().ok()?,
        state: state(it.state()),
        architecture: state(it.architecture()),
        root_device: it.root_device_name.clone(),
        imdsv2_only: it.imds_support() == Some(&ImdsSupportValues::V20),
        created_at: text(it.creation_date()),
        snapshots: it
            .block_device_mappings()
            .iter()
            .filter_map(|disk| disk.ebs()?.snapshot_id.clone())
            .collect(),
        tags: read_tags(it.tags()),
    })
}
