//! EC2's images and their snapshots.

use std::collections::BTreeMap;

use async_trait::async_trait;
use onehost_core::model::ids::{ImageId, InstanceId};
use onehost_core::model::instance::Image;
use onehost_core::model::tags::{self, Tags};
use onehost_core::provision::blueprint::ROOT_DEVICE;
use onehost_core::provision::image::UNFINISHED_TAG;
use onehost_engine::cloud::{ImageFilter, ImageStore, Page, Reply};

use crate::faults::{refusal, unknown_id};
use crate::instances::has_fleet_tag;
use crate::{ACCOUNT_ID, Account, Connection, Defect, Request, guest};

pub(crate) const CREATE: &str = "ec2:CreateImage";
pub(crate) const DESCRIBE: &str = "ec2:DescribeImages";
pub(crate) const MODIFY: &str = "ec2:ModifyImageAttribute";
pub(crate) const DELETE_SNAPSHOT: &str = "ec2:DeleteSnapshot";
const NOT_FOUND: &str = "InvalidAMIID.NotFound";

/// An image, with what EC2's description of it leaves out.
#[derive(Clone, Debug)]
pub struct StoredImage {
    pub description: Image,
    pub name: String,
    /// The id of its account.
    pub owner: String,
    /// The instance that it was made from.
    pub source: Option<InstanceId>,
    /// `all`, accounts and organisations.
    pub shared_with: Vec<String>,
    /// Whether onehost's recipe made it, so that an instance of it is a host.
    pub baked: bool,
    /// What is wrong with every instance of it.
    pub defect: Option<Defect>,
}

/// An EBS snapshot of this account's.
#[derive(Clone, Debug, Default)]
pub struct StoredSnapshot {
    /// The volume that it was taken of.
    pub volume: Option<String>,
    /// The snapshot that it was copied from.
    pub copy_of: Option<String>,
    pub encrypted: bool,
    pub tags: Tags,
    /// `all`, and accounts.
    pub shared_with: Vec<String>,
}

/// Debian 12 for x86_64.
pub(crate) const DEBIAN: &str = "ami-0deb1200000008664";
// The vendors' accounts.
const AMAZON: &str = "137112412989";
const DEBIAN_PROJECT: &str = "136693071363";

/// The public images: id, owner, architecture, and the name of its parameter below `/aws/service/`.
#[rustfmt::skip]
const VENDORS: [(&str, &str, &str, &str); 4] = [
    ("ami-0a120230000008664", AMAZON, "x86_64", "ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"),
    ("ami-0a12023000000aa64", AMAZON, "arm64", "ami-amazon-linux-latest/al2023-ami-kernel-default-arm64"),
    (DEBIAN, DEBIAN_PROJECT, "x86_64", "debian/release/12/latest/amd64"),
    ("ami-0deb120000000aa64", DEBIAN_PROJECT, "arm64", "debian/release/12/latest/arm64"),
];

/// The id of the image that a vendor publishes in the parameter `name`.
pub(crate) fn vendor_parameter(name: &str) -> Option<String> {
    let name = name.strip_prefix("/aws/service/")?;
    let vendor = VENDORS.iter().find(|vendor| vendor.3 == name)?;
    Some(vendor.0.into())
}

pub(crate) fn of_vendors() -> BTreeMap<ImageId, StoredImage> {
    let images = VENDORS.map(|(id, owner, architecture, name)| {
        let mut image = StoredImage::new(id, owner, name);
        image.description.architecture = architecture.into();
        image.description.imdsv2_only = owner == AMAZON;
        (image.description.id.clone(), image)
    });
    images.into()
}

impl StoredImage {
    fn new(id: &str, owner: &str, name: &str) -> Self {
        let description = Image {
            id: id.parse().expect("that is an image id"),
            state: "available".into(),
            architecture: "x86_64".into(),
            root_device: Some(ROOT_DEVICE.into()),
            imdsv2_only: false,
            created_at: "2026-01-01T00:00:00.000Z".into(),
            snapshots: Vec::new(),
            tags: Tags::new(),
        };
        Self {
            description,
            name: name.into(),
            owner: owner.into(),
            source: None,
            shared_with: Vec::new(),
            baked: false,
            defect: None,
        }
    }
}

