//! Auto Scaling groups.

use super::*;
use crate::provision::service::StandingService;

/// An Auto Scaling group. How many instances it is to have is no part of this, since `pool install` sets that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScalingGroup<T = String> {
    pub name: String,
    /// The id of its launch template. It is empty if the group launches in some other way.
    pub template: T,
    /// A number, and not `$Default`: AWS checks that a group's author may launch its version only when the group is
    /// written, so a later default could give an instance any role of the account.
    pub template_version: T,
    pub subnets: Vec<T>,
    pub min_size: u32,
    pub max_size: u32,
    /// What tells it that an instance has to be replaced.
    pub health_check: String,
    /// How it chooses an instance to end when it has too many, with commas between the rules.
    pub termination_policy: String,
    pub target_groups: Vec<T>,
    /// What it has been told not to do, such as replacing an instance.
    pub suspended: Vec<String>,
}

/// A change to an Auto Scaling group.
#[derive(Clone, Debug, PartialEq)]
pub enum ScalingGroupEdit {
    /// Sets all but its target groups and what is suspended.
    Update(Box<ScalingGroup>),
    Attach(Vec<String>),
    Detach(Vec<String>),
    Resume(Vec<String>),
}

impl ResourceKind for ScalingGroup {
    type Planned = ScalingGroup<Text>;
    type Detail = Infallible;
    type Edit = ScalingGroupEdit;

    const TERRAFORM_FILE: &str = "services.tf";
    const ARN_PREFIX: Option<&str> =
        Some("autoscaling:<region>:<account>:autoScalingGroup:*:autoScalingGroupName/");
    const REPLACED_WITH_REFERENCES: bool = true;

    fields! {
        replaced_for: [],
        edited: [
            name, template, template_version, subnets, min_size, max_size, health_check,
            termination_policy, target_groups, suspended
        ],
    }

    fn lookup() -> Lookup {
        Lookup::Names(StandingService::NAMES.to_vec())
    }

    fn references(&self) -> Vec<&String> {
        let lists = self.subnets.iter().chain(&self.target_groups);
        lists.chain([&self.template]).collect()
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<Self::Edit> {
        let settings = |it: &Self| {
            let mut it = it.clone();
            it.subnets.sort();
            (it.target_groups, it.suspended) = Default::default();
            it
        };
        let update = changed(&settings(self), &settings(found));
        let mut edits = Vec::from_iter(update.map(|it| ScalingGroupEdit::Update(it.into())));
        let mut push = |edit: fn(Vec<String>) -> Self::Edit, all: &[String], others: &[String]| {
            let items = Vec::from_iter(minus(all, others));
            edits.extend((!items.is_empty()).then(|| edit(items)));
        };
        push(
            ScalingGroupEdit::Detach,
            &found.target_groups,
            &self.target_groups,
        );
        push(
            ScalingGroupEdit::Attach,
            &self.target_groups,
            &found.target_groups,
        );
        push(ScalingGroupEdit::Resume, &found.suspended, &self.suspended);
        edits
    }

    fn cloudformation(it: &Self::Planned, _: &Text, tags: &Tags) -> Vec<Declaration> {
        // Instances get their tags from the launch template.
        let tags = (tags.iter())
            .map(|(key, value)| json!({ "Key": key, "Value": value, "PropagateAtLaunch": false }));
        let properties = json!({
            "AutoScalingGroupName": it.name,
            "LaunchTemplate": { "LaunchTemplateId": it.template, "Version": it.template_version },
            "VPCZoneIdentifier": it.subnets,
            "MinSize": it.min_size.to_string(),
            "MaxSize": it.max_size.to_string(),
            "HealthCheckType": it.health_check,
            "TerminationPolicies": [it.termination_policy],
            "TargetGroupARNs": it.target_groups,
            "Tags": Value::from_iter(tags),
        });
        vec![Declaration::main(
            "AWS::AutoScaling::AutoScalingGroup",
            properties,
        )]
    }

    fn terraform(it: &Self::Planned, _: &Text) -> Vec<Declaration> {
        let properties = json!({
            "name": it.name,
            "launch_template": { "id": it.template, "version": it.template_version },
            "vpc_zone_identifier": it.subnets,
            "min_size": it.min_size,
            "max_size": it.max_size,
            "health_check_type": it.health_check,
            "termination_policies": [it.termination_policy],
            "target_group_arns": it.target_groups,
        });
        let mut group = Declaration::main("aws_autoscaling_group", properties);
        group.has_tag_blocks = true;
        vec![group]
    }
}
