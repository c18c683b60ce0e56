//! From all that was read about a period to its report.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::matching::Matcher;
use super::report::worst;
use super::trail::{DELAY, MAX_SKEW, UNNAMED};
use super::witness::Activity;
use super::{
    FindingKind, FleetRecords, HostRow, PeriodFinding, PeriodReport, Source, Span, Spans,
    StoredChecks, Witness,
};
use crate::audit::{Status, Subject};
use crate::model::ids::InstanceId;
use crate::model::instance::Instance;
use crate::model::ledger::HostRecord;

/// All that was read about one fleet's period.
pub struct PeriodEvidence {
    pub subject: Subject,
    pub period: Span,
    /// When the reading began.
    pub now: Timestamp,
    /// What EC2 listed as alive in the hosts' subnets, before the ledger was read.
    pub alive: Vec<Instance>,
    /// Boxed, since a map keeps room for more values than it has.
    pub hosts: BTreeMap<InstanceId, Box<HostRecord>>,
    /// The client tokens of launches that have no instance on record.
    pub tokens: BTreeSet<String>,
    pub fleet: FleetRecords,
    pub stored: StoredChecks,
    pub witness: Witness,
    /// What could not be read.
    pub gaps: Vec<PeriodFinding>,
}

impl PeriodEvidence {
    /// The time whose events CloudTrail must have by now, and a report needs.
    fn to_be_witnessed(&self) -> Span {
        Span {
            to: self.period.to.min(self.now - DELAY),
            ..self.period
        }
    }

    /// Records that something could not be read, which leaves all of `span` in doubt.
    pub fn unreadable(&mut self, source: Source, span: Span, why: String) {
        let gap = PeriodFinding::new(
            FindingKind::Unreadable,
            source,
            &self.subject.name(),
            span,
            why,
        );
        self.gaps.extend(span.overlaps(self.period).then_some(gap));
    }

    /// Judges the period.
    pub fn judge(mut self) -> PeriodReport {
        let (period, witnessed) = (self.period, self.to_be_witnessed());
        let began = self
            .fleet
            .began
            .into_iter()
            .chain(self.stored.records_began)
            .min();
        let unnamed = self
            .witness
            .activity
            .get(UNNAMED)
            .into_iter()
            .flat_map(|it| &it.launches);
        let matcher = Matcher {
            witness: &self.witness,
            recorded: Span::open(
                began.unwrap_or(Timestamp::MAX).max(period.from),
                Some(period.to),
            ),
            period,
            fleet: &self.fleet,
            unnamed_launches: unnamed
                .map(|(occurrence, token)| (token.as_str(), occurrence))
                .collect(),
        };
        let mut findings = std::mem::take(&mut self.gaps);
        findings.extend(
            self.fleet
                .findings(&self.subject.name(), &self.stored.checked, period),
        );
        findings.extend(self.witness.covered.holes_in(witnessed).into_iter().map(|span| {
            let message = "CloudTrail's events are over 89 days old or could not be read, and no stored result of `check` has them";
            PeriodFinding::new(FindingKind::Unwitnessed, Source::CloudTrail, &self.subject.name(), span, message)
        }));
        findings.extend(self.of_instances(&matcher));
        findings.extend(self.only_in_checks(&findings));

        let mut own_status: BTreeMap<InstanceId, Status> = BTreeMap::new();
        let mut of_fleet: BTreeMap<Status, Spans> = BTreeMap::new();
        for finding in &mut findings {
            match finding
                .resource
                .parse()
                .ok()
                .and_then(|id: InstanceId| self.hosts.get(&id))
            {
                Some(host) => {
                    finding.sandbox.clone_from(&host.sandbox);
                    let status = own_status
                        .entry(host.instance.clone())
                        .or_insert(finding.status);
                    *status = finding.status.min(*status);
                }
                None => of_fleet
                    .entry(finding.status)
                    .or_default()
                    .add(finding.span()),
            }
        }
        let mut report = PeriodReport::of(self.subject, period, self.now, findings);
        for host in self.hosts.into_values() {
            let mut row = row(*host, &matcher);
            row.status = worst(own_status.get(&row.instance_id).copied());
            row.fleet_status = worst(
                (of_fleet.iter())
                    .filter(|(_, it)| it.overlaps(row.span()))
                    .map(|(it, _)| *it),
            );
            if row.sandbox.is_some() && row.span().overlaps(period) {
                report.sandboxes.push(row);
            } else if Span::open(row.launched_at, row.ended_at).overlaps(period) {
                report.blank_hosts.push(row);
            }
        }
        for rows in [&mut report.sandboxes, &mut report.blank_hosts] {
            rows.sort_unstable_by(|a, b| {
                (a.span(), &a.instance_id).cmp(&(b.span(), &b.instance_id))
            });
        }
        PeriodReport {
            witnessed_until: witnessed.to.max(period.from),
            stored_trail: self
                .stored
                .witnessed
                .iter()
                .filter(|it| it.overlaps(period))
                .collect(),
            checks: self
                .stored
                .checked
                .iter()
                .filter(|it| period.contains(it.last))
                .count(),
            actors: (self.witness.actors.into_values())
                .filter(|it| it.counts() != [0; 5])
                .collect(),
            ..report
        }
    }

