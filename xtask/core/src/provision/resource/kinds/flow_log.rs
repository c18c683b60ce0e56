//! VPC flow logs.

use super::*;
use crate::provision::resource::Ref;

/// A VPC's flow log, delivered to CloudWatch Logs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FlowLog<T = String> {
    pub vpc: T,
    pub traffic: String,
    pub log_group: T,
    /// An ARN.
    pub role: T,
}

impl ResourceKind for FlowLog {
    type Planned = FlowLog<Text>;
    type Detail = Infallible;
    type Edit = Infallible;

    const TERRAFORM_FILE: &str = "network.tf";

    fields! { replaced_for: [vpc, traffic, log_group, role], edited: [] }

    fn lookup() -> Lookup {
        Lookup::Tag
    }

    fn references(&self) -> Vec<&String> {
        vec![&self.vpc, &self.log_group, &self.role]
    }

    fn vpc(&self) -> Option<&str> {
        Some(&self.vpc)
    }

    fn cloudformation(log: &FlowLog<Text>, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let properties = json!({
            "ResourceType": "VPC",
            "ResourceId": log.vpc,
            "TrafficType": log.traffic,
            "LogDestinationType": "cloud-watch-logs",
            "LogGroupName": log.log_group,
            "DeliverLogsPermissionArn": log.role,
        });
        vec![Declaration::tagged("AWS::EC2::FlowLog", tags, properties)]
    }

    fn terraform(log: &FlowLog<Text>, _: &Text) -> Vec<Declaration> {
        // The provider takes a log group only by its ARN.
        let by_arn = (log.log_group.as_id()).map(|group| Text::from(Ref::Arn(group.clone())));
        let properties = json!({
            "vpc_id": log.vpc,
            "traffic_type": log.traffic,
            "log_destination_type": "cloud-watch-logs",
            "log_destination": by_arn,
            "iam_role_arn": log.role,
        });
        vec![Declaration::main("aws_flow_log", properties)]
    }
}
