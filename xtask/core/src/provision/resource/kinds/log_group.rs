//! Log groups in CloudWatch Logs.

use super::*;
use crate::model::tags::{MANAGER, PROXY};

/// A log group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogGroup {
    pub name: String,
    pub retention_days: Option<u32>,
}

/// A change to a log group.
#[derive(Clone, Debug, PartialEq)]
pub enum LogGroupEdit {
    SetRetention(u32),
}

impl ResourceKind for LogGroup {
    type Planned = Self;
    type Detail = Infallible;
    type Edit = LogGroupEdit;

    const TERRAFORM_FILE: &str = "records.tf";
    const ARN_PREFIX: Option<&str> = Some("logs:<region>:<account>:log-group:");
    const LISTED_WITH_TAGS: bool = false;

    fields! { replaced_for: [], edited: [name, retention_days] }

    fn lookup() -> Lookup {
        Lookup::Names(vec!["flowlogs", MANAGER, PROXY, "queries"])
    }

    fn aws_name(fleet: &FleetName, _: &Region, name: &str) -> String {
        format!("/onehost/{fleet}/{name}")
    }

    fn edits(&self, found: &Self, _: &Handles) -> Vec<LogGroupEdit> {
        let days = changed(&self.retention_days, &found.retention_days).flatten();
        Vec::from_iter(days.map(LogGroupEdit::SetRetention))
    }

    fn cloudformation(group: &Self, _: &Text, tags: &Tags) -> Vec<Declaration> {
        let group = json!({ "LogGroupName": group.name, "RetentionInDays": group.retention_days });
        // Logs stay for their retention.
        vec![Declaration::tagged("AWS::Logs::LogGroup", tags, group).retained()]
    }

    fn terraform(group: &Self, _: &Text) -> Vec<Declaration> {
        let group = json!({ "name": group.name, "retention_in_days": group.retention_days, "skip_destroy": true });
        vec![Declaration::main("aws_cloudwatch_log_group", group)]
    }
}
