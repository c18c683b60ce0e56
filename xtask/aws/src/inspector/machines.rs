//! Templates, disks, images, user data and documents.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{ImageAttributeName, InstanceAttributeName, SnapshotAttributeName};
use aws_sdk_ssm::types::DocumentFormat;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use onehost_core::audit::Seen;
use onehost_core::audit::survey::{
    Document, Fingerprint, MachineImage, Snapshot, Template, Volume,
};
use onehost_core::model::fault::Fault;
use onehost_core::model::tags;

use super::{Answers, answers, given};
use crate::ec2::{filter, read_tags, state, templates};
use crate::{json_or_text, text};

fn fingerprint(action: &str, encoded: Option<&str>) -> Result<Fingerprint, Fault> {
    let bytes = BASE64_STANDARD.decode(encoded.unwrap_or_default());
    bytes
        .map(Fingerprint::of)
        .map_err(|_| Fault::malformed(action, "base64 user data"))
}

pub async fn template(ec2: &Client, id: &str, version: &str) -> Answers {
    const ACTION: &str = "ec2:DescribeLaunchTemplateVersions";
    let request = ec2
        .describe_launch_template_versions()
        .include_managed_resources(true)
        .launch_template_id(id);
    let reply = send!(
        "ec2:DescribeLaunchTemplateVersions",
        request.versions(version)
    )?;
    let described = reply.launch_template_versions().first();
    let Some((described, data)) = described.and_then(|it| Some((it, it.launch_template_data()?)))
    else {
        return Err(Fault::malformed(ACTION, "version"));
    };
    let spec = templates::read(&text(described.launch_template_name()), data);
    let template = Template {
        id: id.into(),
        name: spec.name,
        version: version.into(),
        is_default: described.default_version() == Some(true),
        metadata: spec.metadata,
        public_address: (data.network_interfaces().iter())
            .any(|it| it.associate_public_ip_address() == Some(true)),
        ipv6_addresses: data
            .network_interfaces()
            .iter()
            .any(templates::asks_for_ipv6),
        disks: spec.disks,
        user_data: fingerprint(ACTION, data.user_data())?,
    };
    answers([template], None)
}

pub async fn user_data(ec2: &Client, instance: &str) -> Answers {
    let request = ec2.describe_instance_attribute().instance_id(instance);
    let reply = send!(
        "ec2:DescribeInstanceAttribute",
        request.attribute(InstanceAttributeName::UserData)
    )?;
    let encoded = reply.user_data().and_then(|data| data.value());
    answers(
        [fingerprint("ec2:DescribeInstanceAttribute", encoded)?],
        None,
    )
}

pub async fn volumes(ec2: &Client, instances: &[String], token: Option<String>) -> Answers {
    let request = ec2
        .describe_volumes()
        .include_managed_resources(true)
        .filters(filter("attachment.instance-id", instances));
    let reply = send!(
        "ec2:DescribeVolumes",
        request.max_results(500).set_next_token(token)
    )?;
    let volumes = reply.volumes().iter().map(|volume| Volume {
        id: text(volume.volume_id()),
        encrypted: volume.encrypted() == Some(true),
        kms_key: given(volume.kms_key_id()),
        multi_attach: volume.multi_attach_enabled() == Some(true),
        instances: (volume.attachments().iter())
            .filter(|it| state(it.state()) != "detached")
            .filter_map(|it| it.instance_id()?.parse().ok())
            .collect(),
    });
    answers(volumes, reply.next_token())
}

/// Those with these ids, or else all of the account's own.
pub async fn images(ec2: &Client, ids: Option<&[String]>, token: Option<String>) -> Answers {
    let request = match ids {
        Some(ids) => ec2.describe_images().filters(filter("image-id", ids)),
        None => ec2.describe_images().owners("self").max_results(1000),
    };
    let request = request.include_deprecated(true).include_disabled(true);
    let reply = send!("ec2:DescribeImages", request.set_next_token(token))?;
    let images = reply.images().iter().map(|image| MachineImage {
        id: text(image.image_id()),
        owner: text(image.owner_id()),
        fleet: read_tags(image.tags()).remove(tags::FLEET),
        created_at: image.creation_date().and_then(|date| date.parse().ok()),
        source: given(image.source_instance_id()),
        snapshots: (image.block_device_mappings().iter())
            .filter_map(|disk| given(disk.ebs()?.snapshot_id()))
            .collect(),
        shared_with: Seen::default(),
    });
    answers(images, reply.next_token())
}

pub async fn snapshots(ec2: &Client, by: &str, ids: &[String], token: Option<String>) -> Answers {
    let request = ec2
        .describe_snapshots()
        .owner_ids("self")
        .filters(filter(by, ids));
    let reply = send!(
        "ec2:DescribeSnapshots",
        request.max_results(1000).set_next_token(token)
    )?;
    let snapshots = reply.snapshots().iter().map(|snapshot| Snapshot {
        id: text(snapshot.snapshot_id()),
        volume: given(snapshot.volume_id()),
        encrypted: snapshot.encrypted() == Some(true),
        shared_with: Seen::default(),
    });
    answers(snapshots, reply.next_token())
}

/// A grantee of a sort that this build does not know is still one.
const SOMEBODY: &str = "somebody";

pub async fn image_sharing(ec2: &Client, id: &str) -> Answers {
    let request = ec2.describe_image_attribute().image_id(id);
    let reply = send!(
        "ec2:DescribeImageAttribute",
        request.attribute(ImageAttributeName::LaunchPermission)
    )?;
    let grantees = reply.launch_permissions().iter().map(|it| {
        (it.group().map(AsRef::as_ref).or(it.user_id()))
            .or(it.organization_arn())
            .or(it.organizational_unit_arn())
            .unwrap_or(SOMEBODY)
            .to_owned()
    });
    answers(grantees, None)
}

pub async fn snapshot_sharing(ec2: &Client, id: &str) -> Answers {
    let request = ec2.describe_snapshot_attribute().snapshot_id(id);
    let reply = send!(
        "ec2:DescribeSnapshotAttribute",
        request.attribute(SnapshotAttributeName::CreateVolumePermission)
    )?;
    let grantees = (reply.create_volume_permissions().iter()).map(|it| {
        it.group()
            .map(AsRef::as_ref)
            .or(it.user_id())
            .unwrap_or(SOMEBODY)
            .to_owned()
    });
    answers(grantees, None)
}

/// Its default version.
pub async fn document(ssm: &aws_sdk_ssm::Client, name: &str) -> Answers {
    let request = ssm.get_document().name(name).document_version("$DEFAULT");
    let reply = send!(
        "ssm:GetDocument",
        request.document_format(DocumentFormat::Json)
    )?;
    let document = Document {
        name: name.into(),
        version: text(reply.document_version()),
        content: Fingerprint::of_json(&json_or_text(reply.content().unwrap_or_default())),
        shared_with: Vec::new(),
    };
    answers([document], None)
}

pub async fn document_sharing(
    ssm: &aws_sdk_ssm::Client,
    name: &str,
    token: Option<String>,
) -> Answers {
    let page = crate::ssm::documents::sharing(ssm, name, token).await?;
    answers(page.items, page.next.as_deref())
}
