//! RunInstances.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use xmltree::Element;

use super::instances::state_element;
use super::{Ec2, request, same_request};
use crate::front::Context;
use crate::front::query::Query;
use crate::front::vendor::{self, ROOT_DEVICE};
use crate::front::wire::{Answer, Refusal, ensure, text};
use crate::front::xml::{Xml, leaf};
use crate::hosts::{Order, State};

impl Ec2<'_> {
    pub(super) async fn run_instances(&mut self, sent: Query) -> Answer<Element> {
        let mut launch = sent.clone();
        self.expand_template(&mut launch).await?;

        // A token binds within the zone that the launch names or implies.
        let token = sent.text("ClientToken");
        let key = (self.zone(&launch).await?, token.to_owned());
        if let Some((first, ids)) = self.memory.launches.get(&key) {
            same_request(first, &sent)?;
            return self.reservation(ids).await;
        }

        let ids = self.launch(launch).await?;
        let mut reply = self.reservation(&ids).await?;
        for instance in reply.items_mut("instancesSet") {
            instance.put(state_element("instanceState", State::Pending));
        }
        if !token.is_empty() {
            self.memory.launches.insert(key, (sent, ids));
        }
        Ok(reply)
    }

    async fn zone(&self, launch: &Query) -> Answer<String> {
        let in_interface = launch.get("NetworkInterface.1.SubnetId");
        let Some(subnet) = in_interface.or(launch.get("SubnetId")) else {
            return Ok(launch.text("Placement.AvailabilityZone").to_owned());
        };
        self.zone_of(subnet).await
    }

    /// If a launch names its image by a parameter, puts the image's id there and returns the parameter.
    pub(super) async fn resolve_image(&self, launch: &mut Query) -> Answer<Option<String>> {
        let Some(name) = launch.text("ImageId").strip_prefix("resolve:ssm:") else {
            return Ok(None);
        };
        let name = name.to_owned();
        if let Some(image) = vendor::by_parameter(&name) {
            launch.set("ImageId", image.id);
            return Ok(Some(name));
        }
        let (Context { moto, region, .. }, params) = (self.context, json!({ "Name": name }));
        let reply = moto
            .ssm(region, "GetParameter", &params)
            .await
            .map_err(|_| {
                let message = format!("The following parameters are invalid: {name}");
                Refusal::new("SsmInvalidParameter", message)
            })?;
        launch.set("ImageId", text(&reply["Parameter"], "Value"));
        Ok(Some(name))
    }

    /// Performs a launch whose template has been filled in, and returns the ids of its instances.
    pub(super) async fn launch(&mut self, mut launch: Query) -> Answer<Vec<String>> {
        self.resolve_image(&mut launch).await?;
        self.check_plan(&launch)?;
        self.check_vcpus(&launch).await?;
        let image = self.launchable(launch.text("ImageId"))?;
        let user_data = user_data(&launch)?;
        self.check_groups(&launch).await?;
        image.set_launch_defaults(&mut launch);
        // A loopback address is the lab's to give. moto knows only those of the subnet.
        let asked = launch.text("PrivateIpAddress").parse().ok();
        let address = asked.filter(std::net::Ipv4Addr::is_loopback);
        if address.is_some() {
            launch.remove("PrivateIpAddress");
        }
        adapt_to_moto(&mut launch);
        let mut destinations = self.balancer_listeners().await?;
        destinations.extend(self.context.rack.servers().addresses());

        let reply = self.pass(&launch).await.map_err(profile_refusal)?;
        let mut ids = Vec::new();
        for instance in reply.items("instancesSet") {
            let id = instance.text("instanceId");
            self.finish(instance, &launch).await?;
            let ingress = self.ingress(instance).await?;
            self.context.rack.launch(Order {
                id: id.to_owned(),
                region: self.context.region.to_owned(),
                image_disk: image.disk(),
                from_vendor: image.is_vendors(),
                calls_aws: (launch.tags_for("instance").get("onehost:name"))
                    .is_some_and(|name| name == "manager" || name == "proxy"),
                ingress,
                destinations: destinations.clone(),
                address,
                has_profile: launch.has("IamInstanceProfile"),
                terminate_on_shutdown: launch.text("InstanceInitiatedShutdownBehavior")
                    == "terminate",
                user_data: user_data.clone(),
                denied_starts: self.context.effects.denied_starts,
            });
            self.memory.live.insert(id.to_owned());
            ids.push(id.to_owned());
        }
        Ok(ids)
    }

    pub(super) async fn check_groups(&self, launch: &Query) -> Answer<()> {
        let interfaces = launch.list("NetworkInterface");
        ensure(
            interfaces.is_empty() || !launch.has("SecurityGroupId"),
            "InvalidParameterCombination",
            "Network interfaces and an instance-level security groups may not be specified on the \
             same request",
        )?;
        // moto would make up a group that does not exist.
        for group in interfaces
            .iter()
            .flat_map(|it| it.values("SecurityGroupId"))
        {
            self.group(&group).await?;
        }
        Ok(())
    }

    /// moto tags no interface, and gives the profile only to the first instance of a launch.
    async fn finish(&self, instance: &Element, launch: &Query) -> Answer<()> {
        let tags = launch.tags_for("network-interface");
        for interface in instance.items("networkInterfaceSet") {
            self.tag(interface.text("networkInterfaceId"), &tags)
                .await?;
        }
        if launch.has("IamInstanceProfile") && instance.text("iamInstanceProfile/arn").is_empty() {
            let fields = [("InstanceId", instance.text("instanceId"))];
            let mut query = request("AssociateIamInstanceProfile", &fields);
            query.set_member("IamInstanceProfile", &launch.member("IamInstanceProfile"));
            self.pass(&query).await?;
        }
        Ok(())
    }

    /// The reply to a launch, with its instances as they are now.
    async fn reservation(&self, ids: &[String]) -> Answer<Element> {
        let mut query = request("DescribeInstances", &[]);
        query.set_values("InstanceId", ids);
        let mut root = self.describe_instances(query).await?;
        let reservation = root.take_items("reservationSet").pop();
        root.name = "RunInstancesResponse".to_owned();
        root.children = reservation.map(|it| it.children).unwrap_or_default();
        root.put(leaf("requestId", uuid::Uuid::new_v4()));
        Ok(root)
    }
}

