//! The engine's `Compute` trait, over the account's instances and images.

use async_trait::async_trait;
use onehost_core::model::ids::{FleetName, ImageId, InstanceId};
use onehost_core::model::instance::{Image, Instance};
use onehost_core::model::ledger::Launch;
use onehost_core::model::tags::{self, Tags};
use onehost_engine::cloud::{Compute, ImageFilter, InstanceFilter, Page, PowerAction, Reply};

use crate::instances::{action_of, has_fleet_tag, selects};
use crate::launches::RUN;
use crate::{Connection, Event, Request, images};

#[async_trait]
impl Compute for Connection {
    async fn instances(
        &self,
        filter: &InstanceFilter,
        page: Option<String>,
    ) -> Reply<Page<Instance>> {
        let filter = filter.clone();
        self.call("ec2:DescribeInstances", move |account| {
            Ok(account.list_instances(|it| selects(&filter, it), page))
        })
        .await
    }

    async fn launch(&self, launch: &Launch, tags: &Tags) -> Reply<Vec<(u32, InstanceId)>> {
        let request = (Request::new(RUN).about(&launch.instance_type)).for_instances(launch.size());
        let (launch, tags) = (launch.clone(), tags.clone());
        self.call(request, move |account| {
            account.run_instances(&launch, &tags)
        })
        .await
    }

    /// It overwrites, as EC2 does. IAM would refuse that, but the pool must not need it to.
    async fn tag_instance(&self, instance: &InstanceId, tags: &Tags) -> Reply<()> {
        const ACTION: &str = "ec2:CreateTags";
        let (id, tags) = (instance.clone(), tags.clone());
        self.call(Request::new(ACTION).about(instance), move |account| {
            account.require_instance(ACTION, &id)?;
            if let Some(owner) = tags.get(tags::SANDBOX) {
                account.announce(Event::Tag(&id, owner));
            }
            tags.iter()
                .for_each(|(key, value)| account.set_tag(&id, key, value));
            Ok(())
        })
        .await
    }

    async fn console(&self, instance: &InstanceId) -> Reply<String> {
        const ACTION: &str = "ec2:GetConsoleOutput";
        let id = instance.clone();
        self.call(Request::new(ACTION).about(instance), move |account| {
            account.require_instance(ACTION, &id)?;
            Ok(account.machine(&id).guest.console().into())
        })
        .await
    }

    async fn switch(&self, power: PowerAction, instances: &[InstanceId]) -> Reply<()> {
        let names: Vec<&str> = instances.iter().map(InstanceId::as_str).collect();
        let request = Request::new(action_of(power)).about(names.join(" "));
        let ids = instances.to_vec();
        self.call(request.for_instances(ids.len() as u32), move |account| {
            account.switch_power(power, &ids)
        })
        .await
    }

    async fn images(&self, filter: &ImageFilter, page: Option<String>) -> Reply<Page<Image>> {
        let filter = filter.clone();
        self.call(images::DESCRIBE, move |account| {
            account.list_images(&filter, page)
        })
        .await
    }

    async fn create_image(&self, instance: &InstanceId, name: &str, tags: &Tags) -> Reply<ImageId> {
        let (id, name, tags) = (instance.clone(), name.to_owned(), tags.clone());
        self.call(
            Request::new(images::CREATE).about(instance),
            move |account| account.create_image(&id, name, tags),
        )
        .await
    }

    async fn require_imdsv2(&self, image: &ImageId) -> Reply<()> {
        let id = image.clone();
        self.call(Request::new(images::MODIFY).about(image), move |account| {
            account.require_imdsv2(&id)
        })
        .await
    }

    async fn deregister(&self, image: &ImageId) -> Reply<()> {
        const ACTION: &str = "ec2:DeregisterImage";
        let id = image.clone();
        self.call(Request::new(ACTION).about(image), move |account| {
            account.own_image(ACTION, &id)?;
            account.images.remove(&id);
            Ok(())
        })
        .await
    }

    async fn snapshots(
        &self,
        fleet: &FleetName,
        page: Option<String>,
    ) -> Reply<Page<(String, Tags)>> {
        let fleet = fleet.clone();
        self.call("ec2:DescribeSnapshots", move |account| {
            let tagged = (account.snapshots.iter())
                .filter(|(_, snapshot)| has_fleet_tag(&snapshot.tags, &fleet))
                .map(|(id, snapshot)| (id.clone(), snapshot.tags.clone()))
                .collect();
            Ok(account.page(tagged, |it: &(String, Tags)| it.0.clone(), page))
        })
        .await
    }

    async fn delete_snapshot(&self, snapshot: &str) -> Reply<()> {
        let id = snapshot.to_owned();
        let request = Request::new(images::DELETE_SNAPSHOT).about(snapshot);
        self.call(request, move |account| account.delete_snapshot(&id))
            .await
    }
}
