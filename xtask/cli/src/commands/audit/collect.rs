//! From the options that say what to look at, to evidence.

use std::fs;
use std::path::{Path, PathBuf};

use onehost_core::audit::{Evidence, TagSelector};
use onehost_engine::Fleet;
use onehost_engine::audit::{self, AuditScope};

use crate::context::Context;
use crate::exit::Failure;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// Send no command to any host, and judge only what AWS says
    #[arg(long)]
    pub cloud_only: bool,
    /// Send no command, and judge what a manager last saw in each host. The reader's role always does
    #[arg(long, conflicts_with = "cloud_only")]
    pub stored: bool,
    /// Look at the instances that have this tag, whoever made them, and at no fleet. Repeat it to require several
    #[arg(long, value_name = "tag:KEY=VALUE", conflicts_with = "stored")]
    pub select: Vec<TagSelector>,
    /// Judge a saved file again, offline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cloud_only", "stored", "select"])]
    pub evidence: Option<PathBuf>,
    /// Look at the Docker host that this runs on, as root and with no AWS
    #[arg(long, conflicts_with_all = ["cloud_only", "stored", "select", "evidence"])]
    pub local: bool,
}

pub(crate) async fn evidence(context: &Context, source: &Source) -> Result<Evidence, Failure> {
    if let Some(path) = &source.evidence {
        return saved(context, path);
    }
    if source.local {
        context.refuse_fleet("--local")?;
        return Ok(super::local::evidence(context.system.world()).await);
    }
    if !source.select.is_empty() {
        let (cloud, region) = context.without_fleet("--select").await?;
        let evidence = audit::select(&cloud, region, &source.select, source.cloud_only).await;
        let evidence = evidence.map_err(|error| Failure::from(error).into_incomplete())?;
        return Ok(Evidence {
            notice: context.notice.clone(),
            ..evidence
        });
    }
    let fleet = context.connect().await.map_err(Failure::into_incomplete)?;
    let scope = AuditScope::of(&fleet, source.cloud_only, source.stored);
    Ok(of_fleet(context, &fleet, scope).await)
}

pub(crate) async fn of_fleet(context: &Context, fleet: &Fleet, scope: AuditScope) -> Evidence {
    Evidence {
        notice: context.notice.clone(),
        ..audit::collect(fleet, scope).await
    }
}

fn saved(context: &Context, path: &Path) -> Result<Evidence, Failure> {
    let evidence = load(context, path)?;
    match context.named_fleet()? {
        Some(name) if Some(&name) != evidence.subject.fleet.as_ref() => {
            Err(Failure::usage(format!(
                "{} is about {}, and not the fleet {name}",
                path.display(),
                evidence.subject
            )))
        }
        _ => Ok(evidence),
    }
}

pub(crate) fn load(context: &Context, path: &Path) -> Result<Evidence, Failure> {
    let unusable = |why: String| {
        Failure::usage(format!(
            "{} cannot be used as evidence: {why}",
            path.display()
        ))
    };
    Evidence::load(&fs::read(context.resolve(path)).map_err(|error| unusable(error.to_string()))?)
        .map_err(unusable)
}
