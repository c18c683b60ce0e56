//! Templates, disks, images, user data and documents.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{
    self, Filter, ImageAttributeName, InstanceAttributeName, SnapshotAttributeName,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use onehost_core::audit::Seen;
use onehost_core::audit::survey::{
    Document, Fingerprint, MachineImage, Snapshot, Template, Volume,
};
use onehost_core::model::fault::Fault;
use onehost_core::model::tags;

use super::{Answers, answers};
use crate::Aws;
use crate::decode::{given, state, text};
use crate::ec2::{LARGEST_PAGE, filter, read_tags};
use crate::kinds::{document, launch_template};

/// The most that a listing of volumes returns at once.
const LARGEST_PAGE_OF_VOLUMES: i32 = 500;

pub(crate) async fn template(ec2: &Client, id: &str, version: &str) -> Answers {
    let request = (ec2.describe_launch_template_versions())
        .include_managed_resources(true)
        .launch_template_id(id)
        .versions(version);
    let lacking = |what| Fault::malformed(launch_template::DESCRIBE_VERSIONS, what);
    let described = launch_template::versions(request).await?.into_iter().next();
    let template = Template::of(id, version, described.ok_or_else(|| lacking("version"))?);
    answers([template.ok_or_else(|| lacking("base64 user data"))?], None)
}

pub(crate) async fn user_data(ec2: &Client, instance: &str) -> Answers {
    let request = ec2.describe_instance_attribute().instance_id(instance);
    let reply = send!(
        "ec2:DescribeInstanceAttribute",
        request.attribute(InstanceAttributeName::UserData)
    )?;
    let encoded = text(reply.user_data().and_then(|data| data.value()));
    let bytes = (BASE64_STANDARD.decode(encoded))
        .map_err(|_| Fault::malformed("ec2:DescribeInstanceAttribute", "base64 user data"))?;
    answers([Fingerprint::of(bytes)], None)
}

pub(crate) async fn volumes(ec2: &Client, filters: Vec<Filter>, token: Option<String>) -> Answers {
    let request = ec2
        .describe_volumes()
        .include_managed_resources(true)
        .set_filters(Some(filters).filter(|it| !it.is_empty()));
    let reply = send!(
        "ec2:DescribeVolumes",
        request
            .max_results(LARGEST_PAGE_OF_VOLUMES)
            .set_next_token(token)
    )?;
    let is_kept = |it: &&types::Volume| !state(it.state()).starts_with("delet");
    let volumes = reply.volumes().iter().filter(is_kept).map(|volume| Volume {
        source: given(volume.source_volume_id()).or(given(volume.snapshot_id())),
        fleet: read_tags(volume.tags()).remove(tags::FLEET),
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

pub(crate) async fn retained_volumes(
    ec2: &Client,
    id: Option<&str>,
    token: Option<String>,
) -> Answers {
    let request = ec2.list_volumes_in_recycle_bin().set_next_token(token);
    // EC2's listings take ids or a page size, and not both.
    let request = match id {
        Some(id) => request.volume_ids(id),
        None => request.max_results(LARGEST_PAGE_OF_VOLUMES),
    };
    let reply = send!("ec2:ListVolumesInRecycleBin", request)?;
    let ids = reply.volumes().iter().map(|it| text(it.volume_id()));
    answers(ids, reply.next_token())
}

/// The images with these ids, or else all of the account's own.
pub(crate) async fn images(ec2: &Client, ids: Option<&[String]>, token: Option<String>) -> Answers {
    let request = match ids {
        Some(ids) => ec2.describe_images().filters(filter("image-id", ids)),
        None => ec2
            .describe_images()
            .owners("self")
            .max_results(LARGEST_PAGE),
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
        tag_keys: read_tags(image.tags()).into_keys().collect(),
        shared_with: Seen::default(),
    });
    answers(images, reply.next_token())
}

pub(crate) async fn snapshots(
    ec2: &Client,
    filter: Option<Filter>,
    token: Option<String>,
) -> Answers {
    let request = ec2
        .describe_snapshots()
        .owner_ids("self")
        .set_filters(filter.map(|it| vec![it]));
    let reply = send!(
        "ec2:DescribeSnapshots",
        request.max_results(LARGEST_PAGE).set_next_token(token)
    )?;
    let snapshots = reply.snapshots().iter().map(|snapshot| Snapshot {
        id: text(snapshot.snapshot_id()),
        volume: given(snapshot.volume_id()),
        // A copy has a volume id that means nothing, and unless it was given another, a description that names its source.
        copy_of: (snapshot
            .description()
            .and_then(|it| it.strip_prefix("[Copied ")))
        .and_then(|it| given(it.split(' ').next())),
        tag_keys: read_tags(snapshot.tags()).into_keys().collect(),
        encrypted: snapshot.encrypted() == Some(true),
        shared_with: Seen::default(),
    });
    answers(snapshots, reply.next_token())
}

/// A grantee of a sort that this build does not know is still one.
const SOMEBODY: &str = "somebody";

pub(crate) async fn image_sharing(ec2: &Client, id: &str) -> Answers {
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

pub(crate) async fn snapshot_sharing(ec2: &Client, id: &str) -> Answers {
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

pub(crate) async fn document(aws: &Aws, name: &str, version: &str) -> Answers {
    let (version, content) = document::content(aws, name, Some(version.into())).await?;
    let document = Document {
        name: name.into(),
        version,
        content: Fingerprint::of_json(&content),
        shared_with: Vec::new(),
    };
    answers([document], None)
}