#[async_trait]
impl ImageStore for Connection {
    async fn users(
        &self,
        images: &[ImageId],
        page: Option<String>,
    ) -> Reply<Page<(ImageId, InstanceId)>> {
        let images = images.to_vec();
        self.call("ec2:DescribeInstances", move |account| {
            let Page { items, next } = account.list_instances(
                |it| it.image.as_ref().is_some_and(|id| images.contains(id)),
                page,
            );
            let users = items.into_iter().filter(|it| it.exists());
            let items = users.filter_map(|it| Some((it.image?, it.id))).collect();
            Ok(Page { items, next })
        })
        .await
    }

    async fn parameters_below(
        &self,
        path: &str,
        page: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        let request = Request::new("ssm:GetParametersByPath").about(path);
        let prefix = format!("{}/", path.trim_end_matches('/'));
        self.call(request, move |account| {
            let below = (account.resources.parameters.iter())
                .filter(|(name, _)| name.starts_with(&prefix))
                .map(|(name, (value, _))| (name.clone(), value.clone()))
                .collect();
            Ok(account.page(below, |it: &(String, String)| it.0.clone(), page))
        })
        .await
    }

    async fn delete_parameter(&self, name: &str) -> Reply<()> {
        const ACTION: &str = "ssm:DeleteParameter";
        let name = name.to_owned();
        self.call(Request::new(ACTION).about(&name), move |account| {
            let removed = account.resources.parameters.remove(&name).map(drop);
            removed.ok_or_else(|| refusal(ACTION, 400, "ParameterNotFound", &name))
        })
        .await
    }

    async fn finish(&self, image: &ImageId) -> Reply<()> {
        const ACTION: &str = "ec2:DeleteTags";
        let id = image.clone();
        self.call(Request::new(ACTION).about(image), move |account| {
            let image = account.own_image(ACTION, &id)?;
            image.description.tags.remove(UNFINISHED_TAG);
            Ok(())
        })
        .await
    }
}

impl Account {
    /// Panics if there is no such image.
    #[track_caller]
    pub fn image(&mut self, id: &ImageId) -> &mut StoredImage {
        self.images.get_mut(id).expect("the image exists")
    }

    /// Adds an image for hosts, as a finished build leaves one, with no request and no snapshot.
    pub fn add_baked_image(&mut self, mut tags: Tags) -> ImageId {
        tags.insert(tags::SANDBOX_IMAGE.into(), guest::sandbox_image().into());
        let image = self.add_image("baked", tags);
        (image.baked, image.description.imdsv2_only) = (true, true);
        image.description.id.clone()
    }

    fn add_image(&mut self, name: &str, tags: Tags) -> &mut StoredImage {
        let mut image = StoredImage::new(&self.new_id("ami"), ACCOUNT_ID, name);
        image.description.created_at = format!("{:.3}", self.now());
        image.description.tags = tags;
        let id = image.description.id.clone();
        self.images.entry(id).or_insert(image)
    }

    /// Makes available the images whose time has come.
    pub(crate) fn finish_images(&mut self) {
        while let Some((_, id)) = self.pending_images.pop_front_if(|it| it.0 <= self.elapsed) {
            if let Some(image) = self.images.get_mut(&id) {
                image.description.state = "available".into();
            }
        }
    }

    fn known_image(&mut self, action: &str, id: &ImageId) -> Reply<&mut StoredImage> {
        self.require_known(action, id.as_str())?;
        (self.images.get_mut(id)).ok_or_else(|| unknown_id(action, NOT_FOUND, id.as_str()))
    }

    pub(crate) fn own_image(&mut self, action: &str, id: &ImageId) -> Reply<&mut StoredImage> {
        let image = self.known_image(action, id)?;
        if image.owner != ACCOUNT_ID {
            let message = format!("Not authorized for image:{id}");
            return Err(refusal(action, 400, "AuthFailure", &message));
        }
        Ok(image)
    }

