//! `pool install` and `proxy install`: has a service's group run a release.

use std::sync::Arc;

use onehost_core::model::config::Config;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::Instance;
use onehost_core::model::tags::{self, MANAGER};
use onehost_core::provision::account::Account;
use onehost_core::provision::blueprint::config_address;
use onehost_core::provision::blueprint::{bucket_address, vendor_image_parameter};
use onehost_core::provision::resource::Kind;
use onehost_core::provision::service::{
    DOCUMENT, Release, ReleaseFile, Replica, RolloutStep, STATUS_TIMEOUT_SECONDS, StandingService,
    is_instance_of,
};
use serde::Serialize;

use crate::cloud::InstanceFilter;
use crate::provision::{Timeouts, lock};
use crate::run_command::DocumentInfo;
use crate::service::{Releases, Rollout};
use crate::{Error, Fleet, Result, image};

const STATUS: DocumentInfo = DocumentInfo {
    name: DOCUMENT,
    timeout_seconds: STATUS_TIMEOUT_SECONDS,
    repeatable: true,
};
/// A service's group, its load balancer and the bucket, with all that they refer to.
const KINDS: [Kind; 10] = [
    Kind::Parameter,
    Kind::Bucket,
    Kind::InstanceProfile,
    Kind::Vpc,
    Kind::Subnet,
    Kind::SecurityGroup,
    Kind::LaunchTemplate,
    Kind::TargetGroup,
    Kind::LoadBalancer,
    Kind::ScalingGroup,
];

/// What [`install`] is to install, and how.
pub struct InstallRequest {
    pub service: &'static str,
    /// `None` keeps the one that is pinned.
    pub binary: Option<Arc<ReleaseFile>>,
    pub webhook: WebhookChange,
    /// Whether to move to new instances even if the present ones would do.
    pub replace: bool,
    pub timeouts: Timeouts,
}

/// What becomes of the URL that the managers post their alerts to.
pub enum WebhookChange {
    Keep,
    Set(String),
    Remove,
}

/// What an install did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum InstallOutcome {
    Installed,
    Upgraded,
    /// The same binary, with another webhook, or after an instance had stopped being ready.
    Restarted,
    Unchanged,
}

/// The result of [`install`].
#[derive(Clone, Debug, Serialize)]
pub struct Installed {
    /// The first of `instance_ids`.
    pub instance_id: InstanceId,
    pub instance_ids: Vec<InstanceId>,
    pub sha256: String,
    pub outcome: InstallOutcome,
    /// What the binary says to `--version`.
    pub version: String,
    /// Whether CloudWatch Logs has taken a line of each instance's.
    pub logs_shipped: bool,
    /// Whether the managers have a webhook.
    pub webhook: bool,
    pub endpoint: Option<EndpointAddress>,
    /// Earlier instances of the service.
    pub terminated: Vec<InstanceId>,
}

/// Where `manager.endpoint` is.
#[derive(Clone, Debug, Serialize)]
pub struct EndpointAddress {
    pub url: String,
    /// The load balancer's own name, which the endpoint's domain has to be pointed at.
    pub dns_name: String,
}

/// The service called `name`. It is an error if the configuration does not have it.
pub fn require<'a>(config: &'a Config, name: &str) -> Result<StandingService<'a>> {
    StandingService::named(config, name).ok_or_else(|| {
        let setting = match name {
            MANAGER => "manager: {enabled: true}",
            _ => "network: {allow_domains: [...]}",
        };
        Error::usage(
            format!("fleet {} has no place for a {name}", config.name),
            format!("add `{setting}` to its file, and run `onehost apply`"),
        )
    })
}

/// Whether `service` has a release that its instances could boot.
pub async fn has_release(fleet: &Fleet, service: &str) -> Result<bool> {
    let account = fleet.observe_one(&bucket_address(), None).await?;
    let releases = Releases::new(fleet, service, account.get(&bucket_address()))?;
    let release = releases.pinned().await?.and_then(|it| it.release);
    Ok(release.is_some_and(|it| releases.holds(&it.binary)))
}