fn user_data(launch: &Query) -> Answer<Vec<u8>> {
    let code = "InvalidParameterValue";
    let data = BASE64_STANDARD.decode(launch.text("UserData"));
    let data = data.map_err(|_| Refusal::new(code, "Invalid BASE64 encoding of user data."))?;
    let limit = "User data is limited to 16384 bytes";
    ensure(data.len() <= 16_384, code, limit)?;
    Ok(data)
}

/// Spells out EC2's defaults where moto's differ.
fn adapt_to_moto(launch: &mut Query) {
    launch.set_default("ClientToken", "");
    // EC2 launches as many as it can, and moto as few as it may.
    if let Some(most) = launch.get("MaxCount").map(str::to_owned) {
        launch.set("MinCount", most);
    }

    let mut devices = launch.list("BlockDeviceMapping");
    let is_root = |device: &Query| device.text("DeviceName") == ROOT_DEVICE;
    if !devices.iter().any(is_root) {
        devices.push(Query::of(&[("DeviceName", ROOT_DEVICE)]));
    }
    for root in devices.iter_mut().filter(|it| is_root(it)) {
        root.set_default("Ebs.VolumeSize", "8");
        root.set_default("Ebs.DeleteOnTermination", "true");
    }
    launch.set_list("BlockDeviceMapping", &devices);

    let mut interfaces = launch.list("NetworkInterface");
    for interface in &mut interfaces {
        interface.set_default("DeleteOnTermination", "true");
    }
    launch.set_list("NetworkInterface", &interfaces);

    // moto reads only one specification for each type of resource.
    let specifications = ["instance", "network-interface", "volume"]
        .into_iter()
        .filter_map(|resource_type| {
            let tags = launch.tags_for(resource_type);
            let mut specification = Query::of(&[("ResourceType", resource_type)]);
            specification.set_tags(&tags);
            (!tags.is_empty()).then_some(specification)
        });
    launch.set_list("TagSpecification", &specifications.collect::<Vec<_>>());
}

/// moto lets IAM's error through, where EC2 has one of its own.
fn profile_refusal(refusal: Refusal) -> Refusal {
    match refusal.code.as_str() {
        "NoSuchEntity" => Refusal::new(
            "InvalidParameterValue",
            format!("Invalid IAM Instance Profile name: {}", refusal.message),
        ),
        _ => refusal,
    }
}
