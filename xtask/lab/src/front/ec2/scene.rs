//! What IAM would know of the EC2 resources that a request names.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::{Ec2, Memory, request};
use crate::front::Context;
use crate::front::journal::{Scene, strings};
use crate::front::query::Query;
use crate::front::wire::{Answer, Call};
use crate::front::xml::Xml;

static ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^[a-z-]+-[0-9a-f]{8,}$").expect("the pattern is a constant"));

/// What cannot be looked up is left out, and the request then fails or succeeds by itself.
pub async fn survey(context: Context<'_>, memory: &mut Memory, call: &Call) -> Scene {
    let mut scene = Scene::default();
    // A listing is authorised against no resource.
    if call.action.starts_with("Describe") && !call.action.ends_with("Attribute") {
        return scene;
    }
    let ec2 = Ec2 { context, memory };
    let mut params = call.params.clone();
    if let Some(mut launch) = ec2.launch_of(call).await {
        if let Ok(Some(parameter)) = ec2.resolve_image(&mut launch).await {
            launch.set("ImageParameter", parameter);
        }
        let _ = ec2.survey_image(&mut launch, &mut scene).await;
        launch.remove("UserData");
        params = serde_json::json!(launch);
        scene.launch = Some(launch);
    }
    let mut ids: BTreeSet<String> = scene.resources.keys().cloned().collect();
    ids.extend(
        strings(&params)
            .filter(|it| ID.is_match(it))
            .map(str::to_owned),
    );
    if call.action == "AcceptVpcPeeringConnection" {
        let id = Query::parse(&call.body)
            .text("VpcPeeringConnectionId")
            .to_owned();
        let fields = [("VpcPeeringConnectionId.1", id.as_str())];
        if let Ok(reply) = ec2.ask("DescribeVpcPeeringConnections", &fields).await {
            let vpc = reply.text("vpcPeeringConnectionSet/item/accepterVpcInfo/vpcId");
            scene.resources.entry(vpc.to_owned()).or_default();
            ids.insert(vpc.to_owned());
        }
    }
    let ids = Vec::from_iter(ids);
    if !ids.is_empty() {
        let _ = ec2.survey_tags(&ids, &mut scene).await;
    }
    if call.action == "TerminateInstances" {
        let _ = ec2.survey_profiles(&ids, &mut scene).await;
    }
    scene
}

impl Ec2<'_> {
    /// The launch that a request makes, or that Auto Scaling tries as a dry run with the caller's permissions.
    async fn launch_of(&self, call: &Call) -> Option<Query> {
        let mut query = Query::parse(&call.body);
        if call.action == "RunInstances" {
            let _ = self.expand_template(&mut query).await;
            return Some(query);
        }
        if call.service != "autoscaling" || !query.has("LaunchTemplate") {
            return None;
        }
        let subnet = query.text("VPCZoneIdentifier").split(',').next()?;
        let template = query.member("LaunchTemplate");
        self.implied_launch(&template, subnet).await.ok()
    }

    async fn survey_image(&self, launch: &mut Query, scene: &mut Scene) -> Answer<()> {
        let id = launch.text("ImageId").to_owned();
        if let Some(image) = self.image(&id) {
            image.set_launch_defaults(launch);
        }
        let reply = self.ask("DescribeImages", &[("ImageId.1", &id)]).await?;
        for image in reply.items("imagesSet") {
            let disks = image.items("blockDeviceMapping").into_iter();
            let snapshots = disks.map(|disk| disk.text("ebs/snapshotId"));
            for id in snapshots.chain([id.as_str()]).filter(|id| !id.is_empty()) {
                let resource = scene.resources.entry(id.to_owned()).or_default();
                resource.owner = Some(image.text("imageOwnerId").to_owned());
            }
        }
        Ok(())
    }

    async fn survey_tags(&self, ids: &[String], scene: &mut Scene) -> Answer<()> {
        let mut query = request("DescribeTags", &[("Filter.1.Name", "resource-id")]);
        query.set_values("Filter.1.Value", ids);
        for tag in self.pass(&query).await?.items("tagSet") {
            let resource = scene.resources.entry(tag.text("resourceId").to_owned());
            let (key, value) = (tag.text("key").to_owned(), tag.text("value").to_owned());
            resource.or_default().tags.insert(key, value);
        }
        Ok(())
    }

    async fn survey_profiles(&self, ids: &[String], scene: &mut Scene) -> Answer<()> {
        let mut query = request("DescribeInstances", &[("Filter.1.Name", "instance-id")]);
        query.set_values("Filter.1.Value", ids);
        let reply = self.pass(&query).await?;
        for reservation in reply.items("reservationSet") {
            for instance in reservation.items("instancesSet") {
                let profile =
                    Some(instance.text("iamInstanceProfile/arn")).filter(|it| !it.is_empty());
                let resource = scene
                    .resources
                    .entry(instance.text("instanceId").to_owned());
                resource.or_default().profile = profile.map(str::to_owned);
            }
        }
        Ok(())
    }
}
