//! Who the caller is, and the roles that it can assume. No permission is enforced.

use std::sync::Arc;

use async_trait::async_trait;
use onehost_core::model::fault::Class;
use onehost_core::provision::account::Identity;
use onehost_core::provision::resource::{Kind, Spec};
use onehost_engine::cloud::{AssumeRole, Cloud, ConnectOptions, Connector, Reply, Session};
use serde_json::Value;

use super::Resources;
use crate::faults::refusal;
use crate::{ACCOUNT_ID, Connection, Process, Request};

const ASSUME_ROLE: &str = "sts:AssumeRole";

/// Whose credentials a process starts with.
pub(crate) fn administrator() -> Identity {
    Identity {
        account: ACCOUNT_ID.into(),
        arn: format!("arn:aws:iam::{ACCOUNT_ID}:user/admin"),
    }
}

impl Resources {
    /// The account has one user, so whom a statement names is not looked at.
    fn assume(&self, request: &AssumeRole) -> Option<Identity> {
        let mut roles = self.of_kind(Kind::Role);
        let found = roles.find(|it| it.handles.arn.as_ref() == Some(&request.role_arn))?;
        let Spec::Role(role) = &found.spec else {
            return None;
        };
        let statements = &role.trust.value()["Statement"];
        let statements =
            (statements.as_array()).map_or(std::slice::from_ref(statements), Vec::as_slice);
        let admits = |statement: &Value| {
            let external_id = &statement["Condition"]["StringEquals"]["sts:ExternalId"];
            statement["Effect"] == "Allow"
                && !statement["Principal"]["AWS"].is_null()
                && (external_id.is_null() || external_id.as_str() == request.external_id.as_deref())
        };
        let (name, session) = (&role.name, &request.session_name);
        statements.iter().any(admits).then(|| Identity {
            account: ACCOUNT_ID.into(),
            arn: format!("arn:aws:sts::{ACCOUNT_ID}:assumed-role/{name}/{session}"),
        })
    }
}

impl Connection {
    pub(super) async fn caller(&self) -> Reply<Identity> {
        let identity = self.credentials.clone();
        self.call("sts:GetCallerIdentity", move |_| identity).await
    }

    async fn assume(&self, request: AssumeRole) -> Reply<Identity> {
        let arn = request.role_arn.clone();
        self.call(Request::new(ASSUME_ROLE).about(&arn), move |account| {
            let message =
                format!("User is not authorized to perform: {ASSUME_ROLE} on resource: {arn}");
            (account.resources.assume(&request))
                .ok_or_else(|| refusal(ASSUME_ROLE, 403, "AccessDenied", &message))
        })
        .await
    }
}

struct RegionalConnection {
    connection: Connection,
    region: Option<String>,
}

#[async_trait]
impl Connector for Process {
    async fn connect(&self, target: &ConnectOptions) -> Reply<Arc<dyn Session>> {
        Ok(Arc::new(RegionalConnection {
            connection: Connection {
                purpose: target.purpose.as_deref().map(Into::into),
                ..Process::connect(self)
            },
            region: target.region.clone(),
        }))
    }
}

#[async_trait]
impl Session for RegionalConnection {
    fn region(&self) -> Option<&str> {
        self.region.as_deref()
    }

    async fn caller(&self) -> Reply<Identity> {
        self.connection.caller().await
    }

    /// The role is assumed at once and for good. A refusal fails each request of the new session.
    async fn assume_role(&self, request: &AssumeRole) -> Arc<dyn Session> {
        let arn = &request.role_arn;
        let mut assumed = self.connection.assume(request.clone()).await;
        // The real adapter tries again with each request.
        for _ in 0..3 {
            if (assumed.as_ref())
                .is_err_and(|it| matches!(it.class, Class::Throttled | Class::Ambiguous))
            {
                assumed = self.connection.assume(request.clone()).await;
            }
        }
        Arc::new(Self {
            connection: Connection {
                credentials: assumed,
                role: Some(arn.as_str().into()),
                ..self.connection.clone()
            },
            region: self.region.clone(),
        })
    }

    fn cloud(self: Arc<Self>) -> Cloud {
        self.connection.clone().into_cloud()
    }
}