    /// The findings about each instance that the ledger, CloudTrail or EC2 knows.
    fn of_instances(&self, matcher: &Matcher) -> Vec<PeriodFinding> {
        let (mut findings, no_activity) = (Vec::new(), Activity::default());
        for (id, host) in &self.hosts {
            let episodes = (host.history.episodes.iter())
                .map(|it| PeriodFinding::of_episode(it, Source::Ledger, id.as_str()));
            findings.extend(episodes.filter(|it| it.span().overlaps(self.period)));
            let activity = self.witness.activity.get(id.as_str());
            findings.extend(matcher.of_host(host, activity.unwrap_or(&no_activity)));
        }
        let tokens = (self.hosts.values().map(|it| &it.token)).chain(&self.tokens);
        let tokens = BTreeSet::from_iter(tokens.map(String::as_str));
        let mut strangers = BTreeSet::new();
        for (id, activity) in &self.witness.activity {
            if !id
                .parse()
                .is_ok_and(|id: InstanceId| self.hosts.contains_key(&id))
            {
                let found = matcher.of_unknown_instance(id, activity, &tokens);
                strangers.extend((!found.is_empty()).then_some(id.as_str()));
                findings.extend(found);
            }
        }
        let alive = self
            .alive
            .iter()
            .filter(|it| !strangers.contains(it.id.as_str()));
        findings.extend(alive.filter_map(|it| self.of_listed(it, &tokens)));
        findings
    }

    /// An instance that is there now, and that the ledger lacks or has as ended.
    fn of_listed(&self, instance: &Instance, tokens: &BTreeSet<&str>) -> Option<PeriodFinding> {
        let is_surplus = instance.owner().is_none()
            && instance
                .client_token
                .as_deref()
                .is_some_and(|it| tokens.contains(it));
        let (from, message) = match self.hosts.get(&instance.id) {
            Some(host) => (
                host.ended_at.filter(|it| *it + MAX_SKEW < self.now)?,
                "the ledger has it as gone, and it is still there",
            ),
            None if is_surplus => return None,
            None => (
                instance.launched_at?,
                "it is in the hosts' subnets, and the ledger has no record of it",
            ),
        };
        let span = Span::open(from, None);
        span.overlaps(self.period).then(|| PeriodFinding {
            ended_at: None,
            ..PeriodFinding::new(
                FindingKind::Mismatch,
                Source::Ec2,
                instance.id.as_str(),
                span,
                message,
            )
        })
    }

    /// What `check` found in the period, unless one of the `known` findings is the same.
    fn only_in_checks(&self, known: &[PeriodFinding]) -> Vec<PeriodFinding> {
        let mut same: BTreeMap<_, Spans> = BTreeMap::new();
        for it in known.iter().filter(|it| it.source == Source::Ledger) {
            same.entry((it.status, it.check, it.resource.clone()))
                .or_default()
                .add(it.span());
        }
        let is_known = |it: &PeriodFinding| {
            let known = same.get(&(it.status, it.check, it.resource.clone()));
            known.is_some_and(|known| known.covers(Span::at(it.began_at)))
        };
        (self.stored.ended.iter().chain(&self.stored.open))
            .map(|it| PeriodFinding::of_episode(it, Source::Check, &self.subject.name()))
            .filter(|it| it.span().overlaps(self.period) && !is_known(it))
            .collect()
    }
}

/// A host's row in the report. The caller sets its statuses.
fn row(host: HostRecord, matcher: &Matcher) -> HostRow {
    let no_activity = Activity::default();
    let activity = matcher
        .witness
        .activity
        .get(host.instance.as_str())
        .unwrap_or(&no_activity);
    let claim = host.history.claim.as_ref();
    HostRow {
        status: Status::Pass,
        fleet_status: Status::Pass,
        owner: claim.and_then(|it| it.owner.clone()),
        created_at: claim.map(|it| it.at),
        audits: host.history.audits,
        audits_in_use: claim.map_or(0, |it| it.audits),
        launched_by: matcher.launch_of(&host, activity).map(|it| it.by.clone()),
        tagged_by: activity.owner_tags.first().map(|(it, _)| it.by.clone()),
        terminated_by: activity.termination.as_ref().map(|it| it.by.clone()),
        commands: activity.commands,
        commanded_by: activity.senders.clone(),
        sandbox: host.sandbox,
        instance_id: host.instance,
        class: host.class,
        image: host.image,
        launched_at: host.launched_at,
        admitted_at: host.admitted_at,
        ended_at: host.ended_at,
    }
}
