//! Evidence about a fleet's hosts: every instance that EC2 or the ledger gives to it.

use std::collections::{BTreeMap, BTreeSet};

use onehost_core::audit::survey::Volume;
use onehost_core::audit::{Evidence, HostEvidence, HostPhase, Seen};
use onehost_core::model::ids::InstanceId;
use onehost_core::model::instance::{Instance, InstanceState};
use onehost_core::model::ledger::{Host, HostState, Slot, Stored};
use onehost_core::model::tags;

use super::ProbeSource;
use super::surveyor::{Surveyor, sorted_unique};
use crate::cloud::Reply;
use crate::run_command::VerifiedDocument;
use crate::{Fleet, Result};

/// How often a host is examined if it keeps changing meanwhile. A claim and a deletion can each spoil one round.
const ROUNDS: usize = 3;

/// The fleet's instances that are not hosts, by name and description. Each is in a VPC of the same name.
pub(crate) const NON_HOST_ROLES: [(&str, &str); 3] = [
    (tags::BUILDER, "an image builder"),
    (tags::MANAGER, "the installed manager"),
    (tags::PROXY, "an egress proxy"),
];

pub(crate) struct Collector<'a> {
    pub fleet: &'a Fleet,
    pub surveyor: Surveyor<'a>,
    pub probes: ProbeSource,
    pub vpc: Option<String>,
    /// In the order of [`NON_HOST_ROLES`].
    pub service_vpcs: [Option<String>; NON_HOST_ROLES.len()],
    pub probe: Option<Result<VerifiedDocument>>,
    /// All of the region's volumes, once they have been listed. The search for remains needs them too.
    pub all_volumes: Option<Reply<Vec<Volume>>>,
    pub evidence: Evidence,
}

