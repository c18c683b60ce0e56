//! From the options that say what to look at, to evidence.

use std::fs;
use std::path::{Path, PathBuf};

use onehost_core::audit::Evidence;
use onehost_engine::Fleet;

use crate::context::Context;
use crate::exit::Failure;

#[derive(clap::Args)]
pub struct Source {
    /// Send no command to any host, and judge only what AWS says
    #[arg(long)]
    pub cloud_only: bool,
    /// Judge a saved file again, offline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cloud_only"])]
    pub evidence: Option<PathBuf>,
}

pub async fn evidence(context: &Context, source: &Source) -> Result<Evidence, Failure> {
    if let Some(path) = &source.evidence {
        return saved(context, path);
    }
    let fleet = context.connect().await.map_err(Failure::unable_to_look)?;
    Ok(of_fleet(context, &fleet, source.cloud_only).await)
}

pub async fn of_fleet(context: &Context, fleet: &Fleet, cloud_only: bool) -> Evidence {
    Evidence {
        notice: context.notice.clone(),
        ..onehost_engine::audit::collect(fleet, cloud_only).await
    }
}

fn saved(context: &Context, path: &Path) -> Result<Evidence, Failure> {
    let evidence = load(path)?;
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

pub fn load(path: &Path) -> Result<Evidence, Failure> {
    let unusable = |why: String| {
        Failure::usage(format!(
            "{} cannot be used as evidence: {why}",
            path.display()
        ))
    };
    Evidence::load(&fs::read(path).map_err(|error| unusable(error.to_string()))?).map_err(unusable)
}
