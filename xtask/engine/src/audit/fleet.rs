//! Evidence about a fleet: its own resources, its hosts, and what surrounds them.

use jiff::SignedDuration;
use onehost_core::audit::{self, Evidence, Intended, Seen};
use onehost_core::model::operator::Operator;
use onehost_core::model::tags;
use onehost_core::provision::documents::DocumentKind;
use onehost_core::provision::resource::{Kind, Spec};

use super::collector::{Collector, SERVICES};
use super::previews;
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
    /// Whether Systems Manager's history is searched.
    pub history: bool,
}

impl AuditScope {
    /// The scope for these flags and credentials. The reader's role can neither probe nor see the history, so it does
    /// not try. Anybody else who is refused either gets `unknown`.
    pub fn of(fleet: &Fleet, cloud_only: bool, stored: bool) -> Self {
        let reader = Kind::Role
            .named(Operator::Reader.name())
            .aws_name(fleet.config());
        let is_reader = fleet
            .identity
            .arn
            .contains(&format!(":assumed-role/{reader}/"));
        Self {
            probes: match (cloud_only, stored || is_reader) {
                (true, _) => ProbeSource::LeftOut,
                (false, true) => ProbeSource::Stored,
                (false, false) => ProbeSource::Probed,
            },
            history: !is_reader,
        }
    }
}

/// Collects the evidence about a fleet.
pub async fn collect(fleet: &Fleet, scope: AuditScope) -> Evidence {
    let mut evidence = Evidence {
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
    evidence.intended = Some(Intended::of(
        &fleet.blueprint,
        &fleet.identity,
        vpc("hosts"),
    ));
    evidence.survey.manager_link = previews::manager_link(fleet, vpc(tags::MANAGER)).await;
    let surveyor = Surveyor {
        cloud: &fleet.cloud,
        rate_limiter: &fleet.shared.rate_limiter,
        identity: &fleet.identity,
        fleet: Some(fleet),
    };
    let mut collector = Collector {
        fleet,
        surveyor,
        probes: scope.probes,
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
    if scope.probes == ProbeSource::Probed {
        collector.probe = Some(fleet.document(DocumentKind::Probe).await);
    }
    collector.hosts().await;
    let vpcs = collector.vpcs(existing(&collector.evidence.hosts));
    let mut evidence = collector.evidence;
    previews::add_members(fleet, &mut evidence.survey).await;
    let hours = SignedDuration::from_hours(fleet.config().audit.history_hours.into());
    let since = scope.history.then(|| evidence.started_at - hours);
    surveyor.surroundings(&mut evidence, &vpcs, since).await;
    Evidence {
        finished_at: fleet.now(),
        ..evidence
    }
}
