//! Commands that Systems Manager runs on instances.

use std::collections::BTreeMap;

use async_trait::async_trait;
use onehost_core::model::ids::InstanceId;

use super::Reply;

/// One version of one of the fleet's documents. SSM refuses to run it if the hash differs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinnedDocument {
    pub name: String,
    pub version: String,
    pub hash: String,
}

/// The state of one command on one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CommandInvocation {
    /// It has not reached the agent yet.
    Pending,
    /// SSM has given up delivering it.
    Undelivered,
    Running,
    Succeeded {
        stdout: String,
    },
    Failed {
        status: String,
        stderr: String,
    },
}

/// Run Command.
#[async_trait]
pub trait Commands: Send + Sync {
    /// Sends a command, and returns its id. It has no idempotency token: sent twice, it runs twice.
    async fn send(
        &self,
        document: &PinnedDocument,
        instance: &InstanceId,
        parameters: &BTreeMap<&'static str, String>,
        comment: Option<&str>,
        delivery_seconds: u32,
    ) -> Reply<String>;
    /// The state of a command. For a moment after it is sent, it may not be found.
    async fn invocation(&self, command: &str, instance: &InstanceId) -> Reply<CommandInvocation>;
    /// Asks that a command not run on `instances`, which is never empty, or be stopped there.
    async fn cancel(&self, command: &str, instances: &[InstanceId]) -> Reply<()>;
}
