//! Assuming the fleet's roles.

use std::sync::Arc;

use onehost_core::model::ids::{AccountId, ExternalId, FleetName, Region};
use onehost_core::model::operator::Operator;
use onehost_core::provision::account::Identity;
use onehost_core::provision::role::{FleetRole, RoleChoice, session_name};

use crate::cloud::{AssumeRole, Cloud, ConnectOptions, Connector, Reply, Session};
use crate::{Error, Fleet, Result};

/// STS's code for a role that does not exist, or does not trust the caller.
const DENIED: &str = "AccessDenied";

/// What `--assume-role` and its options ask for.
#[derive(Clone)]
pub struct RoleRequest {
    pub choice: RoleChoice,
    pub external_id: Option<ExternalId>,
    pub account: Option<AccountId>,
}

impl RoleRequest {
    /// From the caller's `own` session to the role's. `configured` is the account that the fleet's file names.
    pub async fn assume(
        &self,
        own: Arc<dyn Session>,
        fleet: &FleetName,
        region: &Region,
        configured: Option<&AccountId>,
    ) -> Result<Arc<dyn Session>> {
        if let Some((given, configured)) = self.account.as_ref().zip(configured)
            && given != configured
        {
            let cause = format!("--account is {given}, but the file says {configured}");
            return Err(Error::usage(cause, "leave out --account"));
        }
        let caller = own.caller().await?;
        let account =
            (self.account.as_ref().or(configured)).map_or(&*caller.account, |id| id.as_str());
        let role = FleetRole::new(self.choice.role, fleet, region, account);
        // As on the installed manager, or in a CI job that has exchanged its token. A role does not trust itself.
        if role.is_held_by(&caller) {
            return Ok(own);
        }
        let request = AssumeRole {
            role_arn: role.arn(&caller),
            session_name: session_name(&caller),
            external_id: self.external_id.as_ref().map(|id| id.as_str().into()),
        };
        let session = own.assume_role(&request).await;
        match first_request(&session).await {
            Err(fault) if fault.code == DENIED => Err(Error::failed(
                format!("{} may not assume {}", caller.arn, request.role_arn),
                self.choice.hint_if_denied(),
            )),
            // Anything else is met again, and waited out or reported, by the command's next request.
            _ => Ok(session),
        }
    }
}

impl Fleet {
    /// Whether the caller has the manager's role.
    pub fn is_manager(&self) -> bool {
        let (config, caller) = (self.config(), &self.identity);
        FleetRole::new(
            Operator::Manager,
            &config.name,
            &config.region,
            &caller.account,
        )
        .is_held_by(caller)
    }
}

/// A role is only assumed when its session is used.
async fn first_request(session: &Arc<dyn Session>) -> Reply<Identity> {
    let cloud = session.clone().cloud();
    cloud.provisioner.identity().await
}

/// The cloud in which a manager works in sandboxes: that of the `runner` role. `own_role` is how the
/// manager came by its own credentials, which serve instead if `as_caller`.
pub async fn runner_cloud(
    fleet: &Fleet,
    connector: &dyn Connector,
    target: &ConnectOptions,
    own_role: Option<&RoleRequest>,
    as_caller: bool,
) -> Result<Cloud> {
    let (config, caller) = (fleet.config(), &fleet.identity);
    let mut own = connector.connect(target).await?;
    if let Some(request) = own_role {
        let account = config.account.as_ref();
        own = (request.assume(own, &config.name, &config.region, account)).await?;
    }
    if as_caller {
        return Ok(own.cloud());
    }
    let role = |role| FleetRole::new(role, &config.name, &config.region, &caller.account);
    let arn = role(Operator::Runner).arn(caller);
    let request = AssumeRole {
        role_arn: arn.clone(),
        session_name: session_name(caller),
        external_id: None,
    };
    let runner = own.assume_role(&request).await;
    match first_request(&runner).await {
        Ok(_) => Ok(runner.cloud()),
        Err(fault) if fault.code == DENIED => Err(Error::usage(
            format!(
                "{} may not assume {arn}, the role in which the API works in sandboxes",
                caller.arn
            ),
            match fleet.is_manager() {
                true => "run `onehost apply`",
                false => {
                    "run the manager with --assume-role, or give it the role `runner` under access.principals; \
                          --own-credentials serves with all of the caller's permissions instead"
                }
            },
        )),
        Err(fault) => Err(Error::failed(format!("cannot assume {arn}: {fault}"), "")),
    }
}
