//! What a report leaves out, and why.

use super::{Check, Evidence, Inapplicable, Mode, Scope};

/// The checks that an audit of this evidence must have something to say on.
pub(super) fn checks(evidence: &Evidence) -> impl Iterator<Item = Check> + '_ {
    Check::ALL.iter().copied().filter(|check| {
        check.applies_to(evidence.subject.mode())
            && match check.entry().scope {
                Scope::Guest => !evidence.cloud_only,
                Scope::Account => true,
                Scope::Schedule | Scope::Waivers => false,
            }
    })
}

pub(super) fn not_examined(evidence: &Evidence) -> Vec<String> {
    let mut left_out = evidence.not_examined.clone();
    if evidence.cloud_only {
        left_out.push("the inside of every host, and its user data (--cloud-only)".into());
    }
    left_out
}

pub(super) fn not_applicable(evidence: &Evidence) -> Vec<Inapplicable> {
    let mode = evidence.subject.mode();
    let others = (Check::ALL.iter().copied())
        .filter(|check| !check.applies_to(mode) && check.entry().scope != Scope::Schedule);
    others
        .map(|check| Inapplicable {
            check,
            why: match mode {
                Mode::Local if check.applies_to(Mode::Selection) => "it needs an AWS account",
                _ => "it needs a onehost fleet, with its ledger and its configuration",
            }
            .into(),
        })
        .collect()
}