impl Collector<'_> {
    pub(crate) fn gap(&mut self, why: String) {
        if !self.evidence.listing_gaps.contains(&why) {
            self.evidence.listing_gaps.push(why);
        }
    }

    /// Examines every host. The ledger is read before and after, and what was seen of a host counts only if its record
    /// did not change meanwhile, so a claim or a deletion raises no false alarm.
    pub(crate) async fn hosts(&mut self) {
        let mut settled: BTreeMap<String, HostEvidence> = BTreeMap::new();
        let mut before = self.slots().await;
        for round in 1..=ROUNDS {
            let mut hosts = self.list(&before).await;
            hosts.retain(|host| !settled.contains_key(&host.name()));
            self.read_details(&mut hosts, &before).await;
            // A review judges nothing that a claim or a deletion changes, and a busy pool never stands still.
            if self.surveyor.is_review {
                self.evidence.hosts = hosts;
                return;
            }
            let after = self.slots().await;
            let mut moved = false;
            for mut host in hosts {
                let mark = host.record().map(|record| record.launch.launch_key());
                let now = records_of(
                    &after,
                    host.id.as_ref(),
                    mark.or_else(|| host.listed()?.launch_key()),
                );
                // The ledger is written first, so EC2 may have begun to terminate it since it was listed.
                if round < ROUNDS && self.left_meanwhile(&host) {
                    moved = true;
                    continue;
                }
                if now != host.records {
                    moved = true;
                    if round < ROUNDS {
                        continue;
                    }
                    if host
                        .record()
                        .is_some_and(|it| it.launch.at > self.evidence.started_at)
                    {
                        self.evidence.not_examined.push(format!(
                            "{}, which was launched during the audit",
                            host.name()
                        ));
                        continue;
                    }
                    host.records = Seen::Gap("its record kept changing during the audit".into());
                }
                settled.insert(host.name(), host);
            }
            if !moved {
                break;
            }
            before = after;
        }
        self.evidence.hosts = settled.into_values().collect();
    }

    fn left_meanwhile(&self, host: &HostEvidence) -> bool {
        host.record()
            .is_some_and(|record| record.state == HostState::Retiring)
            && matches!(
                self.evidence.phase(host),
                HostPhase::Running | HostPhase::Unexplained(_)
            )
    }

    async fn slots(&mut self) -> Seen<Vec<Stored<Slot>>> {
        let slots = Seen::from(self.fleet.slots().await);
        if let Seen::Gap(why) = &slots {
            self.gap(why.clone());
        }
        slots
    }

    /// The description of a builder or a manager. Its VPC must match too, since anybody can give an instance a name;
    /// one that is shutting down has no VPC.
    fn service(&self, instance: &Instance) -> Option<&'static str> {
        let leaving = instance.state == InstanceState::ShuttingDown;
        let (_, what) =
            NON_HOST_ROLES
                .iter()
                .zip(&self.service_vpcs)
                .find_map(|(service, vpc)| {
                    let stands_there = vpc.is_some() && instance.vpc == *vpc;
                    let named = instance
                        .tags
                        .get(tags::NAME)
                        .is_some_and(|name| name == service.0);
                    (named && (stands_there || leaving)).then_some(*service)
                })?;
        instance.owner().is_none().then_some(what)
    }

    /// Every instance that has the fleet's tag, has an interface in its VPC or is named by its ledger.
    async fn list(&mut self, slots: &Seen<Vec<Stored<Slot>>>) -> Vec<HostEvidence> {
        let fleet = self.fleet;
        let mut instances: BTreeMap<InstanceId, Instance> = BTreeMap::new();
        match fleet.own_instances().await {
            Ok(listed) => instances.extend(
                listed
                    .into_iter()
                    .map(|instance| (instance.id.clone(), instance)),
            ),
            Err(fault) => self.gap(fault.to_string()),
        }
        let vpcs = self.vpcs(instances.values().filter(|it| self.service(it).is_none()));
        self.surveyor
            .interfaces(&mut self.evidence.survey, &vpcs)
            .await;
        // By its interface, an instance is found even if it was launched into another VPC.
        let interfaces = self.evidence.survey.interfaces.get().map_err(str::to_owned);
        let inside = interfaces.map(|all| {
            let inside = all.iter().filter(|it| Some(&it.vpc) == self.vpc.as_ref());
            sorted_unique(inside.filter_map(|it| it.instance.clone()))
        });
        let inside = inside.unwrap_or_else(|gap| {
            self.gap(gap);
            Vec::new()
        });
        let recorded: Vec<&Host> = slots
            .get()
            .into_iter()
            .flatten()
            .filter_map(Stored::host)
            .collect();
        let named: BTreeSet<&InstanceId> = recorded
            .iter()
            .filter_map(|host| host.instance.as_ref())
            .collect();
        let unlisted = sorted_unique(
            (named.iter().copied().chain(&inside))
                .filter(|id| !instances.contains_key(id))
                .cloned(),
        );
        let by_id = fleet.instances_by_id(&unlisted).await;
        instances.extend(
            by_id
                .iter()
                .flatten()
                .map(|instance| (instance.id.clone(), instance.clone())),
        );

        let evidence =
            |id: Option<&InstanceId>, mark: Option<(&str, u32)>, instance| HostEvidence {
                id: id.cloned(),
                instance,
                records: records_of(slots, id, mark),
                assignment: Seen::Value(None),
                probe: Seen::Gap("it was not probed".into()),
                seen_at: Some(fleet.now()),
                ..HostEvidence::default()
            };
        let mut hosts = Vec::new();
        for (id, instance) in &instances {
            let is_among_hosts = named.contains(id) || inside.binary_search(id).is_ok();
            if let Some(service) = self.service(instance).filter(|_| !is_among_hosts) {
                let note = format!("{id}, {service}");
                if instance.exists() && !self.evidence.not_examined.contains(&note) {
                    self.evidence.not_examined.push(note);
                    self.evidence.services.push(id.clone());
                }
                continue;
            }
            hosts.push(evidence(
                Some(id),
                instance.launch_key(),
                Seen::Value(Some(instance.clone())),
            ));
        }
        for id in unlisted.iter().filter(|id| !instances.contains_key(id)) {
            // EC2 showed its interface a moment ago, so it may be too new to be listed.
            let instance = match (&by_id, named.contains(id)) {
                (Err(fault), _) => Seen::Gap(fault.to_string()),
                (Ok(_), true) => Seen::Value(None),
                (Ok(_), false) => {
                    Seen::Gap("it has an interface in the fleet's VPC, but is not listed".into())
                }
            };
            hosts.push(evidence(Some(id), None, instance));
        }
        let launched: BTreeSet<_> = instances
            .values()
            .filter_map(Instance::launch_key)
            .collect();
        let intents = recorded.iter().filter(|host| {
            host.instance.is_none() && !launched.contains(&host.launch.launch_key())
        });
        hosts.extend(
            intents.map(|host| evidence(None, Some(host.launch.launch_key()), Seen::Value(None))),
        );
        hosts
    }

    /// The VPCs to survey: the fleet's, those of the services that are peered with that, and any other that one of `hosts` is
    /// in.
    pub(crate) fn vpcs<'i>(&self, hosts: impl Iterator<Item = &'i Instance>) -> Vec<String> {
        sorted_unique(
            hosts
                .filter_map(|it| it.vpc.clone())
                .chain(self.vpc.clone())
                .chain(
                    self.evidence
                        .survey
                        .service_links()
                        .map(|it| it.vpc.clone()),
                ),
        )
    }
}

/// The records that name an instance, or that await the instance of a launch.
fn records_of(
    slots: &Seen<Vec<Stored<Slot>>>,
    id: Option<&InstanceId>,
    mark: Option<(&str, u32)>,
) -> Seen<Vec<Host>> {
    let is_its = |host: &&Host| match &host.instance {
        Some(named) => Some(named) == id,
        None => Some(host.launch.launch_key()) == mark,
    };
    let records = |slots: &Vec<Stored<Slot>>| {
        let found = Vec::from_iter(slots.iter().filter_map(Stored::host).filter(is_its));
        // A list of known length gets no spare room, which would be several records for each host.
        found.into_iter().cloned().collect()
    };
    slots.get().map(records).into()
}
