//! What is left of hosts, and what was made from their disks. The ledger knows each host's devices by id, so all of the
//! region's volumes and the account's snapshots are looked up there, whatever tags they have.

use std::collections::BTreeMap;
use std::time::Duration;

use onehost_core::audit::Evidence;
use onehost_core::audit::survey::{Interface, Leftover, Remains, Snapshot, Volume};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::Device;
use tokio::time::sleep;

use super::surveyor::{Surveyor, existing, sorted_unique};
use crate::cloud::{Question, Reply};
use crate::{Fleet, Result};

/// A terminated host's devices are detached a moment before they are deleted. One that is still there after this long
/// has been left.
pub(crate) const DELETION_LAG: Duration = Duration::from_secs(15);

impl Surveyor<'_> {
    /// The remains of the fleet's hosts, given all of the account's volumes and snapshots.
    pub(super) async fn remains(
        &self,
        fleet: &Fleet,
        evidence: &Evidence,
        volumes: Reply<Vec<Volume>>,
        snapshots: &[Snapshot],
    ) -> Result<Remains> {
        let volumes = volumes?;
        // A deleted disk is a former host's, so the review has no use for it, and the manager's role cannot list it.
        let retained: Vec<String> = match self.is_review {
            true => Vec::new(),
            false => self.all(Question::RetainedVolumes(None)).await?,
        };
        let interfaces = evidence
            .survey
            .interfaces
            .get()
            .map_or(&[][..], Vec::as_slice);

        // The slots give the devices of present hosts, and the ledger's history those of former ones.
        let mut hosts: BTreeMap<String, InstanceId> = BTreeMap::new();
        for record in evidence.hosts.iter().filter_map(|it| it.record()) {
            if let Some((devices, id)) = record.devices.as_ref().zip(record.instance.as_ref()) {
                hosts.extend(
                    [&devices.volume, &devices.interface].map(|it| (it.clone(), id.clone())),
                );
            }
        }
        let ids = (volumes
            .iter()
            .flat_map(|it| it.source.iter().chain([&it.id])))
        .chain(snapshots.iter().flat_map(|it| &it.volume))
        .chain(&retained)
        .chain(
            interfaces
                .iter()
                .filter(|it| it.kind == "interface")
                .map(|it| &it.id),
        );
        let unknown = ids.filter(|id| !id.starts_with("snap-") && !hosts.contains_key(*id));
        let keys = Vec::from_iter(unknown.map(|id| Device::key_of(id)));
        let former = fleet.records::<Device>(keys).await?;
        hosts.extend(
            former
                .into_iter()
                .map(|it| (it.record.id, it.record.instance)),
        );

        let name = fleet.config().name.as_str();
        let mut leftovers = leftovers(name, &hosts, &volumes, interfaces);
        if leftovers.iter().any(|it| it.attached_to.is_none()) {
            sleep(DELETION_LAG).await;
            let vpcs = sorted_unique(interfaces.iter().map(|it| it.vpc.clone()));
            let interfaces: Vec<Interface> =
                self.ask_in_chunks(&vpcs, Question::Interfaces).await?;
            let volumes: Vec<Volume> = self.all(Question::AllVolumes).await?;
            let mut still = self::leftovers(name, &hosts, &volumes, &interfaces);
            still.retain(|it| leftovers.iter().any(|first| first.id == it.id));
            leftovers = still;
        }
        leftovers.extend(retained.into_iter().filter_map(|id| {
            Some(Leftover {
                host: Some(hosts.get(&id)?.clone()),
                id,
                attached_to: None,
                is_in_recycle_bin: true,
            })
        }));

        // A host whose devices are not recorded yet can have copies too.
        for instance in existing(&evidence.hosts) {
            for volume in &instance.volumes {
                hosts.entry(volume.clone()).or_insert(instance.id.clone());
            }
        }
        let made_from = (snapshots.iter())
            .flat_map(|it| {
                it.volume
                    .iter()
                    .chain(&it.copy_of)
                    .map(move |from| (&it.id, from))
            })
            .chain(
                volumes
                    .iter()
                    .filter_map(|it| Some((&it.id, it.source.as_ref()?))),
            );
        let mut made_from = Vec::from_iter(made_from);
        let mut copies = BTreeMap::new();
        // A copy of a copy is one too.
        loop {
            let found = made_from.extract_if(.., |(_, from)| hosts.contains_key(*from));
            let found = Vec::from_iter(found.map(|(id, from)| (id.clone(), hosts[from].clone())));
            if found.is_empty() {
                break;
            }
            hosts.extend(found.iter().cloned());
            copies.extend(found);
        }
        Ok(Remains {
            leftovers,
            copies: volumes
                .into_iter()
                .filter(|it| copies.contains_key(&it.id))
                .collect(),
            hosts: copies,
        })
    }

    /// The ids of the volumes that have the fleet's tag, and stay attached to nothing.
    pub(crate) async fn loose_volumes(&self, fleet: &str) -> Reply<Vec<String>> {
        let list = async || {
            let volumes = self.all::<Volume>(Question::LooseVolumes(fleet)).await?;
            Reply::Ok(sorted_unique(volumes.into_iter().map(|it| it.id)))
        };
        let mut ids = list().await?;
        if !ids.is_empty() {
            sleep(DELETION_LAG).await;
            let still = list().await?;
            ids.retain(|id| still.contains(id));
        }
        Ok(ids)
    }
}

fn leftovers(
    fleet: &str,
    hosts: &BTreeMap<String, InstanceId>,
    volumes: &[Volume],
    interfaces: &[Interface],
) -> Vec<Leftover> {
    let volumes = (volumes.iter()).map(|it| {
        (
            &it.id,
            it.instances.first(),
            it.fleet.as_deref() == Some(fleet),
        )
    });
    let interfaces = (interfaces.iter()).map(|it| (&it.id, it.instance.as_ref(), false));
    let leftover = |(id, attached_to, is_tagged): (&String, Option<&InstanceId>, bool)| {
        let host = hosts.get(id);
        let is_left = match host {
            Some(_) => attached_to != host,
            None => is_tagged && attached_to.is_none(),
        };
        is_left.then(|| Leftover {
            id: id.clone(),
            host: host.cloned(),
            attached_to: attached_to.cloned(),
            is_in_recycle_bin: false,
        })
    };
    volumes.chain(interfaces).filter_map(leftover).collect()
}
