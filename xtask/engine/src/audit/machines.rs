//! What the hosts were made from, and who else has it.

use std::collections::{BTreeMap, BTreeSet};

use onehost_core::audit::survey::{
    Document, MachineImage, Remains, Snapshot, Survey, Template, Volume,
};
use onehost_core::audit::{Evidence, HostEvidence, Seen};
use onehost_core::model::fault::Class;

use super::surveyor::{Surveyor, buffered, existing, sorted_unique};
use crate::cloud::{Question, Reply};
use crate::{Fleet, image};
use onehost_core::model::ids::ClassName;

impl Surveyor<'_> {
    /// A survey that has only templates, images, snapshots, remains and documents.
    pub(super) async fn machines(
        &self,
        evidence: &Evidence,
        all_volumes: Option<Reply<Vec<Volume>>>,
    ) -> Survey {
        let (templates, images, mut class_images, documents) = futures::join!(
            self.templates(evidence),
            self.images(evidence),
            self.current_images(),
            self.documents(evidence)
        );
        let (images, mut former_owners) = match images {
            Ok((images, owners)) => (Ok(images), owners),
            Err(error) => (Err(error), BTreeMap::new()),
        };
        let copies = match &images {
            Ok(images) => {
                self.copies(evidence, images, all_volumes, &mut former_owners)
                    .await
            }
            Err(error) => Err(error.clone()),
        };
        let (snapshots, remains) = match copies {
            Ok((snapshots, remains)) => (Seen::Value(snapshots), remains),
            Err(error) => (Seen::Gap(error.to_string()), Seen::Gap(error.to_string())),
        };
        Survey {
            templates: templates.into(),
            images: images.into(),
            snapshots,
            remains,
            former_owners,
            current_image: (class_images.remove(&ClassName::default()))
                .unwrap_or(Seen::Value(None)),
            class_images,
            documents: documents.into(),
            ..Survey::default()
        }
    }

    pub(super) async fn user_data<'h>(&self, hosts: impl Iterator<Item = &'h mut HostEvidence>) {
        buffered(hosts.map(|host| async {
            if let Some(instance) = host.listed().filter(|instance| instance.is_alive()) {
                let question = Question::UserData(instance.id.as_str());
                host.user_data = self.one(question).await.into();
            }
        }))
        .await;
    }

    async fn templates(&self, evidence: &Evidence) -> Reply<Vec<Template>> {
        // A fleet's are only compared with its hosts' user data.
        let is_needed = !evidence.cloud_only || self.is_review || self.fleet.is_none();
        let hosts = if is_needed { &evidence.hosts[..] } else { &[] };
        let present = (hosts.iter()).filter(|host| host.listed().is_some_and(|it| it.exists()));
        let versions = sorted_unique(present.filter_map(HostEvidence::template));
        let asked = (versions.into_iter())
            .map(|(id, version)| self.one(Question::Template { id, version }));
        buffered(asked)
            .await
            .into_iter()
            .filter_map(if_found)
            .collect()
    }

    /// The images that concern the hosts, and the owner of each former host that one was made from.
    async fn images(
        &self,
        evidence: &Evidence,
    ) -> crate::Result<(Vec<MachineImage>, BTreeMap<String, String>)> {
        let hosts: BTreeSet<&str> = existing(&evidence.hosts)
            .filter(|it| it.is_alive())
            .map(|it| it.id.as_str())
            .collect();
        let mut running = sorted_unique(
            existing(&evidence.hosts).filter_map(|it| Some(it.image.as_ref()?.to_string())),
        );
        let fleet = evidence.subject.fleet.as_ref().map(|it| it.as_str());
        let mut images: Vec<MachineImage> = self.all(Question::OwnImages).await?;
        let sources = images.iter().filter_map(|image| image.source.as_ref());
        let former = self
            .owners(sources.filter(|id| !hosts.contains(id.as_str())))
            .await?;
        images.retain(|image| {
            running.contains(&image.id)
                || (fleet.is_some() && image.fleet.as_deref() == fleet)
                || image
                    .source
                    .as_deref()
                    .is_some_and(|it| hosts.contains(it) || former.contains_key(it))
        });
        buffered(images.iter_mut().map(|image| async {
            image.shared_with = self.sharing(Question::ImageSharing(&image.id)).await;
        }))
        .await;
        running.retain(|id| images.iter().all(|image| image.id != *id));
        images.extend(self.ask_in_chunks(&running, Question::Images).await?);
        Ok((images, former))
    }

    /// The snapshots of `images` and of hosts' disks, and what else is left of hosts. The owners of the former hosts
    /// that those come from are added to `former_owners`.
    async fn copies(
        &self,
        evidence: &Evidence,
        images: &[MachineImage],
        all_volumes: Option<Reply<Vec<Volume>>>,
        former_owners: &mut BTreeMap<String, String>,
    ) -> crate::Result<(Vec<Snapshot>, Seen<Remains>)> {
        let own = images.iter().filter(|it| it.owner == self.identity.account);
        let of_images = sorted_unique(own.flat_map(|image| image.snapshots.clone()));
        let volumes = sorted_unique(existing(&evidence.hosts).flat_map(|it| it.volumes.clone()));
        let mut snapshots: Vec<Snapshot>;
        let mut remains = Seen::Value(Remains::default());
        if let Some((fleet, all_volumes)) = self.fleet.zip(all_volumes) {
            snapshots = self.all(Question::OwnSnapshots).await?;
            remains = self
                .remains(fleet, evidence, all_volumes, &snapshots)
                .await
                .into();
            let found = remains.get().ok();
            snapshots.retain(|it| {
                of_images.contains(&it.id)
                    || it
                        .volume
                        .as_ref()
                        .is_some_and(|id| volumes.binary_search(id).is_ok())
                    || found.is_some_and(|found| found.hosts.contains_key(&it.id))
            });
            let mut hosts = BTreeSet::new();
            for found in found.iter() {
                let left = found.leftovers.iter().filter_map(|it| it.host.as_ref());
                hosts.extend(found.hosts.values().chain(left).map(ToString::to_string));
            }
            for instance in existing(&evidence.hosts).filter(|it| it.is_alive()) {
                hosts.remove(instance.id.as_str());
            }
            former_owners.extend(self.owners(hosts.iter()).await?);
        } else {
            snapshots = self.ask_in_chunks(&of_images, Question::Snapshots).await?;
            snapshots.extend(
                self.ask_in_chunks(&volumes, Question::SnapshotsOfVolumes)
                    .await?,
            );
        }
        snapshots.sort_by(|a, b| a.id.cmp(&b.id));
        snapshots.dedup_by(|a, b| a.id == b.id);
        buffered(snapshots.iter_mut().map(|snapshot| async {
            snapshot.shared_with = self.sharing(Question::SnapshotSharing(&snapshot.id)).await;
        }))
        .await;
        Ok((snapshots, remains))
    }

    async fn sharing(&self, question: Question<'_>) -> Seen<Vec<String>> {
        self.all(question).await.map(sorted_unique).into()
    }

    /// The promoted image of each class that has its own.
    async fn current_images(&self) -> BTreeMap<ClassName, Seen<Option<String>>> {
        let owners = self
            .fleet
            .map(Fleet::for_each_image_class)
            .unwrap_or_default();
        let read = (owners.iter())
            .map(|it| async { (it.class().name.clone(), image::pointer(it).await.into()) });
        buffered(read).await.into_iter().collect()
    }

    async fn documents(&self, evidence: &Evidence) -> Reply<Vec<Document>> {
        let names = evidence.intended.iter().flat_map(|it| it.documents.keys());
        let read = names.map(|name| async move {
            Ok(Document {
                shared_with: self.all(Question::DocumentSharing(name)).await?,
                ..self
                    .one(Question::Document {
                        name,
                        version: "$DEFAULT",
                    })
                    .await?
            })
        });
        buffered(read)
            .await
            .into_iter()
            .filter_map(if_found)
            .collect()
    }
}

/// Drops a "not found", since the checks report what is absent.
fn if_found<T>(reply: Reply<T>) -> Option<Reply<T>> {
    match reply {
        Err(fault) if fault.class == Class::NotFound => None,
        reply => Some(reply),
    }
}
