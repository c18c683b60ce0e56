//! Which command is running, and the role that `--assume-role` takes for it.

use std::sync::Arc;

use onehost_core::model::ids::{AccountId, ExternalId, FleetName, Region};
use onehost_core::model::operator::Operator;
use onehost_core::provision::resource::Kind;

use onehost_engine::Fleet;
use onehost_engine::cloud::{AssumeRole, Cloud, Connector, Session, Target};
use tokio::sync::OnceCell;

use crate::exit::Failure;

const MAX_SESSION_NAME: usize = 64;

#[derive(clap::Args)]
pub struct Options {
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

#[derive(Clone)]
pub struct Assumption {
    role: Operator,
    /// The roles that could run the command too, unless the user chose one.
    others: Vec<&'static str>,
    external_id: Option<ExternalId>,
    account: Option<AccountId>,
}

impl Options {
    /// `None` if the caller's own credentials are to be used.
    pub fn choose(&self, command: &[String]) -> Result<Option<Assumption>, Failure> {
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
        let able = Operator::for_command(command).unwrap_or_default();
        let Some(role) = able
            .iter()
            .find(|it| asked.is_none_or(|asked| asked == **it))
        else {
            let command = command.join(" ");
            let names: Vec<_> = able.iter().map(|role| role.name()).collect();
            return Err(match asked.filter(|_| !able.is_empty()) {
                Some(asked) => Failure::usage(format!("the {asked} cannot run `{command}`"))
                    .hint(format!("use --assume-role={}", names.join(" or "))),
                None => Failure::usage(format!("`{command}` has no role"))
                    .hint("leave out --assume-role"),
            });
        };
        Ok(Some(Assumption {
            role: *role,
            others: (able.iter().filter(|it| *it != role && asked.is_none()))
                .map(|it| it.name())
                .collect(),
            external_id: self.external_id.clone(),
            account: self.account.clone(),
        }))
    }
}

impl Assumption {
    /// `configured` is the account that the fleet's file names.
    pub async fn take(
        &self,
        aws: Arc<dyn Session>,
        fleet: &FleetName,
        region: &Region,
        configured: Option<&AccountId>,
    ) -> Result<Arc<dyn Session>, Failure> {
        if let Some((given, configured)) = self.account.as_ref().zip(configured)
            && given != configured
        {
            let cause = format!("--account is {given}, but the file says {configured}");
            return Err(Failure::usage(cause).hint("leave out --account"));
        }
        let caller = aws.caller().await.map_err(onehost_engine::Error::from)?;
        let account =
            (self.account.as_ref().or(configured)).map_or(&*caller.account, |id| id.as_str());
        let name = Kind::Role
            .named(self.role.name())
            .aws_name_in(fleet, region);
        // As on the installed manager, or in a CI job that has exchanged its token. A role does not trust itself.
        if caller
            .arn
            .contains(&format!(":{account}:assumed-role/{name}/"))
        {
            return Ok(aws);
        }
        let arn = format!("arn:{}:iam::{account}:role/{name}", caller.partition());
        let external_id = self.external_id.as_ref().map(ToString::to_string);
        let request = AssumeRole {
            role_arn: arn.clone(),
            session_name: session_name(&caller.arn),
            external_id,
        };
        let aws = aws.assume_role(&request).await;
        match aws.clone().cloud().provisioner.identity().await {
            Err(fault) if fault.code == "AccessDenied" => {
                let made_by = match self.role {
                    Operator::Applier => "deploy access/bootstrap.json from `onehost generate`",
                    _ => "run `onehost apply`",
                };
                let others = match self.others.is_empty() {
                    true => String::new(),
                    false => format!(
                        ". If you have another role, use --assume-role={}",
                        self.others.join(" or ")
                    ),
                };
                Err(Failure::failed(format!("{} may not assume {arn}", caller.arn)).hint(format!(
                    "give it the role `{}` under access.principals and {made_by}; check --external-id too{others}",
                    self.role
                )))
            }
            // Anything else is met again, and waited out or reported, by the command's first request.
            _ => Ok(aws),
        }
    }
}

/// The credentials with which a manager works in sandboxes. They are got at first use, and renew themselves.
pub struct Runner {
    connector: Arc<dyn Connector>,
    target: Target,
    /// How the manager came by its own.
    assumption: Option<Assumption>,
    cloud: OnceCell<Cloud>,
}

impl Runner {
    pub fn new(
        connector: Arc<dyn Connector>,
        target: Target,
        assumption: Option<Assumption>,
    ) -> Self {
        Self {
            connector,
            target,
            assumption,
            cloud: OnceCell::new(),
        }
    }

    async fn connect(&self, fleet: &Fleet) -> Result<Arc<dyn Session>, Failure> {
        let config = fleet.config();
        let own = async || {
            let aws = self.connector.connect(&self.target).await;
            match &self.assumption {
                Some(it) => {
                    it.take(aws, &config.name, &config.region, config.account.as_ref())
                        .await
                }
                None => Ok(aws),
            }
        };
        let name = |role: Operator| Kind::Role.named(role.name()).aws_name(config);
        let caller = &fleet.identity;
        let arn = format!(
            "arn:{}:iam::{}:role/{}",
            caller.partition(),
            caller.account,
            name(Operator::Runner)
        );
        let request = AssumeRole {
            role_arn: arn.clone(),
            session_name: session_name(&caller.arn),
            external_id: None,
        };
        let runner = own().await?.assume_role(&request).await;
        let is_manager = caller
            .arn
            .contains(&format!(":assumed-role/{}/", name(Operator::Manager)));
        match runner.clone().cloud().provisioner.identity().await {
            Ok(_) => Ok(runner),
            // The role trusts the manager's, which can do no such work itself. An administrator can, as with `sandbox exec`.
            Err(fault) if fault.code == "AccessDenied" && !is_manager => {
                tracing::warn!(
                    event = "unconfined",
                    hint = "run the manager with --assume-role, or give it the role `runner` under access.principals",
                    "{} may not assume {arn}, so it works in sandboxes as itself",
                    caller.arn
                );
                own().await
            }
            Err(fault) => Err(Failure::failed(format!("cannot assume {arn}: {fault}"))),
        }
    }
}

#[async_trait::async_trait]
impl onehost_server::Runner for Runner {
    async fn cloud(&self, fleet: &Fleet) -> Result<Cloud, String> {
        let connect = async || Ok(self.connect(fleet).await?.cloud());
        let cloud: Result<_, Failure> = self.cloud.get_or_try_init(connect).await;
        cloud.cloned().map_err(|failure| failure.cause)
    }
}

/// The caller's own name, so that CloudTrail shows who was behind the role.
fn session_name(caller: &str) -> String {
    let own = caller.rsplit(['/', ':']).next().unwrap_or_default();
    (format!("onehost-{own}").chars())
        .filter(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(*c))
        .take(MAX_SESSION_NAME)
        .collect()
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

    #[test]
    fn a_session_is_named_after_the_caller_as_far_as_sts_allows() {
        assert_eq!(
            session_name("arn:aws:sts::1:assumed-role/admin/ada@example.com"),
            "onehost-ada@example.com"
        );
        assert_eq!(session_name("arn:aws:iam::1:root"), "onehost-root");
        assert_eq!(session_name(&format!("user/{}", "a".repeat(64))).len(), 64);
    }
}