/// Has all the instances of a service run the binary. When `interrupt` completes, or anything fails, an instance that has
/// not been ready is terminated.
pub async fn install(
    fleet: &Fleet,
    request: InstallRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<Installed> {
    require(fleet.config(), request.service)?;
    // Before the lock too, which is in a ledger that only `apply` makes.
    require_applied(fleet).await?;
    let mut interrupt = std::pin::pin!(interrupt);
    let (begin, begun) = tokio::sync::oneshot::channel();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let request = &request;
    let mut work = std::pin::pin!(lock::hold(
        fleet,
        request.timeouts.lock_lease,
        |fleet| async move {
            let _ = begin.send(());
            under_lock(&fleet, request, async { drop(stopped.await) }).await
        }
    ));
    tokio::select! {
        result = &mut work => return result,
        () = &mut interrupt => drop(stop),
    }
    // While it waits for the lock there is nothing to clean up.
    match { begun }.try_recv() {
        Ok(()) => work.await,
        Err(_) => Err(Error::Interrupted),
    }
}

/// A service goes by what was applied, so that has to be the configuration that was checked here.
async fn require_applied(fleet: &Fleet) -> Result<()> {
    let account = (fleet.observe_one(&config_address(), None)).await?;
    match account.published() {
        Some(Ok(published)) if published.config == *fleet.config() => Ok(()),
        _ => Err(Error::not_applied(
            "this configuration is not the one that was last applied",
        )),
    }
}

async fn under_lock(
    fleet: &Fleet,
    request: &InstallRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<Installed> {
    require_applied(fleet).await?;
    let (service, settings) = (request.service, require(fleet.config(), request.service)?);
    let account = fleet.observe_whole(&KINDS).await?;
    let template = fleet.as_applied(&account, &Kind::LaunchTemplate.named(service))?;
    let group = fleet.as_applied(&account, &Kind::ScalingGroup.named(service))?;
    let (endpoint, ungrouped_managers) = match service {
        MANAGER => (
            endpoint_address(fleet, &account)?,
            ungrouped_managers(fleet, &account).await?,
        ),
        _ => (None, Vec::new()),
    };
    let architecture = settings.instance_type.architecture();
    image::vendor_image(fleet, vendor_image_parameter(settings.base, architecture)).await?;

    let releases = Releases::new(fleet, service, account.get(&bucket_address()))?;
    let pin = releases.pinned().await?;
    let earlier = pin.as_ref().and_then(|it| it.release.clone());
    let (release, files) = release_of(request, earlier.as_ref(), &releases).ok_or_else(|| {
        let hint = format!("run `{}`", settings.install_command());
        Error::failed(format!("the {service} has no release"), hint)
    })?;
    let document = fleet.pin(STATUS).await?;
    let mut rollout = Rollout::new(
        fleet,
        &releases,
        [group, template],
        document,
        release.clone(),
        pin,
    );

    let mut interrupt = std::pin::pin!(interrupt);
    tokio::select! {
        read = rollout.read_members(request.replace) => read?,
        () = &mut interrupt => return Err(Error::Interrupted),
    }
    let outcome = outcome_of(&rollout, &release, request.replace, settings.replicas);
    let work = async {
        for file in &files {
            if outcome != InstallOutcome::Unchanged || !releases.holds(&file.sha256) {
                releases.upload(file).await?;
            }
        }
        // Hosts from before the group admit connections only from the subnet of the manager of their time.
        let subnet = ungrouped_managers
            .first()
            .and_then(|it| it.subnet.as_deref());
        rollout.run(settings.replicas, subnet).await
    };
    let result = tokio::select! {
        result = work => result,
        () = interrupt => Err(Error::Interrupted),
    };
    let tidied = async {
        if result.is_err() {
            rollout.roll_back().await?;
        }
        Releases::prune(fleet, service, rollout.pinned()).await
    };
    if let Err(error) = tidied.await {
        tracing::warn!("an untried instance or an upload may stay until the next install: {error}");
    }
    result?;

    let mut terminated = Vec::from_iter(rollout.removed().cloned());
    for Instance { id, .. } in ungrouped_managers {
        fleet.require_guard().await?;
        fleet.terminate(&id).await?;
        tracing::info!("terminated {id}");
        terminated.push(id);
    }
    let instance_ids = Vec::from_iter(rollout.replicas.iter().map(|it| it.member.id.clone()));
    let statuses = Vec::from_iter(rollout.replicas.iter().flat_map(|it| &it.status));
    Ok(Installed {
        instance_id: instance_ids[0].clone(),
        instance_ids,
        sha256: release.binary,
        outcome,
        version: statuses[0].version.clone(),
        logs_shipped: statuses.iter().all(|it| it.logs_shipped),
        webhook: release.environment.is_some(),
        endpoint,
        terminated,
    })
}

fn endpoint_address(fleet: &Fleet, account: &Account) -> Result<Option<EndpointAddress>> {
    let Some(endpoint) = &fleet.config().manager.endpoint else {
        return Ok(None);
    };
    let balancer = fleet.as_applied(account, &Kind::LoadBalancer.named(MANAGER))?;
    Ok(Some(EndpointAddress {
        url: endpoint.url(),
        dns_name: balancer.handles.dns_name.clone().unwrap_or_default(),
    }))
}

/// The release that `request` asks for, and those of its files that are at hand.
fn release_of(
    request: &InstallRequest,
    earlier: Option<&Release>,
    releases: &Releases,
) -> Option<(Release, Vec<Arc<ReleaseFile>>)> {
    let mut files = Vec::from_iter(request.binary.clone());
    let binary = files
        .first()
        .map(|it| &it.sha256)
        .or(earlier.map(|it| &it.binary))?
        .clone();
    let environment = match &request.webhook {
        WebhookChange::Set(url) => {
            files.push(ReleaseFile::environment("ONEHOST_WEBHOOK", url).into());
            files.last().map(|it| it.sha256.clone())
        }
        WebhookChange::Remove => None,
        WebhookChange::Keep => earlier.and_then(|it| it.environment.clone()).filter(|it| {
            let is_held = releases.holds(it);
            if !is_held {
                tracing::warn!(
                    "the managers' webhook has been deleted from the bucket; give --webhook again"
                );
            }
            is_held
        }),
    };
    Some((
        Release {
            binary,
            environment,
        },
        files,
    ))
}

/// The managers that are in no group, as 0.1.0 installed them. An instance outside the managers' VPC is none, whatever
/// its tags.
async fn ungrouped_managers(fleet: &Fleet, account: &Account) -> Result<Vec<Instance>> {
    let vpc = (account.get(&Kind::Vpc.named(MANAGER)))
        .ok_or_else(|| Error::not_applied("the fleet has no VPC for the manager"))?;
    let mut all = (fleet.instances(&InstanceFilter::Vpcs(vec![vpc.id.clone()]))).await?;
    all.retain(|it| {
        it.is_alive()
            && is_instance_of(it, fleet.config(), MANAGER)
            && !it.tags.contains_key(tags::SCALING_GROUP)
    });
    Ok(all)
}

/// What the rollout will amount to, from the instances that it has found.
fn outcome_of(rollout: &Rollout, release: &Release, replace: bool, wanted: u32) -> InstallOutcome {
    let replicas = &rollout.replicas;
    let binary_of = |it: &Replica| {
        let running = it.status.as_ref().and_then(|it| it.release.as_ref());
        running.or(rollout.pinned()).map(|it| it.binary.clone())
    };
    if RolloutStep::next(replicas, wanted) == RolloutStep::Done {
        InstallOutcome::Unchanged
    } else if replace
        || replicas.iter().all(|it| it.is_current)
        || !replicas
            .iter()
            .any(|it| rollout.has_template(it) && binary_of(it).is_some())
    {
        InstallOutcome::Installed
    } else if (replicas.iter()).any(|it| binary_of(it).as_ref() != Some(&release.binary)) {
        InstallOutcome::Upgraded
    } else {
        InstallOutcome::Restarted
    }
}
