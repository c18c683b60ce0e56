//! From evidence to findings. What was not seen is `unknown`, and never a pass.

mod account;
mod admission;
pub mod blast;
mod catalogue;
mod coverage;
mod evidence;
mod file;
mod findings;
mod guest;
pub mod host;
pub mod iam;
mod imdsv2;
mod intent;
mod reach;
pub mod records;
pub mod report;
mod reuse;
mod schedule;
mod selector;
mod standing;
pub mod survey;
mod waivers;

use jiff::Timestamp;

pub use self::admission::{Admission, admission, objections};
pub use self::catalogue::{Entry, Framework, Mode, Promise, Scope, Severity};
pub use self::evidence::{Evidence, HostEvidence, Seen, Subject};
use self::findings::Judged;
pub use self::findings::{
    Basis, Collected, Counts, Finding, Inapplicable, Note, PrincipalAccess, Report, Status,
};
pub use self::intent::Intended;
pub use self::schedule::{Difference, Drift, Upkeep};
pub use self::selector::Selector;
pub use self::standing::{Standing, standing};
pub use self::waivers::{AppliedWaiver, WaiverState, WaiverUse};
use crate::model::checks::Check;
use crate::model::ledger::{Cause, HostState};
use crate::provision::blueprint::Kind;

/// The kinds of resource that the checks look at.
pub const KINDS: &[Kind] = &[Kind::LaunchTemplate];

/// Depends on the evidence alone, its time included, so that judging it again gives the same report.
pub fn judge(evidence: &Evidence) -> Report {
    judge_with(evidence, Vec::new())
}

/// The same, with what others have concluded.
pub fn judge_with(evidence: &Evidence, mut notes: Vec<Note>) -> Report {
    let (subject, mode) = (evidence.subject.name(), evidence.subject.mode());
    for gap in &evidence.listing_gaps {
        let message = format!("there may be hosts that were not examined: {gap}");
        notes.extend(
            coverage::checks(evidence)
                .map(|check| Note::new(check, &subject, (Status::Unknown, message.clone()))),
        );
    }
    let previews = evidence
        .config
        .as_ref()
        .and_then(crate::model::config::PreviewIngress::of);
    for (host, standing) in evidence.standings() {
        if standing != Standing::Gone {
            let (cloud_only, now) = (evidence.cloud_only, evidence.seen_at(host));
            notes.extend(judge_host(
                host,
                &standing,
                mode,
                previews.as_ref(),
                cloud_only,
                now,
            ));
        }
    }
    if mode == Mode::Fleet {
        for judged in reuse::shared_sandboxes(evidence) {
            notes.push(Note::new(Check::NeverReused, &subject, judged));
        }
    }
    if mode != Mode::Local {
        notes.extend(reach::notes(evidence));
    }
    let entrants = account::entrants(evidence);
    notes.extend(account::judge(evidence, &entrants));
    Report {
        access: entrants.unwrap_or_default(),
        ..Report::new(evidence, notes)
    }
}

/// A blueprint's objections to itself, before anything exists.
pub fn judge_design(evidence: &Evidence) -> Vec<Note> {
    let mut notes = account::of_design(evidence);
    notes.push(reach::of_design(evidence));
    notes.retain(|note| note.status != Status::Pass);
    notes
}

/// The checks that need nothing but one host's evidence. Admission calls this too, so a check added
/// here guards the pool as well.
fn judge_host(
    host: &HostEvidence,
    standing: &Standing,
    mode: Mode,
    previews: Option<&crate::model::config::PreviewIngress>,
    cloud_only: bool,
    now: Timestamp,
) -> Vec<Note> {
    let name = host.name();
    let mut notes = Vec::new();
    for &check in Check::ALL.iter().filter(|check| check.applies_to(mode)) {
        let from_control_plane = match check {
            Check::Imdsv2 => Some(imdsv2::instance(host, standing)),
            Check::NeverReused => Some(reuse::by_control_plane(host, standing, now)),
            _ => None,
        };
        // The failure stands while the host is kept, although a stopped host cannot show it again.
        let from_control_plane = from_control_plane
            .into_iter()
            .chain(quarantine(host, check));
        notes.extend(from_control_plane.map(|judged| Note::new(check, &name, judged)));
        if !cloud_only {
            let from_guest = guest::check(check, host, standing, mode, previews).into_iter();
            notes.extend(from_guest.map(|judged| Note {
                basis: Basis::Guest,
                ..Note::new(check, &name, judged)
            }));
        }
    }
    notes
}

fn quarantine(host: &HostEvidence, check: Check) -> Option<Judged> {
    let record = host.record()?;
    (record.state == HostState::Quarantined && record.cause == Some(Cause::Audit(check))).then(
        || {
            let reason = record.reason.as_deref().unwrap_or_default();
            (
                Status::Fail,
                format!("it was quarantined at {:.0}, for {reason}", record.since),
            )
        },
    )
}
