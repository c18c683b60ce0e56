//! `--assume-role`, and the role in which a manager works in sandboxes.

use std::sync::Arc;

use onehost_core::model::config::FleetTarget;
use onehost_core::model::ids::{AccountId, ExternalId};
use onehost_core::model::operator::Operator;
use onehost_core::provision::role::RoleChoice;
use onehost_engine::Fleet;
use onehost_engine::cloud::{Cloud, ConnectOptions, Connector};
use onehost_engine::role::{RoleRequest, runner_cloud};
use tokio::sync::OnceCell;

use crate::exit::Failure;

#[derive(clap::Args, Clone)]
pub(crate) struct Options {
    /// Run as the fleet's role for this command, or as ROLE
    #[arg(long, global = true, value_name = "ROLE", num_args = 0..=1, require_equals = true)]
    assume_role: Option<Option<Operator>>,
    /// With --assume-role: the external id that the role asks for
    #[arg(long, global = true, value_name = "ID")]
    external_id: Option<ExternalId>,
    /// With --assume-role: the fleet's account [default: the file's, or else the caller's]
    #[arg(long, global = true, value_name = "ID")]
    account: Option<AccountId>,
}

impl Options {
    /// The options for one of `--fleets`. What its entry leaves out is as it was given.
    pub(crate) fn for_target(&self, target: &FleetTarget) -> Self {
        let assume_role = target
            .role
            .map(Some)
            .or(self.assume_role)
            .or(target.external_id.as_ref().map(|_| None));
        Self {
            assume_role,
            external_id: target.external_id.clone().or(self.external_id.clone()),
            account: assume_role.map(|_| target.account.clone()),
        }
    }

    pub(crate) fn has_account(&self) -> bool {
        self.account.is_some()
    }

    /// `None` if the caller's own credentials are to be used.
    pub(crate) fn choose(&self, command: &[String]) -> Result<Option<RoleRequest>, Failure> {
        let Some(asked) = self.assume_role else {
            // clap's `requires` does not see across the command's name.
            return match self.external_id.is_some() || self.account.is_some() {
                true => Err(
                    Failure::usage("--external-id and --account are for assuming a role")
                        .hint("add --assume-role"),
                ),
                false => Ok(None),
            };
        };
        let choice = RoleChoice::of(command, asked)
            .map_err(|unsuitable| Failure::usage(unsuitable.cause).hint(unsuitable.hint))?;
        Ok(Some(RoleRequest {
            choice,
            external_id: self.external_id.clone(),
            account: self.account.clone(),
        }))
    }
}

/// The credentials with which a manager works in sandboxes. They renew themselves.
pub(crate) struct Runner {
    connector: Arc<dyn Connector>,
    target: ConnectOptions,
    /// How the manager came by its own.
    own_role: Option<RoleRequest>,
    /// Whether its own are to serve, in place of the `runner` role's.
    as_caller: bool,
    cloud: OnceCell<Cloud>,
}

impl Runner {
    pub(crate) fn new(
        connector: Arc<dyn Connector>,
        target: ConnectOptions,
        own_role: Option<RoleRequest>,
        as_caller: bool,
    ) -> Self {
        Self {
            connector,
            target,
            own_role,
            as_caller,
            cloud: OnceCell::new(),
        }
    }

    pub(crate) async fn connect(&self, fleet: &Fleet) -> Result<Cloud, onehost_engine::Error> {
        let own_role = self.own_role.as_ref();
        let connect = || {
            runner_cloud(
                fleet,
                &*self.connector,
                &self.target,
                own_role,
                self.as_caller,
            )
        };
        self.cloud.get_or_try_init(connect).await.cloned()
    }
}

#[async_trait::async_trait]
impl onehost_server::Runner for Runner {
    async fn cloud(&self, fleet: &Fleet) -> Result<Cloud, String> {
        self.connect(fleet)
            .await
            .map_err(|error| Failure::from(error).cause)
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    fn leaves(command: &clap::Command, words: &[String]) -> Vec<Vec<String>> {
        if !command.has_subcommands() {
            return vec![words.to_vec()];
        }
        let deeper =
            |inner: &clap::Command| leaves(inner, &[words, &[inner.get_name().into()]].concat());
        command.get_subcommands().flat_map(deeper).collect()
    }

    #[test]
    fn every_command_is_in_the_table_of_roles() {
        let mut missing = leaves(&Cli::command(), &[]);
        missing.retain(|words| Operator::for_command(words).is_none());
        assert!(
            missing.is_empty(),
            "policies/commands.yaml lacks {missing:?}"
        );
    }
}
