//! How a command gets a [`Cloud`]: with the caller's own credentials, or as a role.

use std::sync::Arc;

use async_trait::async_trait;
use onehost_core::provision::account::Identity;

use super::{Cloud, Reply};

/// Where to connect. What is left out comes from the usual AWS variables and files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConnectOptions {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The fleet and the command, such as `demo.pool.run`. It goes into each request's user agent.
    pub purpose: Option<String>,
}

/// The parameters of `sts:AssumeRole`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssumeRole {
    pub role_arn: String,
    pub session_name: String,
    pub external_id: Option<String>,
}

/// Finds the caller's own credentials and region.
#[async_trait]
pub trait Connector: Send + Sync {
    /// Makes no request. It fails if the profile cannot be used. If there are no credentials, each request of the
    /// session fails.
    async fn connect(&self, target: &ConnectOptions) -> Reply<Arc<dyn Session>>;
}

/// One set of credentials, in one region.
#[async_trait]
pub trait Session: Send + Sync {
    /// The target's region, or else the one that the environment or the profile names.
    fn region(&self) -> Option<&str>;
    /// `sts:GetCallerIdentity`. It retries by itself, since there is no fleet yet to do that.
    async fn caller(&self) -> Reply<Identity>;
    /// The same target as a role. It makes no request: the role is assumed at the new session's
    /// first request, which fails with STS's code if that is refused, and again before it expires.
    async fn assume_role(&self, request: &AssumeRole) -> Arc<dyn Session>;
    /// Every service, reached with these credentials.
    fn cloud(self: Arc<Self>) -> Cloud;
}
