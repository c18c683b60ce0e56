//! The engine's traits on the AWS SDK. SDK types go no further than this crate, and no method here
//! makes more than one request.

#[macro_use]
mod faults;

mod balancing;
mod decode;
mod ec2;
mod evidence;
mod iam;
mod image_store;
mod inspector;
mod kinds;
mod ledger;
mod logs;
mod objects;
mod preflight;
mod profile;
mod provisioner;
mod resolver;
mod scaling;
mod ssm;
mod whole_replies;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{AppName, BehaviorVersion, Region, SdkConfig};
use aws_sdk_sts::config::SharedCredentialsProvider;
use onehost_core::provision::account::Identity;
use onehost_engine::cloud::{
    AssumeRole, Cloud, ConnectOptions, Connector, Provisioner, Reply, Session, World,
};

use self::whole_replies::WholeReplies;

/// How long before its end a role's session of an hour is renewed, less up to half for jitter. It is
/// long because a presigned link stops working with the session that signed it.
const ROLE_RENEWAL: Duration = Duration::from_secs(30 * 60);
/// The same for the caller's own credentials. EC2 gives an instance new ones five minutes ahead.
const CALLER_RENEWAL: Duration = Duration::from_secs(300);
/// Three times the SDK's default, since its own retries are off.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Connects to AWS with the credentials that the AWS CLI would use.
pub struct AwsConnector {
    world: Arc<dyn World>,
    isolated_endpoint: Option<String>,
}

impl AwsConnector {
    /// Reads the usual AWS variables and files.
    pub fn new(world: Arc<dyn World>) -> Self {
        Self {
            world,
            isolated_endpoint: None,
        }
    }

    /// Sends everything to `endpoint` with made-up credentials, and reads nothing from the
    /// environment. It is for several labs in one process; `AWS_ENDPOINT_URL` serves otherwise.
    pub fn isolated(world: Arc<dyn World>, endpoint: String) -> Self {
        Self {
            world,
            isolated_endpoint: Some(endpoint),
        }
    }
}

#[async_trait]
impl Connector for AwsConnector {
    async fn connect(&self, target: &ConnectOptions) -> Reply<Arc<dyn Session>> {
        let config = load(target.clone(), self.isolated_endpoint.as_deref()).await?;
        Ok(Arc::new(Aws::new(config, self.world.clone())))
    }
}

/// A client for each service, all with the same credentials.
struct Aws {
    config: SdkConfig,
    world: Arc<dyn World>,
    acm: aws_sdk_acm::Client,
    autoscaling: aws_sdk_autoscaling::Client,
    balancing: aws_sdk_elasticloadbalancingv2::Client,
    cloudtrail: aws_sdk_cloudtrail::Client,
    cloudwatch: aws_sdk_cloudwatch::Client,
    dynamodb: aws_sdk_dynamodb::Client,
    ec2: aws_sdk_ec2::Client,
    iam: aws_sdk_iam::Client,
    kms: aws_sdk_kms::Client,
    logs: aws_sdk_cloudwatchlogs::Client,
    organizations: aws_sdk_organizations::Client,
    quotas: aws_sdk_servicequotas::Client,
    resolver: aws_sdk_route53resolver::Client,
    s3: aws_sdk_s3::Client,
    /// Signs links for the plain regional name, which is the only one that a host can resolve.
    s3_links: aws_sdk_s3::Client,
    ssm: aws_sdk_ssm::Client,
    sts: aws_sdk_sts::Client,
}

impl Aws {
    fn new(config: SdkConfig, world: Arc<dyn World>) -> Self {
        macro_rules! client {
            ($sdk:ident) => {{
                let settings = $sdk::config::Builder::from(&config).interceptor(WholeReplies);
                $sdk::Client::from_conf(settings.build())
            }};
        }
        Self {
            acm: client!(aws_sdk_acm),
            autoscaling: client!(aws_sdk_autoscaling),
            balancing: client!(aws_sdk_elasticloadbalancingv2),
            cloudtrail: client!(aws_sdk_cloudtrail),
            cloudwatch: client!(aws_sdk_cloudwatch),
            dynamodb: client!(aws_sdk_dynamodb),
            ec2: client!(aws_sdk_ec2),
            iam: client!(aws_sdk_iam),
            kms: client!(aws_sdk_kms),
            logs: client!(aws_sdk_cloudwatchlogs),
            organizations: client!(aws_sdk_organizations),
            quotas: client!(aws_sdk_servicequotas),
            resolver: client!(aws_sdk_route53resolver),
            s3: client!(aws_sdk_s3),
            s3_links: {
                let settings = aws_sdk_s3::config::Builder::from(&config);
                aws_sdk_s3::Client::from_conf(
                    settings.use_fips(false).use_dual_stack(false).build(),
                )
            },
            ssm: client!(aws_sdk_ssm),
            sts: client!(aws_sdk_sts),
            config,
            world,
        }
    }

    fn region(&self) -> Option<&str> {
        self.config.region().map(AsRef::as_ref)
    }

    /// For requests to STS, which are safe to repeat.
    fn retrying(&self) -> SdkConfig {
        self.config
            .to_builder()
            .retry_config(RetryConfig::standard())
            .build()
    }
}

#[async_trait]
impl Session for Aws {
    fn region(&self) -> Option<&str> {
        Aws::region(self)
    }

    async fn caller(&self) -> Reply<Identity> {
        Self::new(self.retrying(), self.world.clone())
            .identity()
            .await
    }

    async fn assume_role(&self, request: &AssumeRole) -> Arc<dyn Session> {
        let mut provider = AssumeRoleProvider::builder(&request.role_arn)
            .session_name(&request.session_name)
            .configure(&self.retrying());
        if let Some(id) = &request.external_id {
            provider = provider.external_id(id);
        }
        let provider = SharedCredentialsProvider::new(provider.build().await);
        let config = (self.config.to_builder())
            .credentials_provider(provider)
            .identity_cache(IdentityCache::lazy().buffer_time(ROLE_RENEWAL).build())
            .build();
        Arc::new(Self::new(config, self.world.clone()))
    }

    fn cloud(self: Arc<Self>) -> Cloud {
        Cloud {
            provisioner: self.clone(),
            preflight: self.clone(),
            inspector: self.clone(),
            compute: self.clone(),
            scaling: self.clone(),
            image_store: self.clone(),
            commands: self.clone(),
            parameters: self.clone(),
            objects: self.clone(),
            logs: self.clone(),
            keys: self.clone(),
            trail: self.clone(),
            ledger: self.clone(),
            world: self.world.clone(),
        }
    }
}

async fn load(target: ConnectOptions, isolated_endpoint: Option<&str>) -> Reply<SdkConfig> {
    let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT);
    // The SDK would repeat requests that have no token, such as CreateVpc and SendCommand.
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .retry_config(RetryConfig::disabled())
        .identity_cache(IdentityCache::lazy().buffer_time(CALLER_RENEWAL).build())
        .timeout_config(timeouts.build());
    if let Some(name) = (target.purpose).and_then(|it| AppName::new(format!("onehost.{it}")).ok()) {
        loader = loader.app_name(name);
    }
    if let Some(region) = target.region {
        loader = loader.region(Region::new(region));
    }
    if let Some(endpoint) = isolated_endpoint {
        let credentials =
            aws_sdk_sts::config::Credentials::new("dummy", "dummy", None, None, "isolated");
        let loader = loader.empty_test_environment().endpoint_url(endpoint);
        return Ok(loader.credentials_provider(credentials).load().await);
    }
    profile::load(loader, target.profile).await
}
