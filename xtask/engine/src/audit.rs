//! Collects evidence. It judges nothing, and it does not fail: what it cannot read becomes a gap.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use onehost_core::audit::{self, Evidence, HostEvidence, Seen, Standing};
use onehost_core::blueprint::Kind;
use onehost_core::host::DocumentKind;
use onehost_core::ids::InstanceId;
use onehost_core::instance::{Instance, InstanceState};
use onehost_core::ledger::{Assignment, Fate, Host, Slot, Stored};
use onehost_core::tags;

use crate::cloud::InstanceFilter;
use crate::commands::Document;
use crate::{Fleet, Result};

/// How often a host that changes while it is examined is examined again.
const ROUNDS: usize = 3;
const PROBES_AT_ONCE: usize = 32;
/// The instances that are no hosts. Each stands in a VPC of its name.
const SERVICES: [(&str, &str); 2] = [
    (tags::BUILDER, "an image builder"),
    (tags::MANAGER, "the installed manager"),
];

pub async fn collect(fleet: &Fleet, cloud_only: bool) -> Evidence {
    let mut evidence = Evidence {
        cloud_only,
        ..Evidence::new(fleet.config(), &fleet.identity.account, fleet.now())
    };
    let account = fleet
        .observe_kinds(&[audit::KINDS, &[Kind::Vpc]].concat())
        .await;
    let gap = |kinds: &[Kind]| {
        account
            .gaps
            .iter()
            .find(|gap| kinds.iter().any(|kind| kind.as_str() == gap.what))
    };
    let judged = fleet
        .blueprint
        .resources
        .iter()
        .filter(|resource| audit::KINDS.contains(&resource.address.kind));
    let specs = judged.filter_map(|resource| {
        Some((
            resource.address.clone(),
            account.get(&resource.address)?.spec.clone(),
        ))
    });
    evidence.resources = gap(audit::KINDS).map_or_else(
        || Seen::Value(specs.collect()),
        |gap| Seen::Gap(gap.fault.to_string()),
    );

    let vpc = |name: &str| {
        account
            .get(&Kind::Vpc.named(name))
            .map(|found| found.id.clone())
    };
    let mut collector = Collector {
        fleet,
        vpc: vpc("hosts"),
        service_vpcs: SERVICES.map(|(name, _)| vpc(name)),
        probe: None,
        evidence,
    };
    if collector.vpc.is_none() {
        let why = gap(&[Kind::Vpc]).map_or_else(
            || "the fleet's VPC was not found".into(),
            |gap| gap.fault.to_string(),
        );
        collector.gap(why);
    }
    if !cloud_only {
        collector.probe = Some(fleet.document(DocumentKind::Probe).await);
    }
    collector.hosts().await;
    Evidence {
        finished_at: fleet.now(),
        ..collector.evidence
    }
}

struct Collector<'a> {
    fleet: &'a Fleet,
    vpc: Option<String>,
    /// In the order of [`SERVICES`].
    service_vpcs: [Option<String>; 2],
    probe: Option<Result<Document>>,
    evidence: Evidence,
}

