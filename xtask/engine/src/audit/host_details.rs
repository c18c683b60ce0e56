//! What is read about a fleet's hosts once they are listed: volumes, assignments, probes and user data.

use std::collections::BTreeMap;

use onehost_core::audit::records::StoredProbe;
use onehost_core::audit::{HostEvidence, HostPhase, Seen};
use onehost_core::model::config::Config;
use onehost_core::model::ids::InstanceId;
use onehost_core::model::ledger::{Assignment, Disposition, Slot, Stored};
use onehost_core::pool::review;

use super::ProbeSource;
use super::collector::Collector;
use crate::shared::lock;

impl Collector<'_> {
    /// Adds the hosts' volumes to the survey, and to each host what the scope asks for.
    pub(super) async fn read_details(
        &mut self,
        hosts: &mut [HostEvidence],
        slots: &Seen<Vec<Stored<Slot>>>,
    ) {
        let survey = &mut self.evidence.survey;
        if self.surveyor.is_review || self.all_volumes.is_some() {
            self.surveyor.volumes(survey, hosts).await;
        } else {
            self.all_volumes = Some(self.surveyor.all_volumes(survey, hosts).await);
        }
        let config = self.fleet.config();
        if self.surveyor.is_review {
            let last = self.evidence.review.get().ok().and_then(|it| it.at);
            let recorded = Vec::from_iter(hosts.iter_mut().filter(|it| it.record().is_some()));
            let awaiting = lock(&self.fleet.shared.awaiting_review).clone();
            let wanted = review::needing_user_data(recorded, &awaiting, last);
            return self.surveyor.user_data(wanted.into_iter()).await;
        }
        let keys = hosts
            .iter()
            .filter_map(|host| host.id.as_ref())
            .map(Assignment::key_of)
            .collect();
        let assignments = self.fleet.records::<Disposition>(keys).await.map(|all| {
            all.into_iter()
                .filter_map(|stored| stored.record.assignment())
                .map(|assignment| (assignment.instance.clone(), assignment))
                .collect::<BTreeMap<_, _>>()
        });
        for host in hosts.iter_mut() {
            host.assignment = assignments
                .as_ref()
                .map(|all| all.get(host.id.as_ref()?).cloned())
                .into();
        }
        match self.probes {
            ProbeSource::LeftOut => return,
            ProbeSource::Probed => self.probe(hosts).await,
            ProbeSource::Stored => {
                self.load_stored_probes(hosts, slots.get().map_or(&[], Vec::as_slice))
                    .await
            }
        }
        // Not a stranger's, which may hold secrets and is not the fleet's to read.
        self.surveyor
            .user_data(hosts.iter_mut().filter(|host| is_ours(host, config)))
            .await;
    }

    fn up<'h>(&self, hosts: &'h mut [HostEvidence]) -> Vec<(InstanceId, &'h mut HostEvidence)> {
        (hosts
            .iter_mut()
            .filter(|host| self.evidence.phase(host) == HostPhase::Running))
        .filter_map(|host| Some((host.id.clone()?, host)))
        .collect()
    }

    async fn probe(&self, hosts: &mut [HostEvidence]) {
        let Some(document) = &self.probe else { return };
        let (ours, strangers): (Vec<_>, Vec<_>) =
            (self.up(hosts).into_iter()).partition(|(_, host)| is_ours(host, self.fleet.config()));
        for (_, host) in strangers {
            host.probe = Seen::Gap("it is not the fleet's, so no command was sent to it".into());
        }
        let ids: Vec<_> = ours.iter().map(|(id, _)| id.clone()).collect();
        let mut replies = match document {
            Ok(document) => self.surveyor.probe(Some(&document.pinned), &ids).await,
            Err(error) => (ids.into_iter().map(|id| (id, Seen::Gap(error.to_string())))).collect(),
        };
        for (id, host) in ours {
            host.probe = replies.remove(&id).unwrap_or_default();
        }
    }

    async fn load_stored_probes(&self, hosts: &mut [HostEvidence], slots: &[Stored<Slot>]) {
        let (hosts, now) = (self.up(hosts), self.fleet.now());
        let index: BTreeMap<_, _> = slots
            .iter()
            .filter_map(|slot| Some((slot.instance()?, slot.record.index)))
            .collect();
        let keys = hosts
            .iter()
            .filter_map(|(id, _)| index.get(id).copied())
            .map(StoredProbe::key_of);
        let stored = self.fleet.records::<StoredProbe>(keys.collect()).await;
        let stored = stored.map(|all| {
            all.into_iter()
                .map(|it| (it.record.slot, it.record))
                .collect::<BTreeMap<_, _>>()
        });
        for (id, host) in hosts {
            host.probe = match stored.as_ref().map(|all| all.get(index.get(&id)?)) {
                Err(error) => Seen::Gap(error.to_string()),
                Ok(None) => Seen::Gap(StoredProbe::NONE.into()),
                Ok(Some(last)) => {
                    host.collected = (last.instance == id).then(|| last.collected.clone());
                    last.facts(&id, &self.fleet.config().pool, now)
                }
            };
        }
    }
}

fn is_ours(host: &HostEvidence, config: &Config) -> bool {
    host.record().is_some() || host.listed().is_some_and(|it| it.belongs_to(config))
}
