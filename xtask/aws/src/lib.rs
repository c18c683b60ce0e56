//! The engine's traits on the AWS SDK. SDK types go no further than this crate, and no method here
//! makes more than one request.

#[macro_use]
mod faults;

mod dynamodb;
mod ec2;
mod iam;
mod image_store;
mod inspector;
mod logs;
mod objects;
mod preflight;
mod provisioner;
mod resolver;
mod s3;
mod s3_lifecycle;
mod ssm;

use std::sync::Arc;
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_sdk_sts::config::SharedCredentialsProvider;
use onehost_core::provision::account::Identity;
use onehost_engine::cloud::{Cloud, Page, Provisioner, Reply, World};

/// How long before its end a session of an hour is renewed, less up to half for jitter. A presigned
/// link dies with the session that signed it.
const RENEWAL: Duration = Duration::from_secs(30 * 60);

/// Where to connect. What is left out comes from the usual AWS variables and files.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The fleet and the command, such as `demo.pool.run`. It goes into each request's user agent.
    pub purpose: Option<String>,
    /// Sends everything to this URL with made-up credentials, and reads nothing from the
    /// environment. For tests that share a process; `AWS_ENDPOINT_URL` serves everything else.
    pub isolated_endpoint: Option<String>,
}

pub struct Aws {
    config: SdkConfig,
    dynamodb: aws_sdk_dynamodb::Client,
    ec2: aws_sdk_ec2::Client,
    iam: aws_sdk_iam::Client,
    logs: aws_sdk_cloudwatchlogs::Client,
    quotas: aws_sdk_servicequotas::Client,
    resolver: aws_sdk_route53resolver::Client,
    s3: aws_sdk_s3::Client,
    ssm: aws_sdk_ssm::Client,
    sts: aws_sdk_sts::Client,
}

impl Aws {
    pub async fn connect(target: Target) -> Self {
        Self::with(load(target).await)
    }

    fn with(config: SdkConfig) -> Self {
        Self {
            dynamodb: aws_sdk_dynamodb::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            iam: aws_sdk_iam::Client::new(&config),
            logs: aws_sdk_cloudwatchlogs::Client::new(&config),
            quotas: aws_sdk_servicequotas::Client::new(&config),
            resolver: aws_sdk_route53resolver::Client::new(&config),
            s3: aws_sdk_s3::Client::new(&config),
            ssm: aws_sdk_ssm::Client::new(&config),
            sts: aws_sdk_sts::Client::new(&config),
            config,
        }
    }

    pub fn region(&self) -> Option<&str> {
        self.config.region().map(AsRef::as_ref)
    }

    /// Who these credentials are. This comes before there is an engine to retry it.
    pub async fn caller(&self) -> Reply<Identity> {
        Self::with(self.retrying()).identity().await
    }

    /// The same connection as `role`. The SDK assumes it at the first request, and again before each session ends.
    pub async fn assuming(self, role: &str, session: &str, external_id: Option<&str>) -> Self {
        let mut provider = AssumeRoleProvider::builder(role)
            .session_name(session)
            .configure(&self.retrying());
        if let Some(id) = external_id {
            provider = provider.external_id(id);
        }
        let provider = SharedCredentialsProvider::new(provider.build().await);
        Self::with(
            self.config
                .into_builder()
                .credentials_provider(provider)
                .identity_cache(IdentityCache::lazy().buffer_time(RENEWAL).build())
                .build(),
        )
    }

    /// For requests to STS, which are safe to repeat.
    fn retrying(&self) -> SdkConfig {
        self.config
            .to_builder()
            .retry_config(RetryConfig::standard())
            .build()
    }

    pub fn into_cloud(self, world: Arc<dyn World>) -> Cloud {
        let aws = Arc::new(self);
        Cloud {
            provisioner: aws.clone(),
            preflight: aws.clone(),
            inspector: aws.clone(),
            compute: aws.clone(),
            image_store: aws.clone(),
            commands: aws.clone(),
            parameters: aws.clone(),
            objects: aws.clone(),
            logs: aws.clone(),
            ledger: aws,
            world,
        }
    }
}

async fn load(target: Target) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(10))
        .operation_timeout(Duration::from_secs(60));
    // The SDK would repeat requests that have no token, such as CreateVpc and SendCommand.
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .retry_config(RetryConfig::disabled())
        // A presigned link dies with the session that signed it. An instance gets new credentials five minutes ahead.
        .identity_cache(
            IdentityCache::lazy()
                .buffer_time(Duration::from_secs(300))
                .build(),
        )
        .timeout_config(timeouts.build());
    if let Some(name) = (target.purpose).and_then(|it| AppName::new(format!("onehost.{it}")).ok()) {
        loader = loader.app_name(name);
    }
    if let Some(profile) = target.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = target.region {
        loader = loader.region(Region::new(region));
    }
    if let Some(endpoint) = target.isolated_endpoint {
        let credentials =
            aws_sdk_sts::config::Credentials::new("dummy", "dummy", None, None, "isolated");
        loader = loader
            .empty_test_environment()
            .endpoint_url(endpoint)
            .credentials_provider(credentials);
    }
    loader.load().await
}

fn page<T>(items: impl IntoIterator<Item = T>, next: Option<&str>) -> Page<T> {
    Page {
        items: items.into_iter().collect(),
        next: next.map(str::to_owned),
    }
}

/// The SDK makes nearly every field optional. An absent one reads as empty, which never equals
/// what a blueprint asks for.
fn text(field: Option<&str>) -> String {
    field.unwrap_or_default().to_owned()
}

/// One of the SDK's enums as AWS spells it.
fn name_of(value: Option<&impl AsRef<str>>) -> Option<String> {
    value.map(|value| value.as_ref().to_owned())
}

/// Text that is not JSON stays text, so that it shows as a difference.
fn json_or_text(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
