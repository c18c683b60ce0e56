//! Images and their snapshots. moto lists them, and the hosts hold their disks.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use xmltree::Element;

use super::{Ec2, Memory};
use crate::front::Context;
use crate::front::query::Query;
use crate::front::vendor::{self, ROOT_DEVICE};
use crate::front::wire::{Answer, Refusal, ensure};
use crate::front::xml::{Xml, leaf, node};
use crate::hosts::{ImageDescription, State};
use crate::moto::ACCOUNT;

const SNAPSHOT: &str = "imagesSet/item/blockDeviceMapping/item/ebs/snapshotId";

#[derive(Clone)]
pub struct Image {
    pub description: ImageDescription,
    /// Set when the copy has ended. An image with no disk of its own boots from the base disk.
    copy: Arc<OnceLock<Result<Option<PathBuf>, String>>>,
    /// However quick the copy, the first listing of a new image shows it pending.
    listed: bool,
    from_vendor: bool,
    disabled: bool,
}

impl Image {
    fn available(description: ImageDescription, disk: Option<PathBuf>) -> Self {
        Self {
            description,
            from_vendor: disk.is_none(),
            copy: Arc::new(OnceLock::from(Ok(disk))),
            listed: true,
            disabled: false,
        }
    }

    pub fn disk(&self) -> Option<PathBuf> {
        self.copy.get().cloned()?.ok()?
    }

    pub fn is_vendors(&self) -> bool {
        self.from_vendor
    }

    /// Fills in the metadata options that `ImdsSupport` implies.
    pub fn set_launch_defaults(&self, launch: &mut Query) {
        if self.description.imdsv2 {
            launch.set_default("MetadataOptions.HttpTokens", "required");
            launch.set_default("MetadataOptions.HttpPutResponseHopLimit", "2");
        }
    }

    fn state(&self) -> &'static str {
        match self.copy.get() {
            None => "pending",
            Some(Ok(_)) if self.disabled => "disabled",
            Some(Ok(_)) => "available",
            Some(Err(_)) => "failed",
        }
    }
}

/// Registers an image that an earlier lab kept.
pub async fn restore_image(
    context: Context<'_>,
    memory: &mut Memory,
    description: &ImageDescription,
    disk: PathBuf,
) -> Answer<()> {
    let ec2 = Ec2 { context, memory };
    let fields = [("Name", description.name.as_str())];
    let reply = ec2.ask("RegisterImage", &fields).await?;
    let id = reply.text("imageId");
    ec2.tag_image(id, description).await?;
    let image = Image::available(description.clone(), Some(disk));
    ec2.memory.images.insert(id.to_owned(), image);
    Ok(())
}

