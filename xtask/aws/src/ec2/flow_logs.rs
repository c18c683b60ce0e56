//! Flow logs.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{Filter, FlowLogsResourceType, LogDestinationType, ResourceType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::Found;
use onehost_core::provision::blueprint::spec::{FlowLog, Spec};
use onehost_engine::cloud::{Page, Reply};

use super::{read_tags, require_successful, tagged};
use crate::provisioner::Created;
use crate::{page, text};

pub async fn list(
    ec2: &Client,
    filters: Option<Vec<Filter>>,
    token: Option<String>,
) -> Reply<Page<Found>> {
    let reply = send!(
        "ec2:DescribeFlowLogs",
        ec2.describe_flow_logs()
            .set_filter(filters)
            .set_next_token(token)
    )?;
    let found = reply.flow_logs().iter().map(|log| {
        // Terraform names the group by its ARN.
        let by_arn = log
            .log_destination()
            .and_then(|arn| arn.split(":log-group:").nth(1))
            .map(|name| name.trim_end_matches(":*"));
        let spec = FlowLog {
            vpc: text(log.resource_id()),
            traffic: text(log.traffic_type().map(AsRef::as_ref)),
            log_group: text(
                log.log_group_name()
                    .filter(|name| !name.is_empty())
                    .or(by_arn),
            ),
            role: text(log.deliver_logs_permission_arn()),
        };
        Found::new(
            text(log.flow_log_id()),
            Spec::FlowLog(spec),
            read_tags(log.tags()),
        )
    });
    Ok(page(found, reply.next_token()))
}

pub async fn create(ec2: &Client, spec: &FlowLog, tags: &Tags, token: &str) -> Created {
    let request = (ec2.create_flow_logs())
        .resource_type(FlowLogsResourceType::Vpc)
        .resource_ids(&spec.vpc)
        .traffic_type(spec.traffic.as_str().into())
        .log_destination_type(LogDestinationType::CloudWatchLogs)
        .log_group_name(&spec.log_group)
        .deliver_logs_permission_arn(&spec.role)
        .client_token(token)
        .tag_specifications(tagged(ResourceType::VpcFlowLog, tags));
    let reply = send!("ec2:CreateFlowLogs", request)?;
    require_successful("ec2:CreateFlowLogs", reply.unsuccessful())?;
    Ok(reply.flow_log_ids().first().cloned())
}

pub async fn delete(ec2: &Client, id: &str) -> Reply<()> {
    let reply = send!(
        "ec2:DeleteFlowLogs",
        ec2.delete_flow_logs().flow_log_ids(id)
    )?;
    require_successful("ec2:DeleteFlowLogs", reply.unsuccessful())
}
