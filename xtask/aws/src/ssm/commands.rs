//! Run Command.

use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_ssm::types::{CommandInvocationStatus as Status, DocumentHashType};
use onehost_core::fault::Fault;
use onehost_core::ids::InstanceId;
use onehost_engine::cloud::{Commands, Invocation, PinnedDocument, Reply};

use crate::{Aws, text};

#[async_trait]
impl Commands for Aws {
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        delivery_seconds: u32,
    ) -> Reply<String> {
        let parameters = parameters
            .iter()
            .map(|(name, value)| ((*name).to_owned(), vec![value.clone()]));
        let request = (self.ssm.send_command().instance_ids(instance.as_str()))
            .document_name(&document.name)
            .document_version(&document.version)
            .document_hash(&document.hash)
            .document_hash_type(DocumentHashType::Sha256)
            .set_parameters(Some(parameters.collect()))
            .set_timeout_seconds(delivery_seconds.try_into().ok());
        let id = send!("ssm:SendCommand", request)?
            .command
            .and_then(|command| command.command_id);
        id.ok_or_else(|| Fault::malformed("ssm:SendCommand", "command id"))
    }

    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<Invocation> {
        let request = self
            .ssm
            .get_command_invocation()
            .command_id(command)
            .instance_id(instance.as_str());
        let reply = send!("ssm:GetCommandInvocation", request)?;
        Ok(match reply.status() {
            Some(Status::Success) => Invocation::Succeeded {
                stdout: text(reply.standard_output_content()),
            },
            Some(Status::Pending | Status::InProgress | Status::Delayed | Status::Cancelling) => {
                Invocation::Running
            }
            status => Invocation::Failed {
                status: text(reply.status_details().or(status.map(Status::as_str))),
                stderr: text(reply.standard_error_content()),
            },
        })
    }
}