    /// Refuses an image that cannot be used now.
    pub(crate) fn available_image(&mut self, action: &str, id: &ImageId) -> Reply<()> {
        let image = &self.known_image(action, id)?.description;
        if !image.is_available() {
            let message = format!("The image '{id}' is {}", image.state);
            return Err(refusal(action, 400, "InvalidAMIID.Unavailable", &message));
        }
        Ok(())
    }

    pub(crate) fn list_images(
        &mut self,
        filter: &ImageFilter,
        token: Option<String>,
    ) -> Reply<Page<Image>> {
        let mut images: Vec<Image> = match filter {
            ImageFilter::Id(id) => vec![self.known_image(DESCRIBE, id)?.description.clone()],
            ImageFilter::Fleet(fleet) => (self.images.values())
                .filter(|it| it.owner == ACCOUNT_ID && has_fleet_tag(&it.description.tags, fleet))
                .map(|it| it.description.clone())
                .collect(),
        };
        images.retain(|image| self.is_listed(image.id.as_str()));
        for pending in images.iter_mut().filter(|it| it.state == "pending") {
            pending.snapshots.clear();
        }
        Ok(self.page(images, |image| image.id.to_string(), token))
    }

    pub(crate) fn create_image(
        &mut self,
        instance: &InstanceId,
        name: String,
        tags: Tags,
    ) -> Reply<ImageId> {
        self.require_instance(CREATE, instance)?;
        if !self.is_alive(instance) {
            let message = format!("The instance '{instance}' is terminated");
            return Err(refusal(CREATE, 400, "IncorrectInstanceState", &message));
        }
        if self.images.values().any(|image| image.name == name) {
            let message = format!("AMI name {name} is already in use");
            return Err(refusal(CREATE, 400, "InvalidAMIName.Duplicate", &message));
        }
        let machine = &self.machines[instance];
        let baked = machine.guest.is_sealed();
        let base = (machine.description.image.as_ref()).and_then(|id| self.images.get(id));
        let base = base.map(|base| base.description.clone());
        let volume = machine.description.volumes.first().cloned();
        let root = volume.as_ref().and_then(|id| self.volumes.get(id));
        let mut snapshot = StoredSnapshot {
            encrypted: root.is_some_and(|it| it.encrypted),
            volume,
            copy_of: None,
            tags: tags.clone(),
            shared_with: Vec::new(),
        };
        snapshot.tags.remove(UNFINISHED_TAG);
        let snapshot_id = self.new_id("snap");
        self.snapshots.insert(snapshot_id.clone(), snapshot);

        let image = self.add_image(&name, tags);
        (image.source, image.baked) = (Some(instance.clone()), baked);
        image.description.state = "pending".into();
        image.description.snapshots.push(snapshot_id);
        if let Some(base) = base {
            image.description.architecture = base.architecture;
            image.description.imdsv2_only = base.imdsv2_only;
        }
        let id = image.description.id.clone();
        let due = self.elapsed + self.timing.imaging;
        self.pending_images.push_back((due, id.clone()));
        self.created(id.as_str(), NOT_FOUND);
        Ok(id)
    }

    pub(crate) fn require_imdsv2(&mut self, id: &ImageId) -> Reply<()> {
        self.available_image(MODIFY, id)?;
        self.own_image(MODIFY, id)?.description.imdsv2_only = true;
        Ok(())
    }

    pub(crate) fn delete_snapshot(&mut self, id: &str) -> Reply<()> {
        let mut images = self.images.values().map(|image| &image.description);
        if let Some(image) = images.find(|image| image.snapshots.iter().any(|it| it == id)) {
            let message = format!("The snapshot {id} is currently in use by {}", image.id);
            return Err(refusal(
                DELETE_SNAPSHOT,
                400,
                "InvalidSnapshot.InUse",
                &message,
            ));
        }
        let removed = self.snapshots.remove(id).map(drop);
        removed.ok_or_else(|| unknown_id(DELETE_SNAPSHOT, "InvalidSnapshot.NotFound", id))
    }
}
