//! Completes a survey: reads the hosts' network, images, access and history side by side, and joins the parts.

use onehost_core::audit::survey::{Survey, Volume};
use onehost_core::audit::{Evidence, Seen};
use onehost_core::model::ids::InstanceId;

use super::history::HistoryScope;
use super::surveyor::{Surveyor, sorted_unique};
use crate::cloud::Reply;

impl Surveyor<'_> {
    /// The rest of the survey. Hosts' remains are looked for only if `all_volumes` is given.
    /// Systems Manager's history is searched only if there is a `history` to search.
    pub(super) async fn surroundings(
        &self,
        evidence: &mut Evidence,
        vpcs: &[String],
        all_volumes: Option<Reply<Vec<Volume>>>,
        history: Option<HistoryScope>,
    ) {
        let machines = async {
            let mut found = self.machines(evidence, all_volumes).await;
            let services = with_builders(evidence, &found);
            if let Some(scope) = history {
                let read = self.history(evidence, &services, &found.documents, scope);
                found.history = Some(read.await);
            }
            (found, services)
        };
        let network = async {
            let mut found = self.network(vpcs).await;
            if self.fleet.is_some() && !self.is_review {
                found.network_attachments = match found.vpcs.get() {
                    Ok(vpcs) => self.network_attachments(vpcs).await.into(),
                    Err(gap) => Seen::Gap(gap.into()),
                };
            }
            found
        };
        let (network, (machines, services), access, stores) = futures::join!(
            network,
            machines,
            self.access(evidence),
            self.store_attachments()
        );
        let before = std::mem::take(&mut evidence.survey);
        evidence.services = services;
        evidence.survey = Survey {
            partition: self.identity.partition().into(),
            interfaces: before.interfaces,
            manager_link: before.manager_link,
            proxy_link: before.proxy_link,
            proxy_rules: before.proxy_rules,
            volumes: before.volumes,
            store_attachments: stores.into(),

            templates: machines.templates,
            images: machines.images,
            former_owners: machines.former_owners,
            snapshots: machines.snapshots,
            remains: machines.remains,
            current_image: machines.current_image,
            class_images: machines.class_images,
            documents: machines.documents,
            directory: access.directory,
            default_host_role: access.default_host_role,
            management_account: access.management_account,
            history: machines.history,
            ..network
        };
    }
}

/// The fleet's other instances, with the builders that its images were made from.
fn with_builders(evidence: &Evidence, machines: &Survey) -> Vec<InstanceId> {
    let fleet = evidence.subject.fleet.as_ref().map(|it| it.as_str());
    let images = machines.images.get().into_iter().flatten();
    let sources = images.filter(|it| fleet.is_some() && it.fleet.as_deref() == fleet);
    let is_host = |id: &InstanceId| {
        machines.former_owners.contains_key(id.as_str())
            || (evidence.hosts.iter()).any(|it| it.id.as_ref() == Some(id) && it.record().is_some())
    };
    let builders = sources.filter_map(|it| it.source.as_ref()?.parse().ok());
    sorted_unique(
        builders
            .filter(|id| !is_host(id))
            .chain(evidence.services.iter().cloned()),
    )
}
