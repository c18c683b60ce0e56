//! Evidence about a fleet: its own resources, its hosts, and what surrounds them.

use onehost_core::audit::{self, Evidence, Intended, Seen, blast};
use onehost_core::model::ledger::Review;
use onehost_core::model::operator::Operator;
use onehost_core::model::tags;
use onehost_core::provision::documents::DocumentKind;
use onehost_core::provision::resource::{Kind, Spec};
use onehost_core::provision::role::FleetRole;

use super::collector::{Collector, NON_HOST_ROLES};
use super::history::HistoryScope;
use super::peering;
use super::surveyor::{Surveyor, blank_survey, existing};
use crate::Fleet;

/// Where the facts from inside hosts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeSource {
    Probed,
    /// From the ledger, as a manager last saw them.
    Stored,
    LeftOut,
}

/// What an audit collects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuditScope {
    pub probes: ProbeSource,
    /// Whether Run Command's history is searched.
    pub commands: bool,
}

impl AuditScope {
    /// The scope for these flags and credentials. The reader's role can neither probe nor list commands, so it does
    /// not try. Anybody else who is refused either gets `unknown`.
    pub fn of(fleet: &Fleet, cloud_only: bool, stored: bool) -> Self {
        let (config, identity) = (fleet.config(), &fleet.identity);
        let reader = FleetRole::new(
            Operator::Reader,
            &config.name,
            &config.region,
            &identity.account,
        );
        let is_reader = reader.is_held_by(identity);
        Self {
            probes: match (cloud_only, stored || is_reader) {
                (true, _) => ProbeSource::LeftOut,
                (false, true) => ProbeSource::Stored,
                (false, false) => ProbeSource::Probed,
            },
            commands: !is_reader,
        }
    }
}

/// Collects the evidence about a fleet.
pub async fn collect(fleet: &Fleet, scope: AuditScope) -> Evidence {
    let review = fleet.last_review().await.map(|it| it.record).into();
    Box::pin(gather(fleet, Surveyor::of(fleet), scope, review)).await
}

/// Collects the evidence for the pool's review, which goes on from `last`.
pub(crate) async fn collect_for_review(fleet: &Fleet, last: &Review) -> Evidence {
    let surveyor = Surveyor {
        is_review: true,
        ..Surveyor::of(fleet)
    };
    let scope = AuditScope {
        probes: ProbeSource::LeftOut,
        commands: true,
    };
    Box::pin(gather(fleet, surveyor, scope, Seen::Value(last.clone()))).await
}

fn intended(fleet: &Fleet) -> &Intended {
    fleet.shared.intended.get_or_init(|| {
        let design = Evidence::of_design(&fleet.blueprint, &fleet.identity, fleet.now());
        Intended {
            paths: Some(blast::path_kinds(&design)),
            ..Intended::of(&fleet.blueprint, &fleet.identity)
        }
    })
}

async fn gather(
    fleet: &Fleet,
    surveyor: Surveyor<'_>,
    scope: AuditScope,
    review: Seen<Review>,
) -> Evidence {
    let mut evidence = Evidence {
        review,
        cloud_only: scope.probes == ProbeSource::LeftOut,
        survey: blank_survey(),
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
        let mut spec = account.get(&resource.address)?.spec.clone();
        // Somebody may have put a secret there.
        if let Spec::LaunchTemplate(template) = &mut spec {
            template.user_data.clear();
        }
        Some((resource.address.clone(), spec))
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
    evidence.intended = Some(Intended {
        vpc: vpc(tags::HOSTS),
        templates: Vec::from_iter(
            account
                .of_kind(Kind::LaunchTemplate)
                .map(|it| it.found.id.clone()),
        ),
        ..intended(fleet).clone()
    });
    Box::pin(peering::add_links(fleet, &account, &mut evidence.survey)).await;
    let mut collector = Collector {
        fleet,
        surveyor,
        probes: scope.probes,
        vpc: vpc(tags::HOSTS),
        service_vpcs: NON_HOST_ROLES.map(|(name, _)| vpc(name)),
        probe: None,
        all_volumes: None,
        evidence,
    };
    if collector.vpc.is_none() {
        let why = gap(&[Kind::Vpc]).map_or_else(
            || "the fleet's VPC was not found".into(),
            |gap| gap.fault.to_string(),
        );
        collector.gap(why);
    }
    if scope.probes == ProbeSource::Probed {
        collector.probe = Some(fleet.document(DocumentKind::Probe).await);
    }
    collector.hosts().await;
    let vpcs = collector.vpcs(existing(&collector.evidence.hosts));
    let mut evidence = collector.evidence;
    peering::add_members(fleet, &mut evidence.survey).await;
    let history = match surveyor.is_review {
        true => HistoryScope::of_review(&evidence),
        false => HistoryScope::of_audit(&evidence, !scope.commands),
    };
    surveyor
        .surroundings(&mut evidence, &vpcs, collector.all_volumes, Some(history))
        .await;
    Evidence {
        finished_at: fleet.now(),
        ..evidence
    }
}