impl Ec2<'_> {
    pub(super) fn image(&self, id: &str) -> Option<Image> {
        let Some(image) = vendor::by_id(id) else {
            return self.memory.images.get(id).cloned();
        };
        let description = ImageDescription {
            architecture: image.architecture.to_owned(),
            imdsv2: image.requires_imdsv2(),
            ..ImageDescription::default()
        };
        Some(Image::available(description, None))
    }

    pub(super) fn launchable(&self, id: &str) -> Answer<Image> {
        let needed = "The request must contain the parameter ImageId";
        ensure(!id.is_empty(), "MissingParameter", needed)?;
        let image = self.image(id).ok_or_else(|| not_found(id))?;
        ensure(
            image.state() == "available",
            "InvalidAMIID.Unavailable",
            format!("The image '{id}' is {}, and cannot be run", image.state()),
        )?;
        Ok(image)
    }

    pub(super) async fn create_image(&mut self, mut query: Query) -> Answer<Element> {
        let host = self.host(query.text("InstanceId"))?;
        ensure(
            host.status().state == State::Stopped,
            "IncorrectInstanceState",
            "The lab makes images only of stopped instances",
        )?;
        let name = query.text("Name").to_owned();
        self.check_name(&name)?;
        let source = self.stored_instance(query.text("InstanceId")).await?;
        let source = self.image(source.text("imageId"));
        let description = ImageDescription {
            name,
            region: self.context.region.to_owned(),
            tags: query.tags_for("image"),
            deleted_tags: Vec::new(),
            snapshot_tags: query.tags_for("snapshot"),
            ..source.map(|it| it.description).unwrap_or_default()
        };

        // moto fails on tags for the snapshot.
        query.set_list("TagSpecification", &[]);
        let reply = self.pass(&query).await?;
        let id = reply.text("imageId");
        self.tag_image(id, &description).await?;

        let image = Image {
            description: description.clone(),
            copy: Arc::default(),
            listed: false,
            disabled: false,
            from_vendor: false,
        };
        let copy = image.copy.clone();
        let done = move |disk: crate::Result<_>| {
            copy.get_or_init(|| disk.map_err(|error| error.to_string()));
        };
        self.context.rack.image(&host, id, description, done).await;
        self.memory.images.insert(id.to_owned(), image);
        Ok(reply)
    }

    fn check_name(&self, name: &str) -> Answer<()> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "()[] ./-'@_".contains(c);
        ensure(
            (3..=128).contains(&name.len()) && name.chars().all(allowed),
            "InvalidAMIName.Malformed",
            "AMI names have from 3 to 128 letters, digits, spaces and ()[]./-'@_",
        )?;
        let mut images = self.memory.images.values();
        ensure(
            images.all(|image| image.description.name != name),
            "InvalidAMIName.Duplicate",
            format!("AMI name {name} is already in use"),
        )
    }

    async fn tag_image(&self, id: &str, description: &ImageDescription) -> Answer<()> {
        let mut tags = description.tags.clone();
        tags.retain(|key, _| !description.deleted_tags.contains(key));
        self.tag(id, &tags).await?;
        let reply = self.ask("DescribeImages", &[("ImageId.1", id)]).await?;
        self.tag(reply.text(SNAPSHOT), &description.snapshot_tags)
            .await
    }

    pub(super) async fn describe_images(&mut self, mut query: Query) -> Answer<Element> {
        let filters = query.take_filters(|name| name == "state");
        let with_disabled = query.text("IncludeDisabled") == "true";
        let mut reply = self.pass(&query).await?;
        reply.retain_items("imagesSet", |element| {
            let id = element.text("imageId").to_owned();
            if let Some(image) = self.image(&id) {
                mend(element, &image);
            }
            if let Some(image) = self.memory.images.get_mut(&id) {
                image.listed = true;
            }
            let state = element.text("imageState");
            (with_disabled || state != "disabled") && filters.accept(|_| vec![state])
        });
        Ok(reply)
    }

    pub(super) async fn modify_image_attribute(&mut self, query: Query) -> Answer<Element> {
        let by_attribute = query.text("Attribute") == "imdsSupport";
        let value = query.get("Value").filter(|_| by_attribute);
        let Some(value) = value.or(query.get("ImdsSupport.Value")) else {
            return self.pass(&query).await;
        };
        let only = "The only value of ImdsSupport is v2.0";
        ensure(value == "v2.0", "InvalidParameterValue", only)?;
        let id = query.text("ImageId");
        self.launchable(id)?;
        let reply = self.pass(&query).await?;

        let image =
            self.memory.images.get_mut(id).ok_or_else(|| {
                Refusal::new("AuthFailure", format!("Not authorized for image:{id}"))
            })?;
        image.description.imdsv2 = true;
        let updated = self.context.rack.update_kept_image(&image.description);
        updated.map_err(Refusal::internal)?;
        Ok(reply)
    }

    pub(super) fn disable_image(&mut self, query: &Query) -> Answer<Element> {
        let id = query.text("ImageId");
        self.launchable(id)?;
        let image = self.memory.images.get_mut(id);
        image.ok_or_else(|| not_found(id))?.disabled = true;
        Ok(node("DisableImageResponse", [leaf("return", "true")]))
    }

    /// A kept image must not get a deleted tag back in a later lab.
    pub(super) async fn delete_tags(&mut self, query: Query) -> Answer<Element> {
        let reply = self.pass(&query).await?;
        for id in query.values("ResourceId") {
            if let Some(Image { description, .. }) = self.memory.images.get_mut(&id) {
                let tags = query.list("Tag");
                let keys = tags.iter().map(|tag| tag.text("Key").to_owned());
                description.deleted_tags.extend(keys);
                let updated = self.context.rack.update_kept_image(description);
                updated.map_err(Refusal::internal)?;
            }
        }
        Ok(reply)
    }

    pub(super) async fn deregister_image(&mut self, query: Query) -> Answer<Element> {
        let id = query.text("ImageId");
        let described = self.ask("DescribeImages", &[("ImageId.1", id)]).await?;
        let reply = self.pass(&query).await?;
        self.memory.images.remove(id);
        if query.text("DeleteAssociatedSnapshots") == "true" {
            let fields = [("SnapshotId", described.text(SNAPSHOT))];
            self.ask("DeleteSnapshot", &fields).await?;
        }
        Ok(reply)
    }

    /// moto ignores the owners that are asked for.
    pub(super) async fn describe_snapshots(&self, query: Query) -> Answer<Element> {
        let owners = query.values("Owner");
        let mut reply = self.pass(&query).await?;
        reply.retain_items("snapshotSet", |snapshot| {
            let owns = |owner: &String| owner.replace("self", ACCOUNT) == snapshot.text("ownerId");
            owners.is_empty() || owners.iter().any(owns)
        });
        Ok(reply)
    }
}

fn mend(element: &mut Element, image: &Image) {
    let state = if image.listed {
        image.state()
    } else {
        "pending"
    };
    element.put(leaf("imageState", state));
    element.put(leaf("architecture", &image.description.architecture));
    element.put(leaf("rootDeviceName", ROOT_DEVICE));
    element.put(leaf("rootDeviceType", "ebs"));
    for device in element.items_mut("blockDeviceMapping") {
        device.put(leaf("deviceName", ROOT_DEVICE));
    }
    if image.description.imdsv2 {
        element.put(leaf("imdsSupport", "v2.0"));
    }
    if let Some(Err(why)) = image.copy.get() {
        let fields = [leaf("code", "Server.InternalError"), leaf("message", why)];
        element.put(node("stateReason", fields));
    }
}

fn not_found(id: &str) -> Refusal {
    let message = format!("The image id '[{id}]' does not exist");
    Refusal::new("InvalidAMIID.NotFound", message)
}