impl Collector<'_> {
    fn gap(&mut self, why: String) {
        if !self.evidence.listing_gaps.contains(&why) {
            self.evidence.listing_gaps.push(why);
        }
    }

    /// The ledger is read before and after everything else. What was seen of a host counts only if
    /// its record stood still meanwhile, so a claim or a deletion raises no false alarm.
    async fn hosts(&mut self) {
        let mut settled: BTreeMap<String, HostEvidence> = BTreeMap::new();
        let mut before = self.slots().await;
        for round in 1..=ROUNDS {
            let mut hosts = self.list(&before).await;
            hosts.retain(|host| !settled.contains_key(&host.name()));
            self.examine(&mut hosts).await;
            let after = self.slots().await;
            let mut moved = false;
            for mut host in hosts {
                let mark = host.record().map(|record| record.launch.mark());
                let now = records_of(
                    &after,
                    host.id.as_ref(),
                    mark.or_else(|| host.listed()?.mark()),
                );
                if now != host.records {
                    moved = true;
                    if round < ROUNDS {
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

    async fn slots(&mut self) -> Seen<Vec<Stored<Slot>>> {
        let slots = Seen::from(self.fleet.slots().await);
        if let Seen::Gap(why) = &slots {
            self.gap(why.clone());
        }
        slots
    }

    /// By where it stands, since anybody can give an instance a name. One that is leaving stands nowhere.
    fn service(&self, instance: &Instance) -> Option<&'static str> {
        let leaving = instance.state == InstanceState::ShuttingDown;
        let (_, what) = SERVICES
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

    /// Every instance that has the fleet's tag, stands in its VPC or is named by its ledger.
    async fn list(&mut self, slots: &Seen<Vec<Stored<Slot>>>) -> Vec<HostEvidence> {
        let fleet = self.fleet;
        let mut instances: BTreeMap<InstanceId, Instance> = BTreeMap::new();
        let mut filters = vec![InstanceFilter::Fleet(fleet.config().name.clone())];
        filters.extend(self.vpc.clone().map(|vpc| InstanceFilter::Vpcs(vec![vpc])));
        for filter in filters {
            match fleet.instances(&filter).await {
                Ok(listed) => instances.extend(
                    listed
                        .into_iter()
                        .map(|instance| (instance.id.clone(), instance)),
                ),
                Err(fault) => self.gap(fault.to_string()),
            }
        }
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
        let unlisted: Vec<InstanceId> = named
            .iter()
            .filter(|id| !instances.contains_key(id))
            .map(|&id| id.clone())
            .collect();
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
                ..HostEvidence::default()
            };
        let mut hosts = Vec::new();
        for (id, instance) in &instances {
            if let Some(service) = self.service(instance).filter(|_| !named.contains(id)) {
                let note = format!("{id}, {service}");
                if instance.exists() && !self.evidence.not_examined.contains(&note) {
                    self.evidence.not_examined.push(note);
                }
                continue;
            }
            hosts.push(evidence(
                Some(id),
                instance.mark(),
                Seen::Value(Some(instance.clone())),
            ));
        }
        for id in unlisted.iter().filter(|id| !instances.contains_key(id)) {
            hosts.push(evidence(
                Some(id),
                None,
                by_id.as_ref().map(|_| None).into(),
            ));
        }
        let launched: BTreeSet<_> = instances.values().filter_map(Instance::mark).collect();
        let intents = recorded
            .iter()
            .filter(|host| host.instance.is_none() && !launched.contains(&host.launch.mark()));
        hosts.extend(
            intents.map(|host| evidence(None, Some(host.launch.mark()), Seen::Value(None))),
        );
        hosts
    }

    async fn examine(&self, hosts: &mut [HostEvidence]) {
        let keys = hosts
            .iter()
            .filter_map(|host| host.id.as_ref())
            .map(Assignment::key_of)
            .collect();
        let assignments = self.fleet.records::<Fate>(keys).await.map(|all| {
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
        let probes: Vec<_> = hosts.iter_mut().map(|host| self.probe(host)).collect();
        stream::iter(probes)
            .buffer_unordered(PROBES_AT_ONCE)
            .collect::<()>()
            .await;
    }

    async fn probe(&self, host: &mut HostEvidence) {
        let fleet = self.fleet;
        let (Some(document), Some(instance)) = (&self.probe, host.listed()) else {
            return;
        };
        if audit::standing(host, self.evidence.admission_seconds, fleet.now()) != Standing::Up {
            return;
        }
        host.probe = match document {
            _ if host.record().is_none() && !instance.belongs_to(fleet.config()) => {
                Seen::Gap("it is not the fleet's, so no command was sent to it".into())
            }
            Ok(document) => fleet.probe(document, &instance.id).await.into(),
            Err(error) => Seen::Gap(error.to_string()),
        };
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
        None => Some(host.launch.mark()) == mark,
    };
    slots
        .get()
        .map(|slots| {
            slots
                .iter()
                .filter_map(Stored::host)
                .filter(is_its)
                .cloned()
                .collect()
        })
        .into()
}
