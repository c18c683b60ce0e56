//! Every check. Each reads the evidence and gives notes.

mod account;
pub(super) mod consistency;
pub mod host;
mod imdsv2;
mod reach;
mod reuse;
pub(super) mod schedule;
pub(super) mod waivers;

use jiff::Timestamp;

pub use self::account::PrincipalAccess;
pub(super) use self::account::history_known_since;
pub(super) use self::account::principals_with_access;
pub use self::account::{foreign_traces, open_subjects};
use crate::audit::blast::Radius;
use crate::audit::{
    Basis, Evidence, HostEvidence, HostPhase, Judgement, Mode, Note, Scope, Status,
};
use crate::model::checks::Check;
use crate::model::config::Config;
use crate::model::ledger::{HostCause, HostState};
use crate::provision::resource::Kind;

/// The kinds of resource that the checks look at.
pub const KINDS: &[Kind] = &[Kind::LaunchTemplate];

/// The notes of every check but the schedule's and the waivers'. `access` is from [`principals_with_access`].
pub(super) fn notes(
    evidence: &Evidence,
    access: &Result<Vec<PrincipalAccess>, String>,
    radius: Option<&Radius>,
) -> Vec<Note> {
    let (subject, mode) = (evidence.subject.name(), evidence.subject.mode());
    let mut notes = Vec::new();
    for gap in &evidence.listing_gaps {
        let doubt = Judgement::unknown(format!("there may be hosts that were not examined: {gap}"));
        notes.extend(required(evidence).map(|check| Note::new(check, &subject, doubt.clone())));
    }
    for (host, phase) in evidence.phases().filter(|(_, it)| *it != HostPhase::Gone) {
        let checks = HostChecks {
            host,
            phase,
            mode,
            config: evidence.config.as_ref(),
            cloud_only: evidence.cloud_only,
            now: evidence.seen_at(host),
        };
        let mut of_host = checks.notes();
        of_host.retain(|it| evidence.covers(it.check) || it.status == Status::Fail);
        notes.extend(of_host);
        if evidence.covers(Check::NeverReused) {
            notes.extend(recorded_failures(host));
        }
    }
    if evidence.covers(Check::NeverReused) {
        for judgement in reuse::shared_sandboxes(evidence) {
            notes.push(Note::new(Check::NeverReused, &subject, judgement));
        }
    }
    if let Some(radius) = radius {
        notes.extend(reach::notes(evidence, radius));
    }
    notes.extend(account::judge(evidence, access));
    notes
}

/// What the checks find wrong with a blueprint, before anything exists. See [`Evidence::of_design`].
pub fn judge_design(evidence: &Evidence) -> Vec<Note> {
    let mut notes = account::of_design(evidence);
    notes.push(reach::of_design(evidence));
    notes.extend(evidence.config.iter().flat_map(open_subjects));
    notes.retain(|note| note.status != Status::Pass);
    notes
}

/// The checks that an audit of this evidence must report on.
fn required(evidence: &Evidence) -> impl Iterator<Item = Check> + '_ {
    Check::ALL.iter().copied().filter(|check| {
        evidence.covers(*check)
            && match check.entry().scope {
                Scope::Guest => !evidence.cloud_only,
                Scope::Account => true,
                Scope::Schedule | Scope::Waivers | Scope::Collection => false,
            }
    })
}

/// The checks that the pool's audit of one host collects evidence for.
pub fn single_host_checks() -> Vec<Check> {
    let inside = Check::ALL.iter().copied().filter(|it| it.needs_guest());
    inside.chain([Check::NeverReused, Check::Imdsv2]).collect()
}

/// The checks that need nothing but one host's evidence. Admission runs them too, so a check added
/// here guards the pool as well.
pub(super) struct HostChecks<'a> {
    pub host: &'a HostEvidence,
    pub phase: HostPhase,
    pub mode: Mode,
    /// It says what a host that has no record in the ledger may let in.
    pub config: Option<&'a Config>,
    pub cloud_only: bool,
    pub now: Timestamp,
}

impl HostChecks<'_> {
    pub(super) fn notes(&self) -> Vec<Note> {
        let (host, phase, name) = (self.host, &self.phase, self.host.name());
        let mut notes = Vec::new();
        for &check in Check::ALL.iter().filter(|it| it.applies_to(self.mode)) {
            let from_control_plane = match check {
                Check::Imdsv2 => Some(imdsv2::instance(host, phase)),
                Check::NeverReused => Some(reuse::by_control_plane(host, phase, self.now)),
                Check::NothingShared => (host.record().zip(host.listed()))
                    .and_then(|(record, instance)| record.foreign_devices(instance))
                    .map(Judgement::fail),
                _ => None,
            };
            notes.extend(from_control_plane.map(|it| Note::new(check, &name, it)));
            if !self.cloud_only {
                let from_guest = host::check(check, host, phase, self.mode, self.config);
                notes.extend(from_guest.into_iter().map(|it| Note {
                    basis: Basis::Guest,
                    ..Note::new(check, &name, it)
                }));
            }
        }
        notes
    }
}

/// What the pool has on record against a host. It stands although a stopped host cannot show it again.
fn recorded_failures(host: &HostEvidence) -> Vec<Note> {
    let Some(record) = host.record() else {
        return Vec::new();
    };
    let failure = |check, message| Note::new(check, host.name(), Judgement::fail(message));
    if let (HostState::Quarantined, Some(HostCause::Audit(check))) = (record.state, record.cause) {
        let (at, reason) = (record.since, record.reason.as_deref().unwrap_or_default());
        return vec![failure(
            check,
            format!("it was quarantined at {at:.0}, for {reason}"),
        )];
    }
    let audit = record.audited.as_ref().and_then(|audit| {
        let (at, reason) = (audit.at, audit.doubt.as_ref()?);
        let message = format!("it has not passed the pool's audit, last at {at:.0}, for {reason}");
        Some(failure(audit.failed?, message))
    });
    let review = (record.objection.as_ref()).map(|it| {
        failure(
            it.check,
            format!("the pool's review found that {}", it.message),
        )
    });
    match record.state {
        HostState::Retiring => Vec::new(),
        _ => review.into_iter().chain(audit).collect(),
    }
}
