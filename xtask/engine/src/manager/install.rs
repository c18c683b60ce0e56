//! `pool install`. An earlier manager goes only after its successor has been ready.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use onehost_core::model::config::Config;
use onehost_core::model::ids::InstanceId;
use onehost_core::provision::blueprint::bucket_address;
use onehost_core::provision::manager::{self, Binary, InstallOutcome, InstallReport};
use onehost_core::provision::resource::{Bucket, BucketEdit, Edit, Kind, Spec};
use serde::Serialize;

use super::instance::ManagerInstance;
use crate::provision::{Timeouts, lock};
use crate::retry::retry;
use crate::run_command::{DocumentInfo, VerifiedDocument};
use crate::{Error, Fleet, Result};

const INSTALLER: DocumentInfo = DocumentInfo {
    name: manager::DOCUMENT,
    timeout_seconds: manager::TIMEOUT_SECONDS,
    repeatable: true,
};
/// The link must outlast the wait for the instance's agent, which is as long.
const LINK_LIFETIME: Duration = Duration::from_secs(900);

/// What [`install`] is to install, and how.
pub struct InstallRequest {
    pub binary: Arc<Binary>,
    /// Whether to move to a new instance even if the present one would do.
    pub replace: bool,
    pub timeouts: Timeouts,
}

/// The result of [`install`].
#[derive(Clone, Debug, Serialize)]
pub struct Installed {
    pub instance_id: InstanceId,
    pub sha256: String,
    #[serde(flatten)]
    pub report: InstallReport,
    /// Earlier instances of the manager.
    pub terminated: Vec<InstanceId>,
}

/// Fails unless the configuration has `manager.enabled`.
pub fn require_enabled(config: &Config) -> Result<()> {
    if config.manager.enabled {
        return Ok(());
    }
    Err(Error::usage(
        format!("fleet {} has no place for a manager", config.name),
        "add `manager: {enabled: true}` to its file, and run `onehost apply`",
    ))
}

/// Puts the binary on the manager's instance, which is launched if need be. When `interrupt` completes, or anything
/// fails, an instance that this run launched is terminated.
pub async fn install(
    fleet: &Fleet,
    request: InstallRequest,
    interrupt: impl Future<Output = ()>,
) -> Result<Installed> {
    require_enabled(fleet.config())?;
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

/// The manager reads the published configuration, so that has to be the one that was checked here.
async fn require_applied(fleet: &Fleet) -> Result<()> {
    let account = (fleet.observe_one(&Kind::Parameter.named("config"), None)).await?;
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
    let account = fleet.observe_kinds(&[Kind::Vpc, Kind::Bucket]).await;
    if let Some(gap) = account.gaps.first() {
        return Err(gap.fault.clone().into());
    }
    let Some(Spec::Bucket(bucket)) = account.get(&bucket_address()).map(|found| &found.spec) else {
        return Err(Error::not_applied("the fleet has no bucket"));
    };

    let delivery = Delivery {
        fleet,
        bucket,
        binary: &request.binary,
        document: fleet.pin(INSTALLER).await?,
    };
    let mut instance = ManagerInstance::find(fleet, &account).await?;

    let work = async {
        if let Some(id) = instance.usable().filter(|_| !request.replace) {
            return Ok((id.clone(), delivery.to(id).await?));
        }
        let id = instance.launch().await?;
        let report = delivery.to(&id).await?;
        instance.mark(&id).await?;
        Ok((id, report))
    };
    let result: Result<_> = tokio::select! {
        result = work => result,
        () = interrupt => Err(Error::Interrupted),
    };
    if let Err(error) = remove_binaries(fleet).await {
        tracing::warn!(
            "the binary stays in {} until the next install: {error}",
            bucket.name
        );
    }
    if result.is_err()
        && let Err(error) = instance.abandon().await
    {
        tracing::warn!("the new instance may run until the next install: {error}");
    }
    let (instance_id, report) = result?;

    let mut terminated = Vec::new();
    for earlier in instance.earlier.iter().filter(|it| it.id != instance_id) {
        fleet.require_guard().await?;
        fleet.terminate(&earlier.id).await?;
        tracing::info!("terminated {}", earlier.id);
        terminated.push(earlier.id.clone());
    }
    Ok(Installed {
        instance_id,
        sha256: request.binary.sha256.clone(),
        report,
        terminated,
    })
}

/// Deletes the uploaded binaries. That also ends the link to one, which stays in Run Command's history.
async fn remove_binaries(fleet: &Fleet) -> Result<()> {
    let account = fleet.observe_one(&bucket_address(), None).await?;
    for owned in &account.owned {
        // Transfers are under way beside them.
        let objects = owned.found.handles.objects.iter();
        for binary in objects.filter(|it| it.key.starts_with(manager::KEY_PREFIX)) {
            fleet.require_guard().await?;
            let edit = Edit::Bucket(BucketEdit::DeleteObject(binary.clone()));
            let token = fleet.random_token();
            let delete = || fleet.cloud.provisioner.edit(&owned.found, &edit, &token);
            retry(fleet.world(), delete).await?;
        }
    }
    Ok(())
}

/// The binary travels by a signed link, so the manager's role needs no access to the bucket.
struct Delivery<'a> {
    fleet: &'a Fleet,
    bucket: &'a Bucket,
    binary: &'a Arc<Binary>,
    document: VerifiedDocument,
}

impl Delivery<'_> {
    async fn to(&self, instance: &InstanceId) -> Result<InstallReport> {
        let report = self.run(instance, "none".into()).await?;
        if report.outcome != InstallOutcome::NeedsBinary {
            return Ok(report);
        }
        let source = self.upload().await?;
        tracing::info!("starting the manager on {instance}");
        match self.run(instance, source).await? {
            report if report.outcome != InstallOutcome::NeedsBinary => Ok(report),
            _ => Err(Error::failed(
                format!("{instance} did not fetch the binary"),
                "move to a new instance with --replace",
            )),
        }
    }

    async fn upload(&self) -> Result<String> {
        let (objects, world) = (&self.fleet.cloud.objects, self.fleet.world());
        let binary = self.binary.clone();
        // Off this task, which also renews the lock.
        let packed = tokio::task::spawn_blocking(move || binary.gzip()).await;
        let packed: Arc<[u8]> = packed.expect("compressing does not panic").into();
        tracing::info!(
            "uploading the binary ({} MB)",
            packed.len().div_ceil(1_000_000)
        );
        let key = format!("{}{}.gz", manager::KEY_PREFIX, self.fleet.random_token());
        retry(world, || objects.put(self.bucket, &key, packed.clone())).await?;
        Ok(objects.link(self.bucket, &key, LINK_LIFETIME).await?)
    }

    async fn run(&self, instance: &InstanceId, source: String) -> Result<InstallReport> {
        let fleet = self.fleet;
        let parameters =
            BTreeMap::from([("sha256", self.binary.sha256.clone()), ("source", source)]);
        (fleet.run_when_ready(&self.document, instance, parameters)).await
    }
}
