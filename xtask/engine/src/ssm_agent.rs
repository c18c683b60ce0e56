//! The first contact with a new instance's SSM agent, and what to say when there is none.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{InstanceState, console_excerpt};
use serde::de::DeserializeOwned;

use crate::retry::{Backoff, retry};
use crate::run_command::VerifiedDocument;
use crate::{Error, Fleet, Result};

/// How long a new instance's agent gets to answer. That is usually done within its boot, but a new role can take
/// minutes to spread, and `wake-agent.sh` restarts the agent only now and then.
const AGENT_TIMEOUT: Duration = Duration::from_secs(900);

impl Fleet {
    /// Runs a document that does no harm if it runs twice, until the agent takes it. SSM does not know an instance
    /// until its agent has registered, and the agent then drops commands until its channel is open.
    pub(crate) async fn run_when_ready<T: DeserializeOwned>(
        &self,
        document: &VerifiedDocument,
        instance: &InstanceId,
        parameters: BTreeMap<&'static str, String>,
    ) -> Result<T> {
        let mut document = document.clone();
        document.info.repeatable = true;
        let mut backoff = Backoff::new(self.world(), AGENT_TIMEOUT)
            .waiting_for(format!("the agent of {instance}"));
        loop {
            let silence = match self.run(&document, instance, parameters.clone()).await {
                Err(Error::Aws(fault)) if fault.code == "InvalidInstanceId" => fault.to_string(),
                Err(Error::Unanswered { cause, .. }) => cause,
                result => return result,
            };
            let why = match backoff.wait().await {
                false => silence,
                true => match self.await_state(instance, InstanceState::Running).await {
                    Ok(_) => continue,
                    Err(Error::Failed { cause, .. }) => cause,
                    Err(error) => return Err(error),
                },
            };
            let console = self.console_note(instance).await;
            return Err(Error::failed(
                format!("the agent of {instance} does not answer: {why}{console}"),
                "check `onehost drift`, and that no policy of the organisation denies Systems Manager",
            ));
        }
    }

    /// What an instance's console says, as the end of a sentence about its silence. It is only for an instance that has
    /// never had an owner, since a sandbox could get its own words there.
    pub(crate) async fn console_note(&self, instance: &InstanceId) -> String {
        match retry(self.world(), || self.cloud.compute.console(instance)).await {
            Ok(output) => match console_excerpt(&output) {
                Some(excerpt) => format!("; its console says: {excerpt}"),
                None => "; its console is empty".into(),
            },
            Err(fault) => format!("; its console cannot be read: {fault}"),
        }
    }
}
