//! VPC flow logs.

use aws_sdk_ec2::types::{FlowLogsResourceType, LogDestinationType};

use super::*;

impl KindApi for FlowLog {
    async fn list(aws: &Aws, selector: &Selector, token: Option<String>) -> Reply<Page<Found>> {
        let logs = fetch(aws, Query::selected(selector, token)?).await?;
        Ok(derived(logs, |it| it.found()))
    }

    async fn describe(&mut self, detail: &Self::Detail, _: DetailRead<'_>) -> Next {
        match *detail {}
    }

    async fn create(&self, aws: &Aws, tags: &Tags, token: &str) -> Created {
        let request = (aws.ec2.create_flow_logs())
            .resource_type(FlowLogsResourceType::Vpc)
            .resource_ids(&self.vpc)
            .traffic_type(self.traffic.as_str().into())
            .log_destination_type(LogDestinationType::CloudWatchLogs)
            .log_group_name(&self.log_group)
            .deliver_logs_permission_arn(&self.role)
            .client_token(token)
            .tag_specifications(tagged(ResourceType::VpcFlowLog, tags));
        let reply = send!("ec2:CreateFlowLogs", request)?;
        ec2::require_successful("ec2:CreateFlowLogs", reply.unsuccessful())?;
        Ok(reply.flow_log_ids().first().cloned())
    }

    async fn retag(aws: &Aws, found: &Found, edit: TagEdit<'_>) -> Reply<()> {
        ec2::retag(aws, &found.id, edit).await
    }

    async fn edit(&self, _: &Aws, _: &Found, edit: &Self::Edit, _: &str) -> Reply<()> {
        match *edit {}
    }

    async fn delete(&self, aws: &Aws, id: &str) -> Reply<()> {
        let request = aws.ec2.delete_flow_logs().flow_log_ids(id);
        let reply = send!("ec2:DeleteFlowLogs", request)?;
        ec2::require_successful("ec2:DeleteFlowLogs", reply.unsuccessful())
    }
}

pub(crate) async fn fetch(aws: &Aws, query: Query) -> Reply<Page<description::FlowLog>> {
    let request = aws.ec2.describe_flow_logs().set_filter(query.filters);
    let reply = send_query!("ec2:DescribeFlowLogs", request, query)?;
    let logs = reply.flow_logs().iter().map(|it| {
        // Terraform names the group by its ARN, which may end in `:*`.
        let by_arn = (it.log_destination()).and_then(|arn| arn.split(":log-group:").nth(1));
        let by_arn = text(by_arn.map(|name| name.trim_end_matches(":*")));
        let error = it.deliver_logs_error_message().unwrap_or("delivery failed");
        description::FlowLog {
            id: text(it.flow_log_id()),
            resource: text(it.resource_id()),
            traffic: name_of(it.traffic_type()).unwrap_or_default(),
            log_group: given(it.log_group_name()).unwrap_or(by_arn),
            role: text(it.deliver_logs_permission_arn()),
            status: it.flow_log_status.clone(),
            delivery_error: (it.deliver_logs_status() == Some("FAILED")).then(|| error.to_owned()),
            format: given(it.log_format()),
            tags: ec2::read_tags(it.tags()),
        }
    });
    Ok(page(logs, reply.next_token()))
}
