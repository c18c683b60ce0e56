//! What Auto Scaling asks of EC2 for the instances of its groups.

use super::{Ec2, request};
use crate::front::query::{Query, Tags};
use crate::front::wire::{Answer, ensure};

/// An instance that was launched for a group.
pub struct Launched {
    /// The instance's.
    pub id: String,
    /// The number of the template's version that it came from.
    pub version: String,
    /// Such as `t3.small`.
    pub instance_type: String,
}

impl Ec2<'_> {
    /// The launch that a group makes from `template` into `subnet`, with the template filled in.
    pub(super) async fn implied_launch(&self, template: &Query, subnet: &str) -> Answer<Query> {
        let mut launch = request("RunInstances", &[("MinCount", "1"), ("MaxCount", "1")]);
        launch.set_member("LaunchTemplate", template);
        self.expand_template(&mut launch).await?;
        match launch.has("NetworkInterface") {
            true => launch.set("NetworkInterface.1.SubnetId", subnet),
            false => launch.set("SubnetId", subnet),
        }
        Ok(launch)
    }

    /// Refuses a template that no instance could be launched from.
    pub async fn check_template(&self, template: &Query) -> Answer<()> {
        let mut launch = self.implied_launch(template, "").await?;
        self.resolve_image(&mut launch).await?;
        self.launchable(launch.text("ImageId"))?;
        let needed = "The request must contain the parameter InstanceType";
        ensure(launch.has("InstanceType"), "MissingParameter", needed)?;
        self.check_groups(&launch).await
    }

    /// Launches one instance, which has `tags` besides the template's.
    pub async fn launch_member(
        &mut self,
        template: &Query,
        subnet: &str,
        tags: &Tags,
    ) -> Answer<Launched> {
        self.report_self_terminations().await?;
        let mut launch = self.implied_launch(template, subnet).await?;
        let mut own = Query::of(&[("ResourceType", "instance")]);
        own.set_tags(tags);
        let all = [launch.list("TagSpecification"), vec![own]].concat();
        launch.set_list("TagSpecification", &all);
        launch.set("ClientToken", uuid::Uuid::new_v4());
        Ok(Launched {
            version: launch.text("LaunchTemplate.Version").to_owned(),
            instance_type: launch.text("InstanceType").to_owned(),
            id: self.launch(launch).await?.remove(0),
        })
    }

    /// Terminates an instance, even one that is protected.
    pub async fn terminate_member(&mut self, id: &str) -> Answer<()> {
        let unprotected = [("InstanceId", id), ("DisableApiTermination.Value", "false")];
        self.ask("ModifyInstanceAttribute", &unprotected).await?;
        let query = request("TerminateInstances", &[("InstanceId.1", id)]);
        self.change_states(query).await.map(drop)
    }
}
