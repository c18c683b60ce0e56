//! Chooses a profile and its credentials as the AWS CLI does. The SDK by itself lets keys in the environment win over
//! `--profile`, and says nothing of a profile that does not exist.

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileSet};
use aws_config::provider_config::ProviderConfig;
use aws_config::{ConfigLoader, SdkConfig};
use aws_sdk_sts::config::SharedCredentialsProvider;
use onehost_core::model::fault::{Class, Fault};
use onehost_engine::cloud::Reply;

/// Loads the settings of the profile that `flag` names, or else the environment.
pub(crate) async fn load(mut loader: ConfigLoader, flag: Option<String>) -> Reply<SdkConfig> {
    let named = (flag.clone())
        .or_else(|| variable("AWS_PROFILE"))
        .or_else(|| variable("AWS_DEFAULT_PROFILE"));
    let uses_profile = flag.is_some() || variable("AWS_ACCESS_KEY_ID").is_none();
    if uses_profile || named.is_some() {
        let (files, variables, paths) = Default::default();
        let profiles = aws_config::profile::load(&files, &variables, &paths, None).await;
        let profiles = profiles.map_err(|error| {
            let why = aws_sdk_sts::error::DisplayErrorContext(error).to_string();
            unusable(format!(
                "the AWS files cannot be read: {}",
                why.lines().next().unwrap_or_default()
            ))
        })?;
        if let Some(name) = named
            .as_ref()
            .filter(|it| profiles.get_profile(it).is_none())
        {
            return Err(unusable(format!(
                "there is no AWS profile called {name:?}: `aws configure list-profiles` lists those that exist"
            )));
        }
        if uses_profile {
            refuse_mfa(&profiles, named.as_deref().unwrap_or("default"))?;
        }
    }
    if let Some(name) = named {
        loader = loader.profile_name(name);
    }
    let config = loader.load().await;
    Ok(match flag {
        Some(name) => {
            let provider = SharedCredentialsProvider::new(credentials_of(&name, &config));
            config.into_builder().credentials_provider(provider).build()
        }
        None => config,
    })
}

/// The SDK's own chain, less its two sources in the environment.
fn credentials_of(profile: &str, config: &SdkConfig) -> CredentialsProviderChain {
    let settings = ProviderConfig::without_region()
        .with_region(config.region().cloned())
        .with_use_fips(config.use_fips())
        .with_use_dual_stack(config.use_dual_stack())
        .with_behavior_version(config.behavior_version());
    let own = ProfileFileCredentialsProvider::builder().configure(&settings);
    CredentialsProviderChain::first_try("Profile", own.profile_name(profile).build())
        .or_else(
            "EcsContainer",
            EcsCredentialsProvider::builder()
                .configure(&settings)
                .build(),
        )
        .or_else(
            "Ec2InstanceMetadata",
            ImdsCredentialsProvider::builder()
                .configure(&settings)
                .build(),
        )
}

/// The SDK cannot ask for a code, and would try to assume the role without one.
fn refuse_mfa(profiles: &ProfileSet, name: &str) -> Reply<()> {
    let chain = std::iter::successors(profiles.get_profile(name), |profile| {
        let source = profile.get("role_arn").and(profile.get("source_profile"))?;
        // A source that has keys of its own is not followed any further.
        (profiles.get_profile(source)).filter(|it| it.get("aws_access_key_id").is_none())
    });
    // The bound ends a chain that goes round in a circle, which the SDK reports.
    let mut chain = chain.take(profiles.profiles().count());
    match chain.any(|it| it.get("role_arn").and(it.get("mfa_serial")).is_some()) {
        true => Err(unusable(format!(
            "the profile {name:?} needs an MFA code, and onehost cannot ask for one: run \
             `eval \"$(aws configure export-credentials --profile NAME --format env)\"`, and then leave out --profile"
        ))),
        false => Ok(()),
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn unusable(message: String) -> Fault {
    Fault::new(Class::Credentials, "credentials", "BadProfile", &message)
}
