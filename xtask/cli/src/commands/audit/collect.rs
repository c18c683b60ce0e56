//! From the options that say what to look at, to evidence.

use std::fs;
use std::path::{Path, PathBuf};

use onehost_core::audit::{Evidence, TagSelector};
use onehost_core::model::signing::PrivateKey;
use onehost_engine::Fleet;
use onehost_engine::audit::{self, AuditScope};
use onehost_engine::cloud::Cloud;
use onehost_engine::signing::Author;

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
    /// With --evidence: refuse the file unless this public key has signed it
    #[arg(long = "key", value_name = "PEM", requires = "evidence")]
    pub keys: Vec<PathBuf>,
    /// Look at the Docker host that this runs on, as root and with no AWS
    #[arg(long, conflicts_with_all = ["cloud_only", "stored", "select", "evidence"])]
    pub local: bool,
}

/// Who collected some evidence.
pub(crate) enum Collector {
    Fleet(Box<Fleet>),
    /// The caller in this account, with `--select`.
    Account(Box<Cloud>),
    /// This machine, or whoever wrote a file.
    Other,
}

impl Collector {
    /// Who signs that evidence. Only a fleet has a key of its own.
    pub(crate) async fn author<'a>(
        &'a self,
        evidence: &Evidence,
        key: Option<&'a PrivateKey>,
    ) -> Result<Option<Author<'a>>, Failure> {
        let (key, collector) = match (self, key) {
            (Self::Fleet(fleet), key) => return Ok(Some(Author::InFleet(fleet, key))),
            (_, None) => return Ok(None),
            (Self::Account(cloud), Some(key)) => (key, Fleet::caller(cloud).await?.arn),
            (Self::Other, Some(key)) => (key, evidence.subject.to_string()),
        };
        let (subject, now) = (evidence.subject.clone(), evidence.finished_at);
        Ok(Some(Author::Alone {
            key,
            collector,
            subject,
            now,
        }))
    }
}

pub(crate) async fn evidence(
    context: &Context,
    source: &Source,
) -> Result<(Evidence, Collector), Failure> {
    if let Some(path) = &source.evidence {
        return Ok((saved(context, path, &source.keys)?, Collector::Other));
    }
    if source.local {
        context.refuse_fleet("--local")?;
        return Ok((
            super::local::evidence(context.system.world()).await,
            Collector::Other,
        ));
    }
    if !source.select.is_empty() {
        let (cloud, region) = context.without_fleet("--select").await?;
        let evidence = audit::select(&cloud, region, &source.select, source.cloud_only).await;
        let evidence = evidence.map_err(|error| Failure::from(error).into_incomplete())?;
        let notice = context.notice.clone();
        return Ok((
            Evidence { notice, ..evidence },
            Collector::Account(cloud.into()),
        ));
    }
    let fleet = context.connect().await.map_err(Failure::into_incomplete)?;
    let scope = AuditScope::of(&fleet, source.cloud_only, source.stored);
    Ok((
        of_fleet(context, &fleet, scope).await,
        Collector::Fleet(Box::new(fleet)),
    ))
}

pub(crate) async fn of_fleet(context: &Context, fleet: &Fleet, scope: AuditScope) -> Evidence {
    Evidence {
        notice: context.notice.clone(),
        ..audit::collect(fleet, scope).await
    }
}

fn saved(context: &Context, path: &Path, keys: &[PathBuf]) -> Result<Evidence, Failure> {
    let evidence = load(context, path, keys)?;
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

pub(crate) fn load(context: &Context, path: &Path, keys: &[PathBuf]) -> Result<Evidence, Failure> {
    let unusable = |why: String| {
        Failure::usage(format!(
            "{} cannot be used as evidence: {why}",
            path.display()
        ))
    };
    let keys = crate::keys::public(context, keys)?;
    let bytes = fs::read(context.resolve(path)).map_err(|error| unusable(error.to_string()))?;
    Evidence::load_signed_by(&bytes, &keys).map_err(unusable)
}
