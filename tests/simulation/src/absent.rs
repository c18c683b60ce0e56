//! The parts of AWS that the pool only reads, or has no business with.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use onehost_core::model::ids::{ImageId, InstanceId, InstanceType};
use onehost_core::model::tags::Tags;
use onehost_core::provision::account::{Found, Identity, Occupant};
use onehost_core::provision::blueprint::Kind;
use onehost_core::provision::blueprint::spec::{Bucket, Spec};
use onehost_core::provision::doctor::{Quota, QuotaUsage, TypeFacts};
use onehost_core::provision::manager::journal::Entry;
use onehost_core::provision::plan::Edit;
use onehost_engine::cloud::{
    Answer, Cloud, Described, Detail, DryRun, ImageStore, Inspector, Logs, Objects, OccupantKind,
    Page, Preflight, Probe, Provisioner, Question, QuotaResource, Reply, Selector,
};

use crate::link::Link;
use crate::resources::identity;

pub(crate) fn absent<T>() -> T {
    panic!("the pool made a request that it must never make")
}

pub(crate) fn cloud(link: &Arc<Link>) -> Cloud {
    Cloud {
        provisioner: link.clone(),
        preflight: link.clone(),
        inspector: link.clone(),
        compute: link.clone(),
        image_store: link.clone(),
        commands: link.clone(),
        parameters: link.clone(),
        ledger: link.clone(),
        objects: link.clone(),
        logs: link.clone(),
        world: link.clone(),
    }
}

#[async_trait]
impl Provisioner for Link {
    async fn identity(&self) -> Reply<Identity> {
        Ok(identity())
    }

    async fn list(&self, kind: Kind, selector: &Selector, _: Option<String>) -> Reply<Page<Found>> {
        let selector = selector.clone();
        self.call("resources:list", 0, move |account| {
            Ok(Page {
                items: account.resources.list(kind, &selector),
                next: None,
            })
        })
        .await
    }

    async fn describe(&self, found: Found, _: &Detail, _: Option<String>) -> Reply<Described> {
        Ok(Described {
            found,
            next: None,
            further: Vec::new(),
        })
    }

    async fn zones(&self) -> Reply<Vec<String>> {
        absent()
    }

    async fn offerings(
        &self,
        _: &[InstanceType],
        _: Option<String>,
    ) -> Reply<Page<(String, String)>> {
        absent()
    }

    async fn occupants(
        &self,
        _: OccupantKind,
        _: &[String],
        _: Option<String>,
    ) -> Reply<Page<Occupant>> {
        absent()
    }

    async fn create(&self, _: &Spec, _: &Tags, _: &str) -> Reply<String> {
        absent()
    }

    async fn edit(&self, _: &Found, _: &Edit, _: &str) -> Reply<()> {
        absent()
    }

    async fn delete(&self, _: &Found) -> Reply<()> {
        absent()
    }
}

#[async_trait]
impl Preflight for Link {
    async fn dry_run(&self, _: &DryRun, _: &Tags) -> Reply<()> {
        absent()
    }

    async fn instance_types(
        &self,
        _: &[InstanceType],
        _: Option<String>,
    ) -> Reply<Page<TypeFacts>> {
        absent()
    }

    async fn quota(&self, _: &Quota, _: bool) -> Reply<u32> {
        absent()
    }

    async fn stock(&self, _: QuotaResource, _: &str, _: Option<String>) -> Reply<Page<QuotaUsage>> {
        absent()
    }
}

#[async_trait]
impl ImageStore for Link {
    async fn users(&self, _: &[ImageId], _: Option<String>) -> Reply<Page<(ImageId, InstanceId)>> {
        absent()
    }

    async fn parameters_below(&self, _: &str, _: Option<String>) -> Reply<Page<(String, String)>> {
        absent()
    }

    async fn delete_parameter(&self, _: &str) -> Reply<()> {
        absent()
    }

    async fn finish(&self, _: &ImageId) -> Reply<()> {
        absent()
    }
}

#[async_trait]
impl Objects for Link {
    async fn put(&self, _: &Bucket, _: &str, _: Arc<[u8]>) -> Reply<()> {
        absent()
    }

    async fn link(&self, _: &Bucket, _: &str, _: Duration) -> Reply<String> {
        absent()
    }

    async fn upload_link(&self, _: &Bucket, key: &str, _: Duration) -> Reply<String> {
        Ok(format!("https://bucket.invalid/{key}"))
    }

    async fn upload(&self, _: &Bucket, _: &str, _: &Path) -> Reply<()> {
        absent()
    }

    async fn download(&self, _: &Bucket, _: &str, _: &Path, _: u64) -> Reply<()> {
        absent()
    }

    async fn delete(&self, _: &Bucket, _: &str) -> Reply<()> {
        absent()
    }
}

#[async_trait]
impl Logs for Link {
    async fn create_stream(&self, _: &str, _: &str) -> Reply<()> {
        absent()
    }

    async fn append(&self, _: &str, _: &str, _: &[Entry]) -> Reply<()> {
        absent()
    }
}

#[async_trait]
impl Inspector for Link {
    async fn ask(&self, _: Question<'_>, _: Option<String>) -> Reply<Page<Answer>> {
        absent()
    }

    async fn probe(&self, _: Probe<'_>, _: &[InstanceId], _: u32) -> Reply<String> {
        absent()
    }
}
