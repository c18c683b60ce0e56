//! `no-neighbours`, `nothing-to-take` and `blast-radius`, which all read the blast radius.

use crate::audit::blast::{self, Area, Certainty, Exposure, Path, Radius, first_few};
use crate::audit::{Basis, Evidence, HostPhase, Judgement, Note, Status};
use crate::model::checks::{Check, PathKind};

pub(super) fn notes(evidence: &Evidence, radius: &Radius) -> Vec<Note> {
    let subject = evidence.subject.name();
    let mut notes = vec![budget(radius, &subject)];
    // A gap is a finding of its own, so that waiving the failure does not hide it.
    if radius.verdict == Status::Fail && radius.is_incomplete() {
        let doubt = Judgement::unknown(first_few(&radius.unread()));
        notes.push(Note::new(Check::BlastRadius, &subject, doubt));
    }
    for (check, area) in [
        (Check::NoNeighbours, Area::Network),
        (Check::NothingToTake, Area::Credentials),
    ] {
        let gaps: Vec<_> = radius
            .gaps
            .iter()
            .filter(|it| it.area == area)
            .map(|it| &it.why)
            .collect();
        let doubt = (!gaps.is_empty()).then(|| Judgement::unknown(first_few(&gaps)));
        notes.extend(doubt.clone().map(|it| Note::new(check, &subject, it)));
        for exposure in &radius.exposures {
            let mut found = judge(check, exposure);
            found.extend(doubt.clone().map(|it| Note::new(check, "", it)));
            for host in &exposure.hosts {
                notes.extend(found.iter().cloned().map(|note| match host {
                    Some(id) => Note {
                        resource: id.clone(),
                        ..note
                    },
                    None if note.status == Status::Unknown => Note {
                        resource: subject.clone(),
                        ..note
                    },
                    None => Note {
                        resource: subject.clone(),
                        message: format!("the next host to be launched: {}", note.message),
                        ..note
                    },
                }));
            }
        }
        for (host, phase) in evidence.phases() {
            if let (HostPhase::Deferred(why), false) =
                (phase, host.listed().is_some_and(|it| it.is_alive()))
            {
                notes.push(Note::new(check, host.name(), Judgement::deferred(why)));
            }
        }
    }
    notes
}

/// Whether a design keeps to its own budget.
pub(super) fn of_design(evidence: &Evidence) -> Note {
    budget(&Radius::of(evidence), &evidence.subject.name())
}

/// One check's notes for a group of hosts. The caller fills in the resource.
fn judge(check: Check, exposure: &Exposure) -> Vec<Note> {
    let of = |paths: &[Path], who: &str, wanted: fn(PathKind) -> bool| -> Vec<Note> {
        let note = |path: &Path| {
            let status = if path.certainty == Certainty::Unseen {
                Status::Unknown
            } else {
                Status::Fail
            };
            let message = format!(
                "{who} reaches {}. To close it, {}",
                path.describe(),
                path.closed_by
            );
            Note {
                basis: path.basis,
                ..Note::new(check, "", Judgement::new(status, message))
            }
        };
        paths
            .iter()
            .filter(|it| wanted(it.kind))
            .map(note)
            .collect()
    };
    let root = |wanted| of(&exposure.host_root, "root on the host", wanted);
    let (mut notes, passes) = match check {
        Check::NoNeighbours => (
            root(|it| it == PathKind::Neighbour),
            "no network path leads from it to another host",
        ),
        _ => {
            let mut notes = of(&exposure.container, "a container", |it| {
                it == PathKind::Metadata
            });
            notes.extend(root(|it| {
                matches!(it, PathKind::Permission | PathKind::Role)
            }));
            (
                notes,
                "a container cannot get credentials from metadata, and the host's roles can at most keep its channel open",
            )
        }
    };
    let by_guest = check == Check::NothingToTake && exposure.metadata_closed_by_guest;
    if notes.is_empty() {
        let basis = if by_guest {
            Basis::Guest
        } else {
            Basis::ControlPlane
        };
        notes.push(Note {
            basis,
            ..Note::new(check, "", Judgement::pass(passes))
        });
    }
    notes
}

fn budget(radius: &Radius, subject: &str) -> Note {
    let message = match radius.verdict {
        Status::Fail => first_few(&radius.excesses),
        Status::Pass => format!(
            "a container reaches {}, and root on a host {}; the budget is {}{}",
            blast::sandboxes(radius.container.sandboxes),
            radius.host_root.sandboxes,
            radius.budget.max_sandboxes,
            if radius.cloud_only {
                "; containers that share a host were not looked for"
            } else {
                ""
            }
        ),
        _ => first_few(&radius.unread()),
    };
    // A pass relies on each host's report that it has one container.
    let counted = || {
        radius
            .host_root
            .paths
            .iter()
            .filter(|it| it.area == Area::Sandboxes)
    };
    let by_guest = match radius.verdict {
        Status::Pass => !radius.cloud_only && radius.hosts > 0,
        _ => counted().next().is_some() && counted().all(|it| it.basis == Basis::Guest),
    };
    let basis = if by_guest {
        Basis::Guest
    } else {
        Basis::ControlPlane
    };
    Note {
        basis,
        ..Note::new(
            Check::BlastRadius,
            subject,
            Judgement::new(radius.verdict, message),
        )
    }
}
